"""What a release installed into a coding client is upgraded or uninstalled cleanly."""

import json
from pathlib import Path

import pytest

from ..support import files_under

HOSTS = ["claude-code", "codex", "gemini", "opencode"]


@pytest.fixture
def swarmscribe(repo):
    return lambda tree, *words: tree.python("-m", "swarmscribe", *words, "--repo", repo)


def project_files(repo):
    return {name: data for name, data in files_under(repo).items() if not name.startswith(".git/")}


@pytest.mark.parametrize("host", HOSTS)
def test_an_upgrade_gives_what_a_new_installation_does(release, today, swarmscribe, repo, host):
    swarmscribe(today, "install", host, "--learn")
    new = project_files(repo)
    swarmscribe(today, "uninstall", host)
    swarmscribe(release, "install", host, "--propose")
    if host != "opencode":  # The release has a plugin for OpenCode 1, which is now a problem.
        swarmscribe(today, "doctor")
    swarmscribe(today, "install", host, "--learn")
    assert parsed(project_files(repo)) == parsed(new)


def parsed(files):
    return {
        name: json.loads(data) if name.endswith(".json") else data for name, data in files.items()
    }


@pytest.mark.parametrize("user", [[], ["--user"]])
@pytest.mark.parametrize("host", HOSTS)
def test_it_is_uninstalled_whole(release, today, swarmscribe, repo, host, user):
    swarmscribe(release, "install", host, "--propose", *user)
    swarmscribe(today, "uninstall", host, *user)
    assert project_files(repo) == files_under(Path.home()) == {}
