"""Servers that are crowded or silent, and URLs with several hosts."""

import socket
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import count
from unittest.mock import Mock

import psycopg
import pytest

from swarmscribe import Library, Run, Scribe
from swarmscribe._base.failures import UnavailableError
from swarmscribe.store.postgres import PostgresStore, outbox, server

from ...cluster import PASSWORD, Cluster
from ...support import TSC, block, python
from .test_sharing import eventually, learned, lesson

_roles = count()


@pytest.fixture
def one_connection(url, cluster):
    """The URL of a role that the server gives one connection at a time."""
    role, database = f"lone{next(_roles)}", url.rpartition("/")[2]
    cluster.sql(url, f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}' CONNECTION LIMIT 1")
    cluster.sql(url, f"GRANT ALL ON DATABASE {database} TO {role}")
    return url.replace("swarm:", f"{role}:")


@pytest.fixture
def silent_port():
    """A port that accepts connections, and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def test_an_editor_delivers_the_spool_on_its_own_connection(one_connection, monkeypatch):
    run = Run(one_connection, fingerprint="fp")
    assert run.scribe.write(lesson(0))
    monkeypatch.setattr(outbox.Outbox, "_send_later", lambda _: None)
    with monkeypatch.context() as patch:
        patch.setattr(server.Server, "ask", Mock(side_effect=UnavailableError))
        assert run.scribe.write(lesson(1)).spooled
    store = run.library._store
    with store.editing(patience=1):
        assert len(store.queued()) == 2
        store.append("log", "line")
        assert store.tail("log")[0] == ["line"]


def test_other_threads_share_the_editors_connection_and_not_its_lock(one_connection):
    run = Run(one_connection, fingerprint="fp")
    other = Library(one_connection, fingerprint="other")._store

    def edit_another_repository():
        with other.editing(patience=1):
            other.commit([], [], "line")

    with run.library._store.editing(patience=1), ThreadPoolExecutor(1) as pool:
        assert pool.submit(run.scribe.write, lesson(1)).result().spooled is False
        pool.submit(edit_another_repository).result()
        query = (
            "SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory'"
        )
        assert server.server_at(other._address).ask(query) == [(1,)]


def _propose_4(run, worker):
    for number in range(4 * worker, 4 * worker + 4):
        with run.task(f"task {number}", agent="a", wave=1) as task:
            task.finish(block(lesson(number).trigger, lesson(number).body), passed=True)


def test_more_workers_than_connections_lose_no_lesson():
    with Cluster(max_connections=8) as crowded:
        crowded.start()
        run = Run(crowded.new_database(), fingerprint="fp", propose=True, capacity=20)
        with ProcessPoolExecutor(12) as pool:
            list(pool.map(_propose_4, [run] * 12, range(12)))
            # The workers are idle now, and must leave the server to others.
            eventually(lambda: run.end_wave(1).skills and len(run.library.entries()) == 48)
            assert run.end_wave(1).drops == 0


@pytest.mark.parametrize("options", ["", "?connect_timeout=4"])
def test_a_silent_host_is_passed_over_and_then_tried_last(url, silent_port, monkeypatch, options):
    asked, connect = [], psycopg.connect
    monkeypatch.setattr(psycopg, "connect", lambda **given: asked.append(given) or connect(**given))
    library = Library(url.replace("@", f"@127.0.0.1:{silent_port},") + options, fingerprint="fp")
    for _ in range(2):
        assert library.entries() == []
        server.server_at(library._store._address).close_idle()
    assert [given["port"].startswith(str(silent_port)) for given in asked] == [True, False]
    assert int(asked[0]["connect_timeout"]) == (4 if options else 2)


def test_an_agents_first_write_fails_over(url, silent_port):
    written = Scribe(url.replace("@", f"@127.0.0.1:{silent_port},")).write(lesson(1))
    assert written.spooled is False


@pytest.mark.parametrize("call", ["task", "search", "record_outcome"])
def test_threads_wait_for_a_silent_server_at_once_and_not_in_turn(url, monkeypatch, call):
    run, together = Run(url, fingerprint="fp"), threading.Barrier(8, timeout=20)
    name = learned(run)
    run.task(TSC[0], agent="a", id="t").finish("")

    def silence(*_, **__):
        together.wait()  # It breaks unless every thread gets here while the others are waiting.
        raise UnavailableError("no answer")

    monkeypatch.setattr(PostgresStore, "ask", silence)
    job = {
        "task": lambda _: run.task(TSC[0], agent="a").briefing.names == (name,),
        "search": lambda _: run.library.search(TSC[0])[0].name == name,
        "record_outcome": lambda _: run.record_outcome("t", passed=True),
    }[call]
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(job, range(8)))
    assert not together.broken


FORK_DURING_A_SEARCH = """
import faulthandler, os, sys, threading, time
from swarmscribe import Library
from swarmscribe.recall.index import LOCK
faulthandler.dump_traceback_later(30, exit=True)
library, searching = Library(sys.argv[1]), threading.Event()
def search():
    with LOCK:
        searching.set()
        time.sleep(0.5)
        library.search("anything")
threading.Thread(target=search).start()
searching.wait()
os.fork() or os._exit(0)
"""


def test_a_fork_during_a_search_does_not_deadlock(url):
    assert python(FORK_DURING_A_SEARCH, url).returncode == 0


def test_a_lock_that_is_granted_as_ctrl_c_comes_is_not_kept(url, monkeypatch):
    store, ask_on = Library(url)._store, server.Server.ask_on

    def interrupted(*given, **options):
        rows = ask_on(*given, **options)
        if "try_advisory" in given[2]:
            raise KeyboardInterrupt
        return rows

    monkeypatch.setattr(server, "LIFETIME", 600)
    monkeypatch.setattr(server.Server, "ask_on", interrupted)
    with pytest.raises(KeyboardInterrupt), store.editing(patience=1):
        pass
    monkeypatch.setattr(server.Server, "ask_on", ask_on)
    with Library(f"{url}?application_name=another")._store.editing(patience=5):
        assert not store._lock.is_held
