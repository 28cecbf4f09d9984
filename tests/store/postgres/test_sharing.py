"""Processes with their own local folders stand for machines."""

import logging
import os
import pickle
import threading
import time
import traceback
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta

import psycopg
import pytest
from click.testing import CliRunner

from swarmscribe import Library, Reason, Run, Scribe, SwarmscribeError
from swarmscribe._base.failures import BusyError
from swarmscribe.cli.main import cli
from swarmscribe.scribe import shield
from swarmscribe.store.postgres import outbox, server

from ...cluster import PASSWORD
from ...support import SLOW, TSC, block, evidence, in_child, python, skill, skill_file, work


@pytest.fixture
def machine(url, tmp_path, monkeypatch):
    def machine(name, kind=Run, **options):
        monkeypatch.setenv("SWARMSCRIBE_LOCAL", str(tmp_path / f"machine-{name}"))
        return kind(url, repo=tmp_path, fingerprint="fp", **options)

    return machine


def lesson(number):
    return skill(trigger=f"error E{number}", body=f"Set the flag --fix-{number}.")


def learned(run):
    run.scribe.write(skill(trigger=TSC[0], body=TSC[1]))
    return run.library.curate().changes[0].name


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_one_machines_lesson_is_briefed_tried_and_retired_on_another(machine, url, monkeypatch):
    one, other = machine(1, propose=True), machine(2, trials=True, seed=1)
    assert other.library.brief(TSC[0]).text == ""
    one.task("Fix it", agent="a").finish(block(*TSC))
    assert str(one.end_wave(0)).startswith(
        "scribe: candidates=2, queue=2, drops=0\nskills: promoted=1"
    )
    [name] = other.library.brief(TSC[0]).names
    assert machine(2).task("Other", agent="b").tools[1](name) == TSC[1]
    work(other, 40, lambda offered: not offered)
    assert [change.action for change in one.end_wave(1).verdicts] == ["quarantined"]
    assert other.library.brief(TSC[0]).text == ""
    other.library.undo()
    assert one.library.prune(older_than=timedelta(0)).counts["pruned"] == 3
    monkeypatch.setenv("SWARMSCRIBE_HOME", url)
    monkeypatch.setenv("SWARMSCRIBE_FINGERPRINT", "fp")
    assert name in CliRunner().invoke(cli, ["status"]).stdout


def _write_20(scribe, writer):
    return [bool(scribe.write(lesson(writer * 20 + n))) for n in range(20)]


def test_16_machines_race_to_make_the_schema_and_exactly_50_of_320_writes_are_accepted(machine):
    scribes = [machine(n, Scribe) for n in range(16)]
    with ProcessPoolExecutor(16) as pool:
        assert sum(map(sum, pool.map(_write_20, scribes, range(16)))) == 50
    assert len(scribes[0].pending()) == 50


def _curate(library):
    return len(library.curate().changes)


def test_curators_never_take_the_same_candidate_and_a_dead_one_gives_its_back(machine):
    scribe, libraries = machine(0, Scribe), [machine(n, Library) for n in range(4)]
    assert all(scribe.write(lesson(n)) for n in range(40))

    def die_midway():
        commit, commits = type(scribe._writer.store).commit, []

        def fatal(*given):
            if len(commits) == 5 and not os.fork():  # Nor may a child keep the lock alive.
                time.sleep(30)
                os._exit(0)
            commits.append(commit(*given) if len(commits) < 5 else os.kill(os.getpid(), 9))

        type(scribe._writer.store).commit = fatal
        os.closerange(1, 3)
        libraries[0].curate()

    os.waitpid(in_child(die_midway), 0)
    with ProcessPoolExecutor(4) as pool:
        assert sum(pool.map(_curate, libraries)) == 35
    assert (len(libraries[0].entries()), len(libraries[0].log()), scribe.pending()) == (40, 40, [])


