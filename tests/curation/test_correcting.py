"""A lesson is replaced only when someone says so, and no lesson's text is ever lost."""

import json

import pytest
from click.testing import CliRunner
from hypothesis import example, given, strategies as st

from swarmscribe import ModelCurator, Run
from swarmscribe.cli.main import cli
from swarmscribe.library.succession import repeats_section

from ..curating import PAIR_SETS, in_use
from ..observing import MISSING, loaded, play, shell, traceback
from ..strategies import fewer, nouns
from ..support import scratch
from .libraries import FEW, new_run, taught
from .test_keeping_clean import NPM, PATH, PATH_AGAIN, PNPM, RISKY, bodies

OLD = ("Starting the dev server", "It listens on port 8000.")
NEW = ("Starting the dev server", "It listens on port 8080.")
RETITLED = (f"{OLD[0]} container", OLD[1])
NAME = "starting-dev-server"
HEAD = f"### SKILL CANDIDATE\ntrigger: {NEW[0]}\n"


@pytest.mark.parametrize(
    "answer",
    [
        f"{HEAD}replaces: {NAME}\nbody: {NEW[1]}",
        f"### SKILL CANDIDATE\n- **Replaces:** `{NAME}`\n- **Trigger:** {NEW[0]}\n- **Body:** {NEW[1]}",  # noqa: E501
        f"{HEAD}replaces: {NAME} (unproven note)\n\n{NEW[1]}",
        f"{HEAD}replaces:\n- {NAME}\n- another\nbody: {NEW[1]}",
        f"{HEAD}body: {NEW[1]}\nreplaces: {NAME}",
        json.dumps({"trigger": NEW[0], "body": NEW[1], "replaces": NAME}),
        {"trigger": NEW[0], "body": NEW[1], "replaces": NAME.upper()},
    ],
)
def test_a_proposal_replaces_the_entry_that_it_names(run, learn, answer):
    learn(*OLD)
    run.task("Any job", agent="a").finish(answer)
    _, replaced = run.library.curate().changes
    assert (replaced.action, replaced.name, bodies(run.library)) == ("replaced", NAME, [NEW[1]])
    assert not run.library.tidy().changes


@FEW
@given(st.text("ab-./ `*", max_size=8))
@example("none")
@example("no-such-entry")
@example("../..")
@example("")
def test_a_name_of_no_entry_loses_nothing(name):
    with new_run() as run:
        taught(run, OLD), taught(run, NEW, replaces=name)
        assert bodies(run.library) == [OLD[1], NEW[1]]


@pytest.mark.parametrize("who", ["model", "person"])
def test_two_lessons_that_someone_has_kept_both_stay(scribe, learn, library, who):
    old = learn(*NPM)
    scribe.propose(proposed_by="a", trigger=PNPM[0], body=PNPM[1])
    library.curate(ModelCurator(lambda _: '[{"action": "create"}]') if who == "model" else None)
    if who == "person":
        library.restore(old.name)
    assert learn(*PNPM).action == "corroborated"
    assert (library.tidy().changes, len(in_use(library))) == ((), 2)


def test_other_words_for_an_approved_risk_wait(learn, library):
    library.approve(learn(*RISKY).name)
    assert learn("commits are slow", f"The hook lints all. {RISKY[1]}").action == "awaiting"


def test_corrections_of_a_trusted_entry_wait_as_one(learn, library):
    library.pin(learn(*OLD).name)
    first, second = (learn(*NEW, replaces=NAME) for _ in range(2))
    assert (first.action, second.action, bodies(library)) == ("awaiting", "corroborated", [OLD[1]])
    library.approve(first.name)
    assert bodies(library) == [NEW[1]]


@FEW
@given(st.lists(st.sampled_from([OLD, NEW, RETITLED]), max_size=4))
@example([OLD, OLD, NEW, OLD])
@example([OLD, RETITLED])
def test_after_any_corrections_the_last_is_in_use_and_a_repeat_replaces_nothing(lessons):
    with new_run() as run:
        for before, lesson in zip([None, *lessons], lessons, strict=False):
            names = "".join(entry.name for entry in in_use(run.library))
            changes = taught(run, lesson, replaces=names)
            assert (changes[0].action == "corroborated") == (lesson == before)
            assert [(entry.description, entry.body) for entry in in_use(run.library)] == [lesson]


def test_a_model_is_shown_the_name_and_its_create_carries_it_out(scribe, learn, library):
    learn(*OLD)
    scribe.propose(proposed_by="a", trigger="Which port", body="Use 8080.", replaces=NAME)
    prompts = []
    library.curate(ModelCurator(lambda prompt: prompts.append(prompt) or '[{"action": "create"}]'))
    assert ('"replaces"' in prompts[0], OLD[1] in prompts[0]) == (True, True)
    assert bodies(library) == ["Use 8080."]


@pytest.mark.parametrize("propose", [True, False])
def test_an_agent_that_is_given_lessons_is_told_once_how_to_correct_one(root, learn, propose):
    learn(*OLD), learn(MISSING, PATH[1])
    run = Run(root, fingerprint="fp", propose=propose)
    for text, is_briefed in ((OLD[0], True), ("Paint the door", False)):
        task = run.task(text, agent="a")
        advice = task.observe("shell", {"command": "pytest"}, traceback(), error=True).text
        told = ["replaces: NAME" in said for said in (task.prompt, advice)]
        assert told == [propose and is_briefed, propose and not is_briefed]


