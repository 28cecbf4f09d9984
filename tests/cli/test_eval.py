"""`swarmscribe eval`, with real commands in real worktrees."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest
from hypothesis import given, strategies as st

from swarmscribe import FormatError
from swarmscribe.cli.evaluating import read_tasks

from ..strategies import encodings, fewer, joined, line_ends, phrases
from ..support import TSC, git, scratch, skill_file, write
from .commands import sandbox

AGENT = f"""
import json, os, pathlib, subprocess, sys
given = json.load(sys.stdin)
assert (given["task"], given["prompt"]) == (
    os.environ["SWARMSCRIBE_TASK"], os.environ["SWARMSCRIBE_PROMPT"])
if pathlib.Path("left-over").exists() or not pathlib.Path(".git").is_file():
    sys.exit(125)
pathlib.Path("left-over").touch()
if subprocess.call(["git", "switch", "-qc", given["task"][4]]):
    sys.exit(125)
has_it = {TSC[1]!r} in given["prompt"]
print(json.dumps({{"cost_usd": 1 if has_it else 3}}))
sys.exit(not has_it)
"""


@pytest.fixture
def evaluating(repo, name, monkeypatch):
    """The arguments for an evaluation with this script, which is not committed."""
    monkeypatch.chdir(repo)
    write(repo / "tasks.txt", "".join(f"Job {n}; touch $HOME/x `id` 'é\n" for n in range(8)))

    def arguments(script):
        write(repo / "agent.py", script)
        return "eval", name, "--tasks", "tasks.txt", "--command", f"{sys.executable} agent.py"

    return arguments


def is_clean(repo):
    return git(repo, "worktree", "list").count("\n") <= 1 and not (repo / "left-over").exists()


@pytest.mark.parametrize("workers", ["1", "3"])
def test_each_run_gets_its_data_and_a_fresh_worktree(cli, evaluating, repo, library, name, workers):
    found = json.loads(cli(*evaluating(AGENT), "--json", "--apply", "--workers", workers).stdout)
    assert (found["verdict"], found["missing"]) == ("helps", 0)
    assert found["cost_difference_usd"] == {"estimate": -2, "low": -2, "high": -2}
    assert library.get(name).status == "proven"
    assert len(git(repo, "branch").splitlines()) == 1
    assert is_clean(repo)


@fewer(10)
@given(phrases, st.sampled_from(["&&", "||", "|", ";", ">", ">>", "<", "2>&1"]), phrases)
def test_a_shell_operator_is_refused_by_name(before, operator, after):
    with sandbox() as box:
        tasks, command = write(box.repo / "tasks", "One"), f"true {before} {operator} {after}"
        said = box.cli("eval", box.learn(*TSC), "--tasks", tasks, "--command", command, exit_code=1)
    assert f"no shell is used, so {operator} would" in said.stderr


def test_a_committed_export_of_the_entry_is_in_neither_arm(cli, evaluating, library, repo, name):
    library.export(repo / ".claude/skills", statuses=["trial"])
    git(repo, "add", ".claude")
    git(repo, "commit", "--message", "Export")
    script = f"import os; raise SystemExit(125 * os.path.exists('.claude/skills/{name}'))"
    assert "Missing pairs: 0" in cli(*evaluating(script), "--rounds", "1").stdout


def test_the_worktree_of_a_killed_evaluation_is_removed(cli, evaluating, repo, tmp_path):
    git(repo, "worktree", "add", "--detach", tmp_path / "swarmscribe-eval-old/tree")
    write(tmp_path / "swarmscribe-eval-old/lock", "")
    cli(*evaluating(""), "--rounds", "1")
    assert is_clean(repo)


def test_a_timeout_is_a_failure(cli, evaluating):
    output = cli(*evaluating("import time; time.sleep(60)"), "--timeout", "0.05", "--rounds", "1")
    assert "undecided. Of 8 pairs" in output.stdout


def test_a_command_that_always_crashes_is_an_error(cli, evaluating):
    output = cli(*evaluating("print('no key'); raise SystemExit(125)"), exit_code=1)
    assert "code 125: no key" in output.stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_nothing_behind_and_it_resumes(
    cli, evaluating, root, repo, tmp_path, number
):
    mark = tmp_path / "runs"
    script = f"""
