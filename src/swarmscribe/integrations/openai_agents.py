"""For OpenAI Agents: `Runner.run(**attach(run, agent, "Fix the build"))`."""

import asyncio
import dataclasses
import inspect
import re
from collections.abc import Callable
from types import TracebackType
from typing import Any, Self

from .. import Run
from .._base.extras import needing
from ._turn import READ_HELP, SEARCH_HELP, Setup, Turn, Verify

with needing("openai-agents"):
    from agents import Agent, RunConfig, RunHooks, RunState, Tool, function_tool
    from agents.run import CallModelData, ModelInputData
    from agents.tool_context import ToolContext

__all__ = ["attach"]

_NOT_ATTACHED = "The skill library is unavailable. Go on without it."
# The SDK gives a hook no sign of a tool's failure but the words that it gives the model.
_FAILED = re.compile(r"An error occurred while running the tool|Tool '.*' timed out after")


class _Arguments(dict[str, Any]):
    """As a context manager, it counts a run that raises as failed at once."""

    hooks: "_Hooks"

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        if error is not None and self.hooks.started is not None:
            self.hooks.started.fail(error)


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
    """The arguments for one `Runner.run`, `run_sync` or `run_streamed`.

    The agent, and those that it hands off to, get the two skill tools and keep them.
    """
    config = run_config if isinstance(run_config, RunConfig) else RunConfig(**run_config or {})
    asked = getattr(input, "_original_input", input)
    ours = _Hooks(Setup(run, agent, wave, verify), asked, starting_agent.name, hooks or RunHooks())
    _equip(starting_agent, set())
    brief = _Filter(ours, config.call_model_input_filter)
    arguments = _Arguments(
        starting_agent=starting_agent,
        input=input,
        hooks=ours,
        run_config=dataclasses.replace(config, call_model_input_filter=brief),
    )
    arguments.hooks = ours
    return arguments


def _equip(agent: Agent[Any], seen: set[int]) -> None:
    """In place: a saved `RunState`, and a handoff back, know an agent by its identity."""
    seen.add(id(agent))
    taken = {tool.name for tool in agent.tools}
    if lacking := [tool for tool in (_skill_search, _skill_read) if tool.name not in taken]:
        agent.tools = [*agent.tools, *lacking]
    for other in agent.handoffs:
        if isinstance(other, Agent) and id(other) not in seen:
            _equip(other, seen)


def _turn_of(context: ToolContext[Any]) -> Turn | None:
    brief = context.run_config and context.run_config.call_model_input_filter
    return brief.hooks.turn() if isinstance(brief, _Filter) else None


@function_tool(name_override="skill_search", description_override=SEARCH_HELP)
def _skill_search(context: ToolContext[Any], query: str) -> str:
    return turn.search(query) if (turn := _turn_of(context)) else _NOT_ATTACHED


@function_tool(name_override="skill_read", description_override=READ_HELP)
def _skill_read(context: ToolContext[Any], name: str, reference: str | None = None) -> str:
    return turn.read(name, reference) if (turn := _turn_of(context)) else _NOT_ATTACHED


class _Filter:
    def __init__(self, hooks: "_Hooks", own: Callable[[CallModelData[Any]], Any] | None) -> None:
        self.hooks, self._own = hooks, own

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        given = self._own(data) if self._own else data.model_data
        given = await given if inspect.isawaitable(given) else given
        turn = await asyncio.to_thread(self.hooks.turn)
        prompt = turn.task.prompt
        if not any(tool.name == "skill_read" for tool in data.agent.tools):
            # An agent that calls a tool it lacks ends the run.
            prompt = prompt.removeprefix(turn.task.briefing.text).strip()
        items: list[Any] = list(given.input)
        if notes := turn.take_notes():
            items.append({"role": "user", "content": notes})
        return ModelInputData(
            items, "\n\n".join(filter(None, (given.instructions, prompt))) or None
        )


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
        for hook in dir(own):
            if hook.startswith("on_") and hook not in vars(_Hooks):
                setattr(self, hook, getattr(own, hook))

    def turn(self) -> Turn:
        if self.started is None or self.started.ended:
            self.started = self._setup.start(self._asked, self._name, self._setup.wave)
        return self.started

    async def on_tool_end(
        self, context: Any, agent: Agent[Any], tool: Tool, result: object
    ) -> None:
        # A hosted tool's arguments are not shown, so its calls cannot be told apart.
        if (args := getattr(context, "tool_arguments", None)) is not None:
            failed = isinstance(result, str) and _FAILED.match(result) is not None
            self.turn().observe(tool.name, args, result, error=failed)
        await self._own.on_tool_end(context, agent, tool, result)

    async def on_agent_end(self, context: Any, agent: Agent[Any], output: Any) -> None:
        await asyncio.to_thread(self.turn().finish, output)
        await self._own.on_agent_end(context, agent, output)
