import subprocess
import sys

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe.calls.call import read_call
from swarmscribe.calls.errors import (
    MAX_ERRORS,
    MAX_LINE,
    find_errors,
    signature,
    without_variable_parts,
)

from ..observing import MISSING, loaded, traceback
from ..strategies import nouns
from ..support import cases

NOISE = st.lists(
    st.sampled_from(
        [
            "",
            "Downloading index (3 of 9)",
            "warning: unused variable `x`",
            "tests/test_errors.py::test_error_page PASSED [ 10%]",
            "2026-01-02 10:00:00,120 INFO started",
            "    at Object.<anonymous> (/app/a.js:3:9)",
        ]
    )
).map("\n".join)
REPORTS = {
    "error[E0433]: failed to resolve: use of undeclared crate `tokio`": "undeclared crate `tokio`",
    "src/a.ts(3,9): error TS2307: Cannot find module 'zod'.": "TS2307: Cannot find module 'zod'",
    "pkg/a.go:3:2: declared and not used: total": "declared and not used: total",
    "bash: line 1: rg: command not found": "rg: command not found",
    "bash: tools/fmt.sh: No such file or directory": "tools/fmt.sh: No such file",
    '\x1b[31mnpm error\x1b[0m Missing script: "lint"': 'Missing script: "lint"',
    "[ERROR] Failed to execute goal a:b:1:c (c) on project app: No JDK -> [Help 1]": "No JDK",
    f"E   {MISSING}": MISSING,
}


@pytest.mark.parametrize("case", cases("outputs"))
def test_the_output_tells_whether_a_call_failed(case):
    assert read_call("shell", {"command": case["command"]}, case["output"]).failed == case["failed"]


@given(NOISE, st.sampled_from(sorted(REPORTS)), NOISE, st.sampled_from(["\n", "\r\n"]))
def test_an_error_is_found_within_noise(before, report, after, end):
    output = f"{before}\n{report}\n{after}".replace("\n", end)
    assert REPORTS[report] in find_errors(output)[0].line


@given(st.text() | st.lists(st.sampled_from([*REPORTS, "● a", "Error:", " "])).map("\n".join))
def test_errors_are_a_few_short_lines(output):
    lines = [error.line for error in find_errors(output)]
    assert len(lines) <= MAX_ERRORS
    assert all(0 < len(line) <= MAX_LINE and len(line.splitlines()) == 1 for line in lines)


@st.composite
def occurrences(draw):
    number = st.integers(1, 9999)
    return (
        f"Error: lock /tmp/{draw(st.from_regex(r'tmp[a-z0-9]{8}', fullmatch=True))}/yarn.lock "
        f"held by 0x{draw(st.integers(2**20, 2**48)):x} since {draw(st.times()):%H:%M:%S}, "
        f"line {draw(number)}, after {draw(number)}ms from {draw(st.ip_addresses(v=4))}"
    )


@given(occurrences(), occurrences())
def test_places_addresses_and_times_make_no_other_error(one, other):
    assert signature(one) == signature(other) == signature(without_variable_parts(one)) != ""


@given(st.lists(st.from_regex(r"[a-z]{3,9}_[a-z]", fullmatch=True), min_size=2, unique=True))
def test_another_name_makes_another_error(names):
    assert len({signature(f"KeyError: '{name}'") for name in names}) == len(names)


@pytest.mark.parametrize("line", ["AssertionError", "Permission denied", "exit status 1"])
def test_a_line_that_fits_any_error_has_no_signature(line):
    assert signature(line) == ""


@pytest.mark.parametrize(
    ("line", "failed"),
    [
        ("{python} -c 'import shop' 2>&1 | tail -5", True),
        ("{python} -c 'import shop'; echo done", True),
        ("{python} -c 'import shop' > out 2>&1; tail out", True),
        ("{python} -V && cat log", False),
        ("cat log", False),
        ("mkdir out; cat log | tail -5", False),
        ("grep -n Error log | head", False),
        ("grep absent log", False),
        ("cat absent.txt", True),
    ],
)
def test_real_commands(tmp_path, line, failed):
    (tmp_path / "log").write_text(traceback())
    command = line.format(python=sys.executable)
    done = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, check=False)
    text = (done.stdout + done.stderr).decode()
    assert read_call("shell", {"command": command}, done).failed == failed
    assert read_call("shell", {"command": command}, text).failed == failed


@given(
    st.builds(
        "{}{}_{}".format,
        st.sampled_from(["", "mcp__ci__", "mcp__test_runner__"]),
        st.sampled_from(["read", "View", "list", "search", "fetch", "show"]),
        nouns | st.sampled_from(["build", "test_results", "query", "terminal"]),
    )
)
@example("Read")
@example("read_file")
@example("Grep")
@example("view")
@example("mcp__ci__get_build_logs")
def test_a_tool_that_reads_an_error_has_not_failed(tool):
    assert not read_call(tool, {"path": "ci.log"}, traceback()).failed


@given(st.lists(nouns, min_size=1, max_size=3).map("/".join), st.sampled_from(["py", "d.ts", "c"]))
def test_a_call_edits_the_file_that_it_writes_and_none_that_it_reads(stem, ending):
    file = f"{stem}.{ending}"
    for tool, args in [
        ("Edit", {"file_path": file}),
        ("apply_patch", f"*** Begin Patch\n*** Update File: {file}\n"),
        ("shell", {"command": f"sed -i 's/a/b/' {file}"}),
        ("shell", {"command": f"cat > {file} <<'EOF'\nx > y.py\nEOF"}),
        ("shell", {"command": f"cd db && sed -i s/a/b/ ../{file}"}),
        ("change_code", {"path": file, "content": ""}),
    ]:
        assert read_call(tool, args, "").edits == (file,)
    assert read_call("str_replace_editor", {"command": "view", "path": file}, "").edits == ()
    for command in (f"perl -Ilib {file}", f"sed -n 1p {file}", f"make > {stem}.log"):
        assert read_call("shell", {"command": command}, "").edits == ()