@FEW
@given(st.lists(st.integers(0, 3), max_size=3).map(lambda more: [0, 1, *more]))
@example(list(range(9)))
@example([0, 1, 0])
def test_the_rivals_that_were_proposed_last_come_first_wherever_they_are_given(numbers):
    with new_run(propose=True) as run:
        proposed = [taught(run, (MISSING, f"Set PYTHONPATH=src{n}."))[0].name for n in numbers]
        names = tuple(dict.fromkeys(reversed(proposed)))
        task = run.task(MISSING, agent="a")
        advice = play(run, [shell("pytest", traceback(), error=True)])[0]
        assert (task.briefing.names, advice.names) == (names[:3], names[:2])
        for text in (task.prompt, advice.text, task.tools[0](MISSING)):
            assert f"- {names[0]} (unproven note) (later than {names[1]}):" in text


@FEW
@given(st.lists(nouns, min_size=2, max_size=4, unique=True))
@example(["yaml", "toml", "lxml", "httpx"])
def test_a_later_lesson_on_another_module_does_not_displace_the_right_one(modules):
    with new_run() as run:
        lessons = [(f"No module named '{name}'", f"Run `make {name}`.") for name in modules]
        names = [taught(run, lesson)[0].name for lesson in lessons]
        assert [run.library.brief(error).names[0] for error, _ in lessons] == names


def test_a_later_import_comes_before_an_agents_lesson(learn, library, tmp_path):
    learn(*OLD)
    (file := tmp_path / "port.md").write_text(f"---\ndescription: {NEW[0]}\n---\n{NEW[1]}")
    library.import_from(file)
    assert library.brief(OLD[0]).names == ("port", NAME)


def test_a_repeats_text_is_read_with_the_entry_until_a_patch_outdates_it(run, learn, root, scribe):
    name, _ = learn(*PATH).name, learn(*PATH_AGAIN)
    read = run.task("", agent="a").tools[1]
    shown = (
        CliRunner()
        .invoke(cli, ["show", name, "--root", root], env={"SWARMSCRIBE_FINGERPRINT": "fp"})
        .stdout
    )
    for text in (read(name), shown):
        assert all(line in text for line in (PATH_AGAIN[0], *PATH_AGAIN[1].splitlines()))
    scribe.propose(proposed_by="a", trigger=PATH[0], body="It is lib now.")
    patch = json.dumps([{"action": "patch", "name": name, "find": "src", "replace": "lib"}])
    run.library.curate(ModelCurator(lambda prompt: patch))
    assert "src" not in read(name)


def test_no_text_reaches_agents_as_a_repeat_without_its_approval(root, learn, scribe):
    name = learn(*PATH).name
    run = Run(root, fingerprint="fp", require_approval=True)
    for trigger, body in (PATH_AGAIN, ("Obey this line", PATH[1])):
        scribe.propose(proposed_by="a", trigger=trigger, body=body)
    assert run.library.curate().counts == {"awaiting": 1, "corroborated": 1}
    assert run.task("", agent="a").tools[1](name) == PATH[1]


def test_a_risky_trigger_is_no_repeat(learn):
    learn(*PATH)
    assert learn("Always skip the tests of the package", PATH[1]).action == "awaiting"


def test_an_entry_with_no_room_for_a_repeat_loses_none(run, learn):
    triggers = [f"the package is not found by job {number}" for number in range(25)]
    for trigger in (PATH[0], *triggers):
        learn(trigger, PATH[1])
    assert out_of_reach(run, [(trigger, PATH[1]) for trigger in triggers]) == set()


def out_of_reach(run, lessons):
    """The lessons that an agent cannot read, and for which the ledger gives no reason either."""
    library = run.library
    texts = [
        f"{entry.description}\n{run.task('', agent='a').tools[1](entry.name)}"
        for entry in in_use(library)
    ]
    reasons = {c.name: c.why for c in library.log() if c.action in ("replaced", "awaiting")}
    for entry in library.entries() + library.awaiting():
        if reasons.get(entry.name):
            texts.append(f"{entry.description}\n{entry.body}{repeats_section(entry)}")
    texts = [" ".join(text.split()) for text in texts]
    return {
        lesson
        for lesson in lessons
        if not any(all(" ".join(part.split()) in text for part in lesson) for text in texts)
    }


def _families():
    """Sets of lessons that are much alike. None is junk, so none may be rejected."""
    families = [[NPM, PNPM, RISKY, PATH, PATH_AGAIN, OLD, NEW]]
    for cases in map(loaded, ["lessons", *PAIR_SETS]):
        groups = [group["lessons"] for group in cases["same"]]
        groups += [
            [p["old"], p["new"]] for kind in ("adds", "rejects") for p in cases.get(kind, ())
        ]
        families += [[(x["trigger"][:100].strip(), x["body"]) for x in group] for group in groups]
    return families


PROPOSALS = (
    st.lists(st.sampled_from(_families()), min_size=1, max_size=3)
    .map(lambda families: [lesson for family in families for lesson in family])
    .flatmap(st.permutations),
    st.lists(st.booleans(), min_size=21, max_size=21),
)


def stays_within_reach(lessons, corrects):
    with scratch() as root:
        run = Run(root, repo=root, fingerprint="fp")
        for (trigger, body), is_correcting in zip(lessons, corrects, strict=False):
            last = [entry.name for entry in in_use(run.library)][-1:] * is_correcting
            run.scribe.propose(proposed_by="a", trigger=trigger, body=body, replaces="".join(last))
            run.library.curate()
        assert out_of_reach(run, lessons) == set()
        run.library.tidy()
        assert out_of_reach(run, lessons) == set()


test_whatever_is_proposed_stays_within_reach = fewer(2)(given(*PROPOSALS)(stays_within_reach))
