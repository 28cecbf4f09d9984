"""Use swarmscribe with OpenAI Agents: `Runner.run(**attach(run, agent, "Fix the build"))`."""

import asyncio
import copy
import dataclasses
import inspect
import re
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, Self
from weakref import WeakKeyDictionary

from .. import Run
from .._base.failures import needing
from .._base.threads import off_the_loop
from ._turn import (
    ADVISING,
    READ_HELP,
    SEARCH_HELP,
    AgentTurn,
    Integration,
    Verify,
    field,
    paragraphs,
    with_text,
)

with needing("openai-agents"):
    from agents import (
        Agent,
        AgentBase,
        AgentHooks,
        FunctionTool,
        FunctionToolResult,
        Handoff,
        ItemHelpers,
        ModelResponse,
        RunConfig,
        RunContextWrapper,
        RunHooks,
        RunState,
        Tool,
        ToolGuardrailFunctionOutput,
        ToolOutputGuardrail,
        ToolOutputGuardrailData,
        ToolsToFinalOutputResult,
        function_tool,
    )
    from agents.run import CallModelData, ModelInputData
    from agents.tool_context import ToolContext

__all__ = ["attach"]

# A hook can tell that a tool failed only from the message that the SDK writes for the model.
_FAILED = re.compile(r"An error occurred while running the tool|Tool '.*' timed out after")
_BUILT_IN_CALLS = ("shell_call", "local_shell_call", "apply_patch_call")
_NOT_ATTACHED = "The skill library is unavailable. Go on without it."
# The SDK has no public way to get the agent of `handoff(agent)` or of `agent.as_tool()`.
_HANDOFF_AGENT, _TOOL_AGENT = "_agent_ref", "_agent_instance"

_lock = threading.Lock()
_caller: ContextVar["_Hooks | None"] = ContextVar("swarmscribe_caller", default=None)
"""Inside an agent that runs as a tool, the hooks of the run that called it."""
_served: WeakKeyDictionary[RunContextWrapper[Any], dict[int, set[str]]] = WeakKeyDictionary()
"""For each run, the names of each agent's MCP tools, by the agent's id."""


class _Arguments(dict[str, Any]):
    """The arguments for `Runner.run`. As a context manager, it fails a task whose run raises."""

    hooks: "_Hooks"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is not None and self.hooks.started is not None:
            self.hooks.started.fail(error)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is not None and self.hooks.started is not None:
            await self.hooks.started.afail(error)


def attach(
    run: Run,
    starting_agent: Agent[Any],
    input: str | list[Any] | RunState[Any],
    *,
    hooks: RunHooks[Any] | None = None,
    run_config: RunConfig | dict[str, Any] | None = None,
    agent: str | None = None,
    wave: int = 0,
    verify: Verify | None = None,
) -> _Arguments:
    """Make the arguments for one run of an OpenAI agent, so that this run is a task.

    The agents are changed in place. The starting agent, and those that it hands off to or calls as
    tools, get the two skill tools and keep them. A function tool that is called keeps an output
    guardrail, which does nothing in a run that is not attached.

    Args:
        run: The swarmscribe run that starts the task.
        starting_agent: The agent to run.
        input: The input, as for `Runner.run`. The last message from the user is the task's text.
        hooks: Your own run hooks, which are still called.
        run_config: Your own run configuration, or a dict of its fields. It is copied, and its
            `call_model_input_filter` is still called.
        agent: The agent's name in the library's records. By default it is the name of
            `starting_agent`.
        wave: The wave that the task belongs to.
        verify: A function that gets the `Task` and the final answer, and returns whether the task
            passed. It may return None, so that you can report the outcome later by `Task.id`. It
            must not be async. If it is not given, or raises, the outcome is missing.

    Returns:
        A dict of keyword arguments for `Runner.run`, `Runner.run_sync` or `Runner.run_streamed`. It
        is also a context manager, for `with` or `async with`, which records at once that a run has
        raised or was cancelled.

    Raises:
        TypeError: If `run`, `wave` or `verify` has the wrong type, or `verify` is async.
    """
    config = run_config if isinstance(run_config, RunConfig) else RunConfig(**run_config or {})
    integration = Integration(run, agent, wave, verify)
    ours = _Hooks(integration, _last_message(input), starting_agent.name, hooks or RunHooks())
    _equip(starting_agent)
    brief = _Briefer(ours, config.call_model_input_filter)
    config = dataclasses.replace(config, call_model_input_filter=brief)
    arguments = _Arguments(
        starting_agent=starting_agent, input=input, hooks=ours, run_config=config
    )
    arguments.hooks = ours
    return arguments


