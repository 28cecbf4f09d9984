"""What every implementation of the store must do."""

import json
import pickle
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from itertools import count

import pytest
from hypothesis import example, given, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from swarmscribe._base.disk import MAX_LINE_BYTES, OVERLONG_LINE
from swarmscribe._base.failures import BusyError, ChangedError, FormatError, NotFoundError
from swarmscribe.store import open_store
from swarmscribe.store.interface import Replacement
from swarmscribe.store.location import locate

from ..strategies import fewer, joined, phrases


@pytest.fixture
def new_store(any_root, tmp_path):
    """Each call gives an empty repository's store in one shared root."""
    numbers = count()
    return lambda: open_store(locate(any_root, tmp_path, f"repo-{next(numbers)}"))


@pytest.fixture
def store(new_store):
    return new_store()


def candidate_key(id):
    return f"candidates/{id}.md"


def ids(stem="a"):
    return (f"{stem}{n}" for n in count())


@fewer(4)
@given(st.lists(st.sampled_from(["a", "A", "b", "B"]), min_size=2, max_size=5))
def test_ids_that_differ_only_in_case_are_the_same_id(new_store, stems):
    store = new_store()
    assert [store.enqueue(ids(stem), "", capacity=9) for stem in stems] == [
        f"{stem}{''.join(stems[:place]).lower().count(stem.lower())}"
        for place, stem in enumerate(stems)
    ]


@fewer(4)
@given(st.text(min_size=1))
def test_a_document_is_read_up_to_the_limit_in_bytes_and_refused_past_it(new_store, text):
    store, data = new_store(), text.encode()
    key = candidate_key(store.enqueue(ids(), text, capacity=1))
    assert store.read(key, limit=len(data)) == data
    with pytest.raises(FormatError, match="limit"):
        store.read(key, limit=len(data) - 1)


@given(
    st.sampled_from(["../", "/", "a/../../", "..\\", "C:", "candidates/../../"]),
    joined(["a", "..", "format.json"], "/", max_size=3),
)
@example("../", "format.json")
@example("", "")
def test_no_key_leads_outside_the_repository(store, way_out, rest):
    store.enqueue(ids(), "", capacity=1)
    with pytest.raises(NotFoundError, match="not a path inside"):
        store.read(way_out + rest, limit=10_000)


@fewer(6)
@given(st.lists(st.integers(0, 2), max_size=5))
@example([])
def test_a_repository_holds_only_what_was_written_to_it(new_store, writers):
    stores = [new_store() for _ in range(3)]
    for number, writer in enumerate(writers):
        stores[writer].enqueue([f"a{number}"], "", capacity=9)
        stores[writer].append("log", f"a{number}")
    for writer, store in enumerate(stores):
        own = [f"a{number}" for number, other in enumerate(writers) if other == writer]
        assert (store.queued(), store.tail("log")[0]) == (list(map(candidate_key, own)), own)
        for foreign in {f"a{number}" for number in range(5)} - set(own):
            with pytest.raises(NotFoundError):
                store.read(candidate_key(foreign), limit=10)


@fewer(4)
@given(st.binary(max_size=9), st.none() | st.binary(max_size=3))
@example(b"one", b"")
@example(b"one", b"\n")
def test_a_document_is_replaced_and_kept_only_if_it_is_as_it_was_read(new_store, read, added):
    store, found = new_store(), None if added is None else read + added
    old = Replacement("quarantine/a/SKILL.md", "canon/a/SKILL.md", read, "history/old")
    there = {} if found is None else {old.origin: found}
    with store.editing(patience=1):
        store.load(list(there.items()), {})
        with nullcontext() if found == read else pytest.raises(ChangedError):
            store.commit([("canon/a", "quarantine/a")], [(old.key, b"two")], "line", [old])
    keys = [key for key in (old.origin, old.key, old.backup) if store.exists(key)]
    held = {key: store.read(key, limit=99) for key in keys}, store.tail("ledger.jsonl")[0]
    assert held == (
        ({old.key: b"two", old.backup: read}, ["line"]) if found == read else (there, [])
    )


