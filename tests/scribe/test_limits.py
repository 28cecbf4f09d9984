import attrs
from hypothesis import example, given, strategies as st
from markdown_it import MarkdownIt

from swarmscribe import Scribe, dumps, loads
from swarmscribe.candidates.model import whole_trigger
from swarmscribe.scribe.proposals import PROPOSAL_PARAGRAPH
from swarmscribe.scribe.queue import fit

from ..strategies import fewer
from ..support import TOKEN, block, files_under, scratch, skill

NOTE = "> [truncated at 5KB by scribe]"
PIECES = [
    "text é 日本語 😀\n\n",
    "```sh\nls\n```\n\n",
    "````md\n```\ninner\n```\n````\n\n",
    "~~~\n```\n~~~\n\n",
    "```inline``` code\n\n",
    "1. step\n\n   ```\n   ls\n   ```\n\nafter\n\n",
    "> ```\n> quoted\n> ```\n\n",
    "1. a\n   ```sh\n   never closed\n\n2. b\n\nafter\n\n",
    "> ```\n> never closed\n\n",
    "code:\n\n    ```\n\nafter\n\n",
]


@given(st.text("xé日😀 ", min_size=1, max_size=6).map("a{}".format), st.integers(-8, 8))
@example("é", 0)
@example("xé", 1)
@example("word ", 5_000_000)
def test_a_body_is_cut_only_past_the_limit_and_then_to_the_last_whole_character(unit, excess):
    size = 5120 + excess
    body = (unit * (size // len(unit) + 1)).encode()[:size].decode(errors="ignore")
    candidate = skill(body=body)
    if len(body.encode()) <= 5120:
        assert fit(candidate) == (candidate, False, False)
    else:
        kept = fit(candidate).candidate.body.removesuffix(f"\n\n{NOTE}")
        assert fit(candidate) == (attrs.evolve(candidate, body=f"{kept}\n\n{NOTE}"), True, False)
        assert body.startswith(kept)
        assert len(kept.encode()) <= 5120 < len(body[: len(kept) + 1].encode())


@given(st.integers(4950, 5120), st.lists(st.sampled_from(PIECES), min_size=12, max_size=20))
def test_a_cut_body_fits_and_its_note_is_outside_any_fence(padding, pieces):
    body = "x" * padding + "\n\n" + "".join(pieces) + "y" * 200
    fitted = fit(skill(body=body))
    kept, _, note = fitted.candidate.body.rpartition("\n\n")
    assert (fitted.truncated, note) == (True, NOTE)
    assert 5080 <= len(kept.encode()) <= 5120
    assert body.startswith(kept.rpartition("\n")[0])
    assert MarkdownIt().parse(fitted.candidate.body)[-1].type == "blockquote_close"


@given(st.sampled_from("`~"), st.integers(3, 9000), st.sampled_from(["", "> ", "1. "]))
@example("`", 9000, "")
def test_a_body_that_opens_with_a_fence_mark_of_any_length_still_fits(mark, length, lead):
    body = f"{lead}{mark * length}\n" + "x" * 5120
    assert len(fit(skill(body=body)).candidate.body) <= 5120 + len(NOTE) + 2


@fewer(2)
@given(st.sampled_from([("trigger", 120), ("trigger", 2000), ("body", 5120)]), st.integers(8, 60))
@example(("trigger", 2000), 16)
@example(("body", 5120), 19)
def test_no_part_of_a_credential_reaches_the_disk_wherever_a_cut_falls(place, before_the_cut):
    field, limit = place
    fields = {"trigger": "t", "body": "b"}
    fields[field] = f"{'x' * (limit - before_the_cut - 1)} {TOKEN}{' y' * 50}"
    with scratch() as root:
        scribe = Scribe(root, repo=root, fingerprint="fp")
        for result in (scribe.write(skill(**fields)), scribe.propose(proposed_by="a", **fields)):
            assert (result.redacted, result.truncated) == (True, True)
        assert scribe.write(attrs.evolve(skill(**fields), **{field: "short"}))
        assert not any(TOKEN[:8].encode() in data for data in files_under(root).values())


def test_a_credential_in_any_short_field_is_masked_and_cuts_nothing(scribe, root):
    recipe = {"kind": "tool-recipe", "proposed_by": "a", "trigger": "t", "body": "b"}
    results = [
        scribe.write(skill(body=f"use {TOKEN}")),
        scribe.write(skill(trigger=f"use {TOKEN}")),
        scribe.write(skill(trigger=f"{'x' * 100} {TOKEN}")),
        scribe.propose(**recipe, tested_with=[TOKEN]),
    ]
    assert [(result.redacted, result.truncated) for result in results] == [(True, False)] * 4
    assert scribe.capture({"trigger": "t", "body": "b", "tags": [TOKEN]}, proposed_by="a")[0]
    assert not any(TOKEN[:8].encode() in data for data in files_under(root).values())


SITUATION = (
    "When the integration suite of the billing service runs on a shared runner after a long "
)
SITUATION += "night of builds, the watcher stops with "


def test_a_long_trigger_is_cut_between_words_and_all_of_it_finds_the_entry(scribe, library):
    results = [
        scribe.write(skill(trigger=f"{SITUATION}ENOSPC inotify limit", body="Raise the limit.")),
        *scribe.capture(block(f"{SITUATION}EMFILE descriptors", "Close files."), proposed_by="a"),
    ]
    assert [result.truncated for result in results] == [True, True]
    assert {c.trigger for c in scribe.pending()} == {SITUATION.removesuffix(" stops with ")}
    assert library.curate().counts == {"promoted": 2}
    for error, body in (("ENOSPC inotify limit", "Raise"), ("EMFILE descriptors", "Close")):
        [name] = library.brief(error).names
        assert library.read(name).startswith(body)
    assert "120 characters" in PROPOSAL_PARAGRAPH


@given(st.lists(st.text("ab日", min_size=1, max_size=150), min_size=1, max_size=12).map(" ".join))
def test_any_trigger_fits_and_is_stored_whole(trigger):
    candidate, truncated, _ = fit(skill(trigger=trigger))
    assert (len(candidate.trigger) <= 120, truncated) == (True, len(trigger) > 120)
    assert trigger.startswith(candidate.trigger)
    assert loads(dumps(candidate)) == candidate
    assert whole_trigger(loads(dumps(candidate))) == trigger
    assert whole_trigger(attrs.evolve(candidate, trigger="other")) == "other"
