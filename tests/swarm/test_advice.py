import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, strategies as st

from swarmscribe import Advice, Run, Status
from swarmscribe.events import TaskAdvised
from swarmscribe.recall.advice import MAX_CHARACTERS, ON_ERROR
from swarmscribe.recall.briefing import HOW_TO_CORRECT
from swarmscribe.reflex import Level

from ..observing import MISSING, advice_counts, loaded, observe, play, shell, traceback
from ..support import evidence, scratch, skill, skill_file
from .test_never_raises import ANYTHING

LESSON = (MISSING, "Set PYTHONPATH=src.")
FAILURE = shell("pytest", traceback(), error=True)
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


def test_the_first_failure_gets_the_lesson_itself_once_a_task(run, name):
    passing, first, again = play(run, [shell("ls", "a.py"), FAILURE, shell("tox", MISSING, True)])
    assert (passing.text, passing.names, passing.signal.level) == ("", (), Level.OK)
    assert first.names == (name,)
    assert str(first).splitlines() == [
        *("", "", f"{ON_ERROR} {HOW_TO_CORRECT}"),
        f"- {name} (unproven note): {MISSING}",
        "  > Set PYTHONPATH=src.",
    ]
    assert (again.text, again.names) == ("", ())
    assert play(run, [FAILURE])[0].names == (name,)


@pytest.mark.parametrize(
    "error",
    [
        "ModuleNotFoundError: No module named 'reportlab'",
        "ModuleNotFoundError: No module named 'shop.basket'",
        "AssertionError: assert 3 == 4",
        "AttributeError: module 'shop' has no attribute 'total'",
    ],
)
def test_another_error_gets_nothing(run, name, error):
    assert play(run, [shell("pytest", traceback(error), error=True)])[0].text == ""


@pytest.mark.parametrize(
    "trigger",
    ["tests can't import shop in a new worktree", "The shop package is missing in CI"],
)
def test_a_lesson_may_say_in_its_own_words_that_the_thing_is_missing(run, learn, trigger):
    name = learn(trigger, "Use the src layout.").name
    assert play(run, [FAILURE])[0].names == (name,)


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
        *(
            "\n\nAttempted fix: a restart.\n\n" + "More. " * 300 + "\n\nFix: call {}.",
            "Just run `{}`.",
        ),
    ],
)
def test_advice_from_a_long_lesson_has_the_fix_for_this_error(run, learn, fix):
    other = "## Slow builds\n\nFix: call make other."
    learn(MISSING, f"{other}\n\n{MISSING}\n\n{'Some background. ' * 150}{fix.format('make dev')}")
    assert "make dev" in play(run, [FAILURE])[0].text


def test_both_errors_of_one_script_are_advised(run, learn):
    names = {learn(MISSING, "Use the src layout.").name, learn("jq is missing", "Use yq.").name}
    script = "cd api\njq .a a.json\npython - <<'E'\nimport shop\nE\necho rc=$?"
    output = f"bash: line 2: jq: command not found\n{traceback()}rc=1"
    assert set(play(run, [shell(script, output)])[0].names) == names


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


def test_a_blocked_call_gets_the_reflex_and_no_lesson(run, name):
    advice = run.task("", agent="a").observe("shell", "pytest", MISSING, error=True, blocked=True)
    assert (advice.names, advice.signal.level) == ((), Level.TRIGGER)
    assert advice.signal.message in advice.text


def test_the_reflex_is_the_tasks_own(run):
    with run.task("", agent="a") as task:
        for _ in range(2):
            observe(task, FAILURE)
        signal = task.reflex.observe("shell", {"command": "pytest"}, traceback(), error=True)
    assert signal.level is Level.TRIGGER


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


def test_a_long_entry_is_quoted_from_the_part_about_the_error(run, imported):
    imported("python", body="Intro.\n\n" * 400 + f"For `{MISSING}`, set PYTHONPATH.\n")
    assert "set PYTHONPATH" in play(run, [FAILURE])[0].text


def test_quarantine_and_approval_are_obeyed(run, root, repo, library, name):
    library.quarantine(name)
    strict = Run(root, repo=repo, fingerprint="fp", require_approval=True)
    strict.scribe.write(skill(trigger=MISSING, body="Run `make develop` in the root."))
    [waiting] = strict.library.curate().changes
    assert play(run, [FAILURE])[0].names == ()
    library.approve(waiting.name)
    assert play(run, [FAILURE])[0].names == (waiting.name,)


