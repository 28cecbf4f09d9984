import os
import random
import signal
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from itertools import count

import frontmatter
import pytest

from swarmscribe import Run, Scribe, Skill, dumps, loads

from ..support import block, git, in_child, skill
from .measure import medians, report

BODY = (
    """\
## When to apply
The build fails with `error TS6305` after `dist` was cleaned, often in packages/api_client.

## Steps
1. Delete the stale cache, whose key is the hash of tsconfig.json:
   ```sh
   find . -name tsconfig.tsbuildinfo -not -path '*/node_modules/*' -delete
   ```
2. Run `npm run build` again, and check http://localhost:3000/health.

## Caveats
Do not commit the cache. A missing access token gives a similar message, so check that first.
"""
    * 2
)


def twenty_writes(scribe, writer):
    return sum(bool(scribe.write(skill(proposed_by=f"w{writer}", body=BODY))) for _ in range(20))


@pytest.mark.parametrize(("capacity", "expected"), [(50, 50), (1000, 320)])
def test_16_processes_of_20_writes(root, repo, capacity, expected):
    scribe = Scribe(root, repo=repo, capacity=capacity)
    with ProcessPoolExecutor(16) as pool:
        written = sum(pool.map(twenty_writes, [scribe] * 16, range(16)))
    files = len(list(root.glob("*/candidates/*")))
    report(f"16 x 20 writes, capacity {capacity}", f"{written} Written, {files} files")
    assert written == files == expected
    assert git(repo, "status", "--porcelain", "--ignored") == ""


def test_40_writes_back_to_back(scribe):
    assert twenty_writes(scribe, 0) + twenty_writes(scribe, 0) == len(scribe.pending()) == 40
    report("40 writes by one agent", f"{len(scribe.pending())} files")


def test_kill_9_mid_write(root):
    scribe = Scribe(root, fingerprint="fp", capacity=10**6)
    scribe.write(skill(body=BODY))
    interrupted = 0
    for _ in range(200):
        child = in_child(lambda: [scribe.write(skill(body=BODY)) for _ in range(10_000)])
        time.sleep(random.uniform(0.002, 0.006))
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        interrupted += (root / "fp/candidates/.writing.tmp").exists()
    bodies = [loads(path.read_text()).body for path in root.glob("fp/candidates/*.md")]
    report("200 kills", f"{interrupted} left a temporary file; {len(bodies)} whole candidates")
    assert set(bodies) == {BODY}


def test_a_write_against_a_plain_script(tmp_path):
    numbers = count()
    fields = {"proposed_by": "worker-3", "wave": 1, "trigger": "tsc exits 2 after a clean"}
    text = dumps(Skill(**fields, body=BODY))
    scribe = Scribe(tmp_path, fingerprint="scribe")
    in_run = Run(tmp_path, fingerprint="run").scribe
    folders = {name: tmp_path / name / "candidates" for name in ("scribe", "run", "plain", "bare")}
    for folder in folders.values():
        folder.mkdir(parents=True)

    def new_body():
        return f"{BODY}It was seen {next(numbers)} times."

    def save(folder, text):
        path = f"{folder}/{next(numbers)}"
        with open(path + ".tmp", "w") as file:
            file.write(text)
        os.rename(path + ".tmp", path + ".md")

    def plain():
        assert len(os.listdir(folders["plain"])) < 50
        now = datetime.now(UTC).isoformat()
        post = frontmatter.Post(
            new_body(), kind="skill", run_id="", status="new", created_at=now, **fields
        )
        save(folders["plain"], frontmatter.dumps(post))

    def through(scribe):
        assert scribe.write(Skill(**fields, body=new_body()))

    jobs = {
        "scribe": lambda: through(scribe),
        "plain": plain,
        "run": lambda: through(in_run),
        "bare": lambda: save(folders["bare"], text),
    }

    def in_bursts():
        return {name: medians(49, job=job)["job"] for name, job in jobs.items()}

    def in_turns():  # Each write finds the processor's caches filled by other code.
        return medians(49, **jobs)

    worst = 0
    for fill_the_queues in (in_bursts, in_turns):
        rounds = []
        for _ in range(41):
            rounds.append(fill_the_queues())
            for path in tmp_path.glob("*/candidates/*"):
                path.unlink()
        took = {name: statistics.median(row[name] for row in rounds) for name in jobs}
        for name in ("scribe", "run"):
            plain_ratio, bare_ratio = took[name] / took["plain"], took[name] / took["bare"]
            report(
                f"write through a {name}, {fill_the_queues.__name__}",
                f"{took[name] * 1e6:.0f} µs, {plain_ratio:.2f} x plain, {bare_ratio:.1f} x bare",
            )
            worst = max(worst, plain_ratio)
    assert worst <= 3  # The target is 2.5, and the rest is room for noise.


@pytest.mark.parametrize(
    "unit",
    [
        "Some ordinary prose.\n",
        "```\ncode\n```\n",
        "### SKILL CANDIDATE\n",
        block(),
        "*",
        " ",
        "\n",
    ],
    ids=["prose", "fences", "markers", "blocks", "stars", "spaces", "blank lines"],
)
def test_capture_is_linear(scribe, unit, request):
    small, large = (unit * (size // len(unit)) + "\n" + block() for size in (10**6, 10**7))
    took = medians(
        3,
        small=lambda: scribe.capture(small, proposed_by="a"),
        large=lambda: scribe.capture(large, proposed_by="a"),
    )
    ratio = took["large"] / took["small"]
    report(
        f"capture of 10 MB of {request.node.callspec.id}",
        f"{took['large']:.2f} s, {ratio:.1f} x 1 MB",
    )
    assert ratio <= 20
