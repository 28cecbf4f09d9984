"""A task that the latest release exported goes on in today's code."""

import json
import os
import subprocess
import sys

from swarmscribe import Run
from swarmscribe.hosts.state import merged

from ..observing import MISSING, traceback
from ..support import TSC, block, evidence

EXPORT = """import sys, swarmscribe
root, error, output, answer = sys.argv[1:]
on = {"propose": True, "learn": True, "trials": True}
run = swarmscribe.Run(root, repo=root, fingerprint="fp", seed=0, **on)
run.scribe.propose(proposed_by="a", trigger=error, body="Set PYTHONPATH=src.")
run.library.curate()
print(run.task("Nothing is observed", agent="a").export())
for number in range(20):
    task = run.task("Other work", agent="a", id=str(number))
    if task.observe("shell", {"command": "pytest"}, output, error=True).names:
        task.capture(answer)
        break
print(task.export())"""


def test_an_exported_task_keeps_its_advice_its_trial_and_its_calls(release, tmp_path):
    exports = release.python("-c", EXPORT, tmp_path, MISSING, traceback(), block(*TSC))
    run = Run(tmp_path, repo=tmp_path, fingerprint="fp", propose=True, learn=True, trials=True)
    idle, task = map(run.resume, exports.splitlines())
    assert idle.text == "Nothing is observed"
    assert not task.observe("shell", {"command": "pytest"}, traceback(), error=True).names
    task.observe("shell", {"command": "PYTHONPATH=src pytest"}, "1 passed", error=False)
    task.finish(block(*TSC), passed=True)

    [entry] = run.library.entries()
    offered = evidence(run.library, entry.name).offered
    assert (offered.passed, offered.errors, offered.calls) == (1, 1, 2)
    assert len(run.scribe.pending()) == 1
    assert "PYTHONPATH=src" in next(tmp_path.glob("fp/sightings/*")).read_text()


def test_processes_that_upgrade_one_export_at_once_leave_a_task(release, tmp_path):
    base = release.python("-c", EXPORT, tmp_path, MISSING, traceback(), "").splitlines()[1]
    run = Run(tmp_path, repo=tmp_path, fingerprint="fp", learn=True)
    one, other = run.resume(base), run.resume(base)
    one.observe("shell", {"command": "make"}, "ok", error=False)
    assert run.resume(merged(base, one.export(), other.export())).text == "Other work"


def test_calls_in_the_backlog_of_the_releases_hook_still_count(release, today, tmp_path, repo):
    def send(version, name, **fields):
        event = {"hook_event_name": name, "session_id": "s", "cwd": str(repo), "tool_name": "Bash"}
        subprocess.run(
            [sys.executable, "-m", "swarmscribe", "hook", "--learn", "--root", tmp_path / "root"],
            input=json.dumps(event | fields).encode(),
            env=os.environ | {"PYTHONPATH": str(version.folder / "src"), "TMPDIR": str(tmp_path)},
            check=True,
        )

    send(release, "UserPromptSubmit", prompt="Round the taxes")
    failed, worked = ({"command": command} for command in ("pytest", "PYTHONPATH=src pytest"))
    send(release, "PostToolUseFailure", tool_input=failed, error=f"Exit code 1\n{traceback()}")
    send(release, "PostToolUse", tool_input=worked, tool_response={"stdout": "1 passed"})
    send(today, "SessionEnd")
    assert "PYTHONPATH=src" in next(tmp_path.glob("root/*/sightings/*")).read_text()
