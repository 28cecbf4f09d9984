"""How to run Copilot CLI against the scripted model."""

from .client import Client
from .model import DELEGATED, chat_completions


class Copilot(Client):
    name, messages, data = "copilot", "messages", ".copilot/session-state"
    model = "claude-sonnet-4.6"
    """With a provider of the user's own, Copilot has no default. This name gets its real tools."""

    def tool(self, name):
        return f"swarmscribe-{name}"

    def delegation(self, agent="general-purpose", **more):
        task = {"name": "help", "description": "Help", "prompt": DELEGATED, "agent_type": agent}
        return [("task", task | more)]

    def shell(self, command):
        return "bash", {"command": command, "description": "Run it"}

    def prepare(self, url, prompt):
        # A person trusts the folder once, when Copilot asks. The flag does that for automation.
        return ["--trust-folder", "--allow-all-tools", "--prompt", prompt], {
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_MODEL": self.model,
        }

    def reply(self, path, request, step, id):
        return chat_completions(step, id) if "/chat/completions" in path else None
