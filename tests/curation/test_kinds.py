"""A kind's way from an agent's answer to what another agent reads."""

import enum
import json
from datetime import UTC, date, datetime, time
from pathlib import Path
from types import SimpleNamespace
from typing import Literal

import attrs
import jsonschema
import pytest
from hypothesis import example, given, settings, strategies as st

from swarmscribe import (
    Candidate,
    Library,
    ModelCurator,
    Run,
    Scribe,
    candidate_kind,
    dumps,
    loads,
    proposal_schema,
)
from swarmscribe.testing import check_kind

from ..strategies import fewer
from ..support import TOKEN, files_under, scratch, skill_file
from .libraries import new_run, taught

pytestmark = pytest.mark.usefixtures("postmortem")

WORDS = st.from_regex(r"[a-z]{2,6}[0-9]", fullmatch=True)
FIELDS = st.fixed_dictionaries(
    {
        "severity": st.integers(1, 3),
        "owners": st.lists(st.sampled_from(["core", "web"]), max_size=2),
    }
)
LESSON = {"trigger": "the site is down", "body": "Flush the resolver."}
# With little left to choose, a check that fails has little to shrink.
FIXED = dict.fromkeys(("trigger", "body", "proposed_by", "run_id", "status"), st.just("text")) | {
    "wave": st.just(0),
    "created_at": st.just(datetime(2026, 1, 1, tzinfo=UTC)),
}
FEW = settings(max_examples=settings.default.max_examples // 3)


class Level(enum.Enum):
    LOW = "low"
    HIGH = "high"


@attrs.frozen(kw_only=True)
class Postmortem(Candidate):
    """What caused an outage.

    This paragraph is for programmers.
    """

    severity: int = 3
    owners: tuple[str, ...] = ()
    ports: list[int] | None = None
    level: Level | None = None


@pytest.fixture
def postmortem(own_kinds):
    candidate_kind("postmortem")(Postmortem)


def read(run, name):
    return run.task("", agent="reader").tools[1](name)


def test_fields_reach_the_entry_search_the_agent_and_another_library(run, learn, tmp_path):
    name = learn(**LESSON, kind="postmortem", severity=1, owners=["billing", "core"]).name
    text = "Flush the resolver.\n\nseverity: 1\nowners: billing, core"
    assert [hit.name for hit in run.library.search("billing")] == [name]
    assert read(run, name) == text
    assert "> owners: billing, core" in run.library.brief(LESSON["trigger"], inline=True).text
    run.library.pin(name)
    run.library.export(tmp_path / "skills")
    other = Run(tmp_path / "other", repo=tmp_path)
    other.library.import_from(tmp_path / "skills")
    assert other.library.get(name).fields == {"severity": 1, "owners": ["billing", "core"]}
    assert read(other, name) == text


def test_a_model_sees_the_fields_of_candidates_and_entries_but_no_credential(
    scribe, library, learn, root
):
    learn(**LESSON, kind="postmortem", severity=1)
    by_hand = Postmortem(**LESSON, proposed_by="sre", severity=2, owners=(TOKEN,))
    (root / "fp/candidates/mine.md").write_text(dumps(by_hand))
    prompts = []
    library.curate(ModelCurator(lambda prompt: prompts.append(prompt) or '{"action": "create"}'))
    assert '"severity": "1"' in prompts[0]
    assert '"severity": "2"' in prompts[0]
    assert len(library.entries()) == 2
    assert TOKEN not in prompts[0] + repr(library.entries())


@FEW
@given(st.lists(FIELDS, min_size=1, max_size=6), st.booleans())
def test_there_is_one_entry_for_each_different_set_of_fields(proposed, one_by_one):
    with scratch() as root:
        run = Run(root, repo=root, fingerprint="fp")
        for fields in proposed:
            assert run.scribe.propose(kind="postmortem", proposed_by="sre", **LESSON, **fields)
            if one_by_one:
                run.library.curate()
        run.library.curate()
        kept = [(e.fields["severity"], e.fields.get("owners", [])) for e in run.library.entries()]
    assert sorted(kept) == [
        (n, list(o)) for n, o in sorted({(f["severity"], tuple(f["owners"])) for f in proposed})
    ]


def test_entries_that_differ_only_in_a_field_are_withheld_apart(trial_run, learn):
    for severity in (1, 2):
        learn(**LESSON, kind="postmortem", severity=severity)
    tasks = [trial_run.task(LESSON["trigger"], agent="a", id=str(n)) for n in range(30)]
    assert {len(task.briefing.names) for task in tasks} == {0, 1, 2}


@fewer(10)
@given(FIELDS, FIELDS)
@example({"severity": 1}, {"severity": 2})
def test_a_quarantined_text_stays_out_whatever_its_fields(first, second):
    lesson = tuple(LESSON.values())
    with new_run() as run:
        run.library.quarantine(taught(run, lesson, kind="postmortem", **first)[0].name)
        assert taught(run, lesson, kind="postmortem", **second)[0].action == "rejected"


def test_a_recipe_that_the_first_release_stored_is_still_known_as_a_repeat(root, learn):
    body = "```sh\nmake clean all\n```"
    keys = {"kind": "tool-recipe", "tags": "sh", "tested-with": "make 4.3, gcc 12"}
    more = "metadata:\n" + "".join(f"  swarmscribe-{k}: {v}\n" for k, v in keys.items())
    skill_file(root / "fp/canon", "rebuild", "the build is stale", body, more)
    fields = {"kind": "tool-recipe", "language": "sh", "tested_with": ["make 4.3", "gcc 12"]}
    assert learn("the build is stale", body, **fields).action == "corroborated"


@st.composite
def written_lists(draw, items):
    """A list, and one of the ways in which people and models write it after a key."""
    values = draw(st.lists(items, min_size=1, max_size=4))
    words = list(map(str, values))
    forms = [", ".join(words), ",".join(words), f"[{', '.join(words)}]", json.dumps(values)]
    return values, draw(st.sampled_from([*forms, "".join(f"\n  - {word}" for word in words)]))


@given(written_lists(WORDS), written_lists(st.integers(1, 9999)))
def test_a_list_is_read_however_it_is_written(owners, ports):
    keys = f"kind: postmortem\nowners: {owners[1]}\nports: {ports[1]}\ntrigger: down\n"
    with scratch() as root:
        scribe = Scribe(root, repo=root, fingerprint="fp")
        scribe.capture(f"### SKILL CANDIDATE\n{keys}body: Flush.", proposed_by="sre")
        [captured] = scribe.pending()
    for found in (captured, loads(f"---\n{keys}proposed_by: sre\n---\nFlush.")):
        assert (found.owners, found.ports, found.body) == (tuple(owners[0]), ports[0], "Flush.")


@FEW
@given(
    FIELDS,
    st.sampled_from([None, "low", "high"]),
    st.sampled_from([dict, json.dumps, lambda fields: SimpleNamespace(**fields)]),
)
def test_what_follows_the_schema_is_queued_with_its_fields(fields, level, shape):
    proposal = {"kind": "postmortem", **LESSON, **fields} | ({"level": level} if level else {})
    schema = proposal_schema([Postmortem, "tool-recipe", "heuristic"])
    jsonschema.validate(proposal, schema)
    for wrong in ({"severity": "high"}, {"level": "odd"}, {"kind": "other"}, {"provenance": True}):
        assert not jsonschema.Draft202012Validator(schema).is_valid(proposal | wrong)
    with scratch() as root:
        scribe = Scribe(root, repo=root, fingerprint="fp")
        scribe.capture(shape(dict.fromkeys(schema["properties"]) | proposal), proposed_by="sre")
        [found] = scribe.pending()
    assert (found.severity, list(found.owners)) == (fields["severity"], fields["owners"])
    assert found.level == (level and Level(level))


def test_only_the_chosen_kinds_are_offered_and_the_request_proposes_nothing(root, repo):
    run = Run(root, repo=repo, propose=True, kinds=["postmortem"])
    task = run.task("t", agent="a")
    assert "- postmortem: What caused an outage. Fields: severity (integer)" in task.prompt
    assert "level (low or high)" in task.prompt
    assert "recipe" not in task.prompt
    task.finish(task.prompt)
    assert run.scribe.pending() == []
    with pytest.raises(ValueError, match="'postmortum' is not a kind"):
        Run(root, repo=repo, kinds=["postmortum"])


@pytest.mark.parametrize(
    ("annotation", "format", "text"),
    [
        (date, "date", "2027-01-31"),
        (datetime, "date-time", "2027-01-31T18:00:00Z"),
        (time, "time", "18:00:00Z"),
    ],
)
def test_an_agent_is_told_the_format_of_a_date_or_a_time(root, repo, annotation, format, text):
    @candidate_kind("reminder")
    class Reminder(Candidate):
        due: annotation | None = None

    run = Run(root, repo=repo, propose=True, kinds=[Reminder])
    task = run.task("t", agent="a")
    assert f"due ({format} in ISO 8601)" in task.prompt
    assert proposal_schema([Reminder])["properties"]["due"]["format"] == format
    task.finish(f"### SKILL CANDIDATE\nkind: reminder\ndue: {text}\ntrigger: t\nbody: Renew it.")
    assert [found.due for found in run.scribe.pending()] == [annotation.fromisoformat(text)]


def test_a_kinds_methods_decide_what_becomes_of_it(run, learn):
    @candidate_kind("flaky")
    class Flaky(Candidate):
        test: str = ""

        def holds_a_lesson(self):
            return self.test != "all"

        def why_refused(self):
            return None if self.test else "it names no test"

        def entry_body(self):
            return f"{self.test[5]}: {self.body} {TOKEN}"

    changes = [learn(**LESSON, kind="flaky", test=test) for test in ("all", "", "a", "test_x")]
    assert [c.action for c in changes] == ["archived", "rejected", "set_aside", "promoted"]
    assert (changes[1].why, "out of range" in changes[2].why) == ("it names no test", True)
    assert read(run, changes[3].name) == "x: Flush the resolver. [REDACTED]"
    with pytest.raises(AssertionError, match="out of range"):
        check_kind(Flaky, **FIXED, test=st.just("a"))


def test_large_fields_do_not_cost_a_lesson_its_place_or_an_agent_its_context(run, learn):
    name = learn(**LESSON, kind="postmortem", owners=["word " * 10_000]).name
    assert len(run.library.get(name).fields["owners"][0]) == 50_000
    assert len(read(run, name)) < 1200


def test_the_contract_notices_fields_that_do_not_survive_an_import(monkeypatch):
    entries = Library.entries
    lossy = lambda self: [attrs.evolve(entry, fields={}) for entry in entries(self)]  # noqa: E731
    monkeypatch.setattr(Library, "entries", lossy)
    with pytest.raises(AssertionError, match="after an export and an import"):
        check_kind(Postmortem, **FIXED, owners=st.just(()), ports=st.none())


def captured(answer):
    with scratch() as root:
        scribe = Scribe(root, repo=root, fingerprint="fp")
        assert all(scribe.capture(answer, proposed_by="sre"))
        [found] = scribe.pending()
    return found


@pytest.fixture
def noted(postmortem):
    @candidate_kind("noted")
    class Noted(Postmortem):
        note: str = ""
        password: str = ""
        env: dict[str, str] | None = None
        log: Path | None = None
        version: Literal["1", "2"] = "2"
        foreign: bool = False


@pytest.mark.usefixtures("noted")
@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("note:\nseverity:\nlevel: N/A\nowners: none", {"note": "", "severity": 3, "owners": ()}),
        ("level: `HIGH`\nseverity: `1`", {"level": Level.HIGH, "severity": 1}),
        ("version: 1\nforeign: yes\nnote: null", {"version": "1", "foreign": True, "note": "null"}),
        ("note: |\n  One.\n\n  level: two", {"note": "One.\n\nlevel: two", "level": None}),
        ("note: It wraps\nover a line", {"note": "It wraps over a line"}),
        ("owners:\n- a, b\n- db:5432\n- http://c", {"owners": ("a, b", "db:5432", "http://c")}),
        ("owners:\n1. a\n2. b\nseverity: 2", {"owners": ("a", "b"), "severity": 2}),
        ('env: {\n  "A": "b"\n}', {"env": {"A": "b"}}),
    ],
)
@pytest.mark.parametrize(
    "order", ["{kind}{fields}{trigger}", "{fields}{kind}{trigger}", "{kind}{trigger}{fields}"]
)
def test_fields_are_read_as_models_write_them(lines, expected, order):
    keys = order.format(kind="kind: noted\n", fields=f"{lines}\n", trigger="trigger: down\n")
    found = captured(f"### SKILL CANDIDATE\n{keys}body: Flush.")
    assert (found.kind, found.trigger, found.body) == ("noted", "down", "Flush.")
    assert {name: getattr(found, name) for name in expected} == expected


