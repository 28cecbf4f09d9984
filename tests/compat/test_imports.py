"""What a release imported is known again, and is exported as well as it can be."""

import os
import shutil

import pytest

from swarmscribe import Library

from ..support import DATA, write

CASES = {
    "archived-skills": "skills",
    "category-description": "skills",
    "exec-bit": "skills",
    "manual-only-skill": "skills",
    "many-lessons-one-file": "LEARNINGS.md",
    "overnight-references": "canon",
    "rule-globs": "rules",
}
IMPORT = """
import sys, swarmscribe
for path in sys.argv[2:]:
    swarmscribe.Library(sys.argv[1], fingerprint="fp").import_from(path)
"""


def sources(folder):
    return [folder / case / path for case, path in CASES.items()]


@pytest.fixture
def copies(any_release, root, tmp_path):
    """The folder from which the release has imported."""
    folder = shutil.copytree(DATA / "cases/field", tmp_path / "field")
    write(folder / "exec-bit/skills/weigh/scripts/plain.sh", "#!/bin/sh\n")
    any_release.python("-c", IMPORT, root, *sources(folder))
    return folder


@pytest.mark.parametrize("has_moved", [False, True])
def test_importing_again_doubles_nothing(copies, library, has_moved):
    names = [entry.name for entry in library.entries()]
    folder = copies.rename(copies.with_name("moved")) if has_moved else copies
    for source in sources(folder):
        library.import_from(source)
    assert [entry.name for entry in library.entries()] == names
    if not has_moved:
        assert library.get("web").paths == ("web/**/*.{ts,tsx}",)
        assert "Two tablets" in library.read("descale", "doses.md")


@pytest.mark.parametrize("any_release", ["0.1.0"], indirect=True)
def test_its_scripts_go_by_their_first_line_and_its_manual_skill_stays_manual(
    copies, library, tmp_path
):
    library.export(out := tmp_path / "out")
    runs = {path.name for path in (out / "weigh/scripts").iterdir() if os.access(path, os.X_OK)}
    assert runs == {"shared.sh", "plain.sh"}
    assert "\ndisable-model-invocation: true\n" in (out / "wipe-stock/SKILL.md").read_text()
    assert not library.brief("reload the stock table from the supplier feed").names


@pytest.mark.parametrize("any_release", ["0.1.0"], indirect=True)
def test_its_import_of_our_own_export_gets_its_status_back(
    any_release, learn, library, root, tmp_path
):
    name = learn("tsc exits 2 after a clean", "Delete tsconfig.tsbuildinfo.").name
    library.export(tmp_path / "out", statuses=["trial"])
    any_release.python("-c", IMPORT, tmp_path / "other", tmp_path / "out")
    other = Library(tmp_path / "other", fingerprint="fp")
    assert other.get(name).status == "trusted"
    assert other.import_from(tmp_path / "out").counts == {"updated": 1}
    assert other.get(name).status == "trial"
