"""Writing one run in each format. A step is a remark, a command, its output and its exit code."""

import json

FOLDER = "/app"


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
    return [record | {"sessionId": id, "cwd": FOLDER} for record in records]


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


def rollout(*payloads):
    kinds = {"item_completed": "event_msg"}
    return [{"type": kinds.get(p["type"], "response_item"), "payload": p} for p in payloads]


def script(id, source, *printed, items=(), end="completed"):
    """The records of a script of Codex's, with the items that came while it ran."""
    output = [f"Script {end}\nWall time 0.1 seconds\nOutput:\n", *printed]
    output = [text(part, "input_text") for part in output]
    return rollout(
        {"type": "custom_tool_call", "call_id": id, "name": "exec", "input": source},
        *items,
        {"type": "custom_tool_call_output", "call_id": id, "output": output},
    )


def executed(command, output, code, **more):
    item = {"type": "CommandExecution", "id": "exec-1", "command": ["/bin/zsh", "-lc", command]}
    item |= {"cwd": f"file://{FOLDER}", "aggregated_output": output, "exit_code": code}
    return {"type": "item_completed", "item": item | more}


def running(command):
    return f"text(await tools.exec_command({json.dumps({'cmd': command})}));"


def scripted_codex(id, task, steps):
    """Every second command has no item, as if the sandbox had refused it."""
    records = [{"type": "session_meta", "payload": {"id": id, "session_id": id, "cwd": FOLDER}}]
    records += rollout(*items(task, [], headed))
    for n, (remark, command, output, code) in enumerate(steps):
        records += rollout({"type": "message", "role": "assistant", "content": remark})
        printed = json.dumps({"exit_code": code, "output": output})
        done = [] if n % 2 else [executed(command, output, code % 256)]
        records += script(n, running(command), printed, items=done)
    return records


def gemini_call(output, status="success", name="run_shell_command", key="output", **args):
    response = {"functionResponse": {"name": name, "response": {key: output}}}
    return {"name": name, "args": args, "status": status, "result": [response]}


def gemini(id, task, steps):
    prompt = [{"text": task}, {"text": "<hook_context>Lessons.</hook_context>"}]
    records = [
        {"sessionId": id, "projectHash": "0f"},
        {"id": "a", "type": "user", "content": [{"text": "<session_context>x</session_context>"}]},
        {"id": "b", "type": "user", "content": prompt},
    ]
    for n, (remark, command, output, code) in enumerate(steps):
        status = f"\nExit Code: {code}" * (code != 0) + "\nProcess Group PGID: 7"
        report = f"Output: {output or '(empty)'}{status}\n\n<hook_context>Advice.</hook_context>"
        call = gemini_call(f"<untrusted_context>\n{report}\n</untrusted_context>", command=command)
        message = {"id": n, "type": "gemini", "content": remark, "thoughts": [{"subject": "Hmm."}]}
        records += [
            message | {"toolCalls": [call | {"status": "scheduled", "result": None}]},
            message | {"toolCalls": [call]},
            {"$patch": {"id": n, "toolCalls": [gemini_call("Masked.")]}},
            {"$set": {"lastUpdated": "2027-01-01"}},
        ]
    return records


def early_gemini(id, task, steps):
    header, *records = gemini(id, task, steps)
    return [header | {"messages": list({r["id"]: r for r in records if "id" in r}.values())}]


def opencode(id, task, steps):
    messages = [{"type": "synthetic", "text": "Lessons."}, {"type": "user", "text": task}]
    for remark, command, output, code in steps:
        content = [text(output or "(no output)"), *[text(f"Exited with code {code}")] * (code != 0)]
        content.append(text("\n[swarmscribe] Advice.\n"))
        state = {"status": "completed", "input": {"command": command}, "content": content}
        call = {"type": "tool", "name": "shell", "state": state | {"metadata": {"exit": code}}}
        content = [text("Hmm.", "reasoning"), text(remark), call]
        messages.append({"type": "assistant", "content": content})
    info = {"id": id, "projectID": "0f", "location": {"directory": FOLDER}}
    return [{"info": info, "messages": messages}]


def event(kind, **data):
    return {"type": kind, "data": data}


def copilot_call(tool, args, output="", **end):
    end = end or {"success": True, "result": {"content": output}}
    return [
        event("tool.execution_start", toolCallId="c", toolName=tool, arguments=args),
        event("tool.execution_complete", toolCallId="c", **end),
    ]


def copilot(id, task, steps):
    records = [
        event("session.start", sessionId=id, context={"cwd": FOLDER}),
        event("user.message", content="A skill.", source="skill-pdf"),
        event("user.message", content=task, transformedContent=f"{task}\n\nLessons."),
    ]
    for remark, command, output, code in steps:
        records.append(event("assistant.message", content=remark, reasoningText="Hmm."))
        output += f"\n<shellId: 0 completed with exit code {code}>"
        output += '\n\nTool "bash" succeeded. Additional guidance from postToolUse hooks:\nAdvice.'
        records += copilot_call("bash", {"command": command}, output)
    return records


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
WRITERS += [scripted_codex, gemini, early_gemini, opencode, copilot]
