"""How clean the built-in curator keeps a library."""

import random

import pytest
from hypothesis import given, settings

from swarmscribe import Library, Scribe
from swarmscribe.entries.skill_file import parse

from ..curating import (
    PAIR_SETS,
    TUNING_SETS,
    curated,
    in_use,
    later_first,
    lost,
    missed_targets,
    scores,
)
from ..curation.test_correcting import PROPOSALS, stays_within_reach
from ..curation.test_tidying import put
from ..model import downloaded_embedder
from ..observing import loaded
from ..screening.test_screen import verdict
from ..strategies import NOUNS
from .measure import report, seconds


@pytest.mark.parametrize("by", ["words", "meaning"])
@pytest.mark.parametrize("name", ["lessons", *TUNING_SETS, "curation-unseen"])
def test_the_model_labelled_lessons(name, by):
    found = scores(loaded(name), downloaded_embedder() if by == "meaning" else None)
    report(f"{name}, by {by}", ", ".join(f"{kind} {n} of {of}" for kind, (n, of) in found.items()))
    if name == "lessons":
        assert missed_targets(found, 20 if by == "meaning" else 22) == []


@pytest.mark.parametrize("by", ["words", "meaning"])
@pytest.mark.parametrize("name", PAIR_SETS)
def test_the_model_labelled_pairs(name, by):
    cases, embedder = loaded(name), downloaded_embedder() if by == "meaning" else None
    apart = [p for kind in ("adds", "different", "rivals", "mentions") for p in cases.get(kind, ())]
    same = [lesson for group in cases["same"] for lesson in group["lessons"]]
    missing, (right, briefed) = (
        lost(apart, embedder),
        later_first(cases.get("rivals", []), embedder),
    )
    report(
        f"{name}, by {by}",
        f"{missing} of {len(apart)} lost, {len(curated(same, embedder))} entries from {len(same)} "
        f"rewordings, {lost(cases['rejects'], embedder)} of {len(cases['rejects'])} rejections "
        f"replace, the later rival first in {right} of {briefed}",
    )
    assert missing == 0
    assert right >= 0.9 * briefed


test_every_lesson_stays_within_reach = settings(max_examples=300)(
    given(*PROPOSALS)(stays_within_reach)
)


@pytest.mark.parametrize("kind", ["repeats", "rivals", "look-alikes"])
def test_tidying_ten_times_the_entries(tmp_path, kind):
    def lesson(number):
        nouns = " ".join(random.Random(number).sample(NOUNS, 3))
        return {
            "repeats": (f"the {nouns} cannot be imported", "Run the tests with PYTHONPATH=src."),
            "rivals": ("Starting the dev server", f"Use port {number}, not port {number + 10**6}."),
            "look-alikes": (
                f"the {nouns} fails",
                f"Run `make part{number}`, then check the {nouns}.",
            ),
        }[kind]

    def took(size):
        put(root := tmp_path / str(size), map(lesson, range(size)))
        return seconds(Library(root, repo=root, fingerprint="fp").tidy)

    small, large = took(500), took(5000)
    report(f"tidy, {kind}", f"{small:.1f} s for 500, {large / small:.1f} x as long for 5,000")
    assert large / small <= 20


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
