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
from swarmscribe.store.paths import candidate_key

from ..strategies import fewer, joined


@pytest.fixture
def new_store(any_root, tmp_path):
    """Each call gives an empty repository's store in one shared root."""
    numbers = count()
    return lambda: open_store(locate(any_root, tmp_path, f"repo-{next(numbers)}"))


@pytest.fixture
def store(new_store):
    return new_store()


def ids(stem="a"):
    return (f"{stem}{n}" for n in count())


def test_a_new_store_is_empty(store):
    assert store.queued() == []
    assert store.tail("log") == ([], 0)
    with pytest.raises(NotFoundError):
        store.read(candidate_key("a"), limit=10)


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


def test_repositories_do_not_see_each_other(new_store):
    one, other = new_store(), new_store()
    one.enqueue(ids(), "", capacity=1)
    one.append("log", "line")
    assert (other.queued(), other.tail("log")[0]) == ([], [])


def test_a_commit_moves_then_puts_then_logs(store):
    key = candidate_key(store.enqueue(ids(), "queued", capacity=1))
    before = store.revision()
    with store.editing(patience=1):
        store.commit([], [("canon/a/SKILL.md", b"one"), ("canon/a/x/y", b"\0")], "first")
        stamps = store.entry_stamps()
        moves = [(key, "processed/a.md"), ("canon/a", "quarantine/a")]
        store.commit(moves, [("quarantine/a/SKILL.md", b"two")], "second")
    assert list(stamps) == ["canon/a/SKILL.md"]
    assert list(store.entry_stamps()) == ["quarantine/a/SKILL.md"]
    assert store.revision() != before
    assert (store.queued(), store.exists("canon/a"), store.exists("quarantine/a")) == (
        [],
        False,
        True,
    )
    assert {key: store.read(key, limit=9) for key in store.listing("quarantine")} == {
        "quarantine/a/SKILL.md": b"two",
        "quarantine/a/x/y": b"\0",
    }
    assert store.tail("ledger.jsonl")[0] == ["first", "second"]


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


def test_a_folder_moves_without_its_namesakes_and_all_of_it_can_be_listed(store):
    keys = ["canon/a/SKILL.md", "canon/a-b/SKILL.md", "canon/a0/SKILL.md", "canon/é %_/SKILL.md"]
    with store.editing(patience=1):
        store.load([(key, b"") for key in keys], {"waves/a.log": ["one", "two"]})
        store.commit([("canon/a", "quarantine/a")], [], "moved")
    documents, logs = store.contents()
    assert set(documents) - {"repository.json"} == {*keys[1:], "quarantine/a/SKILL.md"}
    assert (logs, store.fingerprints()) == (["ledger.jsonl", "waves/a.log"], ["repo-0"])
    assert (store.exists("waves/a.log"), list(store.listing("waves"))) == (True, ["waves/a.log"])
    with store.editing(patience=1):
        store.delete(["waves/a.log"])
    assert store.tail("waves/a.log")[0] == []


@fewer(4)
@given(st.lists(st.text("a-_%0é", min_size=1, max_size=2), min_size=2, max_size=6, unique=True))
def test_a_move_takes_no_folder_with_a_like_name(new_store, names):
    store, (moved, *others) = new_store(), names
    with store.editing(patience=1):
        store.load([(f"canon/{name}/SKILL.md", b"") for name in names], {})
        assert list(store.listing(f"canon/{moved}")) == [f"canon/{moved}/SKILL.md"]
        store.commit([(f"canon/{moved}", f"quarantine/{moved}")], [], "moved")
    assert set(store.listing("canon")) == {f"canon/{name}/SKILL.md" for name in others}
    assert list(store.listing("quarantine")) == [f"quarantine/{moved}/SKILL.md"]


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


def test_recall_learns_which_entries_the_commits_after_a_revision_touched(store):
    def commit(moves, key):
        line = json.dumps({"moves": moves, "puts": [[key, "", False]]})
        with store.editing(patience=1):
            store.commit(moves, [(key, b"text")], line)

    a, b, moved = "canon/a/SKILL.md", "canon/b/SKILL.md", "quarantine/a/SKILL.md"
    commit([], "canon/old/SKILL.md")
    commit([], a)
    since = (view := store.shelves()).revision()
    commit([("canon/a", "quarantine/a")], b)
    assert view.revision() != since
    assert view.changed_entries(since) == {a, b, moved}
    stamps = view.entry_stamps()
    assert [view.entry_stamp(key) for key in (a, b, moved)] == [None, stamps[b], stamps[moved]]
    assert view.changed_entries(since + 10**6) is None
