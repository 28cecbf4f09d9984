"""A run for programs in any language: a process for each call, with JSON in and out."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import attrs
import cattrs
import click
from cattrs.gen import make_dict_structure_fn

from .._base.converter import converter, problems
from .._base.disk import json_object
from .._base.failures import FormatError, NotFoundError
from .._base.text import decode
from ..hosts.state import forget_expired, merged, recalled, remembered
from ..recall.advice import advice as advice_of
from ..store.location import locate
from ..swarm.run import Run
from ..swarm.settings import resolve
from ..swarm.task import Task
from . import options
from .options import LibraryPlace
from .output import say_json

R = TypeVar("R", bound=attrs.AttrsInstance)

_MAX_BYTES = 64 * 1024 * 1024
_PATIENCE = 10.0

_run_id = click.option("--run-id", default="cli", help="The name under which waves are counted.")


@attrs.frozen
class _StartRequest:
    text: str
    agent: str = "agent"
    id: str | None = None
    wave: int = 0
    role: str = "worker"
    tools: list[str] | None = None
    inline: bool = False


@attrs.frozen
class _ObserveRequest:
    id: str
    tool: str
    args: Any = None
    result: Any = ""
    error: bool | None = None
    blocked: bool = False
    subagent: str = ""


@attrs.frozen
class _SearchRequest:
    id: str
    query: str


@attrs.frozen
class _ReadRequest:
    id: str
    name: str
    reference: str | None = None


@attrs.frozen
class _FinishRequest:
    id: str
    answer: Any = None
    passed: bool | None = None
    cost_usd: float | None = None


@attrs.frozen
class _EndRequest:
    wave: int = 0
    objective: str = ""
    files_changed: tuple[str, ...] = ()
    passed: bool | None = None
    curate: bool = True


@click.group()
def task() -> None:
    """Start, observe and finish a task.

    Each command reads one JSON object on standard input, and prints one.
    """


@task.command(
    epilog=options.examples('echo \'{"text": "Fix the build"}\' | swarmscribe task start --learn')
)
@click.option("--propose", is_flag=True, help="Ask the agent for lessons, and queue them.")
@click.option("--learn", is_flag=True, help="Learn how the agent gets past errors.")
@click.option("--trials", is_flag=True, help="Withhold entries from some tasks, to test them.")
@click.option(
    "--holdout",
    type=click.FloatRange(0, 1),
    help="The share of tasks that get no lessons.",
)
@click.option("--seed", help="Makes the trials' coins repeatable.")
@_run_id
@options.pass_place
def start(place: LibraryPlace, **asked: Any) -> None:
    """Brief a task. The options hold for its later calls too.

    \b
    In:  text; optionally agent, id, wave, role, tools, inline
    Out: id, prompt, names
    """
    request = _request(_StartRequest)
    flags = options.given(**asked)
    forget_expired()
    started = Run(place.root, repo=place.repo, **flags).task(**attrs.asdict(request))
    # "start" tells this start from a retry with the same id. "told" lists the lessons that
    # `observe` has given, each with the subagent that got it.
    new = {"run": flags, "task": started.export(), "start": os.urandom(8).hex(), "told": []}
    with remembered(*_key(place, started.id), patience=_PATIENCE) as state:
        state.update(new)
    _reply({"id": started.id, "prompt": started.prompt, "names": started.briefing.names})


@task.command()
@options.pass_place
def observe(place: LibraryPlace) -> None:
    """Observe a tool call, and give the text to append to its result.

    \b
    In:  id, tool; optionally args, result, error, blocked, subagent
    Out: text, names, signal
    """
    call = _request(_ObserveRequest)
    with _resumed(place, call.id) as resumed:
        advice = resumed.observe(
            call.tool,
            call.args,
            call.result,
            error=call.error,
            blocked=call.blocked,
            subagent=call.subagent,
        )
    if given := [[call.subagent, name] for name in advice.names]:
        with remembered(*_key(place, call.id), patience=_PATIENCE) as state:
            told = state.setdefault("told", [])
            if all(one in told for one in given):  # A parallel call has given them just now.
                advice = advice_of(advice.signal)
            told += given
    _reply(advice)


@task.command()
@options.pass_place
def search(place: LibraryPlace) -> None:
    """Serve the agent's tool skill_search.

    \b
    In:  id, query
    Out: text
    """
    request = _request(_SearchRequest)
    with _resumed(place, request.id) as resumed:
        text = resumed.tools[0](request.query)
    _reply({"text": text})


@task.command()
@options.pass_place
def read(place: LibraryPlace) -> None:
    """Serve the agent's tool skill_read.

    \b
    In:  id, name; optionally reference
    Out: text
    """
    request = _request(_ReadRequest)
    with _resumed(place, request.id) as resumed:
        text = resumed.tools[1](request.name, request.reference)
    _reply({"text": text})


@task.command()
@options.pass_place
def finish(place: LibraryPlace) -> None:
    """Record the outcome, queue the answer's lessons, and give the answer without them.

    \b
    In:  id; optionally answer, passed, cost_usd
    Out: answer
    """
    request = _request(_FinishRequest)
    with _resumed(place, request.id) as resumed:
        answer = resumed.finish(request.answer, passed=request.passed, cost_usd=request.cost_usd)
    _reply({"answer": answer})


@click.group()
def wave() -> None:
    """End a wave, with JSON as for `task`."""


@wave.command()
@_run_id
@options.pass_place
def end(place: LibraryPlace, run_id: str) -> None:
    """Act on the trials, curate the queue, and report.

    \b
    In:  optionally wave, objective, files_changed, passed, curate
    Out: wave, candidates, queue, drops, failures, skills, verdicts
    """
    request = _request(_EndRequest)
    report = Run(place.root, repo=place.repo, run_id=run_id).end_wave(**attrs.asdict(request))
    _reply(attrs.asdict(report) | {"skills": report.skills and report.skills.changes})


def _request(cls: type[R]) -> R:
    """Read the JSON object on standard input. A null counts as left out."""
    if len(data := sys.stdin.buffer.read(_MAX_BYTES + 1)) > _MAX_BYTES:
        raise FormatError(f"standard input is past the limit of {_MAX_BYTES:,} bytes")
    given = json_object(decode(data).strip() or "{}", "standard input")
    if unknown := given.keys() - attrs.fields_dict(cls):
        names = ", ".join(attrs.fields_dict(cls))
        raise FormatError(f"{min(unknown)!r:.40} is no field here; the fields are {names}")
    fields = {name: value for name, value in given.items() if value is not None}
    reader = converter.copy()
    for sort in (int, float):
        reader.register_structure_hook(sort, _number)
    try:
        return make_dict_structure_fn(cls, reader)(fields, cls)
    except cattrs.ClassValidationError as error:
        field, problem = next(problems(error))
        raise FormatError(f"the field {field} {problem}") from None


def _number(value: Any, sort: type[float]) -> Any:
    """The hook for a request's numbers, which are bounded."""
    if sort is int and type(value) is float and value.is_integer():
        value = int(value)  # Some languages have only one sort of number.
    if type(value) in (int, sort) and not 0 <= value <= 1e12:
        raise ValueError("must be a number from 0 to 1e12")
    return converter.structure(value, sort)


def _reply(value: object) -> None:
    """Print JSON on one line."""
    say_json(value, indent=None)


def _key(place: LibraryPlace, id: str) -> tuple[str, ...]:
    """The key of a task's state: its library, since two may share task ids, and then its id."""
    found = resolve(place.repo, options.given(root=place.root), ("root", "fingerprint"))
    location = locate(found.get("root"), place.repo, found.get("fingerprint"))
    return "task", str(location.shown), location.fingerprint, id


@contextmanager
def _resumed(place: LibraryPlace, id: str) -> Iterator[Task]:
    """Resume a task, and afterwards merge it with what other processes have saved meanwhile."""
    key = _key(place, id)
    base = recalled(*key)
    task = Run(place.root, repo=place.repo, **base["run"]).resume(base["task"]) if base else None
    if task is None:
        raise NotFoundError(
            f"no task {id!r:.80} was started here in the last 24 hours: check the id, the "
            "root and the repository"
        )
    yield task
    export = task.export() or base["task"]
    with remembered(*key, patience=_PATIENCE) as state:
        if state.get("start") == base.get("start"):  # Otherwise a retry has taken over the id.
            state["task"] = merged(base["task"], export, state.get("task", base["task"]))
