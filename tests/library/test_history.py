"""What corroborations leave in history."""

import json

import pytest
from hypothesis import given, strategies as st

from swarmscribe.library import ledger

from ..strategies import joined
from ..support import TSC, files_under, skill, write

_documents = joined(st.sampled_from(["a", "bb", ",", " ", "\n", "\r\n", "é", "\0"]), max_size=30)


@given(_documents, _documents, st.sampled_from(["utf-8", "utf-16", "cp1252"]))
def test_a_delta_that_went_through_json_gives_back_the_very_bytes(new, old, encoding):
    new, old = new.encode(), old.encode(encoding)
    assert ledger._with_delta(json.loads(json.dumps(ledger._delta_between(new, old))), new) == old


@pytest.fixture
def repeat(scribe, library):
    body = "\n".join([TSC[1], *(f"Then check part number {n} of the output." for n in range(100))])

    def repeat(times):
        for _ in range(times):
            assert scribe.write(skill(trigger=TSC[0], body=body))
        library.curate()

    repeat(1)
    return repeat


def test_repeats_leave_no_copies_and_each_can_be_undone(root, library, repeat):
    [file] = root.glob("fp/canon/*/SKILL.md")
    versions = []
    for _ in range(25):
        versions.append(file.read_bytes())
        repeat(1)
    assert len(files_under(root / "fp/history")) == 1
    assert (root / "fp/ledger.jsonl").stat().st_size < 25 * len(versions[0]) / 4
    while versions:
        library.undo()
        assert file.read_bytes() == versions.pop()


def test_a_file_that_a_repeat_rewrites_widely_is_kept_whole(root, library, repeat):
    [file] = root.glob("fp/canon/*/SKILL.md")
    notes = "".join(f"# My note number {n}, which no program keeps.\n" for n in range(40))
    mine = write(file, file.read_text().replace("---\n", f"---\n{notes}", 1)).read_bytes()
    repeat(2)
    library.undo()
    library.undo()
    assert file.read_bytes() == mine


def test_an_edit_through_a_file_that_was_open_during_a_repeat_is_kept(root, library, repeat):
    [file] = root.glob("fp/canon/*/SKILL.md")
    with file.open("a") as opened:
        repeat(1)
        opened.write("My own caveat.\n")
    repeat(2)
    for _ in range(3):
        library.undo()
    assert file.read_text().endswith("My own caveat.\n")
