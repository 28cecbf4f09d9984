"""Real hook processes, and each host's events in the shapes that it documents or sends."""

import subprocess
import sys
from itertools import count

_numbers = count()


def process(data, *arguments):
    command = [sys.executable, "-m", "swarmscribe", "hook", *arguments]
    done = subprocess.run(command, input=data, capture_output=True)
    assert done.returncode == 0
    return done


def claude_code(command, output, code=0):
    call = {"tool_name": "Bash", "tool_input": {"command": command}}
    if code:
        return "PostToolUseFailure", call | {"error": f"Exit code {code}\n{output}"}
    return "PostToolUse", call | {"tool_response": {"stdout": output, "stderr": ""}}


def codex(command, output, code=0):
    call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": "call_0"}
    return "PostToolUse", call | {"tool_response": output, "turn_id": "1"}


def gemini(command, output, code=0):
    status = f"\nExit Code: {code}" * bool(code) + f"\nProcess Group PGID: {next(_numbers)}"
    report = f"<untrusted_context>\nOutput: {output or '(empty)'}{status}\n</untrusted_context>"
    call = {"tool_name": "run_shell_command", "tool_input": {"command": command}}
    return "AfterTool", call | {"tool_response": {"llmContent": report}}


def opencode(command, output, code=0):
    call = {"tool_name": "shell", "tool_input": {"command": command}, "status": "completed"}
    text = (output or "(no output)") + f"\nExited with code {code}" * bool(code)
    return "tool.execute.after", call | {"output": text, "exit": code}


SHELLS = [claude_code, codex, gemini, opencode]
