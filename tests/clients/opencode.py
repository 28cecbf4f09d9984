"""How to run OpenCode against the scripted model."""

import json
import os
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from ..support import write
from .client import Client
from .model import DELEGATED, chat_completions


class OpenCode(Client):
    name, messages, data = "opencode", "messages", ".local/share/opencode"
    options = ()
    """More words for `opencode run`."""

    def tool(self, name):
        return f"swarmscribe_{name}"

    def delegation(self):
        return [("subagent", {"description": "Help", "prompt": DELEGATED, "agent": "general"})]

    def shell(self, command):
        return "shell", {"command": command}

    def converse(self, *arguments, **more):
        with self.service():
            return super().converse(*arguments, **more)

    @contextmanager
    def service(self):
        """Keep the background service that OpenCode starts until the outermost block ends."""
        if (path := self.home / ".config/opencode/service.json").exists():
            yield
            return
        with socket.create_server(("127.0.0.1", 0)) as free:  # Tests run in parallel.
            write(path, json.dumps({"port": free.getsockname()[1]}))
        try:
            yield
        finally:
            program = Path(os.environ["CLIENTS"], self.name)
            variables = {"PATH": os.environ["PATH"], "HOME": self.home}
            subprocess.run([program, "service", "stop"], env=variables, check=True, timeout=60)
            path.unlink()

    def prepare(self, url, prompt):
        # With no login and no model chosen, OpenCode uses a free model of its own provider.
        settings = {"providers": {"opencode": {"settings": {"baseURL": f"{url}/v1"}}}}
        write(self.repo / ".opencode/opencode.json", json.dumps(settings))
        off = {f"OPENCODE_DISABLE_{name}": "1" for name in ("MODELS_FETCH", "AUTOUPDATE")}
        return ["run", *self.options, prompt], off

    def reply(self, path, request, step, id):
        return chat_completions(step, id) if "/chat/completions" in path else None