def _work_through(run, number, stop):
    done = []
    while not stop.exists() and len(done) < 400:
        with run.task(TSC[0], agent="a", id=f"{number}-{len(done)}") as task:
            written = run.scribe.write(lesson(task.id))
            task.finish("", passed=None if len(done) % 2 else True)
        done.append(
            (task.id, written, len(done) % 2 == 0 or run.record_outcome(task.id, passed=True))
        )
        (stop.parent / f"progress-{task.id}").touch()
        time.sleep(0.1)
    return done


def test_a_server_that_is_killed_and_restarted_loses_and_doubles_nothing(
    machine, cluster, tmp_path
):
    runs, stop = [machine(n, trials=True, capacity=100_000) for n in range(16)], tmp_path / "stop"
    name = learned(runs[0])
    assert all(run.library.brief(TSC[0]).names for run in runs)
    with ProcessPoolExecutor(16) as pool:
        jobs = [pool.submit(_work_through, run, n, stop) for n, run in enumerate(runs)]
        for step in (cluster.kill, cluster.start, cluster.kill, cluster.start, stop.touch):
            goal = len(list(tmp_path.glob("progress-*"))) + 40
            eventually(lambda goal=goal: len(list(tmp_path.glob("progress-*"))) >= goal)
            step()
        done = [row for job in jobs for row in job.result()]
    for run in runs:
        eventually(run.library._store._outbox.deliver)
    assert [(id, written) for id, written, recorded in done if not (written and recorded)] == []
    assert 0 < sum(written.spooled for _, written, _ in done) < len(done)
    assert sorted(c.trigger for c in runs[0].scribe.pending()) == sorted(
        f"error E{id}" for id, *_ in done
    )
    known = evidence(runs[0].library, name)
    assert known.offered.plus(known.withheld)[:2] == (len(done), len(done))


@pytest.mark.parametrize("earlier", [0, 1], ids=["new id", "id used before"])
def test_an_outcome_counts_when_the_server_is_back_and_its_task_is_still_in_the_spool(
    machine, cluster, monkeypatch, earlier
):
    run = machine(1)
    name = learned(run)
    run.library.brief(TSC[0])
    if earlier:
        run.task(TSC[0], agent="a", id="t").finish("", passed=False)
    with monkeypatch.context() as patch:
        patch.setattr(outbox, "DELIVERY_SECONDS", 0)  # As behind a long backlog.
        cluster.kill()
        run.task(TSC[0], agent="a", id="t").finish("")
        cluster.start()
        eventually(lambda: run.scribe.write(lesson(1)).spooled is False)
        assert run.record_outcome("t", passed=True)
    eventually(lambda: run.library._store._outbox.waiting() == 0)
    counted = evidence(run.library, name).outside_trials
    assert (counted.passed, counted.settled) == (1, 1 + earlier)
    assert not run.record_outcome("unknown", passed=True)


def test_while_it_is_down_recall_uses_the_cache_and_the_spool_is_bounded(
    machine, cluster, monkeypatch
):
    monkeypatch.setattr(outbox, "MAX_CANDIDATES", 3)
    run = machine(1, capacity=2)
    name = learned(run)
    run.library.brief(TSC[0])
    cluster.kill()
    restarted = pickle.loads(pickle.dumps(run))
    assert TSC[1] in restarted.library.brief(TSC[0], inline=True).text
    assert restarted.task(TSC[0], agent="a").tools[1](name) == TSC[1]
    assert machine(2).library.brief(TSC[0]).text == ""
    results = [run.scribe.write(lesson(n)) for n in range(4)]
    assert ([r.spooled for r in results[:3]], results[3].reason) == ([True] * 3, Reason.STORAGE)
    with pytest.raises(SwarmscribeError):
        run.library.entries()
    cluster.start()
    elsewhere = machine(2)
    eventually(lambda: len(elsewhere.scribe.pending()) == 2)
    elsewhere.library.curate()
    eventually(lambda: elsewhere.library.curate() and len(elsewhere.library.entries()) == 4)
    assert "corroborated" not in [change.action for change in elsewhere.library.log()]


