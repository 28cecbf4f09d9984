"""The commands by which work is done here, as tasks come to agree on them or leave them."""

import shutil

import pytest
from hypothesis import given, strategies as st

from swarmscribe.recall.notes import MAX_CHARACTERS

from ..noting import do, learner, notes
from ..observing import play, shell
from ..strategies import fewer
from ..support import TOKEN, files_under, git, scratch, write

TEST = "pytest tests/test_{n}.py"
PATCH = "cat > src/{n}.py <<'EOF'\n" + "value = 'pytest --in-a-file'\n" * 300 + "EOF\n"


def commit(repo, files):
    for name, text in files.items():
        write(repo / name, text)
    git(repo, "add", "--all")
    git(repo, "commit", "--quiet", "--allow-empty", "--message", "Change")


@pytest.mark.parametrize(
    ("commands", "line"),
    [
        ([TEST], "Running the tests: `pytest <file>`"),
        ([f"TZ=UTC {TEST} -q 2>&1 | tail -5"], "Running the tests: `TZ=UTC pytest <file> -q`"),
        (["export TZ=UTC", TEST], "Running the tests: `TZ=UTC pytest <file>`"),
        ([f"export TZ=UTC; unset TZ; {TEST}"], "Running the tests: `pytest <file>`"),
        (["T=tests/test_{n}.py; X=-ra; pytest $X $T"], "Running the tests: `pytest -ra <file>`"),
        ([f"set -e\n{PATCH}git diff\nuv run {TEST}"], "Running the tests: `uv run pytest <file>`"),
        (
            [". .venv/bin/activate && cd tests && python runtests.py {n}"],
            "Running the tests: "
            "`source .venv/bin/activate && cd tests && python runtests.py <name>`",
        ),
        (["go test ./pkg/{n}/... -run Test{n}"], "Running the tests: `go test <path> -run <name>`"),
        (["./mvnw test -Dtest={n}Test"], "Running the tests: `./mvnw test -Dtest=<name>`"),
        (["npm test -- src/{n}.test.ts"], "Running the tests: `npm test -- <file>`"),
        (["./run_tests.sh"], "Running the tests: `./run_tests.sh`"),
        (["bundle exec rspec spec/{n}_spec.rb"], "Running the tests: `bundle exec rspec <file>`"),
        (
            ["set -a; . ./.env; set +a; make test"],
            "Running the tests: `set -a && source ./.env && set +a && make test`",
        ),
        (["nvm use 18", "npm test"], "Running the tests: `nvm use 18 && npm test`"),
        (
            ["export $(xargs < .env) && make test"],
            "Running the tests: `export $(xargs < .env) && make test`",
        ),
        (["export A=1; ./a.out", "export A=1; ./b.out", "make lint"], "Linting: `make lint`"),
        *(
            ([command], f"Running the tests: `{command}`")
            for command in (
                "./mvnw -B test",
                "mvn -q -am -P fast test",
                "make -j$(nproc) test",
                "./gradlew testDebugUnitTest",
                "pytest -m 'not slow'",
                "php -d memory_limit=1G vendor/bin/phpunit",
                "python -X frozen_modules=off -m pytest",
                "docker compose exec -e CI=1 web env A=1 npm test",
                'docker compose exec -T web bash -lc "cd /app && bundle exec rspec"',
            )
        ),
        (["cmake -S . -B build"], "Setting up a fresh checkout: `cmake -S . -B build`"),
        (["docker compose up -d db"], "Setting up a fresh checkout: `docker compose up -d db`"),
        (
            ["mkdir -p build && cd build && cmake .."],
            "Setting up a fresh checkout: `mkdir -p build && cd build && cmake ..`",
        ),
        (
            [("ctest | tail -1", "100% tests passed, 0 tests failed out of 3")],
            "Running the tests: `ctest`",
        ),
        (["tox -e lint"], "Linting: `tox -e lint`"),
        (["cargo clippy -- -D warnings"], "Linting: `cargo clippy -- -D warnings`"),
        (["ruff format src/{n}.py"], "Formatting: `ruff format <file>`"),
        (["cargo fmt"], "Formatting: `cargo fmt`"),
        (["mypy --strict src"], "Checking types: `mypy --strict src`"),
        (["pnpm run typecheck"], "Checking types: `pnpm run typecheck`"),
        (["go build ./..."], "Building: `go build ./...`"),
        (["npm ci"], "Setting up a fresh checkout: `npm ci`"),
        (["./scripts/bootstrap.sh"], "Setting up a fresh checkout: `./scripts/bootstrap.sh`"),
        (
            ["python3 -m venv .venv", "source .venv/bin/activate && pip install -e '.[dev]'"],
            "Setting up a fresh checkout: "
            "`python3 -m venv .venv && source .venv/bin/activate && pip install -e '.[dev]'`",
        ),
        (["uv sync", "make setup"], "Setting up a fresh checkout: `uv sync && make setup`"),
    ],
)
def test_a_command_that_worked_in_three_tasks(run, commands, line):
    do(run, *commands, times=2)
    assert notes(run) == []
    do(run, *commands, times=1)
    assert notes(run) == [f"- {line}"]


