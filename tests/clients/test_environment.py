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
from .opencode import OpenCode

PASSWORD = "hunter2-$HOME"
IN_ACTIONS = {"GITHUB_SHA": "0" * 40, "GITHUB_ACTIONS": "true", "GITHUB_RUN_ATTEMPT": "1"}
URL = f"postgresql://me:{PASSWORD}@/x?host=/nonexistent"
HIDDEN = "gives SWARMSCRIBE_HOME to the hook alone"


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
    is_strict = client.name == "gemini" and bool(place)
    read = client.tool("skill_read"), {"name": entry.parent.name}
    briefed, has_read = client.converse(
        TSC[0], [(client.tool("why_no_skills"), {}) if is_strict else read, "Done."]
    )
    assert entry.parent.name in briefed.text
    assert (HIDDEN if is_strict else TSC[1]) in has_read.since(briefed)
    assert not (client.home / ".swarmscribe").exists()
    for command in ("hook", "mcp"):
        lines = recorder.with_suffix(f".{command}").read_text().splitlines()
        lost = {name for name, value in variables.items() if f"{name}={value}" not in lines}
        hidden = {  # `install` warns of these.
            "PGPASSWORD": is_strict or (client.name, command) == ("gemini", "mcp"),
            "SWARMSCRIBE_HOME": is_strict and command == "mcp",
        }
        assert lost == set(filter(hidden.get, hidden))
    assert "hunter2" not in str(files_under(client.repo))


@only(Gemini)
def test_in_actions_only_the_hook_gets_a_roots_password_and_the_agent_is_told(
    client, swarmscribe, recorder
):
    swarmscribe("install", "gemini", "--program", recorder)
    client.variables = IN_ACTIONS | {"SWARMSCRIBE_HOME": URL, "PGPASSWORD": PASSWORD}
    first, last = client.converse("Show the variables", [client.shell("env"), "Done."])
    assert f"SWARMSCRIBE_HOME={URL}\n" in recorder.with_suffix(".hook").read_text()
    assert "GITHUB_SHA=" in last.since(first)
    assert "hunter2" not in last.text + str(files_under(client.repo))
    assert f"Tell the user this: In GitHub Actions, Gemini CLI {HIDDEN}" in first.text
    assert client.tool("skill_read") not in json.dumps(first.body["tools"])


@only(Gemini)
@pytest.mark.parametrize("way", ["default", "settings"])
def test_in_actions_the_hook_and_the_server_share_a_root_that_no_variable_holds(
    client, swarmscribe, root, tmp_path, way
):
    swarmscribe("install", "gemini")
    client.variables = dict(IN_ACTIONS)
    if way == "settings":
        root = tmp_path / "ours"
        path = write(tmp_path / "own.toml", f"root = {json.dumps(str(root))}\n")
        client.variables["SWARMSCRIBE_SETTINGS"] = str(path)
    learn_and_read(client, root)


@only(Gemini, OpenCode)
def test_the_folder_that_the_variable_named_at_install_is_kept(client, tmp_path):
    root = tmp_path / "our lessons"
    subprocess.run(
        [sys.executable, "-m", "swarmscribe", "install", client.name],
        env={"PATH": os.environ["PATH"], "HOME": client.home, "SWARMSCRIBE_HOME": root},
        cwd=client.repo,
        check=True,
    )
    client.variables = IN_ACTIONS | {"SWARMSCRIBE_HOME": str(tmp_path / "other")}
    learn_and_read(client, root)
    assert not (tmp_path / "other").exists()


def learn_and_read(client, root):
    """The hook keeps a lesson in `root`, and the server finds it there."""
    client.converse("Fix the build", [f"Fixed.\n\n{block(*TSC)}"])
    [entry] = root.glob("**/SKILL.md")
    read = client.tool("skill_read"), {"name": entry.parent.name}
    first, last = client.converse("Read it", [read, "Done."])
    assert TSC[1] in last.since(first)


@only(Gemini)
def test_gemini_writes_no_password_into_the_project_when_it_saves_its_servers(client, swarmscribe):
    swarmscribe("install", "gemini")
    client.prepare("", "")
    secrets = {"PGPASSWORD": PASSWORD, "SWARMSCRIBE_HOME": URL}
    for words, others in (["add", "own", "true"], {"own"}), (["remove", "own"], set()):
        subprocess.run(
            [Path(os.environ["CLIENTS"], "gemini"), "mcp", *words],
            env={"PATH": os.environ["PATH"], "HOME": client.home, **secrets},
            cwd=client.repo,
            check=True,
        )
        text = (client.repo / ".gemini/settings.json").read_text()
        assert set(json.loads(text)["mcpServers"]) == {"swarmscribe", *others}
        assert "hunter2" not in text
