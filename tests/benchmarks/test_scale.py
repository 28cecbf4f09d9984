"""What a large library, a long ledger and many learnings cost."""

import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
from functools import partial
from itertools import count, cycle, islice

import pytest

from swarmscribe import Library, Run, Scribe
from swarmscribe.recall import index

from ..observing import loaded
from ..support import TSC, python, skill, write
from .measure import in_new_process, medians, report, searches_against_bm25s, seconds

SIZES = (1000, 10_000)
COMMAND = """import atexit, os, sys
peak = lambda: open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
atexit.register(lambda: os.write(2, peak().encode()))
from swarmscribe.__main__ import main
main()"""


def copies(corpus, number):
    """The names and texts of this many skills."""
    for n, file in enumerate(islice(cycle(sorted(corpus.glob("skills/*/SKILL.md"))), number)):
        name = f"{file.parent.name[:50].strip('-')}-{n}"
        yield name, re.sub(r"(?m)^name:.*", f"name: {name}", file.read_text(), count=1)


@pytest.fixture(scope="module")
def roots(corpus, tmp_path_factory):
    roots = {size: tmp_path_factory.mktemp(f"entries-{size}") for size in SIZES}
    for size, root in roots.items():
        for name, text in copies(corpus, size):
            write(root / "fp/canon" / name / "SKILL.md", text)
    return roots


def run_on(root):
    return Run(root, repo=root, fingerprint="fp")


def command(root, *words, repo=None, input=None):
    """A function that runs the command in a new process, and gives its peak memory in MB."""
    env = os.environ | {"SWARMSCRIBE_HOME": str(root), "SWARMSCRIBE_FINGERPRINT": "fp"}
    options = {"env": env, "cwd": repo or root, "input": input, "check": True}
    return lambda: int(python(COMMAND, *words, **options).stderr) / 1024


@pytest.mark.parametrize("size", SIZES)
def test_a_cold_index_and_then_chmod(roots, tasks, size):
    root, waits = roots[size], []
    (root / "fp/index-v1.sqlite").unlink(missing_ok=True)

    def first_task():
        index._indexes.clear()  # As in a new process.
        run = run_on(root)
        waits.append(seconds(lambda: run.task(tasks[0]["task"], agent="a")))
        return run.library._catalog

    while first_task().is_building:
        assert len(waits) < 100
    cold = sum(waits)
    report(f"cold index, {size}", f"{len(waits)} tasks, {cold:.1f} s, longest {max(waits):.1f} s")
    subprocess.run(["chmod", "-R", "g+r", root], check=True)
    assert not first_task().is_building
    report(f"after chmod -R, {size}", f"{waits[-1]:.2f} s, {waits[-1] / cold:.3f} x a build")
    assert waits[-1] <= cold / 5


@pytest.mark.parametrize("size", SIZES)
def test_a_search_against_bm25s(roots, corpus, tasks, size):
    queries, documents = [task["task"] for task in tasks], dict(copies(corpus, size))
    assert searches_against_bm25s(f"search, {size}", roots[size], documents, queries) <= 25


def tasks_around_curations(root, texts):
    """The median seconds of a task in each situation. Every task has a text of its own."""
    run, texts = run_on(root), iter(texts)
    run.library.search("anything")
    index.RESCAN_SECONDS = 3600

    def task():
        return seconds(partial(run.task, next(texts), agent="a"))

    def after(curate):
        words = [os.urandom(6).hex() for _ in range(3)]
        run.scribe.propose(proposed_by="a", trigger=words[0], body=" ".join(words))
        curate()
        return task()

    rows = [
        (task(), after(lambda: run.end_wave(1)), task(), after(command(root, "curate")))
        for _ in range(15)
    ]
    index.RESCAN_SECONDS = 0
    one, here, other, elsewhere = zip(*rows, strict=True)
    return tuple(map(statistics.median, (one + other, here, elsewhere, [task() for _ in range(9)])))


@pytest.mark.parametrize("size", SIZES)
def test_the_first_task_after_a_curation(roots, tasks, size):
    texts = random.Random(0).sample([task["task"] for task in tasks], 100)
    usual, here, elsewhere, scan = in_new_process(tasks_around_curations, roots[size], texts)
    report(
        f"a task with a new text, {size}",
        f"{usual * 1000:.1f} ms; after a curation {here / usual:.1f} x, and "
        f"{elsewhere / usual:.1f} x after another process's; "
        f"with the check for hand edits {scan * 1000:.0f} ms",
    )
    assert max(here, elsewhere) <= 5 * usual


