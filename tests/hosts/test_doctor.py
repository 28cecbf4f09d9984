import json
import os
import sys
import time

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe.hosts.clients import HOSTS

from ..strategies import fewer
from ..support import make_repo, write
from .hooks import claude_code, codex


def test_doctor_says_how_to_mend_each_problem(command, repo, root, name, monkeypatch):
    def problems(exit_code, root=root):
        found = json.loads(command("doctor", "--json", "--root", root, exit_code=exit_code))
        assert all(item["mend"] for item in found if item["state"] != "ok")
        return {item["check"] for item in found if item["state"] == "problem"}

    monkeypatch.setenv("SWARMSCRIBE_FINGERPRINT", "fp")
    command("install", "claude-code")
    assert problems(0) == set()
    command("install", "claude-code", "--program", "/gone/swarmscribe")
    write(root / "fp/index-v1.sqlite", "junk" * 99)
    assert problems(1) == {"hooks", "mcp", "index"}
    monkeypatch.setenv("PATH", "")
    assert {"root", "git"} <= problems(1, root / "format.json")


@pytest.mark.parametrize("host", HOSTS)
def test_doctor_checks_the_root_that_the_hooks_use(command, tmp_path, host):
    command("install", host, "--root", tmp_path / "our root")
    write(tmp_path / "our root/format.json", '{"format": 99}')
    assert "format version 99" in command("doctor", "--json", exit_code=1)
    assert "format version" not in command("doctor", "--json", "--root", tmp_path / "other")


def with_hook(repo, line):
    groups = [{"hooks": [{"type": "command", "command": line}]}]
    hooks = dict.fromkeys(HOSTS["claude-code"].events, groups)
    write(repo / ".claude/settings.json", json.dumps({"hooks": hooks}))


lines = st.builds(
    lambda start, form, root, end: start + form.format(root) + end,
    st.sampled_from(["", "true && ", "A=1; "]),
    st.sampled_from(
        [
            "swarmscribe hook --root {}",
            "uv run swarmscribe hook --learn --root={}",
            "SWARMSCRIBE_HOME={} swarmscribe hook",
            "SWARMSCRIBE_HOME=other swarmscribe hook --root {}",
        ]
    ),
    st.sampled_from(["lessons", "'./lessons'", '"$CLAUDE_PROJECT_DIR/lessons"']),
    st.sampled_from(["", " --propose", " 2>>hook.log", " || true"]),
)


@fewer(8)
@given(lines)
@example("swarmscribe hook --root lessons 2>>hook.log || true")
@example('SWARMSCRIBE_HOME="$CLAUDE_PROJECT_DIR/lessons" swarmscribe hook')
@example("export SWARMSCRIBE_HOME=lessons; uv run swarmscribe hook --propose")
@example("cd /tmp && swarmscribe hook --root=${CLAUDE_PROJECT_DIR}/lessons")
@example("bash -c 'swarmscribe hook --root lessons'")
def test_doctor_finds_the_root_in_a_line_of_the_users(command, repo, line):
    with_hook(repo, line)
    write(repo / "lessons/format.json", '{"format": 99}')
    assert "format version 99" in command("doctor", "--json", exit_code=1)


@pytest.mark.parametrize(
    "line",
    [
        'swarmscribe hook --root "$(cat where)"',
        "swarmscribe hook --root $NOT_SET/lessons",
        "swarmscribe hook --roots lessons",
        "swarmscribe hook --root 'lessons",
        "cd sub && swarmscribe hook --root lessons",
        ". ./env.sh && swarmscribe hook",
        "'$HOME/bin/swarmscribe' hook",
        "ssh box 'swarmscribe hook'",
    ],
)
def test_doctor_says_when_it_cannot_tell_the_root(command, repo, root, line):
    def roots(*arguments, exit_code):
        found = json.loads(command("doctor", "--json", *arguments, exit_code=exit_code))
        assert any("cannot be checked" in item["detail"] for item in found)
        return [item["state"] for item in found if item["check"] == "root"]

    with_hook(repo, line)
    assert roots(exit_code=1) == ["problem"]
    assert roots("--root", root, exit_code=0) == ["ok"]


def test_hooks_that_are_installed_twice_in_different_ways_are_named(command, repo):
    command("install", "codex")
    command("install", "codex", "--user")
    command("doctor")
    own = '[[hooks.Stop]]\nhooks = [{type = "command", command = "swarmscribe hook --learn"}]\n'
    path = repo / ".codex/config.toml"
    path.write_text(path.read_text() + own)
    assert "config.toml calls the hook in its own way" in command("install", "codex")
    found = json.loads(command("doctor", "--json", exit_code=1))
    assert [str(path) in item["mend"] for item in found if "twice" in item["detail"]] == [True]


@pytest.mark.parametrize(
    ("host", "name", "text"),
    [
        ("claude-code", ".claude/settings.local.json", '{"disableAllHooks": true}'),
        ("codex", ".codex/config.toml", "[features]\nhooks = false\n"),
        ("gemini", ".gemini/settings.json", '{"hooksConfig": {"enabled": false}}'),
    ],
)
def test_doctor_names_the_setting_that_turns_hooks_off(command, repo, host, name, text):
    write(repo / name, text)
    command("install", host)
    assert name in command("doctor", "--json", exit_code=1)