def test_a_line_past_the_limit_is_not_read_and_hides_no_other(store):
    for line in ("x" * (MAX_LINE_BYTES + 1), "next"):
        store.append("log", line)
    assert store.tail("log")[0] == [OVERLONG_LINE, "next"]


@fewer(4)
@given(st.sets(st.sampled_from("abcd")), st.sets(st.sampled_from("abcd")))
def test_a_stamp_changes_with_its_document_alone_and_deleting_removes_it(new_store, edited, gone):
    store, keys = new_store(), {name: f"canon/{name}/SKILL.md" for name in "abcd"}
    with store.editing(patience=1):
        store.commit([], [(key, b"one") for key in keys.values()], "first")
        before = store.entry_stamps()
        store.commit([], [(keys[name], b"two") for name in edited], "second")
        store.delete([keys[name] for name in gone])
    assert {key: stamp != before[key] for key, stamp in store.entry_stamps().items()} == {
        key: name in edited for name, key in keys.items() if name not in gone
    }


def test_there_is_one_editor_at_a_time_and_writers_do_not_wait_for_it(store):
    with store.editing(patience=1):
        assert store.enqueue(ids(), "", capacity=1)
        with pytest.raises(BusyError), pickle.loads(pickle.dumps(store)).editing(patience=0.05):
            pass


_names = st.lists(st.text("a-_%0é ", min_size=1, max_size=2), min_size=2, max_size=6, unique=True)


@fewer(4)
@given(_names, st.binary(max_size=3))
@example(["a", "a-b", "a0", "é %_"], b"\0")
def test_a_commit_moves_one_whole_folder_then_puts_then_logs(new_store, names, data):
    store, old, new = new_store(), f"canon/{names[0]}", f"quarantine/{names[0]}"
    others = {f"canon/{name}/SKILL.md": b"" for name in names[1:]}
    with store.editing(patience=1):
        store.commit([], [*others.items(), (f"{old}/SKILL.md", b""), (f"{old}/x/y", data)], "first")
        assert list(store.listing(old)) == [f"{old}/SKILL.md", f"{old}/x/y"]
        before = store.revision()
        store.commit([(old, new)], [(f"{new}/SKILL.md", b"two")], "second")
    keys = [*store.listing("canon"), *store.listing("quarantine")]
    expected = others | {f"{new}/SKILL.md": b"two", f"{new}/x/y": data}
    assert {key: store.read(key, limit=9) for key in keys} == expected
    assert set(store.entry_stamps()) == {*others, f"{new}/SKILL.md"}
    assert (store.exists(old), store.exists(new), store.revision() == before) == (
        False,
        True,
        False,
    )
    assert store.tail("ledger.jsonl")[0] == ["first", "second"]


@fewer(6)
@given(_names, st.lists(phrases, min_size=1, max_size=3))
def test_what_is_loaded_is_listed_and_a_log_can_be_deleted(new_store, names, lines):
    store = new_store()
    keys, logs = (sorted(map(form.format, names)) for form in ("canon/{}/SKILL.md", "waves/{}.log"))
    with store.editing(patience=1):
        store.load([(key, b"") for key in keys], dict.fromkeys(logs, lines))
        documents, found = store.contents()
        assert ([key for key in documents if key != "repository.json"], found) == (keys, logs)
        assert (list(store.listing("waves")), all(map(store.exists, logs))) == (logs, True)
        store.delete(logs[:1])
    assert [store.tail(log)[0] for log in logs] == [[], *[lines] * len(logs[1:])]
    repositories = store.fingerprints()
    assert set(repositories) == {f"repo-{number}" for number in range(len(repositories) or 1)}


def _write_many(store, writer):
    for number in range(20):
        store.append("logs/shared", f"{writer}-{number} " * 200)
    return [store.enqueue(ids(), f"{writer}-{number}", capacity=50) for number in range(20)]


