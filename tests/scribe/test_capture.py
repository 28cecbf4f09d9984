import json
from textwrap import indent
from types import SimpleNamespace

import attrs
import jsonschema
import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import Library, Reason, Scribe, proposal_schema
from swarmscribe.scribe.answers import part
from swarmscribe.scribe.proposals import PROPOSAL_PARAGRAPH

from ..strategies import fewer, in_any_case, joined, line_ends, nouns, phrases
from ..support import block, cases, scratch

KEYS = "trigger: when\nbody: then"


def found(answer):
    return [(proposal.trigger, proposal.body) for proposal in part(answer).proposals]


@pytest.mark.parametrize("case", cases("answers"))
def test_what_models_write(scribe, case):
    assert all(scribe.capture(case["answer"], proposed_by="a"))
    queued = [{"kind": c.kind, "trigger": c.trigger, "body": c.body} for c in scribe.pending()]
    assert queued == case["written"]


MARKERS = [
    *("{}", "{}:", "**{}**", "**{}:**", "### **{}**:", "**### {}**", "- __{}__", "###{} ###"),
    *("### 💡 {} #2", "## {}: a title", "### {} (optional)", "---\n\n### {}", "  # {} "),
    *("### `{}`", "{}\n---------------", "###### {}", "### {}s"),
]
_bodies = joined(phrases, "\n", min_size=1, max_size=3)
_lessons = st.tuples(phrases, _bodies)


@given(
    st.sampled_from(["SKILL CANDIDATE", "SKILL_CANDIDATE", "skill-candidate"]).flatmap(in_any_case),
    _lessons,
)
def test_a_marker_may_be_decorated(words, lesson):
    plain = part(block(*lesson)).proposals
    for marker in MARKERS:
        answer = block(*lesson).replace("### SKILL CANDIDATE", marker.format(words))
        assert part(f"Done.\n\n{answer}") == (plain, "Done."), marker


DECORATED_KEYS = [
    "- trigger: {0}\n- body: {1}",
    "1. **Trigger**: {0}\n2. **Body**: {1}",
    "* *trigger:* {0}\n\n* *body:* {1}",
    "`trigger`: {0}\n`body:` {1}",
    "**trigger: {0}**\nBODY : {1}",
    'trigger: "{0}"\nbody: "{1}"',
    "trigger：{0}\nbody：{1}",
    "trigger:\n{0}\n\nbody:\n\n    {1}",
    "trigger: >\n  {0}\nbody: |-\n  {1}",
    "#### Trigger\n{0}\n\n#### Body\n{1}",
    "name: a title\ntrigger: {0}\ntags: a, b\nbody: {1}",
    "body: {1}\ntrigger: {0}",
    "\x1b[1mtrigger:\x1b[0m {0}\n\x1b[32mbody: {1}\x1b[0m",
    "```yaml\ntrigger: {0}\nbody: {1}\n```",
    "trigger: {0}\nbody: {1}\n\n---\n",
]


@given(phrases, phrases, line_ends)
def test_keys_may_be_decorated(trigger, body, end):
    for keys in DECORATED_KEYS:
        answer = f"### SKILL CANDIDATE\n{keys.format(trigger, body)}".replace("\n", end)
        assert found(answer) == [(trigger, body)], keys


@given(st.lists(phrases, min_size=1, max_size=3), _bodies)
def test_a_wrapped_trigger_is_joined_and_a_key_like_first_line_is_body(lines, body):
    assert found(block("\n".join(lines), body)) == [(" ".join(lines), body)]
    assert found(f"### SKILL CANDIDATE\ntrigger: t\nNote: {body}") == [("t", f"Note: {body}")]


QUOTATIONS = [
    "~~~\n{}~~~\nThat is the format.",
    "```\n{}```\n\nThen I ran\n\n```sh\nls\n```",
    "```python\nPROMPT = '''\n{}'''\n```",
    "<think>\n{}</think>\nNothing to add.",
    "<think>\n{}",
]


@given(st.lists(_lessons, min_size=1, max_size=3))
def test_quoted_blocks_are_no_proposals_and_stay_in_the_answer(lessons):
    blocks = "".join(block(*lesson) for lesson in lessons)
    indented = (indent(blocks, "> "), "The file says:\n\n" + indent(blocks, "    "))
    for answer in (*indented, *(form.format(blocks) for form in QUOTATIONS)):
        assert part(answer) == ([], answer)


