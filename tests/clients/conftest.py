"""These tests start real clients, so they run only where the loopback is the whole network."""

import os
import subprocess
import sys

import pytest

from swarmscribe import Library

from ..support import write
from .codex import Codex
from .copilot import Copilot
from .gemini import Gemini
from .opencode import OpenCode


@pytest.fixture(autouse=True)
def _isolated():
    assert "CLIENTS" in os.environ, "run these tests with `nox -s clients`"
    links = subprocess.check_output(["ip", "-brief", "link", "show", "up"], text=True)
    assert [line.split()[0] for line in links.splitlines()] == ["lo"]


@pytest.fixture(params=[Codex, Gemini, OpenCode, Copilot], ids=lambda client: client.name)
def client(request, tmp_path, repo):
    """In a project whose check fails until `src` is on Python's path."""
    write(repo / "src/shop.py", "")
    write(repo / "check.py", "import shop\n\nprint('4 passed')\n")
    return request.param(tmp_path / "home", repo)


@pytest.fixture
def swarmscribe(client, repo):
    """Runs our command with the client's home folder, and so with the same default root."""

    def run(*arguments):
        command = [sys.executable, "-m", "swarmscribe", *map(str, arguments)]
        variables = {"PATH": os.environ["PATH"], "HOME": client.home}
        return subprocess.check_output(command, cwd=repo, env=variables, text=True)

    return run


@pytest.fixture
def root(client):
    return client.home / ".swarmscribe/skills"


@pytest.fixture
def library(root, repo):
    return Library(root, repo=repo)
