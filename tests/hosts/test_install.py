"""On temporary folders. No coding client is launched."""

import json
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import skills_ref
from hypothesis import example, given, strategies as st

from swarmscribe.hosts import edits, install
from swarmscribe.recall.sources import PACKAGED, PACKAGED_NAMES

from ..strategies import fewer, json_values, line_ends, nouns
from ..support import TOKEN, TSC, files_under, write

OWN_HOOK = {"matcher": "Edit", "hooks": [{"type": "command", "command": "fmt é"}]}
OWN = {
    ".claude/settings.json": {"env": {"KEY": TOKEN}, "hooks": {"Stop": [OWN_HOOK]}},
    ".mcp.json": {"mcpServers": {"own": {"command": "x"}}},
    ".codex/hooks.json": {"hooks": {"Stop": [OWN_HOOK]}},
    ".gemini/settings.json": {"hooks": {"AfterTool": [OWN_HOOK]}, "mcpServers": {"own": {}}},
    "opencode.json": {"instructions": ["RULES.md"], "skills": {"paths": ["mine"]}, "model": "m"},
}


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
    for each in install.HOSTS.values():
        shutil.rmtree(repo / each.folder, ignore_errors=True)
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
    command("install", host, "--propose", "--learn", "--trials")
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
        9,
        list(PACKAGED_NAMES),
    )


@pytest.mark.parametrize(
    ("host", "variable", "folder"),
    [
        ("claude-code", "CLAUDE_CONFIG_DIR", ""),
        ("codex", "CODEX_HOME", ""),
        ("gemini", "GEMINI_CLI_HOME", ".gemini"),
        ("opencode", "XDG_CONFIG_HOME", "opencode"),
    ],
)
def test_the_users_own_folder_may_be_moved(command, tmp_path, monkeypatch, host, variable, folder):
    monkeypatch.setenv(variable, str(tmp_path / "moved"))
    command("install", host, "--user")
    assert skills_ref.validate(tmp_path / "moved" / folder / "skills/precise-edits") == []
    assert f"{host}: " in command("doctor", "--json")
    command("uninstall", host, "--user")
    assert files_under(tmp_path / "moved") == files_under(Path.home()) == {}


def test_with_no_host_it_says_what_it_finds_and_changes_nothing(
    command, repo, tmp_path, monkeypatch
):
    write(tmp_path / "bin/codex", "").chmod(0o755)
    write(repo / ".claude/settings.json", "[]")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    before, said = files_under(repo), command("install")
    for text in ("Found codex", ".codex/hooks.json", "would stop", "Not found: gemini, opencode."):
        assert text in said
    assert files_under(repo) == before


COMMENTED = """// Mine.
{
  "theme": "a // b", /* The best. */
  "hooks": {
    "AfterTool": [
      {"hooks": [{"type": "command", "command": "fmt"}]} // Formats.
    ],
  },
}
"""


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_geminis_comments_are_kept(command, repo, end):
    path = write(repo / ".gemini/settings.json", COMMENTED.replace("\n", end))
    before = path.read_bytes()
    command("install", "gemini")
    assert "gemini: " in command("doctor", "--json")
    settings = json.loads(edits.plain(path.read_text()))
    assert [hook["timeout"] for hook in settings["hooks"]["BeforeAgent"][0]["hooks"]] == [30_000]
    command("uninstall", "gemini")
    assert path.read_bytes() == before


@given(json_values, json_values, st.sampled_from([None, 2]))
def test_json_with_comments_can_be_changed_to_any_value(old, new, indent):
    text = f"// Kept.\n{json.dumps({'a': old, 'b': [old, 1]}, indent=indent)[:-1]}, /* Too. */}}"
    wanted = {"b": [new], "a": new, "c": old}
    changed = edits.changed(text, wanted)
    assert json.loads(edits.plain(changed)) == wanted
    assert changed.startswith("// Kept.")
    assert "/* Too. */" in changed


@pytest.mark.parametrize("text", [COMMENTED, "{ broken", '{"skills": ["mine"]}'])
def test_opencodes_configuration_is_left_alone(command, repo, text):
    path = write(repo / "opencode.jsonc", text)
    command("install", "opencode")
    assert path.read_text() == text


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_codexs_configuration_keeps_its_text_and_what_the_user_adds_to_our_server(
    command, repo, end
):
    own = f'# Mine.{end}model = "m"{end}{end}[mcp_servers.own]{end}command = "x"{end}'
    path = write(repo / ".codex/config.toml", own)
    assert "/hooks" in command("install", "codex")
    added = f"required = true{end}[mcp_servers.swarmscribe.env]{end}A = '1'{end}"
    later = f"# About it.{end}[tui]{end}theme = 'dark'{end}"
    write(path, path.read_bytes().decode() + added + later)
    command("install", "codex", "--trials")
    server = tomllib.loads(path.read_text())["mcp_servers"]["swarmscribe"]
    assert (server["args"][-1], server["required"], server["env"]) == ("--trials", True, {"A": "1"})
    command("uninstall", "codex")
    assert path.read_bytes().decode() == own + end + later


@pytest.mark.parametrize(
    "text",
    ["broken = ", "mcp_servers = { own = {} }", '[mcp_servers.swarmscribe]\ncommand = "other"'],
)
def test_a_codex_configuration_that_cannot_take_our_server_stops_all_of_it(command, repo, text):
    write(repo / ".codex/config.toml", text)
    assert "config.toml" in command("install", "codex", exit_code=1)
    assert list(files_under(repo / ".codex")) == ["config.toml"]


