"""The tools and wrappers that `attach` adds to OpenAI agents.

Several runs may share an agent, so nothing here holds a task. Each finds it through a `Link`.
"""

import inspect
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from .._base.failures import needing
from .._base.waiting import off_the_loop
from ._turn import READ_HELP, SEARCH_HELP, Turn

with needing("openai-agents"):
    from agents import (
        Agent,
        AgentBase,
        AgentHooks,
        FunctionTool,
        FunctionToolResult,
        Handoff,
        RunContextWrapper,
        ToolsToFinalOutputResult,
        function_tool,
    )
    from agents.tool_context import ToolContext

_NOT_ATTACHED = "The skill library is unavailable. Go on without it."
# The SDK has no public way to get the agent of `handoff(agent)` or of `agent.as_tool()`.
_HANDOFF_AGENT, _TOOL_AGENT = "_agent_ref", "_agent_instance"

_lock = threading.Lock()
_caller: ContextVar["Link | None"] = ContextVar("swarmscribe_caller", default=None)
"""Inside an agent that runs as a tool, the link of the run that called it."""
_served: WeakKeyDictionary[RunContextWrapper[Any], dict[int, set[str]]] = WeakKeyDictionary()
"""For each run, the names of each agent's MCP tools, by the agent's id."""


class Link:
    """The `call_model_input_filter` of an attached run, through which its tools find the task."""

    def __init__(self, turn: Callable[[], Turn]) -> None:
        self.turn = turn


def _link_of(context: ToolContext[Any]) -> Link | None:
    config = getattr(context, "run_config", None)
    link = config and config.call_model_input_filter
    return link if isinstance(link, Link) else _caller.get()


def equip(agent: Agent[Any], *, nested: bool = False) -> None:
    """Give the skill tools to an agent and to all that it hands off to or calls as tools.

    They change in place: a saved `RunState`, and a handoff back, know an agent by its identity.
    `nested` says that the agent runs inside a tool call.
    """
    waiting, seen = [(agent, nested)], set()
    with _lock:
        while waiting:
            agent, nested = waiting.pop()
            if (id(agent), nested) in seen:
                continue
            seen.add((id(agent), nested))
            _add_tools(agent)
            if nested and not isinstance(agent.hooks, _NestedHooks):
                agent.hooks = _NestedHooks(agent.hooks)
            waiting += [(other, nested) for other in map(_target, agent.handoffs) if other]
            for tool in agent.tools:
                if isinstance(tool, FunctionTool) and (other := getattr(tool, _TOOL_AGENT, None)):
                    waiting.append((other, True))
                    if not isinstance(tool.on_invoke_tool, _NestedCall):
                        tool.on_invoke_tool = _NestedCall(tool.on_invoke_tool)


def has_own_hooks(agent: object) -> bool:
    hooks = getattr(agent, "hooks", None)
    return (hooks.own if isinstance(hooks, _NestedHooks) else hooks) is not None


def _target(handoff: object) -> Agent[Any] | None:
    """A handoff's target agent. That of a hand-built `Handoff` is not known in advance, so None."""
    reference = getattr(handoff, _HANDOFF_AGENT, None)
    target = reference() if reference else handoff
    return target if isinstance(target, Agent) else None


def _add_tools(agent: Agent[Any]) -> None:
    taken = set(map(_name, agent.tools))
    if lacking := [tool for tool in _TOOLS if tool.name not in taken]:
        agent.tools = [*agent.tools, *lacking]
    behavior = agent.tool_use_behavior
    if behavior == "stop_on_first_tool":
        agent.tool_use_behavior = _OwnResults(_stop_on_first)
        if not agent.handoffs and all(isinstance(tool, FunctionTool) for tool in agent.tools):
            # Any other call ends the run, so only a skill tool could lift a forced `tool_choice`.
            agent.reset_tool_choice = False
    elif callable(behavior) and not isinstance(behavior, _OwnResults):
        agent.tool_use_behavior = _OwnResults(behavior)


def _name(tool: Any) -> str:
    """The name that the model calls a tool by."""
    return str(getattr(tool, "qualified_name", tool.name))


