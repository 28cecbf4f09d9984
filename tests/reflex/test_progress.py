"""Telling progress from a loop, where the calls themselves differ."""

import pytest
from hypothesis import given, strategies as st

from swarmscribe import FormatError
from swarmscribe.reflex import Level, Reflex

from ..strategies import nouns
from .test_detection import levels, shell


def edit(number, path="src/fee.go"):
    args = {"file_path": path, "old_string": f"x = {number}", "new_string": f"x = {number + 1}"}
    return {"tool": "Edit", "args": args, "result": "The file was updated."}


def after_edits(checks):
    """The levels of the checks, each of which follows a new edit."""
    return levels([call for n, check in enumerate(checks) for call in (edit(n), check)])[1::2]


_names = st.lists(nouns, min_size=6, max_size=6, unique=True)


@given(_names)
def test_searches_that_find_nothing_are_no_failures(names):
    for form in (
        *("rg -n {} src", "git grep {}", "cd a && ls | grep {}", "grep -r {} . | wc -l"),
        *("grep -q {} a && echo found", "findstr /s {} *.cs", "find . | xargs grep {}", "which {}"),
    ):
        assert "t" not in levels([shell(form.format(name), error=True) for name in names]), form
    for result in ("", "No matches found", "No files found."):
        calls = [{"tool": "Grep", "args": {"q": n}, "result": result, "error": True} for n in names]
        assert "t" not in levels(calls)


ERRORS = [
    "./fee.go:{line}:2: undefined: {name}",
    "error[E0425]: cannot find value `{name}`\n --> src/fee.rs:{line}:5\nerror: could not compile",
    "src/fee.ts({line},1): error TS2304: Cannot find name '{name}'.",
    "src/{name}.ts({line},1): error TS2304: Cannot find name 'x'.\n\nFound 1 error.",
    "--- FAIL: Test{name} (0.0{line}s)\nFAIL",
    "fee.rb:{line}:in `run': undefined method `{name}' for nil (NoMethodError)",
]


@given(_names, st.sampled_from(ERRORS))
def test_different_errors_are_progress_and_one_that_only_moves_is_not(names, form):
    def run(names):
        outputs = [form.format(line=line, name=name) for line, name in enumerate(names)]
        return after_edits([shell("./check", output, error=True) for output in outputs])

    assert "t" not in run(names)
    assert run(names[:1] * 3).find("t") == 2


@given(st.integers(3, 12))
def test_a_list_of_errors_that_shrinks_is_progress(count):
    errors = [f"fee.c:{line}:1: error: expected ';'" for line in range(count)]
    outputs = ["\n".join(errors[:left]) for left in range(count, 0, -1)]
    assert "t" not in after_edits([shell("make", output, error=True) for output in outputs])


@given(_names, st.sampled_from(["node fee.js", "make"]))
def test_an_error_that_keeps_coming_back_is_a_loop_unless_the_check_passed_between(names, command):
    def run(between):
        lasting = [shell(command, f"{name}\nTypeError: no fee", error=True) for name in names]
        return after_edits([call for pair in zip(lasting, between, strict=True) for call in pair])

    assert run([shell(command, f"Error: no {name}", error=True) for name in names]).find("t") == 8
    assert "t" not in run([shell(command, "ok")] * len(names))


@pytest.mark.parametrize("tool", ["TaskOutput", "write_stdin", "functions.wait", "read_bash"])
def test_a_hosts_polling_tool_has_the_allowance_for_polling(tool):
    assert levels([{"tool": tool, "args": {"id": 1}, "result": "running"}] * 30).find("t") == 29


@given(st.sampled_from(["node fee.js", "go run .", "curl -s localhost/fee"]), st.integers())
def test_one_value_after_new_edits_is_a_loop_and_a_word_of_success_is_not(command, value):
    assert after_edits([shell(command, f"total {value}")] * 4) == "ooot"
    for fine in ("", "12 passed", "ok  \tfee\t0.1s", "Done."):
        assert "t" not in after_edits([shell(command, fine)] * 6)


