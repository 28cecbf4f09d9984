"""How a command's event is completed from Codex's rollout. `tests/clients` runs the real client."""

import json

import pytest

from swarmscribe.hosts.codex import translate

from ..support import write
from .hooks import codex


@pytest.fixture
def reported(tmp_path):
    def reported(item, *later):
        """The calls of an event with no output, whose rollout has this record and later lines."""
        record = {"type": "CommandExecution", "id": "call_0", "cwd": tmp_path.as_uri()} | item
        lines = [json.dumps({"type": "event_msg", "payload": {"item": record}}), *later]
        path = write(tmp_path / "rollout.jsonl", "\n".join(lines) + "\n")
        name, fields = codex("make", "")
        place = {"cwd": str(tmp_path), "transcript_path": str(path)}
        event = translate(fields | place | {"hook_event_name": name})
        return event.calls if event else ()

    return reported


def test_a_record_is_found_far_back_among_lines_that_name_it(reported):
    later = json.dumps({"payload": {"call_id": "call_0", "output": "x" * 2_000_000}})
    [call] = reported({"exit_code": 2, "aggregated_output": "early"}, later, '{"id": "call_0", ')
    assert (call.result, call.error, call.args) == ("early", True, {"command": "make"})


def test_a_command_in_another_folder_names_it(reported, tmp_path):
    folder = tmp_path / "é %41 b"
    [call] = reported({"exit_code": 0, "cwd": folder.as_uri()})
    assert (call.args["workdir"], call.error) == (str(folder), False)


@pytest.mark.parametrize("item", [{}, {"exit_code": None}, {"exit_code": 0, "id": "call_1"}])
def test_without_its_exit_code_a_command_has_not_passed(reported, item):
    [call] = reported(item)
    assert call.error is None