def test_curating_one_candidate(roots):
    lessons = [group["lessons"][0] for cases in loaded("more-lessons") for group in cases["same"]]

    def curating(root, curate):
        scribe, each = Scribe(root, fingerprint="fp"), iter(lessons)
        return lambda: scribe.propose(proposed_by="a", **next(each)) and curate()

    for root in roots.values():
        run_on(root).library.search("anything")
    ways = {
        "in a process that stays": lambda root: run_on(root).library.curate,
        "in a new process": lambda root: command(root, "curate"),
    }
    for way, curate in ways.items():
        took = medians(21, **{str(n): curating(root, curate(root)) for n, root in roots.items()})
        small, large = took.values()
        lessons = lessons[21:]
        report(f"curating one {way}", f"{small * 1000:.0f} ms, then {large / small:.1f} x")
        assert large <= 3 * small


@pytest.mark.parametrize("size", [739, *SIZES])
def test_list_and_status_against_a_search(roots, corpus, tmp_path, size):
    if (root := roots.get(size)) is None:
        Library(root := tmp_path, repo=root, fingerprint="fp").import_from(corpus / "skills")
    run_on(root).library.search("anything")
    jobs = {name: command(root, name) for name in ("list", "status")}
    took = medians(7, search=command(root, "search", "kubernetes deployment"), **jobs)
    for name, job in jobs.items():
        ratio = took[name] / took["search"]
        report(f"{name}, {size}", f"{took[name]:.2f} s, {ratio:.1f} x a search, {job():.0f} MB")
        assert ratio <= (2.5 if size <= 1000 else 6)


def test_a_long_log(tmp_path):
    scribe = Scribe(tmp_path, fingerprint="fp")
    scribe.write(skill(trigger=TSC[0], body=TSC[1]))
    Library(tmp_path, repo=tmp_path, fingerprint="fp").curate()
    ledger, log, found = tmp_path / "fp/ledger.jsonl", command(tmp_path, "log"), {}
    record = json.loads(ledger.read_text())
    for size in (5000, 50_000):
        write(ledger, "".join(json.dumps(record | {"id": f"{n:010}"}) + "\n" for n in range(size)))
        found[size] = medians(3, log=log)["log"], log()
        report(f"log, {size} changes", "{:.1f} s, {:.0f} MB".format(*found[size]))
    assert found[50_000][0] <= 13 * found[5000][0]
    assert found[50_000][1] <= 1.2 * found[5000][1]


@pytest.mark.parametrize("size", SIZES)
def test_a_prompt_hook_with_many_learnings(corpus, tasks, repo, root, size):
    event = json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": tasks[0]["task"]})
    hook = command(root, "hook", repo=repo, input=event)
    without = medians(7, hook=hook)["hook"]
    for number, (name, text) in enumerate(copies(corpus, size)):
        write(repo / f"docs/solutions/area-{number % 20}/{name}.md", text)
    build = seconds(command(root, "learnings", "anything", repo=repo))
    cached = medians(7, hook=hook)["hook"]
    report(
        f"prompt hook, {size} learnings",
        f"{cached:.2f} s, {cached / without:.1f} x one with none, {cached / build:.2f} x a build",
    )
    assert cached <= build / 3


def test_the_version_against_an_import_of_click():
    program = shutil.which("swarmscribe", path=os.path.dirname(sys.executable))
    took = medians(
        21,
        ours=lambda: subprocess.run([program, "--version"], check=True, capture_output=True),
        click=lambda: python("import click", check=True),
    )
    report("--version", f"{took['ours'] / took['click']:.1f} x import click")
    assert took["ours"] <= 3.5 * took["click"]


def test_history_after_5000_corroborations(tmp_path):
    def kilobytes(name):
        return int(subprocess.check_output(["du", "-sk", tmp_path / "fp" / name]).split()[0])

    run, agents = run_on(tmp_path), count()
    body = "\n".join([TSC[1], *(f"Then check part number {n} of the output." for n in range(100))])
    for _ in range(100):
        for _ in range(50):
            run.scribe.propose(proposed_by=f"worker-{next(agents)}", trigger=TSC[0], body=body)
        run.library.curate()
    history, ledger = kilobytes("history"), kilobytes("ledger.jsonl")
    [entry] = tmp_path.glob("fp/canon/*/SKILL.md")
    share = (history + ledger) * 1024 / 5000 / entry.stat().st_size
    report(
        "5,000 corroborations", f"history {history} kB, ledger {ledger} kB, {share:.2f} x copies"
    )
    assert history <= 64
    assert share <= 0.2
