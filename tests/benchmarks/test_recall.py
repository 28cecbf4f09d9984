import json
import math
import random
import re
import shutil
import statistics

import frontmatter
import pytest
import skills_ref

from swarmscribe import Library, repo_fingerprint
from swarmscribe.entries.entry import is_host_key

from ..support import python, write
from .measure import bm25s_search, medians, report, searches_against_bm25s, seconds

MARKETING = "coreyhaines31/marketingskills"


@pytest.fixture(scope="module")
def whole(corpus, tmp_path_factory):
    root = tmp_path_factory.mktemp("whole")
    library = Library(root, repo=root, fingerprint="fp")
    took = seconds(lambda: library.import_from(corpus / "skills"))
    report("import", f"{len(library.entries())} skills in {took:.1f} s")
    return library


@pytest.fixture(scope="module")
def documents(corpus):
    files = sorted(corpus.glob("skills/*/SKILL.md"))
    return {file.parent.name: file.read_text(encoding="utf-8") for file in files}


@pytest.fixture(scope="module")
def baseline(documents):
    return bm25s_search(documents)


def test_every_skill_imports_and_exports_valid_and_unchanged(whole, corpus, tmp_path):
    def body(folder):
        return re.split(
            r"(?m)^---\s*$", (folder / "SKILL.md").read_text(encoding="utf-8"), maxsplit=2
        )[2].strip()

    def host_keys(post):
        return {key for key in post.metadata if is_host_key(key)}

    whole.export(tmp_path / "out")
    folders, with_host_keys = sorted(corpus.glob("skills/*")), 0
    for folder in folders:
        exported = tmp_path / "out" / folder.name
        assert body(exported) == body(folder)
        if skills_ref.validate(exported):  # It must be valid apart from its source's host keys.
            post = frontmatter.load(exported / "SKILL.md")
            assert host_keys(post) == host_keys(frontmatter.load(folder / "SKILL.md")) != set()
            post.metadata = {k: v for k, v in post.metadata.items() if not is_host_key(k)}
            write(exported / "SKILL.md", frontmatter.dumps(post))
            assert skills_ref.validate(exported) == []
            with_host_keys += 1
    report("unchanged after export", f"{len(folders)}; {with_host_keys} keep a client's own keys")


def quality(search, tasks):
    hits, gains = [], []
    for task in tasks:
        relevant = [name in task["relevant"] for name in search(task["task"], 10)]
        ideal = sum(1 / math.log2(rank + 2) for rank in range(min(10, len(task["relevant"]))))
        hits.append(any(relevant[:3]))
        gains.append(sum(hit / math.log2(rank + 2) for rank, hit in enumerate(relevant)) / ideal)
    return statistics.mean(hits), statistics.mean(gains)


def test_search_quality(whole, baseline, tasks):
    ours = quality(lambda query, n: [hit.name for hit in whole.search(query, limit=n)], tasks)
    report(
        "hit@3, nDCG@10",
        "ours {:.3f}, {:.3f}; bm25s {:.3f}, {:.3f}".format(*ours, *quality(baseline, tasks)),
    )
    assert ours[0] >= 0.83
    assert ours[1] >= 0.79


@pytest.mark.parametrize("size", [1, 3, 10, None])
def test_briefings_are_there_when_they_should_be_and_only_then(
    whole, corpus, tasks, tmp_path, size
):
    chance = random.Random(0)
    sources = dict(line.split("\t") for line in (corpus / "sources.tsv").read_text().splitlines())
    marketing = [name for name, source in sources.items() if source == MARKETING]

    def library_of(names):
        shutil.rmtree(tmp_path / "fp", ignore_errors=True)
        for name in names:
            shutil.copytree(corpus / "skills" / name, tmp_path / "fp/canon" / name)
        return Library(tmp_path, repo=tmp_path, fingerprint="fp")

    def around(task):
        labelled = chance.choice(task["relevant"])
        return library_of([labelled, *chance.sample(sorted(sources.keys() - {labelled}), size - 1)])

    found = [
        bool(
            set((around(task) if size else whole).brief(task["task"]).names) & set(task["relevant"])
        )
        for task in tasks
    ]
    empty = []
    for first in marketing if size else marketing[:1]:
        others = [name for name in marketing if name != first]
        library = library_of([first, *chance.sample(others, (size or len(marketing)) - 1)])
        empty += [not library.brief(t["task"]).text for t in tasks if t["source"] != MARKETING]
    found, empty = statistics.mean(found), statistics.mean(empty)
    report(f"brief, {size or 'all'} entries", f"labelled skill {found:.1%}, empty {empty:.1%}")
    assert found >= 0.75
    assert empty >= 0.9


def test_a_search_against_bm25s(whole, documents, tasks):
    queries = [task["task"] for task in tasks]
    assert searches_against_bm25s("search, 739", whole._location.root, documents, queries) <= 5


def test_a_new_processs_first_briefing_against_a_saved_bm25s_index(
    whole, baseline, tasks, tmp_path, repo
):
    baseline.retriever.save(tmp_path / "bm25s")
    shutil.copytree(whole._location.folder, tmp_path / repo_fingerprint(repo))
    ours = """import sys, swarmscribe
assert swarmscribe.Library(sys.argv[1], repo=sys.argv[3]).brief(sys.argv[2]).text"""
    theirs = """import sys, bm25s, Stemmer
words = bm25s.tokenize(sys.argv[2], stemmer=Stemmer.Stemmer("english"), return_ids=False)
bm25s.BM25.load(sys.argv[1] + "/bm25s").retrieve(words, k=3)"""

    def process(code):
        return lambda: python(code, tmp_path, tasks[0]["task"], repo, check=True)

    took = medians(21, ours=process(ours), bm25s=process(theirs))
    report(
        "first briefing",
        f"{took['ours'] * 1000:.0f} ms, {took['ours'] / took['bm25s']:.2f} x bm25s",
    )
    assert took["ours"] < 2 * took["bm25s"]


SCALE = """import json, sys, time, swarmscribe
library = swarmscribe.Library(sys.argv[1], repo=sys.argv[2], fingerprint="fp")
def seconds(job):
    started = time.process_time(); job(); return time.process_time() - started
tasks = json.load(sys.stdin)
imported = seconds(lambda: library.import_from(sys.argv[2]))
searched = seconds(lambda: [library.search(task) for task in tasks])
memory = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
print(json.dumps({"import": imported, "search": searched, "memory": memory}))"""


def test_ten_times_the_entries(corpus, tasks, tmp_path):
    def measured(copies):
        source = tmp_path / f"source-{copies}"
        for file in corpus.glob("skills/*/SKILL.md"):
            for copy in range(copies):
                text = re.sub(
                    r"(?m)^name:.*", f"name: {file.parent.name}-{copy}", file.read_text(), count=1
                )
                write(source / f"{file.parent.name}-{copy}/SKILL.md", text)
        queries = json.dumps([task["task"] for task in tasks])
        runs = [
            json.loads(python(SCALE, tmp_path / f"root-{copies}-{n}", source, input=queries).stdout)
            for n in range(3)
        ]
        return {what: statistics.median(run[what] for run in runs) for what in runs[0]}

    small, large = measured(1), measured(10)
    growth = {what: round(large[what] / small[what], 1) for what in small}
    report("growth at 10 x the entries", growth)
    assert max(growth.values()) <= 15