def test_a_frozen_server_costs_one_timeout_and_what_it_had_been_sent_counts_once(
    machine, cluster, monkeypatch
):
    monkeypatch.setattr(server, "LIFETIME", 60)
    run, timeouts = machine(1, propose=True), []
    name = learned(run)
    run.library.brief(TSC[0])
    ask_on = server.Server.ask_on
    monkeypatch.setattr(
        server.Server, "ask_on", lambda *a, **k: timeouts.append(1) or ask_on(*a, **k)
    )
    monkeypatch.setattr(server, "TIMEOUT", 0.5)
    with cluster.frozen():
        assert run.scribe.write(lesson(1)).spooled
        with run.task(TSC[0], agent="a") as task:
            task.finish(block(*SLOW), passed=True)
        assert (task.briefing.names, bool(run.end_wave(0).failures), len(timeouts)) == (
            (name,),
            True,
            1,
        )
    monkeypatch.setattr(server, "TIMEOUT", 3)
    eventually(lambda: run.library._store._outbox.waiting() == 0)
    assert len(run.scribe.pending()) == 3
    assert evidence(run.library, name).outside_trials.passed == 1


def test_a_change_that_commits_late_is_not_passed_over(machine, url, tmp_path):
    reader, writer = machine(1, Library), machine(2, Library)
    skill_file(tmp_path / "in", "apples", "Picking apples")
    writer.import_from(tmp_path / "in")
    skill_file(tmp_path / "in", "pears", "Picking pears")
    with psycopg.connect(url) as slow:
        slow.execute(
            "UPDATE swarmscribe.documents SET key = 'canon/plums/SKILL.md'"
            " WHERE key LIKE 'canon/apples/%'"
        )
        (
            later := threading.Thread(target=writer.import_from, args=(tmp_path / "in/pears",))
        ).start()
        later.join(0.3)
        assert [hit.name for hit in reader.search("picking")] == ["apples"]
    later.join()
    assert {hit.name for hit in reader.search("picking")} == {"plums", "pears"}


@pytest.mark.parametrize("damage", ["garble", "unwritable"])
def test_recall_survives_its_local_folder(machine, tmp_path, damage):
    run = machine(1)
    name = learned(run)
    if damage == "garble":
        for path in tmp_path.glob("machine-1/*/*/*.sqlite"):
            path.write_bytes(b"junk" * 999)
    else:
        (tmp_path / "machine-2").touch()
        run = machine(2)
    assert (run.task(TSC[0], agent="a").briefing.names, run.end_wave(0).failures) == ((name,), {})


def test_many_threads_share_a_few_connections(machine, url, cluster):
    run = machine(1)
    with ThreadPoolExecutor(40) as pool:
        results = list(pool.map(run.scribe.write, map(lesson, range(120))))
    assert [result for result in results if not result] == []
    # On a slow disk some come by way of the spool.
    eventually(lambda: run.library.curate() and len(run.library.entries()) == 120)
    query = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
    query += " AND application_name = 'swarmscribe'"
    assert cluster.sql(url, query)[0][0] <= server.MAX_CONNECTIONS + 1


def test_threads_that_wait_for_an_editor_leave_it_the_server(machine, monkeypatch):
    store, asked, ask_on = machine(1).library._store, [], server.Server.ask_on

    def wait(_):
        with pytest.raises(BusyError), store.editing(patience=0.2):
            pass

    with store.editing(patience=1):
        monkeypatch.setattr(
            server.Server, "ask_on", lambda *a, **k: asked.append(a[2]) or ask_on(*a, **k)
        )
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(wait, range(8)))
        assert asked
        assert not any("advisory_lock" in query for query in asked)
        with ExitStack() as stack, ThreadPoolExecutor(1) as pool:
            for _ in range(server.MAX_CONNECTIONS):
                taking = server.server_at(store._address).connection()
                pool.submit(stack.enter_context, taking).result()
            assert store.queued() == []


