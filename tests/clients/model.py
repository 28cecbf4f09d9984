"""A scripted model on the loopback, which speaks the protocol of each of the three clients."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DELEGATED = "Look around"


@contextmanager
def scripted(script, subagent_script=()):
    """Serve the steps in order.

    A step is an answer, a tool's name with its arguments, or a function
    that makes one of those from the request.

    The server's `requests` are the bodies of the requests that got a step. A subagent, whose prompt
    must be `DELEGATED`, has its own script and `subagent_requests`.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.script, server.requests = list(script), []
        server.subagent_script, server.subagent_requests = list(subagent_script), []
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
        if f'"{DELEGATED}"' in json.dumps(
            request
        ):  # In a call's arguments, its quotes are escaped.
            script, requests = self.server.subagent_script, self.server.subagent_requests
        if request.get("tools"):  # A request without tools asks for a title or a summary.
            step = script[len(requests)]
            step = step(request) if callable(step) else step
            requests.append(request)
        protocol = next((p for end, p in _PROTOCOLS.items() if end in self.path), None)
        if protocol is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in protocol(step, f"call_{len(requests)}"):
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())
        return None

    def log_message(self, *_):
        pass


def _responses(step, id):
    if isinstance(step, str):
        content = [{"type": "output_text", "text": step}]
        item = {"type": "message", "role": "assistant", "content": content}
    else:
        item = {"type": "function_call", "call_id": id, "arguments": json.dumps(step[1])}
        namespace, _, item["name"] = step[0].rpartition(".")
        item |= {"namespace": namespace} if namespace else {}
    return [
        {"type": "response.created", "response": {"id": id}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": id}},
    ]


def _chat_completions(step, id):
    delta, reason = {"content": step}, "stop"
    if not isinstance(step, str):
        function = {"name": step[0], "arguments": json.dumps(step[1])}
        call = {"index": 0, "id": id, "type": "function", "function": function}
        delta, reason = {"tool_calls": [call]}, "tool_calls"
    return [
        {"id": id, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
        {"id": id, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}]},
    ]


def _gemini(step, id):
    part = {"text": step}
    if not isinstance(step, str):
        part = {"functionCall": {"name": step[0], "args": step[1]}}
    return [
        {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
    ]


_PROTOCOLS = {
    "/responses": _responses,
    "/chat/completions": _chat_completions,
    ":streamGenerateContent": _gemini,
}
