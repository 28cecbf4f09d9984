from concurrent.futures import ProcessPoolExecutor
from itertools import count

import pytest
import skills_ref
from hypothesis import example, given, strategies as st

from swarmscribe import Library, Scribe, Status, dumps
from swarmscribe.entries.skill_file import render
from swarmscribe.library.shelves import name_for

from ..strategies import NOUNS, nouns, phrases
from ..support import SLOW, TOKEN, TSC, files_under, killed_at, scratch, skill, write
from .libraries import FEW, new_run, taught


def test_a_candidate_becomes_a_valid_trial_entry(learn, library, scribe, root):
    change = learn(TSC[0], "Edit packages/web/tsconfig.json.", run_id="run-1")
    entry = library.get(change.name)
    assert (entry.name, entry.description) == ("tsc-exits-2-after-dist-cleaned", TSC[0])
    assert (entry.status, entry.version, entry.kind) == (Status.TRIAL, 1, "skill")
    assert (entry.agents, entry.runs) == (("worker",), ("run-1",))
    assert entry.paths == ("packages/web/tsconfig.json",)
    assert (root / "fp/processed" / f"{entry.candidates[0]}.md").exists()
    assert skills_ref.validate(root / "fp/canon" / entry.name) == []
    assert scribe.pending() == []


REWORDINGS = st.builds(
    "{} tsconfig.tsbuildinfo{} {}.".format,
    st.sampled_from(["Remove", "Delete", "Wipe the stale"]),
    st.sampled_from([" and", ", then"]),
    st.sampled_from(["build again", "rebuild", "recompile"]),
)


@FEW
@given(REWORDINGS, st.booleans())
@example("Remove tsconfig.tsbuildinfo and build again.", False)
@example("Remove tsconfig.tsbuildinfo and rebuild.", True)
def test_a_repeat_is_kept_beside_its_entry_and_revives_none(reworded, is_retired):
    with new_run() as run:
        [first] = taught(run, TSC)
        if is_retired:
            run.library.quarantine(first.name)
        [change] = taught(run, (TSC[0], reworded), proposed_by="second")
        [entry] = run.library.entries()
        kept = list(files_under(run.settings.repo / "root/fp/corroborations").values())
    assert (entry.body, entry.version) == (TSC[1], 1)
    if is_retired:
        assert (change.action, entry.status) == ("rejected", Status.QUARANTINED)
        assert "quarantined" in change.why
    else:
        assert (change.action, entry.agents) == ("corroborated", ("worker", "second"))
        assert [reworded.encode() in text for text in kept] == [True]


@FEW
@given(st.lists(nouns, min_size=1, max_size=3, unique=True))
@example(["upgrade"])
def test_different_lessons_with_one_trigger_are_named_by_their_own_words(words):
    with new_run() as run:
        [first] = taught(run, TSC)
        names = [taught(run, (TSC[0], f"{word.title()} the compiler."))[0].name for word in words]
    assert names == [f"{first.name}-{word}" for word in words]


@given(
    st.lists(nouns, min_size=3, max_size=3, unique=True),
    st.sampled_from(
        [
            "error: ModuleNotFoundError: No module named '{}_client'",
            "error: ModuleNotFoundError: No module named {}",
            "On the error \"ImportError: cannot import name '{}' from the shop package\"",
            "error: cannot find a module that provides the package example.com/lib/{}: it is off",
        ]
    ),
)
def test_a_name_has_the_subject_of_its_error(subjects, error):
    assert all(subject in name_for(error.format(subject)).split("-") for subject in subjects)


def test_endless_corroboration_keeps_an_entry_small(scribe, library):
    for _ in range(3):
        for number in range(40):
            scribe.write(skill(trigger=TSC[0], body=TSC[1], proposed_by=f"{number}" * 90))
        library.curate()
    [entry] = library.entries()
    assert len(render(entry)) < 5000
    assert (entry.agents[0], entry.agents[-1]) == ("0" * 90, "39" * 50)


@pytest.mark.parametrize(
    ("fields", "action", "why"),
    [
        ({"body": " \n\u200b"}, "rejected", "empty"),
        ({"kind": "heuristic", "provenance": True}, "archived", ""),
        ({"kind": "tool-recipe"}, "rejected", "has 0"),
        ({"kind": "tool-recipe", "language": "sh", "body": "```py\nx\n```"}, "rejected", "of sh"),
        ({"kind": "tool-recipe", "body": "```sh\na\n```\n```sh\nb\n```"}, "rejected", "has 2"),
        (
            {"kind": "tool-recipe", "language": "sh", "body": "```bash\na\n```\n```\nout\n```"},
            "promoted",
            "",
        ),
        ({"trigger": "", "body": "Only a body."}, "promoted", ""),
        ({"trigger": "数据库迁移失败"}, "promoted", ""),
    ],
)
def test_the_fixed_rules(learn, scribe, fields, action, why):
    change = learn(**{"trigger": "when", "body": "then"} | fields)
    assert (change.action, scribe.pending()) == (action, [])
    assert why in change.why


