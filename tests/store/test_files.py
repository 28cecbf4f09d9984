import json
import os
import shutil
import stat

import pytest

from swarmscribe import Reason, Scribe, SwarmscribeError, repo_fingerprint

from ..support import DATA, files_under, make_repo, skill


def test_nothing_appears_before_the_first_write(scribe, root):
    assert scribe.pending() == []
    assert not root.exists()


def test_all_that_is_written_is_private(tmp_path):
    Scribe(tmp_path / "a/b/root", fingerprint="fp").write(skill(run_id="run"))
    made = [tmp_path / "a", *(tmp_path / "a").rglob("*")]
    assert {stat.S_IMODE(path.stat().st_mode) for path in made} == {0o700, 0o600}


def test_the_root_records_its_format_and_the_folder_its_repository(root, tmp_path):
    repo = make_repo(tmp_path / "repo", "https://me:hunter2@example.com/a/b")
    Scribe(root, repo=repo).write(skill())
    assert json.loads((root / "format.json").read_text()) == {"format": 1}
    record = json.loads((root / repo_fingerprint(repo) / "repository.json").read_text())
    assert record == {"repository": "https://example.com/a/b.git"}


@pytest.mark.parametrize(
    ("marker", "reason", "advice"),
    [('{"format": 2}', Reason.NEWER_FORMAT, "upgrade"), ("", Reason.STORAGE, "damaged")],
)
def test_a_root_that_we_cannot_read_is_refused_untouched(scribe, root, marker, reason, advice):
    root.mkdir()
    (root / "format.json").write_text(marker)
    assert scribe.write(skill(run_id="run")).reason is reason
    with pytest.raises(SwarmscribeError, match=advice):
        scribe.pending()
    assert os.listdir(root) == ["format.json"]


def test_a_root_deleted_mid_run_is_made_again(scribe, root):
    for doomed in (root, root / "fp", root / "fp/candidates"):
        scribe.write(skill())
        shutil.rmtree(doomed)
        assert scribe.write(skill())
        assert len(scribe.pending()) == 1


def test_a_torn_line_does_not_swallow_the_next(scribe, root):
    scribe._writer.store.append("log", "first")
    with (root / "fp/log").open("a") as log:
        log.write("tor")
    assert scribe._writer.store.tail("log")[0] == ["first"]
    scribe._writer.store.append("log", "next")
    assert scribe._writer.store.tail("log")[0] == ["first", "tor", "next"]


def test_the_sample_store_of_format_1_opens_whole(root):
    shutil.copytree(DATA / "store-v1", root)
    before = files_under(root)
    pending = Scribe(root, fingerprint="sample").pending()
    assert [(c.kind, c.trigger) for c in pending] == [
        ("skill", "tsc exits 2: dist was cleaned"),
        ("tool-recipe", "list the slowest tests"),
        ("heuristic", "wave-2 passed"),
    ]
    assert pending[1].tested_with == ("pytest 8",)
    assert files_under(root) == before