def test_required_tools_are_obeyed(run, imported):
    imported("box", f'"{MISSING}"', more="required_tools: [docker]\n")
    assert play(run, [FAILURE], tools=["shell"])[0].names == ()
    assert play(run, [FAILURE], tools=["docker"])[0].names == ("box",)


def test_a_trial_tosses_and_stores_its_coin_at_the_error(root, repo, library, name):
    events = []
    run = Run(root, repo=repo, fingerprint="fp", trials=True, seed=1, hooks=[events.append])
    play(run, [shell("ls")])
    told = []
    for number in range(20):
        with run.task("Other work", agent="a", id=str(number)) as task:
            told.append(bool(observe(task, FAILURE).names))
            assert not observe(task, shell("tox", MISSING, error=True)).names
            assert ("PYTHONPATH" in task.tools[1](name)) == told[-1]
            task.finish("", passed=told[-1])
    found = evidence(library, name)
    assert 0 < sum(told) < 20
    assert (found.offered.passed, found.offered.failed) == (sum(told), 0)
    assert (found.withheld.passed, found.withheld.failed) == (0, 20 - sum(told))
    advised = [(e.offered, e.withheld) for e in events if isinstance(e, TaskAdvised)]
    assert advised == [((name,), ()) if was else ((), (name,)) for was in told]


def test_an_entry_keeps_the_arm_that_the_briefing_gave_it(trial_run, library, name):
    for number in range(12):
        with trial_run.task(MISSING, agent="a", id=str(number)) as task:
            assert observe(task, FAILURE).names == task.briefing.names
            task.finish("", passed=True)
    found = evidence(library, name)
    assert found.offered.passed + found.withheld.passed == 12


def test_advice_that_harms_is_retired(trial_run, library, name):
    for number in range(80):
        with trial_run.task("Other work", agent="a", id=str(number)) as task:
            task.finish("", passed=not observe(task, FAILURE).names)
    trial_run.end_wave(0)
    assert library.get(name).status is Status.QUARANTINED


@pytest.mark.parametrize(
    ("tool", "args", "is_advised"),
    [
        ("Edit", {"file_path": "db/migrations/0001.sql"}, True),
        ("write_file", {"path": "/elsewhere/tree/db/migrations/old/0002.sql"}, True),
        ("shell", {"command": "sed -i 's/a/b/' ./db/migrations/0001.sql"}, True),
        ("Read", {"file_path": "db/migrations/0001.sql"}, False),
        ("Edit", {"file_path": "db/schema.sql"}, False),
    ],
)
def test_the_first_edit_of_a_matching_file_is_advised(run, imported, tool, args, is_advised):
    imported("migrations", body="Never edit one.", more="paths: ['db/migrations/**/*.sql']\n")
    first, second = play(run, [{"tool": tool, "args": args, "result": "ok"}] * 2)
    assert ("Never edit one." in first.text, second.names) == (is_advised, ())


def test_each_subagent_is_told_for_itself(run, name):
    task = run.task("", agent="a")
    told = [task.observe("shell", "pytest", MISSING, subagent=who).names for who in "aab"]
    assert told == [(name,), (), (name,)]


def test_parallel_calls_get_an_entry_once(run, name):
    task, barrier = run.task("", agent="a"), threading.Barrier(8)
    with ThreadPoolExecutor(8) as pool:
        advice = pool.map(lambda _: (barrier.wait(), observe(task, FAILURE))[1], range(8))
    assert [name for one in advice for name in one.names] == [name]


def test_a_pickled_task_remembers_what_it_was_told(root, repo, name):
    task = Run(root, repo=repo, fingerprint="fp", learn=True).task("", agent="a")
    assert observe(task, FAILURE).names
    assert not observe(pickle.loads(pickle.dumps(task)), FAILURE).names


@given(ANYTHING, ANYTHING, ANYTHING, ANYTHING, ANYTHING)
def test_observe_never_raises(tool, args, result, error, blocked):
    with scratch() as folder, Run(folder, repo=folder, learn=True).task("", agent="a") as task:
        assert isinstance(task.observe(tool, args, result, error=error, blocked=blocked), Advice)


def test_the_reflex_still_speaks_when_the_store_is_broken(root, repo):
    root.write_text("A file, where a folder should be.")
    *_, last = play(Run(root, repo=repo, learn=True), [FAILURE] * 3)
    assert (last.names, last.signal.level) == ((), Level.TRIGGER)
    assert last.signal.message in last.text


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