_WORDS = st.from_regex(r"[a-z]{3,8}[/-][a-z]{3,8}", fullmatch=True)
_OF_ONE_TASK = {
    "fatal: The current branch {} has no upstream branch.": _WORDS,
    " ! [rejected]        {0} -> {0} (fetch first)": _WORDS,
    "fatal: a branch named '{}' already exists": _WORDS,
    "Error: listen EADDRINUSE: address already in use :::{}": st.integers(3000, 3300),
    "fatal: bad object {}": st.from_regex(r"a1[0-9a-f]{10,38}", fullmatch=True),
    "Would reformat: src/{}.py": _WORDS,
    "a.py:1:8: F401 [*] `{}` imported but unused": _WORDS,
    "a.go:4:2: Error return value of `{}` is not checked (errcheck)": _WORDS,
    "  4:7  error  '{}' is defined but never used  no-unused-vars": _WORDS,
}


@given(st.sampled_from(sorted(_OF_ONE_TASK)), st.data())
def test_what_belongs_to_one_task_makes_no_other_error(form, data):
    lines = [form.format(data.draw(_OF_ONE_TASK[form])) for _ in range(2)]
    one, other = (signature(find_errors(line)[0].line) for line in lines)
    assert one == other != ""


@given(st.lists(st.sampled_from(sorted(REPORTS)), min_size=2, unique=True), NOISE)
def test_every_error_is_found(reports, noise):
    found = " ".join(error.line for error in find_errors(f"\n{noise}\n".join(reports)))
    assert all(REPORTS[report] in found for report in reports)


_SUCCESSES = [
    *("39 files already formatted", "Requirement already satisfied: six", "Already up to date."),
    *(
        "Success: no issues found in 3 source files",
        "12 files left unchanged",
        "All checks passed!",
    ),
    *("?   shop/cmd  [no test files]", "found 0 vulnerabilities", "Successfully installed no-op"),
]


@given(st.lists(st.sampled_from(_SUCCESSES), min_size=1), st.sampled_from(["", "hook declined"]))
def test_a_line_that_reports_success_is_never_an_error(lines, end):
    call = read_call("shell", {"command": "git commit"}, "\n".join([*lines, end]), error=True)
    assert [error.line for error in call.errors] == [end] * bool(end)


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        ("{fail}; echo rc=$?", "failed"),
        ('{fail} >/dev/null\necho "exit: $?"\nls', "failed"),
        ("{fail} | tail -1; echo rc=${{PIPESTATUS[0]}}", "failed"),
        ("./absent; {tests}", "failed"),
        ("source absent; {tests}", "failed"),
        ("{raises}; {tests}", "failed"),
        ("{raises} && test -f a", "failed"),
        ("set -e; {raises} && true; echo done", "failed"),
        ("{fail}; echo rc=$?; {passes}; echo rc=$?", "failed"),
        ('out=$({raises} 2>&1); echo "$out"', "failed"),
        ("{passes}; echo rc=$?", "passed"),
        ("set -eo pipefail\n{passes} | grep -v a | cat\n{passes}", "passed"),
        ("cd .; X=1; {passes}", "passed"),
        ("{passes} | tail -5", "passed"),
        ("{passes}; kill -INT $$", "cancelled"),
        ("{fail} || true", "unknown"),
        ("{fail} | grep -c a | cat", "unknown"),
        ("{fail} 2>/dev/null | tail -1; echo rc=$?", "unknown"),
    ],
)
def test_the_outcome_of_a_real_script(line, outcome):
    run = f"{sys.executable} -c"
    command = line.format(
        fail=f"{run} 'exit(3)'",
        passes=f"{run} 'print(1)'",
        raises=f"{run} 'import shop'",
        tests=f"{run} 'print(3, \"passed\")'",
    )
    done = subprocess.run(["bash", "-c", f"exec 2>&1; {command}"], capture_output=True, text=True)
    assert read_call("shell", {"command": command}, done).outcome == outcome


@pytest.mark.parametrize(
    ("message", "outcome"),
    [
        ("User cancelled tool execution.", "cancelled"),
        ("Tool execution denied by user", "cancelled"),
        ("Tool call Bash with id 12 was cancelled - another message came in", "cancelled"),
        ("<error>Command was aborted before completion</error>", "cancelled"),
        ("Access denied for user 'shop'", "failed"),
        ("AbortError: The operation was aborted", "failed"),
    ],
)
def test_a_hosts_word_that_it_stopped_a_call(message, outcome):
    assert read_call("shell", {"command": "make"}, message, True).outcome == outcome


@pytest.mark.parametrize("case", loaded("calls-tuning")["calls"], ids=lambda case: case["note"])
def test_no_call_is_wrongly_failed_or_cancelled(case):
    call = read_call("shell", {"command": case["command"]}, case["output"], case["error"])
    if "cancelled" in (case["outcome"], call.outcome) or case["outcome"] == "passed":
        assert (call.outcome, call.errors) == (case["outcome"], ())
    else:
        assert call.outcome != "passed" or "psql" in case["command"]  # psql exits 0 all the same.
