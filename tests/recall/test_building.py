"""An index is built in steps, and follows changes at the cost of what changed."""

import os
import shutil
import sqlite3
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import Library, Run, Scribe
from swarmscribe._base.locks import Lock
from swarmscribe.entries import skill_file as parser
from swarmscribe.recall import index, ranking
from swarmscribe.recall.sources import PACKAGED_NAMES
from swarmscribe.store.files import FileStore

from ..strategies import NOUNS, fewer, nouns, phrases
from ..support import TSC, files_under, git, killed_at, scratch, skill, skill_file, write


@pytest.fixture
def parsed(monkeypatch):
    """The names of the files that have been parsed, apart from the package's own."""
    names, real = [], parser.parse

    def parse(data, name, **options):
        names.extend([name] * (name not in PACKAGED_NAMES))
        return real(data, name, **options)

    monkeypatch.setattr(parser, "parse", parse)
    return names


@pytest.fixture
def canon(root):
    return polishing(root)


def polishing(root, entries=8):
    for noun in NOUNS[:entries]:
        skill_file(root / "fp/canon", noun, f"Polishing the {noun}")
    return root / "fp/canon"


@pytest.fixture
def slow(monkeypatch):
    """By the clock that steps go by, each document takes a second to read."""
    now, real = [0.0], index._Counted

    class Clock:
        monotonic = staticmethod(lambda: now[0])

    def counted(*arguments):
        now[0] += 1
        return real(*arguments)

    monkeypatch.setattr(index, "_Counted", counted)
    monkeypatch.setattr(index, "time", Clock)


def anew(root, repo):
    """A library as a new process would have it."""
    index._indexes.clear()
    return Library(root, repo=repo, fingerprint="fp")


@fewer(10)
@given(st.integers(1, 10), st.integers(0, 4))
@example(8, 4)
@example(8, 0)
def test_each_agents_call_builds_a_part_and_a_persons_search_the_rest(parsed, slow, entries, calls):
    with scratch() as root:
        polishing(root, entries)
        parsed.clear()
        task = " ".join(f"Polishing the {noun}." for noun in NOUNS[:entries])
        briefed = [len(anew(root, root).brief(task, limit=10).names) for _ in range(calls)]
        assert briefed == [min(entries, 3 * (call + 1)) for call in range(calls)]
        assert len(anew(root, root).search("polishing", limit=entries)) == entries
        assert sorted(parsed) == sorted(NOUNS[:entries])


def test_a_killed_builder_leaves_its_steps_to_the_next(root, repo, canon, parsed, monkeypatch):
    monkeypatch.setattr(index, "_FIRST_STEP", 0)
    left = set()
    for step in count(0, 7):
        for cache in canon.parent.glob("*.sqlite"):
            cache.unlink()
        if not killed_at(step, lambda: anew(root, repo).search("polishing", limit=8)):
            break
        parsed.clear()
        assert len(anew(root, repo).search("polishing", limit=8)) == 8
        left.add(len(parsed))
    assert len(left & set(range(1, 8))) >= 3


def test_a_stopped_builder_keeps_nobody_from_building(library, canon, monkeypatch):
    monkeypatch.setattr(index, "PATIENCE", 0.01)
    with Lock(f"{canon.parent}/index-v1.sqlite.lock", patience=1):
        assert len(library.brief(f"Polishing the {NOUNS[0]}").names) >= 1


def test_threads_do_not_repeat_each_others_work(library, canon, parsed):
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: len(library.search("polishing", limit=8)), range(4)))
    assert (found, len(parsed)) == ([8] * 4, 8)


def test_threads_that_arrive_together_look_at_the_files_once(library, canon, repo, monkeypatch):
    write(repo / "docs/solutions/a.md", "Polish it.")
    looks, together = [], threading.Barrier(6)

    def slowly(owner, name):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a: looks.append(time.sleep(0.1)) or real(*a))

    slowly(FileStore, "entry_stamps")
    slowly(index.sources, "documents")
    monkeypatch.setattr(index, "RESCAN_SECONDS", 3600)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: (together.wait(), library.brief("Polish it")), range(6)))
    assert len(looks) == 2


