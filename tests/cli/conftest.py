import pytest

from .commands import invoke


@pytest.fixture
def cli(root, repo, monkeypatch):
    """Runs a command on the root that the `scribe` and `run` fixtures use."""
    monkeypatch.setenv("SWARMSCRIBE_FINGERPRINT", "fp")
    return lambda *words, **options: invoke(*words, "--root", root, "--repo", repo, **options)
