from swarmscribe import Run
from swarmscribe.fixes import records

from ...observing import fixing, play, shell, traceback
from .test_sharing import eventually, machine  # noqa: F401


def advice(run):
    return play(run, [shell("pytest", traceback(), error=True)])[0].text


def test_tasks_on_two_machines_teach_one_on_a_third(machine):  # noqa: F811
    play(machine(1, learn=True), fixing("cart"))
    assert machine(3).library.curate().changes == ()
    play(machine(2, learn=True), fixing("orders"))
    assert machine(3).library.curate().counts == {"promoted": 1}
    assert "PYTHONPATH=src" in advice(machine(3))


def test_a_sighting_outlasts_an_outage(machine, cluster):  # noqa: F811
    run = machine(1, learn=True)
    advice(run)
    cluster.kill()
    play(run, fixing("cart"))
    cluster.start()
    eventually(run._store.flush)
    play(machine(2, learn=True), fixing("orders"))
    # Two tasks have fixed the error, and three have met it.
    assert run.library.curate().counts == {"promoted": 1, "stands": 1}


def test_old_sightings_leave_the_server(url, tmp_path, monkeypatch):
    monkeypatch.setattr(records, "MAX_LINES", 3)
    run = Run(url, repo=tmp_path, learn=True)
    for number in range(12):
        play(run, fixing("cart", f"MODE=m{number} pytest {{test}}"))
    assert len(records.Memory(run._store).recent()[0]) == 9
