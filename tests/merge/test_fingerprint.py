import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import SwarmscribeError
from swarmscribe.merge import Settings, diff_fingerprint

from ..strategies import fewer
from ..support import git, write

LINES = "".join(f"line {n}\n" for n in range(30))


def commit(repo, change):
    for name, content in change.items():
        if content is None:
            (repo / name).unlink()
        elif isinstance(content, int):
            (repo / name).chmod(content)
        else:
            write(repo / name, content)
    git(repo, "add", "--all")
    git(repo, "commit", "--quiet", "--allow-empty", "--message", "Change")


@pytest.fixture
def of(repo):
    commit(repo, {"a": LINES, "b": "b\n", "bin": b"\0one\ntwo\n"})
    git(repo, "branch", "base")

    def of(change, **options):
        git(repo, "checkout", "--quiet", "--detach", "base")
        commit(repo, change)
        return diff_fingerprint(repo, "base", "HEAD", **options)

    return of


def test_every_real_difference_counts(of):
    changes = [
        *({}, {"b": "b\nx\n"}, {"b": "b\nx \n"}, {"b": "b\nx"}, {"b": "b\nx\r\n"}, {"b": "x\n"}),
        *({"b": "b\nx\ny\n"}, {"b": "b\ny\nx\n"}, {"a": LINES + "x\n"}, {"b": 0o755}, {"b": None}),
        *({"a": None, "c": LINES}, {"a": None, "d é\n": LINES}, {"e": ""}, {"b": "b\n++ x\n"}),
        *(
            {"b": "b\n++ y\n"},
            {"bin": b"\0one\nx\ntwo\n"},
            {"bin": b"\0one\ntwo\nx\n"},
            {"b": b"b\n\xff\n"},
        ),
        *({".legion-2/a": "x"}, {"sub/.legion/a": "x"}, {".legion": "a file"}),
    ]
    assert len(set(map(of, changes))) == len(changes)


@fewer(15)
@given(
    st.sets(st.sampled_from(["a", "b.md", "sub/é c"]), min_size=1),
    st.sampled_from([".legion", "./notes", "a b/c/"]),
)
@example({"a"}, "./notes")
def test_the_two_folders_do_not_count(of, names, folder):
    ours = {f"{top}/{name}": "x" for top in (folder, "docs/solutions") for name in names}
    assert of({"b": "c\n"} | ours, settings=Settings(handoff_folder=folder)) == of({"b": "c\n"})


@pytest.mark.parametrize("name", ["a", "renamed"])
def test_context_and_line_numbers_do_not_count(of, repo, name):
    before = of({"a": None, name: LINES.replace("line 20", "twenty")})
    branch = git(repo, "rev-parse", "HEAD").strip()
    of({"a": "new\n" + LINES.replace("line 18", "eighteen")})
    git(repo, "branch", "--force", "base")
    assert diff_fingerprint(repo, "base", branch) == before
    git(repo, "rebase", "--quiet", "base", branch)
    assert diff_fingerprint(repo, "base", "HEAD") == before


def test_the_users_configuration_does_not_count(of, repo, monkeypatch):
    before = of({"a": None, "sub/é": LINES.replace("line 2\n", "two\n"), "b": "c\n"})
    for setting in (
        *("diff.renames=false", "diff.noprefix=true", "diff.context=9", "diff.external=false"),
        *(
            "diff.algorithm=patience",
            "color.ui=always",
            "core.quotePath=false",
            "diff.relative=true",
        ),
        *("diff.x.textconv=true", "diff.renameLimit=1", "core.abbrev=5", "core.bigFileThreshold=1"),
    ):
        git(repo, "config", *setting.split("="))
    write(repo / ".git/info/attributes", "b -diff\nsub/* diff=x\n")
    monkeypatch.setenv("GIT_DIFF_OPTS", "-u9")
    monkeypatch.setenv("GIT_LITERAL_PATHSPECS", "1")
    assert diff_fingerprint(repo / "sub", "base", "HEAD") == before


@pytest.mark.parametrize("base", ["absent", "--output=x", "orphan", ""])
def test_a_failure_is_an_error(of, repo, base):
    git(repo, "branch", "orphan", git(repo, "commit-tree", "-m", "Alone", "HEAD^{tree}").strip())
    with pytest.raises(SwarmscribeError):
        diff_fingerprint(repo, base, "HEAD")


@pytest.mark.parametrize("ours_first", [True, False])
def test_two_functions_added_at_one_place_keep_the_fingerprint(of, repo, ours_first):
    start, ours, theirs = (f"\n\n@route\ndef {name}():\n    return 1\n" for name in "abc")
    of({"app.py": start})
    git(repo, "branch", "--force", "base")
    before = of({"app.py": start + ours})
    of({"app.py": start + theirs})
    git(repo, "branch", "--force", "base")
    assert of({"app.py": start + (ours + theirs if ours_first else theirs + ours)}) == before
