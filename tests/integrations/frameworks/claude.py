"""Stands in for Claude Code, which no test launches, by firing its documented hook events."""

import asyncio


def fire(options, event, **fields):
    """Give the context that swarmscribe's hook adds. A reply may hold nothing else."""
    [callback] = options.hooks[event][-1].hooks
    given = {"hook_event_name": event, "session_id": "one", **fields}
    reply = asyncio.run(callback(given, fields.get("tool_use_id"), {"signal": None}))
    text = reply.get("hookSpecificOutput", {}).get("additionalContext", "")
    output = {"hookEventName": event, "additionalContext": text}
    assert reply == ({"hookSpecificOutput": output} if text else {})
    return text


def call(options, tool, args, response, **fields):
    """Report a tool call that has ended. A `response` that is an exception is a failure."""
    fields |= {"tool_name": tool, "tool_input": args}
    if isinstance(response, Exception):
        return fire(options, "PostToolUseFailure", error=str(response), **fields)
    return fire(options, "PostToolUse", tool_response=response, **fields)