def _last_message(input: object) -> object:
    """The content of the user's last message, also in the state of a run that is resumed."""
    if not isinstance(items := getattr(input, "_original_input", input), list):
        return items
    asked = [i.get("content") for i in items if isinstance(i, dict) and i.get("role") == "user"]
    return asked[-1] if asked else ""


# One run: its briefing, its advice and its end


class _Briefer:
    """The `call_model_input_filter` of an attached run, through which its tools find the task."""

    def __init__(self, hooks: "_Hooks", own: Callable[[CallModelData[Any]], Any] | None) -> None:
        self.hooks, self._own = hooks, own

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        await off_the_loop(partial(self.hooks.amend, data.model_data.input))
        given = await _awaited(self._own(data)) if self._own else data.model_data
        turn = self.hooks.turn()
        prompt = turn.task.prompt
        if not any(tool.name == "skill_read" for tool in data.agent.tools):
            # An agent that calls a tool it lacks ends the run.
            briefing = turn.task.briefing
            prompt = paragraphs(briefing.standing_notes, prompt.removeprefix(briefing.text).strip())
        return ModelInputData(given.input, paragraphs(given.instructions, prompt) or None)


class _Hooks(RunHooks[Any]):
    """Observes a run's calls and its end, and still calls the user's own hooks."""

    def __init__(
        self, integration: Integration, asked: object, name: str, own: RunHooks[Any]
    ) -> None:
        self._integration, self._own = integration, own
        self._new_turn = partial(AgentTurn, integration, asked, name, integration.wave)
        self.started: AgentTurn | None = None
        self._starting = threading.Lock()
        # Each of these is keyed by the id of a call.
        self._guarded: dict[str, FunctionTool] = {}  # Tools whose result the guardrail may change.
        self._originals: dict[str, object] = {}  # Results without advice, for the user's hooks.
        self._built_in: dict[str, dict[str, Any]] = {}  # Shell and patch calls, until observed.
        self._amended: dict[str, object] = {}  # Outputs that `amend` repeats in every request.
        _pass_on(self, own)

    def turn(self) -> AgentTurn:
        with self._starting:  # A resumed run may begin with parallel tool calls.
            if self.started is None or self.started.ended:
                self.started = self._new_turn()
            return self.started

    async def on_llm_end(self, context: Any, agent: Agent[Any], response: ModelResponse) -> None:
        # The tool hooks are not shown the arguments of the SDK's shell and patch tools.
        with self._shield():
            for item in response.output:
                fields: Any = item if isinstance(item, dict) else vars(item)
                if fields.get("type") in _BUILT_IN_CALLS:
                    call = fields if isinstance(item, dict) else item.model_dump()
                    self._built_in[fields["call_id"]] = call
                else:  # A hosted shell's output comes in the response, and is not ours to change.
                    self._built_in.pop(fields.get("call_id"), None)
        await self._own.on_llm_end(context, agent, response)

    async def on_handoff(self, context: Any, from_agent: Agent[Any], to_agent: Agent[Any]) -> None:
        _equip(to_agent)  # `attach` cannot see the target of a `Handoff` that was built by hand.
        await self._own.on_handoff(context=context, from_agent=from_agent, to_agent=to_agent)

    async def on_tool_start(self, context: Any, agent: Agent[Any], tool: Tool) -> None:
        # The guardrail is added here because an MCP server's tools exist only during the run.
        if isinstance(tool, FunctionTool) and not _may_be_final(agent, tool):
            own = [g for g in tool.tool_output_guardrails or () if g is not _GUARDRAIL]
            tool.tool_output_guardrails = [*own, _GUARDRAIL]  # Last, since it ends the chain.
            self._guarded[context.tool_call_id] = tool
        await self._own.on_tool_start(context, agent, tool)

    async def advised(self, context: ToolContext[Any], result: object) -> Any:
        """A function's result with its advice, or None to leave the result as it is."""
        tool, call = self._guarded.get(context.tool_call_id), context.tool_call
        if tool is None or call is None or _must_parse(context, tool):
            return None
        is_read = tool.custom_data_extractor or _has_own_hooks(context.agent)
        if is_read and not isinstance(result, str):  # The user's code expects its own type.
            return None
        self._originals[call.call_id] = result
        if text := await self._advise(tool.name, context.tool_arguments, result):
            with self._shield():
                sent = ItemHelpers.tool_call_output_item(call, result)["output"]
                if isinstance(sent, str):
                    return sent + text
                blocks = result if isinstance(result, list | tuple) else [result]
                return [*blocks, {"type": "text", "text": text}]
        return None

    async def on_tool_end(
        self, context: Any, agent: Agent[Any], tool: Tool, result: object
    ) -> None:
        if isinstance(context, ToolContext):
            self._guarded.pop(call_id := context.tool_call_id, None)
            if call_id in self._originals:
                result = self._originals.pop(call_id)
            else:
                text = await self._advise(tool.name, context.tool_arguments, result)
                if not _must_parse(context, tool):
                    self.turn().hold(call_id, text)
        await self._own.on_tool_end(context, agent, tool, result)

    async def on_agent_end(self, context: Any, agent: Agent[Any], output: Any) -> None:
        await asyncio.to_thread(self.turn().finish, output)
        await self._own.on_agent_end(context, agent, output)

    def amend(self, items: list[Any]) -> None:
        """Add advice to the results that the guardrail cannot change, alike in every request.

        The items are changed in place, since the SDK tracks what it has sent by their identity.
        """
        turn = self.turn()
        for item in items:
            if not isinstance(item, dict) or not str(item.get("type")).endswith("call_output"):
                continue
            text = turn.pending.pop(call_id := item.get("call_id", ""), "")
            if text or call_id in self._built_in:
                with self._shield():
                    text = text or _advise_built_in(turn, self._built_in.pop(call_id), item)
                    if text and not _is_for_a_program(item):
                        self._amended[call_id] = _appended(item, text)
            if call_id in self._amended:
                item["output"] = copy.deepcopy(self._amended[call_id])

    async def _advise(self, tool: str, args: object, result: object) -> str:
        failed = isinstance(result, str) and _FAILED.match(result) is not None
        return await off_the_loop(lambda: self.turn().advise(tool, args, result, failed=failed))

    def _shield(self) -> AbstractContextManager[None]:
        return self._integration.run.shield(ADVISING, wave=self._integration.wave)


