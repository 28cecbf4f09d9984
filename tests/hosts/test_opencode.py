"""How the events of our OpenCode plugin are read. `tests/clients` runs the plugin itself."""

import pytest

from swarmscribe.hosts.opencode import translate


def calls(**fields):
    event = translate({"hook_event_name": "tool.execute.after", "tool_name": "any"} | fields)
    return event and [(c.result, c.error, c.blocked, c.is_running) for c in event.calls]


@pytest.mark.parametrize(
    ("text", "code", "output", "failed"),
    [
        ("(no output)", 0, "", False),
        ("(no output)\nExited with code 1", 1, "", True),
        ("No rule\n\nExited with code 2", 2, "No rule\n", True),
        ("(no output)\nKilled by SIGSEGV", None, "\nKilled by SIGSEGV", True),
    ],
)
def test_a_command_has_its_own_output_and_outcome(text, code, output, failed):
    assert calls(output=text, exit=code, status="completed") == [(output, failed, False, False)]


def test_a_command_in_the_background_has_no_outcome():
    assert calls(output="Moved", exit=None, status="running") == [("Moved", None, False, True)]


def test_a_script_says_whether_it_threw():
    assert calls(output="Error: x", failed=True) == [("Error: x", True, False, False)]
    assert calls(output="[]") == [("[]", None, False, False)]


def test_a_rule_blocks_a_call_and_a_call_that_the_user_declined_does_not_count():
    assert calls(error="No", error_type="Tool.Error") == [("No", True, False, False)]
    assert calls(error="No", error_type="Permission.BlockedError") == [("No", True, True, False)]
    assert calls(error="No", error_type="Permission.CorrectedError") is None


def test_the_end_of_a_subagent_does_not_end_the_task():
    assert translate({"hook_event_name": "session.idle", "agent_id": "helper"}) is None
