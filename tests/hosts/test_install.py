"""On temporary folders. No coding client is launched."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from itertools import pairwise
from pathlib import Path

import pytest
import skills_ref
from hypothesis import example, given, strategies as st

from swarmscribe.hosts import edits, install, installed, shells
from swarmscribe.hosts.clients import HOSTS
from swarmscribe.hosts.environment import VARIABLES
from swarmscribe.recall.sources import PACKAGED, PACKAGED_NAMES

from ..strategies import fewer, joined, json_values, line_ends, nouns
from ..support import TOKEN, TSC, files_under, write

OWN_HOOK = {"matcher": "Edit", "hooks": [{"type": "command", "command": "fmt é"}]}
OWN = {
    ".claude/settings.json": {"env": {"KEY": TOKEN}, "hooks": {"Stop": [OWN_HOOK]}},
    ".mcp.json": {"mcpServers": {"own": {"command": "x"}}},
    ".codex/hooks.json": {"hooks": {"Stop": [OWN_HOOK]}},
    ".gemini/settings.json": {"hooks": {"AfterTool": [OWN_HOOK]}, "mcpServers": {"own": {}}},
    ".github/hooks/swarmscribe.json": {"version": 1, "hooks": {"agentStop": [{"bash": "fmt"}]}},
    ".github/mcp.json": {"mcpServers": {"own": {"command": "x"}}},
    "opencode.json": {"instructions": ["RULES.md"], "skills": {"paths": ["mine"]}, "model": "m"},
}
hosts = st.sampled_from(list(HOSTS))
marks = st.sampled_from(["", "\ufeff"])


def emptied(repo):
    """Hypothesis gives all the examples of a test the same repository."""
    for path in set(repo.iterdir()) - {repo / ".git"}:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    return repo


def with_stop_hook(repo, hook):
    settings = {"hooks": {"Stop": [{"hooks": [hook]}]}}
    return write(repo / ".claude/settings.json", json.dumps(settings))


@pytest.mark.parametrize("host", HOSTS)
@fewer(15)
@given(
    st.sets(st.sampled_from(list(OWN))),
    st.dictionaries(nouns, json_values, max_size=2),
    st.sampled_from([2, 4, "\t"]),
    marks,
    line_ends,
)
@example(set(OWN), {}, "\t", "\ufeff", "\r\n")
def test_install_repeats_without_change_and_uninstall_gives_back_what_was_there(
    command, repo, host, existing, more, indent, mark, end
):
    emptied(repo)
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
        ("copilot", "COPILOT_HOME", ""),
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
    write(repo / ".github/workflows/ci.yml", "")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    before, said = files_under(repo), command("install")
    for text in (
        "Found codex",
        ".codex/hooks.json",
        "would stop",
        "found: gemini, opencode, copilot",
    ):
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


comments = joined(['// "x": {},\n', "/* a, } */", " "], max_size=2)
commented = st.lists(comments, min_size=4, max_size=4).map(
    lambda gaps: '// Mine.\n{}{{\n  "a"{}: [1{}]{}\n}}\n'.format(*gaps)
)


@fewer(10)
@given(commented, line_ends)
@example(COMMENTED, "\n")
@example(COMMENTED, "\r\n")
def test_geminis_comments_are_kept(command, repo, text, end):
    path = write(repo / ".gemini/settings.json", text.replace("\n", end))
    before = path.read_bytes()
    command("install", "gemini")
    settings = json.loads(edits.plain(path.read_text()))
    assert [hook["timeout"] for hook in settings["hooks"]["BeforeAgent"][0]["hooks"]] == [30_000]
    assert len(installed.hooks("gemini", repo)) == 5
    command("uninstall", "gemini")
    assert path.read_bytes() == before


def test_a_comment_stays_when_the_object_that_held_it_goes(command, repo):
    path = write(repo / ".gemini/settings.json", '{"mcpServers": {\n// "x": {}\n}}')
    command("install", "gemini")
    command("uninstall", "gemini")
    assert '// "x": {}' in path.read_text()
    assert json.loads(edits.plain(path.read_text())) == {}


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


TOML_SETTINGS = [
    "# Mine, for swarmscribe.\n",
    "\n",
    'model   =  "é\\u00e9"  # The best.\n',
    "limit = nan\n",
    "features.a = true\n",
    "\tfeatures . 'b' = 0x1F\n",
    'mcp_servers.dotted.command = "x"\n',
    "inline = {b=1,  a = { c = [ ] }}\n",
    "grid = [\n  [1], # One.\n]\n",
    "notes = '''\n[mcp_servers.swarmscribe]\n# No comment.\n'''\n",
]
TOML_TABLES = [
    '[mcp_servers.own]\ncommand = "x"\n',
    "# About it.\n[tui]\ntheme = 'dark'\n\n",
    '\n  [ projects."/a/swarmscribe" ] # Trusted.\n  trust_level = "trusted"\n',
    "[[hooks.Stop]]\na = 1\n[[hooks.SessionEnd]]\n[[hooks.Stop]]\na = 2\n",
    "[[skills.config]]\na = 1\n",
    "[[skills.config]]\na = 2\n",
]
OUR_TABLES = [
    '[mcp_servers.swarmscribe]\ncommand = "swarmscribe" # pipx\nargs = ARGS # Keep.\n',
    "  [ mcp_servers . 'swarmscribe' ]\n  args=ARGS\n\n  # Mine.\n  command='swarmscribe'\n",
    '[mcp_servers.swarmscribe]\ncommand = "swarmscribe"\nargs = ARGS\nrequired = true\n'
    "[mcp_servers.swarmscribe.env]\nA = '1'\n",
]
OUR_SETTINGS = [
    'mcp_servers.swarmscribe = { command = "swarmscribe", args = ARGS }\n',
    'mcp_servers.swarmscribe.command = "swarmscribe"\nmcp_servers.swarmscribe.args = ARGS\n',
]
toml_parts = st.tuples(
    st.lists(st.sampled_from(TOML_SETTINGS), unique=True),
    st.lists(st.sampled_from(TOML_TABLES), unique=True),
)
toml_texts = toml_parts.map(lambda parts: "".join(parts[0] + parts[1])).filter(str.strip)


def edit_codex(repo, *options):
    """Install with these options of the server or, with none, uninstall, in config.toml alone."""
    wanted = install.Commands(["hook"], ["swarmscribe", *options], False) if options else None
    path = repo / ".codex/config.toml"
    for edit in install.plan("codex", repo, wanted, user=False):
        if edit.path == path:
            edit.apply(repo)
    return path.read_bytes().decode() if path.exists() else ""


@fewer(2)
@given(toml_texts, marks, line_ends, st.booleans(), st.text(max_size=5))
@example("a = 1\r\nb = 2\n", "", "\n", False, "\x7f")
def test_codexs_configuration_is_only_added_to_and_comes_back_byte_for_byte(
    repo, text, mark, end, lacks_last_line_end, word
):
    text = mark + (text.rstrip() if lacks_last_line_end else text).replace("\n", end)
    write(repo / ".codex/config.toml", text)
    installed = edit_codex(repo, "mcp", word)
    assert installed.startswith(text)
    assert end not in text or "\n" not in installed.removeprefix(text).replace(end, "")
    server = tomllib.loads(installed.removeprefix(mark))["mcp_servers"]["swarmscribe"]
    assert (server["args"], "SWARMSCRIBE_HOME" in server["env_vars"]) == (["mcp", word], True)
    assert edit_codex(repo) == text


@fewer(2)
@given(toml_parts, st.sampled_from(OUR_TABLES + OUR_SETTINGS), st.integers(0, 3), line_ends)
@example(([], TOML_TABLES), OUR_TABLES[2], 1, "\r\n")
def test_of_codexs_configuration_only_our_server_is_upgraded_or_removed(
    repo, parts, ours, place, end
):
    settings, tables = ["a = 1\n", *parts[0]], [*parts[1], "[last]\n"]
    if ours in OUR_SETTINGS:  # Among values of several lines, this form may be refused instead.
        settings = [setting for setting in settings if setting.count("\n") == 1]
    (tables if ours in OUR_TABLES else settings).insert(min(place, len(parts[1])), ours)
    text, ours = ("".join(part).replace("\n", end) for part in (settings + tables, ours))
    write(repo / ".codex/config.toml", text.replace("ARGS", f'[{end}"mcp",{end}]'))
    upgraded = edit_codex(repo, "mcp", "--trials")
    assert tomllib.loads(upgraded)["mcp_servers"]["swarmscribe"]["env_vars"] == list(VARIABLES)
    upgraded = re.sub(r", ?env_vars = \[.*?\] ?}", " }", upgraded)
    upgraded = re.sub(rf"(?m)^[ .\w]*env_vars = \[.*?\]{end}", "", upgraded)
    assert upgraded == text.replace("ARGS", '["mcp", "--trials"]')
    assert edit_codex(repo) == text.replace(ours, "")


UNSAFE_TOML = [
    "broken = ",
    "a = 1\na = 2",
    "mcp_servers = 1",
    "mcp_servers = { own = {} }",
    'mcp_servers.swarmscribe.command = "other"',
    'mcp_servers.swarmscribe.args = ["swarmscribe", "mcp"]',
    'mcp_servers.swarmscribe = { command = "swarmscribe", args = ["mcp"] }\nb = [\n[1]]',
]
unsafe_configurations = st.builds(
    lambda line, text: (".codex/config.toml", f"{line}\n{text}"),
    st.sampled_from(UNSAFE_TOML),
    toml_texts,
)
truncated_settings = st.builds(
    lambda name, cut: (name, json.dumps(OWN[name])[:-cut]),
    st.sampled_from([".claude/settings.json", ".mcp.json", ".codex/hooks.json"]),
    st.integers(1, 30),
)


@fewer(4)
@given(unsafe_configurations | truncated_settings)
@example((".codex/config.toml", "mcp_servers = { own = {} }"))
@example((".codex/config.toml", '[mcp_servers.swarmscribe]\nargs = ["swarmscribe", "mcp"]'))
@example((".codex/config.toml", '[mcp_servers.swarmscribe]\ncommand = "other"'))
@example((".claude/settings.json", "{ // Mine\n}"))
@example((".claude/settings.json", "[]"))
@example((".claude/settings.json", '{"a": 1, "a": 2}'))
@example((".claude/settings.json", '{"a": 1e999}'))
@example((".claude/settings.json", '{"hooks": []}'))
@example((".claude/settings.json", '{"hooks": {"Stop": "x"}}'))
@example((".claude/settings.json", "{}".encode("utf-16")))
@example((".mcp.json", '{"mcpServers": {"swarmscribe": {"command": "other"}}}'))
@example((".claude/skills/precise-edits/SKILL.md", "Mine."))
def test_a_file_that_cannot_be_rewritten_safely_is_named_and_stops_all_of_it(command, repo, file):
    name, text = file
    write(emptied(repo) / name, text)
    before, host = files_under(repo), "codex" if "codex" in name else "claude-code"
    assert name in command("install", host, exit_code=1)
    assert files_under(repo) == before


@st.composite
def programs(draw):
    """A command as a user types it, and its words."""
    path = draw(joined(["C:", "\\", "/", "a b", "#1", "é"], min_size=1, max_size=4)) + "x"
    typed = draw(st.sampled_from([f'"{path}"', f"'{path}'", path.replace(" ", "\\ ")]))
    if draw(st.booleans()):
        return f"{typed} -m swarmscribe", [path, "-m", "swarmscribe"]
    return f"{typed}/swarmscribe", [f"{path}/swarmscribe"]


@fewer(10)
@given(programs())
@example((r"C:\Users\me\Scripts\swarmscribe.exe", [r"C:\Users\me\Scripts\swarmscribe.exe"]))
@example((r'"C:\A b\python.exe" -m swarmscribe', [r"C:\A b\python.exe", "-m", "swarmscribe"]))
@example((r"\\host\share\swarmscribe", [r"\\host\share\swarmscribe"]))
@example((r"/my\ tools/#1/swarmscribe", ["/my tools/#1/swarmscribe"]))
@example(("uvx swarmscribe@0.1.0", ["uvx", "swarmscribe@0.1.0"]))
def test_a_program_keeps_its_backslashes_and_is_known_again(command, repo, typed):
    program, words = typed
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
    [line] = {hook.line for hook in installed.hooks(host, repo)}
    assert subprocess.run(line, shell=True, capture_output=True).returncode == 0


def test_a_hook_that_is_a_command_with_args_is_ours_too(command, repo, tmp_path):
    root = write(tmp_path / "our root/format.json", '{"format": 99}').parent
    hook = {"command": sys.executable, "args": ["-m", "swarmscribe", "hook", "--root", str(root)]}
    path = with_stop_hook(repo, hook)
    assert "format version 99" in command("doctor", "--json", exit_code=1)
    command("install", "claude-code", "--learn")
    [[hook]] = [group["hooks"] for group in json.loads(path.read_text())["hooks"]["Stop"]]
    assert hook["args"][-2:] == ["hook", "--learn"]
    command("uninstall", "claude-code")
    assert not path.exists()


@fewer(15)
@given(hosts, st.integers(0, 7), st.integers(0, 200))
@example("claude-code", 0, 0)
def test_a_file_of_ours_that_was_edited_stops_install_and_outlasts_uninstall(
    command, repo, host, which, place
):
    emptied(repo)
    command("install", host)
    ours = sorted(path for path in repo.rglob("*") if path.suffix in (".md", ".js"))
    path = ours[which % len(ours)]
    write(path, path.read_text()[:place] + "Mine." + path.read_text()[place:])
    assert "has been edited" in command("install", host, exit_code=1)
    command("uninstall", host)
    folder = repo / HOSTS[host].folder
    assert [folder / name for name in files_under(folder)] == [path]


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


@fewer(15)
@given(st.permutations(["make", "swarmscribe hook"]), st.sampled_from([" && ", "; ", "|", " || "]))
@example(["make", "swarmscribe hook"], " && ")
def test_a_line_that_runs_our_hook_and_something_else_is_kept(command, repo, parts, operator):
    path = with_stop_hook(repo, {"type": "command", "command": operator.join(parts)})
    own = json.loads(path.read_text())
    command("install", "claude-code")
    assert path.read_text().count(" hook") == 9
    command("uninstall", "claude-code")
    assert json.loads(path.read_text()) == own


def test_a_programs_home_is_expanded_and_a_variable_is_refused(command, repo):
    assert "variable" in command("install", "codex", "--program", "$BIN/swarmscribe", exit_code=2)
    assert "/hooks" in command("install", "codex", "--program", "~/bin/swarmscribe")
    assert installed.hooks("codex", repo)[0].line == f"{Path.home()}/bin/swarmscribe hook"


@fewer(10)
@given(joined(["A=1 ", "B= ", "C='/a b' ", 'D="$HOME/c d"/e ', "E='a;b' "], min_size=1))
@example("A=1 SWARMSCRIBE_HOME='/a b' ")
def test_an_upgrade_keeps_the_variables_before_the_hook(command, repo, variables):
    with_stop_hook(repo, {"command": f"{variables}swarmscribe hook"})
    said = command("install", "claude-code", "--program", "swarmscribe", "--polling", "gh run")
    line = f"{variables}swarmscribe hook '--polling=gh run'"
    assert installed.hooks("claude-code", repo)[0].line == line
    assert f"Check it: {line}" in said


@fewer(20)
@given(st.lists(hosts, min_size=2, unique=True))
@example(["codex", "claude-code"])
@example(["claude-code", "codex"])
def test_skills_that_hosts_share_go_with_the_last_of_them(command, repo, order):
    (emptied(repo) / "skills").mkdir()
    for host in order:
        (folder := repo / HOSTS[host].folder).mkdir()
        (folder / "skills").symlink_to("../skills")
        command("install", host)
    for host in order:
        assert len(files_under(repo / "skills")) == len(PACKAGED_NAMES)
        command("uninstall", host)
    assert files_under(repo / "skills") == {}


@pytest.mark.parametrize("host", HOSTS)
def test_the_installed_servers_are_read_back(command, repo, host):
    assert installed.servers(host, repo) == []
    command("install", host, "--user", "--program", "/a/swarmscribe")
    command("install", host, "--trials", "--program", "uv run swarmscribe")
    project, user = installed.servers(host, repo)
    assert (project.words, user.words) == (
        ["uv", "run", "swarmscribe", "mcp", "--trials"],
        ["/a/swarmscribe", "mcp"],
    )
    assert (repo in project.path.parents, Path.home() in user.path.parents) == (True, True)


@pytest.mark.parametrize("first", ["claude-code", "copilot"])
@pytest.mark.parametrize("step", [1, -1])
def test_the_server_that_two_hosts_share_goes_with_the_last_of_them(command, repo, first, step):
    both = ["claude-code", "copilot"]
    for host in both[::step]:
        command("install", host)
    both.remove(first)
    command("uninstall", first)
    assert len(installed.servers(both[0], repo)) == 1
    command("uninstall", both[0])
    assert [path.name for path in repo.iterdir()] == [".git"]


def test_a_program_that_copilot_would_replace_is_refused(command):
    assert "pipx" in command(
        "install", "copilot", "--program", "python -m swarmscribe", exit_code=2
    )


def test_another_hook_that_rewrites_copilots_prompts_is_named(command, repo):
    assert "rewrites prompts" not in command("install", "copilot")
    write(repo / ".github/hooks/own.json", '{"hooks": {"userPromptTransformed": [{"bash": "x"}]}}')
    assert "own.json rewrites prompts" in command("install", "copilot")


# The environment


def allowed(repo):
    settings = json.loads((repo / ".gemini/settings.json").read_text())
    return settings["security"]["environmentVariableRedaction"]["allowed"]


def redaction(folder, **lists):
    settings = {"security": {"environmentVariableRedaction": lists}}
    return write(folder / ".gemini/settings.json", json.dumps(settings, indent=2) + "\n")


def test_every_variable_of_libpq_that_bears_on_the_connection_is_passed_on():
    options = pytest.importorskip("psycopg").pq.Conninfo.get_defaults()
    names = {option.envvar.decode() for option in options if option.envvar}
    assert names - set(VARIABLES) <= {"PGAPPNAME", "PGCLIENTENCODING", "PGSSLCOMPRESSION"}


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("url", ["postgresql://me:hunter2@db/x", "postgres://db?password=hunter2"])
def test_no_variables_value_is_written_and_the_user_is_told(command, repo, monkeypatch, host, url):
    monkeypatch.setenv("SWARMSCRIBE_HOME", url)
    monkeypatch.setenv("PGPASSWORD", "hunter2")
    said = command("install", host)
    assert "does not hold the value of SWARMSCRIBE_HOME" in said
    assert "hunter2" not in said + str(files_under(repo))
    assert ("opencode service restart" in said) == (host == "opencode")
    if host == "gemini":
        assert {"PGPASSWORD", "SWARMSCRIBE_HOME"}.isdisjoint(allowed(repo))
        assert all(text in said for text in ("hook alone", "hooks migrate", "hides PGPASSWORD"))


@pytest.mark.parametrize("host", HOSTS)
def test_the_variables_folder_is_kept_for_a_host_that_may_lose_it(command, repo, monkeypatch, host):
    def roots(*options):
        said = command("install", host, *options)
        found = {installed.read(hook.line, repo).root for hook in installed.hooks(host, repo)}
        words = installed.servers(host, repo)[0].words
        return {*found, dict(pairwise(words)).get("--root")}, "is kept as --root" in said

    monkeypatch.setenv("SWARMSCRIBE_HOME", " ~/our lessons\n")
    is_kept = host in ("gemini", "opencode")
    assert roots() == ({str(Path.home() / "our lessons") if is_kept else None}, is_kept)
    assert not is_kept or f"install {host}` would change 0 files" in command("install")
    assert roots("--root", repo / "other") == ({str(repo / "other")}, False)
    assert roots("--program", "swarmscribe") == ({None}, False)


@pytest.mark.parametrize("own", [{}, {"MINE": "1"}, {"SWARMSCRIBE_HOME": "$OURS"}])
def test_geminis_hook_names_the_variable_unless_it_has_a_root(command, repo, monkeypatch, own):
    monkeypatch.delenv("SWARMSCRIBE_HOME")
    hook = {"command": "swarmscribe hook", "env": own}
    settings = {"hooks": {"AfterTool": [{"hooks": [hook]}]}}
    path = write(repo / ".gemini/settings.json", json.dumps(settings))
    for options, ours in ([], {"SWARMSCRIBE_HOME": "${SWARMSCRIBE_HOME}"}), (["--root", "a"], {}):
        command("install", "gemini", *options)
        [hook] = installed.all_hooks(json.loads(path.read_text())["hooks"]["AfterTool"])
        assert hook.get("env", {}) == ours | own


@fewer(6)
@given(st.lists(st.sampled_from(["MINE", "PGHOST", "PGPASSWORD", "SWARMSCRIBE_HOME"]), min_size=1))
def test_geminis_allowed_variables_come_back_as_they_were(command, repo, names):
    path = redaction(repo, allowed=names, blocked=["pguser"])
    before = path.read_text()
    command("install", "gemini")
    assert allowed(repo)[: len(names)] == names
    left_out = set(VARIABLES) - set(allowed(repo)[len(names) :])
    assert left_out == {"SWARMSCRIBE_HOME", "PGPASSWORD", "PGUSER"}
    command("uninstall", "gemini")
    assert path.read_text() == before


def test_the_users_allowed_variables_that_a_project_would_replace_are_named(command):
    redaction(Path.home(), allowed=["MINE", "PGHOST"])
    assert "replace yours. Add MINE." in command("install", "gemini")


def test_codexs_server_keeps_the_variables_that_the_user_passes_on(repo):
    ours = 'command = "swarmscribe"\nargs = ["mcp"]\nenv_vars = ["MINE", "PGHOST"]\n'
    write(repo / ".codex/config.toml", f"[mcp_servers.swarmscribe]\n{ours}")
    names = tomllib.loads(edit_codex(repo, "mcp"))["mcp_servers"]["swarmscribe"]["env_vars"]
    assert (names[0], sorted(names[1:])) == ("MINE", sorted(VARIABLES))


def test_a_path_that_a_host_may_expand_is_named(command, tmp_path):
    assert "for a variable" in command("install", "copilot", "--root", tmp_path / "$HOME")


# Windows. `tests/clients/test_powershell.py` runs these lines.


@given(st.lists(st.text() | joined(["'", "\u2019", "a", " ", "-", "$", "& ", ";"]), min_size=1))
def test_a_line_for_powershell_is_read_back_as_its_words(words):
    line = shells.as_posix(shells.for_powershell(words) + shells.GUARD)
    assert shlex.split(line.removesuffix(shells.GUARD)) == words


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("is_read_on_windows", [True, False])
def test_what_was_installed_on_windows_is_read_upgraded_and_removed(
    command, repo, tmp_path, monkeypatch, host, is_read_on_windows
):
    program, root = write(tmp_path / "Tom's & $b/swarmscribe.exe", ""), tmp_path / "it's $x; y"
    monkeypatch.setattr(shells, "ON_WINDOWS", True)
    for more in ([], ["--learn"]):
        said = command("install", host, "--program", f'"{tmp_path}/swarmscribe"', *more)
        assert "its own way" not in said
    words = [str(program), "hook", "--root", str(root)]
    wanted = install.Commands(words, ["swarmscribe", "mcp"], has_launcher=True)
    for edit in install.plan(host, repo, wanted, user=False):
        edit.apply(repo)
    monkeypatch.setattr(shells, "ON_WINDOWS", is_read_on_windows)
    found = installed.hooks(host, repo)
    assert len(found) == len({hook.event for hook in found})
    assert {installed.read(hook.line, repo) for hook in found} == {(str(program), str(root), None)}
    command("uninstall", host)
    assert [path.name for path in repo.iterdir()] == [".git"]


@pytest.mark.parametrize("host", HOSTS)
def test_a_teams_files_are_the_same_on_every_system(command, monkeypatch, host):
    command("install", host, "--learn", "--program", "uv run swarmscribe")
    monkeypatch.setattr(shells, "ON_WINDOWS", True)
    assert "Nothing to" in command("install", host, "--learn", "--program", "uv run swarmscribe")


def test_a_line_with_powershells_variables_is_kept_and_its_root_is_not_guessed(command, repo):
    line = "$env:SWARMSCRIBE_HOME = 'D:/lessons'; & 'swarmscribe' hook"
    with_stop_hook(repo, {"command": line})
    assert "its own way" in command("install", "claude-code")
    with pytest.raises(ValueError, match="PowerShell"):
        installed.read(line, repo)


def test_with_no_history_install_shows_no_command_to_learn_from_it(command):
    assert "no history" in command("install", "codex").splitlines()[-1]
