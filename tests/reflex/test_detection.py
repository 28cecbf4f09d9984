import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swarmscribe.reflex import Reflex

from ..support import TOKEN, cases


def shell(command, result="", **flags):
    return {"tool": "shell", "args": {"command": command}, "result": result, **flags}


def levels(calls, reflex=None):
    """One letter a call: o for ok, w for warn, t for trigger."""
    reflex = reflex or Reflex()
    return "".join(reflex.observe(**call).level[0] for call in calls)


@pytest.mark.parametrize("case", cases("traces"))
def test_a_trace_first_triggers_where_it_should(case):
    assert levels(case["calls"]).find("t") == (case["first_trigger"] or -1)


def test_the_second_call_warns_and_the_third_triggers():
    assert levels([shell("ls", "a")] * 4) == "owtt"
    assert levels([shell("ls", "a")] * 5, Reflex(repeats=5)) == "ooowt"


@pytest.mark.parametrize("length", [2, 3, 4])
def test_a_cycle_of_successful_calls_triggers_as_its_third_round_starts(length):
    assert levels([shell(f"cat {n}", "x") for n in range(length)] * 3).find("t") == 2 * length


@pytest.mark.parametrize(
    "template",
    [
        *("2026-03-0{n} 10:00:0{n},12{n} INFO", "Mon, 02 Mar 2026 1{n}:00:00 GMT", "0{n}.03.2026"),
        *("[00:0{n}<01:1{n}]", "at {n}:15 PM", "0{n}/0{n}/2026", "2026030{n}T10000{n}Z"),
        *("in {n}.25s", "real 0m{n}.003s", "({n}5 ms)", "took {n} minutes, {n} seconds", "{n}µs"),
        "T/2026-03-01T10_00_0{n}_123Z.log",
        "\x1b[90m10:00:0{n} AM",
        "/pytest-{n}/a",
        *("up {n}h{n}m", "elapsed=1.{n}", '"duration_ms": {n}7,', '"elapsedSeconds":{n}'),
        *(
            "ts 177000000{n}",
            "177000000{n}123",
            "time:10:00:0{n}",
            "<Job at 0x7f0{n}>",
            "Time: 0.{n}",
        ),
    ],
)
def test_a_change_only_in_a_time_is_no_progress(template):
    assert levels([shell("poll", "x " + template.format(n=n)) for n in (1, 2, 3)]) == "owt"


@pytest.mark.parametrize(
    "template",
    [
        *("{n} files", "{n}0%", "a.py:1{n}:12: error", " 1{n}:12  error  no-undef", "{n}0 MB"),
        *(
            "step {n}/9",
            "commit a{n}d",
            "{n} steps",
            "160000000{n} bytes",
            "timeouts: {n}",
            "v1.{n}.3",
        ),
    ],
)
def test_a_change_in_any_other_number_is_progress(template):
    assert levels([shell("poll", template.format(n=n)) for n in (1, 2, 3)]) == "ooo"


def test_the_form_of_arguments_and_a_commands_description_make_no_difference():
    forms = ['{"command": "ls  -l"}', {"command": " ls -l\n", "description": "Again"}]
    calls = [{"tool": "Bash", "args": args, "result": "a"} for args in (*forms, forms[0])]
    assert levels(calls) == "owt"


def test_polling_and_its_sleeps_get_a_larger_finite_allowance():
    calls = [shell("gh run view 7", "queued"), shell("sleep 5")] * 40
    assert levels(calls).find("t") == 4
    assert levels(calls, Reflex(polling=["gh run view"])).find("t") == 58


def test_ever_longer_sleeps_are_no_progress():
    calls = [call for n in range(3) for call in (shell("poll", "busy"), shell(f"sleep {n}"))]
    assert levels(calls).find("t") == 4


def test_a_sleep_between_polls_that_advance_is_no_loop():
    calls = [call for n in range(9) for call in (shell("poll", f"{n} of 9"), shell("sleep 1"))]
    assert set(levels(calls)) == {"o"}


def test_one_double_check_after_much_work_only_warns():
    calls = [c for n in range(5) for c in (shell(f"touch {n}"), shell("pytest", "9 passed"))]
    assert levels([*calls, calls[-1]]) == "o" * 10 + "w"


@pytest.mark.parametrize("blank", ["", " \n", None, [], b""])
def test_a_blank_result_triggers_on_an_actions_third_call(blank):
    reflex = Reflex()
    assert levels([shell("rg x", "a"), shell("rg x", "b")], reflex) == "oo"
    assert reflex.observe(**shell("rg x", blank)).trigger == "empty"


def test_failures_count_by_verb_until_any_call_succeeds():
    failing = [shell(c, c, error=True) for c in ("pip a", "cd x && A=1 sudo pip b", "/bin/pip c")]
    assert levels([*failing[:2], shell("make", error=True), failing[2]]) == "ooot"
    assert levels([*failing[:2], shell("ls", "a"), failing[2]]) == "oooo"


@pytest.mark.parametrize(
    ("command", "level"),
    [
        *(("cat .env", "t"), ("grep 'rm -rf' x", "t"), ("npm test", "t"), ("cat 'open", "t")),
        *(("rm -rf x", "o"), ("ls && sudo /bin/rm x", "o"), ("git reset --hard", "o")),
        *(("find . -exec rm {} +", "o"), ("psql -c 'DROP TABLE t'", "o"), ("Remove-Item x", "o")),
        *(("kubectl delete pod x", "o"), ("ls | xargs -0 rm", "o"), ("bash -c 'rm x'", "o")),
    ],
)
def test_a_refusal_triggers_unless_the_command_is_destructive(command, level):
    assert levels([shell(command, "denied", blocked=True)]) == level


def test_a_request_triggers():
    assert Reflex().request("I am lost").level == "trigger"


def test_what_is_remembered_is_bounded_and_holds_no_text_and_a_signal_no_credential():
    reflex = Reflex()
    levels([shell(f"zanzibar {n}", "zanzibar") for n in range(200)], reflex)
    size = len(reflex.export())
    levels([shell(f"zanzibar {n}", "zanzibar") for n in range(200, 2000)], reflex)
    assert (len(reflex.export()), "zanzibar" in reflex.export()) == (size, False)
    assert TOKEN not in repr(reflex.observe(**shell(f"curl {TOKEN}", TOKEN, blocked=True)))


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


@pytest.mark.parametrize("state", ["", "[]", json.dumps({"format": 1, "calls": [[1]]})])
def test_a_damaged_state_is_refused(state):
    with pytest.raises(ValueError, match=r"Reflex\.export"):
        Reflex().restore(state)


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


def test_padding_that_changes_with_a_duration_is_no_progress():
    ends = (
        "===== 1 failed in 9.8s =====",
        "==== 1 failed in 10.2s ====",
        "==== 1 failed in 61s (0:01:01) ====",
    )
    assert levels([shell("pytest", end, error=True) for end in ends]) == "owt"


def test_polling_many_jobs_in_turn_ends_too():
    calls = [shell(f"job {n}", "queued") for n in range(9)] * 40
    assert levels(calls, Reflex(polling="job")).find("t") == 9 * 29


def test_thinking_is_no_progress_and_a_command_after_a_sleep_is():
    thoughts = [{"tool": "think", "args": {"text": n}, "result": ""} for n in range(3)]
    assert "t" in levels(
        [call for thought in thoughts for call in (shell("poll", "busy"), thought)]
    )
    tails = [shell("sleep 30; tail log", f"step {n}") for n in range(5)]
    assert set(levels([call for tail in tails for call in (shell("ps", "up"), tail)])) == {"o"}
