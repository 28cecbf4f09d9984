"""Use swarmscribe with the Claude Agent SDK: `query(prompt=text, options=attach(run, text))`."""

import asyncio
import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import Run
from .._base.disk import json_object, read_text
from .._base.failures import needing
from .._base.threads import off_the_loop
from ..hosts import claude_code
from ..hosts.events import Fields
from ._turn import READ_HELP, SEARCH_HELP, AgentTurn, Integration, Verify, paragraphs

with needing("claude-agent-sdk"):
    from claude_agent_sdk import (
        ClaudeAgentOptions,
        HookCallback,
        HookMatcher,
        create_sdk_mcp_server,
        tool,
    )

__all__ = ["attach"]

_SERVER = "swarmscribe"
_RESUMING_FLAGS = {"resume", "continue", "from-pr", "teleport"}


def attach(
    run: Run,
    prompt: str,
    options: ClaudeAgentOptions | None = None,
    *,
    agent: str | None = None,
    wave: int = 0,
    verify: Verify | None = None,
) -> ClaudeAgentOptions:
    """Start a task, and make the options for one Claude Agent SDK conversation about it.

    This reads the store to write the briefing. In a busy asyncio loop, call it through
    `asyncio.to_thread`.

    Args:
        run: The run that starts the task.
        prompt: The task's text. Give the same text to the SDK's `query`.
        options: Your own options, which are not changed.
        agent: The agent's name in the library's records. With None, it is `"agent"`.
        wave: The wave that the task belongs to.
        verify: A function that gets the `Task` and the final answer, and returns whether the task
            passed. It may return None, so that you can report the outcome later by `Task.id`. It
            must not be async. If it is not given, or raises, the outcome is missing.

    Returns:
        A copy of `options` with the briefing, the skill tools and swarmscribe's hooks added.

    Raises:
        TypeError: If `run`, `wave` or `verify` has the wrong type, or `verify` is async.
        FormatError: If `options.mcp_servers` is a text or a file that does not hold a JSON object.
        OSError: If `options.mcp_servers` names a file that cannot be read.
    """
    options = options or ClaudeAgentOptions()
    servers = _servers(options)
    turn = AgentTurn(Integration(run, agent, wave, verify), prompt, None, wave)
    system = options.system_prompt
    if not _is_resumed(options):
        system = _extended(system, turn.task.prompt)

    def current_prompt() -> str:
        return run.library.without_retired(turn.task.prompt, turn.task.briefing.names)

    briefer = _Briefer(current_prompt, in_system_prompt=system is not options.system_prompt)

    def on_tool(event: Fields) -> str:
        if (report := claude_code.handed_back(event)) is not None:
            turn.task.capture(report)
            return ""
        return paragraphs(_advice(turn, event), briefer.due(event))

    def on_compaction(event: Fields) -> str:
        turn.task.advise_again(event.get("agent_id") or "")
        briefer.forgotten(event)
        return ""

    def on_stop(event: Fields) -> str:
        answer = ""
        with turn.shield("read a transcript"):
            answer = claude_code.last_answer(event)
        turn.finish(answer) if claude_code.is_last_stop(event) else turn.task.capture(answer)
        return ""

    handlers: dict[Any, Callable[[Fields], str]] = {
        "UserPromptSubmit": briefer.due,
        "SubagentStart": lambda event: current_prompt(),
        "PreCompact": on_compaction,
        **dict.fromkeys(claude_code.TOOL_EVENTS, on_tool),
        **dict.fromkeys(claude_code.STOP_EVENTS, on_stop),
    }
    hooks = dict(options.hooks or {})
    for name, handler in handlers.items():
        hooks[name] = [*hooks.get(name, ()), HookMatcher(hooks=[_callback(turn, handler)])]
    tools = _tools(turn)
    return dataclasses.replace(
        options,
        system_prompt=system,
        mcp_servers=servers | {_SERVER: create_sdk_mcp_server(_SERVER, tools=tools)},
        allowed_tools=[*options.allowed_tools, *(f"mcp__{_SERVER}__{t.name}" for t in tools)],
        hooks=hooks,
    )


