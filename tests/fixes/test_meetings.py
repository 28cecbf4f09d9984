import pickle
from itertools import combinations

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import Run
from swarmscribe._base.converter import to_json
from swarmscribe.calls.call import read_call
from swarmscribe.fixes.counting import Counts
from swarmscribe.fixes.meetings import record_of
from swarmscribe.fixes.steps import MAX_STEPS, step_of

from ..observing import MISSING, fixing, shell, traceback
from ..strategies import fewer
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


def record(calls, name="a"):
    read = (
        (c.get("agent", ""), read_call(*map(c.get, ("tool", "args", "result", "error"))))
        for c in calls
    )
    return record_of(name, name, [step_of(*pair) for pair in read], "/repo", 1.0)


def scripts(*tasks):
    """The recipes that these tasks give. A single task stands for two that do the same."""
    counts = Counts(
        [record(calls, str(n)) for n, calls in enumerate(tasks * (2 if len(tasks) == 1 else 1))]
    )
    return [way.script for group in counts.groups(counts.by_error) for way in counts.ways(group[0])]


def task(failed, *later, error=MISSING):
    return [shell(failed, f"Error: {error}", True), *(shell(c, "1 passed") for c in later)]


@pytest.mark.parametrize(
    ("failed", "later", "script"),
    [
        ("pytest a/test_x.py", ["python3 -m pytest -q a/test_x.py"], "python3 -m pytest -q <file>"),
        ("pytest", ["nix develop -c pytest"], None),
        ("pytest", ["PYTHONPATH=$PWD/src:$PYTHONPATH pytest -x"], None),
        ("pytest", ["export PYTHONPATH=/repo/src", "pytest"], "export PYTHONPATH=$PWD/src\npytest"),
        (
            "pytest",
            ["cd /repo/a && PYTHONPATH=/repo pytest | tail"],
            "cd a && PYTHONPATH=$PWD/.. pytest",
        ),
        ("pytest", [". .venv/bin/activate && pytest"], ". .venv/bin/activate\npytest"),
        ("pytest", ["echo A=1 > .env", "pytest"], None),
        ("pytest", ["psql app < schema.sql", "pytest"], None),
        ("pytest", ["cat schema.sql | psql app", "pytest"], None),
        ("pytest", ["redis-server &", "pytest"], None),
        ("pytest", ["./serve & sleep 1; pytest"], "./serve & sleep 1\npytest"),
        ("pytest", ["set -a; source .env; set +a; pytest"], "set -a\nsource .env\nset +a\npytest"),
        ("pytest", ["for p in a b; do make -C $p gen; done", "pytest"], None),
        ("pytest", ["echo '  port: 1' >> app.yml", "pytest"], None),
        ("pytest", ["make -C proto", "pytest"], None),
        ("pytest", ["cd proto && make gen", "pytest"], "(cd proto && make gen)\npytest"),
        ("npm test", ["cd web", "npm test"], "cd web && npm test"),
        ("npm run build", ["pnpm build"], None),
        ("mvn test", ["mvn clean test"], None),
        ("jest", ["jest --env jsdom"], None),
        ("make", ["make BOARD=x86"], None),
        ("perl a.pl", ["perl -Ilib a.pl"], None),
        ("node a.js", ["NODE_PATH=lib node a.js 2>&1 | head -20"], "NODE_PATH=lib node a.js"),
        ("rails test", ["rails db:test:prepare", "rails test"], None),
        ("npm test", ["npm run test:setup", "npm test"], None),
        ("tsc", ["tsc -p tsconfig.app.json"], None),
        ("sqlite3 t.db < q.sql", ["sqlite3 t.db < schema.sql", "sqlite3 t.db < q.sql"], None),
        ("sh a.sh", ["bash a.sh"], None),
        ("git push", ["git push -u origin HEAD"], None),
        ("git push", ["git commit --amend -s --no-edit", "git push"], None),
        (
            "python -c 'import shop'",
            ["PYTHONPATH=src python -c 'import shop'"],
            "PYTHONPATH=src python -c <script>",
        ),
        ("cd web && pnpm build", ["pnpm -F ui build", "cd web && pnpm build"], None),
    ],
)
def test_a_recipe_quotes_what_ran(failed, later, script):
    assert scripts(task(failed, *later)) == [script or "\n".join(later)]


