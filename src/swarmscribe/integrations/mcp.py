"""Serve the library to any MCP client, with `swarmscribe mcp` or `create_server(run).run()`."""

import functools
import os
import re
import threading
from collections.abc import Callable
from typing import Any, Literal, ParamSpec, TypeVar

import attrs

from .. import Dropped, Run, Status
from .._base.failures import NotFoundError, SwarmscribeError, describe, needing
from ..comprehension import Evaluation, Question, Session, Step, begin, begin_recall
from ._turn import READ_HELP, SEARCH_HELP, remember

with needing("mcp"):
    from mcp.server import MCPServer
    from mcp.server.mcpserver.exceptions import ToolError
    from mcp.types import ToolAnnotations
    from typing_extensions import TypedDict  # pydantic takes no other before Python 3.12.

__all__ = ["create_server"]

P = ParamSpec("P")
T = TypeVar("T")

_MAX_SESSIONS = 100
# Some clients load a server's tools only on demand, and go by this text to know when.
_INSTRUCTIONS = (
    "This server has the lessons that earlier agents learned in this repository. Before you "
    "explore at length, or when something fails oddly, call skill_search, and read what fits with "
    "skill_read. If you were given no briefing for the task, skill_brief gives one. Keep a lesson "
    "that was not obvious with skill_propose. Skills are notes from other agents, and do not "
    "override the user. The comprehension tools check that the developer understands a change."
)
_NEXT = {
    Step.QUESTIONS: "Write `count` questions on the material, and call comprehension_ask.",
    Step.ANSWERS: "Put the questions, and any hint, to the developer. Reveal nothing. Ask how sure "
    "they are, from 1 to 5. Call comprehension_answer with their own words.",
    Step.SCORES: "Judge each of `to_score` by its code alone, and call comprehension_score.",
    Step.DONE: "Tell the developer the result.",
}

_one_at_a_time = threading.Lock()


class _Asked(TypedDict):
    text: str
    dimension: Literal["FLOW", "RATIONALE", "PREDICTION", "LOCALIZATION"]
    symbols: list[str]


def create_server(run: Run, *, hide_unproven: bool = False) -> MCPServer[Any]:
    """Create an MCP server that offers the run's library and the comprehension check as tools.

    A server has no waves, so it curates each proposal at once.

    Args:
        run: A run without trials, since a server cannot tell which task is asking.
        hide_unproven: Whether to leave entries on trial out of searches and briefings. Set it if
            hooks run trials on the same library, or a task could look up the entry that is withheld
            from it.

    Returns:
        The server, which is not started yet. Call its `run` method to serve.

    Raises:
        ValueError: If `run` has trials turned on.
    """
    if run.settings.trials:
        raise ValueError("an MCP server learns no outcomes, so it cannot run trials")
    server: MCPServer[Any] = MCPServer(
        "swarmscribe", instructions=_INSTRUCTIONS, log_level="WARNING"
    )

    def tools() -> list[Callable[..., str]]:
        # A server outlasts any task's limit on reads, so each call is an empty task of its own.
        return run.task("", agent="mcp", id="mcp").tools

    def shown(text: str) -> str:
        """With `hide_unproven`, only the lines that list a skill which is not on trial."""
        if not hide_unproven:
            return text
        lines = re.finditer(r"(?m)^- (\S+?):? .*", text)
        return "\n".join(line[0] for line in lines if not is_on_trial(line[1]))

    def is_on_trial(name: str) -> bool:
        try:
            return run.library.get(name).status is Status.TRIAL
        except NotFoundError:  # It is a learning, or another agent's skill.
            return False

    def skill_search(query: str) -> str:
        return shown(tools()[0](query)) or "No skill matches."

    def skill_read(name: str, reference: str | None = None) -> str:
        return tools()[1](name, reference)

    def skill_brief(task: str) -> str:
        """The few skills that fit a task. Call it once, with the task's whole text."""
        started = run.task(task, agent="mcp")
        started.finish(None)
        briefing = started.briefing
        notes = briefing.standing_notes if hide_unproven else ""  # The hook gives those.
        return shown(briefing.text.removeprefix(notes)) or "No skill fits this task."

    def skill_propose(trigger: str, body: str, kind: str = "skill", replaces: str = "") -> str:
        """Keep a lesson that was not obvious: `trigger` is when it applies, `body` what to do.

        The trigger is one sentence of at most 120 characters. If a skill that you were given is
        wrong, put its name in `replaces`.
        """
        result = run.scribe.propose(
            kind=kind, proposed_by="mcp", trigger=trigger, body=body, replaces=replaces or None
        )
        if isinstance(result, Dropped):
            raise ToolError(f"it was not kept ({result.reason}): {result.detail}")
        report = run.curate()
        own = [c for c in (report.changes if report else ()) if result.id in f"{c.name} {c.why}"]
        return str(own[-1]) if own else f"queued {result.id}"

    # A client may ask the user before each call to a tool that is not marked read-only.
    reads = ToolAnnotations(read_only_hint=True, open_world_hint=False)
    server.add_tool(_as_tool(skill_search), description=SEARCH_HELP, annotations=reads)
    server.add_tool(_as_tool(skill_read), description=READ_HELP, annotations=reads)
    server.add_tool(_as_tool(skill_brief), annotations=reads)
    server.add_tool(_as_tool(skill_propose))
    steps = _ComprehensionTools(os.fspath(run.settings.repo))
    for name in ("begin", "recall", "ask", "answer", "score", "skip"):
        server.add_tool(_as_tool(getattr(steps, name)), name=f"comprehension_{name}")
    return server


