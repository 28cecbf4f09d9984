"""`swarmscribe hook`: a process for each of Claude Code's events, which imports what it uses."""

import json
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from .._base.failures import StorageError, describe, log
from . import claude_code, conversations

if TYPE_CHECKING:
    from .. import Run

USAGE = """\
Usage: swarmscribe hook [--propose] [--require-approval] [--root ROOT] [--repo FOLDER]
                        [--polling NAME]...

Serve one of Claude Code's hook events, given as JSON on standard input. It always exits 0."""
MAX_EVENT_BYTES = 64 * 1024 * 1024

_FLAGS = {"--propose": "propose", "--require-approval": "require_approval"}
_POLLING = ("BashOutput", "TaskOutput")
_MAX_CAPTURED = 200

Options = dict[str, list[str]]


def main(arguments: Sequence[str]) -> None:
    """Never raises: any other exit code than 0 would disturb, or block, the user's prompt."""
    problems = logging.StreamHandler()  # What the run absorbs goes to standard error too.
    problems.setFormatter(logging.Formatter("swarmscribe hook: %(message)s"))
    problems.setLevel(logging.WARNING)
    log.addHandler(problems)
    try:
        if "--help" in arguments:
            sys.stdout.write(USAGE + "\n")
        elif output := _serve(parse_options(arguments)):
            os.write(sys.stdout.fileno(), json.dumps(output).encode() + b"\n")
    except BaseException as error:
        with suppress(Exception):
            sys.stderr.write(f"swarmscribe hook: {describe(error)}\n")
    finally:
        log.removeHandler(problems)


def parse_options(arguments: Sequence[str]) -> Options:
    # By hand, since an import of click alone takes longer than the rest of a tool event.
    options: Options = {}
    words = iter(arguments)
    for word in words:
        name, given, value = word.partition("=")
        if name in ("--root", "--repo", "--polling") and (value := value or next(words, "")):
            options.setdefault(name, []).append(value)
        elif name in _FLAGS and not given:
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
    run = _run(event, options)
    task = run.task(event.get("prompt") or "", agent="claude-code")
    task.finish(None)  # No hook ever learns how it went.
    text = task.briefing.text
    with suppress(OSError, StorageError):  # A briefing needs no memory.
        conversations.forget_expired()
        with conversations.remembered("reflex", session, "") as state:
            state.clear()  # A call that the user asks for again is no loop.
        if run.settings.propose:
            with conversations.remembered("conversation", session) as state:
                text = text if state.get("asked") else task.prompt
                state["asked"] = True
    return text


def _capture(event: dict[str, Any], session: str, options: Options) -> None:
    run = _run(event, options)
    if answer := claude_code.last_answer(event):
        agent = str(event.get("agent_type") or "claude-code")
        # By conversation, as an agent often repeats its subagent's last words.
        with conversations.remembered("conversation", session) as state:
            seen = set(before := state.get("captured", []))
            run.scribe.capture(answer, proposed_by=agent, seen=seen)
            state["captured"] = [*before, *seen.difference(before)][-_MAX_CAPTURED:]
    # A model's command may be the very agent whose hook this is, and would then call itself.
    if run.settings.curator is None:
        run.curate()


def _run(event: dict[str, Any], options: Options) -> "Run":
    from .. import Run

    project = os.environ.get("CLAUDE_PROJECT_DIR")
    flags: dict[str, Any] = {name: True for flag, name in _FLAGS.items() if flag in options}
    return Run(
        options.get("--root", [None])[-1],
        repo=options.get("--repo", [project or event.get("cwd") or "."])[-1],
        run_id="claude-code",
        trials=False,  # No hook ever learns an outcome.
        holdout=0,
        **flags,
    )