@pytest.mark.parametrize(
    "answer",
    [
        "### SKILL CANDIDATE\nkind: later\nseverity: 1\ntrigger: t\nowners:\n- a\n- b\nbody: Do.",
        {"kind": "later", "severity": 1, "owners": ["a", "b"], "trigger": "t", "body": "Do."},
    ],
)
def test_only_the_process_that_curates_needs_the_class(answer):
    stored = dumps(captured(answer))

    @candidate_kind("later")
    class Later(Postmortem):
        pass

    found = loads(stored)
    assert (type(found), found.severity, found.owners, found.body) == (Later, 1, ("a", "b"), "Do.")


@pytest.mark.usefixtures("noted")
def test_a_structured_answer_may_fill_in_another_kinds_fields():
    answer = {"kind": "noted", **LESSON, "note": "", "severity": 1, "language": ""}
    assert captured(json.dumps(answer)).severity == 1


@pytest.mark.usefixtures("noted")
def test_a_credential_is_known_by_its_fields_name_its_key_or_its_shape_in_a_path(run, root):
    secret = "Xk29fjq8" + "Lm3pz"
    fields = {"password": secret, "env": {"DB_TOKEN": secret, "HOST": "db7.internal"}}
    written = run.scribe.propose(kind="noted", proposed_by="a", **LESSON, **fields, log=Path(TOKEN))
    run.library.curate()
    stored = repr(files_under(root))
    assert written.redacted
    assert (secret in stored, TOKEN in stored, "db7.internal" in stored) == (False, False, True)