@pytest.mark.parametrize(
    "command",
    [
        "python reproduce.py",
        "pytest --help",
        "go mod tidy",
        "npx jest src/{n}.test.ts -u",
        ("timeout 60 npm test | tail -5", "> jest\nTerminated"),
        "pip install requests",
        "gcc repro_{n}.c -o repro",
        "python -m pytest /tmp/test_{n}.py",
        "cd /tmp/scratch && cd /tmp && pytest",
        "/tmp/env-{n}/bin/pytest",
        "cat > run_tests.sh <<'EOF'\necho\nEOF\n./run_tests.sh",
        ("pytest", "bash: pytest: command not found", True),
        ("pytest -k {n}", "no tests ran in 0.01s"),
        ("make lint > /dev/null 2>&1; true", ""),
    ],
)
def test_what_is_no_routine(run, command):
    do(run, command, times=4)
    assert notes(run) == []


def test_retries_of_one_task_are_not_several(run):
    for number in range(3):
        play(run, [shell("make test")], "The same text")
        play(run, [shell("make lint")], f"Text {number}", id="the-same-id")
    run.library.curate()
    assert notes(run) == []


def test_it_gives_way_when_tasks_move(run):
    do(run, "npm test", times=6)
    do(run, "pnpm test", times=2)
    assert notes(run) == ["- Running the tests: `npm test`"]
    do(run, "pnpm test", times=2)
    assert notes(run) == ["- Running the tests: `pnpm test`"]
    assert [change.action for change in run.library.log()] == ["promoted", "updated"]


def test_it_gains_a_flag_that_every_task_now_gives(run):
    do(run, "cargo test", times=12)
    do(run, "cargo test --features sqlite", times=8)
    assert notes(run) == ["- Running the tests: `cargo test --features sqlite`"]


def test_it_gives_way_sooner_if_tasks_moved_because_it_failed(run):
    do(run, "cargo test", times=8)
    failure = "cargo test", "error: enable the feature `sqlite` or `postgres`", True
    do(run, failure, "cargo test --features sqlite", times=2)
    do(run, "cargo test --features sqlite", times=1)
    assert "- Running the tests: `cargo test --features sqlite`" in notes(run)


def test_a_runner_that_cannot_load_any_test_has_failed(run):
    do(run, "bundle exec rspec")
    output = "LoadError:\n  cannot load such file -- rails_helper\n\n0 examples, 0 failures"
    do(run, ("bundle exec rspec", output, True))
    assert notes(run) == []


def test_two_commands_that_tasks_keep_using_are_both_given(run):
    for _ in range(4):
        do(run, "go test ./...", times=1)
        do(run, "npm test", times=1)
    assert notes(run) == ["- Running the tests: `go test ./...` or `npm test`"]


