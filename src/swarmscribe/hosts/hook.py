"""`swarmscribe hook`: a process for each of Claude Code's events, which imports what it uses."""

import json
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from .._base.failures import StorageError, describe
from . import claude_code, conversations

if TYPE_CHECKING:
    from ..swarm.run import Run

USAGE = """\
Usage: swarmscribe hook [--propose] [--require-approval] [--root ROOT] [--repo FOLDER]
                        [--polling NAME]...

Serve one of Claude Code's hook events, given as JSON on standard input. It always exits 0."""
CURATE_SECONDS = 5.0
MAX_EVENT_BYTES = 64 * 1024 * 1024

_POLLING = ("BashOutput", "TaskOutput")
_MAX_CAPTURED = 200

Options = dict[str, list[str]]


def main(arguments: Sequence[str]) -> None:
    """Never raises: any other exit code than 0 would disturb, or block, the user's prompt."""
    try:
        if "--help" in arguments:
            sys.stdout.write(USAGE + "\n")
        elif output := _serve(parse_options(arguments)):
            os.write(sys.stdout.fileno(), json.dumps(output).encode() + b"\n")
    except BaseException as error:
        with suppress(Exception):
            sys.stderr.write(f"swarmscribe hook: {describe(error)}\n")


def parse_options(arguments: Sequence[str]) -> Options:
    # By hand, since an import of click alone takes longer than the rest of a tool event.
    options: Options = {}
    words = iter(arguments)
    for word in words:
        name, given, value = word.partition("=")
        if name in ("--root", "--repo", "--polling") and (value := value or next(words, "")):
            options.setdefault(name, []).append(value)
        elif name in ("--propose", "--require-approval") and not given:
            options[name] = []
        else:
            raise ValueError(f"{word!r:.60} is no option, or lacks its value; see --help")
    return options


def _serve(options: Options) -> dict[str, Any]:
    if len(data := sys.stdin.buffer.read(MAX_EVENT_BYTES + 1)) > MAX_EVENT_BYTES:
        raise ValueError(f"the event is past the limit of {MAX_EVENT_BYTES:,} bytes")
    try:
        event = json.loads(data.decode("utf-8-sig", "replace"))
        name, session = event["hook_event_name"], str(event.get("session_id") or "")
    except (ValueError, LookupError, TypeError):
        raise ValueError("standard input is not a JSON object with a hook_event_name") from None
    if name in claude_code.TOOL_EVENTS:
        return claude_code.reply(event, _watch(event, session, options))
    if name == "UserPromptSubmit":
        return claude_code.reply(event, _brief(event, session, options))
    if name in claude_code.STOP_EVENTS:
        _capture(event, session, options)
    return {}


def _watch(event: dict[str, Any], session: str, options: Options) -> str:
    from ..reflex import Reflex

    reflex = Reflex(polling=[*_POLLING, *options.get("--polling", ())])
    with conversations.remembered("reflex", session, str(event.get("agent_id") or "")) as state:
        with suppress(ValueError, KeyError):
            reflex.restore(state["reflex"])
        message = claude_code.observe(reflex, event)
        state["reflex"] = reflex.export()
    return message


def _brief(event: dict[str, Any], session: str, options: Options) -> str:
    from ..scribe.proposals import PROPOSAL_PARAGRAPH

    task = _run(event, options).task(event.get("prompt") or "", agent="claude-code")
    task.finish(None)  # No hook ever learns how it went.
    parts = [task.prompt]
    with suppress(OSError, StorageError):  # A briefing needs no memory.
        conversations.forget_expired()
        with conversations.remembered("reflex", session, "") as state:
            state.clear()  # A call that the user asks for again is no loop.
        if "--propose" in options:
            with conversations.remembered("conversation", session) as state:
                parts.append("" if state.get("asked") else PROPOSAL_PARAGRAPH)
                state["asked"] = True
    return "\n\n".join(filter(None, parts))


def _capture(event: dict[str, Any], session: str, options: Options) -> None:
    from ..entries.entry import digest
    from ..scribe.answers import part

    run = _run(event, options)
    if proposals := part(claude_code.last_answer(event)).proposals:
        agent = str(event.get("agent_type") or "claude-code")
        # By conversation, as an agent often repeats its subagent's last words.
        with conversations.remembered("conversation", session) as state:
            seen: list[str] = state.get("captured", [])
            new = {key: p for p in proposals if (key := digest(repr(p))) not in seen}
            results = run.scribe._queue_all(list(new.values()), agent, 0, "")
            written = [key for key, result in zip(new, results, strict=False) if result]
            state["captured"] = [*seen, *written][-_MAX_CAPTURED:]
    if run.library._store.queued():
        run.library.curate(timeout=CURATE_SECONDS)


def _run(event: dict[str, Any], options: Options) -> "Run":
    from ..swarm.run import Run

    project = os.environ.get("CLAUDE_PROJECT_DIR")
    return Run(
        options.get("--root", [None])[-1],
        repo=options.get("--repo", [project or event.get("cwd") or "."])[-1],
        run_id="claude-code",
        curate_timeout=CURATE_SECONDS,
        require_approval="--require-approval" in options,
    )
