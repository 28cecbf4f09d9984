import os
import stat

import pytest
from hypothesis import given, strategies as st

from swarmscribe._base.disk import is_inside, write_file

from ..support import at_file_operation, scratch


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@given(st.binary(), st.sampled_from([0o400, 0o640, 0o755]), st.booleans())
def test_a_users_file_keeps_its_mode_and_the_stores_is_private(data, before, private):
    with scratch() as folder:
        (path := folder / "file").touch()
        path.chmod(before)
        write_file(path, data, private=private)
        assert (path.read_bytes(), mode(path)) == (data, 0o600 if private else before)
        assert os.listdir(folder) == ["file"]


def test_a_users_file_is_synced_behind_its_link_in_a_new_folder(tmp_path):
    (link := tmp_path / "link").symlink_to("dotfiles/file")
    (usual := tmp_path / "usual").touch()
    with at_file_operation(-1, None) as seen:
        write_file(link, "é\ud800", private=False)
    assert "fsync" in seen
    assert (link.is_symlink(), link.read_bytes()) == (True, "é\\ud800".encode())
    assert mode(link) == mode(usual)


def test_without_replace_an_existing_file_stays(tmp_path):
    write_file(path := tmp_path / "file", "first", replace=False)
    with pytest.raises(FileExistsError):
        write_file(path, "second", replace=False)
    assert (path.read_text(), os.listdir(tmp_path)) == ("first", ["file"])


@given(st.integers(0, 6), st.booleans())
def test_a_failure_at_any_step_leaves_one_whole_file(step, private):
    def fail():
        raise OSError("the disk failed")

    with scratch() as folder:
        (path := folder / "file").write_text("old")
        expected = "new"
        try:
            with at_file_operation(step, fail):
                write_file(path, "new", private=private)
        except OSError:
            expected = "old"
        assert (path.read_text(), os.listdir(folder)) == (expected, ["file"])


@given(st.sampled_from(["repo", "repo/a", "repo-2", "other", "repo/../other"]), st.integers(1, 4))
def test_only_the_end_of_a_chain_of_links_counts(target, links):
    with scratch() as top:
        (repo := top / "repo").mkdir()
        (alias := top / "alias").symlink_to(repo)
        path = top / target
        for number in range(links):
            (link := repo / str(number)).symlink_to(path)
            path = link
        expected = target in ("repo", "repo/a")
        assert is_inside(path, repo) == is_inside(path / "new", alias) == expected


def test_a_circle_of_links_does_not_raise(tmp_path):
    (tmp_path / "circle").symlink_to("circle")
    assert is_inside(tmp_path / "circle", tmp_path)
