"""The records that every trace format is read into."""

from typing import NamedTuple


class RecordedCall(NamedTuple):
    """A tool call with its plain output. `error` is None if the record does not tell."""

    place: str
    agent: str
    tool: str
    args: object
    result: object
    error: bool | None = None
    blocked: bool = False


class RecordedRun(NamedTuple):
    """The work on one task. `said` has the agent's own visible text, one item for each message."""

    id: str
    task: str
    passed: bool | None
    calls: list[RecordedCall]
    said: list[str]


class Trace(NamedTuple):
    """The runs in a file. Each problem names a record that was skipped, and the cause."""

    runs: list[RecordedRun]
    problems: list[str]
