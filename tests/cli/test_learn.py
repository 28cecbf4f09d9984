import json

from ..fixes.test_recordings import recorded
from ..support import write


def test_learn(cli, root, tmp_path):
    file = write(tmp_path / "runs.jsonl", recorded("cart") + recorded("orders"))
    planned = cli("learn", file, "--dry-run").stdout
    assert planned.endswith(": PYTHONPATH=src pytest <file>\nqueued=1\n")
    assert not root.exists()
    changes = json.loads(cli("learn", file, "--json").stdout)
    assert [change["action"] for change in changes] == ["queued", "promoted"]
    assert cli("learn", file).stdout == "nothing to do\n"
    assert "nothing to learn from" in cli("learn", tmp_path / "absent", exit_code=1).stderr
