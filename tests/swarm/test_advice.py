import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import Advice, Run, Status
from swarmscribe.recall.advice import MAX_CHARACTERS, ON_ERROR
from swarmscribe.recall.briefing import HOW_TO_CORRECT
from swarmscribe.reflex import Level, Reflex

from ..observing import MISSING, advice_counts, loaded, observe, play, shell, traceback
from ..strategies import fewer, nouns
from ..support import scratch, skill, skill_file
from .runs import carried, fresh
from .test_never_raises import ANYTHING

LESSON = (MISSING, "Set PYTHONPATH=src.")
FAILURE = shell("pytest", traceback(), error=True)
NO_JQ = "bash: line 2: jq: command not found"
REFORMAT = "1 file would be reformatted, 38 files already formatted"
ATTRIBUTE = 'a.py:3: error: "str" has no attribute "lenght"  [attr-defined]'
NO_FOLDER = "cannot access 'build/assets': No such file or directory"


@pytest.fixture
def name(learn):
    return learn(*LESSON).name


@pytest.fixture
def imported(library, tmp_path):
    def imported(name, description="A skill", body="Do it.", more=""):
        library.import_from(skill_file(tmp_path / "skills", name, description, body, more))

    return imported


def test_lessons_reach_their_errors_and_no_others(run):
    assert advice_counts(run, loaded("lessons")) == (14, 14, 0, 20)


def test_advice_quotes_the_lesson_itself(run, name):
    passing, failing = play(run, [shell("ls", "a.py"), FAILURE])
    assert (passing.text, passing.names, passing.signal.level) == ("", (), Level.OK)
    assert str(failing).splitlines() == [
        *("", "", f"{ON_ERROR} {HOW_TO_CORRECT}"),
        f"- {name} (unproven note): {MISSING}",
        "  > Set PYTHONPATH=src.",
    ]


@pytest.fixture
def names(learn, name):
    """By error, the name of its lesson."""
    return {MISSING: name, NO_JQ: learn("jq is missing", "Use yq.").name}


_steps = st.tuples(
    st.sampled_from([MISSING, NO_JQ, "blocked", "compaction", "pickle", "export"]),
    st.sampled_from(["", "helper", "other"]),
)


@fewer(2)
@given(st.lists(_steps, min_size=3, max_size=12))
@example([(MISSING, "helper"), (MISSING, "helper"), (MISSING, "other")])
@example([("blocked", ""), (MISSING, ""), ("pickle", ""), (MISSING, "")])
@example([(NO_JQ, ""), (NO_JQ, "helper"), ("compaction", ""), (NO_JQ, "helper"), (NO_JQ, "")])
def test_each_agent_of_a_task_is_told_a_lesson_once_between_compactions(root, repo, names, steps):
    run, told = Run(root, repo=repo, fingerprint="fp", learn=True), set()
    task = run.task("", agent="a")
    for number, (step, who) in enumerate(steps):
        observed = partial(task.observe, "shell", f"make t{number}", error=True, subagent=who)
        if step in names:
            assert observed(step).names == (() if (who, step) in told else (names[step],))
            told.add((who, step))
        elif step == "blocked":
            assert observed(MISSING, blocked=True).names == ()
        elif step == "compaction":
            task.advise_again(who)
            told -= {(who, error) for error in names}
        else:
            task = carried(run, task, step)


_modules = nouns | st.sampled_from(["numpy", "celery", "pandas"])


@pytest.mark.parametrize(
    "trigger",
    [
        "ModuleNotFoundError: No module named '{}'",
        "tests can't import {} in a new worktree",
        "The {} package is missing in CI",
    ],
)
@fewer(20)
@given(st.lists(_modules, min_size=2, max_size=2, unique=True))
@example(["shop", "reportlab"])
def test_a_lesson_on_a_missing_module_fits_that_error_and_no_other(trigger, modules):
    def advised(error):
        return play(run, [shell("pytest", traceback(error), error=True)])[0].names

    module, other = modules
    with fresh((trigger.format(module), "Use the src layout."), trials=False) as (run, name):
        assert advised(MISSING.replace("shop", module)) == (name,)
        assert not advised(MISSING.replace("shop", other))
        assert not advised("AssertionError: assert 3 == 4")
        if trigger.startswith("Module"):  # A lesson that quotes its error is held to that.
            assert not advised(MISSING.replace("shop", f"{module}.basket"))
            assert not advised(f"AttributeError: module '{module}' has no attribute 'total'")


