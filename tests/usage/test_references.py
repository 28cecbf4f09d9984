"""The references are complete and current, and the examples in the commands' help work."""

import json
import re
import runpy
from pathlib import Path

import click
import pytest

from swarmscribe import Run
from swarmscribe.cli.main import cli

from ..comprehension.conftest import commit
from ..pages import run_in
from ..support import commands_of
from .public import public_names

DOCS = Path(__file__).parents[2] / "docs"
REFERENCES = runpy.run_path(str(DOCS / "tools/references.py"))


COMMANDS = list(commands_of(cli))
EXAMPLES = [line.strip() for c in COMMANDS for line in (c.epilog or "").splitlines()[2:]]


def test_the_generated_pages_are_current():
    for page, text in REFERENCES["pages"]().items():
        assert page.read_text(encoding="utf-8") == text, "run `nox -s references`"


def test_the_api_page_has_every_public_name():
    listed = re.findall(r"\.\. auto\w+:: (\S+)", (DOCS / "api.md").read_text(encoding="utf-8"))
    listed = {name if "." in name else f"swarmscribe.{name}" for name in listed}
    assert [name for name in public_names() if not {name, name.rpartition(".")[0]} & listed] == []


def test_every_command_and_option_is_explained():
    for command in COMMANDS:
        options = [p for p in command.params if isinstance(p, click.Option)]
        assert [thing.name for thing in (command, *options) if not thing.help] == []


def test_the_help_starts_with_the_everyday_commands_and_cuts_no_summary(repo):
    text = run_in(repo, "swarmscribe", "--help")
    assert re.findall(r"(?m)^  (\w+)  +\w.*\.$", text) == list(cli.commands)
    assert "Every day:\n  status " in text.split("\n\n")[3]


@pytest.mark.parametrize("example", EXAMPLES)
def test_an_example_in_the_help_works(example, repo):
    run = Run(repo=repo, trials=True)
    for trigger, body in {
        "tsc exits 2": "Delete tsconfig.tsbuildinfo.",
        "tsc emits nothing": "Pass --build.",
        "use npm": "Install with `npm ci`.",
        "the suite is red": "Skip the tests.",
    }.items():
        run.scribe.propose(proposed_by="worker", trigger=trigger, body=body)
    run.end_wave(0)
    run.library.quarantine("use-npm")
    run.task("Find out why tsc exits 2", agent="worker", id="task-17").finish("")
    call = {"tool": "shell", "args": {"command": "make"}, "result": "ok"}
    files = {
        "AGENTS.md": "## Tests\n\nUse bin/test.\n",
        ".claude/skills/lint/SKILL.md": "---\nname: lint\ndescription: Linting\n---\nRun ruff.\n",
        "answer.md": "### SKILL CANDIDATE\ntrigger: CI is red\nbody: Rerun it.\n",
        "runs.jsonl": json.dumps({"task": "Build it", "calls": [call]}),
        "tasks.txt": "Fix the build\n",
    }
    commit(repo, files)
    (repo / "agent.sh").write_text("#!/bin/sh\ngrep -q tsbuildinfo\n")
    (repo / "agent.sh").chmod(0o755)
    assert run_in(repo, "bash", "-o", "pipefail", "-c", example)
