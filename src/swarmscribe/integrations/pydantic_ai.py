"""Use swarmscribe with pydantic-ai: `Agent(model, capabilities=[Swarmscribe(run)])`."""

import asyncio
import copy
import dataclasses
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any

from .. import Run
from .._base.failures import needing
from .._base.threads import off_the_loop
from ._turn import AgentTurn, Integration, Verify, remember

with needing("pydantic-ai"):
    from pydantic_ai import (
        AgentRunResult,
        DeferredToolRequests,
        RunContext,
        ToolDefinition,
        UserError,
    )
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, WrapRunHandler
    from pydantic_ai.messages import (
        ModelMessage,
        ModelResponse,
        ToolCallPart,
        ToolReturnPart,
        UserPromptPart,
    )
    from pydantic_ai.models import ModelRequestContext
    from pydantic_ai.toolsets import AbstractToolset, FunctionToolset, ToolsetTool, WrapperToolset

__all__ = ["Swarmscribe"]

_MAX_PAUSED = 1000
_FAILED = ("failed", "retried")


class Swarmscribe(AbstractCapability[Any]):
    """A pydantic-ai capability that makes each run of the agent a task.

    The agent gets the briefing and the skill tools, its tool results get advice, and the proposals
    in its answer are captured.

    Args:
        run: The run that starts the tasks.
        agent: The agent's name in the library's records. By default it is the pydantic-ai agent's
            own name, or else `"agent"`.
        wave: The wave that new tasks belong to. Set the attribute `wave` when the next one starts.
        verify: A function that gets the `Task` and the final answer, and returns whether the task
            passed. It may return None, so that you can report the outcome later by `Task.id`. It
            must not be async. If it is not given, or raises, the outcome is missing.

    Raises:
        TypeError: If `run`, `wave` or `verify` has the wrong type, or `verify` is async.
    """

    id: str | None = "swarmscribe"  # With a fixed id, a run's capability replaces the agent's.

    def __init__(
        self, run: Run, *, agent: str | None = None, wave: int = 0, verify: Verify | None = None
    ) -> None:
        super().__init__()
        self._integration, self.wave = Integration(run, agent, wave, verify), wave
        self._turn: AgentTurn | None = None
        self._paused: dict[str | None, AgentTurn] = {}
        self._prompt: object = None
        self._toolset: FunctionToolset[Any] | None = None
        self._observed: set[tuple[str, datetime]] = set()

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    @classmethod
    def combine(cls, capabilities: Sequence[AbstractCapability[Any]]) -> AbstractCapability[Any]:
        return capabilities[-1]

    async def for_run(self, ctx: RunContext[Any]) -> "Swarmscribe":
        earlier = [
            p.content for m in ctx.messages for p in m.parts if isinstance(p, UserPromptPart)
        ]
        own: Swarmscribe = copy.copy(self)
        own._prompt = ctx.prompt or (earlier[-1:] and earlier[-1])
        own._toolset = FunctionToolset()
        own._observed = set(map(_key, _results(ctx.messages)))
        return own

    async def _start(self, ctx: RunContext[Any]) -> None:
        """Start the task, or resume a paused one.

        `for_run` cannot do this, since it is also called on a capability that another replaces.
        """
        resumed = self._paused.pop(ctx.conversation_id, None)
        self._turn = (not ctx.prompt and resumed) or await asyncio.to_thread(
            AgentTurn,
            self._integration,
            self._prompt,
            ctx.agent.name if ctx.agent else None,
            self.wave,
        )
        if self._toolset is not None:
            for tool in self._turn.task.tools:
                self._toolset.add_function(tool)

    def get_ordering(self) -> CapabilityOrdering:
        # So that `_Yielding` also sees the tools that other capabilities' wrappers add.
        return CapabilityOrdering(position="outermost")

    def get_instructions(self) -> Any:
        # A function, so that no entry's text is ever taken for a template.
        return lambda: (self._turn and self._turn.task.prompt) or None

    def get_toolset(self) -> FunctionToolset[Any] | None:
        return self._toolset

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any] | None:
        return None if self._toolset is None else _Yielding(toolset, self._toolset)

    async def prepare_output_tools(
        self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]
    ) -> list[ToolDefinition]:
        if self._toolset is not None:
            for definition in tool_defs:  # No wrapper sees the output tools.
                self._toolset.tools.pop(definition.name, None)
        return tool_defs

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        await self._advise(ctx.messages, request_context.messages)
        return request_context

    async def after_run(
        self, ctx: RunContext[Any], *, result: AgentRunResult[Any]
    ) -> AgentRunResult[Any]:
        await self._advise(result.all_messages())  # No request follows the last step's calls.
        if self._turn and isinstance(result.output, DeferredToolRequests):
            await self._turn.task.afinish(None)  # It has paused, so there is nothing to verify yet.
            remember(self._paused, ctx.conversation_id, self._turn, _MAX_PAUSED)
        elif self._turn:
            said = [m.text for m in result.new_messages() if isinstance(m, ModelResponse)]
            beside = said[-1] if said and not isinstance(result.output, str) else None
            result.output = await asyncio.to_thread(self._turn.finish, result.output, beside)
        return result

    async def wrap_run(
        self, ctx: RunContext[Any], *, handler: WrapRunHandler
    ) -> AgentRunResult[Any]:
        await self._start(ctx)
        try:
            return await handler()
        except BaseException as error:
            if self._turn:
                await self._turn.afail(error)
            raise

    async def _advise(
        self, history: Sequence[ModelMessage], request: Sequence[ModelMessage] = ()
    ) -> None:
        """Observe the last step's calls, and append the advice to their results.

        This reads the history, because the tool hooks miss calls to unknown tools and calls that
        ran outside the agent. A hook's result also goes to other capabilities, which expect the
        tool's own type.
        """
        calls = _calls(history)
        for part in _results(history):
            call, failed = calls.get(part.tool_call_id), part.outcome in _FAILED
            has_run = failed or part.outcome == "success"
            if not (self._turn and call and has_run) or _key(part) in self._observed:
                continue
            self._observed.add(_key(part))
            advise = partial(
                self._turn.advise, call.tool_name, call.args, part.content, failed=failed
            )
            if text := await off_the_loop(advise):
                # Another capability may have put a copy of the result into the request.
                copies = [p for p in _results(request) if p is not part and _key(p) == _key(part)]
                with self._turn.shield():
                    for result in (part, *copies):
                        _append(result, text)