@pytest.mark.parametrize(
    ("program", "words"),
    [
        (r"C:\Users\me\Scripts\swarmscribe.exe", [r"C:\Users\me\Scripts\swarmscribe.exe"]),
        (r'"C:\A b\python.exe" -m swarmscribe', [r"C:\A b\python.exe", "-m", "swarmscribe"]),
        (r"\\host\share\swarmscribe", [r"\\host\share\swarmscribe"]),
        (r"/my\ tools/#1/swarmscribe", ["/my tools/#1/swarmscribe"]),
    ],
)
def test_a_program_keeps_its_backslashes_and_is_known_again(command, repo, program, words):
    command("install", "claude-code", "--program", program)
    server = json.loads((repo / ".mcp.json").read_text())["mcpServers"]["swarmscribe"]
    assert [server["command"], *server["args"]] == [*words, "mcp"]
    hooks = json.loads((repo / ".claude/settings.json").read_text())["hooks"]
    assert shlex.split(hooks["Stop"][0]["hooks"][0]["command"])[: len(words)] == words
    assert "Nothing to change." in command("install", "claude-code", "--program", program)
    command("uninstall", "claude-code")
    assert [path.name for path in repo.iterdir()] == [".git"]


@pytest.mark.parametrize(
    ("host", "program"), [("gemini", "/gone/swarmscribe"), ("codex", "ls /gone/swarmscribe")]
)
def test_a_program_that_cannot_start_blocks_no_prompt(command, repo, host, program):
    command("install", host, "--program", program)
    [line] = {hook.line for hook in install.hooks(host, repo)}
    assert subprocess.run(line, shell=True, capture_output=True).returncode == 0


def test_a_hook_that_is_a_command_with_args_is_ours_too(command, repo, tmp_path):
    root = write(tmp_path / "our root/format.json", '{"format": 99}').parent
    hook = {"command": sys.executable, "args": ["-m", "swarmscribe", "hook", "--root", str(root)]}
    path = write(
        repo / ".claude/settings.json", json.dumps({"hooks": {"Stop": [{"hooks": [hook]}]}})
    )
    assert "format version 99" in command("doctor", "--json", exit_code=1)
    command("install", "claude-code", "--learn")
    [[hook]] = [group["hooks"] for group in json.loads(path.read_text())["hooks"]["Stop"]]
    assert hook["args"][-2:] == ["hook", "--learn"]
    command("uninstall", "claude-code")
    assert not path.exists()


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


def test_a_pinned_program_is_known_again_and_a_users_own_line_is_kept(command, repo):
    own = {
        "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "make && swarmscribe hook"}]}]}
    }
    path = write(repo / ".claude/settings.json", json.dumps(own))
    for _ in range(2):
        command("install", "claude-code", "--program", "uvx swarmscribe@0.1.0")
    assert path.read_text().count(" hook") == 9
    command("uninstall", "claude-code")
    assert json.loads(path.read_text()) == own


def test_a_programs_home_is_expanded_and_a_variable_is_refused(command, repo):
    assert "variable" in command("install", "codex", "--program", "$BIN/swarmscribe", exit_code=2)
    command("install", "codex", "--program", "~/bin/swarmscribe")
    assert install.hooks("codex", repo)[0].line == f"{Path.home()}/bin/swarmscribe hook"


def test_an_upgrade_keeps_the_variables_before_the_hook(command, repo):
    own = {"Stop": [{"hooks": [{"command": "A=1 SWARMSCRIBE_HOME='/a b' swarmscribe hook"}]}]}
    write(repo / ".claude/settings.json", json.dumps({"hooks": own}))
    said = command("install", "claude-code", "--program", "swarmscribe", "--polling", "gh run")
    line = "A=1 SWARMSCRIBE_HOME='/a b' swarmscribe hook '--polling=gh run'"
    assert install.hooks("claude-code", repo)[0].line == line
    assert f"Check it: {line}" in said


def test_comments_beside_our_own_settings_stay(command, repo):
    table = (
        '[mcp_servers.swarmscribe]\ncommand = "swarmscribe" # pipx\nargs = [\n"mcp",\n] # Keep.\n'
    )
    codex = write(repo / ".codex/config.toml", table)
    command("install", "codex", "--program", "swarmscribe", "--trials")
    assert codex.read_text() == table.replace('[\n"mcp",\n]', '["mcp", "--trials"]')
    gemini = write(repo / ".gemini/settings.json", '{"mcpServers": {\n// "x": {}\n}}')
    command("install", "gemini")
    command("uninstall", "gemini")
    assert '// "x": {}' in gemini.read_text()
    assert json.loads(edits.plain(gemini.read_text())) == {}


@pytest.mark.parametrize("order", [("codex", "claude-code"), ("claude-code", "codex")])
def test_skills_that_two_hosts_share_go_with_the_last_of_them(command, repo, order):
    for folder in (".claude/skills", ".codex"):
        (repo / folder).mkdir(parents=True)
    (repo / ".codex/skills").symlink_to("../.claude/skills")
    for host in order:
        command("install", host)
    left = []
    for host in order:
        command("uninstall", host)
        left.append(len(list(repo.glob(".claude/skills/*/SKILL.md"))))
    assert left == [6, 0]
