"""A library for each example of a property, which a fixture cannot give."""

from contextlib import contextmanager

from swarmscribe import Run

from ..strategies import fewer
from ..support import scratch

FEW = fewer(10)


@contextmanager
def new_run(**options):
    with scratch() as folder:
        yield Run(folder / "root", repo=folder, fingerprint="fp", **options)


def taught(run, lesson, curator=None, **fields):
    """Propose one lesson and curate it. Gives the changes."""
    fields = {"proposed_by": "worker", "trigger": lesson[0], "body": lesson[1]} | fields
    assert run.scribe.propose(**fields)
    return run.library.curate(curator).changes
