import contextlib
import json
import shutil
from datetime import timedelta
from functools import partial
from types import SimpleNamespace

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import Library, Scribe, Status, SwarmscribeError
from swarmscribe.curation import Fold, Patch

from ..curating import library_of
from ..strategies import NOUNS, fewer, nouns, phrases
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


@fewer(10)
@given(st.integers(0, 2), st.lists(st.sampled_from(["pin", "retire"]), min_size=1, unique=True))
@example(0, ["pin"])
@example(1, ["pin"])
def test_an_undo_that_would_lose_later_work_names_the_change_to_undo_first(redos, steps):
    with library_of([{"trigger": TSC[0], "body": TSC[1]}]) as library:
        [first], later = library.log(), []
        for _ in range(redos):
            first = library.undo(library.undo(first.id).id)
        for step in steps:
            commands = [library.pin] if step == "pin" else [library.quarantine, library.restore]
            later += [command(first.name) for command in commands]
        for change in reversed(later):
            with pytest.raises(SwarmscribeError, match=f"undo {change.id} first"):
                library.undo(first.id)
            library.undo(change.id[:8])
            with pytest.raises(SwarmscribeError, match="already undone"):
                library.undo(change.id)
        library.undo(first.id)
        assert library.entries() == []


def test_an_undo_that_would_lose_a_hand_edit_is_refused(library, name, root):
    skill_file(root / "fp/canon", name, body="My own words.")
    with pytest.raises(SwarmscribeError, match="by hand"):
        library.undo()
    assert library.read(name) == "My own words."


DECISIONS = {
    "fold": partial(Fold, body=f"{TSC[1]} Then run the tests."),
    # Its request does not bring the candidate's text, which the screen has not held back.
    "risky fold": partial(Fold, body=f"{TSC[1]} Commit with `git commit --no-verify`."),
    "patch": partial(Patch, find="rebuild", replace="build it again"),
}
_counts = st.integers(0, 2)


@fewer(10)
@given(st.sampled_from(list(DECISIONS)), _counts, _counts, st.permutations(NOUNS))
@example("fold", 1, 1, NOUNS)
@example("risky fold", 0, 1, NOUNS)
@example("patch", 1, 1, NOUNS)
def test_an_approved_change_keeps_every_repeat_unless_it_is_a_patch(kind, before, during, words):
    with scratch() as root:
        library = Library(root, repo=root, fingerprint="fp")
        name = skill_file(root / "fp/canon", "tsc", *TSC).parent.name
        texts = [f"Mind the {word} when tsc fails." for word in words[: before + 1 + during]]
        for number, text in enumerate(texts):
            Scribe(root, fingerprint="fp").write(skill(trigger=TSC[0], body=text))
            decide = partial(DECISIONS[kind] if number == before else Fold, name=name)
            library.curate(SimpleNamespace(decide=lambda batch, _, f=decide: map(f, batch)))
        [request] = library.awaiting()
        library.approve(name)
        assert library.get(name).body == request.body
        if kind == "risky fold":
            del texts[before]
        stored = (root / "fp/canon/tsc/SKILL.md").read_text()
        assert [stored.count(text) for text in texts] == [int(kind != "patch")] * len(texts)


@fewer(12)
@given(st.lists(st.tuples(st.integers(0, 30), st.booleans(), st.booleans()), max_size=3))
@example([(30, True, False), (0, True, True), (0, False, False), (0, True, False)])
def test_prune_deletes_for_good_and_only_what_it_is_asked_to(prunes):
    with scratch() as root:
        library = Library(root, repo=root, fingerprint="fp")
        for trigger, body in (TSC, SLOW, TSC, SLOW):
            Scribe(root, fingerprint="fp").write(skill(trigger=trigger, body=body))
        retired = library.quarantine(library.curate().changes[1].name).name
        for days, quarantined, dry_run in prunes:
            doomed = ("processed/", "history/") * (days == 0)
            if doomed and quarantined:
                doomed += (f"quarantine/{retired}/", f"corroborations/{retired}/")
            before = {key for key in files_under(root / "fp") if "/" in key}
            gone = {key for key in before if key.startswith(doomed)}
            options = {"older_than": timedelta(days), "quarantined": quarantined}
            changes = library.prune(**options, dry_run=dry_run).changes
            assert bool(changes) == bool(gone)
            assert before - set(files_under(root / "fp")) == (set() if dry_run else gone)
            for change in () if dry_run else changes:
                assert f"{change.name}/" in doomed
                with pytest.raises(SwarmscribeError, match="for good"):
                    library.undo(change.id)


_wrong_fields = st.dictionaries(
    st.sampled_from(["action", "name", "why", "id", "who", "at", "moves", "puts", "undoes"]),
    st.sampled_from([None, 5, [5], [["a", 5]]]),
    min_size=1,
)


@fewer(4)
@given(st.lists(st.binary() | st.integers(1, 200) | _wrong_fields, min_size=1, max_size=3))
@example([b"", 20, {"delta": [[2, 1, ""]]}])
def test_damaged_ledger_lines_hide_no_change_and_a_newer_one_is_refused(damage):
    with scratch() as root:
        library, path = Library(root, repo=root, fingerprint="fp"), root / "fp/ledger.jsonl"
        Scribe(root, fingerprint="fp").write(skill())
        [first] = library.curate().changes
        line = path.read_bytes()
        torn = [line[:each] if isinstance(each, int) else each for each in damage]
        for place, each in enumerate(damage):
            if isinstance(each, dict):
                torn[place] = json.dumps(json.loads(line) | each).encode()
        path.write_bytes(line + b"\n".join(torn))
        second = library.pin(first.name)
        assert library.log() == [first, second]
        path.write_bytes(path.read_bytes() + b'{"format": 2}\n')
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


@pytest.mark.parametrize(
    "call",
    [
        lambda library: library.prune(older_than=timedelta(0), quarantined="false"),
        lambda library: library.prune(older_than=timedelta(0), dry_run=None),
        lambda library: library.curate(dry_run="false"),
        lambda library: library.import_from(".", trial="no"),
        *(partial(Library.prune, older_than=age) for age in (30, "30 days", None)),
    ],
)
def test_an_argument_of_the_wrong_type_is_refused(library, name, call):
    library.quarantine(name)
    with pytest.raises(TypeError, match=r"must be True or False|older_than must be a timedelta"):
        call(library)
    assert library.restore(name).action == "restored"