@pytest.mark.parametrize(
    "answer",
    [
        f"End with `### SKILL CANDIDATE`\n{KEYS}",
        f"`### SKILL CANDIDATE`\n{KEYS}",
        f"<!--\n{block()}-->\nAll pass.",
        f"Skill candidates are queued like this\n{KEYS}",
        f"You told me:\n\n{PROPOSAL_PARAGRAPH}\n\nI fixed the build.",
        "### Skill candidate\n\nWe should hire them.\nThey know Rust.",
    ],
)
def test_a_marker_in_a_sentence_or_a_comment_is_no_proposal_and_stays_in_the_answer(answer):
    assert part(answer) == ([], answer)


@pytest.mark.parametrize(
    "answer",
    [
        PROPOSAL_PARAGRAPH,
        block("N/A", "N/A"),
        block("None - nothing notable", "N/A - routine"),
        block("when", ""),
        "SKILL CANDIDATE: none",
        "### SKILL CANDIDATE\n_None this time._",
    ],
)
def test_an_echo_or_a_refusal_is_no_proposal(answer):
    assert found(answer) == []


@pytest.mark.parametrize(
    ("answer", "bodies"),
    [
        (f"```\n{block(body='quoted')}```\nAnd mine:\n{block()}", ["then"]),
        (f"```markdown\n{block(body='Run:')}```sh\nls\n```\n```\n", ["Run:\n```sh\nls\n```"]),
        (f"```\n{block(body='one')}```\n\n```\n{block(body='two')}```", ["one", "two"]),
        (f"```\n{block()}", ["then"]),
        (f"```markdown\nFixed.\n\n{block()}```", ["then"]),
        (block(body="```sh\nls\n```") * 2, ["```sh\nls\n```"] * 2),
        (block("[ERROR]\nsteps: one", "two"), ["steps: one\ntwo"]),
        (f"The log:\n```\nnever closed\n\n{block()}", ["then"]),
        (f"{block(body='Write:')}```\n{block()}```", [f"Write:\n```\n{block()}```"]),
    ],
)
def test_fences_around_before_and_inside_a_block(answer, bodies):
    assert [body for _, body in found(answer)] == bodies


SUMMARY = "## Summary of changes\n\n- Fixed the build."
SECTIONS = "Regenerate the client.\n\n## Steps\n1. Run make gen.\n\n## Caveats\nIt is slow."


@pytest.mark.parametrize(
    ("proposed", "body", "after"),
    [
        (block(), "then", SUMMARY),
        (block(body=SECTIONS), SECTIONS, SUMMARY),
        (block(), "then", SUMMARY.replace(" ", "\xa0")),
        (block() + "\n---\n", "then", "# Report\nAll pass."),
        (block(), "then", "Summary\n=======\nAll pass."),
        (block(body="then\n### Steps\nOne."), "then\n### Steps\nOne.", SUMMARY),
        (block(body="Run:\n```sh\n## a\n# B\n```"), "Run:\n```sh\n## a\n# B\n```", SUMMARY),
        (block(body="Run:\n# clear it\nrm x"), "Run:\n# clear it\nrm x", SUMMARY),
        (block(body="Run:\n# Clear it\nrm x"), "Run:\n# Clear it\nrm x", SUMMARY),
        (block(body="|\n  then\n  ## Steps"), "then\n## Steps", SUMMARY),
        (block(body="\n## When\na\n## Steps\nb"), "## When\na\n## Steps\nb", "# Report"),
        (block(body="## When\na\n\n## Steps\nb"), "## When\na\n\n## Steps\nb", ""),
        (block(body="\n# Fix\na\n\n## Steps\nb"), "# Fix\na\n\n## Steps\nb", ""),
        (f"## SKILL CANDIDATE\n{KEYS}\n## Steps", "then\n## Steps", "# Report"),
        (f"#### SKILL CANDIDATE\n{KEYS}", "then", "### Summary"),
        (f"**SKILL CANDIDATE**\n{KEYS}\n### Steps", "then\n### Steps", SUMMARY),
        ("### SKILL CANDIDATE\n## Trigger\nwhen\n## Body\nthen", "then", SUMMARY),
        ("### SKILL CANDIDATE\nbody: then\ntrigger: when", "then", SUMMARY),
        (f"### SKILL CANDIDATE\n```yaml\n{KEYS}\n```", "then", SUMMARY),
        ("### SKILL CANDIDATE\nNone.", None, SUMMARY),
        (PROPOSAL_PARAGRAPH[PROPOSAL_PARAGRAPH.index("###") :], None, SUMMARY),
    ],
)
def test_a_block_ends_at_a_heading_above_its_marker(proposed, body, after):
    answer = f"Done.\n\n{proposed}\n\n{after}"
    assert found(answer) == [("when", body)] * bool(body)
    assert part(answer).rest == f"Done.\n\n{after}".strip()


