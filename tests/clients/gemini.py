"""How to run Gemini CLI against the scripted model."""

import json

from ..support import write
from .client import Client


class Gemini(Client):
    name, messages, data = "gemini", "contents", ".gemini/tmp"

    def tool(self, name):
        return f"mcp_swarmscribe_{name}"

    def shell(self, command):
        return "run_shell_command", {"command": command}

    def prepare(self, url, prompt):
        path = self.home / ".gemini/settings.json"
        settings = {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
        }
        write(path, json.dumps((json.loads(path.read_text()) if path.exists() else {}) | settings))
        write(path.with_name("trustedFolders.json"), json.dumps({str(self.repo): "TRUST_FOLDER"}))
        words = ["--yolo", "--model", "gemini-2.5-pro", "--prompt", prompt]
        return words, {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": url}

    def reply(self, path, request, step, id):
        return _gemini(step, id) if ":streamGenerateContent" in path else None


def _gemini(step, id):
    part = {"text": step}
    if not isinstance(step, str):
        part = {"functionCall": {"name": step[0], "args": step[1]}}
    return [
        {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
    ]
