"""For pydantic-ai: `Agent(model, capabilities=[Swarmscribe(run)])`."""

import asyncio
import copy
import dataclasses
from collections.abc import Sequence
from typing import Any

from .. import Run
from .._base.extras import needing
from ._turn import Setup, Turn, Verify

with needing("pydantic-ai"):
    from pydantic_ai import (
        AgentRunResult,
        ApprovalRequired,
        CallDeferred,
        DeferredToolRequests,
        RunContext,
    )
    from pydantic_ai.capabilities import AbstractCapability, WrapRunHandler, WrapToolExecuteHandler
    from pydantic_ai.messages import (
        ModelRequest,
        ModelResponse,
        ToolCallPart,
        ToolReturn,
        UserPromptPart,
    )
    from pydantic_ai.models import ModelRequestContext
    from pydantic_ai.tools import ToolDefinition
    from pydantic_ai.toolsets import FunctionToolset

__all__ = ["Swarmscribe"]

_MAX_PAUSED = 1000


class Swarmscribe(AbstractCapability[Any]):
    """Makes each run of the agent a task of `run`. Set `wave` as the waves go by."""

    id: str | None = "swarmscribe"  # So that one given to a run replaces the agent's.

    def __init__(
        self, run: Run, *, agent: str | None = None, wave: int = 0, verify: Verify | None = None
    ) -> None:
        super().__init__()
        self._setup, self.wave = Setup(run, agent, wave, verify), wave
        self._turn: Turn | None = None
        self._paused: dict[str | None, Turn] = {}
        self._prompt: object = None
        self._toolset: FunctionToolset[Any] | None = None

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
        return own

    async def _start(self, ctx: RunContext[Any]) -> None:
        """Not in `for_run`, which is also called on a capability that another replaces."""
        resumed = self._paused.pop(ctx.conversation_id, None)
        self._turn = (not ctx.prompt and resumed) or await asyncio.to_thread(
            self._setup.start, self._prompt, ctx.agent.name if ctx.agent else None, self.wave
        )
        toolsets = ctx.agent.toolsets if ctx.agent else ()
        taken = {name for s in toolsets if isinstance(s, FunctionToolset) for name in s.tools}
        for tool in self._turn.task.tools:
            if self._toolset is not None and tool.__name__ not in taken:
                self._toolset.add_function(tool)

    def get_instructions(self) -> Any:
        # A function, so that no entry's text is ever taken for a template.
        return lambda: (self._turn and self._turn.task.prompt) or None

    def get_toolset(self) -> FunctionToolset[Any] | None:
        return self._toolset

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        try:
            result = await handler(args)
        except (ApprovalRequired, CallDeferred):
            raise
        except Exception as error:
            self._observe(call, error, failed=True)
            raise
        self._observe(call, result.return_value if isinstance(result, ToolReturn) else result)
        return result

    async def on_tool_validate_error(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: Any,
        error: Exception,
    ) -> dict[str, Any]:
        self._observe(call, error, failed=True)
        raise error

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        # Not through ModelRetry, a second of which in a row ends the run.
        last = request_context.messages[-1] if request_context.messages else None
        if self._turn and isinstance(last, ModelRequest) and (notes := self._turn.take_notes()):
            noted = dataclasses.replace(last, parts=[*last.parts, UserPromptPart(notes)])
            request_context.messages = [*request_context.messages[:-1], noted]
        return request_context

    async def after_run(
        self, ctx: RunContext[Any], *, result: AgentRunResult[Any]
    ) -> AgentRunResult[Any]:
        if self._turn and isinstance(result.output, DeferredToolRequests):
            self._turn.task.finish(None)  # It has paused, so there is nothing to verify yet.
            self._paused[ctx.conversation_id] = self._turn
            if len(self._paused) > _MAX_PAUSED:
                del self._paused[next(iter(self._paused))]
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
                self._turn.fail(error)
            raise

    def _observe(self, call: ToolCallPart, result: object, *, failed: bool = False) -> None:
        if self._turn:
            self._turn.observe(call.tool_name, call.args, result, error=failed)
