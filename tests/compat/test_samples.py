"""The sample store of version 0.2.0 opens whole, on files and on PostgreSQL.

Its library `fp` is what `programs/write_root.py` writes. Its library `records` has the sorts of
record that 0.2.0 added.
"""

import json
import re
import shutil

import pytest

from swarmscribe import Run

from ..cluster import programs
from ..observing import fixing, play, shell
from ..support import DATA, files_under
from .test_roots import trimmed

LEARNED = "error-modulenotfounderror-no-module-named-shop"


@pytest.fixture(params=["root", "url"])
def sample(request):
    if request.param == "root":
        return shutil.copytree(DATA / "store-0.2.0", request.getfixturevalue("root"))
    if not programs():
        pytest.skip("PostgreSQL is not installed")
    dump = (DATA / "store-0.2.0.sql").read_text(encoding="utf-8")
    request.getfixturevalue("cluster").sql(url := request.getfixturevalue("url"), dump)
    return url


@pytest.fixture
def run(sample, repo):
    return Run(sample, repo=repo, fingerprint="records", learn=True)


def test_it_shows_all_that_the_release_shows(sample, release, today):
    then = json.loads(release.run("read_root.py", sample))
    assert all(then.values())
    assert trimmed(json.loads(today.run("read_root.py", sample)), then) == then


def test_its_cancellations_and_recoveries_count(run):
    uploads, learned = map(run.library.evidence, ("uploads-time-out", LEARNED))
    assert (uploads.offered.cancelled, uploads.withheld.cancelled) == (4, 2)
    assert learned.offered.mean_calls == learned.withheld.mean_calls == 1


def test_its_sighting_is_confirmed_and_its_fix_is_not_learned_twice(run):
    for name in ("tax", "fees"):
        play(run, fixing(name))
    failed = shell("npm test", "ReferenceError: fetch is not defined", error=True)
    play(run, [failed, shell("NODE_ENV=test npm test", "4 passed")])
    [candidate] = run.scribe.pending()
    assert "NODE_ENV=test npm test" in candidate.body


def test_its_sightings_are_counted_and_its_recipe_follows_the_counts(run):
    [error] = run.library.errors()
    assert (error.tasks, error.lesson) == (2, LEARNED)
    for name in ("tax", "fees", "stock"):
        play(run, fixing(name, "python -m pytest {test}"))
    run.library.curate()
    assert re.findall(r"(?m)^\d+|.*pytest.*", run.library.get(LEARNED).body) == [
        *("3", "python -m pytest <file>", "2", "PYTHONPATH=src pytest <file>")
    ]


def test_its_evaluation_resumes(run):
    tasks = [f"Upload {number}" for number in range(10)]
    found = run.library.evaluate("uploads-time-out", tasks, lambda t: "UPLOAD_TIMEOUT" in t.prompt)
    assert (found.resumed, found.verdict) == (6, "helps")


def test_its_record_of_syncs_is_read(run, repo, caplog):
    assert run.library.sync("lessons").counts == {"exported": 3}
    assert len(files_under(repo / "lessons")) == 3
    assert not caplog.records
