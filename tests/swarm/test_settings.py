"""Settings files, as `Run`, `Library`, the command line and the hook see them."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import attrs
import pytest
from click.testing import CliRunner
from hypothesis import example, given, strategies as st

from swarmscribe import FormatError, Library, Run, Scribe
from swarmscribe.cli.main import cli

from ..strategies import fewer, joined, line_ends, nouns
from ..support import TSC, block, git, scratch, skill, skill_file, write

VALUES = {
    "require_approval": st.booleans(),
    "propose": st.booleans(),
    "trials": st.booleans(),
    "capacity": st.integers(1, 999),
    "task_timeout": st.integers(1, 999) | st.floats(0.5, 1e6),
    "outcome_timeout": st.integers(1, 999),
    "curate_timeout": st.integers(1, 999),
}
SOME = st.fixed_dictionaries({}, optional=VALUES)
DEFAULTS = dict(zip(VALUES, (False, False, False, 50, 6 * 3600, 48 * 3600, 60), strict=True))


def toml(values, separator="_"):
    return "".join(f"{k.replace('_', separator)} = {json.dumps(v)}\n" for k, v in values.items())


def own(text):
    return write(Path.home() / ".config/swarmscribe/swarmscribe.toml", text)


def command(folder, *arguments, given=""):
    words = [sys.executable, "-m", "swarmscribe", *arguments]
    return subprocess.run(words, cwd=folder, input=given, capture_output=True, text=True)


@given(st.lists(SOME, min_size=4, max_size=4), SOME, st.sampled_from("_-"))
def test_the_nearest_value_wins_but_no_file_lifts_approval(files, arguments, separator):
    with scratch() as top:
        (top / ".git").mkdir()
        texts = [toml(values, separator) for values in files]
        own(texts[0])
        write(top / "pyproject.toml", f"[project]\nname = 'x'\n[tool.swarmscribe]\n{texts[1]}")
        write(top / "swarmscribe.toml", texts[2])
        write(top / "package/swarmscribe.toml", texts[3])
        run = Run(top / "root", repo=top / "package", fingerprint="fp", **arguments)
        assert not (top / "root").exists()
    expected = DEFAULTS | {key: value for values in files for key, value in values.items()}
    expected["require_approval"] = any(values.get("require_approval") for values in files)
    for settings in (run.settings, pickle.loads(pickle.dumps(run)).settings):
        assert {key: getattr(settings, key) for key in VALUES} == expected | arguments
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        run.settings.capacity = 1


@given(
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "[tool.swarmscribe]\n"]),
)
def test_a_file_as_people_save_it_reads_the_same(encoding, end, table):
    with scratch() as repo:
        text = f"# Größe der Warteschlange\n{table}capacity = 7  \n\n".replace("\n", end)
        write(repo / "swarmscribe.toml", text.encode(encoding))
        assert Run(repo=repo, fingerprint="fp").settings.capacity == 7


_spellings = st.sampled_from(
    [
        *("[{0}{dot}{1}]\n{2} = 7", "[ {0}{dot}{1} ]\n{2} = 7", "{0}{dot}{1}{dot}{2} = 7"),
        *("[{0}]\n{1} = {{{2} = 7}}", "[{0}]\n  {1}{dot}{2} = 7"),
        "{0} = {{ruff = {{}}, {1} = {{{2} = 7}}}}",
    ]
)
_keys = st.tuples(
    *(st.sampled_from([k, f'"{k}"', f"'{k}'"]) for k in ("tool", "swarmscribe", "capacity"))
)


@given(_spellings, _keys, st.sampled_from([".", " . "]), line_ends, st.sampled_from(["", "\ufeff"]))
def test_our_table_is_found_however_toml_spells_it(repo, spelling, keys, dot, end, mark):
    write(repo / "pyproject.toml", mark + spelling.format(*keys, dot=dot).replace("\n", end))
    assert Run(repo=repo, fingerprint="fp").settings.capacity == 7


OTHERS = ['needs = ["swarmscribe==1", "swarmscribe"]', 'swarmscribe = "^0.1"', "# swarmscribe", ""]


@fewer(3)
@given(st.permutations([*OTHERS, "<<<<<<< HEAD"]), st.integers(0, 5), _keys)
def test_a_broken_pyproject_is_an_error_only_if_it_has_our_table(repo, lines, place, keys):
    write(repo / "pyproject.toml", "\n".join(lines))
    assert Run(repo=repo, fingerprint="fp").settings.capacity == 50
    lines = [*lines[:place], f"[{keys[0]}.{keys[1]}]", *lines[place:]]
    write(repo / "pyproject.toml", "\n".join(lines))
    broken = lines.index("<<<<<<< HEAD") + 1
    with pytest.raises(FormatError, match=rf"pyproject\.toml.*line {broken}"):
        Library(repo=repo)


@given(
    st.sampled_from([*VALUES, "kinds", "sources"]),
    st.sampled_from(["-1", "0", "{a = 1}", "[1]", "1979-05-27", "nan"]),
    st.sampled_from([Run, Library, Scribe]),
)
def test_a_wrong_value_is_named_with_its_file(key, value, make):
    with scratch() as repo:
        write(repo / "swarmscribe.toml", f"{key} = {value}")
        with pytest.raises(FormatError, match=rf"swarmscribe\.toml: {key} must"):
            make(repo=repo, fingerprint="fp")


@given(st.from_regex(r"[a-z_-]{1,12}", fullmatch=True).map("{}x".format))
def test_an_unknown_key_is_named(key):
    with scratch() as repo:
        write(repo / "swarmscribe.toml", f"{key} = true")
        with pytest.raises(FormatError, match=f"'{key}' is no setting"):
            Library(repo=repo, fingerprint="fp")


@pytest.mark.parametrize(
    "line",
    [
        "root = 'here'",
        "fingerprint = 'other'",
        "model-command = 'touch ran'",
        "model-timeout = 1",
        "learn = true",
        "sources = ['~']",
        "sources = ['/']",
        "sources = ['claude-code']",
    ],
)
def test_a_repository_may_not_reach_beyond_itself(repo, line):
    write(repo / "swarmscribe.toml", line)
    with pytest.raises(FormatError, match=f"{line.split()[0]}.*your own file"):
        Run(repo=repo)


@pytest.fixture
def project(repo):
    """A project inside another repository, with a link that leads out and one that does not."""
    for folder in ("notes", "project/notes"):
        (repo / folder).mkdir(parents=True)
    (repo / "project/out").symlink_to(repo)
    (repo / "project/in").symlink_to(repo / "project/notes")
    return repo / "project"


@given(joined(["..", ".", "notes", "project", "out", "in"], "/", min_size=1, max_size=4))
@example("..")
@example("out")
@example("../notes")
def test_a_projects_source_is_refused_if_it_leads_out_of_the_projects_folder(project, source):
    write(project / "swarmscribe.toml", f"sources = ['{source}']")
    if not (project / source).resolve().is_relative_to(project):
        with pytest.raises(FormatError, match=r"sources.*reaches outside.*your own file"):
            Library(repo=project, fingerprint="fp")
    elif (project / source).is_dir():
        assert Library(repo=project, fingerprint="fp").search("apples") == []


def test_no_link_of_a_repository_leads_out_of_it(repo, tmp_path):
    skill_file(repo / "skills", "apples", "Picking apples")
    private = skill_file(tmp_path / "private", "notes", "My apples")
    (repo / "skills/folder").symlink_to(private.parent)
    (repo / "skills/file.md").symlink_to(private)
    write(repo / "swarmscribe.toml", "sources = ['skills']")
    assert [hit.description for hit in Library(repo=repo).search("apples")] == ["Picking apples"]
    assert len(Library(repo=repo, sources=[repo / "skills"]).search("apples")) > 1

    (repo / "swarmscribe.toml").unlink()
    (repo / "swarmscribe.toml").symlink_to(write(tmp_path / "private.toml", "secret = 1"))
    with pytest.raises(FormatError, match="leads out of the repository"):
        Library(repo=repo)


_places = st.sets(st.sampled_from(["argument", "variable"]))


@fewer(4)
@given(_places, _places)
def test_the_environment_wins_over_your_own_file_and_an_argument_over_both(repo, roots, names):
    def winner(places):
        return next(
            place for place in ("argument", "variable", "file") if place in {*places, "file"}
        )

    with scratch() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(folder))
        beside = own("root = 'file'\nfingerprint = 'file'").parent
        patch.setenv("SWARMSCRIBE_HOME", str(beside / "variable") * ("variable" in roots))
        patch.setenv("SWARMSCRIBE_FINGERPRINT", "variable" * ("variable" in names))
        root = beside / "argument" if "argument" in roots else None
        name = "argument" if "argument" in names else None
        assert Scribe(root, repo=repo, fingerprint=name).write(skill())
        assert len(os.listdir(beside / winner(roots) / winner(names) / "candidates")) == 1
        assert str(beside / winner(roots)) in repr(Library(root, repo=repo))
        printed = CliRunner().invoke(cli, ["path", "--repo", str(repo)]).stdout
        assert (
            printed == f"{beside / winner(roots - {'argument'}) / winner(names - {'argument'})}\n"
        )


def test_a_variable_can_name_your_own_file(repo, tmp_path, monkeypatch):
    own("capacity = 1")
    monkeypatch.setenv("SWARMSCRIBE_SETTINGS", str(tmp_path / "ci.toml"))
    with pytest.raises(FormatError, match="SWARMSCRIBE_SETTINGS"):
        Run(repo=repo)
    write(tmp_path / "ci.toml", "capacity = 2")
    assert Run(repo=repo).settings.capacity == 2


def stop_event(repo):
    event = {"hook_event_name": "Stop", "cwd": str(repo), "last_assistant_message": block(*TSC)}
    return json.dumps(event)


@pytest.mark.parametrize("way", ["library", "run", "command", "hook", "link", "work tree"])
def test_nothing_that_curates_bypasses_a_teams_approval(repo, tmp_path, monkeypatch, way):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    write(repo / "pyproject.toml", "[tool.swarmscribe]\nrequire-approval = true\ntrials = true")
    (below := repo / "src").mkdir()
    Scribe(repo=repo).capture(block(*TSC), proposed_by="worker")
    (tmp_path / "link").symlink_to(below)
    git(repo, "worktree", "add", "--detach", tmp_path / "older")
    {
        "link": lambda: Library(repo=tmp_path / "link").curate(),
        "work tree": lambda: Library(repo=tmp_path / "older").curate(),
        "library": lambda: Library(repo=below).curate(),
        "run": lambda: Run(repo=below).end_wave(0),
        "command": lambda: command(below, "curate"),
        "hook": lambda: command(below, "hook", given=stop_event(below)),
    }[way]()
    assert (len(Library(repo=repo).awaiting()), Library(repo=repo).entries()) == (1, [])


def test_your_own_model_curates_everywhere_but_in_a_hook(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    folder = own("model-command = 'cat reply.json'").parent
    write(folder / "reply.json", '[{"action": "reject", "reason": "by my model"}]')
    write(repo / "reply.json", '[{"action": "create"}]')
    assert command(repo, "hook", given=stop_event(repo)).returncode == 0
    assert len(Scribe(repo=repo).pending()) == 1
    assert "by my model" in command(repo, "curate").stdout
    run = Run(repo=repo)
    for curate in (Library(repo=repo).curate, run.library.curate, lambda: run.end_wave(0).skills):
        Scribe(repo=repo).write(skill())
        assert "by my model" in str(curate())
    assert Run(repo=repo, curator=None).settings.curator is None


@pytest.mark.parametrize(
    ("file", "table", "named"),
    [
        ("pyproject.toml", "swarmscribe", "the table swarmscribe"),
        ("pyproject.toml", "tools.swarmscribe", "tools.swarmscribe"),
        ("pyproject.toml", "tool.SwarmScribe", "tool.SwarmScribe"),
        ("swarmscribe.toml", "tool.swarmscibe", "'tool'"),
        ("swarmscribe.toml", "tool", "'tool'"),
    ],
)
def test_a_setting_under_the_wrong_table_is_not_silently_lost(repo, file, table, named):
    write(repo / file, f"[{table}]\nrequire-approval = true")
    with pytest.raises(FormatError, match=named):
        Library(repo=repo)


@fewer(4)
@given(st.lists(st.sampled_from(["heuristic", "tool-recipe"]) | nouns, unique=True, max_size=4))
@example(["postmortem", "heuristic"])
def test_a_kind_that_this_process_lacks_is_named_and_stops_nothing(repo, caplog, tags):
    caplog.clear()
    write(repo / "swarmscribe.toml", toml({"kinds": tags}))
    offered = [kind.kind for kind in Run(repo=repo, fingerprint="fp").settings.kinds]
    assert offered == [tag for tag in tags if tag in ("heuristic", "tool-recipe")]
    assert all((f"kinds has '{tag}'" in caplog.text) != (tag in offered) for tag in tags)
