"""Two stuck agents with a real shell: one recovers, and one has to escalate.

The agents are scripted, and no model is called.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import swarmscribe
from swarmscribe.reflex import Action, Attempt, CommandVerifier, Cycle, Diagnosis, Reflex, Signal


def shell(task: swarmscribe.Task, repo: Path, command: str) -> tuple[str, Signal]:
    done = subprocess.run(command, shell=True, cwd=repo, capture_output=True, text=True)
    output = done.stdout + done.stderr
    return output, task.reflex.observe(
        "shell", {"command": command}, output, error=done.returncode != 0
    )


def stuck_on(task: swarmscribe.Task, repo: Path, command: str) -> Signal:
    while True:
        _, signal = shell(task, repo, command)
        print(f"$ {command}\n  {signal.level} {signal.message}")
        if signal.level == "trigger":
            return signal


def recovers(run: swarmscribe.Run, repo: Path) -> Cycle:
    def verify(attempt: Attempt) -> bool:
        return CommandVerifier(
            ["grep", "port", str(attempt.output).strip()], cwd=repo
        )().startswith("READY")

    with run.task("Read the port from the service settings", agent="worker-1") as task:
        return task.reflex.recover(
            stuck_on(task, repo, "cat settings.ini"),
            diagnose=lambda signal: Diagnosis(
                failure="state",
                labels=["path_drift"],
                cause="the file is in another folder",
                check="look for it by name",
                actions=[Action("shell", {"command": "find . -name settings.ini"})],
            ),
            act=lambda action: shell(task, repo, action.args["command"])[0],
            verify=verify,
        )


def escalates(run: swarmscribe.Run, repo: Path) -> Cycle:
    with run.task("Draw the chart", agent="worker-2") as task:
        return task.reflex.recover(
            stuck_on(task, repo, f"'{sys.executable}' -c 'import example_charts'"),
            diagnose=lambda signal: Diagnosis(
                failure="environment",
                labels=["loop_detected"],
                cause="a package is missing",
                check="list what is installed",
                actions=[Action("shell", {"command": "pip install ./vendor/example_charts"})],
            ),
            act=lambda action: shell(task, repo, action.args["command"])[0],
        )


def main() -> None:
    print("The agents are scripted; no model is called.\n")
    with tempfile.TemporaryDirectory() as scratch:
        repo = Path(scratch, "repo")
        (repo / "config").mkdir(parents=True)
        (repo / "config/settings.ini").write_text("port = 8080\n")
        reflex = Reflex(owners={"install": "the platform team"})
        run = swarmscribe.Run(Path(scratch, "root"), repo=repo, propose=True, reflex=reflex)
        for scenario, outcome in ((recovers, "resolved"), (escalates, "escalated")):
            cycle = scenario(run, repo)
            print(f"\n{cycle.report}\nTo the model: {cycle.message}\n")
            assert cycle.outcome == outcome
        run.end_wave(0)
        briefing = run.library.brief("Change the port in the service settings")
        print(f"The next agent is told:\n{briefing}")
        assert briefing.names


if __name__ == "__main__":
    main()
