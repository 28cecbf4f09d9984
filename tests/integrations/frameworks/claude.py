"""Runs the Claude Code that the Agent SDK bundles, against a scripted model on the loopback."""

import asyncio
import dataclasses
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

from claude_agent_sdk import ClaudeSDKClient


class _Model(BaseHTTPRequestHandler):
    """It has no `do_CONNECT`, so as a proxy it refuses every other host."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        step, requests = "Untitled", self.server.requests
        if request.get("tools") and request.get("stream"):  # Others ask for a title or the like.
            step = self.server.script[len(requests)]
            requests.append(request["messages"])
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for kind, fields in _events(step, len(requests)):
            data = json.dumps({"type": kind, **fields})
            self.wfile.write(f"event: {kind}\ndata: {data}\n\n".encode())

    def log_message(self, *_):
        pass


def _events(step, number):
    if isinstance(step, str):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}
    else:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": step[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step[1])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{number}", "role": "assistant", "model": "scripted", "content": []}
    reason = "end_turn" if isinstance(step, str) else "tool_use"
    return [
        ("message_start", {"message": {**message, "type": "message", "usage": usage}}),
        ("content_block_start", {"index": 0, "content_block": block}),
        ("content_block_delta", {"index": 0, "delta": delta}),
        ("content_block_stop", {"index": 0}),
        ("message_delta", {"delta": {"stop_reason": reason}, "usage": usage}),
        ("message_stop", {}),
    ]


def requests_of(options, prompts, script):
    """Hold one conversation, and give the messages of each request that the model got."""

    async def converse():
        async with asyncio.timeout(120), ClaudeSDKClient(isolated) as client:
            for prompt in prompts:
                await client.query(prompt)
                async for _ in client.receive_response():
                    pass

    with ThreadingHTTPServer(("127.0.0.1", 0), _Model) as server:
        server.script, server.requests = script, []
        url, home = f"http://127.0.0.1:{server.server_port}", os.environ["HOME"]
        # Claude Code inherits nothing else, so it finds no account and no outside host.
        environment = {
            "PATH": os.environ["PATH"],
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_AGENT_SDK_SKIP_VERSION_CHECK": "1",
            "ANTHROPIC_API_KEY": "unused",
            "NO_PROXY": "127.0.0.1",
            **dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR"), home),
            **dict.fromkeys(("ANTHROPIC_BASE_URL", "HTTP_PROXY", "HTTPS_PROXY"), url),
        }
        isolated = dataclasses.replace(options, cwd=home, setting_sources=[])
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            with mock.patch.dict(os.environ, environment, clear=True):
                asyncio.run(converse())
        finally:
            server.shutdown()
    return server.requests
