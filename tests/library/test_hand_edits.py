"""People take no lock, so they may edit or move an entry at any step of a curation pass."""

import os
from itertools import count

import pytest

from swarmscribe import Library, Scribe, Status, SwarmscribeError
from swarmscribe._base import disk
from swarmscribe.store.files import FileStore

from ..support import TSC, at_file_operation, files_under, killed_at, scratch, skill, write

NAME = "tsc-exits-2-after-dist-cleaned"
KEY = f"fp/canon/{NAME}/SKILL.md"
MINE = b"\nMy own caveat.\n"


def with_repeats(root, repeats=2):
    scribe, library = Scribe(root, fingerprint="fp"), Library(root, repo=root, fingerprint="fp")
    scribe.write(skill(trigger=TSC[0], body=TSC[1]))
    library.curate()
    for _ in range(repeats):
        scribe.write(skill(trigger=TSC[0], body=TSC[1]))
    return library


def save_in_place(root, text):
    (root / KEY).write_bytes(text)


def save_by_renaming(root, text):
    write(root / "saving", text).replace(root / KEY)


def at_each_step(act):
    """Yield a curated root for each file operation at which `act(root, edited text)` can come."""
    for step in count():
        with scratch() as root:
            library = with_repeats(root)
            text = (root / KEY).read_bytes() + MINE
            with at_file_operation(step, lambda root=root, text=text: act(root, text)) as seen:
                library.curate()
            if len(seen) <= step:
                break
            yield root, library
    assert step > 60


@pytest.mark.parametrize("save", [save_in_place, save_by_renaming])
def test_an_edit_at_any_step_stays_or_is_in_history(save):
    stayed = []
    for root, _ in at_each_step(save):
        stayed.append(MINE in (root / KEY).read_bytes())
        assert stayed[-1] or any(MINE in old for old in files_under(root / "fp/history").values())
        assert len(files_under(root / "fp/corroborations")) == 2
        assert files_under(root / "fp/.staging") == {}
    assert stayed.count(False) < len(stayed) / 20  # Only between the last check and the swap.


def test_an_entry_that_is_moved_to_quarantine_at_any_step_stays_there():
    def move(root, _):
        (root / "fp/quarantine").mkdir()
        (root / KEY).parent.rename(root / "fp/quarantine" / NAME)

    for root, library in at_each_step(move):
        assert [(e.name, e.status) for e in library.entries()] == [(NAME, Status.QUARANTINED)]
        assert files_under(root / "fp/canon") == files_under(root / "fp/candidates") == {}


@pytest.mark.parametrize("can_exchange", [True, False])
def test_an_edit_after_the_last_check_is_the_file_that_history_keeps(
    tmp_path, monkeypatch, can_exchange
):
    library, exchange = with_repeats(tmp_path, 1), disk.exchange
    text = (tmp_path / KEY).read_bytes() + MINE

    def too_late(*files):
        save_by_renaming(tmp_path, text)
        return can_exchange and exchange(*files)

    monkeypatch.setattr(disk, "exchange", too_late)
    library.curate()
    assert list(files_under(tmp_path / "fp/history").values()) == [text]
    monkeypatch.setattr(disk, "exchange", exchange)
    library.undo()
    assert (tmp_path / KEY).read_bytes() == text


@pytest.mark.parametrize("can_exchange", [True, False])
@pytest.mark.parametrize("edited", [True, False])
def test_completing_a_killed_curators_change_spares_a_later_edit(monkeypatch, can_exchange, edited):
    if not can_exchange:
        monkeypatch.setattr(disk, "exchange", lambda *files: False)
    for step in count():
        with scratch() as root:
            library = with_repeats(root, 1)
            before = (root / KEY).read_bytes()
            if not killed_at(step, library.curate):
                break
            if edited:
                save_in_place(root, before + MINE)
            library.curate()
            assert [change.action for change in library.log()] == ["promoted", "corroborated"]
            if edited:
                assert MINE in (root / KEY).read_bytes()
            else:
                assert len(library.get(NAME).candidates) == 2
                assert list(files_under(root / "fp/history").values()) == [before]
    assert step > 40


def test_a_persons_command_refuses_to_replace_what_it_has_not_read(tmp_path, monkeypatch):
    library, commit = with_repeats(tmp_path, 0), FileStore.commit
    text = (tmp_path / KEY).read_bytes() + MINE
    monkeypatch.setattr(FileStore, "commit", lambda *a: save_in_place(tmp_path, text) or commit(*a))
    with pytest.raises(SwarmscribeError, match="by hand just now"):
        library.quarantine(NAME)
    assert ((tmp_path / KEY).read_bytes(), len(library.log())) == (text, 1)


def test_the_change_to_a_linked_entry_can_be_undone(tmp_path):
    library = with_repeats(tmp_path, 1)
    mine = (tmp_path / KEY).rename(tmp_path / "mine.md")
    (tmp_path / KEY).symlink_to(os.path.relpath(mine, (tmp_path / KEY).parent))
    assert library.curate().counts == {"corroborated": 1}
    library.undo()
    assert (tmp_path / KEY).read_bytes() == mine.read_bytes()
