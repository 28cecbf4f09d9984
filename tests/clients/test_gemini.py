"""What is particular to Gemini CLI."""

import pytest

from ..support import write
from .client import ADVICE, FAILS, LOOP, PASSES, only
from .gemini import Gemini

pytestmark = only(Gemini)


def test_advice_that_gemini_would_drop_comes_with_the_next_result(client, swarmscribe):
    swarmscribe("install", "gemini")
    script = [*[("read_file", {"file_path": "gone.txt"})] * 3, client.shell("ls"), "Done."]
    assert LOOP in client.converse("Read it", script)[-1].messages[-1]


def test_geminis_subagent_does_not_use_up_the_main_agents_advice(client, swarmscribe, teach):
    teach("ModuleNotFoundError: No module named 'shop'", "Run it with PYTHONPATH=src.")
    swarmscribe("install", "gemini")
    script = [
        client.shell(FAILS),
        ("invoke_agent", {"agent_name": "generalist", "prompt": "Go and see"}),
        client.shell(FAILS),
        ("complete_task", {"result": {"response": "It fails."}}),
        client.shell(FAILS),
        "Done.",
    ]
    for request in client.converse("Check it", script)[1::2]:
        assert (ADVICE in request.messages[-1], "You have made" in request.text) == (True, False)


def test_each_of_geminis_parallel_calls_gets_its_own_advice(client, swarmscribe, teach):
    fixes = {"shop": "Run it with PYTHONPATH=src.", "ledger": "Build it with `make ledger` first."}
    for module, fix in fixes.items():
        teach(f"ModuleNotFoundError: No module named '{module}'", fix)
    swarmscribe("install", "gemini")
    # Gemini cuts a long output before the model sees it.
    commands = f"seq 100000; {FAILS}", "python -c 'import ledger'", PASSES
    before, after = client.converse("Go on with it", [[*map(client.shell, commands)], "Done."])
    assert [after.since(before).count(fix) for fix in fixes.values()] == [1, 1]


@pytest.mark.parametrize("runs_on", [False, True])
def test_a_command_in_geminis_background_is_no_fix(client, swarmscribe, library, runs_on):
    write(client.repo / "check.py", "import time, shop\n\ntime.sleep(2)\n")
    swarmscribe("install", "gemini", "--learn")
    tool, args = client.shell(PASSES)
    script = [client.shell(FAILS), (tool, args | {"is_background": runs_on}), "Done."]
    for prompt in ("Round the taxes", "Add a discount"):
        client.converse(prompt, script)
    assert len(library.entries()) == (not runs_on)
