"""Use swarmscribe with LangChain: `create_agent(model, middleware=[Swarmscribe(run)])`."""

import asyncio
import dataclasses
import os
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from itertools import takewhile
from typing import Annotated, Any, NotRequired, cast

from .. import Run
from .._base.failures import is_cancellation, needing
from .._base.threads import off_the_loop
from ._turn import (
    READ_HELP,
    SEARCH_HELP,
    AgentTurn,
    Integration,
    Verify,
    field,
    paragraphs,
    remember,
    with_text,
)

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
"""The most turns to keep. A run that raises never ends its turn, so the oldest are dropped."""

_ToolResult = ToolMessage | Command[Any]


class _State(AgentState[Any]):
    swarmscribe_turn: NotRequired[Annotated[str, PrivateStateAttr]]


class Swarmscribe(AgentMiddleware[Any, Any, Any]):
    """A LangChain middleware that makes each run of the agent a task.

    The agent gets the briefing and the skill tools, its tool results get advice, and the proposals
    in its answer are captured.

    Args:
        run: The run that starts the tasks.
        agent: The agent's name in the library's records. With None, it is `"agent"`.
        wave: The wave that new tasks belong to. Set the attribute `wave` when the next one starts.
        verify: A function that gets the `Task` and the final answer, and returns whether the task
            passed. It may return None, so that you can report the outcome later by `Task.id`. It
            must not be async. If it is not given, or raises, the outcome is missing.

    Raises:
        TypeError: If `run`, `wave` or `verify` has the wrong type, or `verify` is async.
    """

    state_schema = _State

    def __init__(
        self, run: Run, *, agent: str | None = None, wave: int = 0, verify: Verify | None = None
    ) -> None:
        self._integration, self.wave = Integration(run, agent, wave, verify), wave
        self._turns: dict[str, AgentTurn] = {}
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
        async with self._acancellable(request.state):
            return await handler(await asyncio.to_thread(self._briefed, request))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _ToolResult]
    ) -> _ToolResult:
        with self._cancellable(request.state):
            try:
                result = handler(request)
            except Exception as error:
                self._observe_error(request, error)
                raise
            return self._advised(request, result)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_ToolResult]]
    ) -> _ToolResult:
        async with self._acancellable(request.state):
            try:
                result = await handler(request)
            except Exception as error:
                await off_the_loop(partial(self._observe_error, request, error))
                raise
            return await off_the_loop(partial(self._advised, request, result))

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
        return {"messages": [last.model_copy(update={"content": rest})]}  # Same id, so it replaces.

    async def aafter_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        return await asyncio.to_thread(self.after_agent, state, runtime)

    def _turn(self, state: Mapping[str, Any]) -> AgentTurn:
        """The run's turn. It starts on first use, so that a run resumed elsewhere gets one too."""
        key = state.get(_KEY, "")
        # Each run has its own lock, so that one run's wait for the store does not delay others.
        with self._starting.setdefault(key, threading.Lock()):
            if (turn := self._turns.get(key)) is None:
                asked = [m.content for m in state["messages"] if isinstance(m, HumanMessage)]
                turn = AgentTurn(self._integration, asked[-1] if asked else "", None, self.wave)
                with self._lock:
                    remember(self._turns, key, turn, _MAX_OPEN)
            self._starting.pop(key, None)
            return turn

    def _briefed(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        turn = self._turn(request.state)
        if turn.pending:
            with turn.shield():
                _deliver(turn, request)
        # An outer middleware may have added a tool that has the name of one of ours.
        taken = {field(one, "name") for one in request.tools if not self._owns(one)}
        tools = [
            one for one in request.tools if not (self._owns(one) and field(one, "name") in taken)
        ]
        request = request.override(tools=tools)
        if prompt := turn.task.prompt:
            own = request.system_message or SystemMessage("")
            said = own.content
            content = paragraphs(said, prompt) if isinstance(said, str) else with_text(said, prompt)
            request = request.override(system_message=own.model_copy(update={"content": content}))
        return request

    def _owns(self, tool: object) -> bool:
        return any(tool is ours for ours in self.tools)

    @contextmanager
    def _cancellable(self, state: Mapping[str, Any]) -> Iterator[None]:
        """Record a cancellation, which would otherwise count as a failure at the deadline."""
        try:
            yield
        except BaseException as error:
            if is_cancellation(error) and (turn := self._turns.get(state.get(_KEY, ""))):
                turn.fail(error)
            raise

    @asynccontextmanager
    async def _acancellable(self, state: Mapping[str, Any]) -> AsyncIterator[None]:
        try:
            yield
        except BaseException as error:
            if is_cancellation(error) and (turn := self._turns.get(state.get(_KEY, ""))):
                await turn.afail(error)
            raise

    def _observe_error(self, request: ToolCallRequest, error: Exception) -> None:
        """Observe an exception, and hold its advice, as outer middleware may make it a result."""
        if not isinstance(error, GraphBubbleUp):  # An interrupt is no failure.
            turn, call = self._turn(request.state), request.tool_call
            turn.hold(str(call["id"]), turn.advise(call["name"], call["args"], error, failed=True))

    def _advised(self, request: ToolCallRequest, result: _ToolResult) -> _ToolResult:
        turn, call = self._turn(request.state), request.tool_call
        with turn.shield():
            message = _answer_in(result, call["id"])
            output = field(message, "content") if message else field(result, "update")
            failed = field(message, "status") == "error"
            text = turn.advise(call["name"], call["args"], output, failed=failed)
            if message is None or (request.tool and request.tool.return_direct):
                turn.hold(str(call["id"]), text)  # The result may be the run's answer.
            elif text:
                return cast(_ToolResult, _swapped(result, message, _appended(message, text)))
        return result


def _deliver(turn: AgentTurn, request: ModelRequest[Any]) -> None:
    """Append the advice that had to wait. Results change in place, so that the state has it too."""
    pending, turn.pending = turn.pending, {}
    unread = {
        id(message): message
        for messages in (request.state["messages"], request.messages)
        for message in takewhile(lambda m: not isinstance(m, AIMessage), reversed(messages))
    }
    for message in unread.values():
        if isinstance(message, ToolMessage) and (text := pending.get(message.tool_call_id)):
            message.content = _appended(message, text).content


def _answer_in(result: object, call_id: str | None) -> object:
    """The message that answers a call. A tool gives a message, a `Command` or a list of those."""
    if isinstance(result, Command):
        update = result.update
        return _answer_in(
            update if isinstance(update, list) else field(update, "messages"), call_id
        )
    if isinstance(result, list):
        return next(filter(None, (_answer_in(part, call_id) for part in result)), None)
    return result if field(result, "tool_call_id") == call_id else None


def _swapped(result: object, old: object, new: object) -> object:
    """A copy of a tool's result in which one message is replaced."""
    if result is old:
        return new
    if isinstance(result, Command):
        return dataclasses.replace(result, update=_swapped(result.update, old, new))
    if isinstance(result, dict) and "messages" in result:
        return result | {"messages": _swapped(result["messages"], old, new)}
    return [_swapped(part, old, new) for part in result] if isinstance(result, list) else result


def _appended(message: Any, text: str) -> Any:
    change = {"content": with_text(field(message, "content"), text)}
    return message | change if isinstance(message, dict) else message.model_copy(update=change)
