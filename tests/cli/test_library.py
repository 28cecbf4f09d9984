import json
import shlex
import sys

import pytest
from hypothesis import given, strategies as st

from ..strategies import NOUNS, fewer, nouns
from ..support import TSC, block, skill_file, write
from .commands import invoke, sandbox

NAME = "tsc-exits-2-after-dist-cleaned"


subjects = st.lists(nouns, min_size=1, max_size=4, unique=True)


def listed(cli, *arguments):
    return json.loads(cli(*arguments, "--json").stdout)


def test_an_entrys_whole_life(cli, tmp_path):
    cli("capture", input=block(*TSC))
    assert f"promoted {NAME}" in cli("curate", "--dry-run").stdout
    assert cli("list").stdout == "There are no entries.\n"
    cli("curate", "--require-approval")
    assert [row["status"] for row in listed(cli, "list")] == ["awaiting"]
    assert TSC[1] in cli("show", NAME, "--awaiting").stdout
    for command in ("approve", "pin", "quarantine", "restore"):
        cli(command, NAME, "--why", f"to {command}")
    assert "exported=1" in cli("export", tmp_path / "out").stdout
    cli("undo")
    assert NAME in cli("list", "--status", "quarantined").stdout
    assert [row["action"] for row in listed(cli, "log", NAME)] == [
        *("awaiting", "approved", "pinned", "quarantined", "restored", "undone")
    ]
    assert "to pin" in cli("log").stdout
    assert TSC[1] in cli("show", "Z-cli").stdout
    assert "pruned processed" in cli("prune", "--older-than", 0).stdout


@fewer(12)
@given(subjects)
def test_each_entry_is_indexed_found_and_briefed_for_its_own_subject(subjects):
    with sandbox() as box:
        for noun in subjects:
            skill_file(box.root / "fp/canon", f"{noun}-stalls", f"the {noun} build stalls")
        assert box.cli("reindex").stdout == f"Indexed {len(subjects)} entries.\n"
        name = f"{noun}-stalls"
        assert [hit["name"] for hit in box.json("search", "my", noun)] == [name]
        assert name in box.cli("search", "-", input=noun).stdout
        assert box.json("brief", f"the {noun} build stalls")["names"][0] == name
        assert box.cli("brief", far := "unrelated build haiku about autumn").stdout == ""
        assert " False " in box.cli("brief", far, "--explain").stdout


@fewer(10)
@given(subjects, st.sets(nouns, max_size=3))
def test_import_counts_the_good_files_and_names_each_bad_one(good, bad):
    with sandbox() as box:
        for noun in good:
            skill_file(box.repo / "skills", f"good-{noun}", noun, f"Feed the {noun}.")
        for noun in bad:
            write(box.repo / f"skills/{noun}.md", "---\nopen")
        output = box.cli("import", box.repo / "skills").stdout
    assert f"imported={len(good)}" in output
    assert {n for n in NOUNS if f"{n}.md: the frontmatter is never closed" in output} == bad


@fewer(10)
@given(subjects)
def test_only_the_learning_about_a_task_is_printed(subjects):
    with sandbox() as box:
        noun, *others = subjects
        for other in others:
            write(box.repo / f"docs/solutions/{other}.md", f"# Notes\n\nReconnect the {other}.")
        assert box.cli("learnings", noun).stdout == "No relevant learnings found.\n"
        write(box.repo / f"docs/solutions/{noun}.md", f"# Notes\n\nReconnect the {noun}.")
        assert box.cli("learnings", noun).stdout == (
            "## Relevant Learnings (from docs/solutions/)\n\n"
            f"- {noun}.md: [Notes] Reconnect the {noun}.\n"
        )
        assert box.json("learnings", noun)["learningsInjected"] == [f"{noun}.md"]


def test_a_model_command_reads_the_prompt_on_standard_input(cli):
    cli("capture", input=block(*TSC))
    for command in ("no-such-program", "false", ""):
        assert cli("curate", "--model-command", command, exit_code=1).stderr.count("\n") == 1
    code = """import sys; assert "tsbuildinfo" in sys.stdin.read()
print('{"action": "create", "name": "by-model"}')"""
    cli("curate", "--model-command", shlex.join([sys.executable, "-c", code]))
    assert [row["name"] for row in listed(cli, "list")] == ["by-model"]


@pytest.mark.parametrize(
    ("arguments", "exit_code"),
    [
        (["pin", "absent"], 1),
        (["undo"], 1),
        (["import", "/no/such"], 1),
        (["search", "x", "--also", "y"], 1),
        (["show", "../../etc/passwd"], 1),
        (["queue", "--root", __file__], 1),
        (["queue", "--root", "mysql://me:hunter2@localhost/x"], 1),
        (["queue", "--repo", "/no/such/folder"], 1),
        (["queue", "--sample", "many"], 2),
        (["nonsense"], 2),
        (["--nonsense"], 2),
    ],
)
def test_a_users_error_is_one_line(arguments, exit_code, caplog):
    done = invoke(*arguments, exit_code=exit_code)
    assert (done.stdout, done.stderr.count("\n"), caplog.text) == ("", 1, "")
    assert "hunter2" not in done.stderr