import os, time
with open({str(mark)!r}, "a") as file:
    print(os.getpid(), file=file)
if len(open({str(mark)!r}).readlines()) in (5, 6):
    time.sleep(60)
"""
    arguments = [*evaluating(script), "--rounds", "1", "--workers", "2"]
    place = {"SWARMSCRIBE_HOME": str(root), "SWARMSCRIBE_FINGERPRINT": "fp"}
    write(mark, "")
    with subprocess.Popen(
        [sys.executable, "-m", "swarmscribe", *arguments], env=os.environ | place
    ) as process:
        while len(mark.read_text().split()) < 6 and process.poll() is None:
            time.sleep(0.05)
        time.sleep(0.5)
        process.send_signal(number)
    assert process.returncode == 1
    assert is_clean(repo)
    for pid in mark.read_text().split():
        with pytest.raises(ProcessLookupError):
            os.kill(int(pid), 0)
    assert "Runs: 16. Missing pairs: 0." in cli(*arguments).stdout
    assert len(mark.read_text().split()) <= 18


def tasks_in(file, text):
    with scratch() as folder:
        return read_tasks(write(folder / file, text))


@given(
    st.lists(joined(["[bug] One", "Two", "é"], " ", min_size=1), min_size=1),
    line_ends,
    encodings,
    st.data(),
)
def test_tasks_are_read_back_from_every_form_of_file(tasks, end, encoding, data):
    key = data.draw(st.sampled_from(["task", "Task", "text", "prompt"]))
    objects = [{key: task, "id": 1} for task in tasks]
    mixed = [data.draw(st.sampled_from(forms)) for forms in zip(tasks, objects, strict=True)]
    for file, lines in (
        ("a.txt", [f"  {task} {end}" for task in tasks]),
        ("tasks", json.dumps(mixed, indent=1).splitlines()),
        ("a.json", [json.dumps(mixed)]),
        ("a.jsonl", [json.dumps(item) + end for item in mixed]),
        ("tasks", map(json.dumps, objects)),
    ):
        assert tasks_in(file, end.join(lines).encode(encoding)) == tasks


@given(
    st.lists(phrases),
    st.sampled_from([{"id": 2}, {"task": 1}, " ", None, "a\0", "x" * 100_001]),
    st.lists(phrases),
)
def test_the_place_of_a_bad_task_is_named(before, bad, after):
    items = [*before, bad, *after]
    for unit, text in (("item", json.dumps(items)), ("line", "\n".join(map(json.dumps, items)))):
        with pytest.raises(FormatError, match=f"^{unit} {len(before) + 1} of"):
            tasks_in("a.json", text)


@pytest.mark.parametrize(("text", "cause"), [("\n", "no tasks"), ('["a",', "not valid JSON")])
def test_a_bad_file_of_tasks_is_refused(text, cause):
    with pytest.raises(FormatError, match=cause):
        tasks_in("tasks", text)


def test_a_shared_folder_does_not_brief_the_run_without_the_entry(cli, evaluating, repo, library):
    write(repo / "swarmscribe.toml", 'shared-folder = "lessons"')
    library.sync("lessons")
    skill_file(repo / "lessons", "rebuild", TSC[0], TSC[1])  # A teammate wrote it too.
    git(repo, "add", "swarmscribe.toml", "lessons")
    git(repo, "commit", "--message", "Share the lessons")
    script = f"""
import os, pathlib, subprocess, swarmscribe, sys
told = os.environ["SWARMSCRIBE_PROMPT"] + swarmscribe.Library().brief({TSC[0]!r}, inline=True).text
told += subprocess.check_output(["git", "diff"], text=True)
sys.exit(125 if len(os.listdir("lessons")) > 1 else {TSC[1]!r} not in told)
"""
    found = json.loads(cli(*evaluating(script), "--json").stdout)
    assert (found["verdict"], found["effect"]["estimate"]) == ("helps", 1)
