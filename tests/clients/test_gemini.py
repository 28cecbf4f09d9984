"""What is particular to Gemini CLI."""

from .client import ADVICE, FAILS, LOOP, only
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
