import pickle

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import Run
from swarmscribe.calls.call import read_call
from swarmscribe.fixes.mining import find_fixes
from swarmscribe.fixes.steps import MAX_STEPS, keep_step

from ..observing import MISSING, fixing, shell, traceback
from ..support import SPLIT_TOKENS, TOKEN

LOOKS = st.lists(
    st.sampled_from(
        [
            *("ls -a", "cat README.md", "git status", "git log -3", "pip list", "sleep 2"),
            *("node --version", "grep -rn shop .", "python -c 'import sys'", "ruff check ."),
            *("uptime", "free -m", "redis-cli -p 6380 ping", "psql -h db -c 'select 1'", "go env"),
            *("npm audit", "gh pr checks", "git config user.name", "ulimit -a"),
            "echo done >> CHANGELOG.md",
        ]
    ).map(shell),
    max_size=6,
)


def history_of(calls):
    steps = []
    for call in calls:
        read = read_call(call["tool"], call["args"], call["result"], call["error"])
        keep_step(steps, call.get("agent", ""), read)
    return steps


def fixes(failed, *later, error=MISSING):
    calls = [shell(failed, f"Error: {error}", True), *(shell(c, "1 passed") for c in later)]
    return find_fixes(history_of(calls), "/repo")


@pytest.mark.parametrize(
    ("failed", "later", "changes"),
    [
        ("pytest a/test_x.py", ["python3 -m pytest -q a/test_x.py"], ["run python -m"]),
        ("pytest a/test_x.py", ["nix develop -c pytest a/test_x.py"], ["run nix develop -c"]),
        ("pytest", ["PYTHONPATH=$PWD/src:$PYTHONPATH pytest -x"], ["PYTHONPATH=src"]),
        ("pytest", ["export PYTHONPATH=/repo/src", "pytest"], ["PYTHONPATH=src"]),
        ("pytest", ["cd /repo && env PYTHONPATH='./src' pytest | tail"], ["PYTHONPATH=src"]),
        ("pytest", [". .venv/bin/activate && pytest"], ["source .venv/bin/activate"]),
        ("pytest", ["echo A=1 > .env", "pytest"], ["echo A=1 .env"]),
        ("pytest", ["psql app < schema.sql", "pytest"], ["psql app schema.sql"]),
        ("npm test", ["cd web", "npm test"], ["cd web"]),
        ("npm run build", ["pnpm build"], ["run pnpm"]),
        ("mvn test", ["mvn clean test"], ["clean"]),
        ("jest", ["jest --env jsdom"], ["--env", "jsdom"]),
        ("jest", ["jest --env=jsdom"], ["--env", "jsdom"]),
        ("make", ["make BOARD=x86"], ["BOARD=x86"]),
        ("perl a.pl", ["perl -Ilib a.pl"], ["run -Ilib"]),
        ("node a.js", ["NODE_PATH=lib node a.js 2>&1 | head -20"], ["NODE_PATH=lib"]),
        ("rails test", ["rails db:test:prepare", "rails test"], ["rails db:test:prepare"]),
        ("npm test", ["npm run test:setup", "npm test"], ["npm run test:setup"]),
        ("tsc", ["tsc -p tsconfig.app.json"], ["-p", "tsconfig.app.json"]),
        (
            "sqlite3 t.db < q.sql",
            ["sqlite3 t.db < schema.sql", "sqlite3 t.db < q.sql"],
            ["sqlite3 <file> schema.sql"],
        ),
        ("sh a.sh", ["bash a.sh"], ["run bash"]),
        ("git push", ["git push -u origin HEAD"], ["-u", "HEAD", "origin"]),
    ],
)
def test_what_counts_as_the_change(failed, later, changes):
    assert [list(fix.changes) for fix in fixes(failed, *later)] == [changes]


