"""What is particular to OpenCode."""

import json

from ..support import TSC, skill_file, write
from .client import LOOP, only
from .opencode import OpenCode

pytestmark = only(OpenCode)


def test_opencode_advises_a_tool_that_throws(client, swarmscribe, repo):
    swarmscribe("install", "opencode")
    swarmscribe("install", "opencode", "--user")
    edit = "edit", {"filePath": str(repo / "check.py"), "oldString": "absent", "newString": "x"}
    requests = client.converse("Edit it", [edit, edit, edit, client.shell("ls"), "Done."])
    assert [request.text.count(LOOP) for request in requests] == [0, 0, 0, 1, 1]


def test_opencode_keeps_the_users_skills_and_works_in_a_subfolder(client, swarmscribe, repo, teach):
    name, own = teach(*TSC), client.home / "own"
    skill_file(own, "bake-bread")
    write(
        client.home / ".config/opencode/opencode.json",
        json.dumps({"skills": {"paths": [str(own)]}}),
    )
    write(repo / "opencode.jsonc", '{\n  // Ours.\n  "autoupdate": false,\n}\n')
    swarmscribe("install", "opencode")
    [request] = client.converse(TSC[0], ["Done."], folder=repo / "src")
    for text in (name, "bake-bread", "precise-edits", "This repository keeps", "skill_search"):
        assert text in request.text