def test_a_placeholder_in_args_is_filled_in(command, repo):
    write(repo / "bin/swarmscribe", "").chmod(0o755)
    write(repo / "lessons/format.json", '{"format": 99}')
    args = ["hook", "--root", "${CLAUDE_PROJECT_DIR}/lessons"]
    hook = {"command": "${CLAUDE_PROJECT_DIR}/bin/swarmscribe", "args": args}
    write(repo / ".claude/settings.json", json.dumps({"hooks": {"Stop": [{"hooks": [hook]}]}}))
    said = command("doctor", "--json", exit_code=1)
    assert ("format version 99" in said, "cannot be" in said) == (True, False)


@pytest.fixture
def rows(command):
    def rows(check, exit_code=0):
        found = json.loads(command("doctor", "--json", exit_code=exit_code))
        return [(item["state"], item["detail"]) for item in found if item["check"] == check]

    return rows


def test_hooks_are_ok_only_once_their_host_has_run_them_here(command, hook, rows, repo, tmp_path):
    command("install", "codex")
    hook(claude_code("ls", "a"))
    hook(codex("ls", "a"), cwd=str(make_repo(tmp_path / "other", "https://example.com/other.git")))
    [(state, detail)] = rows("hooks")
    assert (state, "no record" in detail) == ("warning", True)
    hook(codex("ls src", "a"), cwd=str(write(repo / "src/a", "").parent))
    [(state, detail)] = rows("hooks")
    assert (state, "last ran at 20" in detail) == ("ok", True)
    os.utime(repo / ".codex/hooks.json", (time.time() + 5,) * 2)
    [(state, detail)] = rows("hooks")
    assert (state, "hooks.json changed" in detail) == ("warning", True)


def test_a_run_stays_on_record_after_its_conversation_is_forgotten(command, hook, rows, temporary):
    command("install", "codex")
    hook(codex("ls", "a"))
    for path in temporary.glob("*/*"):
        os.utime(path, (then := time.time() - 7 * 24 * 3600,) * 2)
    hook("UserPromptSubmit", prompt="Go on")
    assert time.strftime("last ran at %Y-%m-%d", time.localtime(then)) in rows("hooks")[0][1]


@pytest.mark.parametrize(
    ("host", "said", "state"),
    [
        ("codex", f"WARNING: /opt/1.2.3 is odd\\ncodex-cli {HOSTS['codex'].tested}", "ok"),
        ("codex", f"codex-cli {HOSTS['codex'].tested}-alpha.1", "warning"),
        ("copilot", f"GitHub Copilot CLI {HOSTS['copilot'].tested}.", "ok"),
        ("gemini", "99.0.0", "warning"),
        ("gemini", "Segmentation fault", "warning"),
        ("opencode", "1.19.5", "problem"),
    ],
)
def test_a_version_that_was_not_tested_is_named(
    command, rows, tmp_path, monkeypatch, host, said, state
):
    write(tmp_path / "bin" / host, f"#!/bin/sh\nprintf '{said}\\n'\n").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    command("install", host)
    [(found, detail)] = rows("client", exit_code=state == "problem")
    assert (found, HOSTS[host].tested in detail) == (state, True)


def test_a_plugin_for_opencode_1_is_a_problem(command, rows, repo):
    command("install", "opencode")
    path = repo / ".opencode/plugins/swarmscribe.js"
    path.write_text(path.read_text().replace("export default", "export const Swarmscribe ="))
    assert [state for state, detail in rows("hooks", 1) if "OpenCode 1" in detail] == ["problem"]


@pytest.mark.parametrize(
    ("entry", "state", "said"),
    [
        (None, "warning", "no entry"),
        ({"command": "/gone/swarmscribe", "args": ["mcp"]}, "problem", "cannot be run"),
        ({"args": ["-m", "swarmscribe", "mcp", "--root=/elsewhere"]}, "problem", "hooks' root"),
        ({"args": ["swarmscribe", "mcp"], "env": {"SWARMSCRIBE_HOME": "a"}}, "problem", "root"),
        ({"args": ["swarmscribe", "mcp"], "disabled": True}, "warning", "turned off"),
        ({"command": "sh", "args": ["-c", "touch ran", "swarmscribe", "mcp"]}, "ok", "touch ran"),
    ],
)
def test_the_servers_entry_is_checked_and_never_run(command, rows, repo, root, entry, state, said):
    command("install", "claude-code", "--root", root)
    servers = {"swarmscribe": {"command": sys.executable} | entry} if entry else {}
    write(repo / ".mcp.json", json.dumps({"mcpServers": servers}))
    [(found, detail)] = rows("mcp", exit_code=state == "problem")
    assert (found, said in detail) == (state, True)
    assert not any(os.path.exists(os.path.join(folder, "ran")) for folder in (repo, "."))


def test_a_server_that_lacks_the_hooks_root_or_variables_is_a_problem(
    command, rows, repo, tmp_path
):
    command("install", "codex", "--root", tmp_path / "other")
    path = write(repo / ".codex/config.toml", "")
    entry = '[mcp_servers.swarmscribe]\ncommand = "sh"\nargs = ["swarmscribe", "mcp"]\n'
    path.write_text(entry)
    assert "hooks' root" in rows("mcp", 1)[0][1]
    command("install", "codex")
    path.write_text(entry)
    assert "is not given SWARMSCRIBE_HOME" in rows("mcp", 1)[0][1]


def test_another_hosts_session_end_is_no_run_of_claude_code(command, hook, rows):
    command("install", "claude-code")
    hook("SessionEnd", reason="exit")
    assert "no record" in rows("hooks")[0][1]


def test_a_root_that_two_hosts_use_is_checked_once(command, rows):
    command("install", "gemini"), command("install", "codex")
    assert len(rows("root")) == 1