def test_a_candidate_stays_queued_until_the_index_can_show_its_twin(root, repo, canon, monkeypatch):
    skill_file(canon, "tsc", *TSC)
    run = Run(root, repo=repo, fingerprint="fp")
    run.scribe.write(skill(trigger=TSC[0], body=TSC[1]))
    with monkeypatch.context() as patch:
        real = time.sleep
        patch.setattr(index, "_Counted", lambda *a, f=index._Counted: real(0.2) or f(*a))
        assert run.library.curate(timeout=0.3).counts == {"skipped": 1}
    assert run.library.curate().counts == {"corroborated": 1}


_some = st.sets(st.sampled_from(NOUNS[:8]), max_size=4)


@fewer(10)
@given(_some, st.sampled_from(["true", "chmod -R g+r .", "find . -exec touch {} +", "copy"]))
@example(set(), "chmod -R g+r .")
@example(set(), "find . -exec touch {} +")
@example(set(), "copy")
@example({NOUNS[0]}, "true")
def test_just_the_files_with_other_bytes_are_parsed_again(parsed, edited, command):
    with scratch() as top:
        canon = polishing(root := top / "root")
        anew(root, top).search("polishing")
        for noun in edited:  # The edit keeps the file's size and time.
            status = (file := canon / noun / "SKILL.md").stat()
            write(file, file.read_text().replace("Polishing", "Burnished"))
            os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
        if command == "copy":
            shutil.copytree(root, root := top / "copy")
        else:
            subprocess.run(command, shell=True, cwd=root, check=True)
        parsed.clear()
        library = anew(root, top)
        found = [
            {hit.name for hit in library.search(w, limit=8)} for w in ("burnished", "polishing")
        ]
        assert (found, sorted(parsed)) == ([edited, set(NOUNS[:8]) - edited], sorted(edited))


def test_a_read_only_index_serves_after_its_files_are_touched(
    root, repo, canon, parsed, monkeypatch
):
    before, real = anew(root, repo).search("polishing"), sqlite3.connect
    subprocess.run(["chmod", "-R", "g+r", root], check=True)
    parsed.clear()
    monkeypatch.setattr(  # File modes would not stop a test that runs as root.
        sqlite3, "connect", lambda path, **more: real(f"file:{path}?mode=ro", uri=True, **more)
    )
    assert (anew(root, repo).search("polishing"), parsed) == (before, [])


@pytest.fixture
def large(monkeypatch):
    """Any library is followed through its ledger, as a large one is."""
    monkeypatch.setattr(index, "FEW_ENTRIES", -1)
    monkeypatch.setattr(index, "RESCAN_SECONDS", 3600)


@fewer(10)
@given(_some)
@example({NOUNS[0]})
def test_after_changes_only_the_changed_entries_are_looked_at(parsed, large, retired):
    with scratch() as root, pytest.MonkeyPatch.context() as patch:
        polishing(root)
        (library := anew(root, root)).search("polishing")
        for name in retired:
            Library(root, repo=root, fingerprint="fp").quarantine(name)
        parsed.clear()
        patch.delattr(FileStore, "entry_stamps")
        found = {hit.name for hit in library.search("polishing", limit=8)}
        assert (found, sorted(parsed)) == (set(NOUNS[:8]) - retired, sorted(retired))


def test_a_damaged_ledger_line_hides_no_change(root, library, canon, large):
    library.search("polishing")
    skill_file(canon, "tsc", *TSC)
    write(root / "fp/ledger.jsonl", '{"moves": 5}\n')
    assert library.search(TSC[0])[0].name == "tsc"


_changes = st.tuples(st.sampled_from(["add", "add", "quarantine", "restore", "undo"]), phrases)


