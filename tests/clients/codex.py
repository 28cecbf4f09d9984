"""How to run Codex against the scripted model."""

import json

from ..support import write
from .client import Client
from .model import DELEGATED


class Codex(Client):
    name, messages, data = "codex", "input", ".codex/sessions"

    def tool(self, name):
        return f"mcp__swarmscribe.{name}"

    def delegation(self):
        def wait(request):
            agent = json.loads(request["input"][-1]["output"])["agent_id"]
            return "multi_agent_v1.wait_agent", {"targets": [agent]}

        return [("multi_agent_v1.spawn_agent", {"message": DELEGATED}), wait]

    def shell(self, command):
        return "exec_command", {"cmd": command, "login": False}

    def prepare(self, url, prompt):
        settings = f"""
            model = "scripted"
            model_provider = "scripted"
            check_for_update_on_startup = false
            analytics.enabled = false
            features = {{ plugins = false, apps = false }}
            projects."{self.repo}".trust_level = "trusted"
            [model_providers.scripted]
            name = "scripted"
            base_url = "{url}/v1"
            wire_api = "responses"
            env_key = "DUMMY_KEY"
        """
        path = self.home / ".codex/config.toml"
        ours = path.read_text().partition("[mcp_servers.")[1:] if path.exists() else ()
        write(path, settings + "\n" + "".join(ours))
        # A person trusts each hook once, in `/hooks`. This flag does that for automation.
        words = ["exec", "--dangerously-bypass-hook-trust", "--sandbox", "workspace-write", prompt]
        return words, {"DUMMY_KEY": "dummy"}

    def reply(self, path, request, step, id):
        return _responses(step, id) if "/responses" in path else None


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
