import ntpath
import posixpath
import re
from datetime import UTC
from itertools import islice
from pathlib import Path, PureWindowsPath

from hypothesis import example, given, strategies as st

from swarmscribe.store import paths
from swarmscribe.store.files import check_key

from ..strategies import joined


def test_the_layout():
    root = Path("/root")
    assert paths.repository_folder(root, "fp") == Path("/root/fp")
    parts = (paths.candidates_folder, paths.canon_folder, paths.quarantine_folder, paths.index_file)
    assert [str(part(root, "fp").relative_to(root / "fp")) for part in parts] == [
        *("candidates", "canon", "quarantine", "index-v1.sqlite")
    ]


_times = st.datetimes(timezones=st.just(UTC))


@given(st.lists(st.tuples(_times, st.text()), unique_by=lambda pair: pair[0]))
def test_ids_sort_by_time_whoever_proposed_them(proposals):
    ids = [next(paths.candidate_ids(*proposal)) for proposal in sorted(proposals)]
    assert ids == sorted(ids)


@given(_times, st.lists(st.text("abZ9_", min_size=1, max_size=9), min_size=1, max_size=4))
def test_an_id_is_the_time_then_the_agent_and_survives_being_a_key(at, words):
    id = next(paths.candidate_ids(at, "../" + ":".join(words)))
    assert id == f"{at.year:04}-{at:%m-%dT%H-%M-%S.%f}Z-{'-'.join(words)}"
    assert paths.candidate_id(check_key(f"candidates/{id}.md")) == id


@given(joined(["a", ".", "..", "/", "\\", "C:", "-", "é"], max_size=4))
@example("a")
@example("a/..")
def test_a_fingerprint_is_refused_or_names_one_folder_in_the_root_on_any_system(fingerprint):
    try:
        paths.check_fingerprint(fingerprint)
    except ValueError:
        assert not re.fullmatch("a[a-]*", fingerprint)
    else:
        for system in (posixpath, ntpath):
            folder = system.normpath(system.join("root", fingerprint))
            assert system.split(folder) == ("root", fingerprint)


@given(
    st.datetimes(timezones=st.just(UTC)),
    st.text(max_size=400) | st.sampled_from(["CON", "..", "a.", "a ", "é" * 300, "\u2100"]),
)
def test_any_agent_gets_distinct_names_that_are_valid_everywhere(created_at, agent):
    names = [f"{stem}.md" for stem in islice(paths.candidate_ids(created_at, agent), 3)]
    assert len(set(names)) == 3
    for name in names:
        assert not re.search(r'[<>:"/\\|?*\x00-\x20]', name)
        assert PureWindowsPath(name).name == name
        assert not paths.is_device_name(name)
        assert len(name.encode()) <= 143  # The limit of eCryptfs, the strictest in common use.
        assert paths.is_candidate_file(name)
