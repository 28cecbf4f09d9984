"""What was installed keeps its library in each real client, although some hide variables."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from swarmscribe.hosts.environment import VARIABLES

from ..support import TSC, block, files_under, write
from .client import only
from .gemini import Gemini

PASSWORD = "hunter2-$HOME"
IN_ACTIONS = {"GITHUB_SHA": "0" * 40, "GITHUB_ACTIONS": "true"}


@pytest.fixture
def recorder(tmp_path):
    """A program that saves its environment under its command's name, and then is swarmscribe."""
    script = f'env > "$0.$1"\nexec {shlex.quote(sys.executable)} -m swarmscribe "$@"\n'
    (path := write(tmp_path / "bin/swarmscribe", f"#!/bin/sh\n{script}")).chmod(0o755)
    return path


@pytest.mark.parametrize("place", [{}, IN_ACTIONS], ids=["at_a_desk", "in_actions"])
def test_the_hook_and_the_server_get_the_variables_that_choose_the_library(
    client, swarmscribe, recorder, tmp_path, place
):
    swarmscribe("install", client.name, "--propose", "--program", recorder)  # None is set yet.
    if client.name == "codex":  # It would otherwise begin before our server has started.
        config = client.repo / ".codex/config.toml"
        config.write_text(config.read_text() + "required = true\n")
    root = tmp_path / "our $lessons"
    variables = {name: str(tmp_path / "places" / name) for name in VARIABLES} | {
        "SWARMSCRIBE_HOME": str(root),
        "SWARMSCRIBE_FINGERPRINT": "shop",
        "SWARMSCRIBE_SETTINGS": str(write(tmp_path / "own.toml", "")),
        "PGPASSWORD": PASSWORD,
        # The clients read these too.
        "XDG_CONFIG_HOME": str(client.home / ".config"),
        "OPENCODE_CONFIG_DIR": str(client.home / ".config/opencode"),
        "CODEX_HOME": str(client.home / ".codex"),
    }
    client.variables = variables | place
    client.converse("Fix the build", [f"Fixed.\n\n{block(*TSC)}"])
    [entry] = root.glob("shop/**/SKILL.md")
    read = client.tool("skill_read"), {"name": entry.parent.name}
    briefed, has_read = client.converse(TSC[0], [read, "Done."])
    assert entry.parent.name in briefed.text
    assert TSC[1] in has_read.since(briefed)
    assert not (client.home / ".swarmscribe").exists()
    for command in ("hook", "mcp"):
        lines = recorder.with_suffix(f".{command}").read_text().splitlines()
        lost = {name for name, value in variables.items() if f"{name}={value}" not in lines}
        is_hidden = client.name == "gemini" and (place or command == "mcp")  # `install` says so.
        assert lost == ({"PGPASSWORD"} if is_hidden else set())
    assert "hunter2" not in str(files_under(client.repo))


@only(Gemini)
def test_gemini_writes_no_password_into_the_project_when_it_saves_its_settings(client, swarmscribe):
    swarmscribe("install", "gemini")
    client.prepare("", "")
    secrets = {"PGPASSWORD": PASSWORD, "SWARMSCRIBE_HOME": f"postgresql://me:{PASSWORD}@db/x"}
    subprocess.run(
        [Path(os.environ["CLIENTS"], "gemini"), "mcp", "add", "own", "true"],
        env={"PATH": os.environ["PATH"], "HOME": client.home, **secrets},
        cwd=client.repo,
        check=True,
    )
    text = (client.repo / ".gemini/settings.json").read_text()
    assert (set(json.loads(text)["mcpServers"]), "hunter2" in text) == (
        {"swarmscribe", "own"},
        False,
    )
