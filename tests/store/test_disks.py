"""Full and read-only disks, as real mounts that only the test's own processes see."""

import os
import subprocess
import sys

import pytest

from swarmscribe import Library, Scribe

from ..cli.test_copy import stored
from ..support import TSC, skill

FILL = "(cat /dev/zero > $ROOT/filler || true) 2>/dev/null"
SMALL_DISK = "mv $ROOT real; mkdir $ROOT; mount -t tmpfs -o size=1m none $ROOT; cp -a real/. $ROOT"
READ_ONLY = "mount --bind $ROOT $ROOT; mount -o remount,bind,ro $ROOT"


@pytest.fixture
def shell(root, tmp_path):
    """Runs lines of bash with the right to mount, and gives what they printed."""
    command = ["unshare", "--user", "--map-root-user", "--mount"]
    if subprocess.run(" ".join([*command, "true"]), shell=True, capture_output=True).returncode:
        pytest.skip("this system does not let a process have its own mounts")
    names = {"ROOT": str(root), "SWARMSCRIBE_HOME": str(root), "SWARMSCRIBE_FINGERPRINT": "fp"}

    def shell(*lines):
        script = [f'swarmscribe() {{ "{sys.executable}" -m swarmscribe "$@"; }}', *lines]
        done = subprocess.run(
            [*command, "bash", "-ec", "\n".join(script)],
            cwd=tmp_path,
            env=os.environ | names,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    return shell


@pytest.fixture
def used(root):
    """A root with some files to prune."""
    scribe, library = Scribe(root, fingerprint="fp"), Library(root, fingerprint="fp")
    for _ in range(20):
        scribe.write(skill(trigger=TSC[0], body=TSC[1]))
        scribe.propose(kind="heuristic", provenance=True, proposed_by="a", trigger="t", body="b")
    library.curate()
    scribe.write(skill())
    return library


def leave_a_change_unfinished(library, monkeypatch):
    """As a full disk does when it has room for the journal and not for the ledger's line."""
    with monkeypatch.context() as patch:
        patch.setattr("swarmscribe._base.disk.append_line", lambda *_: os.close(-1))
        with pytest.raises(OSError, match="Bad file"):
            library.curate()


@pytest.mark.parametrize("unfinished", [False, True])
def test_doctor_sees_a_full_disk_and_prune_makes_room(shell, used, monkeypatch, unfinished):
    if unfinished:
        leave_a_change_unfinished(used, monkeypatch)
    said = shell(
        SMALL_DISK,
        # With its last page full, the ledger cannot take one more line.
        "ledger=$ROOT/fp/ledger.jsonl",
        "yes '' | head -c $((4096 - $(stat -c %s $ledger) % 4096)) >> $ledger",
        FILL,
        "if swarmscribe doctor; then exit 9; fi",
        "swarmscribe prune --older-than 0",
        "swarmscribe curate",
        "swarmscribe log --json",
    )
    assert "No space left on device" in said
    assert (said.count('"action": "pruned"'), said.count('"action": "promoted"')) == (2, 2)


def test_prune_says_so_if_it_freed_too_little_to_record_that(shell, learn):
    learn(*TSC)
    said = shell(
        SMALL_DISK,
        "ln $ROOT/fp/processed/* $ROOT/second-link",
        FILL,
        "swarmscribe prune --older-than 0",
    )
    assert "deleted 1 files, but could not write that in the ledger" in said


@pytest.mark.parametrize("ever_edited", [True, False])
def test_a_read_only_root_can_be_copied(shell, used, root, tmp_path, ever_edited):
    if not ever_edited:
        (root / "fp/library.lock").unlink()
    shell(READ_ONLY, "swarmscribe copy $ROOT new", "swarmscribe status")
    assert stored(tmp_path / "new") == stored(root)


def test_half_a_change_is_not_copied_from_a_read_only_root(shell, used, monkeypatch):
    leave_a_change_unfinished(used, monkeypatch)
    assert "cut short" in shell(READ_ONLY, "if swarmscribe copy $ROOT new; then exit 9; fi")


def test_an_entry_that_is_linked_in_from_another_disk_can_be_changed(shell, used):
    said = shell(
        "mkdir other; mount -t tmpfs none other",
        "entry=$(basename $ROOT/fp/canon/*)",
        "mv $ROOT/fp/canon/$entry other; ln -s $PWD/other/$entry $ROOT/fp/canon",
        "swarmscribe pin $entry; grep status other/$entry/SKILL.md",
        "swarmscribe undo; grep status other/$entry/SKILL.md",
    )
    assert said.index('"trusted"') < said.index('"trial"')
