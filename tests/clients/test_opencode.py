"""What is particular to OpenCode."""

import json
import shlex
import sys
import time

import pytest

from swarmscribe import Library, Run

from ..noting import do
from ..support import TSC, block, make_repo, skill_file, write
from .client import ADVICE, FAILS, LOOP, PASSES, only
from .opencode import OpenCode

pytestmark = only(OpenCode)

ASKED = "Only if this task gave you a strong signal"
MISSING = "ModuleNotFoundError: No module named 'shop'", "Run it with PYTHONPATH=src."
LINTER = "the linter hangs on generated files", "Pass --exclude gen to ruff."

both_ways = pytest.mark.parametrize("options", [[], ["--standalone"]], ids=["service", "alone"])


@pytest.fixture
def launcher(tmp_path):
    """Gives a `--program` that lists each hook process in `pids`, and then runs a line of shell."""

    def make(line=""):
        script = f"""
            if [ "$1" = hook ]; then echo $$ >> {tmp_path}/pids; {line or ":"}; fi
            exec {shlex.quote(sys.executable)} -m swarmscribe "$@"
        """
        return "--program", f"sh {write(tmp_path / 'launcher/swarmscribe', script)}"

    return make


def counts(text, requests):
    return [request.text.count(text) for request in requests]


@both_ways
def test_one_hook_process_serves_a_whole_conversation(
    client, swarmscribe, library, teach, launcher, tmp_path, options
):
    name, client.options = teach(*MISSING), options
    swarmscribe("install", "opencode", *launcher("echo Starting"))
    read = client.tool("skill_read"), {"name": name}
    requests = client.converse("Go", [read, client.shell(FAILS), f"Done.\n\n{block(*LINTER)}"])
    assert MISSING[1] in requests[1].since(requests[0])
    assert counts(ADVICE, requests) == [0, 0, 1]
    assert LINTER[1] in [entry.body for entry in library.entries()]
    assert len((tmp_path / "pids").read_text().split()) == 1


def test_a_hook_that_hangs_or_dies_is_started_again(client, swarmscribe, teach, launcher, tmp_path):
    teach(*MISSING)
    pids = tmp_path / "pids"
    swarmscribe("install", "opencode", *launcher(f"[ $(wc -l < {pids}) = 1 ] && sleep 600"))
    kill = client.shell(f"kill -9 $(tail -n 1 {pids})")
    gone = client.shell(f"kill -0 $(head -n 1 {pids}) || echo It is gone | tr a-z A-Z")
    requests = client.converse("Go", [client.shell("ls"), kill, gone, client.shell(FAILS), "Done."])
    assert ADVICE in requests[4].since(requests[3])
    assert "IT IS GONE" in requests[3].text
    assert len(pids.read_text().split()) == 3


def test_one_service_keeps_each_projects_library_apart(client, swarmscribe, teach, root, tmp_path):
    name, other = teach(*TSC), OpenCode(client.home, make_repo(tmp_path / "other"))
    write(other.repo / ".git/config", '[remote "origin"]\nurl = https://example.com/other\n')
    swarmscribe("install", "opencode", "--user")
    search = client.tool("skill_search"), {"query": TSC[0]}
    with client.service():
        first = client.converse(TSC[0], [search, "Done."])
        second = other.converse(TSC[0], [search, f"Done.\n\n{block(*LINTER)}"])
    assert name in first[0].text
    assert name in first[1].since(first[0])
    assert name not in second[1].text
    assert "error" not in second[1].messages[-1]
    for repo, lesson in ((client.repo, TSC), (other.repo, LINTER)):
        assert [entry.body for entry in Library(root, repo=repo).entries()] == [lesson[1]]


def test_only_the_projects_plugin_acts_if_the_user_has_one_too(
    client, swarmscribe, teach, tmp_path
):
    name = teach(*TSC)
    swarmscribe("install", "opencode", "--propose")
    swarmscribe("install", "opencode", "--user", "--root", tmp_path / "empty")
    read = client.tool("skill_read"), {"name": name}
    requests = client.converse(TSC[0], [read, *[client.shell(FAILS)] * 3, "Done."])
    assert TSC[1] in requests[1].since(requests[0])
    assert counts(ASKED, requests) == counts("This repository keeps", requests) == [1] * 5
    assert counts(LOOP, requests) == [0, 0, 0, 0, 1]


def test_a_tool_that_throws_is_advised_and_watched(client, swarmscribe, teach):
    teach("Could not find oldString in check.py. It must match exactly", "Read the file again.")
    swarmscribe("install", "opencode")
    edit = "edit", {"path": "check.py", "oldString": "absent", "newString": "x"}
    requests = client.converse("Edit it", [edit, edit, edit, client.shell("ls"), "Done."])
    assert counts(ADVICE, requests) == [0, 1, 1, 1, 1]
    assert counts(LOOP, requests) == [0, 0, 0, 1, 1]
    assert "Could not find oldString" in requests[3].messages[-1]


