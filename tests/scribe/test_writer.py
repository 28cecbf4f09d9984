import logging
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import count

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from swarmscribe import Reason, Scribe, Written, dumps
from swarmscribe._base import locks
from swarmscribe.store import files

from ..support import block, files_under, in_child, killed_at, scratch, skill


def test_a_written_candidate_is_one_named_file(scribe, root):
    candidate = skill(proposed_by="worker-3", created_at=datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC))
    assert scribe.write(candidate) == Written(id="2026-01-02T03-04-05.000000Z-worker-3")
    assert files_under(root / "fp/candidates") == {
        "2026-01-02T03-04-05.000000Z-worker-3.md": dumps(candidate).encode()
    }


def test_writes_at_one_instant_overwrite_nothing_and_keep_their_order(scribe):
    now = datetime.now(UTC)
    many = [skill(body=str(number), created_at=now) for number in range(40)]
    assert all(map(scribe.write, many))
    assert scribe.pending() == many


def test_the_51st_write_creates_no_file_and_logs_a_debug_line(scribe, root, caplog):
    assert all(scribe.write(skill()) for _ in range(50))
    before = files_under(root)
    with caplog.at_level(logging.DEBUG, "swarmscribe"):
        dropped = scribe.write(skill())
    assert not dropped
    assert dropped.reason is Reason.QUEUE_FULL
    assert files_under(root) == before
    assert [(record.name, record.levelname) for record in caplog.records] == [
        ("swarmscribe", "DEBUG")
    ]


@pytest.mark.parametrize("capacity", [50, 320])
def test_threads_fill_the_queue_exactly(root, capacity):
    scribe = Scribe(root, fingerprint="fp", capacity=capacity)
    with ThreadPoolExecutor(64) as pool:
        results = list(pool.map(scribe.write, [skill()] * 320))
    assert sum(map(bool, results)) == len(scribe.pending()) == capacity
    assert {result.reason for result in results if not result} <= {Reason.QUEUE_FULL}


def test_a_bad_file_is_named_and_hides_no_other(scribe, root, caplog):
    scribe.write(skill(body="new"))
    queue = root / "fp/candidates"
    old = skill(body="old é", created_at=datetime(2020, 1, 1, tzinfo=UTC))
    (queue / "z.MD").write_text(dumps(old), encoding="utf-16")
    (queue / "binary.md").write_bytes(bytes(range(256)))
    (queue / "folder.md").mkdir()
    (queue / "dangling.md").symlink_to("nowhere")
    os.mkfifo(queue / "pipe.md")
    (queue / ".#z.md").write_text("an editor's lock")
    assert [candidate.body for candidate in scribe.pending()] == ["old é", "new"]
    named = [message.split()[1] for message in caplog.messages]
    assert named == [f"candidates/{name}.md:" for name in ("binary", "dangling", "folder", "pipe")]


def test_a_writer_killed_at_any_step_leaves_nothing_partial_and_holds_nobody_up():
    candidate = skill(body="x" * 5000, run_id="run")
    for step in count():
        with scratch() as root:
            scribe = Scribe(root, fingerprint="fp", capacity=2)
            if not killed_at(step, lambda scribe=scribe: scribe.write(candidate)):
                break
            assert scribe.write(candidate)
            assert scribe.pending() == [candidate] * len(os.listdir(root / "fp/candidates"))
            assert not list(root.rglob("*.tmp"))
    assert step > 20


def test_a_stopped_writer_makes_others_busy_until_it_dies(scribe, root, monkeypatch):
    monkeypatch.setattr(files, "QUEUE_PATIENCE", 0.05)
    scribe.write(skill())

    def stop_while_writing():
        with locks.Lock(str(root / "fp/queue.lock"), patience=1):
            os.kill(os.getpid(), signal.SIGSTOP)

    child = in_child(stop_while_writing)
    os.waitpid(child, os.WUNTRACED)
    try:
        results = scribe.capture(block() * 2, proposed_by="a")
        assert [result.reason for result in results] == [Reason.BUSY] * 2
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    assert scribe.write(skill())


def test_waiting_outlasts_its_patience_while_the_lock_changes_hands(tmp_path, monkeypatch):
    path, clock = str(tmp_path / "lock"), count()

    def another_writer_takes_a_turn(_):
        os.utime(path, ns=(0, next(clock)))

    attempts = iter([False] * 6 + [True])
    monkeypatch.setattr(locks, "_try_lock", lambda _: next(attempts))
    monkeypatch.setattr(locks.time, "sleep", another_writer_takes_a_turn)
    with locks.Lock(path, patience=1e-9):
        assert next(attempts, "all used") == "all used"


def test_a_child_forked_during_a_write_does_not_keep_the_lock(scribe, root):
    scribe.write(skill())
    reader, writer = os.pipe()

    def die_leaving_a_child():
        with locks.Lock(str(root / "fp/queue.lock"), patience=1):
            in_child(lambda: os.read(reader, 1))
            os.kill(os.getpid(), signal.SIGKILL)

    os.waitpid(in_child(die_leaving_a_child), 0)
    try:
        assert scribe.write(skill())
    finally:
        os.write(writer, b"x")


class Capacity(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = scratch()
        self.root = self.folder.__enter__()
        self.scribe = Scribe(self.root, fingerprint="fp", capacity=4)
        self.ids = set()

    def teardown(self):
        self.folder.__exit__(None, None, None)

    @rule(agents=st.lists(st.sampled_from(["a", "A", "", "../b"]), min_size=1, max_size=4))
    def write_at_once(self, agents):
        barrier, now = threading.Barrier(len(agents)), datetime.now(UTC)

        def write(agent):
            barrier.wait()
            return self.scribe.write(skill(proposed_by=agent, created_at=now))

        with ThreadPoolExecutor(len(agents)) as pool:
            written = {result.id for result in pool.map(write, agents) if result}
        assert len(written) == min(len(agents), 4 - len(self.ids))
        self.ids |= written

    @precondition(lambda self: self.ids)
    @rule()
    def a_person_removes_one(self):
        self.ids.remove(oldest := min(self.ids))
        (self.root / f"fp/candidates/{oldest}.md").unlink()

    @precondition(lambda self: self.ids)
    @rule()
    def a_killed_writer_leaves_its_temporary_file(self):
        (self.root / "fp/candidates/.writing.tmp").write_text("---\nkind")

    @invariant()
    def the_queue_is_what_was_written(self):
        assert {path.stem for path in self.root.glob("fp/candidates/*.md")} == self.ids


TestCapacity = Capacity.TestCase