@pytest.mark.parametrize(
    "spellings",
    [
        [
            "pnpm --filter x build ;; tsc",
            "pnpm -r build ;; tsc",
            "cd packages/x && pnpm build ;; tsc",
        ],
        ["A=1 B=2 tsc", "B=2 A=1 tsc", "export A=1 B=2 ;; tsc", "env A=1 tsc"],
        ["npm ci ;; tsc", "npm install --no-audit ;; tsc", "npm i && tsc"],
        ["docker compose up -d db ;; tsc", "docker-compose up -d ;; tsc"],
        ["pip install 'a_b<2' ;; tsc", "python -m pip install -q a-b==1.0 c ;; tsc"],
        [
            "NODE_OPTIONS=--max-old-space-size=4096 tsc",
            "NODE_OPTIONS=--max-old-space-size=8192 tsc",
        ],
    ],
)
def test_tasks_agree_by_what_they_did(spellings):
    for pair in combinations(spellings, 2):
        assert len(scripts(*(task("tsc", *way.split(" ;; ")) for way in pair))) == 1


@given(
    st.lists(
        st.from_regex(r"zq[a-z]{2,6}[-/][a-z]{2,6}", fullmatch=True),
        min_size=2,
        max_size=4,
        unique=True,
    )
)
def test_a_branch_is_no_part_of_a_recipe(branches):
    error = "The current branch {} has no upstream branch."
    [script] = scripts(
        *(task("git push", f"git push -u origin {b}", error=error.format(b)) for b in branches)
    )
    assert script == "git push -u origin <name>"


@given(st.sampled_from(["/testbed", "/home/kim/work/shop-2", "/tmp/trees/7", "/repo"]))
def test_a_task_in_any_work_tree_gives_the_same_recipe(top):
    calls = task(f"cd {top} && cargo test", f"cd {top}/crates/a && DATA={top}/data cargo test")
    assert scripts(calls) == ["cd crates/a && DATA=$PWD/../../data cargo test"]


def test_the_folder_may_be_an_argument_of_the_tool():
    failed, _ = task("make", "make")
    worked = shell("make") | {"args": {"command": "make", "workdir": "/repo/native"}}
    assert scripts([failed, worked]) == ["cd native && make"]


def test_a_folder_that_each_task_chose_for_itself_is_a_placeholder():
    tasks = [
        task("terraform validate", f"cd {f} && terraform init && terraform validate")
        for f in ("a", "b")
    ]
    assert scripts(*tasks) == ["cd <folder> && terraform init && terraform validate"]


def test_a_server_that_needed_time_is_still_the_remedy():
    failed, started, worked = task("pytest", "docker compose up -d", "pytest")
    assert scripts([failed, started, failed, worked]) == ["docker compose up -d\npytest"]


def test_a_refused_call_has_no_way_past_it_and_is_no_step():
    failed, *later = task("make", "CC=clang make", error="This command requires approval")
    assert scripts([failed, *later]) == []
    failed, started, worked = task("pytest", "make gen", "pytest")
    calls = [read_call(*c.values(), blocked=c is started) for c in (failed, started, worked)]
    assert not any(
        m.commands for m in record_of("", "", [step_of("", c) for c in calls], "", 1).meetings
    )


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
    assert scripts(task(failed, *later)) == []


@pytest.mark.parametrize("end", ["|| true", "; true", "| head -1", "2>/dev/null | tail"])
def test_a_change_whose_outcome_is_hidden_teaches_nothing(end):
    assert scripts([*task("make"), shell(f"CC=clang make {end}", "cc")]) == []


@pytest.mark.parametrize(
    ("failed", "later", "error"),
    [
        ("pytest -n 4", "pytest", "unrecognized arguments: -n"),
        ("git switch master", "git switch main", "invalid reference: master"),
        ("pytest a/test_x.py", "./bin/test -k x", "pytest: command not found"),
    ],
)
def test_the_error_may_name_what_had_to_go(failed, later, error):
    assert scripts(task(failed, later, error=error)) == [later]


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
    assert len(scripts([*task("make"), later])) == (limit > size)


@given(st.integers(0, 255), st.sampled_from(["exit=", "rc=", "exit code: "]))
@example(10, "exit=")
def test_an_echoed_exit_code_is_believed(code, label):
    later = shell(f'CC=clang make; echo "{label}$?"', f"{label}{code}")
    assert len(scripts([*task("make"), later])) == (code == 0)


@pytest.mark.parametrize("secret", ["--password hunter2secret", "--token=hunter2secret"])
def test_no_part_of_a_record_keeps_a_secret(secret):
    kept = record(task(f"dbtool login {secret}; dbtool check", f"dbtool check {secret}"))
    assert kept.meetings[0].commands
    assert "hunter2" not in repr(kept)


def test_another_runner_must_show_that_tests_ran():
    missing = shell("pytest test_a.py", "bash: pytest: command not found", error=True)
    silent, empty = shell("python test_a.py"), shell("python -m unittest", "Ran 0 tests\n\nOK")
    worked = shell("bin/test test_a.py", "3 passed, 1 failed", True)
    assert scripts([missing, silent, empty, worked]) == ["bin/test <file>"]


