import os
import shutil
import tempfile
from pathlib import Path

import pytest
import skills_ref
from hypothesis import example, given, strategies as st

from swarmscribe import Library
from swarmscribe.exchange import exporting

from ..strategies import fewer, joined, phrases
from ..support import TSC, files_under, in_child, scratch, skill_file, write


@pytest.fixture
def target(library, learn, tmp_path):
    learn(*TSC)
    skill_file(tmp_path / "source", "deploy")
    write(tmp_path / "source/deploy/scripts/run.sh", "#!/bin/sh\n").chmod(0o755)
    library.import_from(tmp_path / "source")
    return tmp_path / ".claude/skills"


def test_by_default_trusted_entries_are_exported_valid_and_runnable(library, target):
    library.export(target)
    assert os.listdir(target) == ["deploy"]
    assert skills_ref.validate(target / "deploy") == []
    assert os.access(target / "deploy/scripts/run.sh", os.X_OK)


@fewer(4)
@given(st.lists(st.sets(st.sampled_from(["trial", "proven", "trusted"])), min_size=2, max_size=3))
def test_a_folder_holds_just_what_the_last_export_asked_for(library, target, requests):
    with scratch() as folder:
        for statuses in requests:
            library.export(folder, statuses=statuses)
            wanted = [entry.name for entry in library.entries() if entry.status in statuses]
            assert sorted(os.listdir(folder)) == wanted
        before = files_under(folder)
        assert library.export(folder, statuses=statuses).counts.keys() <= {"unchanged"}
        assert files_under(folder) == before


@fewer(4)
@given(phrases, joined(["---\n", "# A\n", "é: 'x'\n", "\n", "```\n", "  b\n"]), st.binary())
def test_another_library_imports_an_export_as_the_same_skill(description, text, data):
    with scratch() as folder:
        ours, theirs = (Library(folder / "root", repo=folder, fingerprint=name) for name in "ab")
        skill_file(folder / "source", "deploy", description, f"Start\n{text}End")
        write(folder / "source/deploy/references/a.bin", data)
        ours.import_from(folder / "source")
        ours.export(folder / "exported")
        theirs.import_from(folder / "exported")
        [entry] = theirs.entries()
        assert (entry.description, entry.body) == (description, f"Start\n{text}End")
        copied = files_under(folder / "root/b/canon/deploy")
        assert (len(copied), copied["references/a.bin"]) == (2, data)


def test_a_retired_export_is_withdrawn_but_not_a_copy_or_anothers(library, target, root, repo):
    library.export(target)
    shutil.copytree(target / "deploy", target / "my-copy")
    skill_file(target, "mine")
    assert Library(root, repo=repo, fingerprint="other").export(target).changes == ()
    library.quarantine("deploy")
    assert library.export(target).counts == {"withdrawn": 1}
    assert sorted(os.listdir(target)) == ["mine", "my-copy"]


@fewer(6)
@given(st.booleans(), st.sampled_from(["SKILL.md", "scripts/run.sh", "notes.md"]), phrases)
@example(True, "SKILL.md", "My way.")
def test_a_persons_skill_or_edit_is_never_touched(library, target, exported_first, file, text):
    with scratch() as folder:
        if exported_first:
            library.export(folder)
        write(folder / "deploy" / file, text)
        before = files_under(folder)
        assert library.export(folder).counts == {"skipped": 1}
        library.export(folder, statuses=[])
        assert files_under(folder) == before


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