@given(st.integers(2, 6), st.integers(1, 6), st.sampled_from(["Steps", "Summary", "Ablauf"]))
def test_no_section_is_lost_to_a_guess_at_whose_it_is(marker, heading, title):
    section = f"{'#' * heading} {title}\n\nOne thing."
    answer = f"{'#' * marker} SKILL CANDIDATE\n{KEYS}\n\n{section}"
    is_above = heading < marker
    body = "then" if is_above and title == "Summary" else f"then\n\n{section}"
    rest = section if is_above and title != "Steps" else ""
    assert (found(answer), part(answer).rest) == ([("when", body)], rest)


@given(st.lists(_lessons | phrases.map("## Summary\n\n{}".format), min_size=1), st.booleans())
@example([("when", "then"), SUMMARY], True)
def test_an_answer_parts_into_its_blocks_in_order_and_all_its_other_text(pieces, fenced):
    lessons = [piece for piece in pieces if isinstance(piece, tuple)]
    answer = "\n\n".join(block(*piece) if piece in lessons else piece for piece in pieces)
    if fenced and pieces[0] in lessons:
        answer = f"```markdown\n{answer}\n```"
    rest = part(answer).rest
    assert found(answer) == lessons
    assert rest.split() == " ".join(piece for piece in pieces if piece not in lessons).split()
    assert part(rest) == ([], rest)


def spellings(tags):
    return [
        "tags: " + ", ".join(tags),
        "tags:\n" + ", ".join(tags),
        "- tags: #" + " #".join(tags),
        "tags: `" + "` `".join(tags) + "`",
        "tags:\n  - " + "\n  - ".join(tags),
        f"tags: [{', '.join(tags)}]\n",
        f"**Tags:** {json.dumps(tags)}",
        f"tags: {json.dumps(tags, indent=2)}",
    ]


ORDERS = ["{0}\n{1}\n{2}", "{1}\n{0}\n{2}", "kind: heuristic\n{0}\n{1}\n{2}"]
_tags = st.lists(nouns, min_size=1, max_size=4, unique=True)


def tagged(order, tags):
    return "### SKILL CANDIDATE\n" + order.format("trigger: when", tags, "body: then bake it")


@fewer(6)
@given(_tags, st.sampled_from(ORDERS))
def test_tags_before_the_body_are_read_alike_in_any_spelling(tags, order):
    for spelling in spellings(tags):
        with scratch() as root:
            scribe, library = (
                made(root, repo=root, fingerprint="fp") for made in (Scribe, Library)
            )
            assert all(scribe.capture(tagged(order, spelling), proposed_by="a"))
            library.curate()
            assert [entry.tags for entry in library.entries()] == [tuple(tags)], spelling


@fewer(4)
@given(st.lists(_tags, min_size=1, max_size=2), st.sampled_from(ORDERS))
@example([["oven"], ["oven", "bread"]], ORDERS[1])
def test_the_tags_of_a_lesson_and_of_its_repeats_find_the_entry(repeats, order):
    with scratch() as root:
        scribe, library = (made(root, repo=root, fingerprint="fp") for made in (Scribe, Library))
        for tags in repeats:
            assert all(scribe.capture(tagged(order, spellings(tags)[0]), proposed_by="a"))
        library.curate()
        [entry] = library.entries()
        assert (entry.description, entry.body) == ("when", "then bake it")
        assert entry.tags == tuple(dict.fromkeys(tag for tags in repeats for tag in tags))
        assert all(library.search(tag)[0].name == entry.name for tag in entry.tags)