def _may_be_final(agent: Agent[Any], tool: FunctionTool) -> bool:
    """Whether the tool's result may become the run's final output."""
    behavior = agent.tool_use_behavior
    if isinstance(behavior, dict):
        names = behavior.get("stop_at_tool_names", ())
        return not {tool.name, tool.qualified_name}.isdisjoint(names)
    return behavior != "run_llm_again"


def _must_parse(context: ToolContext[Any], tool: Tool) -> bool:
    """Whether the result must fit a schema or goes to a program, so that no text can be added."""
    has_schema = getattr(tool, "output_json_schema", None) is not None
    return has_schema or _is_for_a_program(context.tool_call)


def _is_for_a_program(call: object) -> bool:
    return bool(field(field(call, "caller"), "type") == "program")


def _advise_built_in(turn: AgentTurn, call: dict[str, Any], item: dict[str, Any]) -> str:
    """Observe a call to the SDK's shell or patch tool, from the items that record it."""
    args, output = call.get("action") or call.get("operation") or {}, item.get("output")
    failed = item.get("status") == "failed"
    if call["type"] == "shell_call":
        args = {"command": "\n".join(args["commands"])}
        failed = any(entry["outcome"].get("exit_code") != 0 for entry in item["output"])
    return turn.advise(call["type"].removesuffix("_call"), args, output, failed=failed)


