from concurrent.futures import ProcessPoolExecutor
from itertools import count

import pytest
import skills_ref
from hypothesis import given, strategies as st

from swarmscribe import Library, Scribe, Status, dumps
from swarmscribe.entries.skill_file import render
from swarmscribe.library.shelves import name_for

from ..strategies import nouns
from ..support import SLOW, TOKEN, TSC, files_under, killed_at, scratch, skill, write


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


def test_a_near_duplicate_corroborates_and_its_text_is_kept_outside_the_body(learn, library, root):
    learn(*TSC)
    reworded = "Remove tsconfig.tsbuildinfo and build again."
    assert learn(TSC[0], reworded, proposed_by="second").action == "corroborated"
    [entry] = library.entries()
    assert (entry.body, entry.version, entry.agents) == (TSC[1], 1, ("worker", "second"))
    [kept] = files_under(root / "fp/corroborations").values()
    assert reworded.encode() in kept


def test_different_lessons_with_one_trigger_get_different_names(learn):
    names = [learn(TSC[0], body).name for body in (TSC[1], "Upgrade the compiler.")]
    assert names[1] == names[0] + "-upgrade"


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


def test_a_repeat_does_not_revive_a_quarantined_entry(learn, library):
    library.quarantine(learn(*TSC).name)
    change = learn(TSC[0], "Remove tsconfig.tsbuildinfo and rebuild.")
    assert (change.action, "quarantined" in change.why) == ("rejected", True)
    assert [entry.status for entry in library.entries()] == [Status.QUARANTINED]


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


def test_what_cannot_be_curated_leaves_the_queue_whole(library, root):
    files = {
        "broken.md": b"---\nkind",
        "unknown.md": dumps(skill()).replace('"skill"', '"rumour"').encode(),
    }
    for name, data in files.items():
        write(root / "fp/candidates" / name, data)
    assert library.curate().counts == {"set_aside": 2}
    assert files_under(root / "fp/set-aside") == files
    assert files_under(root / "fp/candidates") == {}


def test_a_file_put_in_the_queue_by_hand_is_redacted_and_bounded(library, root):
    write(root / "fp/candidates/a.md", dumps(skill(body=f"use {TOKEN}")))
    write(root / "fp/candidates/b.md", dumps(skill(body="word " * 4000)))
    assert "15,360" in str(library.curate())
    assert [entry.body for entry in library.entries()] == ["use [REDACTED]"]


def test_a_dry_run_says_the_same_and_changes_nothing(scribe, library, root):
    for trigger, body in (TSC, TSC, SLOW, (SLOW[0], "")):
        scribe.write(skill(trigger=trigger, body=body))
    before = files_under(root)
    planned = library.curate(dry_run=True)
    assert files_under(root) == before
    assert list(map(str, planned.changes)) == list(map(str, library.curate().changes))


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


def test_a_lesson_repeated_for_another_situation_is_found_from_both(learn, library):
    body = "Give node more heap through its options variable, and halve the parallel workers."
    name = learn("webpack runs out of memory", body).name
    assert learn("jest gets killed by the kernel", body).action == "corroborated"
    assert library.brief("jest gets killed by the kernel").names == (name,)
