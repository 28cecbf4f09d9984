"""Reading the events that Copilot CLI saves of a session, its subagents' among them."""

from .._base.text import lazy
from ..calls.results import COPILOT_SHELLS, from_copilot
from .records import Placed, RecordedCall, RecordedRun, Recorder, at, name_in, plain, shell_args

_TYPES = ("session.start", "user.message", "assistant.message", "tool.execution_start")
_HOOK_CONTEXT = lazy(r'(?s)\n\n(?:Tool "[^"\n]*" \w+\. )?Additional guidance from postToolUse.*')


def is_record(record: object) -> bool:
    return at(record, "type") in _TYPES and isinstance(at(record, "data"), dict)


def read(records: Placed, problems: list[str]) -> list[RecordedRun]:
    sessions: list[_Session] = []
    for place, record in records:
        if at(record, "type") == "session.start" or not sessions:
            sessions.append(_Session(Recorder(problems, name_in(at(record, "data"), "sessionId"))))
        sessions[-1].read(place, record)
    return [session.recorder.run() for session in sessions]


class _Session:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder, self._folder = recorder, ""
        self._started: dict[tuple[str, str], RecordedCall] = {}
        self._running: dict[str, RecordedCall] = {}
        """By shell, each command that goes on in the background, with its output so far."""

    def read(self, place: str, record: object) -> None:
        recorder, data, agent = self.recorder, at(record, "data"), name_in(record, "agentId")
        key = agent, name_in(data, "toolCallId")
        match name_in(record, "type"):
            case "":
                recorder.skip(place, 'an event needs a "type"')
            case "session.start" | "session.resume" | "session.context_changed":
                self._folder = name_in(at(data, "context") or data, "cwd") or self._folder
                recorder.folder = recorder.folder or self._folder
            case "user.message" if not agent and at(data, "source") in (None, "user"):
                recorder.prompt(at(data, "content"))
            case "assistant.message":
                recorder.say(at(data, "content"))
            case "tool.execution_start" if tool := name_in(data, "toolName"):
                args = at(data, "arguments")
                if tool in COPILOT_SHELLS:
                    args = shell_args(args, self._folder, recorder.folder)
                elif tool == "task_complete":  # In autopilot, the agent answers through this tool.
                    recorder.say(at(args, "summary"))
                self._started[key] = RecordedCall(place, agent, tool, args, "")
            case "tool.execution_complete":
                if key not in self._started:
                    recorder.skip(place, "a result belongs to no call")
                elif call := self._ended(self._started.pop(key), data):
                    recorder.calls.append(call)

    def _ended(self, call: RecordedCall, data: object) -> RecordedCall | None:
        if at(data, "success") is False:
            text = _HOOK_CONTEXT.sub("", plain(at(data, "error", "message")))
            code = at(data, "error", "code")
            call = call._replace(result=text, error=True, blocked=code == "denied")
            return None if code == "rejected" else call  # A person declined it.
        text = _HOOK_CONTEXT.sub("", plain(at(data, "result", "content")))
        if call.tool.removeprefix("read_") not in COPILOT_SHELLS:
            return call._replace(result=text)
        result = from_copilot(text)
        if call.tool not in COPILOT_SHELLS:  # It reads more of an earlier command's output.
            if result.shell not in self._running:
                return None
            call = self._running.pop(result.shell)
        call = call._replace(result=f"{call.result}{result.output}", error=result.error)
        if result.is_running:
            self._running[result.shell] = call
            return None
        return call
