import os
import shutil
import sqlite3
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing

import pytest
from hypothesis import given, strategies as st

from swarmscribe import Library
from swarmscribe.entries import skill_file as parser
from swarmscribe.recall import index
from swarmscribe.recall.sources import PACKAGED_NAMES

from ..support import scratch, skill_file, write


@pytest.fixture
def canon(root, monkeypatch):
    monkeypatch.setattr(index, "RESCAN_SECONDS", 0)
    skill_file(root / "fp/canon", "apples", "Picking apples")
    skill_file(
        root / "fp/canon", "pears", "Picking pears", "Use parseHTTPResponse in C++. 数据库迁移"
    )
    return root / "fp/canon"


def names(library, query):
    return [hit.name for hit in library.search(query)]


def in_a_new_process(library):
    index._indexes.clear()
    return Library(library._location.root, repo=library._location.repo, fingerprint="fp")


def test_searching_an_empty_library_creates_nothing(library, root):
    assert library.search("anything") == []
    assert not root.exists()


def test_a_hand_edit_addition_and_removal_show_up(library, canon):
    assert names(library, "picking apples") == ["apples", "pears"]
    skill_file(canon, "apples", "Baking tarts")
    skill_file(canon, "plums", "Picking plums")
    shutil.rmtree(canon / "pears")
    assert (names(library, "picking"), names(library, "tart")) == (["plums"], ["apples"])


def test_an_unchanged_file_is_not_parsed_again(library, canon, monkeypatch):
    library.search("apples")
    parsed, real = [], parser.parse
    monkeypatch.setattr(parser, "parse", lambda *a, **k: parsed.append(a[1]) or real(*a, **k))
    skill_file(canon, "plums")
    assert names(in_a_new_process(library), "apples") == ["apples"]
    assert [name for name in parsed if name not in PACKAGED_NAMES] == ["plums"]


def test_a_broken_entry_is_named_and_hides_no_other(library, canon, caplog):
    write(canon / "broken/SKILL.md", "---\nname: picking")
    write(canon / "loose.md", "Picking")
    assert names(library, "picking") == ["apples", "pears"]
    assert [name in caplog.text for name in ("canon/broken", "canon/loose.md")] == [True, True]


def run_sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement)


DAMAGE = {
    "deleted": os.unlink,
    "emptied": lambda path: path.write_bytes(b""),
    "garbage": lambda path: path.write_bytes(b"not a database" * 999),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:5000]),
    "no table": lambda path: run_sql(path, "DROP TABLE postings"),
    "bad rows": lambda path: run_sql(path, "UPDATE postings SET counts = x'01'"),
    "bad cards": lambda path: run_sql(path, "UPDATE documents SET card = '[]'"),
    "other version": lambda path: run_sql(path, "PRAGMA user_version = 99"),
    "a folder": lambda path: (path.unlink(), path.mkdir()),
}


@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_index_is_rebuilt(library, canon, damage, restarted):
    library.search("apples")
    DAMAGE[damage](canon.parent / "index-v1.sqlite")
    assert names(in_a_new_process(library) if restarted else library, "pears") == ["pears"]


def test_an_index_that_a_stopped_process_holds_is_done_without(library, canon, monkeypatch):
    monkeypatch.setattr(index, "PATIENCE", 0.01)
    library.search("apples")
    with closing(sqlite3.connect(canon.parent / "index-v1.sqlite")) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert names(in_a_new_process(library), "pears") == ["pears"]


def test_scores_after_many_edits_equal_those_of_a_new_index(library, canon):
    for number in range(110):
        skill_file(canon, "apples", "Picking apples " + "x" * number)
        worn = library.search("picking apples")
    library._catalog.prepare(rebuild=True)
    assert library.search("picking apples") == worn


def test_one_repository_never_sees_anothers_entries(library, canon, root, repo):
    assert names(library, "apples")
    assert names(Library(root, repo=repo, fingerprint="other"), "apples") == []


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, ProcessPoolExecutor])
def test_threads_and_forked_processes_share_it(library, canon, pool):
    library.search("apples")
    skill_file(canon, "plums", "Picking plums")
    with pool(4) as workers:
        assert list(workers.map(names, [library] * 8, ["plums"] * 8)) == [["plums"]] * 8


@pytest.mark.parametrize(
    "query",
    [
        '"http" AND NOT (',
        "c++",
        "src/parse_response.py",
        "怎么迁移数据库",
        " ".join(f"w{n}" for n in range(20_000)) + " pears",
    ],
    ids=lambda query: query[:20],
)
def test_odd_queries_find_what_they_name(library, canon, query):
    assert names(library, query) == ["pears"]


def test_any_text_is_a_valid_query(library, canon):
    @given(st.text(st.characters()))
    def check(query):
        assert "apples" in names(library, f"{query} apples")

    check()


@given(
    st.lists(st.tuples(st.sampled_from("xyz"), st.sampled_from(["red", "red fox", "hen", None])))
)
def test_after_any_edits_a_search_finds_just_what_the_files_say(edits):
    with scratch() as root:
        truth = {}
        for name, text in edits:
            truth[name] = text or ""
            shutil.rmtree(root / "fp/canon" / name, ignore_errors=True)
            if text:
                skill_file(root / "fp/canon", name, text)
            found = names(Library(root, repo=root, fingerprint="fp"), "red")
            assert sorted(found) == sorted(name for name in truth if "red" in truth[name])
