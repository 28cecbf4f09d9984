import os
import shutil
import tempfile
from pathlib import Path

import pytest
import skills_ref

from swarmscribe import Library
from swarmscribe.exchange import exporting

from ..support import TSC, files_under, in_child, skill_file, write


@pytest.fixture
def target(library, learn, tmp_path):
    learn(*TSC)
    skill_file(tmp_path / "source", "deploy")
    write(tmp_path / "source/deploy/scripts/run.sh", "#!/bin/sh\n")
    library.import_from(tmp_path / "source")
    return tmp_path / ".claude/skills"


def test_trusted_entries_are_exported_and_trial_ones_on_request(library, target):
    library.export(target)
    assert os.listdir(target) == ["deploy"]
    assert skills_ref.validate(target / "deploy") == []
    assert os.access(target / "deploy/scripts/run.sh", os.X_OK)
    assert library.export(target, statuses=["trusted", "trial"]).counts == {
        "unchanged": 1,
        "exported": 1,
    }


def test_a_retired_export_is_withdrawn_but_not_a_copy_or_anothers(library, target, root, repo):
    library.export(target)
    shutil.copytree(target / "deploy", target / "my-copy")
    skill_file(target, "mine")
    assert Library(root, repo=repo, fingerprint="other").export(target).changes == ()
    library.quarantine("deploy")
    assert library.export(target).counts == {"withdrawn": 1}
    assert sorted(os.listdir(target)) == ["mine", "my-copy"]


@pytest.mark.parametrize("exported_first", [False, True])
def test_a_persons_skill_or_edit_is_never_touched(library, target, exported_first):
    if exported_first:
        library.export(target)
    skill_file(target, "deploy", body="My way.")
    before = files_under(target)
    assert library.export(target).counts == {"skipped": 1}
    library.quarantine("deploy")
    library.export(target)
    assert files_under(target) == before


def test_a_typo_in_an_entry_does_not_withdraw_its_export(library, target, root):
    library.export(target)
    write(root / "fp/canon/deploy/SKILL.md", "---\nname: deploy\n")
    assert "never closed" in str(library.export(target))
    assert os.listdir(target) == ["deploy"]


def test_a_later_export_removes_what_a_killed_one_left_and_spares_a_running_one(library, target):
    def killed_midway():
        Path.rename = lambda *_: os.kill(os.getpid(), 9)
        library.export(target)

    os.waitpid(in_child(killed_midway), 0)
    [abandoned] = os.listdir(target)
    assert abandoned.startswith(".")
    with exporting._scratch(target) as running:
        library.export(target)
        assert sorted(os.listdir(target)) == [running.name, "deploy"]


def test_an_export_goes_on_if_another_removes_its_new_temporary_folder(
    library, target, monkeypatch
):
    make = tempfile.mkdtemp

    def overtaken(**options):
        monkeypatch.setattr(tempfile, "mkdtemp", make)
        folder = make(**options)
        exporting._remove_abandoned(target)
        return folder

    monkeypatch.setattr(tempfile, "mkdtemp", overtaken)
    assert (library.export(target).counts, os.listdir(target)) == ({"exported": 1}, ["deploy"])
