"""A root that a release wrote opens whole, and work goes on in it."""

import json
from pathlib import Path

import pytest

from swarmscribe import Run

from ..cluster import programs


@pytest.fixture(params=["root", "url"])
def place(request, any_release):
    if request.param == "url" and not programs():
        pytest.skip("PostgreSQL is not installed")
    place = str(request.getfixturevalue(request.param))
    any_release.run("write_root.py", place)
    return place


def trimmed(new, old):
    """`new` without the fields that `old` lacks, since a later version may show more."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: trimmed(value, old[key]) for key, value in new.items() if key in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(trimmed, new, old))
    return new


def test_it_shows_all_that_the_release_showed(place, any_release, today):
    then = json.loads(any_release.run("read_root.py", place))
    assert all(then.values())
    assert {e["status"] for e in then["entries"]} == {"trial", "proven", "trusted", "quarantined"}
    assert trimmed(json.loads(today.run("read_root.py", place)), then) == then


def test_what_the_release_left_open_can_be_finished(place):
    run = Run(place, fingerprint="fp", run_id="night")
    library = run.library
    assert set(library.export(Path.home() / "exported").counts) == {"unchanged"}
    assert run.record_outcome("slow-3", passed=True)
    for entry in library.awaiting():
        library.approve(entry.name)
    assert library.read("database-tests-slow").startswith("Start a single server")
    report = run.end_wave(3)
    assert (report.candidates, report.skills.counts["promoted"], report.failures) == (2, 1, {})


def test_every_change_that_the_release_made_can_be_undone(place):
    library = Run(place, fingerprint="fp").library
    log = library.log()
    undone = {change.why.split()[1] for change in log if change.action == "undone"}
    for change in reversed(log):
        if change.action != "undone" and change.id not in undone:
            library.undo(change.id)
    assert library.entries() + library.awaiting() == []
