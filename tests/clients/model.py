"""A scripted model on the loopback, which each client's module gives its protocol."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DELEGATED = "Look around"

_IS_DELEGATED = re.compile(rf'("|\\n){DELEGATED}("|\\n)')
"""The prompt as a text or a line of its own. In a call's arguments, its last quote is escaped."""


@contextmanager
def scripted(reply, script, subagent_script=()):
    """Serve the steps in order.

    A step is an answer, a tool's name with its arguments, or a function
    that makes one of those from the request.

    `reply` gets the request's path, its body, the step and a call's id. It gives a list of events
    to stream, or one JSON object, or None for a path that it does not know.

    The server's `requests` are the bodies of the requests that got a step. A subagent, whose prompt
    must be `DELEGATED`, has its own script and `subagent_requests`.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.script, server.requests = list(script), []
        server.subagent_script, server.subagent_requests = list(subagent_script), []
        server.reply = reply
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        step, script, requests = "Untitled", self.server.script, self.server.requests
        if _IS_DELEGATED.search(json.dumps(request)):
            script, requests = self.server.subagent_script, self.server.subagent_requests
        # A request without tools asks for a title or a summary. Codex lists them in a message.
        has_tools = request.get("tools") or '"additional_tools"' in json.dumps(request)
        if has_tools and request.get("tool_choice") != "none":
            step = script[len(requests)]
            step = step(request) if callable(step) else step
            requests.append(request)
        reply = self.server.reply(self.path, request, step, f"call_{len(requests)}")
        if reply is None:
            return self.send_error(404)
        is_stream = isinstance(reply, list)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if is_stream else "application/json")
        self.end_headers()
        for event in reply if is_stream else [reply]:
            name = f"event: {event['type']}\n" if "type" in event else ""
            text = f"{name}data: {json.dumps(event)}\n\n" if is_stream else json.dumps(event)
            self.wfile.write(text.encode())
        return None

    def log_message(self, *_):
        pass


def chat_completions(step, id):
    delta, reason = {"content": step}, "stop"
    if not isinstance(step, str):
        function = {"name": step[0], "arguments": json.dumps(step[1])}
        call = {"index": 0, "id": id, "type": "function", "function": function}
        delta, reason = {"tool_calls": [call]}, "tool_calls"
    return [
        {"id": id, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
        {"id": id, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}]},
    ]
