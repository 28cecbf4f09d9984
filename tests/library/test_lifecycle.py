import contextlib
import json
import shutil
from datetime import timedelta

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import Library, Scribe, Status, SwarmscribeError

from ..strategies import fewer, nouns, phrases
from ..support import DATA, SLOW, TSC, files_under, scratch, skill, skill_file, write


@fewer(6)
@given(st.lists(phrases, min_size=4, max_size=4))
def test_each_of_a_persons_commands_is_logged_with_who_and_why(reasons):
    with scratch() as root:
        library = Library(root, repo=root, fingerprint="fp", require_approval=True)
        Scribe(root, fingerprint="fp").write(skill())
        [waiting] = library.curate().changes
        commands = (library.approve, library.pin, library.quarantine, library.restore)
        changes = [do(waiting.name, why=why) for do, why in zip(commands, reasons, strict=True)]
        assert library.log() == [waiting, *changes]
        assert [(change.why, bool(change.who)) for change in changes] == [
            (why, True) for why in reasons
        ]
        assert library.get(waiting.name).status is Status.TRUSTED


@fewer(4)
@given(nouns.map(str.title), st.sampled_from(["canon", "quarantine"]), st.booleans())
def test_the_folder_decides_an_entrys_name_and_whether_it_is_quarantined(name, shelf, was_retired):
    with scratch() as root:
        library = Library(root, repo=root, fingerprint="fp")
        Scribe(root, fingerprint="fp").write(skill())
        [change] = library.curate().changes
        if was_retired:
            library.quarantine(change.name)
        [folder] = (root / "fp").glob(f"[cq]*/{change.name}")
        (root / "fp" / shelf).mkdir(exist_ok=True)
        folder.rename(root / "fp" / shelf / name)
        status = Status.TRIAL if shelf == "canon" else Status.QUARANTINED
        assert [(entry.name, entry.status) for entry in library.entries()] == [(name, status)]


@given(st.text(max_size=40) | st.text("./\\\0a", max_size=5))
@example("..")
@example("../canon")
@example("a\0")
def test_an_unknown_name_is_a_lookup_error(library, name, unknown):
    for call in (library.get, library.read, library.pin, library.approve):
        with pytest.raises(LookupError):
            call(unknown)


def state(root):
    ignored = ("history/", "ledger", "index", "library.lock")
    return {k: v for k, v in files_under(root / "fp").items() if not k.startswith(ignored)}


STEPS = ["curate", "import", "reimport", "pin", "quarantine", "restore", "approve"]


@given(st.lists(st.tuples(st.sampled_from(STEPS), st.integers(0, 2)), max_size=6), st.booleans())
def test_undoing_every_change_gives_back_every_byte_and_can_itself_be_undone(steps, approval):
    with scratch() as folder:
        root = folder / "root"
        library = Library(root, repo=folder, fingerprint="fp", require_approval=approval)
        for trigger, body in (TSC, TSC, SLOW, ("empty", "")):
            Scribe(root, fingerprint="fp").write(skill(trigger=trigger, body=body))
        before = state(root)
        for step, number in steps:
            names = [entry.name for entry in library.entries() + library.awaiting()]
            if step == "curate":
                library.curate()
            elif step.endswith("import"):
                shutil.rmtree(folder / "source", ignore_errors=True)
                skill_file(folder / "source", "theirs", body=step)
                write(folder / f"source/theirs/references/{number}.md", "more")
                library.import_from(folder / "source")
            elif names:
                with contextlib.suppress(SwarmscribeError):
                    getattr(library, step)(names[number % len(names)])
        after = state(root)
        undos = [library.undo() for _ in library.log()]
        assert state(root) == before
        for undo in reversed(undos):
            library.undo(undo.id)
        assert state(root) == after