def test_it_is_left_out_while_it_fails_for_its_own_reasons(run):
    do(run, "make lint", "make test")
    do(run, ("make lint", "make: flake8: No such file or directory", True), "make test")
    assert notes(run) == ["- Running the tests: `make test`"]
    do(run, "make lint")
    assert "- Linting: `make lint`" in notes(run)


@pytest.mark.parametrize(
    "output",
    [
        "E   AssertionError: assert 1 == 2\n1 failed",
        "E   KeyError: 'id'\n1 failed, 30 passed",
        "error[E0308]: mismatched types\n --> src/{}.rs:3:5",
        "E   KeyError: '{}'\n1 failed",
    ],
)
def test_failing_tests_do_not_take_it_away(run, output):
    do(run, TEST)
    for name in ("colour", "size", "weight", "shape"):
        do(run, (TEST, output.format(name), True), times=1)
    assert notes(run) == ["- Running the tests: `pytest <file>`"]


def test_it_gains_a_variable_that_it_has_come_to_need(run):
    do(run, TEST, times=12)
    do(run, (TEST, "KeyError: 'SHOP_MODE'", True), f"SHOP_MODE=test {TEST}")
    assert "SHOP_MODE=test pytest <file>" in (text := "\n".join(notes(run)))
    assert "`pytest <file>`" not in text


@pytest.mark.parametrize(
    ("command", "before", "after"),
    [
        ("./scripts/test.sh", {"scripts/test.sh": "exit 0"}, "scripts"),
        ("make test", {"Makefile": "test:\n\ttrue\n"}, {"Makefile": "check:\n\ttrue\n"}),
        ("npm run lint", {"package.json": '{"scripts": {"lint": "x"}}'}, {"package.json": "{}"}),
        ("composer test", {"composer.json": '{"scripts": {"test": "x"}}'}, {"composer.json": "{}"}),
        ("just lint", {"justfile": "@lint dir='.':\n  x\nlint:\n  x"}, {"justfile": "fmt:\n  x"}),
        ("mise run test:ci", {"mise.toml": '[tasks."test:ci"]'}, {"mise.toml": "[tasks.test]"}),
        ("task build", {"Taskfile.yml": "tasks:\n  build:\n"}, {"Taskfile.yml": "tasks:\n"}),
        ("cd api && cargo test", {"api/src/lib.rs": ""}, "api"),
    ],
)
def test_it_is_left_out_once_it_names_something_that_is_gone(run, repo, command, before, after):
    commit(repo, before)
    do(run, command)
    assert len(notes(run)) == 1
    commit(repo, after) if isinstance(after, dict) else shutil.rmtree(repo / after)
    assert notes(run) == []


def test_a_script_that_went_before_the_counts_were_made_is_not_given(run, repo):
    commit(repo, {"scripts/test.sh": "exit 0"})
    for _ in range(3):
        play(run, [shell("./scripts/test.sh")])
    shutil.rmtree(repo / "scripts")
    commit(repo, {})
    run.library.curate()
    assert notes(run) == []


def test_a_monorepos_task_gets_those_of_its_package(run):
    do(run, "cd services/api && pytest", "make lint")
    do(run, "pnpm --filter @shop/web test", "make lint")
    api = "- Running the tests in ./services/api: `cd services/api && pytest`"
    web = "- Running the tests for the package @shop/web: `pnpm --filter @shop/web test`"
    lint = "- Linting: `make lint`"
    assert notes(run, "Fix services/api/orders.py") == [api, lint]
    assert notes(run, "Restyle the Web header") == [web, lint]
    assert notes(run, "Make it rapid") == [api, web, lint]


@pytest.mark.parametrize(
    ("command", "general"),
    [
        ("cd packages/{n} && npm test", "cd <folder> && npm test"),
        ("cargo test -p {n}", "cargo test -p <name>"),
        ("./gradlew :{n}:test", "./gradlew :<name>:test"),
    ],
)
def test_a_command_that_works_in_several_packages_is_given_for_any(run, command, general):
    do(run, command, times=4)
    assert notes(run) == [f"- Running the tests in any one package: `{general}`"]


