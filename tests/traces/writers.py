"""Writing one run in each format. A step is a remark, a command, its output and its exit code."""

import json


def lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def said(role, *content, **more):
    return {"type": role, "message": {"role": role, "content": list(content)}, **more}


def text(words, kind="text"):
    return {"type": kind, "text": words}


def use(id, command):
    return {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}


def result(id, output, error):
    return {"type": "tool_result", "tool_use_id": id, "content": output, "is_error": error}


def claude_code(id, task, steps):
    records = [
        said("user", text("Local commands follow."), isMeta=True),
        said("user", text("<system-reminder>\nBe brief.\n</system-reminder>"), text(task)),
    ]
    for n, (remark, command, output, code) in enumerate(steps):
        records += [
            said("assistant", {"type": "thinking", "thinking": "Hmm."}, text(remark)),
            said("assistant", use(n, command)),
            said("user", result(n, f"Exit code {code}\n{output}" if code else output, code != 0)),
        ]
    return [record | {"sessionId": id} for record in records]


def items(task, steps, envelope):
    yield {"type": "message", "role": "developer", "content": [text("Rules.", "input_text")]}
    for words in (
        "# AGENTS.md instructions for /app\n\n<INSTRUCTIONS>\nBe brief.\n</INSTRUCTIONS>",
        "<environment_context>\n<cwd>/app</cwd>\n</environment_context>",
        task,
    ):
        yield {"type": "message", "role": "user", "content": [text(words, "input_text")]}
    for n, (remark, command, output, code) in enumerate(steps):
        args = json.dumps({"command": command})
        yield {"type": "reasoning", "summary": [text("Hmm.", "summary_text")]}
        yield {"type": "message", "role": "assistant", "content": [text(remark, "output_text")]}
        yield {"type": "function_call", "call_id": n, "name": "shell", "arguments": args}
        yield {"type": "function_call_output", "call_id": n, "output": envelope(output, code)}


def headed(output, code):
    return (
        f"Chunk ID: 1f\nWall time: 0.1 seconds\nProcess exited with code {code}\nOutput:\n{output}"
    )


def wrapped(output, code):
    return json.dumps({"output": output, "metadata": {"exit_code": code}})


def tagged(output, code):
    return f"<returncode>{code}</returncode>\n<output>\n{output}</output>"


def codex(id, task, steps):
    return [
        {"type": "session_meta", "payload": {"id": id}},
        {"type": "event_msg", "payload": {"type": "agent_message", "message": "An echo."}},
        *({"type": "response_item", "payload": item} for item in items(task, steps, headed)),
    ]


def early_codex(id, task, steps):
    header = {"id": id, "timestamp": "2025-01-01", "instructions": None}
    return [header, {"record_type": "state"}, *items(task, steps, wrapped)]


def responses(id, task, steps):
    return [{"id": id, "input": list(items(task, steps, wrapped))}]


def chat(id, task, steps):
    messages = [{"role": "system", "content": "Rules."}, {"role": "user", "content": task}]
    for n, (remark, command, output, code) in enumerate(steps):
        function = {"name": "bash", "arguments": json.dumps({"command": command})}
        messages += [
            {
                "role": "assistant",
                "content": remark,
                "tool_calls": [{"id": n, "function": function}],
            },
            {"role": "tool", "tool_call_id": n, "content": tagged(output, code)},
        ]
    return [{"id": id, "messages": messages}]


def mini(id, messages):
    info = {"config": {"agent": {"instance_template": "Do this: {{task}}\n\nOn {{system}}."}}}
    return [
        {
            "instance_id": id,
            "info": info,
            "messages": messages,
            "trajectory_format": "mini-swe-agent-1",
        }
    ]


def mini_1(id, task, steps):
    messages = [{"role": "user", "content": f"Do this: {task}\n\nOn Linux."}]
    for remark, command, output, code in steps:
        messages += [
            {"role": "assistant", "content": f"{remark}\n\n```bash\n{command}\n```"},
            {"role": "user", "content": tagged(output, code)},
        ]
    return mini(id, messages)


def mini_2(id, task, steps):
    messages = chat(id, f"Do this: {task}\n\nOn Linux.", steps)[0]["messages"]
    for message, (*_, output, code) in zip(messages[3::2], steps, strict=True):
        message |= {"content": "Cut.", "extra": {"raw_output": output, "returncode": code}}
    return mini(id, [*messages, {"role": "exit", "content": "A patch."}])


def swe_agent(id, task, steps):
    config = json.dumps({"problem_statement": {"id": id, "text": task}})
    trajectory = [{"thought": r, "action": f"{c}\n", "observation": o} for r, c, o, _ in steps]
    return [{"trajectory": trajectory, "replay_config": config}]


def atif(id, task, steps):
    written = [{"source": "system", "message": "Rules."}, {"source": "user", "message": task}]
    for remark, command, output, code in steps:
        call = {"tool_call_id": "c", "function_name": "bash", "arguments": {"command": command}}
        seen = {"results": [{"source_call_id": "c", "content": headed(output, code)}]}
        step = {"source": "agent", "message": remark, "reasoning_content": "Hmm."}
        written.append(step | {"tool_calls": [call], "observation": seen})
    return [{"schema_version": "ATIF-v1.7", "session_id": id, "steps": written}]


def own(id, task, steps):
    calls = [
        {"tool": "bash", "args": {"command": command}, "result": output, "error": code != 0}
        for _, command, output, code in steps
    ]
    return [{"id": id, "task": task, "calls": calls, "answer": steps[-1][0] if steps else None}]


WRITERS = [claude_code, codex, early_codex, responses, chat, mini_1, mini_2, swe_agent, atif, own]
