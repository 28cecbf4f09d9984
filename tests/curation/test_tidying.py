import json
import shutil

import pytest
from hypothesis import example, given, settings, strategies as st

from swarmscribe import ConflictError, Library, ModelCurator, Scribe

from ..curating import in_use
from ..support import DATA, SLOW, TSC, files_under, scratch, skill_file
from .libraries import FEW
from .test_keeping_clean import NPM, PATH, PATH_AGAIN, PNPM, RISKY, bodies

JUNK = ("Task done", "Fixed the bug. All tests pass.")
LESSONS = [PATH, NPM, JUNK, PATH_AGAIN, RISKY, PNPM, TSC, SLOW]


def put(root, lessons, statuses=()):
    """Entries as version 0.1 would have let them in. They are named `e0`, `e1` and so on."""
    for number, (trigger, body) in enumerate(lessons):
        status = dict(enumerate(statuses)).get(number, "trial")
        more = f"metadata:\n  swarmscribe-status: {status}\n"
        skill_file(root / "fp/canon", f"e{number}", json.dumps(trigger), body, more)


def entry_files(root):
    return {
        k: v for k, v in files_under(root / "fp").items() if k.endswith("SKILL.md") and k[0] != "h"
    }


def test_tidy_applies_every_rule_and_then_has_nothing_to_do(root, library):
    put(root, LESSONS)
    before = entry_files(root)
    planned = library.tidy(dry_run=True)
    assert (entry_files(root), library.log()) == (before, [])
    report = library.tidy()
    assert list(map(str, planned.changes)) == list(map(str, report.changes))
    assert [(c.action, c.name) for c in report.changes] == [
        *(("quarantined", "e2"), ("awaiting", "e4"), ("folded", "e3"), ("replaced", "e1"))
    ]
    assert library.brief(PATH_AGAIN[0]).names == ("e0",)
    assert not library.tidy().changes


@settings(max_examples=15)
@given(st.permutations(LESSONS), st.lists(st.sampled_from(["trial", "proven", "trusted"])))
def test_tidy_deletes_nothing_spares_trusted_entries_and_can_be_undone(lessons, statuses):
    with scratch() as root:
        put(root, lessons, statuses)
        library, before = Library(root, repo=root, fingerprint="fp"), entry_files(root)
        trusted = [entry.name for entry in library.entries() if entry.status == "trusted"]
        changes = [change for change in library.tidy().changes if change.id]
        assert len(library.entries() + library.awaiting()) == len(lessons)
        assert [entry.name for entry in library.entries() if entry.status == "trusted"] == trusted
        for change in reversed(changes):
            library.undo(change.id)
        assert entry_files(root) == before


def test_the_established_entry_of_two_stays(root, library):
    put(root, [PATH, PATH_AGAIN, NPM, PNPM], ["trial", "proven", "trusted"])
    assert library.tidy().counts == {"folded": 1, "awaiting": 1}
    assert bodies(library) == [PATH_AGAIN[1], NPM[1]]
    library.approve("e3")
    assert bodies(library) == [PATH_AGAIN[1], PNPM[1]]


@FEW
@given(st.lists(st.sampled_from(LESSONS), unique=True))
@example(LESSONS)
def test_what_a_person_restored_is_left_alone(lessons):
    with scratch() as root:
        put(root, lessons)
        library = Library(root, repo=root, fingerprint="fp")
        for change in library.tidy().changes:
            if change.action != "awaiting":
                library.restore(change.name)
        assert not library.tidy().changes


def test_the_sample_store_of_version_0_1_is_tidied_whole(tmp_path):
    root = shutil.copytree(DATA / "store-v1", tmp_path / "root")
    [folder] = root.glob("*/canon")
    library = Library(root, repo=tmp_path, fingerprint=folder.parent.name)
    before = {entry.name: entry.body for entry in library.entries() + library.awaiting()}
    assert "failed" not in library.tidy().counts
    assert {entry.name: entry.body for entry in library.entries() + library.awaiting()} == before


def test_an_empty_root_stays_empty(root, library):
    assert (library.tidy().changes, root.exists()) == ((), False)


@pytest.mark.parametrize(
    ("action", "left"),
    [
        ({"action": "fold", "name": "e0"}, [PATH[1]]),
        ({"action": "fold", "name": "e0", "body": "One text."}, ["One text."]),
        ({"action": "patch", "name": "e0", "find": "them", "replace": "it"}, ["Run it with"]),
        ({"action": "create"}, [PATH[1], PATH_AGAIN[1]]),
        ({"action": "create", "body": "Its own text."}, [PATH[1], "Its own text."]),
        ({"action": "quarantine", "name": "e0", "reason": "old"}, [PATH_AGAIN[1]]),
        ({"action": "reject", "reason": "vague"}, [PATH[1]]),
        ({"action": "fold", "name": "e0", "body": RISKY[1]}, [PATH[1], PATH_AGAIN[1]]),
        ({"action": "fold", "name": "e1"}, [PATH[1], PATH_AGAIN[1]]),
        ({"action": "dance"}, [PATH[1], PATH_AGAIN[1]]),
    ],
)
def test_a_model_sees_each_cluster_and_decides(root, library, action, left):
    put(root, [PATH, PATH_AGAIN, TSC])
    prompts = []
    library.tidy(ModelCurator(lambda prompt: prompts.append(prompt) or json.dumps([action])))
    [prompt] = prompts
    assert [json.dumps(x[1]) in prompt for x in (PATH, PATH_AGAIN, TSC)] == [True, True, False]
    assert all(map(str.startswith, bodies(library), [*left, TSC[1]]))
    assert len(bodies(library)) == len(left) + 1


def test_a_models_fold_of_a_trusted_entry_waits(root, library):
    put(root, [PATH, PATH_AGAIN], ["trial", "trusted"])
    reply = '[{"action": "fold", "name": "e0"}]'
    assert library.tidy(ModelCurator(lambda prompt: reply)).counts == {"awaiting": 1}
    assert len(in_use(library)) == 2


def test_a_person_folds_an_entry_and_its_repeats_follow_it(root, library):
    put(root, [TSC, SLOW])
    before = entry_files(root)
    library.fold("e1", "e0")
    assert library.brief(SLOW[0]).names == ("e0",)
    Scribe(root, fingerprint="fp").propose(proposed_by="a", trigger=SLOW[0], body=SLOW[1])
    [change] = library.curate().changes
    assert (change.action, change.name) == ("corroborated", "e0")
    library.undo(), library.undo()
    assert entry_files(root) == before
    with pytest.raises(ConflictError, match="itself"):
        library.fold("e0", "e0")


def test_a_body_that_only_repeats_its_trigger_is_junk_unless_it_had_none(root, library, scribe):
    for trigger, body in [("Carts lose items", "Carts lose items"), ("", "Prices are in cents")]:
        scribe.propose(proposed_by="worker", trigger=trigger, body=body)
    library.curate()
    library.undo(library.log()[0].id)  # This lets it in, as version 0.1 did.
    library.curate()
    (root / "fp/ledger.jsonl").unlink()
    assert library.tidy().counts == {"quarantined": 1}
    assert bodies(library) == ["Prices are in cents"]


def test_trusted_junk_is_only_reported(root, library):
    put(root, [JUNK], ["trusted"])
    assert library.tidy().counts == {"skipped": 1}
