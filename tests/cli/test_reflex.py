import json
import re

import pytest
from hypothesis import example, given, strategies as st

from ..strategies import fewer, nouns
from .commands import invoke

CALL = {"tool": "Bash", "args": {"command": "make"}, "result": "no rule", "error": True}


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def exchange(id, result="no rule", **more):
    use = {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": "make"}}
    content = [{"type": "text", "text": result}]
    done = {"type": "tool_result", "tool_use_id": id, "content": content, "is_error": True}
    return [
        {"type": "assistant", "message": {"content": [use]}, **more},
        {"type": "user", "message": {"content": [done]}, **more},
    ]


def replay(data, *options, exit_code=0):
    return invoke("reflex", "replay", "-", *options, input=data, exit_code=exit_code)


def fired(data, *options):
    signals = json.loads(replay(data, "--json", *options).stdout)["signals"]
    return [
        (signal["number"], signal["trigger"]) for signal in signals if signal["level"] == "trigger"
    ]


FORMATS = {
    "lines": lambda n: lines([CALL] * n),
    "windows": lambda n: lines([CALL] * n).replace("\n", "\r\n\r\n").encode("utf-16"),
    "array": lambda n: json.dumps([CALL] * n, indent=2),
    "transcript": lambda n: lines(
        [{"type": "summary"}, *(r for i in range(n) for r in exchange(str(i)))]
    ),
    "trajectory": lambda n: json.dumps(
        {"trajectory": [{"action": "make\n", "observation": "no rule"}] * n}
    ),
}


@pytest.mark.parametrize("form", FORMATS)
@fewer(8)
@given(calls=st.integers(2, 6), limit=st.integers(3, 6))
@example(calls=3, limit=3)
def test_each_format_is_replayed_with_the_thresholds_given(form, calls, limit):
    data, options = FORMATS[form](calls), (f"--repeats={limit}", f"--failures={limit}")
    triggers = fired(data, *options)
    assert triggers[:1] == [(limit, "repeated")] * (calls >= limit)
    assert fired(data, "--polling", "make") == []
    summary = replay(data, *options).stdout.splitlines()[-1]
    assert re.fullmatch(rf"calls={calls}, warnings=\d, triggers={len(triggers)}", summary)


@fewer(4)
@given(st.integers(1, 3), st.integers(1, 14))
def test_bad_lines_are_named_or_counted_and_the_rest_replayed(calls, bad):
    result = replay(FORMATS["lines"](calls) + "\n".join(['{"tool": "Ba'] * bad))
    assert f"Skipped line {calls + 1}" in result.stderr
    assert result.stderr.count("Skipped line") == min(bad, 10)
    assert (f"Skipped {bad - 10} more." in result.stderr) == (bad > 10)
    assert f"calls={calls}, warnings={int(calls > 1)}, triggers={int(calls > 2)}" in result.stdout


@fewer(3)
@given(st.permutations("xxxyyyzz").map(lambda agents: agents[:6]))
def test_each_agent_of_a_transcript_has_its_own_reflex(agents):
    records = [r for n, agent in enumerate(agents) for r in exchange(str(n), agentId=agent)]
    thirds = [n for n, agent in enumerate(agents, 1) if agents[:n].count(agent) == 3]
    assert fired(lines(records)) == [(n, "repeated") for n in thirds]


@pytest.mark.parametrize("data", ["", "hello", "[1]", '{"a": 1}'])
def test_a_file_of_another_kind_is_refused(data):
    assert "is not JSON Lines of calls" in replay(data, exit_code=1).stderr


@fewer(4)
@given(
    st.lists(
        st.tuples(st.none() | nouns, st.integers(2, 3)),
        min_size=1,
        max_size=4,
        unique_by=lambda run: run[0],
    )
)
def test_each_run_has_its_own_reflex_and_is_named(runs):
    data = lines({"calls": [CALL] * calls} | ({"id": id} if id else {}) for id, calls in runs)
    signals = json.loads(replay(data, "--json").stdout)["signals"]
    assert [(signal["run"], signal["level"]) for signal in signals] == [
        (id or str(position), level)
        for position, (id, calls) in enumerate(runs, 1)
        for level in ("warn", "trigger")[: calls - 1]
    ]
    assert replay(data).stdout.split()[1] == ("run" if runs[1:] else "place")


def test_a_refusal_triggers_the_reflex_unless_it_is_a_persons():
    denied = exchange("d", "Permission to use Bash has been denied.")
    assert fired(lines(denied)) == [(1, "blocked")]
    no = "The user doesn't want to proceed with this tool use."
    assert fired(lines(record for id in "abc" for record in exchange(id, no))) == []
