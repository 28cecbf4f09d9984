"""For LangChain and LangGraph: `create_agent(model, middleware=[Swarmscribe(run)])`."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, NotRequired

from .. import Run
from .._base.extras import needing
from .._base.failures import is_cancellation
from ._turn import READ_HELP, SEARCH_HELP, Setup, Turn, Verify

with needing("langchain"):
    from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
    from langchain.agents.middleware.types import PrivateStateAttr, ToolCallRequest
    from langchain.tools import ToolRuntime, tool
    from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
    from langgraph.errors import GraphBubbleUp
    from langgraph.types import Command

__all__ = ["Swarmscribe"]

_KEY = "swarmscribe_turn"
_MAX_OPEN = 10_000
"""A run that raises reaches no hook, so the oldest turns are forgotten."""

_ToolResult = ToolMessage | Command[Any]


class _State(AgentState[Any]):
    swarmscribe_turn: NotRequired[Annotated[str, PrivateStateAttr]]


class Swarmscribe(AgentMiddleware[Any, Any, Any]):
    """Makes each run of the agent a task of `run`. Set `wave` as the waves go by."""

    state_schema = _State

    def __init__(
        self, run: Run, *, agent: str | None = None, wave: int = 0, verify: Verify | None = None
    ) -> None:
        self._setup, self.wave = Setup(run, agent, wave, verify), wave
        self._turns: dict[str, Turn] = {}
        self._starting: dict[str, threading.Lock] = {}
        self._lock = threading.Lock()

        @tool(description=SEARCH_HELP)
        def skill_search(query: str, runtime: ToolRuntime[Any, Any]) -> str:
            return self._turn(runtime.state).search(query)

        @tool(description=READ_HELP)
        def skill_read(
            name: str, runtime: ToolRuntime[Any, Any], reference: str | None = None
        ) -> str:
            return self._turn(runtime.state).read(name, reference)

        self.tools = [skill_search, skill_read]

    def before_agent(self, state: Any, runtime: Any) -> dict[str, Any]:
        # Only a key goes into the state, which a checkpointer must be able to store.
        return {_KEY: os.urandom(8).hex()}

    async def abefore_agent(self, state: Any, runtime: Any) -> dict[str, Any]:
        return self.before_agent(state, runtime)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        with self._cancellable(request.state):
            return handler(self._briefed(request))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        with self._cancellable(request.state):
            return await handler(await asyncio.to_thread(self._briefed, request))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _ToolResult]
    ) -> _ToolResult:
        with self._watching(request) as seen:
            return seen(handler(request))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_ToolResult]]
    ) -> _ToolResult:
        with self._watching(request) as seen:
            return seen(await handler(request))

    def after_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        if (turn := self._turns.pop(state.get(_KEY, ""), None)) is None:
            return None
        last = state["messages"][-1] if state["messages"] else None
        if not isinstance(last, AIMessage):
            said = [m.content for m in state["messages"][-2:] if isinstance(m, AIMessage)]
            turn.finish(state.get("structured_response"), said[-1] if said else None)
            return None
        if (rest := turn.finish(last.content)) == last.content:
            return None
        return {"messages": [last.model_copy(update={"content": rest})]}  # Its id replaces it.

    async def aafter_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        return await asyncio.to_thread(self.after_agent, state, runtime)

    def _turn(self, state: Mapping[str, Any]) -> Turn:
        """Started on first use, which also serves a run that another process resumes."""
        key = state.get(_KEY, "")
        # A lock for each run, so that runs do not wait for the store in turn.
        with self._starting.setdefault(key, threading.Lock()):
            if (turn := self._turns.get(key)) is None:
                asked = [m.content for m in state["messages"] if isinstance(m, HumanMessage)]
                turn = self._setup.start(asked[-1] if asked else "", None, self.wave)
                with self._lock:
                    self._turns[key] = turn
                    if len(self._turns) > _MAX_OPEN:
                        self._turns.pop(next(iter(self._turns)), None)
            self._starting.pop(key, None)
            return turn

    def _briefed(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        turn = self._turn(request.state)
        if prompt := turn.task.prompt:
            own = request.system_message or SystemMessage("")
            content: Any = own.content
            if isinstance(content, str):
                content = f"{content}\n\n{prompt}".removeprefix("\n\n")
            else:
                content = [*content, {"type": "text", "text": prompt}]
            request = request.override(system_message=own.model_copy(update={"content": content}))
        if notes := turn.take_notes():
            request = request.override(messages=[*request.messages, HumanMessage(notes)])
        return request

    @contextmanager
    def _cancellable(self, state: Mapping[str, Any]) -> Iterator[None]:
        """Record a cancellation, which would otherwise count as a failure at the deadline."""
        try:
            yield
        except BaseException as error:
            if is_cancellation(error) and (turn := self._turns.get(state.get(_KEY, ""))):
                turn.fail(error)
            raise

    @contextmanager
    def _watching(self, request: ToolCallRequest) -> Iterator[Callable[[_ToolResult], _ToolResult]]:
        turn, name, args = (
            self._turn(request.state),
            request.tool_call["name"],
            request.tool_call["args"],
        )

        def seen(result: _ToolResult) -> _ToolResult:
            message: object = result
            if isinstance(result, Command) and isinstance(result.update, dict):
                sent = result.update.get("messages")
                message = sent[-1] if isinstance(sent, list) and sent else result.update
            failed = getattr(message, "status", "") == "error"
            turn.observe(name, args, getattr(message, "content", message), error=failed)
            return result

        try:
            with self._cancellable(request.state):
                yield seen
        except GraphBubbleUp:  # An interrupt, which is no failure.
            raise
        except Exception as error:
            turn.observe(name, args, error, error=True)
            raise