def test_concurrent_processes_fill_the_queue_exactly_and_mix_no_lines(store):
    with ProcessPoolExecutor(8) as pool:
        results = [r for batch in pool.map(_write_many, [store] * 8, range(8)) for r in batch]
    assert sorted(map(candidate_key, filter(None, results))) == store.queued()
    assert len({store.read(key, limit=99) for key in store.queued()}) == 50
    expected = [f"{writer}-{number} " * 200 for writer in range(8) for number in range(20)]
    assert sorted(store.tail("logs/shared")[0]) == sorted(expected)


@pytest.mark.hypothesis
def test_a_store_behaves_like_its_model(new_store):
    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.store = new_store()
            self.queue, self.unread, self.cursor, self.entries = {}, [], 0, {}

        @rule(text=st.text(), capacity=st.integers(1, 5))
        def enqueue(self, text, capacity):
            written_as = self.store.enqueue(ids(), text, capacity=capacity)
            assert (written_as is None) == (len(self.queue) >= capacity)
            if written_as:
                assert candidate_key(written_as) not in self.queue
                self.queue[candidate_key(written_as)] = text.encode()

        @rule(line=st.text(st.characters(exclude_categories=["C"]), min_size=1))
        def append(self, line):
            self.store.append("log", line)
            self.unread.append(line)

        @rule(limit=st.none() | st.integers(1, 3))
        def tail(self, limit):
            lines, self.cursor = self.store.tail("log", self.cursor, limit=limit)
            assert lines == self.unread[:limit]
            del self.unread[: len(lines)]

        @rule(name=st.sampled_from("abc"), data=st.none() | st.binary(), take=st.booleans())
        def edit(self, name, data, take):
            key, taken = f"canon/{name}/SKILL.md", list(self.queue)[:take]
            with self.store.editing(patience=1):
                self.store.delete([f"processed/{name}.md"])
                moves = [(source, f"processed/{name}.md") for source in taken]
                self.store.commit(moves, [(key, data or b"")], "line")
                self.store.delete([key] * (data is None))
            self.queue = {k: v for k, v in self.queue.items() if k not in taken}
            self.entries = {k: v for k, v in (self.entries | {key: data}).items() if v is not None}

        @rule()
        def recall(self):
            for view in (self.store, self.store.shelves()):
                view.revision()
                assert {k: view.read(k, limit=10**6) for k in view.entry_stamps()} == self.entries

        @rule()
        def move_to_another_process(self):
            self.store = pickle.loads(pickle.dumps(self.store))

        @invariant()
        def holds_what_was_queued(self):
            assert {k: self.store.read(k, limit=10**6) for k in self.store.queued()} == self.queue

    run_state_machine_as_test(Machine)


@fewer(6)
@given(st.lists(st.sampled_from("abc"), min_size=2, max_size=6), st.integers(1, 5))
@example(["c", "a", "a", "b"], 2)
def test_recall_learns_which_entries_the_commits_after_a_revision_touched(new_store, names, seen):
    store, seen, touched = new_store(), min(seen, len(names) - 1), set()
    for number, name in enumerate(names):
        if number == seen:
            since, touched = (view := store.shelves()).revision(), set()
        # An entry starts in canon, and each later commit moves it to the other shelf.
        earlier = names[:number].count(name)
        new, old = (f"{('canon', 'quarantine')[n % 2]}/{name}" for n in (earlier, earlier + 1))
        moves, key = [(old, new)] if earlier else [], f"{new}/SKILL.md"
        touched |= {key, *(f"{source}/SKILL.md" for source, _ in moves)}
        line = json.dumps({"moves": moves, "puts": [[key, "", False]]})
        with store.editing(patience=1):
            store.commit(moves, [(key, b"text")], line)
    assert view.revision() != since
    assert view.changed_entries(since) == touched
    assert all(view.entry_stamp(key) == view.entry_stamps().get(key) for key in touched)
    assert view.changed_entries(since + 10**6) is None
