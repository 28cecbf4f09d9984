"""Runs each real client for one conversation, with a dummy key and its other traffic off."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from .model import scripted

FAILS, PASSES = "python check.py", "PYTHONPATH=src python check.py"
ADVICE = "Lessons that may explain this error"
LOOP = "Stop and restate the objective"


def only(*clients):
    return pytest.mark.parametrize("client", clients, indirect=True, ids=lambda c: c.name)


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
        self.variables = {}
        """More of the client's environment."""
        (home / "tmp").mkdir(parents=True, exist_ok=True)

    def converse(self, prompt, script, folder=None, shown=None):
        """Hold a conversation to its end, and give the requests that the model got.

        The client must print `shown`, which by default is the start of the last step.
        """
        with scripted(self.reply, script, self.subagent_script) as model:
            words, variables = self.prepare(model.url, prompt)
            done = subprocess.run(
                [Path(os.environ["CLIENTS"], self.name), *words],
                env={"PATH": os.environ["PATH"], "HOME": self.home, "TMPDIR": self.home / "tmp"}
                | variables
                | self.variables,
                cwd=folder or self.repo,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=180,
            )
        assert (done.returncode, len(model.requests)) == (0, len(script)), done.stderr[-3000:]
        assert (script[-1].splitlines()[0] if shown is None else shown) in done.stdout
        self.subagent_requests = [Request(body, self.messages) for body in model.subagent_requests]
        return [Request(body, self.messages) for body in model.requests]