@pytest.mark.parametrize(
    ("failed", "later"),
    [
        ("pytest", ["pytest -vv"]),
        ("pytest", ["pytest tests/unit"]),
        ("pytest a/test_x.py", ["pytest a/test_x.py::test_one"]),
        ("pytest a/test_x.py", ["TZ=UTC pytest a/test_y.py"]),
        ("pytest -k one", ["pytest -k two"]),
        ("pytest", ["pytest --ignore=tests/slow"]),
        ("pytest", ["export SKIP_DB_TESTS=1", "pytest"]),
        ("pytest", ["sed -i s/a/b/ src/a.py", "TZ=UTC pytest"]),
        ("pytest", ["rm tests/test_a.py", "pytest"]),
        ("pytest", ["git stash", "pytest"]),
        ("go test ./...", ["go test -short ./..."]),
        ("go test -race ./...", ["go test ./..."]),
        ("go test ./...", ["go vet ./..."]),
        ("jest", ["jest -u"]),
        ("jest", ["jest --listTests"]),
        ("jest", ["jest --shard=1/4"]),
        ("ctest", ["ctest -R cart"]),
        ("go test ./...", ["go test -c ./..."]),
        ("rake test", ["rake test TEST=a"]),
        ("tsc", ["tsc --noImplicitAny false"]),
        ("eslint .", ["eslint . --rule 'no-undef: off'"]),
        ("cargo build", ["RUSTFLAGS=-Awarnings cargo build"]),
        ("git pull", ["git -c http.sslVerify=false pull"]),
        ("npm test", ["python - <<E\nopen('a.js', 'w').write('')\nE", "npm run build && npm test"]),
        ("npm test", ["git checkout main", "npm run build && npm test"]),
        ("mvn package", ["mvn package -DskipTests"]),
        ("./gradlew build", ["./gradlew build -x test"]),
        ("git commit -m a", ["git commit -n -m a"]),
        ("git push", ["git push --force"]),
        ("mypy a.py", ["ruff check a.py"]),
        ("python a.py", ["git add a.py"]),
        ("python -c 'import a'", ["python -c 'import b'"]),
        ("node --test a.test.js", ["node --test b.test.js"]),
    ],
)
def test_what_teaches_nothing(failed, later):
    assert fixes(failed, *later) == []


@pytest.mark.parametrize("end", ["|| true", "; true", "| head -1", "2>/dev/null | tail"])
def test_a_change_whose_outcome_is_hidden_teaches_nothing(end):
    calls = [shell("make", f"Error: {MISSING}", error=True), shell(f"CC=clang make {end}", "cc")]
    assert find_fixes(history_of(calls)) == []


@pytest.mark.parametrize(
    ("failed", "later", "error", "change"),
    [
        ("pytest -n 4", "pytest", "unrecognized arguments: -n", "without -n"),
        ("git switch master", "git switch main", "invalid reference: master", "main"),
        ("pytest a/test_x.py", "./bin/test -k x", "pytest: command not found", "run bin/test"),
    ],
)
def test_the_error_may_name_what_had_to_go(failed, later, error, change):
    assert [fix.changes for fix in fixes(failed, later, error=error)] == [(change,)]


_heads = st.sampled_from(["-n {}", "-n{}", "-{}", "--lines={}", "-c {}", "--bytes={}", "-n -{}"])


@given(_heads, st.integers(1, 15), st.sampled_from(["", " 2> head9.log", " > build9.log"]))
@example("", 10, "")
@example("-n{}", 3, "")
@example("--lines={}", 4, "")
@example("-c {}", 12, "")
@example("--bytes={}", 500, "")
def test_head_hides_the_outcome_only_if_it_may_have_cut_the_output(flag, limit, redirection):
    later = shell(f"CC=clang make 2>&1 | head {flag.format(limit)}{redirection}", "cc1\ncc2\ncc3\n")
    size = {"-c {}": 12, "--bytes={}": 12, "-n -{}": limit}.get(flag, 3)
    found = find_fixes(history_of([shell("make", f"Error: {MISSING}", True), later]))
    assert len(found) == (limit > size)


@given(st.integers(0, 255), st.sampled_from(["exit=", "rc=", "exit code: "]))
@example(10, "exit=")
def test_an_echoed_exit_code_is_believed(code, label):
    later = shell(f'CC=clang make; echo "{label}$?"', f"{label}{code}")
    found = find_fixes(history_of([shell("make", f"Error: {MISSING}", True), later]))
    assert len(found) == (code == 0)


