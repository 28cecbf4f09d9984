"""A task that the latest release exported goes on in today's code."""

from swarmscribe import Run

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