def test_two_errors_in_a_row_each_get_their_own_recipe():
    second = shell("PYTHONPATH=src pytest", traceback("KeyError: 'DATABASE_URL'"), error=True)
    calls = [shell("pytest", traceback(), True), second, shell("cp .env.example .env")]
    assert scripts([*calls, shell("PYTHONPATH=src pytest", "1 passed")]) == [
        "PYTHONPATH=src pytest",
        "cp .env.example .env\nPYTHONPATH=src pytest",
    ]


def test_one_subagents_success_does_not_fix_anothers_failure():
    failure, success = fixing("cart")
    assert scripts([failure, success | {"agent": "other"}]) == []


@given(LOOKS, LOOKS, st.sampled_from(["PYTHONPATH=src pytest {test}", "make gen ;; pytest {test}"]))
def test_looking_around_changes_no_recipe(before, between, way):
    failure, *rest = fixing("cart", way)
    [script] = scripts([failure, *rest])
    assert scripts([*before, failure, *between, *rest]) == [script]


@given(LOOKS)
def test_a_retry_teaches_nothing_whatever_was_looked_at(between):
    failure, retry = fixing("cart", "pytest {test}")
    assert scripts([failure, *between, retry]) == []


@given(st.lists(st.integers(0, 15), min_size=1, max_size=4))
def test_an_error_costs_the_calls_until_the_job_works(gaps):
    failure, worked = fixing("cart")
    calls = [call for gap in gaps for call in (failure, *[shell("ls")] * gap)]
    [meeting] = record([*calls, worked, shell("ls")]).meetings
    assert meeting.calls == sum(min(gap + 1, 10) for gap in gaps)


@given(st.from_regex(r"zq[a-z]{3,8}", fullmatch=True))
def test_a_record_has_none_of_the_tasks_own_files(name):
    edit = shell(f"sed -i s/a/b/ src/{name}.py")
    error = f"StaleCache: /repo/src/{name}.py is newer than test_{name}"
    way = f"make refresh FILE=src/{name}.py ;; pytest {{test}}"
    kept = record([edit, *fixing(name, way, error)])
    assert kept.meetings[0].commands
    assert name not in repr(kept)


WORDS = ["pytest", "python", "-m", "-c", "export", "A=1", "cd", "sudo", "a.py", "''", "'", "npx"]
LINES = st.lists(st.sampled_from([*WORDS, "&&", "|", ";", ">", "<<E", "(", "$(", "\n"])).map(
    " ".join
)


@given(st.lists(st.tuples(LINES | st.text(), st.booleans()), max_size=6))
def test_any_commands_give_only_recipes_that_say_something(commands):
    calls = [shell(command, traceback() * failed, failed) for command, failed in commands]
    assert all(scripts(calls))


@fewer(10)
@given(st.integers(1, 300), st.integers(1, 300))
@example(300, 300)
def test_a_record_is_bounded_however_much_a_task_does(errors, words):
    flags = " ".join(f"--option{number}" for number in range(words))
    tasks = (
        task("make", f"tool{n} {flags}", f"make {flags}", error=f"no tool{n}")
        for n in range(errors)
    )
    assert len(to_json(record([call for calls in tasks for call in calls]))) < 20_000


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
    kept = record(task("pytest", f"pytest --remote '{split}'"))
    assert kept.meetings[0].commands
    assert TOKEN not in repr(kept)


def test_looking_at_files_in_the_same_call_hides_no_error():
    failed = f"{traceback()}\nFAILED (errors=1)\n"
    looks = (
        shell("pytest; cat src/cart.py", f"{failed}def total(xs):\n    return sum(xs)"),
        shell("cat a.cfg; pytest", f"cat: a.cfg: No such file or directory\n{failed}", True),
    )
    for call in looks:
        first, *_ = record([call, shell("PYTHONPATH=src pytest", "1 passed")]).meetings
        assert (first.errors[0], first.did) == (MISSING, {"set PYTHONPATH=src"})


def test_a_word_of_a_failed_assertion_does_not_make_a_habit_its_remedy():
    later = "sed -i s/a/b/ src/price.py", "make format", "pytest"
    assert (
        scripts(task("pytest", *later, error="AssertionError: assert format(price) == label")) == []
    )


@given(LOOKS)
def test_a_pinned_version_stays_part_of_the_remedy_after_the_error_has_come_back(looks):
    error = "No module named 'setuptools.dep_util'"
    failure, pin, worked = task(
        "make", "pip install 'setuptools<69'", "make ISOLATE=0", error=error
    )
    assert scripts([failure, pin, *looks, failure, worked]) == [
        "pip install 'setuptools<69'\nmake ISOLATE=0"
    ]
