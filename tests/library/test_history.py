"""What corroborations leave in history."""

import json

from hypothesis import example, given, strategies as st

from swarmscribe import Library, Scribe
from swarmscribe.library import ledger

from ..strategies import fewer, joined
from ..support import TSC, files_under, scratch, skill, write

_documents = joined(st.sampled_from(["a", "bb", ",", " ", "\n", "\r\n", "é", "\0"]), max_size=30)


@given(_documents, _documents, st.sampled_from(["utf-8", "utf-16", "cp1252"]))
def test_a_delta_that_went_through_json_gives_back_the_very_bytes(new, old, encoding):
    new, old = new.encode(), old.encode(encoding)
    assert ledger._with_delta(json.loads(json.dumps(ledger._delta_between(new, old))), new) == old


BODY = "\n".join([TSC[1], *(f"Then check part number {n} of the output." for n in range(100))])
NOTES = "".join(f"# My note number {n}, which no program keeps.\n" for n in range(40))


@fewer(10)
@given(st.lists(st.sampled_from(["alone", "after notes", "while open"]), min_size=1, max_size=5))
@example(["alone"] * 25)
@example(["after notes", "alone"])
@example(["while open", "alone", "alone"])
def test_each_repeat_can_be_undone_and_leaves_a_copy_only_of_what_a_person_wrote(repeats):
    with scratch() as root:
        scribe, library = Scribe(root, fingerprint="fp"), Library(root, repo=root, fingerprint="fp")

        def repeat():
            assert scribe.write(skill(trigger=TSC[0], body=BODY))
            library.curate()

        repeat()
        [file], versions = root.glob("fp/canon/*/SKILL.md"), []
        for when in repeats:
            if when == "after notes":  # The repeat then rewrites the file widely.
                write(file, file.read_text().replace("---\n", f"---\n{NOTES}", 1))
            caveat = b"My own caveat.\n" * (when == "while open")
            versions.append((file.read_bytes() + caveat, when))
            with file.open("ab") as opened:
                repeat()
                opened.write(caveat)
        edits = len(repeats) - repeats.count("alone")
        assert len(files_under(root / "fp/history")) <= edits + 1
        assert (root / "fp/ledger.jsonl").stat().st_size < 700 * (len(repeats) + 1)
        for version, when in reversed(versions):
            library.undo()
            assert file.read_bytes() == version
            if when != "alone":  # An earlier undo would lose the person's edit.
                break
