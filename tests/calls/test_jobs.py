"""What counts as being past an error."""

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe.calls.call import read_call
from swarmscribe.calls.jobs import Progress, obstacle, progress_past

ERROR = "Error: the frobnicator is not configured"


def is_past(failed, call):
    return progress_past(failed, call) is Progress.PAST


def past(failed, command, output="", error=False, first=ERROR):
    call = read_call("shell", {"command": failed}, first, True)
    later = read_call("shell", {"command": command}, output, error)
    return is_past(obstacle(call, [first]), later)


@pytest.mark.parametrize(
    ("failed", "later"),
    [
        ("pytest tests/test_a.py", "pytest tests/test_a.py"),
        ("pytest", "cd app && bin/test | tail -5"),
        ("npm ci && npm test", "pnpm test"),
        ("go build ./...", "CGO_ENABLED=0 go build ./cmd/api"),
        ("git commit -m 'One'", "git commit --no-verify -m 'Two'"),
        ("pip install -r dev.txt", "pip install --no-build-isolation -r dev.txt"),
        ("docker-compose up", "docker compose up"),
        ("make seed", "python -m shop.seed"),
        ("python repro.py", "PYTHONPATH=. python3 repro.py"),
        ("cat app.yml", "cat config/app.yml"),
        ("npm install", "npm ci"),
        ("pip install -r dev.txt", "uv sync"),
        ("pytest", "make check"),
        ("npx tsc --noEmit", "npm run type-check"),
        ("git checkout main", "git switch -c fix origin/main"),
        ("git pull", "git fetch && git rebase"),
    ],
)
def test_the_same_job_succeeds(failed, later):
    assert past(failed, later, "Done.")
    assert not past(failed, later, ERROR, error=True)


@pytest.mark.parametrize(
    ("failed", "later"),
    [
        ("pytest", "ls tests"),
        ("pytest", "pip install pytest"),
        ("pytest", "pytest --version"),
        ("pytest", "which pytest"),
        ("npm test", "npm install jest"),
        ("npm test", "npm run build"),
        ("make build", "make deps"),
        ("npm run build", "npm run build:proto"),
        ("python seed.py", "ruff check seed.py"),
        ("cat app.yml", "cat README.md"),
        ("cat app.yml", "ls app.yml"),
        ("git push origin main", "git pull origin main"),
        ("python repro.py", "chmod +x repro.py"),
    ],
)
def test_looking_around_and_setting_up_are_not_past_it(failed, later):
    assert not past(failed, later, "Done.")


def test_tests_that_run_and_fail_are_past_it_and_another_error_is_not():
    assert past("pytest", "pytest", "FAILED test_a - AssertionError\n1 failed, 3 passed", True)
    assert not past("pytest", "bin/test", "bash: bin/test: No such file or directory", True)


def test_another_program_may_read_the_same_thing():
    assert past("rg cart src", "grep -rn cart src", "a.py:1:cart", first="rg: command not found")


_uses = st.tuples(st.sampled_from(["Edit", "deploy"]), st.sampled_from(["", "a.py", "b.py"]))


@given(_uses, _uses, st.sampled_from(["", "src/", "/repo/src/"]), st.booleans())
@example(("Edit", "a.py"), ("Edit", "a.py"), "/repo/src/", False)
@example(("Edit", "a.py"), ("Edit", "b.py"), "src/", False)
@example(("deploy", ""), ("deploy", ""), "", False)
def test_another_tool_is_past_its_error_when_it_succeeds_on_the_same_file(
    one, other, folder, fails
):
    def call(tool, file, folder, fails):
        args = {"file_path": folder + file} if file else {"force": not fails}
        return read_call(tool, args, ERROR if fails else "ok", fails)

    failed = obstacle(call(*one, "src/", True), [ERROR])
    assert is_past(failed, call(*other, folder, fails)) == (one == other and not fails)
    assert not is_past(failed, read_call("shell", {"command": "ls"}, "ok", False))
