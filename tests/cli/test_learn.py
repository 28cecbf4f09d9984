import json

from ..fixes.test_recordings import recorded
from ..observing import MISSING
from ..support import write


def test_learn(cli, root, tmp_path):
    file = write(tmp_path / "runs.jsonl", recorded("cart") + recorded("orders"))
    planned = cli("learn", file, "--dry-run").stdout
    assert planned.endswith(": PYTHONPATH=src pytest <file>\nqueued=1\n")
    assert not root.exists()
    changes = json.loads(cli("learn", file, "--json").stdout)
    assert [change["action"] for change in changes] == ["queued", "promoted"]
    again = cli("learn", file).stdout
    assert again.startswith(f"nothing to do\n\nRecurring errors (1):\n  {MISSING}\n")
    assert "nothing to learn from" in cli("learn", tmp_path / "absent", exit_code=1).stderr


def test_a_file_that_gives_no_call_is_named(cli, tmp_path):
    unknown = {"messages": [{"role": "agent", "content": "Done.", "tool_runs": [{"cmd": "ls"}]}]}
    file = write(tmp_path / "runs/session.json", json.dumps(unknown))
    assert f"{file} cannot be learned from" in cli("learn", file, exit_code=1).stderr
    write(tmp_path / "runs/good.jsonl", recorded("cart"))
    assert f"{file}: no tool call was found" in cli("learn", file.parent).stdout
