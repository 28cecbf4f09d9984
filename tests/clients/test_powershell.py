"""The lines that a Windows installation gives its hosts, in the real PowerShell on Linux."""

import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from swarmscribe.cli.main import cli
from swarmscribe.hosts import shells

from ..support import TSC, write

ODD = "Tom's \u2019new\u2019 $HOME $(pwd) `n & co; é"
PROMPT = f"{TSC[0]} \u2713"
CLAUDE = {"hook_event_name": "UserPromptSubmit", "prompt": PROMPT}
HOOKS = {
    "claude-code": (".claude/settings.json", "command", CLAUDE),
    "codex": (".codex/hooks.json", "commandWindows", CLAUDE | {"turn_id": "1"}),
    "gemini": (".gemini/settings.json", "command", CLAUDE | {"hook_event_name": "BeforeAgent"}),
    "copilot": (
        ".github/hooks/swarmscribe.json",
        "powershell",
        {"sessionId": "one", "prompt": PROMPT, "transformedPrompt": PROMPT},
    ),
}
"""By host: its file, the key of its line for Windows, and an event that gets a briefing."""
AS_IN_5_1 = "$PSNativeCommandArgumentPassing = 'Legacy'; "


def powershell(line, **more):
    return run(["pwsh", "-NoProfile", "-NonInteractive", "-Command", line], **more)


def run(words, **more):
    return subprocess.run(words, capture_output=True, encoding="utf-8", timeout=120, **more)


@pytest.fixture
def root(tmp_path):
    return tmp_path / f"{ODD} lessons"


@pytest.fixture
def installed_hook(repo, root, tmp_path, monkeypatch):
    """Installs as on Windows, and gives the entry for the host's prompts."""
    monkeypatch.setattr(shells, "ON_WINDOWS", True)
    monkeypatch.setenv("TMPDIR", str(tmp_path))

    def install(host, *options):
        done = CliRunner().invoke(cli, ["install", host, "--repo", str(repo), *map(str, options)])
        assert done.exit_code == 0, done.output
        file, _, event = HOOKS[host]
        hooks = json.loads((repo / file).read_text())["hooks"]
        [entry] = hooks[event.get("hook_event_name", "userPromptTransformed")]
        return entry.get("hooks", [entry])[0]

    return install


@pytest.mark.parametrize("host", HOOKS)
def test_a_hook_briefs_whatever_its_paths_hold(
    installed_hook, teach, repo, root, tmp_path, monkeypatch, host
):
    name, (_, key, event) = teach(*TSC), HOOKS[host]
    (link := tmp_path / ODD).symlink_to(sys.prefix)
    monkeypatch.setattr(sys, "executable", str(link / "bin/python"))
    hook = installed_hook(host, "--root", root, "--polling", "gh run")
    data = json.dumps(event | {"cwd": str(repo)}, ensure_ascii=False)
    if host == "claude-code":  # It may have Git Bash or PowerShell, so it is to use neither.
        done = run([hook["command"], *hook["args"]], input=data)
    else:
        done = powershell(AS_IN_5_1 + hook[key], input=data)
    assert (done.returncode, done.stderr) == (0, "")
    assert name in str(json.loads(done.stdout))


@pytest.mark.parametrize("host", HOOKS)
def test_a_teams_line_runs_in_both_shells(installed_hook, repo, host):
    hook = installed_hook(host, "--propose", "--program", "python3 -m swarmscribe")
    _, key, event = HOOKS[host]
    for session, shell in enumerate(
        (powershell, lambda line, **more: run(["sh", "-c", line], **more))
    ):
        ids = dict.fromkeys(("session_id", "sessionId"), str(session))
        done = shell(hook[key], input=json.dumps(event | ids), cwd=repo)
        assert "SKILL CANDIDATE" in done.stdout


@pytest.mark.parametrize(
    ("host", "program"), [("gemini", "'/gone a/swarmscribe'"), ("codex", "ls /gone/swarmscribe")]
)
def test_a_program_that_cannot_start_blocks_no_prompt(installed_hook, host, program):
    line = installed_hook(host, "--program", program)[HOOKS[host][1]]
    assert "||" not in line  # PowerShell 5.1 does not have it.
    done = powershell(line, input="{}")
    assert (done.returncode, done.stdout, "/gone" in done.stderr) == (0, "", True)


def test_each_word_reaches_the_program_as_it_is(tmp_path):
    script = write(tmp_path / "show.py", "import json, sys\n\nprint(json.dumps(sys.argv[1:]))\n")
    words = [ODD, 'a "b"', "C:\\a b\\", "-a.b", "-a:b", "--a=b.c", "a,b", "@a", "a@1", "1kb", "#a"]
    words += ["", "~", "~/a", "*", "{a}", "%PATH%", "a\nb", "\u201ca\u201d", "\u2013a", "$null"]
    done = powershell(shells.for_powershell([sys.executable, os.fspath(script), *words]))
    assert json.loads(done.stdout) == words
