"""Curators of the user's own."""

import threading

import attrs
import pytest
from hypothesis import given, settings, strategies as st

from swarmscribe import Curator, Library, ModelCurator, ModelError, Run
from swarmscribe.curation import Create, Patch, Quarantine, Reject

from ..support import SLOW, TOKEN, TSC, scratch, skill


@attrs.frozen
class Deciding:
    function: object
    batch_size: int = 10

    def decide(self, candidates, related):
        for candidate in candidates:
            yield from self.function(candidate, related)


def raising(candidate, related):
    raise RuntimeError("no quota")


CHOICES = {
    "create": lambda candidate, _: [Create(candidate)],
    "reject": lambda candidate, _: [Reject(candidate, reason="vague")],
    "nothing": lambda candidate, _: [],
    "nonsense": lambda candidate, _: ["create"],
    "stranger": lambda candidate, _: [Create(skill())],
    "raise": raising,
}


@settings(max_examples=settings.default.max_examples // 2)
@given(st.lists(st.sampled_from(list(CHOICES)), min_size=1, max_size=6), st.integers(1, 3))
def test_each_candidate_ends_where_its_decision_says_or_stays_queued(choices, size):
    curator = Deciding(lambda c, related: CHOICES[c.status](c, related), size)
    with scratch() as root:
        run = Run(root, repo=root, fingerprint="fp")
        for n, choice in enumerate(choices):
            run.scribe.write(skill(trigger=f"E{n}", body=f"Pass --fix-{n}.", status=choice, wave=n))
        report = run.library.curate(curator)
        entries, left = run.library.entries(), run.scribe.pending()
    batches = [choices[n - n % size :][:size] for n in range(len(choices))]
    ends = ["raise" if "raise" in b else choice for choice, b in zip(choices, batches, strict=True)]
    assert [e.description for e in entries] == [
        f"E{n}" for n, e in enumerate(ends) if e == "create"
    ]
    assert [c.wave for c in left] == [
        n for n, e in enumerate(ends) if e not in ("create", "reject")
    ]
    assert report.counts["rejected"] == ends.count("reject")
    assert bool(report.counts["failed"]) == bool({"nonsense", "stranger", "raise"} & set(ends))


def test_it_can_patch_and_replace_and_its_words_are_redacted(root, repo, scribe, name):
    def curate(function):
        scribe.write(skill(trigger=TSC[0], body=SLOW[1]))
        return Library(root, repo=repo, fingerprint="fp", curator=Deciding(function)).curate()

    curate(lambda c, related: [Patch(c, name=related[0].name, find="rebuild", replace=TOKEN)])
    report = curate(
        lambda c, _: [
            Create(c, name="New one", tags=[TOKEN]),
            Quarantine(c, name=name, reason=TOKEN),
        ]
    )
    assert [(c.action, c.name, c.who) for c in report.changes] == [
        ("quarantined", name, "curator Deciding"),
        ("promoted", "new-one", "curator Deciding"),
    ]
    library = Library(root, repo=repo, fingerprint="fp")
    assert library.get(name).version == 2
    assert TOKEN not in repr([library.entries(), library.log()])


def test_a_curator_that_hangs_does_not_hold_up_the_wave(root, repo):
    release = threading.Event()
    curator = Deciding(lambda c, _: [release.wait(60) and Create(c)])
    run = Run(root, repo=repo, curator=curator, curate_timeout=1.5)
    run.scribe.write(skill())
    report = run.end_wave(0)
    release.set()
    assert "did not reply" in str(report.skills)
    assert (report.failures, len(run.scribe.pending())) == ({"model": 1}, 1)


def test_a_model_curator_is_one_and_can_be_asked_directly():
    curator, candidate = ModelCurator(lambda _: '{"action": "reject", "reason": "vague"}'), skill()
    assert isinstance(curator, Curator)
    assert curator.decide([candidate], []) == [Reject(candidate, reason="vague")]
    with pytest.raises(ModelError, match="not text"):
        ModelCurator(lambda _: None).decide([candidate], [])


@pytest.mark.parametrize("curator", [print, Deciding, Deciding(print, batch_size="2")])
def test_what_is_no_curator_is_refused(repo, curator):
    for make in (Run, Library):
        with pytest.raises(TypeError, match=r"curator|batch_size"):
            make(repo=repo, curator=curator)