@pytest.mark.parametrize(
    "command", ["pip install -e . --break-system-packages", "PATH=/opt/bin:$PATH make test"]
)
def test_one_that_the_screen_holds_waits_for_a_person(run, root, repo, command):
    do(run, command)
    assert notes(run) == []
    run.library.approve(run.library.awaiting()[0].name)
    assert command in notes(run)[0]
    do(allowing := learner(root / "other", repo, allow_installs=True), command)
    assert command in notes(allowing)[0]


def test_approval_is_required_for_each_text(root, repo):
    do(run := learner(root, repo, require_approval=True), "npm test")
    assert notes(run) == []
    run.library.approve("routine-test")
    do(run, "pnpm test", times=5)
    assert "pnpm" not in "".join(notes(run))
    run.library.approve("routine-test")
    assert notes(run) == ["- Running the tests: `pnpm test`"]


def test_no_credential_is_stored_or_given(run, root):
    do(run, f"export GITHUB_TOKEN={TOKEN}", "make test")
    refused = "FATAL: password authentication failed for user 'shop'"
    do(run, ("make lint", refused, True), "SHOP_DB=swordfish make lint")
    assert TOKEN.encode() not in b"".join(files_under(root).values())
    assert "swordfish" not in "".join(notes(run))


@pytest.mark.parametrize("step", ["quarantine", "undo", "delete", "edit", "pin"])
def test_a_persons_decision_stands(run, root, step):
    do(run, "npm test")
    file = root / "fp/canon/routine-test/SKILL.md"
    if step == "edit":
        write(file, file.read_text().replace("npm test", "npm test -- --runInBand") + "It is slow.")
    elif step == "delete":
        shutil.rmtree(file.parent)
    else:
        run.library.undo() if step == "undo" else getattr(run.library, step)("routine-test")
    kept = run.library.entries()
    do(run, "npm test", times=4)
    after = notes(learner(root, run.settings.repo))
    do(run, "pnpm test", times=6)
    assert [entry.body for entry in run.library.entries()] == [entry.body for entry in kept]
    assert after == {
        "edit": ["- Running the tests: `npm test -- --runInBand` It is slow."],
        "pin": ["- Running the tests: `npm test`"],
    }.get(step, [])


def test_other_lessons_are_neither_folded_into_it_nor_crowded_out(run):
    do(run, "cd api && make test")
    do(run, "cd web && make test")
    run.scribe.propose(proposed_by="a", trigger="Running the tests", body="Run `make test` twice.")
    assert run.library.curate().counts == {"promoted": 1}
    assert run.library.tidy().changes == ()
    assert run.library.brief("Running the tests").names == ("running-tests",)


_COMMANDS = st.sampled_from(
    [
        *("make test", "npm test", TEST, "make lint", "ruff format .", "npm ci", "cargo build"),
        *(f"cd packages/{name} && make test VERY_LONG_SETTING={'x-' * 90}" for name in "abcde"),
    ]
)


@fewer(10)
@given(st.lists(st.lists(_COMMANDS, min_size=1, max_size=6), max_size=8))
def test_the_section_is_bounded_and_has_only_what_three_tasks_ran(tasks):
    with scratch() as folder:
        run = learner(folder, folder)
        for commands in tasks:
            do(run, *commands, times=1)
        text = run.task("Tidy up", agent="reader").prompt
    assert len(text) <= MAX_CHARACTERS
    for command in ("make lint", "npm test", "ruff format .", "npm ci", "cargo build"):
        assert f"`{command}`" not in text or sum(command in task for task in tasks) >= 3


@pytest.mark.parametrize(
    ("script", "output"),
    [
        (f"{TEST}; echo test=$?; sh lint.sh; echo lint=$?", "E  KeyError: 'a'\ntest=2\nlint=0"),
        (f"sh lint.sh && {TEST}", "E   AssertionError: assert 1 == 2\n1 failed"),
    ],
)
def test_a_command_is_seen_to_work_in_a_script_that_fails(run, script, output):
    do(run, (script, output, "&&" in script))
    assert notes(run) == ["- Linting: `sh lint.sh`"]