def test_a_check_that_stays_the_same_while_other_files_are_edited_is_no_loop():
    calls = [c for n in range(6) for c in (edit(n, f"{n}.go"), shell("go run .", "total 3"))]
    assert "t" not in levels(calls)


@given(_names, st.booleans())
def test_the_third_revert_of_an_edit_that_broke_something_is_a_loop(names, breaks):
    def swap(old, new):
        return {"tool": "Edit", "args": {"path": "fee.go", "old": old, "new": new}, "result": "ok"}

    for command in ("git restore fee.go", "git reset --hard", "cp fee.go.bak fee.go", None):
        calls = []
        for name in names[:3]:
            check = shell("go test", f"undefined: {name}", error=breaks)
            calls += [swap("x", name), check, shell(command) if command else swap(name, "x")]
        assert levels(calls).find("t") == (8 if breaks else -1), command


@given(st.lists(st.integers(0, 3), max_size=25))
def test_edits_errors_and_reverts_survive_an_export(steps):
    whole, part = Reflex(), Reflex()
    for n, step in enumerate(steps):
        failure = shell(f"go test -count {n}", f"panic: no fee\n{n % 2}", error=True)
        call = (edit(n), failure, shell("go run .", "NaN"), shell("git restore ."))[step]
        part.restore(part.export())
        assert part.observe(**call) == whole.observe(**call)


def test_a_state_that_was_saved_is_still_read_and_one_in_an_older_format_is_refused():
    (reflex := Reflex()).restore(
        '{"format":2,"calls":[["7f3a9a7f73b90cea","c7b68ac37f364473","935a2a35a0ce0cc1",false,'
        'false,true,1,"","","",[[],[],"",""]]],"cycles":0,"cap":3,"recoveries":{},"patterns":{}}'
    )
    assert levels([shell("ls", "a.py, elapsed=2.5")] * 2, reflex) == "wt"
    with pytest.raises(FormatError, match="no longer read"):
        Reflex().restore('{"format": 1, "calls": []}')


def test_a_revert_after_the_check_has_passed_again_is_no_failed_attempt():
    calls = []
    for n in range(4):
        failure, success = (
            shell("go test", f"panic: fee {'abcd'[n]}", error=True),
            shell("go test", f"ok {n}"),
        )
        calls += [edit(n), failure, edit(n + 9), success, shell("git restore src/fee.go", f"{n}")]
    assert "t" not in levels(calls)


@given(st.sampled_from(["ls -l src # try {}", "grep -m {} fee a.go", "cat src/{}/../a.go"]))
def test_varied_calls_with_one_result_get_one_warning(form):
    assert levels([shell(form.format(n), "fee = 1") for n in range(12)]) == "ooooooowoooo"
    assert levels([shell(form.format(n), f"fee = {n}") for n in range(12)]) == "o" * 12
    assert levels([shell(form.format(n), "") for n in range(12)]) == "o" * 12


def test_an_edit_is_no_attempt_to_mend_a_tool_that_runs_no_code():
    def refused(n):
        return edit(n, f"src/{n}.go") | {"result": "File has not been read yet.", "error": True}

    assert "t" not in levels([call for n in range(6) for call in (refused(n), edit(n + 9))])
    assert "t" in levels([refused(n) for n in range(3)])


@given(_names)
def test_looking_for_different_missing_files_takes_twice_as_many_failures(names):
    calls = [shell(f"wc db/{n}.py", f"wc: db/{n}.py: No such file", error=True) for n in names]
    assert levels(calls) == "ooooot"


@given(st.sampled_from(["python", "run_code", "execute_code"]), st.integers(3, 12))
def test_new_calls_of_a_code_tool_are_progress(tool, rounds):
    reflex = Reflex()
    for number in range(rounds):
        ran = reflex.observe(tool, {"code": f"print({number} + 1)"}, str(number + 1))
        looked = reflex.observe("shell", {"command": "ls"}, "a.py")
        assert ran.level is looked.level is Level.OK