def test_a_tag_is_not_taken_for_a_field(scribe, library, own_kinds):
    @candidate_kind("owned")
    class Owned(Candidate):
        owners: tuple[str, ...] = ()

    for key in ("tags", "owners"):
        scribe.capture({"kind": "owned", **LESSON, key: ["core"]}, proposed_by="sre")
    assert library.curate().counts == {"promoted": 2}


def test_a_recipes_spellings_are_one_lesson_but_its_versions_are_not(learn):
    recipe = {"kind": "tool-recipe", "trigger": "the build is stale", "body": "```sh\nmake\n```"}
    same = [("sh", "make 4.3"), ("Bash", ["make 4.3"]), (None, None), ("sh", "make 3.8")]
    actions = [learn(**recipe, language=name, tested_with=tested).action for name, tested in same]
    assert actions == ["promoted", "corroborated", "corroborated", "promoted"]


def test_a_curator_can_correct_a_field(scribe, library, learn):
    old = learn(**LESSON, kind="postmortem", severity=3).name
    scribe.propose(kind="postmortem", proposed_by="sre", **LESSON, severity=1)
    actions = [{"action": "quarantine", "name": old, "reason": "it is worse"}, {"action": "create"}]
    library.curate(ModelCurator(lambda _: json.dumps(actions)))
    assert {e.fields["severity"]: e.status for e in library.entries()} == {
        3: "quarantined",
        1: "trial",
    }


