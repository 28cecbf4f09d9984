"""A library and a clock for each example of a property, and what a user can see of a run."""

import json
import pickle
import time
from contextlib import contextmanager
from unittest import mock

from click.testing import CliRunner

from swarmscribe.cli.main import cli

from ..recovering import run_with
from ..support import scratch


@contextmanager
def fresh(*lessons, **options):
    """A seeded run with trials on a new library, followed by the names of its lessons."""
    with scratch() as folder:
        yield run_with(folder / "root", *lessons, **options)


def folder_of(run):
    """The folder of the library that `fresh` made."""
    return run.settings.repo / "root/fp"


@contextmanager
def clock():
    """Gives a function that moves the time on by some hours, and returns the hours so far."""
    real, waits = time.time, []
    with mock.patch.multiple(time, time=lambda: real() + 3600 * sum(waits)):
        yield lambda hours: waits.append(hours) or sum(waits)


def carried(run, task, way):
    """The task as another process would have it, after a "pickle" or an "export"."""
    return pickle.loads(pickle.dumps(task)) if way == "pickle" else run.resume(task.export())


def totals(run, name, fields=("passed", "failed", "missing")):
    """Some counts of an entry's evidence, each over the two arms of its trial."""
    found = run.library.evidence(name)
    return tuple(getattr(found.offered, field) + getattr(found.withheld, field) for field in fields)


def status(root):
    """What `swarmscribe status --json` prints."""
    arguments = ["status", "--json", "--root", str(root), "--repo", str(root)]
    result = CliRunner(env={"SWARMSCRIBE_FINGERPRINT": "fp"}).invoke(cli, arguments)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def concerns(root):
    """Why each entry needs a person, by its name."""
    return {one["name"]: one["why"] for one in status(root)["needs_a_person"]}


def edit(root, name, old, new):
    path = root / "fp/canon" / name / "SKILL.md"
    path.write_text(path.read_text().replace(old, new))
