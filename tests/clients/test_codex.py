"""What is particular to Codex."""

import json
import re

import pytest

from ..support import skill_file, write
from .client import ADVICE, FAILS, LOOP, PASSES, only
from .codex import Codex, javascript

pytestmark = only(Codex)

MISSING = "ModuleNotFoundError: No module named 'shop'", "Run it with PYTHONPATH=src."


def poll(request, chars=""):
    process = re.findall(r'session_id\\":(\d+)', json.dumps(request["input"]))[-1]
    return "write_stdin", {"session_id": int(process), "chars": chars, "yield_time_ms": 30_000}


@pytest.fixture
def collect(client):
    """A step that makes the file for which a command waits, and then collects the command's end."""

    def step(request):
        (client.repo / "go-on").touch()
        return poll(request)

    return step


def test_codex_gives_its_default_model_a_script_tool_and_no_shell(client):
    [request] = client.converse("Check it", ["Done."])
    names = {tool["name"] for group in request.body["input"][0]["tools"] for tool in group["tools"]}
    assert names & {"exec", "exec_command"} == {"exec"}


def test_codex_counts_a_call_once_although_two_hooks_get_it(client, swarmscribe):
    swarmscribe("install", "codex")
    swarmscribe("install", "codex", "--user")
    requests = client.converse("Check it", [*[client.shell(FAILS)] * 3, "Stuck."])
    assert [request.text.count(LOOP) for request in requests] == [0, 0, 0, 1]


@pytest.mark.parametrize("tty", [False, True])
def test_codex_is_advised_on_an_error_that_a_long_command_printed_early(
    client, swarmscribe, teach, collect, tty
):
    teach(*MISSING)
    swarmscribe("install", "codex")
    command = f"{FAILS}; until [ -e go-on ]; do sleep 0.1; done; exit 1"
    script = [client.shell(command, yield_time_ms=3000, tty=tty), collect, "Done."]
    _, running, ended = client.converse("Check it", script)
    assert ("No module named" in running.text, ADVICE in running.text) == (True, False)
    assert MISSING[1] in ended.since(running)


@pytest.mark.parametrize("ending", ["passes", "fails", "runs on"])
def test_a_silent_long_command_is_a_fix_only_if_it_has_passed(
    client, swarmscribe, library, collect, ending
):
    waits = "while not os.path.exists('go-on'):\n    time.sleep(0.1)\nos.remove('go-on')"
    code = 3 * (ending == "fails")
    write(client.repo / "check.py", f"import os, time, shop\n{waits}\nraise SystemExit({code})\n")
    swarmscribe("install", "codex", "--learn")
    script = [client.shell(FAILS), client.shell(PASSES, yield_time_ms=250)]
    for prompt in ("Round the taxes", "Add a discount"):
        client.converse(prompt, [*script, *[collect] * (ending != "runs on"), "Done."])
    assert len(library.entries()) == (ending == "passes")


@pytest.mark.parametrize("tty", [False, True])
def test_a_command_that_the_model_interrupts_has_not_failed(client, swarmscribe, tty):
    swarmscribe("install", "codex")
    start = client.shell("printf Serving && sleep 60", yield_time_ms=500, tty=tty)
    script = [*[start, lambda request: poll(request, "\x03")] * 3, "Done."]
    assert "[swarmscribe]" not in client.converse("Try the server", script)[-1].text


def test_each_command_of_a_script_gets_its_own_advice(client, swarmscribe, teach):
    other = "ModuleNotFoundError: No module named 'ledger'", "Build it with `make ledger` first."
    teach(*MISSING)
    teach(*other)
    swarmscribe("install", "codex")
    commands = FAILS, "python -c 'import ledger'", PASSES, f"{FAILS} --again"
    calls = ", ".join(javascript(client.shell(command)) for command in commands)
    script = [("exec", f"text(await Promise.all([{calls}]));"), "Done."]
    before, after = client.converse("Go on with it", script)
    assert [after.since(before).count(fix) for fix in (MISSING[1], other[1])] == [1, 1]


def test_a_fix_that_is_only_another_folder_is_learned(client, swarmscribe, library):
    swarmscribe("install", "codex", "--learn")
    command = "python -m shop"
    script = [client.shell(command), client.shell(command, workdir="src"), "Done."]
    for prompt in ("Round the taxes", "Add a discount"):
        client.converse(prompt, script)
    [entry] = library.entries()
    assert "cd src" in entry.body


def test_a_patch_brings_the_lessons_about_its_file(client, swarmscribe, library, tmp_path):
    lesson = "Regenerate it with `make shop`, and never by hand."
    library.import_from(skill_file(tmp_path, "shop", body=lesson, more="paths: ['src/*.py']\n"))
    swarmscribe("install", "codex")
    patch = "*** Begin Patch\n*** Update File: src/shop.py\n@@\n+TAX = 20\n*** End Patch"
    before, after = client.converse("Go on with it", [("apply_patch", patch), "Done."])
    assert (client.repo / "src/shop.py").read_text() == "TAX = 20\n"
    assert lesson in after.since(before)


def test_a_subagent_is_advised_and_waiting_for_it_is_no_loop(client, swarmscribe, teach):
    teach(*MISSING)
    swarmscribe("install", "codex")
    client.subagent_script = [client.shell(FAILS), "It fails."]
    sleep = "clock.sleep", {"duration_ms": 1}
    wait = "collaboration.wait_agent", {"timeout_ms": 1}
    script = [*client.delegation(), *[sleep] * 4, *[wait] * 3, "Done."]
    last = client.converse("Go on with it", script)[-1]
    assert MISSING[1] in client.subagent_requests[1].since(client.subagent_requests[0])
    assert (ADVICE in last.text, "[swarmscribe]" in last.text) == (False, False)
