"""Learning from the folder or database in which a client keeps all repositories' sessions."""

import json
import shlex
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from swarmscribe import FormatError, Library, Run
from swarmscribe.hosts.history import history_of
from swarmscribe.traces.stores import stores

from ..observing import MISSING, recipes
from ..support import files_under, git, make_repo, write
from ..traces import writers

ORIGIN = "git@example.com:acme/shop.git"
WRITERS = {
    "claude-code": (writers.claude_code, "{id}/{id}.jsonl"),
    "codex": (writers.scripted_codex, "2027/01/04/rollout-{id}.jsonl"),
    "gemini": (writers.gemini, "{id}/chats/session.jsonl"),
    "opencode": (writers.opencode, None),
    "copilot": (writers.copilot, "{id}/events.jsonl"),
}
TABLES = """
    PRAGMA journal_mode = wal;
    CREATE TABLE IF NOT EXISTS project (id, worktree);
    CREATE TABLE IF NOT EXISTS session_v2 (id, project_id, parent_id, directory, time_created);
    CREATE TABLE IF NOT EXISTS session_message (id, session_id, type, seq, time_created, data);
    CREATE TABLE IF NOT EXISTS session_part (message_id, ordinal, data);
"""
RECIPE = "\nPYTHONPATH=src pytest\n"
STEPS = [("Test.", "pytest", MISSING, 1), ("Again.", "PYTHONPATH=src pytest", "1 passed", 0)]

every_host = pytest.mark.parametrize("host", WRITERS)


def save(host, id, folder, steps=STEPS, parent=None):
    """Save a session as the host does, and give its file."""
    (writer, name), store = WRITERS[host], stores()[host][0]
    records = writer(id, f"Mend {id}", steps)
    if host == "opencode":
        store.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(store)) as database, database:
            database.executescript(TABLES)
            database.execute(
                "INSERT INTO session_v2 VALUES (?, 0, ?, ?, 0)", [id, parent, str(folder)]
            )
            for n, message in enumerate(records[0]["messages"]):
                row = f"{id}{n}", id, message.pop("type"), n, json.dumps(message)
                database.execute("INSERT INTO session_message VALUES (?, ?, ?, ?, 0, ?)", row)
        return store
    if host == "gemini":
        write(store / id / ".project_root", str(folder))
    if host in ("gemini", "copilot"):
        write(store / id / "logs.json", "{}")
    text = writers.lines(records).replace(writers.FOLDER, json.dumps(str(folder))[1:-1])
    return write(store / name.format(id=id), text)


def skipped(report):
    return [change.why for change in report.changes if change.action == "skipped"]


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "shop", ORIGIN)


@pytest.fixture
def library(root, repo):
    return Library(root, repo=repo)


@every_host
def test_only_this_repositorys_sessions_are_learned_and_only_once(host, library, repo, tmp_path):
    others = [
        make_repo(tmp_path / "shop-two"),
        make_repo(repo / "vendor/lib"),
        tmp_path / "deleted/shop",
        "/Users/ann/blog",
    ]
    assert history_of(host, repo) == []
    for number, folder in enumerate(others):
        save(host, f"other{number}", folder, [STEPS[0], ("No.", "A=1 pytest", "1 passed", 0)])
    assert history_of(host, repo) == []
    git(repo, "worktree", "add", repo / ".trees/one")
    clone = make_repo(tmp_path / "clone", "https://example.com/acme/shop")
    ours = [repo, repo / ".trees/one", clone, "/Users/ann/shop", "C:\\Users\\ann\\shop"]
    for number, folder in enumerate(ours):
        save(host, f"ours{number}", folder)
    before = files_under(Path.home())
    report = library.learn(*history_of(host, repo))
    assert skipped(report) == [f"left out 4 sessions that did not run in the repository {repo}"]
    [entry], [error] = recipes(library.entries()), library.errors()
    assert (RECIPE in entry.body, "A=1" in entry.body, error.tasks) == (True, False, len(ours))
    assert library.learn(*history_of(host, repo)).counts == {"skipped": 1}
    assert library.errors() == [error]
    assert files_under(Path.home()) == before


@every_host
def test_a_session_in_a_subfolder_gives_a_recipe_with_that_folder(host, library, repo, tmp_path):
    git(repo, "worktree", "add", tmp_path / "tree")
    save(host, "a", repo / "web")
    save(host, "b", tmp_path / "tree/web")
    library.learn(*history_of(host, repo))
    assert "cd web && PYTHONPATH=src pytest" in library.entries()[0].body


@pytest.mark.parametrize("host", sorted(WRITERS.keys() - {"opencode"}))
@pytest.mark.parametrize("how", ["copied", "named"])
def test_files_that_a_user_chose_are_learned_wherever_they_ran(host, how, library, tmp_path):
    files = [save(host, id, "/work/elsewhere") for id in "ab"]
    if how == "copied":
        files = [shutil.copytree(stores()[host][0], tmp_path / "copy")]
    assert library.learn(*files).counts["promoted"] == 1