def test_an_undo_that_would_lose_later_work_is_refused(learn, library, root):
    first = learn(*TSC)
    second = library.pin(first.name)
    with pytest.raises(SwarmscribeError, match=f"undo {second.id} first"):
        library.undo(first.id)
    library.undo(second.id[:8])
    with pytest.raises(SwarmscribeError, match="already undone"):
        library.undo(second.id)
    skill_file(root / "fp/canon", first.name, body="My own words.")
    with pytest.raises(SwarmscribeError, match="by hand"):
        library.undo()
    assert library.read(first.name) == "My own words."


@pytest.mark.parametrize("age", [30, "30 days", None])
def test_prune_names_an_age_that_is_not_a_timedelta(library, age):
    with pytest.raises(TypeError, match="older_than must be a timedelta"):
        library.prune(older_than=age)


def test_only_prune_deletes_and_only_what_it_is_asked_to(learn, library, root):
    kept, retired = learn(*TSC).name, learn(*SLOW).name
    learn(*TSC)
    library.quarantine(retired)
    before = files_under(root)
    assert library.prune().changes == ()
    assert library.prune(older_than=timedelta(0), quarantined=True, dry_run=True).changes
    assert files_under(root) == before
    pruned = library.prune(older_than=timedelta(0))
    assert [change.name for change in pruned.changes] == ["processed", "history"]
    assert len(library.entries()) == 2
    library.prune(older_than=timedelta(0), quarantined=True)
    assert [entry.name for entry in library.entries()] == [kept]
    assert len(files_under(root / "fp/corroborations")) == 1
    with pytest.raises(SwarmscribeError, match="for good"):
        library.undo(pruned.changes[0].id)


@fewer(4)
@given(st.lists(st.binary() | st.integers(1, 200), min_size=1, max_size=3))
@example([b"", 20])
def test_damaged_ledger_lines_hide_no_change_before_or_after_them(damage):
    with scratch() as root:
        library, path = Library(root, repo=root, fingerprint="fp"), root / "fp/ledger.jsonl"
        Scribe(root, fingerprint="fp").write(skill())
        [first] = library.curate().changes
        line = path.read_bytes()
        torn = [line[:each] if isinstance(each, int) else each for each in damage]
        path.write_bytes(line + b"\n".join(torn))
        second = library.pin(first.name)
        assert library.log() == [first, second]


def test_a_newer_ledger_line_is_refused(learn, library, root):
    learn(*TSC)
    with (root / "fp/ledger.jsonl").open("a") as ledger:
        print(json.dumps({"format": 2}), file=ledger)
    with pytest.raises(SwarmscribeError, match="upgrade"):
        library.log()


def test_the_sample_library_of_format_1_opens_whole(root, repo):
    shutil.copytree(DATA / "store-v1", root)
    library = Library(root, repo=repo, fingerprint="sample")
    assert [(entry.name, entry.status) for entry in library.entries()] == [
        ("database-tests-slow", "trial"),
        ("release", "trusted"),
        ("retry-forever", "quarantined"),
    ]
    assert library.read("release", "references/checklist.md") == "Tag it.\n"
    assert library.undo().name == "retry-forever"
    assert library.get("retry-forever").status is Status.TRIAL


def test_a_promotion_that_was_redone_is_not_undone_over_later_work(library, name):
    redo = library.undo(library.undo().id)
    pin = library.pin(name)
    with pytest.raises(SwarmscribeError, match=f"undo {pin.id} first"):
        library.undo(redo.id)
    library.undo(pin.id)
    library.undo(redo.id)
    assert library.entries() == []


@pytest.mark.parametrize(
    "call",
    [
        lambda library: library.prune(older_than=timedelta(0), quarantined="false"),
        lambda library: library.prune(older_than=timedelta(0), dry_run=None),
        lambda library: library.curate(dry_run="false"),
        lambda library: library.import_from(".", trial="no"),
    ],
)
def test_a_switch_that_is_no_bool_is_refused(library, name, call):
    library.quarantine(name)
    with pytest.raises(TypeError, match="must be True or False"):
        call(library)
    assert library.restore(name).action == "restored"
