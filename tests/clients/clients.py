"""Runs each real client for one conversation, with a dummy key and its other traffic off."""

import json
import os
import subprocess
from pathlib import Path

from ..support import write
from .model import DELEGATED, scripted


class Request:
    """What the model was sent, as texts to search."""

    def __init__(self, body, key):
        self.body = body
        self.messages = [json.dumps(message) for message in body[key]]
        self.text = json.dumps(body)

    def since(self, earlier):
        """What is new in the conversation since an earlier request."""
        return "\n".join(self.messages[len(earlier.messages) :])


class Client:
    name: str
    messages: str
    """The key of the conversation in a request."""
    data: str
    """Where in the home folder it keeps its conversations."""

    def __init__(self, home, repo):
        self.home, self.repo, self.subagent_script = home, repo, ()
        (home / "tmp").mkdir(parents=True, exist_ok=True)

    def converse(self, prompt, script, folder=None):
        """Hold a conversation to its end, and give the requests that the model got."""
        with scripted(script, self.subagent_script) as model:
            words, variables = self.prepare(model.url, prompt)
            done = subprocess.run(
                [Path(os.environ["CLIENTS"], self.name), *words],
                env={"PATH": os.environ["PATH"], "HOME": self.home, "TMPDIR": self.home / "tmp"}
                | variables,
                cwd=folder or self.repo,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=180,
            )
        assert (done.returncode, len(model.requests)) == (0, len(script)), done.stderr[-3000:]
        assert script[-1].splitlines()[0] in done.stdout
        self.subagent_requests = [Request(body, self.messages) for body in model.subagent_requests]
        return [Request(body, self.messages) for body in model.requests]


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