@pytest.mark.parametrize(
    "error",
    [
        "listen tcp :{}: bind: address already in use",
        "listen EADDRINUSE: address already in use :::{}",
        "connect ECONNREFUSED 127.0.0.1:{}",
    ],
)
@pytest.mark.parametrize(("port", "other", "fits"), [(5432, 6379, False), (3001, 3002, True)])
def test_a_port_counts_only_if_it_names_a_service(run, learn, error, port, other, fits):
    name = learn(error.format(port), "Run make services.").name
    calls = [shell("make", f"Error: {error.format(n)}", error=True) for n in (port, other)]
    assert [play(run, [call])[0].names for call in calls] == [(name,), (name,) * fits]


@pytest.mark.parametrize(
    ("trigger", "output", "fits"),
    [
        ("golangci-lint reports errcheck", "a.go:3:9: Error value is not checked (errcheck)", True),
        ("F401 `os` imported but unused", "F401 [*] `re` imported but unused\n --> b.py:1:8", True),
        ("F401 `os` imported but unused", "b.py:1:8: F841 `os` is assigned but unused", False),
        ("eslint: no-unused-vars", "a.js\n  4:7  error  'a' is never read  no-unused-vars", True),
        ("Deploying to production", "Error: Invalid webpack config (production)", False),
        ('"pb2" has no attribute "Cart" [attr-defined]', ATTRIBUTE, False),
        ("ruff fails with D103", "a.py:1:1: D103 Missing docstring in public function", True),
        (
            "no-explicit-any",
            "  1:7  error  Unexpected any  @typescript-eslint/no-explicit-any",
            True,
        ),
        ("pnpm fails with ERR_PNPM_OUTDATED_LOCKFILE", " ERR_PNPM_OUTDATED_LOCKFILE  Stale", True),
        ("npm error code ERESOLVE", "npm error code ERESOLVE\nnpm error Found: a@1", True),
        ("fatal: invalid reference: feat/cart", "fatal: invalid reference: fix/tax", True),
        ("1 file would be reformatted", REFORMAT, True),
        ("an unused import", "a.go:3:6: func total is unused (unused)", False),
        (
            'Command "vitest" not found',
            ' ERR_PNPM_EXEC_FIRST_FAIL  Command "vitest" not found',
            True,
        ),
        ("hint: See PEP 668 for the details.", "\nhint: See PEP 668 for the details.", True),
        (REFORMAT, "2 files would be reformatted, 37 files already formatted", True),
        (REFORMAT, "39 files already formatted\nerror: the subject needs a type", False),
        (NO_FOLDER, "ls: cannot access 'build/assets': No such file or directory", True),
        (NO_FOLDER, "E   AssertionError: 'build/assets' not found in ['dist']", False),
        (NO_FOLDER, "AssertionError: expected build/assets to be a directory of 3 files", False),
    ],
)
def test_what_an_error_behind_a_pipe_fits(run, learn, trigger, output, fits):
    name = learn(trigger, "Run make tidy, since build/assets is missing.").name
    assert play(run, [shell("make check 2>&1 | tail -5", output)])[0].names == (name,) * fits


@pytest.mark.parametrize(
    "fix",
    [
        *("\n\n## How to solve it\n\nCall {}.", "The fix is to call {}.", "Fix: call {}."),
        "\n\nAttempted fix: a restart.\n\n" + "More. " * 300 + "\n\nFix: call {}.",
        "Just run `{}`.",
    ],
    ids=lambda fix: fix.strip()[:20],
)
@fewer(20)
@given(st.integers(0, 100), st.integers(0, 120))  # The body stays within a candidate's limit.
@example(0, 150)
def test_advice_has_the_fix_for_this_error_wherever_a_long_lesson_puts_it(fix, before, between):
    other = "Intro.\n\n" * before + "## Slow builds\n\nFix: call make other."
    body = f"{other}\n\n{MISSING}\n\n{'Some background. ' * between}{fix.format('make dev')}"
    with fresh((MISSING, body), trials=False) as (run, _):
        assert "make dev" in play(run, [FAILURE])[0].text


