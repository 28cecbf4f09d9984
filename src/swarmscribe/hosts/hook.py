"""`swarmscribe hook`: a process for each of a host's events, which imports only what it uses."""

import gc
import json
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from .._base.failures import StorageError, describe
from . import claude_code, codex, copilot, gemini, opencode
from .conversation import Conversation
from .events import Fields, HostEvent, Kind
from .state import StateFile, digest, forget_expired, note_run

if TYPE_CHECKING:
    from .. import Run

USAGE = """\
Usage: swarmscribe hook [--propose] [--learn] [--trials] [--require-approval] [--root ROOT]
                        [--repo FOLDER] [--polling NAME]... [--stream]

Serve one event of a coding client, given as JSON on standard input. With --stream, serve the event
on each line, and answer it with one line. It always exits 0."""
MAX_EVENT_BYTES = 64 * 1024 * 1024

_PREFIX = "swarmscribe hook: "
_TIMEOUT = 30.0
"""Seconds after which the host has killed a hook. Until then, its event counts as being served."""
_FLAGS = ("--propose", "--learn", "--trials", "--require-approval")

Options = dict[str, list[str]]


def main(arguments: Sequence[str], age: float = 0.0) -> None:
    """Serve the events. It never raises, since an exit code could block the user's prompt.

    `age` is the seconds for which the process has been running, as far as that is known.
    """
    started = time.time() - age
    if os.environ.get("SWARMSCRIBE_HOME") == "${SWARMSCRIBE_HOME}":
        del os.environ["SWARMSCRIBE_HOME"]  # Gemini CLI leaves an unset variable as it is written.
    with _reporting():
        if "--help" in arguments:
            sys.stdout.write(USAGE + "\n")
            sys.stdout.flush()
        elif "--stream" in (options := parse_options(arguments)):
            _stream(options)
        elif reply := _reply(sys.stdin.buffer.read(MAX_EVENT_BYTES + 1), options, started):
            _write(reply)


def _stream(options: Options) -> None:
    """Serve a host that keeps this process. It pairs replies with events by their order."""
    gc.enable()
    while line := sys.stdin.buffer.readline(MAX_EVENT_BYTES + 1):
        rest, reply = line, {}
        while rest and not rest.endswith(b"\n"):  # The rest of a line that is past the limit.
            rest = sys.stdin.buffer.readline(MAX_EVENT_BYTES)
        with _reporting(Exception):
            reply = _reply(line, options, time.time())
        _write(reply)


@contextmanager
def _reporting(errors: type[BaseException] = BaseException) -> Iterator[None]:
    try:
        yield
    except errors as error:
        with suppress(Exception):
            sys.stderr.write(f"{_PREFIX}{describe(error)}\n")


def _absorb(error: Exception, doing: str) -> None:
    from .._base.reporting import absorb, show_warnings

    show_warnings(_PREFIX)
    absorb(error, doing)


def _reply(data: bytes, options: Options, started: float) -> dict[str, Any]:
    fields = _parsed(data)
    host = next((h for h in (copilot, gemini, opencode, codex) if h.is_sender(fields)), claude_code)
    event = host.translate(fields)
    text = _serve(event, options, fields, started) if event else ""
    return copilot.reply(fields, text) if host is copilot else claude_code.reply(fields, text)


def _write(reply: dict[str, Any]) -> None:
    sys.stdout.buffer.write(json.dumps(reply).encode() + b"\n")
    sys.stdout.buffer.flush()


def parse_options(arguments: Sequence[str]) -> Options:
    # Parsed by hand, since importing click alone takes longer than the rest of a tool event.
    options: Options = {}
    words = iter(arguments)
    for word in words:
        name, given, value = word.partition("=")
        if name in ("--root", "--repo", "--polling") and (value := value or next(words, "")):
            options.setdefault(name, []).append(value)
        elif name in (*_FLAGS, "--stream") and not given:
            options[name] = []
        else:
            raise ValueError(f"{word!r:.60} is no option, or lacks its value; see --help")
    return options


def _parsed(data: bytes) -> Fields:
    if len(data) > MAX_EVENT_BYTES:
        raise ValueError(f"the event is past the limit of {MAX_EVENT_BYTES:,} bytes")
    with suppress(ValueError):
        fields = json.loads(data.decode(errors="replace").removeprefix("\ufeff"))
        if isinstance(fields, dict) and isinstance(fields.get("hook_event_name"), str):
            return fields
        if isinstance(fields, dict) and "hook_event_name" not in fields and "sessionId" in fields:
            return fields
    raise ValueError("standard input is not a JSON object with a hook_event_name")


def _serve(event: HostEvent, options: Options, fields: Fields, started: float) -> str:
    with suppress(OSError, StorageError):  # Opening the state reports the cause.
        if event.kind in (Kind.PROMPT, Kind.END):
            forget_expired()
        # A session's start and end look the same in several hosts, so they show none of them.
        if not fields.get("hook_event_name", "").startswith("Session"):
            note_run(event.host, event.folder)
    root = options.get("--root", [os.environ.get("SWARMSCRIBE_HOME", "")])[-1]
    open_run = partial(_open_run, event.host, options)
    file = StateFile(event.session, root, absorb=_absorb)
    conversation = Conversation(event, file, open_run, options.get("--polling", ()))
    id, command = digest(repr(fields)), digest(sys.executable, *sys.argv)
    with file.held() if event.kind is Kind.CALLS else nullcontext():
        with file.open() as state:
            earlier = ((by, ended) for known, by, ended in state.served if known == id)
            if any(_is_a_copy(event, fields, by == command, end > started) for by, end in earlier):
                return ""
            state.served.append(claim := [id, command, started + _TIMEOUT])
        text = conversation.serve()
        with file.open() as state:
            done = [id, command, time.time()]
            state.served = [done if one == claim else one for one in state.served]
    run = conversation.run
    # A curator's command may be the very agent whose hook this is, and would then call itself.
    if event.kind in (Kind.ANSWER, Kind.END) and run and run.settings.curator is None:
        run.curate()
    return text


def _is_a_copy(event: HostEvent, fields: Fields, is_same_command: bool, overlaps: bool) -> bool:
    """Whether an event that equals an earlier one is that very event, and so must not be served.

    A hook that is installed twice gets each event twice. But an agent that repeats a call may cause
    equal events too, so a copy must have an id or a time, or come while the first is being served.
    """
    if is_same_command and event.host != copilot.NAME:
        # The other hosts run an identical command only once, but Codex runs it twice at once.
        return event.host == codex.NAME and overlaps
    return overlaps or "tool_use_id" in fields or "timestamp" in fields


def _open_run(host: str, options: Options, folder: str, **more: Any) -> "Run":
    from .. import Run
    from .._base.reporting import show_warnings

    show_warnings(_PREFIX)
    flags: dict[str, Any] = {flag[2:].replace("-", "_"): True for flag in _FLAGS if flag in options}
    return Run(
        options.get("--root", [None])[-1],
        repo=options.get("--repo", [folder or "."])[-1],
        run_id=host,
        holdout=0,  # The MCP server would give a held-out task the library all the same.
        **flags | more,
    )