def test_a_connection_that_is_lost_while_room_is_made_costs_no_lesson(
    machine, url, cluster, monkeypatch
):
    run = machine(1, capacity=1)
    assert run.scribe.write(lesson(1))
    store = type(run.library._store)
    commit = store.commit

    def cut_off(*given):
        monkeypatch.setattr(store, "commit", commit)
        query = "SELECT pg_terminate_backend(pid, 9000) FROM pg_locks WHERE locktype = 'advisory'"
        query += " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
        assert cluster.sql(url, query) == [(True,)]
        commit(*given)

    monkeypatch.setattr(store, "commit", cut_off)
    assert run.scribe.write(lesson(2))
    assert len(run.library.entries()) == 1


def test_a_curators_time_on_the_spool_does_not_grow_with_the_queue(machine, monkeypatch):
    run, tries = machine(1), []
    monkeypatch.setattr(outbox.Outbox, "deliver", lambda *_, **__: tries.append(1))

    def tries_to_curate(numbers):
        assert all(run.scribe.write(lesson(n)) for n in numbers)
        tries.clear()
        assert run.library.curate().counts["promoted"] == len(numbers)
        return len(tries)

    assert tries_to_curate(range(1)) == tries_to_curate(range(1, 9))


def test_a_newer_schema_is_refused(machine, url, cluster):
    machine(1).scribe.write(skill())
    cluster.sql(url, "UPDATE swarmscribe.format SET version = 2")
    assert Scribe(f"{url}?application_name=new").write(skill()).reason == Reason.NEWER_FORMAT


@pytest.mark.parametrize(
    "spoil",
    [
        lambda url: url.replace("swarm:", "nobody:"),
        lambda url: url + "-absent",
        lambda url: f'"{url}"',
        lambda url: f"host=127.0.0.1 password={PASSWORD}",
        lambda url: url.replace(PASSWORD, "authentication"),
        lambda url: url.replace(":hunter2", ":a@hunter2"),
        lambda url: url.replace("-zanzibar", "/zanzibar"),
        lambda url: url.replace("zanzibar", "zanzibar%zz"),
        lambda url: url.replace(f":{PASSWORD}", "") + f"?password={PASSWORD}x",
        lambda url: url.replace("postgresql:", "postgresql+psycopg:"),
    ],
)
def test_a_wrong_url_is_refused_and_its_password_is_shown_nowhere(url, spoil, caplog):
    caplog.set_level(logging.DEBUG)
    said = [
        CliRunner().invoke(cli, [command, "--root", spoil(url)]).output
        for command in ("list", "doctor")
    ]
    try:
        run = Run(spoil(url))
        dropped = run.scribe.write(skill())
        said += [
            repr(run),
            repr(run.library),
            repr(run.library._location),
            repr(dropped),
            str(run.end_wave(0)),
        ]
        assert not dropped
        run.library.entries()
    except (ValueError, SwarmscribeError):
        said.append(traceback.format_exc())
    assert "Traceback" in said[-1]
    assert not any(word in f"{said}{caplog.text}" for word in PASSWORD.split("-"))


def test_a_slow_server_is_waited_for_only_so_long_and_loses_no_candidate(machine, monkeypatch):
    run, requests, execute = machine(1), [], psycopg.Connection.execute
    assert all(run.scribe.write(lesson(n)) for n in range(50))

    def slowly(connection, *given):
        requests.append(threading.current_thread())
        time.sleep(0.1)
        return execute(connection, *given)

    with monkeypatch.context() as patch:
        patch.setattr(psycopg.Connection, "execute", slowly)
        patch.setattr(shield, "AGENT_WAIT", 1)
        assert run.scribe.write(lesson(50)).spooled
    assert requests.count(threading.current_thread()) <= 10
    eventually(lambda: run.library.curate() and len(run.library.entries()) == 51)


def test_what_a_pools_worker_spooled_is_delivered_as_its_parent_exits(machine, url, cluster):
    scribe = machine(1, Scribe)
    cluster.kill()
    os.waitpid(in_child(lambda: scribe.write(skill())), 0)
    cluster.start()
    python(
        "import sys, swarmscribe; swarmscribe.Run(sys.argv[1], fingerprint='fp')", url, check=True
    )
    assert len(machine(2, Scribe).pending()) == 1
