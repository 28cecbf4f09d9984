"""How to run Codex, with its default model's name and tools, against the scripted model."""

import json

from ..support import write
from .client import Client
from .model import DELEGATED


class Codex(Client):
    name, messages, data = "codex", "input", ".codex/sessions"

    def tool(self, name):
        return f"mcp__swarmscribe__{name}"

    def delegation(self):
        # By default a subagent inherits the conversation, and with it the main agent's briefing.
        task = {"task_name": "help", "message": DELEGATED, "fork_turns": "none"}
        return [("collaboration.spawn_agent", task), ("collaboration.wait_agent", {})]

    def shell(self, command, **more):
        # A login shell would replace `PATH`, which has the tests' Python.
        return "exec_command", {"cmd": command, "login": False, **more}

    def prepare(self, url, prompt):
        settings = f"""
            model_provider = "scripted"
            check_for_update_on_startup = false
            analytics.enabled = false
            # A command that outlives Codex would leave a `/tmp/.git`, which misleads other tests.
            sandbox_workspace_write.exclude_slash_tmp = true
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
        words = ["exec", "--dangerously-bypass-hook-trust", prompt]
        return words, {"DUMMY_KEY": "dummy"}

    def reply(self, path, request, step, id):
        return _responses(step, id) if "/responses" in path else None


def javascript(step):
    return f"tools.{step[0]}({json.dumps(step[1])})"


def _responses(step, id):
    """The default model calls a tool from a script, unless the tool has a namespace."""
    if isinstance(step, str):
        content = [{"type": "output_text", "text": step}]
        item = {"type": "message", "role": "assistant", "content": content}
    elif "." in step[0]:
        item = {"type": "function_call", "call_id": id, "arguments": json.dumps(step[1])}
        item["namespace"], item["name"] = step[0].split(".")
    else:
        script = step[1] if step[0] == "exec" else f"text(await {javascript(step)});"
        item = {"type": "custom_tool_call", "call_id": id, "name": "exec", "input": script}
    return [
        {"type": "response.created", "response": {"id": id}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": id}},
    ]
