import json

import pytest
from click.testing import CliRunner

from swarmscribe.cli.main import cli

from .hooks import process


@pytest.fixture(autouse=True)
def temporary(tmp_path, root, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setenv("SWARMSCRIBE_HOME", str(root))
    return tmp_path / "tmp"


@pytest.fixture
def hook(repo):
    def send(name, *arguments, **fields):
        """`name` may also be the pair of a name and its fields."""
        name, fields = (name, fields) if isinstance(name, str) else (name[0], name[1] | fields)
        event = {"hook_event_name": name, "session_id": "one", "cwd": str(repo)} | fields
        if not (printed := process(json.dumps(event).encode(), *arguments).stdout):
            return None
        output = json.loads(printed)["hookSpecificOutput"]
        assert output["hookEventName"] == name
        return output["additionalContext"]

    return send


@pytest.fixture
def command(repo):
    def invoke(*arguments, exit_code=0):
        result = CliRunner().invoke(
            cli, [*map(str, arguments), "--repo", str(repo)], catch_exceptions=False
        )
        assert result.exit_code == exit_code, result.output
        return result.output

    return invoke
