"""Tasks and commands that learn at the same moment."""

from concurrent.futures import ThreadPoolExecutor, wait
from threading import Barrier

import pytest

from swarmscribe import Run
from swarmscribe.events import CandidateQueued, FailureAbsorbed

from ..observing import fixing, play
from ..support import block, write
from .test_recordings import conversation


@pytest.fixture
def new_run(any_root, repo):
    return lambda **options: Run(
        any_root, repo=repo, fingerprint="fp", learn=True, standing_notes=False, **options
    )


def test_a_task_that_ends_while_another_queues_the_fix_does_not_queue_it(new_run):
    others = []

    def let_another_end(event):
        if isinstance(event, CandidateQueued):
            others.append(pool.submit(play, new_run(), fixing("stock")))
            wait(others, timeout=0.5)

    play(new_run(), fixing("cart"))
    with ThreadPoolExecutor() as pool:
        play(new_run(hooks=[let_another_end]), fixing("orders"))
    [other] = others
    other.result()
    assert new_run().library.curate().counts == {"promoted": 1}


def test_a_task_gives_up_behind_a_stopped_one_and_a_later_task_queues_its_fix(new_run):
    events = []
    run = new_run(hooks=[events.append])
    with run._store.learning(patience=1), ThreadPoolExecutor() as pool:
        for name in ("cart", "orders"):
            pool.submit(play, run, fixing(name)).result()
    assert [event.reason for event in events if isinstance(event, FailureAbsorbed)] == ["busy"]
    assert run.library.curate().counts == {}
    play(run, fixing("stock", "TZ=UTC pytest {test}"))
    assert run.library.curate().counts == {"promoted": 1}


def test_a_curator_at_work_does_not_keep_a_fix_from_the_queue(new_run):
    run = new_run()
    with run._store.editing(patience=1), ThreadPoolExecutor() as pool:
        for name in ("cart", "orders"):
            pool.submit(play, run, fixing(name)).result()
    assert run.library.curate().counts == {"promoted": 1}


def test_a_fix_makes_room_for_itself_in_a_full_queue(new_run):
    run = new_run(capacity=1)
    run.scribe.propose(proposed_by="a", trigger="tsc exits 2", body="Delete tsconfig.tsbuildinfo.")
    for name in ("cart", "orders"):
        play(run, fixing(name))
    run.library.curate()
    assert sorted(entry.kind for entry in run.library.entries()) == ["skill", "tool-recipe"]


def test_two_commands_that_learn_from_one_recording_queue_each_proposal_once(new_run, tmp_path):
    said = "\n".join(block(f"error E{n}", f"Set the flag --fix-{n}.") for n in range(10))
    write(recording := tmp_path / "run.json", conversation(said))
    both = Barrier(2, timeout=60)

    def learn(library):
        report = library.learn(recording, progress=lambda *_: both.wait())
        return report.counts.get("queued", 0)

    with ThreadPoolExecutor() as pool:
        assert sum(pool.map(learn, [new_run().library, new_run().library])) == 10
