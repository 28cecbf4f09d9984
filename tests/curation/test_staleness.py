"""Lessons that name a file or a target which a checkout lacks."""

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import Library, Run

from ..observing import MISSING, play, shell, traceback
from ..strategies import nouns
from ..support import git, scratch, skill_file, write
from .libraries import FEW, taught
from .test_keeping_clean import concerns

FILES = {
    "scripts/gen.py": "print('generated')\n",
    "Makefile": "CC := gcc\n.PHONY: lint\nlint docs: deps\n\truff check\n",
    "package.json": '{"scripts": {"build:css": "sass"}}',
    "web/package.json": '{"scripts": {"build:css": "sass"}}',
    "noxfile.py": "@nox.session(name='type-check')\ndef types(session): ...\n",
    "bootstrap": "",
    "dist/app.js": "",
    ".gitignore": "*.db\n",
}
LESSONS = [
    ("Run `python scripts/gen.py`.", "scripts/gen.py", None),
    ("Run .\\scripts\\gen.py first.", "scripts/gen.py", None),
    ("Call gen.py once.", "scripts/gen.py", None),
    ("Run make -j4 docs first.", "Makefile", "lint:\n"),
    ("Run `npm run build:css`.", "package.json", '{"scripts": {}}'),
    ("Run `cd web && pnpm build:css`.", "web/package.json", "{}"),
    ("Run `./bootstrap` once.", "bootstrap", None),
    ("Run `python $ROOT/scripts/gen.py`.", "scripts/gen.py", None),
    ("Run `nox -s type-check-3.12`.", "noxfile.py", "def tests(session): ...\n"),
    ("Run `nox -s type-check`.", "noxfile.py", "def tests(session): ...\n"),
]


@pytest.fixture(autouse=True)
def project(repo):
    for name, text in FILES.items():
        write(repo / name, text)
    commit(repo)
    write(repo / "local.db", "")


def commit(repo):
    git(repo, "add", "--all")
    git(repo, "commit", "--message", "Change")


def change(file, text):
    file.unlink() if text is None else write(file, text)


def is_given(run):
    [advice] = play(run, [shell("pytest", traceback(), error=True)], text="Another matter")
    given = {
        bool(run.library.brief(MISSING).names),
        bool(advice.names),
        run.task("Another matter", agent="a").tools[0](MISSING).startswith("- modulenotfound"),
    }
    assert len(given) == 1
    return given.pop()


@pytest.mark.parametrize(("body", "file", "text"), LESSONS)
def test_a_lesson_is_withheld_while_what_it_names_is_missing(learn, run, repo, body, file, text):
    name = learn(MISSING, body).name
    assert is_given(run)
    change(repo / file, text)
    assert not is_given(run)
    assert file in concerns(run.library)[name]
    assert run.library.get(name).status == "trial"
    git(repo, "restore", ".")
    assert (is_given(run), concerns(run.library)) == (True, {})


@pytest.mark.parametrize(
    "body",
    [
        "Look at dist/app.js and local.db, then run `make never` and tools/other.py.",
        "scripts/gen.py no longer works, so use `python -m gen`.",
        "Install the package to make docs build again.",
    ],
)
def test_products_strangers_verbs_and_what_a_lesson_warns_of_do_not_count(learn, run, repo, body):
    learn(MISSING, body)
    for name in ("dist/app.js", "local.db", "scripts/gen.py", "Makefile"):
        (repo / name).unlink()
    assert is_given(run)


@FEW
@given(
    st.lists(nouns | st.sampled_from(["lint", "lint-all", "all"]), max_size=3),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "mk/*.mk"]),
)
@example(["all", "lint"], "\r\n", "")
@example(["all", "lint"], "\r", "")
@example(["lint"], "\n", "mk/*.mk")
@example(["lint"], "\n", "$(wildcard mk/*.mk)")
def test_a_target_is_found_in_an_included_file_and_with_any_line_ends(repo, targets, end, included):
    with scratch() as root:
        run = Run(root, repo=repo, fingerprint="fp")
        write(repo / "Makefile", FILES["Makefile"])
        taught(run, (MISSING, "Run `make lint`."))
        rules = "".join(f"{target}:{end}" for target in targets)
        write(repo / "mk/checks.mk", rules)
        write(repo / "Makefile", f"include {included}\n" if included else rules)
        assert is_given(run) == ("lint" in targets)


def test_each_work_tree_is_asked_for_itself(learn, library, repo, root, tmp_path):
    learn(MISSING, LESSONS[0][0])
    git(repo, "worktree", "add", tmp_path / "other", "HEAD~1")
    assert not Library(root, repo=tmp_path / "other", fingerprint="fp").brief(MISSING).names
    assert library.brief(MISSING).names


def test_a_stale_entry_leaves_its_place_to_the_next(learn, library, repo):
    learn(MISSING, LESSONS[0][0])
    other = learn(f"{MISSING} in a new work tree", "Set PYTHONPATH=src.").name
    (repo / "scripts/gen.py").unlink()
    assert library.brief(MISSING, limit=1).names == (other,)


def test_gits_new_name_is_given_and_an_edit_to_it_ends_the_matter(learn, run, repo, root):
    name = learn(MISSING, LESSONS[0][0]).name
    git(repo, "mv", "scripts", "bin")
    assert "renamed to bin/gen.py" in concerns(run.library)[name]
    commit(repo)
    git(repo, "mv", "bin", "tools")
    commit(repo)
    assert "renamed to tools/gen.py" in concerns(run.library)[name]
    file = root / "fp/canon" / name / "SKILL.md"
    write(file, file.read_text().replace("python scripts/", "python tools/"))
    assert (concerns(run.library), is_given(run)) == ({}, True)


def test_a_person_may_keep_a_stale_entry(learn, run, repo):
    name = learn(MISSING, LESSONS[0][0]).name
    (repo / "scripts/gen.py").unlink()
    run.library.approve(name)
    assert (run.library.tidy().changes, is_given(run)) == ((), True)


@pytest.mark.parametrize(("body", "file", "text"), LESSONS[:5])
def test_tidy_finds_what_went_before_anything_was_noted(run, repo, root, body, file, text):
    trial = "metadata:\n  swarmscribe-status: trial\n"
    skill_file(root / "fp/canon", "modulenotfound", f'"{MISSING}"', body, trial)
    (repo / "web/package.json").unlink()
    change(repo / file, text)
    commit(repo)
    assert is_given(run)
    assert run.library.tidy().counts == {"noted": 1}
    assert not is_given(run)


@pytest.mark.parametrize("how", ["before the lesson", "into .gitignore"])
def test_tidy_does_not_need_a_file_that_went(learn, run, repo, how):
    git(repo, "rm", "--quiet", "scripts/gen.py")
    write(repo / ".gitignore", "gen.py\n" * (how == "into .gitignore"))
    with pytest.MonkeyPatch.context() as patch:
        if how == "before the lesson":
            patch.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
        commit(repo)
    learn(MISSING, LESSONS[0][0])
    assert (run.library.tidy().changes, is_given(run)) == ((), True)


def test_a_stale_entry_takes_in_only_a_repeat_that_is_stale_too(learn, run, repo):
    stale = "Set PYTHONPATH=src, as scripts/gen.py does."
    learn(MISSING, stale)
    (repo / "scripts/gen.py").unlink()
    assert learn(MISSING, stale).action == "corroborated"
    assert learn(MISSING, "Set PYTHONPATH=src.").action == "promoted"
    assert (run.library.tidy().changes, is_given(run)) == ((), True)