@FEW
@given(st.lists(st.binary(max_size=20).map(b"---\nkind".__add__), min_size=1, max_size=3))
@example([b"---\nkind", dumps(skill()).replace('"skill"', '"rumour"').encode()])
def test_what_cannot_be_curated_leaves_the_queue_whole(contents):
    files = {f"{number}.md": data for number, data in enumerate(contents)}
    with scratch() as root:
        for name, data in files.items():
            write(root / "fp/candidates" / name, data)
        assert Library(root, repo=root, fingerprint="fp").curate().counts == {
            "set_aside": len(files)
        }
        assert files_under(root / "fp/set-aside") == files
        assert files_under(root / "fp/candidates") == {}


def test_a_file_put_in_the_queue_by_hand_is_redacted_and_bounded(library, root):
    write(root / "fp/candidates/a.md", dumps(skill(body=f"use {TOKEN}")))
    write(root / "fp/candidates/b.md", dumps(skill(body="word " * 4000)))
    assert "15,360" in str(library.curate())
    assert [entry.body for entry in library.entries()] == ["use [REDACTED]"]


@FEW
@given(st.lists(st.sampled_from([TSC, SLOW]) | st.tuples(phrases, phrases), max_size=5))
@example([TSC, TSC, SLOW, (SLOW[0], "")])
def test_a_dry_run_says_the_same_and_changes_nothing(lessons):
    with new_run() as run:
        for trigger, body in lessons:
            run.scribe.write(skill(trigger=trigger, body=body))
        before = files_under(run.settings.repo)
        planned = run.library.curate(dry_run=True)
        assert files_under(run.settings.repo) == before
        assert list(map(str, planned.changes)) == list(map(str, run.library.curate().changes))


def test_what_is_not_reached_in_time_stays_queued(scribe, library):
    scribe.write(skill())
    assert library.curate(timeout=1e-9).counts == {"skipped": 1}
    assert len(scribe.pending()) == 1


def test_with_approval_a_promotion_is_nowhere_until_it_is_approved(root, repo):
    scribe = Scribe(root, fingerprint="fp", capacity=2)
    library = Library(root, repo=repo, fingerprint="fp", require_approval=True)
    for _ in range(2):
        scribe.write(skill(trigger=TSC[0], body=TSC[1]))
    assert library.curate().counts == {"awaiting": 1, "corroborated": 1}
    [held] = library.awaiting()
    assert (scribe.pending(), library.entries(), library.search(TSC[0])) == ([], [], [])
    assert not (root / "fp/canon").exists()
    with pytest.raises(LookupError, match="awaiting"):
        library.read(held.name)
    library.approve(held.name)
    assert library.brief(TSC[0]).names == (held.name,)


def fill(root, lessons):
    scribe = Scribe(root, fingerprint="fp", capacity=1000)
    for number in [*range(lessons), 0]:
        scribe.write(skill(trigger=f"error E{number}", body=f"Apply patch {number}."))
    return Library(root, repo=root.parent, fingerprint="fp")


def assert_each_was_curated_once(library, root, lessons):
    assert [entry.name for entry in library.entries()] == sorted(
        f"error-e{n}" for n in range(lessons)
    )
    assert (
        sorted(change.action for change in library.log())
        == ["corroborated"] + ["promoted"] * lessons
    )
    assert len(library.get("error-e0").candidates) == 2
    assert len(files_under(root / "fp/processed")) == lessons
    assert files_under(root / "fp/candidates") == files_under(root / "fp/.staging") == {}


def test_curators_at_once_lose_and_double_nothing(root):
    library = fill(root, 120)
    with ProcessPoolExecutor(4) as pool:
        reports = list(pool.map(Library.curate, [library] * 4))
    assert sum(len(report.changes) for report in reports) == 121
    assert_each_was_curated_once(library, root, 120)


def test_a_curator_killed_at_any_step_loses_and_doubles_nothing():
    for step in count():
        with scratch() as root:
            library = fill(root, 1)
            if not killed_at(step, library.curate):
                break
            library.curate()
            assert_each_was_curated_once(library, root, 1)
    assert step > 60


@FEW
@given(st.permutations(NOUNS).map(lambda words: [" ".join(words[n : n + 3]) for n in (0, 3, 6)]))
@example(["webpack runs out of memory", "jest gets killed by the kernel"])
def test_a_lesson_repeated_for_other_situations_is_found_from_each(triggers):
    body = "Give node more heap through its options variable, and halve the parallel workers."
    with new_run() as run:
        [name] = {taught(run, (trigger, body))[0].name for trigger in triggers}
        assert {run.library.brief(trigger).names for trigger in triggers} == {(name,)}
