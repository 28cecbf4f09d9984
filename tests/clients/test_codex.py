"""What is particular to Codex."""

import json
import re

import pytest

from ..support import write
from .client import ADVICE, FAILS, LOOP, PASSES, only
from .codex import Codex

pytestmark = only(Codex)


def test_codex_counts_a_call_once_although_two_hooks_get_it(client, swarmscribe):
    swarmscribe("install", "codex")
    swarmscribe("install", "codex", "--user")
    requests = client.converse("Check it", [*[client.shell(FAILS)] * 3, "Stuck."])
    assert [request.text.count(LOOP) for request in requests] == [0, 0, 0, 1]


def test_codex_is_advised_on_an_error_that_a_long_command_printed_early(client, swarmscribe, teach):
    def poll(request):
        process = re.findall(r"running with session ID (\d+)", json.dumps(request))[-1]
        (client.repo / "go-on").touch()
        return "write_stdin", {"session_id": int(process), "yield_time_ms": 30_000}

    teach("ModuleNotFoundError: No module named 'shop'", "Run it with PYTHONPATH=src.")
    swarmscribe("install", "codex")
    tool, args = client.shell(f"{FAILS}; until [ -e go-on ]; do sleep 0.1; done")
    script = [(tool, args | {"yield_time_ms": 3000}), poll, "Done."]
    assert ADVICE in client.converse("Check it", script)[-1].text


@pytest.mark.parametrize("code", [0, 3])
def test_codex_tells_a_silent_success_from_a_silent_failure(client, swarmscribe, library, code):
    write(client.repo / "check.py", f"import shop\n\nraise SystemExit({code})\n")
    swarmscribe("install", "codex", "--learn")
    for prompt in ("Round the taxes", "Add a discount"):
        client.converse(prompt, [*map(client.shell, (FAILS, PASSES)), "Done."])
    assert len(library.entries()) == (code == 0)