def test_a_script_is_watched_as_one_call_and_a_long_result_keeps_our_text(client, swarmscribe):
    swarmscribe("install", "opencode")
    code = "await tools.opencode.worktree_list(); throw new Error('No tree\\n'.repeat(9000))"
    requests = client.converse("List them", [*[("execute", {"code": code})] * 3, "Stuck."])
    assert "full output saved" in requests[3].messages[-1]
    assert counts(LOOP, requests) == [0, 0, 0, 1]


def test_a_command_that_is_denied_or_still_running_is_no_fix(client, swarmscribe, library, repo):
    rule = {"action": "shell", "resource": "rm *", "effect": "deny"}
    write(repo / "opencode.json", json.dumps({"permissions": [rule]}))
    swarmscribe("install", "opencode", "--learn")
    running = "shell", {"command": f"{PASSES} && sleep 600", "background": True}
    script = [client.shell(FAILS), client.shell("rm check.py"), running, "Done."]
    for prompt in ("Round the taxes", "Add a discount"):
        assert "Permission denied" in client.converse(prompt, script)[2].messages[-1]
    assert not library.entries()


def test_a_subagent_is_advised_and_watched_by_itself(client, swarmscribe, library, teach):
    teach(*MISSING)
    swarmscribe("install", "opencode")
    fails = client.shell(FAILS)
    client.subagent_script = [fails, fails, fails, f"Stuck.\n\n{block(*LINTER)}"]
    requests = client.converse("Go", [fails, *client.delegation(), "Done."])
    assert counts(LOOP, requests) == [0, 0, 0]
    assert counts(LOOP, client.subagent_requests) == [0, 0, 0, 1]
    assert counts(ADVICE, client.subagent_requests) == [0, 1, 1, 1]
    assert LINTER[1] in [entry.body for entry in library.entries()]


def test_notes_and_briefing_are_repeated_after_a_compaction(client, swarmscribe, teach, root, repo):
    name, reply = teach(*TSC), client.reply
    do(Run(root, repo=repo, learn=True), "make lint")
    swarmscribe("install", "opencode", "--propose", "--learn")
    fills = client.shell("seq 9000")

    def fill_the_context(path, request, step, id):
        *events, last = reply(path, request, step, id)
        usage = {"prompt_tokens": 190_000 if step is fills else 100, "completion_tokens": 1}
        return [*events, last | {"usage": usage}]

    client.reply = fill_the_context
    script = [fills, "## Objective\n- Build it.", client.shell("ls"), "Done."]
    first, _, compacted, last = client.converse(TSC[0], script)
    assert "conversation-checkpoint" in compacted.text
    for text in ("`make lint`", name, ASKED):
        assert text in first.text
        assert text in last.since(compacted)


def test_a_resumed_conversation_keeps_its_briefing(client, swarmscribe, teach):
    name = teach(*TSC)
    swarmscribe("install", "opencode", "--propose")
    [first] = client.converse(TSC[0], ["Done."])
    client.options = ["--continue"]
    [second] = client.converse("Now sort the invoices", ["Done."])
    assert name in first.messages[1]
    assert second.messages[:2] == first.messages
    assert second.text.count(ASKED) == 1


def test_the_users_skills_are_kept_and_it_works_in_a_subfolder(client, swarmscribe, repo, teach):
    name, own = teach(*TSC), client.home / "own"
    skill_file(own, "bake-bread")
    write(client.home / ".config/opencode/opencode.json", json.dumps({"skills": [str(own)]}))
    write(repo / "opencode.jsonc", '{\n  // Ours.\n  "autoupdate": false,\n}\n')
    swarmscribe("install", "opencode")
    [request] = client.converse(TSC[0], ["Done."], folder=repo / "src")
    for text in (name, "bake-bread", "precise-edits", "This repository keeps"):
        assert text in request.text
    assert client.tool("skill_search") in json.dumps(request.body["tools"])


def test_a_task_that_is_still_open_ends_when_opencode_exits(client, swarmscribe, library, teach):
    name, client.options = teach(*MISSING), ["--standalone"]
    swarmscribe("install", "opencode", "--trials")
    [(tool, arguments)] = client.delegation()
    client.subagent_script = [client.shell("sleep 600")]
    unfinished = tool, arguments | {"background": True}
    client.converse("Go", [client.shell(FAILS), client.shell(PASSES), unfinished, "Waiting."])
    for _ in range(600):  # The hook may outlive OpenCode.
        evidence = library.evidence(name)
        if errors := evidence.offered.errors + evidence.withheld.errors:
            break
        time.sleep(0.1)
    assert errors == 1
