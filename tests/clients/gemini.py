"""How to run Gemini CLI, with its default model's name, against the scripted model."""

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
        words = ["--yolo", "--prompt", prompt]
        return words, {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": url}

    def reply(self, path, request, step, id):
        if "complexity_score" in json.dumps(request.get("generationConfig")):
            # With the default model, `auto`, a small model first rates the task to choose another.
            return _gemini(json.dumps({"complexity_reasoning": "Easy.", "complexity_score": 10}))
        return [_gemini(step)] if ":streamGenerateContent" in path else None


def _gemini(step):
    """A step may also be a list of calls, which the model makes at once."""
    parts = [{"text": step}]
    if not isinstance(step, str):
        calls = step if isinstance(step, list) else [step]
        parts = [{"functionCall": {"name": name, "args": args}} for name, args in calls]
    return {"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]}
