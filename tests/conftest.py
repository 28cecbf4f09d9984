import os
import signal
import time

import pytest
from hypothesis import HealthCheck, settings

from swarmscribe import Library, Run, Scribe
from swarmscribe.candidates import model

from .cluster import Cluster
from .support import TSC, make_repo

_RELAXED = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", derandomize=True, max_examples=60, **_RELAXED)
settings.register_profile("fuzz", derandomize=False, max_examples=2000, **_RELAXED)
settings.load_profile("quick")


def pytest_configure():
    # A background job starts with SIGINT ignored, and its children would then never see Ctrl-C.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="Test the store on PostgreSQL too.")


def pytest_generate_tests(metafunc):
    if "any_root" in metafunc.fixturenames:
        on_postgres = metafunc.config.getoption("--postgres")
        metafunc.parametrize("any_root", ["root", *["url"] * on_postgres], indirect=True)


@pytest.fixture(scope="session")
def cluster():
    with Cluster() as running:
        yield running


@pytest.fixture
def url(cluster):
    """That of a new, empty database."""
    cluster.start()
    return cluster.new_database()


_CLIENTS = ("CLAUDE_", "CODEX_", "GEMINI_", "COPILOT_", "OPENCODE_")


@pytest.fixture(autouse=True)
def _away_from_home(tmp_path_factory, monkeypatch):
    home = str(tmp_path_factory.mktemp("home"))
    for name in list(os.environ):
        if name.startswith(("SWARMSCRIBE_", "GIT_", "XDG_", "GH_", "GITHUB_", "PG", *_CLIENTS)):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", home)
    monkeypatch.setenv("USERPROFILE", home)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.com")


@pytest.fixture
def root(tmp_path):
    return tmp_path / "root"


@pytest.fixture
def any_root(request):
    """Runs a test on a folder, and with `--postgres` on a database too."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "repo")


@pytest.fixture
def scribe(root, tmp_path):
    return Scribe(root, repo=tmp_path, fingerprint="fp")


@pytest.fixture
def library(root, repo):
    return Library(root, repo=repo, fingerprint="fp")


@pytest.fixture
def learn(scribe, library):
    """Queues and curates one lesson, and gives the change that came of it."""

    def learn(trigger, body, **fields):
        assert scribe.propose(**{"proposed_by": "worker"} | fields, trigger=trigger, body=body)
        [change] = library.curate().changes
        return change

    return learn


@pytest.fixture
def teach(root, repo):
    """Like `learn`, but under the repository's own fingerprint. It gives the entry's name."""

    def teach(trigger, body):
        run = Run(root, repo=repo)
        run.scribe.propose(proposed_by="worker", trigger=trigger, body=body)
        return run.curate().changes[0].name

    return teach


@pytest.fixture
def run(root, repo):
    return Run(root, repo=repo, fingerprint="fp", propose=True)


@pytest.fixture
def trial_run(root, repo):
    return Run(root, repo=repo, fingerprint="fp", trials=True, seed=1)


@pytest.fixture
def name(learn):
    """That of one entry on trial, which fits the task `TSC[0]`."""
    return learn(*TSC).name


@pytest.fixture
def later(monkeypatch):
    """Moves the clock on by some hours."""

    def later(hours):
        before = time.time
        monkeypatch.setattr(time, "time", lambda: before() + hours * 3600)

    return later


@pytest.fixture
def own_kinds(monkeypatch):
    """Kinds that a test registers are forgotten after it."""
    monkeypatch.setattr(model, "_kinds", dict(model._kinds))