@fewer(3)
@given(st.lists(_changes, max_size=12), phrases, st.sampled_from([1.01, 1000]))
def test_an_index_that_followed_the_ledger_scores_like_a_new_one(changes, query, mean_step):
    with scratch() as root, pytest.MonkeyPatch.context() as patch:
        patch.setattr(index, "FEW_ENTRIES", -1)
        patch.setattr(index, "_SPARE_WASTE", 0)
        patch.setattr("swarmscribe.recall.ranking._MEAN_STEP", mean_step)
        reader = anew(root, root)
        reader.search(query)
        writer = anew(root, root)
        for verb, text in changes:
            entries = {e.status == "quarantined": e.name for e in writer.entries()}
            if verb == "add":
                Scribe(root, fingerprint="fp").write(skill(trigger=text, body=f"Mind the {text}."))
                writer.curate()
            elif verb == "undo" and entries:
                writer.undo()
            elif name := entries.get(verb == "restore"):
                getattr(writer, verb)(name)
            worn = reader.search(query, limit=20)
        (root / "fp/index-v1.sqlite").unlink(missing_ok=True)
        assert not changes or anew(root, root).search(query, limit=20) == worn


@fewer(15)
@given(st.lists(phrases, min_size=12, max_size=16), nouns)
def test_postings_of_old_versions_are_purged_and_no_score_changes(monkeypatch, versions, query):
    monkeypatch.setattr(index, "_SPARE_WASTE", 0)
    monkeypatch.setattr(index, "RESCAN_SECONDS", 0)
    with scratch() as root:
        canon, library = polishing(root), anew(root, root)
        for number, text in enumerate(versions):
            skill_file(canon, "tsc", f"Version{number}x {text}")
            worn = library.search(f"polishing {query}")
        with closing(sqlite3.connect(canon.parent / "index-v1.sqlite")) as connection:
            terms = {term for (term,) in connection.execute("SELECT term FROM postings")}
        assert ("version0x" in terms, f"version{number}x" in terms) == (False, True)
        library._catalog.prepare(rebuild=True)
        assert library.search(f"polishing {query}") == worn


def test_learnings_are_cached_outside_the_repository_for_all_its_work_trees(root, repo, parsed):
    for noun in NOUNS[:3]:
        write(repo / f"docs/solutions/{noun}.md", f"Polish the {noun} first.")
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Add learnings")
    git(repo, "worktree", "add", "-q", other := repo.with_name("other"))
    write(other / f"docs/solutions/{NOUNS[0]}.md", "Varnish it.")
    before = files_under(repo)
    first = anew(root, repo)
    assert len(first.search("polish", limit=3)) == 3
    parsed.clear()
    assert len(anew(root, repo).search("polish", limit=3)) == 3
    second = anew(root, other)
    assert (len(second.search("polish")), len(second.search("varnish"))) == (2, 1)
    assert parsed == [NOUNS[0]]
    assert (len(first.search("polish")), first.search("varnish")) == (3, [])
    assert files_under(repo) == before


@fewer(10)
@given(st.integers(0, 3), st.integers(0, 3))
@example(2, 2)
@example(1, 2)
def test_a_work_tree_leaves_the_learnings_that_it_lacks_in_the_cache_up_to_a_limit(
    parsed, monkeypatch, slack, lacking
):
    monkeypatch.setattr(index, "_OF_OTHER_TREES", slack)
    with scratch() as top:
        for tree, number in (("more", 1 + lacking), ("fewer", 1)):
            for noun in NOUNS[:number]:
                write(top / tree / f"docs/solutions/{noun}.md", f"Polish the {noun} first.")
            assert len(anew(top / "root", top / tree).search("polish")) == number
        parsed.clear()
        assert len(anew(top / "root", top / "more").search("polish")) == 1 + lacking
        assert len(parsed) == (lacking if lacking > slack else 0)


@given(st.lists(st.tuples(st.integers(0, 2**20), st.integers(0, 2**20))), st.integers(0, 2**11))
def test_a_sum_in_lanes_is_the_sum_of_each_pair(pairs, weight):
    one, other = (ranking.pack([pair[side] for pair in pairs]) for side in (0, 1))
    assert ranking.unpack(weight * one + other, len(pairs)) == [weight * a + b for a, b in pairs]
