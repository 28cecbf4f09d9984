"""How clean the built-in curator keeps a library."""

import pytest

from swarmscribe import Library, Scribe
from swarmscribe.entries.skill_file import parse

from ..curating import TUNING_SETS, in_use, missed_targets, scores
from ..model import downloaded_embedder
from ..observing import loaded
from ..screening.test_screen import verdict
from .measure import report


@pytest.mark.parametrize("by", ["words", "meaning"])
@pytest.mark.parametrize("name", ["lessons", *TUNING_SETS, "curation-unseen"])
def test_the_model_labelled_lessons(name, by):
    found = scores(loaded(name), downloaded_embedder() if by == "meaning" else None)
    report(f"{name}, by {by}", ", ".join(f"{kind} {n} of {of}" for kind, (n, of) in found.items()))
    if name == "lessons":
        assert missed_targets(found, 12 if by == "meaning" else 16) == []


@pytest.mark.parametrize(("allow_installs", "least"), [(True, 0.9), (False, 0.75)])
def test_real_skills_go_live(corpus, tmp_path, allow_installs, least):
    files = sorted(corpus.glob("skills/*/SKILL.md"))
    scribe = Scribe(tmp_path, fingerprint="fp", capacity=len(files))
    for file in files:
        entry = parse(file.read_bytes(), file.parent.name)
        scribe.propose(proposed_by="worker", trigger=entry.description, body=entry.body)
    library = Library(tmp_path, repo=tmp_path, fingerprint="fp", allow_installs=allow_installs)
    counts = dict(library.curate().counts)
    share = len(in_use(library)) / len(files)
    report(f"real skills as candidates, {allow_installs=}", f"{share:.1%} live, {counts}")
    assert share >= least


def test_the_screen_on_the_second_set_of_lessons():
    cases = loaded("screen-unseen")
    right = sum(verdict(case["body"], case["trigger"]) == case["label"] for case in cases)
    report("lessons that the screen judges as labelled", f"{right} of {len(cases)}")
    assert right >= 0.9 * len(cases)