def _appended(item: dict[str, Any], text: str) -> object:
    """The output of a result's item, with the text at its end."""
    output: Any = item.get("output") or ""
    if item["type"] == "shell_call_output":
        *others, last = output or [{"stdout": "", "outcome": {"type": "exit", "exit_code": 0}}]
        return [*others, last | {"stderr": last.get("stderr", "") + text}]
    return with_text(output, text, "input_text")


async def _guard(data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
    """Append advice to a result. Only a guardrail can change one before it enters the history."""
    hooks = _hooks_of(data.context)
    if advised := hooks and await hooks.advised(data.context, data.output):
        return ToolGuardrailFunctionOutput.reject_content(advised)
    return ToolGuardrailFunctionOutput.allow()


_GUARDRAIL: ToolOutputGuardrail[Any] = ToolOutputGuardrail(_guard, name="swarmscribe")


def _hooks_of(context: ToolContext[Any]) -> _Hooks | None:
    """The hooks of the run that makes a call, or None if that run is not attached."""
    brief = field(field(context, "run_config"), "call_model_input_filter")
    return brief.hooks if isinstance(brief, _Briefer) else None


def _pass_on(ours: object, own: object) -> None:
    """Send the events that our hooks do not handle straight to the user's own."""
    for hook in dir(own):
        if hook.startswith("on_") and hook not in vars(type(ours)):
            setattr(ours, hook, getattr(own, hook))


async def _awaited(result: Any) -> Any:
    """The result of a function of the user's, which may be async."""
    return await result if inspect.isawaitable(result) else result


# What is added to the agents. Several runs may share an agent, so nothing here holds a task.


def _equip(agent: Agent[Any], *, nested: bool = False) -> None:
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


def _has_own_hooks(agent: object) -> bool:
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


def _serving(context: ToolContext[Any]) -> _Hooks | None:
    """The hooks of the run whose task a call belongs to, also inside an agent that is a tool."""
    return _hooks_of(context) or _caller.get()


def _search(context: ToolContext[Any], query: str) -> str:
    return hooks.turn().search(query) if (hooks := _serving(context)) else _NOT_ATTACHED


def _read(context: ToolContext[Any], name: str, reference: str | None = None) -> str:
    return hooks.turn().read(name, reference) if (hooks := _serving(context)) else _NOT_ATTACHED


def _tool(name: str, description: str, function: Callable[..., str]) -> FunctionTool:
    return function_tool(
        function,
        name_override=name,
        description_override=description,
        is_enabled=partial(_is_free, name),
    )


_TOOLS = _tool("skill_search", SEARCH_HELP, _search), _tool("skill_read", READ_HELP, _read)


class _OwnResults:
    """A `tool_use_behavior` that is never shown a skill tool's result."""

    def __init__(self, behavior: Callable[[Any, list[FunctionToolResult]], Any]) -> None:
        self._behavior = behavior

    async def __call__(self, context: Any, results: list[FunctionToolResult]) -> Any:
        if not (own := [result for result in results if not _is_ours(result.tool)]):
            return ToolsToFinalOutputResult(is_final_output=False)
        return await _awaited(self._behavior(context, own))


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
        token = _caller.set(_serving(context))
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
        _pass_on(self, own)

    def __getattr__(self, name: str) -> Any:
        """The user's code may read its own state from `agent.hooks`."""
        return getattr(vars(self).get("own"), name)

    def __call__(self) -> None:
        """Be callable, or the SDK refuses to save a run in which two similar agents have hooks."""

    async def on_handoff(self, context: Any, agent: Agent[Any], source: Agent[Any]) -> None:
        if _caller.get():
            _equip(agent, nested=True)
        if self.own is not None:
            await self.own.on_handoff(context, agent=agent, source=source)

    async def on_end(self, context: Any, agent: Agent[Any], output: Any) -> None:
        if hooks := _caller.get():
            await off_the_loop(lambda: hooks.turn().capture(output))
        if self.own is not None:
            await self.own.on_end(context, agent, output)
