"""Running the examples of a markdown page."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from markdown_it import MarkdownIt

FILE_NAME = re.compile(r"# (\w+\.py)\n")


def pages_of(project):
    return [
        project / "README.md",
        *sorted(project.glob("docs/*.md")),
        *project.glob(".github/*.md"),
    ]


def fences(page):
    tokens = MarkdownIt().parse(page.read_text(encoding="utf-8"))
    return [token for token in tokens if token.type == "fence"]


def blocks(page, language):
    return [fence.content for fence in fences(page) if fence.info == language]


def run_in(folder, *command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_page(page, repo):
    """Run a page's Python as one script, and then its console commands in one shell.

    The script must print the text of each `# prints:` comment, and each command must print the
    lines under it. A Python block that starts with a comment such as `# agent.py` is not part of
    the script. The shell saves it under that name, for the commands that follow.
    """
    script = repo.parent / "page.py"
    source = "\n".join(block for block in blocks(page, "python") if not FILE_NAME.match(block))
    script.write_text(source, encoding="utf-8")
    printed = run_in(repo, sys.executable, script)
    for expected in re.findall(r"# prints: (.*)", source):
        assert expected in printed, f"{page.name} no longer prints what it says"
    steps, shown = [], []
    for fence in fences(page):
        if fence.info == "python" and (name := FILE_NAME.match(fence.content)):
            steps.append(f"printf %s {shlex.quote(fence.content)} > {name[1]}")
        elif fence.info == "console":
            for command, output in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", fence.content):
                steps.append(f"{{ {command}\n}} || exit; printf '\\0'")
                shown.append((command, output))
    outputs = run_in(repo, "bash", "-o", "pipefail", "-c", "\n".join(steps)).split("\0")
    for (command, expected), output in zip(shown, outputs[:-1], strict=True):
        for line in expected.splitlines():
            assert line in output, f"`{command}` prints something else:\n{output}"
