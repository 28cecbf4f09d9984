"""How each coding client words a tool's result, both in a hook's event and in a saved session."""

import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from .._base.text import lazy

COPILOT_SHELLS = ("bash", "powershell")

_STATUS_LENGTH = 2000
_SIGINT = 130

_GEMINI_SHELL = "run_shell_command"
_GEMINI_UNTRUSTED = lazy(r"\A<untrusted_context[^>\n]*>\n|\n</untrusted_context>\Z")
_GEMINI_STATUS = lazy(r"(?:\n(?:Exit Code|Signal|Background PIDs|Process Group PGID): [^\n]*)+\Z")
_COPILOT_ENDED = lazy(r"<shellId: (.*) completed with exit code (-?\d+)>")
_COPILOT_GOES_ON = lazy(
    r"<command (?:started in [\w ]*background with shellId: ([^\s>]*)"
    r"|with shellId: (\S*) is still running).*>"
)


class Result(NamedTuple):
    """A tool's own output. `error` is None if the client does not say whether the call failed."""

    output: str
    error: bool | None = None
    is_running: bool = False
    """Whether the command goes on in the background."""
    shell: str = ""
    """Copilot's name for the command's shell, by which a later call reads the rest."""


def from_codex(item: Mapping[str, Any]) -> Result | None:
    """Read a `CommandExecution` item with an exit code. Returns None if the command was stopped."""
    output, code = str(item.get("aggregated_output") or ""), item["exit_code"]
    # Codex gives -1 to what it kills. A terminal reports an interrupt with the exit code 1, and
    # echoes it after any output.
    if code in (-1, _SIGINT) or output.rstrip().endswith("^C"):
        return None
    return Result(output, code != 0)


def path_of(url: str) -> str:
    """The path in a `file:` URL. Importing `urllib` would take longer than reading the rollout."""
    path = url.removeprefix("file:").encode(errors="replace")
    if b"%" in path:
        path = re.sub(rb"%([0-9A-Fa-f]{2})", lambda found: bytes([int(found[1], 16)]), path)
    if path.startswith(b"///"):  # It names no host, and on Windows a drive comes next.
        path = path[3:] if path[4:5] == b":" else path[2:]
    return os.path.normpath(os.fsdecode(path))


def from_gemini(tool: object, text: str) -> Result | None:
    """Read the text that Gemini CLI gives the model. Returns None if the user cancelled it."""
    text = _GEMINI_UNTRUSTED.sub("", text)
    if tool != _GEMINI_SHELL:
        return Result(text)
    if text.startswith("Command was cancelled by user"):
        return None
    if text.startswith("Command was automatically cancelled"):  # It timed out.
        return Result(text, True)
    if text.startswith(("Command moved to background", "Command is running in background")):
        return Result(text, is_running=True)
    # The status is taken off, since the process ids differ in every report.
    if not (status := _GEMINI_STATUS.search(text[-_STATUS_LENGTH:])):
        return Result(text)
    output = text.removesuffix(status[0]).removeprefix("Output: ")
    has_failed = re.search(r"(?:Exit Code|Signal): -?(?:[1-9]|SIG)", status[0]) is not None
    return Result("" if output == "(empty)" else output, has_failed)


def from_opencode(text: str, facts: Mapping[str, Any]) -> Result:
    """Read the text of a tool that returned, with the `status` and `exit` in its metadata."""
    if facts.get("status") == "running":
        return Result(text, is_running=True)
    if "exit" not in facts:
        return Result(text)
    code = facts["exit"]  # A command that was killed has null.
    output = text.removeprefix("(no output)").removesuffix(f"\nExited with code {code}")
    return Result(output, code != 0)


def from_copilot(text: str) -> Result:
    """Read a shell's result, which is a success whatever the exit code in its last line."""
    output, _, last = text.rpartition("\n")
    if ended := _COPILOT_ENDED.fullmatch(last):
        return Result(output, ended[2] != "0", shell=ended[1])
    if goes_on := _COPILOT_GOES_ON.fullmatch(last):
        return Result(output, is_running=True, shell=goes_on[1] or goes_on[2] or "")
    return Result(text)
