import json
import os
import shutil
import stat

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import Library, Reason, Scribe, SwarmscribeError, repo_fingerprint
from swarmscribe.store import open_store
from swarmscribe.store.location import locate

from ..strategies import fewer, phrases
from ..support import DATA, files_under, make_repo, scratch, skill


@fewer(4)
@given(st.lists(st.sampled_from(["pending", "entries", "log", "write", "curate"]), max_size=5))
@example(["pending", "write", "curate", "entries"])
def test_reading_creates_nothing_and_all_that_is_written_is_private(calls):
    with scratch() as folder:
        scribe = Scribe(root := folder / "a/b/root", repo=folder, fingerprint="fp")
        library = Library(root, repo=folder, fingerprint="fp")
        for number, call in enumerate(calls):
            if call == "write":
                scribe.write(skill(run_id="run"))
            else:
                getattr(scribe if call == "pending" else library, call)()
            assert not os.listdir(folder) or {"write", "curate"} & set(calls[: number + 1])
        assert {stat.S_IMODE(path.stat().st_mode) for path in folder.rglob("*")} <= {0o700, 0o600}


def test_the_root_records_its_format_and_the_folder_its_repository(root, tmp_path):
    repo = make_repo(tmp_path / "repo", "https://me:hunter2@example.com/a/b")
    Scribe(root, repo=repo).write(skill())
    assert json.loads((root / "format.json").read_text()) == {"format": 1}
    record = json.loads((root / repo_fingerprint(repo) / "repository.json").read_text())
    assert record == {"repository": "https://example.com/a/b.git"}


@fewer(3)
@given(st.integers(min_value=2) | st.integers(0, 12).map(lambda cut: '{"format": 1}'[:cut]))
@example(2)
@example("")
def test_a_newer_or_damaged_root_is_refused_untouched(marker):
    is_newer = isinstance(marker, int)
    with scratch() as root:
        scribe = Scribe(root, repo=root, fingerprint="fp")
        (root / "format.json").write_text(json.dumps({"format": marker}) if is_newer else marker)
        dropped = scribe.write(skill(run_id="run"))
        assert dropped.reason is (Reason.NEWER_FORMAT if is_newer else Reason.STORAGE)
        with pytest.raises(SwarmscribeError, match="upgrade" if is_newer else "damaged"):
            scribe.pending()
        assert os.listdir(root) == ["format.json"]


@fewer(3)
@given(st.lists(st.sampled_from([None, "", "fp", "fp/candidates"]), min_size=1, max_size=5))
def test_writing_goes_on_whatever_part_of_the_root_is_deleted_mid_run(deletions):
    with scratch() as folder:
        scribe, queued = Scribe(folder / "root", repo=folder, fingerprint="fp"), 1
        scribe.write(skill())
        for doomed in deletions:
            if doomed is not None:
                shutil.rmtree(folder / "root" / doomed)
            queued = queued + 1 if doomed is None else 1
            assert scribe.write(skill())
            assert len(scribe.pending()) == queued


@fewer(3)
@given(st.lists(st.tuples(phrases, phrases), min_size=1, max_size=3))
def test_a_torn_line_is_not_read_until_it_ends_and_does_not_swallow_the_next(pairs):
    with scratch() as root:
        store, lines = open_store(locate(root, root, "fp")), ["first"]
        store.append("log", "first")
        for torn, whole in pairs:
            with (root / "fp/log").open("a") as log:
                log.write(torn)
            assert store.tail("log")[0] == lines
            store.append("log", whole)
            lines += [torn, whole]
        assert store.tail("log")[0] == lines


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
