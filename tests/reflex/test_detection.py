import json
import pickle
from datetime import datetime, timedelta

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe.reflex import Reflex

from ..strategies import fewer, json_values, nouns, phrases
from ..support import SPLIT_TOKENS, TOKEN, cases


def shell(command, result="", **flags):
    return {"tool": "shell", "args": {"command": command}, "result": result, **flags}


def levels(calls, reflex=None):
    """One letter a call: o for ok, w for warn, t for trigger."""
    reflex = reflex or Reflex()
    return "".join(reflex.observe(**call).level[0] for call in calls)


@pytest.mark.parametrize("case", cases("traces"))
def test_a_trace_first_triggers_where_it_should(case):
    assert levels(case["calls"]).find("t") == (case["first_trigger"] or -1)


@given(st.integers(2, 12), json_values, phrases)
@example(3, {"command": "ls"}, "a")
def test_a_repeated_call_triggers_at_the_threshold_and_warns_just_before(repeats, args, result):
    calls = [{"tool": "look", "args": args, "result": result}] * (repeats + 1)
    expected = "ott" if repeats == 2 else "o" * (repeats - 2) + "wtt"
    assert levels(calls, Reflex(repeats=repeats)) == expected


@given(st.integers(1, 20), st.integers(3, 5), st.integers(0, 20))
def test_a_cycle_of_successful_calls_triggers_as_its_last_round_starts(length, repeats, work):
    before = [shell(f"touch {n}", "done") for n in range(work)]
    cycle = [shell(f"cat {n}", "x") for n in range(length)]
    found = levels(before + cycle * repeats, Reflex(repeats=repeats))
    assert found.find("t") == work + (repeats - 1) * length


CLOCKS = [
    *("{:%Y-%m-%d %H:%M:%S,%f} INFO", "Mon, 02 Mar 2026 {:%H:%M:%S} GMT", "{:%d.%m.%Y}"),
    *("[{0:%M:%S}<{0:%H:%M}]", "at {:%I:%M %p}", "{:%m/%d/%Y}", "{:%Y%m%dT%H%M%S}Z"),
    *("T/{:%Y-%m-%dT%H_%M_%S}_123Z.log", "\x1b[90m{:%I:%M:%S %p}", "time:{:%H:%M:%S}"),
]
COUNTERS = [
    *("in {}.25s", "real 0m{}.003s", "({} ms)", "took {0} minutes, {0} seconds", "{}µs"),
    *("/pytest-{}/a", "up {0}h{0}m", "elapsed=1.{}", '"duration_ms": {},', '"elapsedSeconds":{}'),
    *("ts 17700{:05}", "17700{:05}123", "<Job at 0x7f{:x}>", "Time: 0.{}"),
]


def three(values):
    return st.lists(values, min_size=3, max_size=3, unique=True)


@given(three(st.datetimes(datetime(2020, 1, 1), datetime(2039, 1, 1))))
def test_a_change_only_in_a_timestamp_is_no_progress(times):
    for form in CLOCKS:
        assert levels([shell("poll", "x " + form.format(at)) for at in times]) == "owt", form


@given(three(st.integers(0, 99_999)))
def test_a_change_only_in_a_duration_or_an_address_is_no_progress(numbers):
    for form in COUNTERS:
        assert levels([shell("poll", "x " + form.format(n)) for n in numbers]) == "owt", form


@given(three(st.floats(0, 3000)))
@example([9.8, 10.2, 61])
def test_padding_that_changes_with_a_duration_is_no_progress(durations):
    def as_pytest_ends(seconds):
        clock = f" ({timedelta(seconds=int(seconds))})" if seconds >= 60 else ""
        return f" 1 failed in {seconds:.2f}s{clock} ".center(80, "=")

    assert levels([shell("pytest", as_pytest_ends(s), error=True) for s in durations]) == "owt"


@given(three(st.integers(1, 999)))
def test_a_change_in_any_other_number_is_progress(numbers):
    for form in (
        *("{} files", "{}%", "a.py:{}:12: error", " {}:12  error  no-undef", "{}0 MB", "step {}/9"),
        *("commit a{}d", "{} steps", "1600000{:03} bytes", "timeouts: {}", "v1.{}.3"),
    ):
        assert levels([shell("poll", form.format(n)) for n in numbers]) == "ooo", form