class _Briefer:
    """Gives a task's prompt through hooks, to the agents whose system prompt does not have it."""

    def __init__(self, prompt: Callable[[], str], *, in_system_prompt: bool) -> None:
        self._prompt, self._in_system_prompt = prompt, in_system_prompt
        # The agents that have yet to get the prompt: a subagent's id, or "" for the main agent.
        self._untold: set[str] = set() if in_system_prompt else {""}

    def due(self, event: Fields) -> str:
        try:
            self._untold.remove(event.get("agent_id") or "")  # Atomic, for parallel tool calls.
        except KeyError:
            return ""
        return self._prompt()

    def forgotten(self, event: Fields) -> None:
        """Compaction drops what a hook added, so the agent's next event gives the prompt again."""
        if (subagent := event.get("agent_id") or "") or not self._in_system_prompt:
            self._untold.add(subagent)


def _is_resumed(options: ClaudeAgentOptions) -> bool:
    """A resumed conversation keeps its first system prompt, and so does a fork of it."""
    by_flag = not _RESUMING_FLAGS.isdisjoint(options.extra_args)
    return bool(options.resume) or options.continue_conversation or by_flag


def _advice(turn: AgentTurn, event: Fields) -> str:
    """The context to add to a tool's result, which Claude Code keeps in the conversation.

    The output itself is left alone. A hook cannot replace the output of a failed call, and
    replacing any other output could undo a change that another hook made to it.
    """
    subagent = event.get("agent_id") or ""
    return "".join(
        turn.task.observe(*call[:3], error=call.error, blocked=call.blocked, subagent=subagent).text
        for call in claude_code.calls_in(event)
        if not call.is_running
    ).lstrip()


def _extended(system: Any, prompt: str) -> Any:
    """Append `prompt` to a system prompt, or return `system` itself if that is not possible.

    In that case, a hook gives the prompt to the agent instead.
    """
    if not prompt or (isinstance(system, dict) and system.get("type") == "file"):
        return system
    if not isinstance(system, dict):
        return paragraphs(system, prompt)
    key = "append" if system.get("type") == "preset" else "prompt"
    return system | {key: _extended(system.get(key), prompt)}


def _servers(options: ClaudeAgentOptions) -> dict[str, Any]:
    if isinstance(given := options.mcp_servers, dict):
        return given
    inline = isinstance(given, str) and given.lstrip().startswith("{")
    text = str(given) if inline else read_text(Path(options.cwd or ".", given))
    return dict(json_object(text, "mcp_servers").get("mcpServers", {}))


def _callback(turn: AgentTurn, handler: Callable[[Fields], str]) -> HookCallback:
    async def callback(event: Any, tool_use_id: str | None, context: Any) -> Any:
        def reply() -> dict[str, Any]:
            with turn.shield("handle a hook"):
                return claude_code.reply(event, handler(event))
            return {}

        return await off_the_loop(reply)

    return callback


def _tools(turn: AgentTurn) -> list[Any]:
    def schema(required: str, *optional: str) -> dict[str, Any]:
        properties = {name: {"type": "string"} for name in (required, *optional)}
        return {"type": "object", "properties": properties, "required": [required]}

    async def answer(function: Callable[..., str], *values: object) -> dict[str, Any]:
        return {"content": [{"type": "text", "text": await asyncio.to_thread(function, *values)}]}

    return [
        tool("skill_search", SEARCH_HELP, schema("query"))(
            lambda a: answer(turn.search, a["query"])
        ),
        tool("skill_read", READ_HELP, schema("name", "reference"))(
            lambda a: answer(turn.read, a["name"], a.get("reference"))
        ),
    ]
