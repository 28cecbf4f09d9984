"""On temporary folders. No coding client is launched."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import skills_ref
from click.testing import CliRunner
from hypothesis import example, given
from hypothesis import strategies as st

from swarmscribe.cli.main import cli
from swarmscribe.hosts import install
from swarmscribe.recall.sources import PACKAGED, PACKAGED_NAMES

from ..strategies import fewer, json_values, line_ends, nouns
from ..support import TOKEN, TSC, files_under, write

OWN_HOOK = {"matcher": "Edit", "hooks": [{"type": "command", "command": "fmt é"}]}
OWN = {
    ".claude/settings.json": {"env": {"KEY": TOKEN}, "hooks": {"Stop": [OWN_HOOK]}},
    ".mcp.json": {"mcpServers": {"own": {"command": "x"}}},
    "opencode.json": {"instructions": ["RULES.md"], "skills": {"paths": ["mine"]}, "model": "m"},
}


@pytest.fixture
def command(repo):
    def invoke(*arguments, exit_code=0):
        result = CliRunner().invoke(
            cli, [*map(str, arguments), "--repo", str(repo)], catch_exceptions=False
        )
        assert result.exit_code == exit_code, result.output
        return result.output

    return invoke


@pytest.mark.parametrize("host", install.HOSTS)
@fewer(15)
@given(
    st.sets(st.sampled_from(list(OWN))),
    st.dictionaries(nouns, json_values, max_size=2),
    st.sampled_from([2, 4, "\t"]),
    st.sampled_from(["", "\ufeff"]),
    line_ends,
)
@example(set(OWN), {}, "\t", "\ufeff", "\r\n")
def test_install_repeats_without_change_and_uninstall_gives_back_what_was_there(
    command, repo, host, existing, more, indent, mark, end
):
    shutil.rmtree(repo / ".claude", ignore_errors=True)
    for name in OWN:
        (repo / name).unlink(missing_ok=True)
    for name in existing:
        text = json.dumps(OWN[name] | more, indent=indent, ensure_ascii=False) + "\n"
        write(repo / name, mark + text.replace("\n", end))
    before = files_under(repo)
    shown = command("install", host, "--dry-run")
    assert ("+name: precise-edits" in shown, TOKEN in shown) == (True, False)
    assert files_under(repo) == before
    command("install", host)
    assert "Nothing to change." in command("install", host)
    command("install", host, "--propose")
    command("uninstall", host)
    assert files_under(repo) == before
    assert existing or [path.name for path in repo.iterdir()] == [".git"]


def test_the_installed_hook_runs_and_canon_is_not_copied(command, repo, root, name, monkeypatch):
    monkeypatch.setenv("SWARMSCRIBE_FINGERPRINT", "fp")
    monkeypatch.setenv("TMPDIR", str(root))
    write(repo / "json.py", "raise SystemExit(2)")
    command("install", "claude-code", "--root", root)
    hooks = json.loads((repo / ".claude/settings.json").read_text())["hooks"]
    event = json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": TSC[0], "cwd": str(repo)})
    line = hooks["UserPromptSubmit"][0]["hooks"][0]["command"]
    assert name in subprocess.check_output(line, shell=True, cwd=repo, input=event, text=True)
    assert (len(hooks), sorted(p.name for p in (repo / ".claude/skills").iterdir())) == (
        5,
        list(PACKAGED_NAMES),
    )


@pytest.mark.parametrize("user", [[], ["--user"]])
def test_opencode_is_pointed_at_files_that_exist(command, repo, user):
    command("install", "opencode", *user)
    config = json.loads(
        ((Path.home() / ".config/opencode" if user else repo) / "opencode.json").read_text()
    )
    assert skills_ref.validate(repo / config["skills"]["paths"][0] / "precise-edits") == []
    assert (repo / config["instructions"][0]).is_file()
    assert config["mcp"]["swarmscribe"]["command"][-1] == "mcp"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *(
            (".claude/settings.json", t)
            for t in ("{ // Mine\n}", "[]", '{"a": 1, "a": 2}', '{"hooks": []}')
        ),
        (".claude/settings.json", '{"hooks": {"Stop": "x"}}'),
        (".claude/settings.json", "{}".encode("utf-16")),
        (".mcp.json", '{"mcpServers": {"swarmscribe": {"command": "other"}}}'),
        (".claude/skills/precise-edits/SKILL.md", "Mine."),
    ],
)
def test_a_file_that_cannot_be_rewritten_safely_stops_all_of_it(command, repo, name, text):
    write(repo / name, text)
    before = files_under(repo)
    assert name in command("install", "claude-code", exit_code=1)
    assert files_under(repo) == before


def test_uninstall_keeps_a_file_that_was_edited(command, repo):
    command("install", "claude-code")
    rules = repo / ".claude/rules/swarmscribe.md"
    rules.write_text(f"Mine.\n{rules.read_text()}")
    command("uninstall", "claude-code")
    assert list(files_under(repo / ".claude")) == ["rules/swarmscribe.md"]


def test_a_missing_packaged_file_is_named(command, repo, tmp_path, monkeypatch):
    monkeypatch.setattr(install, "PACKAGED", tmp_path / "gone")
    assert "gone/pass-the-gates/SKILL.md is missing" in command("install", "opencode", exit_code=1)


@pytest.mark.parametrize(
    ("query", "skill"),
    [
        ("search before scanning", "search-before-scanning"),
        ("when is recall worth it", "when-to-recall"),
        ("how to propose a candidate", "propose-a-candidate"),
        ("edit failed: text to replace not found", "precise-edits"),
        ("I am stuck in a loop", "recover-from-a-loop"),
        ("merge gate", "pass-the-gates"),
    ],
)
def test_our_skills_are_valid_and_found_by_search_but_in_no_briefing(library, query, skill):
    assert skills_ref.validate(PACKAGED / skill) == []
    [hit, *_] = library.search(query)
    assert (hit.name, hit.source) == (f"swarmscribe:skill:{skill}", "swarmscribe")
    assert library.read(hit.name) in (PACKAGED / skill / "SKILL.md").read_text()
    assert (library.brief(query).text, library.search(TSC[0])) == ("", [])


def test_doctor_says_how_to_mend_each_problem(command, repo, root, name, monkeypatch):
    def problems(exit_code, root=root):
        found = json.loads(command("doctor", "--json", "--root", root, exit_code=exit_code))
        assert all(item["mend"] for item in found if item["state"] != "ok")
        return {item["check"] for item in found if item["state"] == "problem"}

    monkeypatch.setenv("SWARMSCRIBE_FINGERPRINT", "fp")
    command("install", "claude-code")
    assert problems(0) == set()
    command("install", "claude-code", "--program", "/gone/swarmscribe")
    write(root / "fp/index-v1.sqlite", "junk" * 99)
    assert problems(1) == {"hooks", "index"}
    monkeypatch.setenv("PATH", "")
    assert {"root", "git"} <= problems(1, root / "format.json")


def test_doctor_checks_the_root_that_the_hooks_use(command, tmp_path):
    command("install", "claude-code", "--root", tmp_path / "our root")
    write(tmp_path / "our root/format.json", '{"format": 99}')
    assert "format version 99" in command("doctor", "--json", exit_code=1)
    assert "format version" not in command("doctor", "--json", "--root", tmp_path / "other")


def test_a_pinned_program_is_known_again_and_a_users_own_line_is_kept(command, repo):
    own = {
        "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "make && swarmscribe hook"}]}]}
    }
    path = write(repo / ".claude/settings.json", json.dumps(own))
    for _ in range(2):
        command("install", "claude-code", "--program", "uvx swarmscribe@0.1.0")
    assert path.read_text().count(" hook") == 5
    command("uninstall", "claude-code")
    assert json.loads(path.read_text()) == own