@given(st.dictionaries(nouns, json_values, max_size=3), st.data())
def test_the_form_of_arguments_and_a_commands_description_make_no_difference(options, data):
    def spelling():
        gap, end = data.draw(st.text(" \t", min_size=1)), data.draw(st.text(" \n"))
        remark = data.draw(st.fixed_dictionaries({}, optional={"description": phrases}))
        items = list((options | remark | {"command": f"{gap}ls{gap}-l{end}"}).items())
        args = dict(data.draw(st.permutations(items)))
        return json.dumps(args) if data.draw(st.booleans()) else args

    assert levels([{"tool": "Bash", "args": spelling(), "result": "a"} for _ in range(3)]) == "owt"


@fewer(2)
@given(st.integers(1, 9), st.integers(4, 30), st.booleans())
@example(1, 30, True)
@example(9, 30, False)
def test_polling_jobs_in_turn_gets_a_larger_finite_allowance(jobs, allowance, sleeps):
    turn = [shell(f"gh run view {n}", "queued") for n in range(jobs)] + [shell("sleep 5")] * sleeps
    patient = Reflex(polling="gh run view", polling_repeats=allowance)
    assert levels(turn * 3).find("t") == 2 * len(turn)
    assert levels(turn * allowance, patient).find("t") == (allowance - 1) * len(turn)


@given(three(st.integers(0, 600) | phrases))
def test_sleeping_and_thinking_are_no_progress(pauses):
    def idle(pause):
        thought = {"tool": "think", "args": {"text": pause}, "result": ""}
        return thought if isinstance(pause, str) else shell(f"sleep {pause}")

    calls = [call for pause in pauses for call in (shell("poll", "busy"), idle(pause))]
    assert levels(calls).find("t") == 4


@given(
    st.integers(3, 20),
    st.sampled_from([shell("sleep 1"), shell("ps", "up"), shell("pytest", "9 passed")]),
    st.sampled_from(["poll", "sleep 30; tail log", "touch {}"]),
)
def test_a_successful_call_between_calls_that_advance_is_no_loop(rounds, same, advancing):
    calls = [c for n in range(rounds) for c in (shell(advancing.format(n), f"step {n}"), same)]
    assert set(levels(calls)) == {"o"}


@given(three(st.integers(1, 20)))
def test_the_same_failure_is_a_loop_whatever_comes_between(gaps):
    calls = []
    for gap in gaps:
        calls += [shell(f"touch {len(calls) + n}", "done") for n in range(gap)]
        calls.append(shell("make", "no rule", error=True))
    assert levels(calls).replace("o", "") == "wt"


def test_one_double_check_after_much_work_only_warns():
    calls = [c for n in range(5) for c in (shell(f"touch {n}"), shell("pytest", "9 passed"))]
    assert levels([*calls, calls[-1]]) == "o" * 10 + "w"


@given(st.text(" \t\r\n") | st.sampled_from([None, [], (), {}, b""]), st.integers(2, 6))
def test_a_blank_result_triggers_only_when_it_is_repeated(blank, repeats):
    reflex = Reflex(repeats=repeats)
    assert set(levels([shell("rg x", f"{n} hits") for n in range(1, repeats)], reflex)) == {"o"}
    assert "t" not in levels([shell("rg x", blank)] * (repeats - 1), reflex)
    assert reflex.observe(**shell("rg x", blank)).trigger == "empty"


_verbs = st.sampled_from(["pip", "make", None])
_spellings = st.sampled_from(["{}", "cd x && A=1 sudo {}", "/bin/{}"])


@given(st.lists(st.tuples(_verbs, _spellings), min_size=4, max_size=20), st.integers(1, 4))
@example([("pip", "{}")] * 3, 3)
def test_one_error_counts_by_verb_until_any_call_succeeds(steps, failures):
    reflex, failed = Reflex(failures=failures), []
    for number, (verb, spelling) in enumerate(steps):
        failed = [*failed, verb] if verb else []
        command = spelling.format(f"{verb or 'ls'} a{number}")
        signal = reflex.observe(**shell(command, f"cannot get a{number}", error=bool(verb)))
        assert signal.trigger == ("failing" if failed.count(verb) >= failures else None)


def test_by_default_the_third_repeat_or_failure_and_the_thirtieth_poll_trigger():
    assert levels([shell("ls", "a")] * 4) == "owtt"
    assert levels([shell(f"pip {n}", f"no {n}", error=True) for n in "abc"]) == "oot"
    assert levels([shell("job", "queued")] * 30, Reflex(polling=["job"])).find("t") == 29


