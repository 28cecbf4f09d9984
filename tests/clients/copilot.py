"""How to run Copilot CLI against the scripted model."""

import json

from ..support import write
from .client import Client
from .model import DELEGATED, chat_completions


class Copilot(Client):
    name, messages, data = "copilot", "messages", ".copilot/session-state"
    model = "claude-sonnet-5.5"
    """Offline, Copilot has no default model. This is the first that it lists."""
    options = ()
    """More words for `copilot`."""

    def tool(self, name):
        return f"swarmscribe-{name}"

    def delegation(self, agent="general-purpose", **more):
        task = {"name": "help", "description": "Help", "prompt": DELEGATED, "agent_type": agent}
        return [("task", task | more)]

    def shell(self, command):
        return "bash", {"command": command, "description": "Run it"}

    def prepare(self, url, prompt):
        write(self.home / ".copilot/config.json", json.dumps({"trustedFolders": [str(self.repo)]}))
        return [*self.options, "--allow-all-tools", "--prompt", prompt], {
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_MODEL": self.model,
            # It unpacks 200 MB of itself, which the tests of one process can share.
            "COPILOT_PKG_CACHE_HOME": self.home.parents[1] / "copilot",
        }

    def reply(self, path, request, step, id):
        return chat_completions(step, id) if "/chat/completions" in path else None
