"""The SDK's client, on a real `swarmscribe mcp` process."""

import asyncio
import os
import sys

from mcp import Client, StdioServerParameters

from swarmscribe import Library, Run

from ...noting import do
from ...support import TSC, write


def converse(root, repo, talk, *options):
    arguments = ["-m", "swarmscribe", "mcp", "--root", str(root), "--repo", str(repo), *options]

    async def conversation():
        server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        async with Client(server) as client:
            assert "skill_search" in client.instructions

            async def call(tool, fails=False, **given):
                result = await client.call_tool(tool, given)
                assert result.is_error == fails, result.content
                return (
                    result.structured_content
                    if "comprehension" in tool and not fails
                    else result.content[0].text
                )

            return await talk(call)

    return asyncio.run(conversation())


def test_a_lesson_from_one_conversation_is_in_the_next_ones_briefing(root, repo):
    said = converse(root, repo, lambda call: call("skill_propose", trigger=TSC[0], body=TSC[1]))
    name = said.split()[1].rstrip(":")

    async def second(call):
        assert f"- {name} (unproven" in await call("skill_brief", task=TSC[0])
        assert await call("skill_read", name=name) == TSC[1]
        assert "recover-from-a-loop" in await call("skill_search", query="stuck in a loop")

    converse(root, repo, second)


def test_beside_trials_a_search_cannot_find_an_entry_that_may_be_withheld(root, repo):
    async def talk(call):
        name = (await call("skill_propose", trigger=TSC[0], body=TSC[1])).split()[1].rstrip(":")

        async def found():
            said = await call("skill_search", query=TSC[0]), await call("skill_brief", task=TSC[0])
            return [name in text for text in said]

        assert await found() == [False, False]
        assert await call("skill_read", name=name) == TSC[1]
        assert "recover-from-a-loop" in await call("skill_search", query="stuck in a loop")
        Library(root, repo=repo).pin(name)
        assert await found() == [True, True]

    converse(root, repo, talk, "--trials")


def test_a_broken_root_is_said_in_words(tmp_path, repo):
    async def talk(call):
        assert "not a folder" in await call("skill_propose", fails=True, trigger="a", body="b")
        assert await call("skill_brief", task="a") == "No skill fits this task."

    converse(write(tmp_path / "file", ""), repo, talk)


def test_the_host_can_be_the_coach(root, repo):
    write(repo / "shop.py", "def refund(total):\n    return total - 2\n")

    async def talk(call):
        view = await call("comprehension_begin", plan="0004")
        id = {"session": view["session"]}
        question = {"text": "Why?", "dimension": "FLOW", "symbols": view["material"]["symbols"]}
        assert "at the step questions" in await call(
            "comprehension_answer", fails=True, answers=["a"], **id
        )
        await call("comprehension_ask", questions=[question], **id)
        view = await call("comprehension_answer", answers=["The fee."], confidence=3, **id)
        assert "total - 2" in view["to_score"][0]["code"]
        assert (
            "=PASS" in (await call("comprehension_score", scores=[2], confidence=5, **id))["result"]
        )
        view = await call("comprehension_recall", choice="0004")
        assert view["questions"] == ["Why?"]
        await call("comprehension_skip", session=view["session"])

    converse(root, repo, talk)
    assert (repo / ".context/comprehension-log.md").read_text().count("outcome=") == 2


def test_a_briefing_has_the_standing_notes_unless_a_hook_runs_the_trials(root, repo):
    do(Run(root, repo=repo, learn=True), "make lint")

    def brief(*options):
        return converse(root, repo, lambda call: call("skill_brief", task="Hello"), *options)

    assert ("make lint" in brief(), "make lint" in brief("--trials")) == (True, False)