def test_a_kind_and_its_fields_are_read_and_an_unknown_kind_is_kept(scribe):
    answer = (
        f"### SKILL CANDIDATE\nkind: Tool Recipe\nlanguage: sh\ntested with: 5.10\n{KEYS}\n"
        f"### SKILL CANDIDATE\nkind: gotcha\n{KEYS}"
    )
    assert all(scribe.capture(answer, proposed_by="a", wave=2, run_id="r"))
    recipe, other = scribe.pending()
    assert (recipe.kind, recipe.language, recipe.tested_with) == ("tool-recipe", "sh", "5.10")
    assert (other.kind, other.body, other.wave, other.run_id) == ("gotcha", "then", 2, "r")


@attrs.frozen
class TextBlock:
    text: str


_other_blocks = st.sampled_from(
    [
        {"type": "thinking", "thinking": block("draft")},
        {"type": "tool_result", "text": block("from a file")},
        {"type": "text", "text": "One."},
    ]
)
_text_blocks = st.sampled_from([str, TextBlock, lambda text: {"type": "text", "text": text}])


@given(st.lists(_other_blocks), _text_blocks, _text_blocks, _lessons)
def test_only_the_text_of_content_blocks_is_read_and_their_shape_is_kept(
    before, one, other, lesson
):
    answer = [*before, one(f"Two.\n{block(*lesson)}"), other("more")]
    assert found(answer) == [(lesson[0], f"{lesson[1]}\n\nmore")]
    assert part(answer).rest == [*before, one("Two.")]


@fewer(3)
@given(_lessons, st.sampled_from(["skill", "heuristic"]))
def test_a_structured_proposal_follows_the_exported_schema_in_any_shape(lesson, kind):
    proposal = {"trigger": lesson[0], "body": lesson[1], "kind": kind}
    jsonschema.validate(proposal, proposal_schema())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"trigger": lesson[0]}, proposal_schema())
    with scratch() as root:
        scribe = Scribe(root, repo=root, fingerprint="fp")
        for shape in (proposal, [proposal], SimpleNamespace(**proposal), json.dumps(proposal)):
            assert scribe.capture(shape, proposed_by="a")[0]
        assert [(c.trigger, c.body, c.kind) for c in scribe.pending()] == [(*lesson, kind)] * 4


def test_none_has_no_proposal_and_another_shape_is_dropped(scribe):
    assert scribe.capture(None, proposed_by="a") == ()
    for answer in (5, {"trigger": 1, "body": 2}):
        [dropped] = scribe.capture(answer, proposed_by="a")
        assert dropped.reason is Reason.INVALID


def test_proposals_past_the_limit_are_dropped_together(scribe):
    results = scribe.capture(block() * 1500, proposed_by="a")
    assert (len(results), results[-1].reason) == (1001, Reason.INVALID)


@given(st.lists(st.sampled_from(["```", "~~~", "```sh", "", "text", "trigger: t", "body:", ">"])))
def test_without_a_marker_nothing_is_guessed(lines):
    answer = "\n".join(["a skill candidate, perhaps", *lines])
    assert part(answer) == ([], answer)


@given(st.lists(st.sampled_from([*block().splitlines(), "```", "~~~md", "", "x", "kind:", "---"])))
def test_slicing_invents_no_text(lines):
    proposals, rest = part("\n".join(lines))
    assert len(proposals) <= lines.count("### SKILL CANDIDATE")
    assert set(rest.split("\n")) <= {*lines, ""}


@given(st.integers(0, 5000), st.sampled_from(["", "Done.\n"]))
def test_a_block_anywhere_in_a_comment_is_a_quotation(length, before):
    answer = f"{before}<!--\n{'x' * length}\n{block()}-->"
    assert part(answer) == ([], answer)


@pytest.mark.parametrize(
    ("titles", "in_lesson", "in_answer"),
    [
        (["Warning"], 1, 1),
        (["Commands I ran"], 0, 1),
        (["Steps", "Result", "Caveats"], 3, 2),
        (["Status codes", "Steps", "How to test this PR"], 2, 3),
    ],
)
def test_a_section_leaves_the_answer_only_if_it_is_clearly_the_lessons(
    titles, in_lesson, in_answer
):
    sections = [f"## {title}\nSome text." for title in titles]
    answer = "\n\n".join([block().strip(), *sections])
    assert found(answer) == [("when", "\n\n".join(["then", *sections[:in_lesson]]))]
    assert part(answer).rest == "\n\n".join(sections[-in_answer:])