def _is_ours(tool: object) -> bool:
    """Whether this is a skill tool, or a copy of one in an agent that was copied."""
    return getattr(getattr(tool, "is_enabled", None), "func", None) is _is_free


async def _is_free(name: str, context: RunContextWrapper[Any], agent: AgentBase[Any]) -> bool:
    """Whether none of the agent's own tools, handoffs and MCP tools has this name."""
    taken = {_name(tool) for tool in agent.tools if not _is_ours(tool)}
    taken |= {one.tool_name for one in getattr(agent, "handoffs", ()) if isinstance(one, Handoff)}
    served = _served.setdefault(context, {})
    if agent.mcp_servers and id(agent) not in served:
        with suppress(Exception):  # The SDK lists them too, and reports a server that fails.
            served[id(agent)] = set(map(_name, await agent.get_mcp_tools(context)))
    return name not in taken | served.get(id(agent), set())


def _tool(name: str, description: str, function: Callable[..., str]) -> FunctionTool:
    return function_tool(
        function,
        name_override=name,
        description_override=description,
        is_enabled=partial(_is_free, name),
    )


def _search(context: ToolContext[Any], query: str) -> str:
    return link.turn().search(query) if (link := _link_of(context)) else _NOT_ATTACHED


def _read(context: ToolContext[Any], name: str, reference: str | None = None) -> str:
    return link.turn().read(name, reference) if (link := _link_of(context)) else _NOT_ATTACHED


_TOOLS = _tool("skill_search", SEARCH_HELP, _search), _tool("skill_read", READ_HELP, _read)


class _OwnResults:
    """A `tool_use_behavior` that is never shown a skill tool's result."""

    def __init__(self, behavior: Callable[[Any, list[FunctionToolResult]], Any]) -> None:
        self._behavior = behavior

    async def __call__(self, context: Any, results: list[FunctionToolResult]) -> Any:
        if not (own := [result for result in results if not _is_ours(result.tool)]):
            return ToolsToFinalOutputResult(is_final_output=False)
        decision = self._behavior(context, own)
        return await decision if inspect.isawaitable(decision) else decision


def _stop_on_first(context: Any, results: list[FunctionToolResult]) -> ToolsToFinalOutputResult:
    return ToolsToFinalOutputResult(is_final_output=True, final_output=results[0].output)


class _NestedCall:
    """Invokes an agent as a tool, and lets it find its caller's task.

    The SDK gives the nested run none of the caller's hooks, and fires none when that run resumes.
    """

    def __init__(self, invoke: Any) -> None:
        self._invoke = invoke

    def __agents_bind_function_tool__(self, tool: FunctionTool) -> "_NestedCall":
        """The SDK calls this for a copy of the tool, which may handle errors in another way."""
        bind = getattr(self._invoke, "__agents_bind_function_tool__", None)
        return _NestedCall(bind(tool)) if bind else self

    async def __call__(self, context: ToolContext[Any], arguments: str) -> Any:
        token = _caller.set(_link_of(context))
        try:
            return await self._invoke(context, arguments)
        finally:
            _caller.reset(token)


class _NestedHooks(AgentHooks[Any]):
    """Captures the answer of an agent that runs inside a tool call, and keeps its own hooks.

    The call's result would not do, since a `custom_output_extractor` may replace the answer.
    """

    def __init__(self, own: Any) -> None:
        self.own = own
        for hook in dir(own):
            if hook.startswith("on_") and hook not in vars(_NestedHooks):
                setattr(self, hook, getattr(own, hook))

    def __getattr__(self, name: str) -> Any:
        """The user's code may read its own state from `agent.hooks`."""
        return getattr(vars(self).get("own"), name)

    def __call__(self) -> None:
        """Be callable, or the SDK refuses to save a run in which two similar agents have hooks."""

    async def on_handoff(self, context: Any, agent: Agent[Any], source: Agent[Any]) -> None:
        if _caller.get():
            equip(agent, nested=True)
        if self.own is not None:
            await self.own.on_handoff(context, agent=agent, source=source)

    async def on_end(self, context: Any, agent: Agent[Any], output: Any) -> None:
        if link := _caller.get():
            await off_the_loop(lambda: link.turn().capture(output))
        if self.own is not None:
            await self.own.on_end(context, agent, output)
