import pytest

from swarmscribe.calls.call import read_call
from swarmscribe.fixes.locating import located
from swarmscribe.fixes.steps import step_of


@pytest.mark.parametrize("top", ["C:/work/shop", r"C:\work\shop", r"c:\work\shop"])
def test_a_windows_folder_is_found_in_the_work_tree_however_it_is_spelled(top):
    calls = [
        read_call("Bash", {"command": "make lint", "cwd": top + r"\web"}, "", False),
        read_call("Edit", {"file_path": top + r"\src\a.py"}, "", False),
    ]
    lint, edit = located([step_of("", call) for call in calls], "C:/work/shop")
    assert (lint.parts[0].folder, edit.step.edits) == ("web", ("src/a.py",))
