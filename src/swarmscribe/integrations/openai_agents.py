"""Use swarmscribe with OpenAI Agents: `Runner.run(**attach(run, agent, "Fix the build"))`."""

import asyncio
import copy
import dataclasses
import inspect
import re
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from types import TracebackType
from typing import Any, Self

from .. import Run
from .._base.failures import needing
from .._base.waiting import off_the_loop
from ._openai_equipment import Link, equip, has_own_hooks
from ._turn import Setup, Turn, Verify

with needing("openai-agents"):
    from agents import (
        Agent,
        FunctionTool,
        ItemHelpers,
        ModelResponse,
        RunConfig,
        RunHooks,
        RunState,
        Tool,
        ToolGuardrailFunctionOutput,
        ToolOutputGuardrail,
        ToolOutputGuardrailData,
    )
    from agents.run import CallModelData, ModelInputData
    from agents.tool_context import ToolContext

__all__ = ["attach"]

# A hook can tell that a tool failed only from the message that the SDK writes for the model.
_FAILED = re.compile(r"An error occurred while running the tool|Tool '.*' timed out after")
_BUILT_IN_CALLS = ("shell_call", "local_shell_call", "apply_patch_call")


class _Arguments(dict[str, Any]):
    """The arguments for `Runner.run`. As a context manager, it fails a task whose run raises."""

    hooks: "_Hooks"

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        if error is not None and self.hooks.started is not None:
            self.hooks.started.fail(error)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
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
    asked = getattr(input, "_original_input", input)
    ours = _Hooks(Setup(run, agent, wave, verify), asked, starting_agent.name, hooks or RunHooks())
    equip(starting_agent)
    brief = _Filter(ours, config.call_model_input_filter)
    arguments = _Arguments(
        starting_agent=starting_agent,
        input=input,
        hooks=ours,
        run_config=dataclasses.replace(config, call_model_input_filter=brief),
    )
    arguments.hooks = ours
    return arguments


async def _guard(data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
    """Append advice to a result. Only a guardrail can change one before it enters the history."""
    config = data.context.run_config
    brief = config and config.call_model_input_filter
    advised = isinstance(brief, _Filter) and await brief.hooks.advised(data.context, data.output)
    if advised:
        return ToolGuardrailFunctionOutput.reject_content(advised)
    return ToolGuardrailFunctionOutput.allow()


_GUARDRAIL: ToolOutputGuardrail[Any] = ToolOutputGuardrail(_guard, name="swarmscribe")


class _Filter(Link):
    def __init__(self, hooks: "_Hooks", own: Callable[[CallModelData[Any]], Any] | None) -> None:
        super().__init__(hooks.turn)
        self.hooks, self._own = hooks, own

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        await off_the_loop(partial(self.hooks.amend, data.model_data.input))
        given = self._own(data) if self._own else data.model_data
        given = await given if inspect.isawaitable(given) else given
        turn = self.hooks.turn()
        prompt = turn.task.prompt
        if not any(tool.name == "skill_read" for tool in data.agent.tools):
            # An agent that calls a tool it lacks ends the run.
            prompt = prompt.removeprefix(turn.task.briefing.text).strip()
        instructions = "\n\n".join(filter(None, (given.instructions, prompt)))
        return ModelInputData(given.input, instructions or None)


class _Hooks(RunHooks[Any]):
    def __init__(self, setup: Setup, input: object, name: str, own: RunHooks[Any]) -> None:
        items = input if isinstance(input, list) else [{"role": "user", "content": input}]
        asked = [i.get("content") for i in items if isinstance(i, dict) and i.get("role") == "user"]
        self._setup, self._asked, self._name, self._own = (
            setup,
            asked[-1] if asked else "",
            name,
            own,
        )
        self.started: Turn | None = None
        self._starting = threading.Lock()
        # Each of these is keyed by the id of a call.
        self._guarded: dict[str, FunctionTool] = {}  # Tools whose result the guardrail may change.
        self._originals: dict[str, object] = {}  # Results without advice, for the user's hooks.
        self._built_in: dict[str, dict[str, Any]] = {}  # Shell and patch calls, until observed.
        self._amended: dict[str, object] = {}  # Outputs that `amend` repeats in every request.
        for hook in dir(own):
            if hook.startswith("on_") and hook not in vars(_Hooks):
                setattr(self, hook, getattr(own, hook))

    def turn(self) -> Turn:
        with self._starting:  # A resumed run may begin with parallel tool calls.
            if self.started is None or self.started.ended:
                self.started = self._setup.start(self._asked, self._name, self._setup.wave)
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
        equip(to_agent)  # `attach` cannot see the target of a `Handoff` that was built by hand.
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
        is_read = tool.custom_data_extractor or has_own_hooks(context.agent)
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
                    if text and not _is_for_a_program(item.get("caller")):
                        self._amended[call_id] = _appended(item, text)
            if call_id in self._amended:
                item["output"] = copy.deepcopy(self._amended[call_id])

    async def _advise(self, tool: str, args: object, result: object) -> str:
        failed = isinstance(result, str) and _FAILED.match(result) is not None
        return await off_the_loop(lambda: self.turn().advise(tool, args, result, failed=failed))

    def _shield(self) -> AbstractContextManager[None]:
        return self._setup.run.shield("advise on a tool call", wave=self._setup.wave)

    async def on_agent_end(self, context: Any, agent: Agent[Any], output: Any) -> None:
        await asyncio.to_thread(self.turn().finish, output)
        await self._own.on_agent_end(context, agent, output)


def _may_be_final(agent: Agent[Any], tool: FunctionTool) -> bool:
    """Whether the tool's result may become the run's final output."""
    behavior = agent.tool_use_behavior
    if isinstance(behavior, dict):
        return not {tool.name, tool.qualified_name}.isdisjoint(
            behavior.get("stop_at_tool_names", ())
        )
    return behavior != "run_llm_again"


def _must_parse(context: ToolContext[Any], tool: Tool) -> bool:
    """Whether the result must fit a schema or goes to a program, so that no text can be added."""
    has_schema = getattr(tool, "output_json_schema", None) is not None
    return has_schema or _is_for_a_program(getattr(context.tool_call, "caller", None))


def _is_for_a_program(caller: object) -> bool:
    kind = caller.get("type") if isinstance(caller, dict) else getattr(caller, "type", None)
    return kind == "program"


def _advise_built_in(turn: Turn, call: dict[str, Any], item: dict[str, Any]) -> str:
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
    if isinstance(output, str):
        return output + text
    return [*output, {"type": "input_text", "text": text}]
