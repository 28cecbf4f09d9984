"""Each release is unpacked from git history, and runs in processes of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from ..pages import run_in

RELEASES = {
    "0.1.0": "66b9471665b7b1b40a2780474a6b2cb23bfb1ec5",
    "0.2.0": "ad33671dbc4f8b512b4ac98a4c698158e8b6d359",
}


class Tree:
    """The files of one version of the project."""

    def __init__(self, folder):
        self.folder = folder

    def run(self, program, *arguments):
        """Run a file of `programs/` with this version of the package, and return its output."""
        script = Path(__file__).parent / "programs" / program
        return self.python(script, *arguments)

    def python(self, *arguments):
        source = f"PYTHONPATH={self.folder / 'src'}"
        return run_in(os.environ["HOME"], "env", source, sys.executable, *arguments)


@pytest.fixture(scope="session")
def today():
    return Tree(Path(__file__).parents[2])


@pytest.fixture(scope="session", params=RELEASES)
def any_release(request, today, tmp_path_factory):
    """What any release has stored must still open."""
    return unpacked(RELEASES[request.param], today, tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="session")
def release(today, tmp_path_factory):
    """The latest release, whose programs and installations must still work."""
    return unpacked([*RELEASES.values()][-1], today, tmp_path_factory.mktemp("release"))


def unpacked(commit, today, folder):
    archive = folder / "release.tar"
    done = subprocess.run(
        ["git", "-C", today.folder, "archive", "--output", archive, commit], capture_output=True
    )
    assert not done.returncode, f"this clone lacks {commit}; if it is shallow, fetch its history"
    subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
    return Tree(folder)