def test_the_contract_does_not_pass_a_kind_that_never_becomes_an_entry():
    @candidate_kind("picky")
    class Picky(Candidate):
        def why_refused(self):
            return "it is never good enough"

    with pytest.raises(AssertionError, match=r"no picky became an entry.*never good enough"):
        check_kind(Picky, **FIXED)


@pytest.mark.parametrize(
    ("lines", "kind", "ending"),
    [
        ("severity: 2\nhours: a good while", "outage", "hours: a good while"),
        ("severity: quite high\nhours: 3", "skill", "severity: quite high\nhours: 3"),
        ("severity: 9", "skill", "severity: 9"),
        ("hours: 3", "skill", "hours: 3"),
    ],
)
def test_a_block_with_a_field_that_cannot_be_read_is_still_queued(
    own_kinds, run, lines, kind, ending
):
    @candidate_kind("outage")
    @attrs.frozen(kw_only=True)
    class Outage(Candidate):
        severity: int = attrs.field(validator=attrs.validators.le(3))
        hours: int = 0

    block = (
        f"### SKILL CANDIDATE\nkind: outage\n{lines}\ntrigger: mail is slow\nbody: Renew the key."
    )
    assert run.task("Look", agent="a").finish(f"Done.\n\n{block}") == "Done."
    [candidate] = run.scribe.pending()
    assert (candidate.kind, candidate.body) == (kind, f"Renew the key.\n\n{ending}")
    assert run.curate().changes[0].action == ("promoted" if kind == "outage" else "awaiting")
