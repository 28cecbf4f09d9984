"""Running a user's command for one task of an evaluation, in a fresh git worktree."""

import json
import os
import shlex
import shutil
import threading
from contextlib import suppress
from pathlib import Path

from .._base import processes
from .._base.disk import json_object
from .._base.failures import FormatError, SwarmscribeError
from .._base.git import environment, top_level
from .._base.redaction import redact
from ..store.location import ROOT_VARIABLE
from ..swarm.settings import SETTINGS_VARIABLE
from ..swarm.task import Task
from .worktrees import Worktrees

_OPERATORS = frozenset({"&&", "||", "|", ";", ">", ">>", "<", "2>&1"})
_FIRST_CRASH_CODE = 125
"""Exit codes from this one up count as a crash, and not as a failed task.

For `git bisect run`, 125 means that a commit cannot be tested. A shell uses higher codes for a
missing program or a signal.
"""


class CommandRunner:
    """The command gets the task and the prompt as data. No shell is used."""

    def __init__(
        self, command: str, name: str, repo: Path, timeout: float, stop: threading.Event
    ) -> None:
        self._words = shlex.split(command, posix=os.name != "nt")
        if not self._words:
            raise FormatError("the command is empty")
        if not (shutil.which(self._words[0]) or os.sep in self._words[0]):
            raise FormatError(f"there is no program {self._words[0]!r}; no shell is used")
        for operator in _OPERATORS.intersection(self._words):
            raise FormatError(f"no shell is used, so {operator} would be an argument: use a script")
        self._worktrees = Worktrees(top_level(repo), name)
        self._timeout, self._stop = timeout, stop

    def __call__(self, task: Task) -> bool:
        given = {"id": task.id, "task": task.text, "prompt": task.prompt}
        with self._worktrees.fresh() as tree:
            # Where approval is required, an empty library gives nothing from a shared folder.
            (settings := tree.parent / "settings.toml").write_text("require-approval = true\n")
            variables = {
                "SWARMSCRIBE_TASK": task.text,
                "SWARMSCRIBE_PROMPT": task.prompt,
                # An empty root keeps the agent's own hooks from briefing it or learning from it.
                ROOT_VARIABLE: str(tree.parent / "root"),
                SETTINGS_VARIABLE: str(settings),
                "PWD": str(tree),
            }
            try:
                code, output = processes.run(
                    self._located(tree),
                    cwd=tree,
                    timeout=self._timeout,
                    given=json.dumps(given).encode() + b"\n",
                    env=environment() | variables,
                    stop=self._stop,
                )
            except processes.LateError:
                return False
        if not 0 <= code < _FIRST_CRASH_CODE:
            raise SwarmscribeError(f"the command ended with code {code}: {redact(output)[-200:]}")
        with suppress(ValueError, LookupError):
            last = json_object(output.rstrip().rpartition("\n")[2], "the last line")
            task.finish(None, cost_usd=last["cost_usd"])
        return code == 0

    def _located(self, tree: Path) -> list[str]:
        """A program or a script that is not committed is taken from the current folder."""
        start = [
            os.path.abspath(word)
            if os.path.isfile(word) and not (tree / word).exists() and (place or os.sep in word)
            else word
            for place, word in enumerate(self._words[:2])
        ]
        return start + self._words[2:]
