import pytest
from click.testing import CliRunner

from swarmscribe.cli.main import cli
from swarmscribe.merge import (
    Gate,
    GitHub,
    Line,
    Proof,
    Roles,
    Settings,
    client,
    update_verification,
)
from swarmscribe.merge.records import PullRequest

from ..support import git, write
from .stand_in import StandIn

SETTINGS = Settings(roles=Roles(implementer="impl-app", reviewer="review-app[bot]"))
HEAD = "a" * 40
SHOP = 'test "$1" = 17 || { echo no such order; exit 2; }\necho refund of 8.00\n'


class World:
    """A pull request from `feature` to `main`. The gate reads a clone that has fetched neither."""

    def __init__(self, folder):
        self.work, self.clone = folder / "work", folder / "clone"
        git(folder, "init", "--quiet", "--initial-branch=main", self.work)
        self.commit({"README.md": "Shop\n", "shop.sh": "# Refunds\n\n\n\nexit\n"})
        git(folder, "clone", "--quiet", self.work, self.clone)
        git(self.work, "config", "uploadpack.allowAnySHA1InWant", "true")
        git(self.work, "checkout", "--quiet", "-b", "feature")
        self.commit({"shop.sh": f"# Refunds\n\n\n\n{SHOP}"})
        self.github = StandIn(self.work)

    def commit(self, files):
        for name, text in files.items():
            write(self.work / name, text)
        git(self.work, "add", "--all")
        git(self.work, "commit", "--quiet", "--allow-empty", "--message", "Work")
        return git(self.work, "rev-parse", "HEAD").strip()

    def push(self, files):
        sha = self.commit(files)
        self.github.ci()
        return sha

    def rebase(self, how="rebase"):
        git(self.work, "checkout", "--quiet", "main")
        self.commit({"shop.sh": "#!/bin/sh\n# Refunds\n\n\n\nexit\n"})
        git(self.work, "checkout", "--quiet", "feature")
        git(self.work, how, "--quiet", "main")
        self.github.ci()

    def gate(self, login="impl-app", settings=SETTINGS, **options):
        github = GitHub("o/r", token=f"token-{login}", url=self.github.url, **options)
        return Gate(1, repo=self.clone, github=github, settings=settings)

    def cli(self, login, *arguments, exit_code=0, input=None):
        settings = {"GITHUB_URL": self.github.url, "REPOSITORY": "o/r", "REVIEWER": "review-app"}
        env = {f"SWARMSCRIBE_MERGE_{name}": value for name, value in settings.items()}
        command = ["merge", *map(str, arguments), "--repo", str(self.work)]
        result = CliRunner().invoke(
            cli, command, input, env | {"GH_TOKEN": f"token-{login}"}, catch_exceptions=False
        )
        assert exit_code in (None, result.exit_code), result.output
        return result.output

    def thermo(self, verdict="no findings."):
        sha = self.github.sha()[:7]
        return (
            f"simplify once at {sha}: 0 applied; review passes at the final head {sha}: {verdict}"
        )

    def unmet(self, **options):
        status = self.gate(**options).status(reviewer_done=True)
        return [(str(unmet.rule), str(unmet.actor)) for unmet in status.unmet]


def proof(head="4f2a9c1", **fields):
    given = {"surface": "local stack", "command": "sh shop.sh 17", "observed": "a refund"}
    given |= {"link": "https://ci.example.com/1", "negative_control": "order 0 → no such order"}
    return Proof(head=head, **given | fields)


def pull_request(**fields):
    given = {"id": "", "number": 1, "url": "", "author": None, "body": "", "head": HEAD, "base": ""}
    return PullRequest(
        **given | {"state": "OPEN", "draft": False, "mergeable": "MERGEABLE"} | fields
    )


@pytest.fixture
def world(tmp_path, monkeypatch):
    monkeypatch.setattr(client, "_MUTATION_PAUSE", 0)  # test_client.py tests the real pause.
    world = World(tmp_path)
    yield world
    world.github.server.shutdown()
    world.github.server.server_close()


@pytest.fixture
def proved(world):
    """All but the approval."""
    made = proof(world.github.sha())
    lines = [
        made.as_line(),
        made.as_line(verified_by="re-running it"),
        Line("Chain", "not stacked."),
    ]
    for line in (*lines, Line("Thermo", world.thermo()), Line("Fast-follow", "none")):
        world.github.fields["body"] = update_verification(world.github.fields["body"], line)
    world.github.ci()
    return world


@pytest.fixture
def approved(proved):
    proved.github.add_review("review-app", "APPROVED", f"Review of {proved.github.sha()}.")
    return proved
