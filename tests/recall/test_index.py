import os
import shutil
import sqlite3
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import Library
from swarmscribe.recall import index

from ..strategies import fewer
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


def in_a_new_process(root, repo):
    index._indexes.clear()
    return Library(root, repo=repo, fingerprint="fp")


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
def test_a_damaged_index_is_rebuilt(root, repo, library, canon, damage, restarted):
    library.search("apples")
    DAMAGE[damage](canon.parent / "index-v1.sqlite")
    assert names(in_a_new_process(root, repo) if restarted else library, "pears") == ["pears"]


def test_an_index_that_a_stopped_process_holds_is_done_without(
    root, repo, library, canon, monkeypatch
):
    monkeypatch.setattr(index, "PATIENCE", 0.01)
    library.search("apples")
    with closing(sqlite3.connect(canon.parent / "index-v1.sqlite")) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert names(in_a_new_process(root, repo), "pears") == ["pears"]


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


@given(st.text(st.characters()))
def test_any_text_is_a_valid_query(library, canon, query):
    assert "apples" in names(library, f"{query} apples")


BROKEN = "---\nname: red"
_edits = st.tuples(st.sampled_from("xyz"), st.sampled_from(["red", "red fox", "hen", BROKEN, None]))


@fewer(2)
@given(st.lists(_edits, max_size=8), st.booleans())
@example([("x", "red"), ("y", "red"), ("x", "hen"), ("z", BROKEN), ("y", None)], False)
def test_after_any_edits_a_search_finds_just_what_its_repositorys_files_say(
    monkeypatch, caplog, edits, restarts
):
    monkeypatch.setattr(index, "RESCAN_SECONDS", 0)
    with scratch() as root:
        library, truth = Library(root, repo=root, fingerprint="fp"), {}
        assert (library.search("red"), os.listdir(root)) == ([], [])
        for name, text in edits:
            caplog.clear()
            truth[name] = text in ("red", "red fox")
            shutil.rmtree(root / "fp/canon" / name, ignore_errors=True)
            if text == BROKEN:
                write(root / "fp/canon" / name / "SKILL.md", text)
            elif text:
                skill_file(root / "fp/canon", name, text)
            library = in_a_new_process(root, root) if restarts else library
            assert set(names(library, "red")) == set(filter(truth.get, truth))
            assert (f"canon/{name}" in caplog.text) == (text == BROKEN)
        write(root / "fp/canon/loose.md", "red")
        assert set(names(library, "red")) == set(filter(truth.get, truth))
        assert "canon/loose.md" in caplog.text
        assert names(Library(root, repo=root, fingerprint="other"), "red") == []
