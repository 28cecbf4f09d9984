"""How to run OpenCode against the scripted model."""

import json

from .client import Client
from .model import DELEGATED, chat_completions


class OpenCode(Client):
    name, messages, data = "opencode", "messages", ".local/share/opencode"

    def tool(self, name):
        return f"swarmscribe_{name}"

    def delegation(self):
        return [("task", {"description": "Help", "prompt": DELEGATED, "subagent_type": "general"})]

    def shell(self, command):
        return "bash", {"command": command, "description": "Run it"}

    def prepare(self, url, prompt):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/v1", "apiKey": "dummy"},
            "models": {"scripted": {}},
        }
        settings = {"provider": {"own": provider}, "model": "own/scripted", "share": "disabled"}
        off = ("MODELS_FETCH", "AUTOUPDATE", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
        return ["run", prompt], {
            "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
            "npm_config_offline": "true",
            **{f"OPENCODE_DISABLE_{name}": "1" for name in off},
        }

    def reply(self, path, request, step, id):
        return chat_completions(step, id) if "/chat/completions" in path else None
