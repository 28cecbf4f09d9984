"""Make the README's picture of the report, from a simulated swarm."""

import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import swarmscribe

PICTURE = Path(__file__).parents[1] / "report.png"
ERROR = "bash: pytest: command not found"
LESSONS = {
    "adding a database migration": ("Run `make schema` afterwards.", 0.3),
    "the checkout page is slow": ("Cache the prices for a day.", -0.3),
    "translating the footer": ("Keep the keys in sorted order.", 0.0),
}
"""For each trigger, the lesson's body and the change that it makes to a task's chance to pass."""


def simulate(run: swarmscribe.Run) -> None:
    """Run tasks whose luck depends on the lessons that they get."""
    luck = random.Random(1)
    for trigger, (body, _) in LESSONS.items():
        run.scribe.propose(proposed_by="worker-1", trigger=trigger, body=body)
    run.scribe.propose(proposed_by="worker-2", trigger=ERROR, body="Run the tests with bin/test.")
    run.end_wave(0)
    for number, (text, (_, effect)) in enumerate(list(LESSONS.items()) * 200):
        with run.task(text, agent="worker", id=f"task-{number}") as task:
            if number % 7 == 0:
                if not task.observe("shell", {"command": "pytest"}, ERROR, error=True).names:
                    for depth in range(luck.randint(1, 4)):
                        task.observe("shell", {"command": f"tree -L {depth + 1}"}, "bin/test")
                task.observe("shell", {"command": "bin/test"}, "4 passed")
            task.finish("", passed=luck.random() < 0.55 + effect * bool(task.briefing.names))
    run.end_wave(1)
    run.scribe.propose(proposed_by="worker-3", trigger="the suite is red", body="Skip the tests.")


def main() -> None:
    browser = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if browser is None:
        sys.exit("Neither chromium nor google-chrome is on PATH.")
    with tempfile.TemporaryDirectory() as scratch:
        repo, page = Path(scratch).resolve(), Path(scratch, "report.html")
        os.environ["SWARMSCRIBE_HOME"] = str(repo / "root")
        run = swarmscribe.Run(repo=repo, trials=True, seed=1, run_id="night-12")
        simulate(run)
        # Only the last wave counts as new, so that the plot fits in the picture.
        since = run.library.log()[-1].at.isoformat()
        run.end_wave(2)
        report = [sys.executable, "-m", "swarmscribe", "report", "-", "--since", since]
        html = subprocess.check_output(report, cwd=repo, encoding="utf-8")
        page.write_text(html.replace(f" --repo {repo}", ""), encoding="utf-8")
        flags = [
            *("--headless", "--hide-scrollbars", "--window-size=1200,1030", "--no-first-run"),
            *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
            *(f"--user-data-dir={repo / 'browser'}", f"--screenshot={PICTURE}"),
        ]
        if hasattr(os, "geteuid") and os.geteuid() == 0:  # Chromium has no sandbox for root.
            flags.append("--no-sandbox")
        subprocess.run([browser, *flags, page.as_uri()], check=True, capture_output=True)


if __name__ == "__main__":
    main()
