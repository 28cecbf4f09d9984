import json

import pytest
from click.testing import CliRunner

from swarmscribe.cli.main import cli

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
    result = CliRunner().invoke(cli, ["reflex", "replay", "-", *options], input=data)
    assert result.exit_code == exit_code, result.output
    return result


def fired(data, *options):
    signals = json.loads(replay(data, "--json", *options).stdout)["signals"]
    return [
        (signal["number"], signal["trigger"]) for signal in signals if signal["level"] == "trigger"
    ]


@pytest.mark.parametrize(
    "data",
    [
        lines([CALL] * 3),
        lines([CALL] * 3).replace("\n", "\r\n\r\n").encode("utf-16"),
        json.dumps([CALL] * 3, indent=2),
        lines([{"type": "summary"}, *exchange("a"), *exchange("b"), *exchange("c")]),
        json.dumps({"trajectory": [{"action": "make\n", "observation": "no rule"}] * 3}),
    ],
    ids=["lines", "windows", "array", "transcript", "trajectory"],
)
def test_each_format_is_replayed_with_the_thresholds_given(data):
    assert fired(data) == [(3, "repeated")]
    assert fired(data, "--polling", "make") == fired(data, "--repeats=4", "--failures=4") == []
    assert "calls=3, warnings=1, triggers=1" in replay(data).stdout


def test_each_agent_of_a_transcript_has_its_own_reflex_and_refusals_count():
    denied = exchange("d", "Permission to use Bash has been denied.", agentId="y")
    records = [*exchange("a"), *exchange("b"), *exchange("c", agentId="x"), *denied]
    assert fired(lines(records)) == [(4, "blocked")]


def test_a_bad_line_is_named_and_the_rest_replayed():
    result = replay(lines([CALL] * 3) + '{"tool": "Ba')
    assert "Skipped line 4" in result.stderr
    assert "triggers=1" in result.stdout


@pytest.mark.parametrize("data", ["", "hello", "[1]", '{"a": 1}'])
def test_a_file_of_another_kind_is_refused(data):
    assert "is not JSON Lines of calls" in replay(data, exit_code=1).stderr


def test_each_run_has_its_own_reflex_and_is_named():
    runs = [{"id": "short", "calls": [CALL] * 2}, {"calls": [CALL] * 3}]
    assert fired(lines(runs)) == [(5, "repeated")]
    signals = json.loads(replay(lines(runs), "--json").stdout)["signals"]
    assert [signal["run"] for signal in signals] == ["short", "2", "2"]
    assert replay(lines(runs)).stdout.split()[:3] == ["number", "run", "place"]
    assert "run" not in replay(lines(runs[:1])).stdout.split()


def test_a_persons_no_triggers_nothing():
    no = "The user doesn't want to proceed with this tool use."
    assert fired(lines(record for id in "abc" for record in exchange(id, no))) == []