def test_an_imported_guide_is_quoted_from_the_part_about_the_error(run, imported):
    imported("python", body="Intro.\n\n" * 400 + f"For `{MISSING}`, set PYTHONPATH.\n")
    assert "set PYTHONPATH" in play(run, [FAILURE])[0].text


def test_both_errors_of_one_script_are_advised(run, names):
    script = "cd api\njq .a a.json\npython - <<'E'\nimport shop\nE\necho rc=$?"
    [advice] = play(run, [shell(script, f"{NO_JQ}\n{traceback()}rc=1")])
    assert set(advice.names) == set(names.values())


@pytest.mark.parametrize(
    "quote",
    [
        "It stops with:\n\n```\n$ make\n{}\n```",
        "```text\n{}\n```",
        "- It prints\n  ```console\n  {}\n  ```",
        "The log has `{}` at its end.",
        "> {}",
        "```shell-session\n{}\n```",
        "| Error | Cause |\n|---|---|\n| {} | Old tools |",
    ],
)
@pytest.mark.parametrize(
    "line",
    [
        "npm ERR! Error: EACCES: permission denied, mkdir '/opt/node/lib'",
        "E: Unable to locate package libfoo-dev",
        "src/a.ts(3,9): error TS2307: Cannot find module 'zod'.",
        "bash: protoc: command not found",
    ],
)
def test_an_error_that_a_long_body_quotes_is_advised(run, learn, quote, line):
    body = f"{quote.format(line)}\n\n{'Some background. ' * 150}\n\n**Fix:** Run make tools."
    name = learn("Working on the build hosts", body).name
    [advice] = play(run, [shell("make", line, error=True)])
    assert advice.names == (name,)
    assert "Run make tools." in advice.text


def test_the_output_decides_where_the_host_cannot(run, name):
    def is_advised(command, error):
        return bool(play(run, [shell(command, traceback(), error)])[0].names)

    assert is_advised("pytest", None)
    assert is_advised("pytest | tail", False)
    assert not is_advised("cat ci.log", None)
    assert not is_advised("cat ci.log | tail", False)


@fewer(4)
@given(st.lists(st.sampled_from(["fails", "passes", "blocked"]), max_size=8), st.booleans())
@example(["fails"] * 2, False)
@example(["fails"] * 3, True)
@example(["blocked"], False)
def test_a_task_signals_as_a_bare_reflex_would_also_when_the_store_is_broken(endings, is_broken):
    def shown(watcher, ending):
        output = "1 passed" if ending == "passes" else traceback()
        how = {"error": ending != "passes", "blocked": ending == "blocked"}
        return watcher.observe("shell", {"command": "pytest"}, output, **how)

    with scratch() as folder:
        if is_broken:
            (folder / "root").write_text("A file, where a folder should be.")
        run = Run(folder / "root", repo=folder, fingerprint="fp", learn=True)
        task, bare = run.task("", agent="a"), Reflex()
        for ending in endings:
            advice = shown(task, ending)
            assert (advice.names, advice.signal.level) == ((), shown(bare, ending).level)
            assert advice.signal.message in advice.text
        assert shown(task.reflex, "fails").level is shown(bare, "fails").level


@given(st.lists(st.text(min_size=1, max_size=3000).filter(str.strip), min_size=1, max_size=4))
def test_advice_is_a_short_quotation_of_at_most_two_entries(bodies):
    with scratch() as folder:
        run = Run(folder / "root", repo=folder)
        for number, body in enumerate(bodies):
            run.scribe.write(skill(trigger=MISSING, body=f"Use --way-{number}.\n{body * 30}"))
        run.library.curate()
        [advice] = play(run, [FAILURE])
    assert len(advice.names) == min(2, len(bodies))
    assert len(advice.text) <= MAX_CHARACTERS + 2
    labels = [line for line in advice.text.splitlines()[3:] if not line.startswith(("  >", "  ("))]
    assert [label.split()[1] for label in labels] == list(advice.names)


def test_quarantine_and_approval_are_obeyed(run, root, repo, library, name):
    library.quarantine(name)
    strict = Run(root, repo=repo, fingerprint="fp", require_approval=True)
    strict.scribe.write(skill(trigger=MISSING, body="Run `make develop` in the root."))
    [waiting] = strict.library.curate().changes
    assert play(run, [FAILURE])[0].names == ()
    library.approve(waiting.name)
    assert play(run, [FAILURE])[0].names == (waiting.name,)