@dataclasses.dataclass
class _Yielding(WrapperToolset[Any]):
    """Withdraws a skill tool for the rest of a run, once a tool of the user's has its name.

    A dynamic or MCP toolset has no names until it is listed, so this waits for pydantic-ai to
    report the conflict. The skill tools stay an ordinary toolset, which the user's filters can see.
    """

    ours: FunctionToolset[Any]

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        while True:
            try:
                return await self.wrapped.get_tools(ctx)
            except UserError as error:
                taken = next((name for name in self.ours.tools if repr(name) in str(error)), None)
                if taken is None:
                    raise
                del self.ours.tools[taken]


def _key(part: ToolReturnPart) -> tuple[str, datetime]:
    """What identifies a result. Its id alone does not, since some models use an id again."""
    return part.tool_call_id, part.timestamp


def _calls(messages: Sequence[ModelMessage]) -> dict[str, ToolCallPart]:
    """The calls in the model's last response, by their ids."""
    last = next((m for m in reversed(messages) if isinstance(m, ModelResponse)), None)
    return {call.tool_call_id: call for call in last.tool_calls} if last else {}


def _results(messages: Sequence[ModelMessage]) -> list[ToolReturnPart]:
    """The results that follow the model's last response."""
    results: list[ToolReturnPart] = []
    for message in reversed(messages):
        if isinstance(message, ModelResponse):
            break
        results[:0] = [part for part in message.parts if isinstance(part, ToolReturnPart)]
    return results


def _append(part: ToolReturnPart, text: str) -> None:
    """Change a result in place, so that the run's history has it as the model does."""
    if part.tool_kind is not None:  # The framework parses a result that has a kind.
        return
    if part.files:
        part.content = [*part.content_items(), text]
    else:
        part.content = part.model_response_str(wrap_if_error=False) + text