def test_the_folder_of_one_project_is_learned_although_the_project_has_moved(library):
    files = [save("claude-code", id, "/work/elsewhere") for id in "ab"]
    assert library.learn(*(file.parent for file in files)).counts["promoted"] == 1


@every_host
def test_a_folder_above_a_clients_own_is_filtered_too(host, library):
    save(host, "a", "/work/elsewhere")
    assert skipped(library.learn(Path.home()))[0].startswith("left out 1 session that")


@pytest.mark.parametrize(("remote", "is_ours"), [(ORIGIN, True), ("https://a.b/c/shop", False)])
def test_a_recorded_remote_decides_for_a_folder_that_is_gone(repo, remote, is_ours):
    header = {"id": "a", "cwd": "/Users/ann/tree" if is_ours else "/Users/ann/shop"}
    record = {"type": "session_meta", "payload": header | {"git": {"repository_url": remote}}}
    archive = write(stores()["codex"][1] / "rollout.jsonl", json.dumps(record)).parent
    assert history_of("codex", repo) == [archive] * is_ours


@pytest.mark.parametrize(
    ("host", "variable", "path"),
    [
        ("claude-code", "CLAUDE_CONFIG_DIR", "projects"),
        ("codex", "CODEX_HOME", "sessions"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini/tmp"),
        ("opencode", "XDG_DATA_HOME", "opencode/opencode.db"),
        ("opencode", "OPENCODE_DB", ""),
        ("copilot", "COPILOT_HOME", "session-state"),
    ],
)
def test_a_clients_variable_moves_its_history(host, variable, path, repo, tmp_path, monkeypatch):
    monkeypatch.setenv(variable, str(tmp_path / "a #1 %20"))
    save(host, "a", repo)
    assert history_of(host, repo) == [tmp_path / "a #1 %20" / path]


@every_host
def test_sessions_without_calls_are_counted_in_one_line(host, library, repo):
    for id in "ab":
        save(host, id, repo, [])
    report = library.learn(*history_of(host, repo))
    assert skipped(report) == ["no tool call was found in 2 sessions"]


@pytest.mark.parametrize("host", ["gemini", "opencode"])
def test_a_subagent_is_no_second_task(host, library, repo):
    first, second = save(host, "a", repo), save(host, "b", repo, parent="a")
    if host == "gemini":
        write(first.parent / "a/b.jsonl", second.read_text())
        second.unlink()
    assert library.learn(*history_of(host, repo)).counts == {"sighted": 1}


def test_a_session_that_the_hook_has_counted_is_no_second_task(library, root, repo):
    with Run(root, repo=repo, learn=True).task("Now the tests", agent="main", id="a:2") as task:
        for _, command, output, code in STEPS:
            task.observe("shell", {"command": command}, output, error=code != 0)
        task.finish("Done.")
    library.learn(save("codex", "a", repo))
    assert library.entries() == []
    library.learn(save("codex", "b", repo))
    assert len(library.entries()) == 1


def test_opencodes_database_is_read_while_opencode_writes_to_it(library, repo):
    file = save("opencode", "a", repo)
    with closing(sqlite3.connect(file)) as database:
        database.execute("SELECT * FROM project")  # The next session now stays in the log.
        save("opencode", "b", repo)
        move = "INSERT INTO session_part SELECT id, 0, json_extract(data, '$.content[2]')"
        database.execute(f"{move} FROM session_message WHERE id = 'b3'")
        database.execute("""UPDATE session_message SET data = '{"content": []}' WHERE id = 'b3'""")
        database.execute("UPDATE session_message SET data = '[' WHERE id = 'b0'")
        database.commit()
        database.execute("DELETE FROM session_message")  # It is not committed, and holds the lock.
        report = library.learn(file)
    assert report.counts["promoted"] == 1
    assert skipped(report) == ["message b0: it is not a JSON object"]


def test_another_database_is_named_and_is_no_history(library, repo):
    file = save("opencode", "a", repo)
    with closing(sqlite3.connect(file)) as database:
        database.execute("DROP TABLE session_v2")
    assert history_of("opencode", repo) == []
    with pytest.raises(FormatError, match=r"opencode\.db .* database of OpenCode 2: no such table"):
        library.learn(file)


def test_the_command_that_install_shows_runs_and_keeps_to_approval(command, repo):
    for id in "abc":
        save("codex", id, repo)
    shown = command("install", "codex", "--require-approval").splitlines()[-1]
    subprocess.run(shlex.split(shown), check=True, capture_output=True)
    library = Library(repo=repo)
    assert (library.entries(), len(recipes(library.awaiting()))) == ([], 1)
