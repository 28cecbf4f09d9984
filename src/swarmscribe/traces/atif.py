"""Harbor's Agent Trajectory Interchange Format."""

from .claude_code import read_result
from .outputs import plain
from .recorder import Recorder
from .values import Object, at, listed, name_in, placed, texts

_SCREEN_HEADINGS = ("New Terminal Output:\n", "Current Terminal Screen:\n")


def read(recorder: Recorder, document: object, prefix: str, owner: str = "") -> None:
    summarisers = set()  # A subagent that a system step starts works for the host, not the task.
    for place, step in placed(f"{prefix}step", at(document, "steps")):
        source = at(step, "source")
        sidechain = "subagent" if at(step, "extra", "is_sidechain") else ""
        agent = owner or name_in(at(step, "extra"), "agent_id") or sidechain
        if source not in ("system", "user", "agent"):
            recorder.skip(place, 'a step needs a "source" of system, user or agent')
        elif source == "system":
            for result in listed(at(step, "observation", "results")):
                references = listed(at(result, "subagent_trajectory_ref"))
                summarisers |= {name_in(reference, "trajectory_id") for reference in references}
        elif source == "user" and not agent:
            recorder.prompt(step.get("message"))
        elif source == "agent" and not step.get("is_copied_context"):
            recorder.say(step.get("message"))
            _read_calls(recorder, place, agent, step)
    for place, inner in placed(f"{prefix}subagent", at(document, "subagent_trajectories")):
        if (name := name_in(inner, "trajectory_id") or place) not in summarisers:
            read(recorder, inner, f"{place}, ", name)


def _read_calls(recorder: Recorder, place: str, agent: str, step: Object) -> None:
    calls, results = listed(step.get("tool_calls")), listed(at(step, "observation", "results"))
    keys = texts([at(call, "arguments", "keystrokes") for call in calls])
    if keys and len(results) == 1:  # Terminus types several commands, then reads the screen once.
        screen = plain(at(results[0], "content"))
        for heading in _SCREEN_HEADINGS:
            screen = screen.removeprefix(heading)
        recorder.start(place, "", "shell", {"command": "".join(keys).strip()}, agent)
        recorder.end(place, "", screen, None)
        return
    ids = [name_in(call, "tool_call_id") for call in calls]
    for id, call in zip(ids, calls, strict=True):
        recorder.start(place, id, at(call, "function_name"), at(call, "arguments"), agent)
    links = [name_in(result, "source_call_id") for result in results]
    if len(ids) == len(links) and not any(links):
        links = ids
    for id, result in zip(links, results, strict=True):
        original = at(result, "extra", "tool_result_metadata", "raw_tool_result")
        if isinstance(original, dict):  # Harbor adds notes to Claude Code's text, and keeps this.
            read_result(recorder, place, id, original)
        elif id or calls:
            recorder.finish(place, id, at(result, "content"), _failed(step, id, result))


def _failed(step: Object, id: str, result: object) -> bool | None:
    """The format has no field for failure, so Harbor's converters record it under `extra`."""
    for key in ("is_error", "tool_result_is_error"):
        if isinstance(flag := at(result, "extra", key), bool):
            return flag
    for path in (("tool_call_details", id, "metadata"), ("tool_metadata",)):
        if isinstance(code := at(step, "extra", *path, "exit_code"), int):
            return code != 0
    return None
