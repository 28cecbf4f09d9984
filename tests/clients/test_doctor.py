"""What `doctor` says of each real client."""

import json
import os
import subprocess
import sys


def test_doctor_knows_the_version_and_sees_the_hook_run(client, swarmscribe, repo):
    def states():
        variables = {"PATH": os.environ["CLIENTS"] + os.pathsep + os.environ["PATH"]}
        variables |= {"HOME": client.home, "TMPDIR": client.home / "tmp"}
        command = [sys.executable, "-m", "swarmscribe", "doctor", "--json"]
        rows = json.loads(subprocess.check_output(command, cwd=repo, env=variables))
        return [row["state"] for row in rows if row["check"] in ("hooks", "client", "mcp")]

    swarmscribe("install", client.name)
    assert states() == ["warning", "ok", "ok"]
    client.converse("Say hello", ["Hello."])
    assert states() == ["ok", "ok", "ok"]