HARMLESS = ["cat .env", "grep 'rm -rf' x", "npm test", "ls"]
DESTRUCTIVE = [
    *("rm -rf x", "sudo /bin/rm x", "git reset --hard", "find . -exec rm {} +", "Remove-Item x"),
    *("psql -c 'DROP TABLE t'", "kubectl delete pod x", "xargs -0 rm", "bash -c 'rm x'"),
]


@given(st.lists(st.sampled_from(HARMLESS), max_size=3), st.sampled_from([" && ", "; ", " | "]))
def test_a_refusal_triggers_unless_some_part_of_the_command_is_destructive(parts, joiner):
    def level(*parts):
        return levels([shell(joiner.join(parts), "denied", blocked=True)])

    assert level("ls", *parts) == level("cat 'open") == "t"
    for destructive in DESTRUCTIVE:
        assert level(*parts[1:], destructive, *parts[:1]) == "o", destructive


@given(st.text(), st.text())
def test_a_request_triggers_and_no_signal_holds_a_credential(before, after):
    text, reflex = f"{before} {TOKEN} {after}", Reflex()
    for signal in (
        reflex.request(text),
        reflex.observe("fetch", {"url": text}, text, blocked=True),
    ):
        assert signal.level == "trigger"
        assert TOKEN[4:12] not in repr(signal)


@pytest.mark.parametrize("split", SPLIT_TOKENS)
def test_a_signal_does_not_join_a_credential_that_hidden_characters_split(split):
    shown = repr(Reflex().observe(**shell("grep ghp_ .env", split, blocked=True)))
    assert ("result='[REDACTED]'" in shown, TOKEN[4:12] in shown) == (True, False)


@fewer(6)
@given(nouns, st.integers(1, 300))
def test_what_is_remembered_is_bounded_and_holds_no_text(word, more):
    reflex, calls = Reflex(), [shell(f"{word} {n}", word) for n in range(120 + more)]
    levels(calls[:120], reflex)
    size = len(reflex.export())
    levels(calls[120:], reflex)
    assert (len(reflex.export()), word in reflex.export()) == (size, False)


_calls = st.builds(
    shell, st.sampled_from("abc"), st.sampled_from(["", "x", "y"]), error=st.booleans()
)


@given(st.lists(_calls))
def test_a_process_per_call_sees_what_one_process_does(calls):
    whole, state = Reflex(), Reflex().export()
    for call in calls:
        part = Reflex()
        part.restore(state)
        assert pickle.loads(pickle.dumps(part)).observe(**call) == part.observe(**call)
        part.restore(state)
        assert part.observe(**call) == whole.observe(**call)
        state = part.export()


@given(st.lists(_calls, max_size=5), st.integers(0, 999), json_values)
@example([], 0, {"format": 1, "calls": [[1]]})
def test_a_cut_or_foreign_state_is_refused_and_the_current_one_kept(calls, cut, foreign):
    levels(calls, reflex := Reflex())
    state = reflex.export()
    for damaged in (state[: cut % len(state)], json.dumps(foreign)):
        with pytest.raises(ValueError, match=r"Reflex\.export"):
            reflex.restore(damaged)
        assert reflex.export() == state


@given(st.lists(_calls, min_size=3), st.integers(2, 4), st.integers(1, 4))
def test_higher_thresholds_never_trigger_where_lower_ones_do_not(calls, repeats, failures):
    strict = levels(calls, Reflex(repeats=repeats, failures=failures))
    lenient = levels(calls, Reflex(repeats=repeats + 1, failures=failures + 1))
    assert all(low == "t" for low, high in zip(strict, lenient, strict=True) if high == "t")


class Hostile:
    def __repr__(self):
        raise RuntimeError


_anything = st.recursive(
    st.one_of(st.none(), st.text(st.characters()), st.binary(), st.floats(), st.builds(Hostile)),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["command", 1, None]), inner),
    max_leaves=5,
)


@given(_anything, _anything, _anything, st.booleans())
def test_observe_never_raises(tool, args, result, blocked):
    reflex = Reflex()
    for _ in range(3):
        assert reflex.observe(tool, args, result, blocked=blocked).level in (
            "ok",
            "warn",
            "trigger",
        )


@pytest.mark.parametrize("setting", [{"repeats": 1}, {"tools": {"x": "y"}}, {"verify_mode": "no"}])
def test_a_wrong_setting_is_refused(setting):
    with pytest.raises((TypeError, ValueError)):
        Reflex(**setting)