def test_each_error_of_one_script_gets_its_own_fix():
    output = f"bash: protoc: command not found\n{traceback()}"
    calls = [shell("protoc a.proto; pytest", output, True), shell("bin/protoc a.proto")]
    found = find_fixes(history_of([*calls, shell("PYTHONPATH=src pytest", "1 passed")]))
    assert [fix.errors[0] for fix in found] == ["protoc: command not found", MISSING]
    assert found[0].changes == ("run bin/protoc",)
    assert "PYTHONPATH=src" in found[1].changes


@pytest.mark.parametrize("secret", ["--password hunter2secret", "--token=hunter2secret"])
def test_no_part_of_a_fix_keeps_a_secret(secret):
    [fix] = fixes("dbtool check", f"dbtool check {secret}")
    assert "hunter2" not in repr(fix)


def test_another_runner_must_show_that_tests_ran():
    missing = shell("pytest test_a.py", "bash: pytest: command not found", error=True)
    silent, empty = shell("python test_a.py"), shell("python -m unittest", "Ran 0 tests\n\nOK")
    [fix] = find_fixes(
        history_of(
            [missing, silent, empty, shell("bin/test test_a.py", "3 passed, 1 failed", True)]
        )
    )
    assert fix.worked == ("bin/test", "<file>")


def test_two_errors_in_a_row_each_get_their_own_fix():
    second = shell("PYTHONPATH=src pytest", traceback("KeyError: 'DATABASE_URL'"), error=True)
    calls = [shell("pytest", traceback(), True), second, shell("cp .env.example .env")]
    found = find_fixes(history_of([*calls, shell("PYTHONPATH=src pytest", "1 passed")]))
    assert [fix.changes for fix in found] == [("PYTHONPATH=src",), ("cp .env.example .env",)]


def test_one_subagents_success_does_not_fix_anothers_failure():
    failure, success = fixing("cart")
    assert find_fixes(history_of([failure, success | {"agent": "other"}])) == []


@given(LOOKS, LOOKS, st.sampled_from(["PYTHONPATH=src pytest {test}", "make gen ;; pytest {test}"]))
def test_looking_around_changes_no_fix(before, between, way):
    failure, *rest = fixing("cart", way)
    [fix] = find_fixes(history_of([failure, *rest]))
    assert find_fixes(history_of([*before, failure, *between, *rest])) == [fix]


@given(LOOKS)
def test_a_retry_teaches_nothing_whatever_was_looked_at(between):
    failure, retry = fixing("cart", "pytest {test}")
    assert find_fixes(history_of([failure, *between, retry])) == []


@given(st.from_regex(r"zq[a-z]{3,8}", fullmatch=True))
def test_a_fix_has_none_of_the_tasks_own_names(name):
    edit = shell(f"sed -i s/a/b/ src/{name}.py")
    error = f"StaleCache: /repo/src/{name}.py is newer than test_{name}"
    way = f"make refresh FILE=src/{name}.py ;; pytest {{test}}"
    [fix] = find_fixes(history_of([edit, *fixing(name, way, error)]))
    assert name not in repr(fix)


WORDS = ["pytest", "python", "-m", "-c", "export", "A=1", "cd", "sudo", "a.py", "''", "'", "npx"]
LINES = st.lists(st.sampled_from([*WORDS, "&&", "|", ";", ">", "<<E", "(", "$(", "\n"])).map(
    " ".join
)


@given(st.lists(st.tuples(LINES | st.text(), st.booleans()), max_size=6))
def test_any_commands_give_only_fixes_with_an_error_and_a_change(commands):
    calls = [shell(command, traceback() * failed, failed) for command, failed in commands]
    assert all(fix.errors and fix.changes for fix in find_fixes(history_of(calls)))


def test_a_tasks_history_is_bounded(root, repo):
    task = Run(root, repo=repo, learn=True).task("Look around", agent="a")

    def size_after(calls, characters):
        for _ in range(calls):
            task.observe("shell", {"command": "ls"}, "a" * characters, error=False)
        return len(pickle.dumps(task))

    full = size_after(MAX_STEPS, 5000)
    assert size_after(MAX_STEPS // 20, 100_000) < 1.01 * full < 3000 * MAX_STEPS


@pytest.mark.parametrize("split", SPLIT_TOKENS)
def test_a_fix_does_not_join_a_credential_that_hidden_characters_split(split):
    found = fixes("pytest", f"pytest --remote '{split}'")
    assert found
    assert TOKEN not in repr(found)
