"""A swarm that learns from its own errors, on a temporary repository and a temporary root.

The agents are scripted, and no model is called. Their commands, and the errors, are real.
"""

import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import swarmscribe

TEST = """import unittest

from shop import {name}


class Test(unittest.TestCase):
    def test_limit(self):
        self.assertGreater({name}.LIMIT, 0)
"""
GUESSES = ["python", "PYTHONPATH=. python", "PYTHONPATH=src python"]
"""What a scripted agent tries in turn, when it has been told nothing."""


def make_repository(repo: Path, names: list[str]) -> None:
    """Its package is under src/ and is not installed, so the obvious test command fails."""
    subprocess.run(["git", "init", "--quiet", repo], check=True)
    for folder in ("src/shop", "tests"):
        (repo / folder).mkdir(parents=True)
    for name in names:
        (repo / f"src/shop/{name}.py").write_text("LIMIT = 50\n")
        (repo / f"tests/test_{name}.py").write_text(TEST.format(name=name))


def work(run: swarmscribe.Run, name: str, wave: int) -> list[str]:
    """One agent's task. Returns what it did and saw."""
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    options = {"cwd": run.settings.repo, "env": {"PATH": path}, "shell": True, "text": True}
    test, log = f"tests/test_{name}.py", []

    with run.task(f"Check the limit in {name}.py", agent=f"{name}-worker", wave=wave) as task:

        def shell(command: str) -> bool:
            done = subprocess.run(command, capture_output=True, check=False, **options)
            advice = task.observe("shell", {"command": command}, done)
            error = re.search(r"ModuleNotFoundError.*", done.stderr)
            log.append(f"$ {command}\n{error[0] if error else done.stderr.split()[-1]}{advice}")
            return done.returncode == 0

        log += [task.prompt] if task.prompt else []
        told = [line.replace("<file>", test) for line in re.findall(r"`(.*<file>)`", task.prompt)]
        commands = [*told, *(f"{guess} -m unittest {test}" for guess in GUESSES)]
        passed = any(map(shell, commands))
        task.finish("Checked.", passed=passed)
    return log


def main() -> None:
    print("The agents are scripted, and no model is called. Their commands are really run.")
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor() as pool:
        root, repo = Path(scratch, "root"), Path(scratch, "repo")
        make_repository(repo, ["cart", "orders", "prices", "stock"])
        run = swarmscribe.Run(root, repo=repo, learn=True)

        jobs = [pool.submit(work, run, name, wave=1) for name in ("cart", "orders", "prices")]
        first, *others = (job.result() for job in jobs)
        print("\n== The first agent has to search for the fix.", *first, sep="\n")
        print(f"\n== So do {len(others)} more, and the wave ends.")
        print(run.end_wave(1))

        later = pool.submit(work, run, "stock", wave=2).result()
        print("\n== A later agent is told before it starts, and does not fail.", *later, sep="\n")
        assert later[1:] == ["$ PYTHONPATH=src python -m unittest tests/test_stock.py\nOK"]


if __name__ == "__main__":
    main()
