"""What the hook costs over real conversations, as a process for each of Claude Code's events."""

import json
import os
import statistics
import subprocess
import sys
import venv
from functools import partial
from pathlib import Path

import pytest

from ..support import make_repo
from .measure import report, seconds

CONVERSATIONS = Path(__file__).parents[3] / "shared/runs/conversations.jsonl"
FIRST, STEP = 5, 10
"""Every tenth conversation is replayed, from the sixth on."""


def events_of(conversation):
    yield {"hook_event_name": "UserPromptSubmit", "prompt": conversation["task"]}
    for number, call in enumerate(conversation["calls"]):
        fields = {"tool_name": call["tool"], "tool_input": call["args"], "tool_use_id": f"{number}"}
        if call["error"]:
            yield fields | {"hook_event_name": "PostToolUseFailure", "error": call["result"]}
        else:
            result = {"stdout": call["result"]} if call["tool"] == "Bash" else call["result"]
            yield fields | {"hook_event_name": "PostToolUse", "tool_response": result}
    yield {"hook_event_name": "Stop", "last_assistant_message": "Done."}


def plain_python(folder):
    """One with our packages, but not the test tools' `.pth` files, which slow a bare start."""
    venv.create(folder, symlinks=True)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "ours.pth").write_text("\n".join(p for p in sys.path if os.path.isabs(p)))
    return folder / "bin/python"


def test_the_hook_costs_a_few_times_a_bare_python(tmp_path):
    if not CONVERSATIONS.exists():
        pytest.skip("the real runs, ../shared/runs, are not beside this checkout")
    repo = make_repo(tmp_path / "repo", "https://example.com/cli.git")
    env = os.environ | {"TMPDIR": str(tmp_path), "SWARMSCRIBE_HOME": str(tmp_path / "root")}
    # An installed package has its bytecode, which a checkout may lack.
    env |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(tmp_path / "bytecode")}

    def run(command, data=b""):
        done = subprocess.run(command, input=data, env=env, capture_output=True, check=True)
        assert done.stderr == b""

    python = plain_python(tmp_path / "venv")
    hook = [python, "-P", "-m", "swarmscribe", "hook", "--learn"]  # As `install` writes it.
    run([python, "-c", "import swarmscribe.hosts.hook; swarmscribe.Run"])
    ours, bare = [], []
    for line in CONVERSATIONS.read_text("utf-8").splitlines()[FIRST::STEP]:
        conversation = json.loads(line.replace("/repo", repo.as_posix()))
        for event in events_of(conversation):
            event |= {"session_id": conversation["id"], "cwd": str(repo)}
            ours.append(seconds(partial(run, hook, json.dumps(event).encode())))
            bare.append(seconds(partial(run, [python, "-c", "pass"])))
    ratios = {}
    for average in (statistics.median, statistics.mean):
        ratios[average.__name__] = ratio = average(ours) / average(bare)
        what = f"the hook's {average.__name__} over {len(ours):,} events"
        report(what, f"{average(ours) * 1000:.0f} ms, {ratio:.2f} times a bare Python")
    assert ratios["median"] <= 3.5
    assert ratios["mean"] <= 4.5
