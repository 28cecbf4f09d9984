"""Running commands in this process."""

import json
from contextlib import contextmanager

from click.testing import CliRunner

from swarmscribe import Run
from swarmscribe.cli.main import cli

from ..support import scratch


def invoke(*arguments, input=None, exit_code=0, env=None):
    runner = CliRunner(env=env)
    result = runner.invoke(cli, list(map(str, arguments)), input=input, catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


class Sandbox:
    """A root and a repository's folder, with a run on them."""

    def __init__(self, folder):
        self.root, self.repo = folder / "root", folder
        self.run = Run(self.root, repo=folder, fingerprint="fp", trials=True, seed=1)
        self.scribe, self.library = self.run.scribe, self.run.library

    def cli(self, *arguments, **options):
        place = "--root", self.root, "--repo", self.repo
        return invoke(*arguments, *place, env={"SWARMSCRIBE_FINGERPRINT": "fp"}, **options)

    def json(self, *arguments):
        return json.loads(self.cli(*arguments, "--json").stdout)

    def learn(self, trigger, body):
        self.scribe.propose(proposed_by="worker", trigger=trigger, body=body)
        return self.library.curate().changes[0].name


@contextmanager
def sandbox():
    """A new one for each Hypothesis example, which a fixture cannot give."""
    with scratch() as folder:
        yield Sandbox(folder)