_tools = st.sampled_from(["docker", "shell", "git"])


@fewer(6)
@given(st.sets(_tools, min_size=1), st.none() | st.sets(_tools))
@example({"docker"}, {"shell"})
@example({"docker"}, {"docker"})
def test_a_lesson_is_advised_only_to_an_agent_that_has_its_tools(required, tools):
    with scratch() as root:
        more = f"required_tools: [{', '.join(required)}]\n"
        run = Run(root, repo=root, fingerprint="fp")
        run.library.import_from(skill_file(root / "skills", "box", f'"{MISSING}"', more=more))
        [advice] = play(run, [FAILURE], tools=tools)
    assert advice.names == ("box",) * (tools is None or required <= tools)


def test_advice_that_harms_is_retired(trial_run, library, name):
    for number in range(80):
        with trial_run.task("Other work", agent="a", id=str(number)) as task:
            task.finish("", passed=not observe(task, FAILURE).names)
    trial_run.end_wave(0)
    assert library.get(name).status is Status.QUARANTINED


@pytest.fixture
def migrations(imported):
    imported("migrations", body="Never edit one.", more="paths: ['db/migrations/**/*.sql']\n")


_touches = st.tuples(
    st.sampled_from(["Edit", "write_file", "shell", "Read"]),
    st.sampled_from(["db/migrations", "./db/migrations", "/elsewhere/db/migrations/old", "db"]),
    st.sampled_from(["0001.sql", "0002.sql", "notes.md"]),
)


@fewer(2)
@given(st.lists(_touches, min_size=1, max_size=4))
@example([("Read", "db/migrations", "0001.sql"), ("Edit", "db", "0001.sql")])
@example([("Edit", "db/migrations", "0001.sql")] * 2)
@example([("write_file", "/elsewhere/db/migrations/old", "0002.sql")])
@example([("shell", "./db/migrations", "0001.sql")])
def test_the_first_edit_of_a_matching_file_is_advised(run, migrations, touches):
    task, is_told = run.task("", agent="a"), False
    for tool, folder, file in touches:
        key = {"shell": "command", "write_file": "path"}.get(tool, "file_path")
        args = {key: "sed -i 's/a/b/' " * (tool == "shell") + f"{folder}/{file}"}
        matches = tool != "Read" and "migrations" in folder and file.endswith(".sql")
        assert ("Never edit one." in task.observe(tool, args, "ok").text) == (
            matches and not is_told
        )
        is_told |= matches


def test_parallel_calls_get_an_entry_once(run, name):
    task, barrier = run.task("", agent="a"), threading.Barrier(8)
    with ThreadPoolExecutor(8) as pool:
        advice = pool.map(lambda _: (barrier.wait(), observe(task, FAILURE))[1], range(8))
    assert [name for one in advice for name in one.names] == [name]


@given(ANYTHING, ANYTHING, ANYTHING, ANYTHING, ANYTHING)
def test_observe_never_raises(tool, args, result, error, blocked):
    with scratch() as folder, Run(folder, repo=folder, learn=True).task("", agent="a") as task:
        assert isinstance(task.observe(tool, args, result, error=error, blocked=blocked), Advice)


def test_an_entry_is_advised_as_it_is_read_and_as_it_stands_now(run, root):
    error = "ModuleNotFoundError: No module named 'shop'"
    body = "Set the path.\n\n```sh\nPYTHONPATH=src pytest\n```"
    run.scribe.propose(kind="tool-recipe", proposed_by="a", trigger=error, body=body, language="sh")
    [change] = run.library.curate().changes
    path = root / "fp/canon" / change.name / "SKILL.md"

    def advised():
        task = run.task("Round the taxes", agent="b")
        text = task.observe("shell", {"command": "pytest"}, error, error=True).text
        assert [line[4:] for line in text.splitlines()[4:]] == task.tools[1](
            change.name
        ).splitlines()
        return text

    assert "language: sh" in advised()
    path.write_text(path.read_text().replace("=src", "=lib"))
    assert "=lib" in advised()
