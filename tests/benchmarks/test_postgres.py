"""A real server on loopback, with its default durability, sharing the cores with its clients."""

import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from swarmscribe import Library, Run

from ..cli.test_copy import copy, stored
from ..cluster import Cluster, programs
from ..support import TSC, block, skill
from .measure import report, seconds

pytestmark = pytest.mark.skipif(not programs(), reason="PostgreSQL is not installed")
SECONDS = 4


def test_the_corpus_goes_there_and_back_and_ranks_the_same(corpus, tasks, url, root, tmp_path):
    files, rows = (Library(place, fingerprint="fp") for place in (root, url))
    files.import_from(corpus / "skills")
    report("copying the corpus", f"{seconds(lambda: copy(root, url)):.1f} s")
    report("a new machine's first briefing", f"{seconds(lambda: rows.brief(TSC[0])):.1f} s")
    copy(url, tmp_path / "back")
    assert stored(tmp_path / "back") == stored(root)
    assert all(rows.search(t["task"], limit=10) == files.search(t["task"], limit=10) for t in tasks)


def _writes(run, number):
    assert run.scribe.write(skill(body="word " * 170)).spooled is False
    if number % 25 == 24:  # A real queue is curated, and so stays short.
        with (store := run.library._store).editing(patience=10):
            store.delete(store.queued())


def _tasks(run, number):
    run.task(TSC[0], agent="a").finish("", passed=True)


def _count(job, run, start):
    run.library.brief(TSC[0])
    time.sleep(max(0, start - time.time()))
    done = 0
    while time.time() < start + SECONDS:
        job(run, done)
        done += 1
    return done


@pytest.mark.parametrize("job", [_writes, _tasks])
def test_throughput(job, url, root):
    rates = {}
    for name, place in (("files", root), ("PostgreSQL", url)):
        run = Run(place, fingerprint="fp", trials=True, capacity=10_000)
        run.scribe.propose(proposed_by="a", trigger=TSC[0], body=TSC[1])
        run.library.curate()
        for processes in (1, 4, 16):
            with ProcessPoolExecutor(processes) as pool:
                given = [job] * processes, [run] * processes, [time.time() + 2] * processes
                rates[name, processes] = round(sum(pool.map(_count, *given)) / SECONDS)
    report(f"{job.__name__[1:]} a second", rates)
    assert rates["PostgreSQL", 16] >= rates["PostgreSQL", 1] / 2


def _propose_4(run, worker):
    for number in range(4 * worker, 4 * worker + 4):
        with run.task(f"task {number}", agent="a", wave=1) as task:
            task.finish(block(f"error E{number}", f"Set the flag --fix-{number}."), passed=True)


def test_36_workers_on_30_connections():
    with Cluster(max_connections=30) as crowded:
        crowded.start()
        run = Run(crowded.new_database(), fingerprint="fp", propose=True, trials=True)
        with ProcessPoolExecutor(36) as pool:
            list(pool.map(_propose_4, [run] * 36, range(36)))
            took = seconds(lambda: report("36 workers", run.end_wave(1)))
            report("end_wave beside them", f"{took:.1f} s")
            assert len(run.library.entries()) == 144


def test_100_threads_wait_for_a_silent_server_about_as_long_as_one(cluster):
    def longest_wait(threads):
        run = Run(cluster.new_database(), fingerprint="fp", trials=True, propose=True)
        run.scribe.propose(proposed_by="a", trigger=TSC[0], body=TSC[1])
        run.end_wave(0)
        run.library.brief(TSC[0])

        def wait(_):
            tasks = []
            starting = seconds(lambda: tasks.append(run.task(TSC[0], agent="a")))
            answer = "".join(block(body=letter) for letter in "abcd")
            return max(starting, seconds(lambda: tasks[0].finish(answer, passed=True)))

        with cluster.frozen(), ThreadPoolExecutor(threads) as pool:
            return max(pool.map(wait, range(threads)))

    cluster.start()
    one, many = longest_wait(1), longest_wait(100)
    report(
        "the longest call on a silent server", f"{one:.1f} s alone, {many:.1f} s with 100 threads"
    )
    assert many / one < 1.8