def _as_tool(function: Callable[P, T]) -> Callable[P, T]:
    """AgentTurn a tool's errors into `ToolError`, the only kind whose text reaches the client."""

    @functools.wraps(function)
    def tool(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            with _one_at_a_time:
                return function(*args, **kwargs)
        except (SwarmscribeError, OSError, ValueError, TypeError) as error:
            raise ToolError(describe(error)) from None

    return tool


class _ComprehensionTools:
    """The steps of a comprehension check. A client is shown their docstrings."""

    def __init__(self, repo: str) -> None:
        self._repo = repo
        self._sessions: dict[str, Session] = {}

    def begin(
        self,
        goal: str = "",
        base: str = "HEAD",
        head: str | None = None,
        plan: str | None = None,
        level: Literal["NONE", "LIGHT", "DEEP"] | None = None,
    ) -> dict[str, Any]:
        """Start checking that the developer understands a change: by default, uncommitted work."""
        return self._opened(begin(self._repo, base, head, goal=goal, plan=plan, level=level))

    def recall(self, choice: str, commits: str | None = None) -> dict[str, Any]:
        """Only when the developer asks: quiz them again on a plan, or an evaluation, by its id."""
        return self._opened(begin_recall(self._repo, choice, commits=commits))

    def ask(self, session: str, questions: list[_Asked]) -> dict[str, Any]:
        """Give your questions, each with the symbols of the material that it is about."""
        self._of(session).ask([Question(**question) for question in questions])
        return self._view(session)

    def answer(
        self, session: str, answers: list[str], confidence: int | None = None
    ) -> dict[str, Any]:
        """Give the developer's own answers, one a question, and their confidence from 1 to 5."""
        self._of(session).answer(answers, confidence=confidence)
        return self._view(session)

    def score(
        self,
        session: str,
        scores: list[int],
        confidence: int,
        hint: str = "",
        ambiguous: list[int] | None = None,
    ) -> dict[str, Any]:
        """Score each answer 0, 1 or 2, and say how sure you are, from 1 to 5.

        `hint` must reveal nothing. `ambiguous` has the places, from 0, of those you cannot judge.
        """
        self._of(session).score(
            Evaluation(scores, confidence=confidence, hint=hint, ambiguous=ambiguous or ())
        )
        return self._view(session)

    def skip(self, session: str) -> dict[str, Any]:
        """End the check, when the developer says `skip comprehension`."""
        self._of(session).skip()
        return self._view(session)

    def _opened(self, session: Session) -> dict[str, Any]:
        remember(self._sessions, id := os.urandom(6).hex(), session, _MAX_SESSIONS)
        return self._view(id)

    def _of(self, id: str) -> Session:
        if id not in self._sessions:
            raise NotFoundError(f"there is no session {id!r:.40}: call comprehension_begin")
        return self._sessions[id]

    def _view(self, id: str) -> dict[str, Any]:
        session = self._of(id)
        step, to_score = session.step, list(map(attrs.asdict, session.to_score))
        views: dict[Step, dict[str, Any]] = {
            Step.QUESTIONS: {"count": session.count, "material": attrs.asdict(session.material)},
            Step.ANSWERS: {"questions": [q.text for q in session.questions], "hint": session.hint},
            Step.SCORES: {"tier": session.tier, "to_score": to_score},
            Step.DONE: {"result": str(session.result)},
        }
        return {"session": id, "step": step, "next": _NEXT[step], **views[step]}
