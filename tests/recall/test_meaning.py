"""Ranking with an embedder. The real model is tested with the frameworks."""

import logging
import math
import pickle
import threading
import time
from functools import partial

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import FormatError, Library, ModelError, Run, testing
from swarmscribe.events import FailureAbsorbed
from swarmscribe.recall import index, meaning
from swarmscribe.scribe import shield

from ..strategies import fewer
from ..support import TSC, scratch, skill_file, write

TOPICS = ({"car", "automobile"}, {"dog", "puppy"}, {"bread", "loaf"})


class Topics:
    """An embedder with one dimension for each topic, and one for texts about none."""

    def __init__(self, topics=TOPICS):
        self.topics, self.texts = topics, []

    def __call__(self, texts):
        self.texts += texts
        words = [set(text.lower().replace(".", " ").split()) for text in texts]
        found = [[len(topic & some) for topic in self.topics] for some in words]
        return [[*row, not any(row)] for row in found]


@pytest.fixture
def canon(root, monkeypatch):
    monkeypatch.setattr(index, "RESCAN_SECONDS", 0)
    skill_file(root / "fp/canon", "washing", "Washing the car", "Rinse the car first.")
    skill_file(root / "fp/canon", "walking", "Walking the dog", "Take the dog at dawn.")
    return root / "fp/canon"


@pytest.fixture
def using(root, repo, canon):
    return partial(anew, root, repo)


def anew(root, repo, embedder):
    index._indexes.clear()  # As in a new process.
    return Library(root, repo=repo, fingerprint="fp", embedder=embedder)


SYNONYMS = {"car": "automobile", "dog": "puppy", "bread": "loaf"}
_subjects = st.sampled_from(list(SYNONYMS))


@fewer(5)
@given(st.dictionaries(_subjects, st.sampled_from(["canon", "quarantine", "learning"])), _subjects)
@example({"car": "canon", "dog": "canon"}, "dog")
@example({"car": "canon", "dog": "canon"}, "bread")
@example({"car": "canon", "dog": "quarantine"}, "dog")
@example({"car": "canon", "bread": "learning"}, "bread")
def test_a_task_finds_what_is_in_use_on_its_subject_though_they_share_no_word(places, subject):
    with scratch() as top:
        for word, place in places.items():
            if place == "learning":
                write(top / f"docs/solutions/{word}.md", f"Tending {word} with care.")
            else:
                skill_file(top / "root/fp" / place, word, f"Tending the {word}")
        query = SYNONYMS[subject]
        found = {"canon": (subject,), "learning": (f"{subject}.md",)}.get(places.get(subject), ())
        assert anew(top / "root", top, None).brief(query).names == ()
        assert anew(top / "root", top, Topics()).brief(query).names == found
        run = Run(top / "root", repo=top, fingerprint="fp", embedder=Topics())
        assert run.task(query, agent="a").briefing.names == found
        task = pickle.loads(pickle.dumps(run)).task(query, agent="a")
        assert task.briefing.names == found
        assert all(task.tools[0](query).startswith(f"- {name}") for name in found)


def test_a_query_without_a_term_goes_by_meaning_alone(using):
    embedder = Topics([{"it", "dog"}, {"car"}])
    assert [hit.name for hit in using(embedder).search("what is it")] == ["walking"]


def test_what_fits_by_words_is_still_briefed(using, canon):
    skill_file(canon, "tsc", *TSC)

    def at_odds(texts):
        return [[text == TSC[0], text != TSC[0]] for text in texts]

    assert using(at_odds).brief(TSC[0]).names == ("tsc",)


@fewer(10)
@given(st.lists(st.tuples(st.sampled_from("xy"), _subjects), min_size=2, max_size=5))
@example([("x", "car"), ("y", "dog"), ("y", "dog"), ("y", "bread")])
def test_a_text_is_embedded_once_for_all_processes_and_again_when_it_changes(edits):
    with scratch() as root:
        for number, (name, subject) in enumerate(edits):
            skill_file(root / "fp/canon", name, f"Tending the {subject}")
            hits = anew(root, root, embedder := Topics()).search(query := SYNONYMS[subject])
            assert name in [hit.name for hit in hits]
            new = [] if (name, subject) in edits[:number] else [f"{name}: Tending the {subject}"]
            assert embedder.texts == [meaning._SAMPLE, query, *new]


@fewer(10)
@given(st.integers(1, 100))
@example(45)
@example(46)
def test_only_a_long_body_counts_for_meaning(using, canon, sentences):
    skill_file(canon, "errands", "Errands that concern the dog", body := "Buy bread. " * sentences)
    assert [hit.name for hit in using(Topics()).search("loaf")] == ["errands"] * (len(body) > 501)


@fewer(5)
@given(st.integers(0, 3), st.integers(0, 2))
def test_two_models_never_share_vectors(using, turn, padding):
    def model(texts):  # All examples share the cache, and their models have this one name.
        return [[*row[turn:], *row[:turn], *[0] * padding] for row in Topics()(texts)]

    assert using(model).brief("puppy").names == ("walking",)


@fewer(10)
@given(st.integers(0, 4096), st.binary(max_size=200))
@example(0, b"")
@example(0, b"not a database" * 999)
def test_a_damaged_cache_of_vectors_is_rebuilt(using, canon, length, junk):
    using(Topics()).search("puppy")
    write(path := canon.parent / "vectors-v1.sqlite", path.read_bytes()[:length] + junk)
    assert using(Topics()).brief("puppy").names == ("walking",)


BROKEN = {
    "raises": (lambda texts: 1 / 0, "division by zero"),
    "gives none": (lambda texts: None, "not iterable"),
    "one flat vector": (lambda texts: [0.5, 0.5], "not iterable"),
    "too few": (lambda texts: [], "0 vectors for 1 texts"),
    "empty": (lambda texts: [[] for _ in texts], "empty"),
    "ragged": (lambda texts: [[1] * len(text) for text in texts], "differ in length"),
    "not finite": (lambda texts: [[math.nan, 1] for _ in texts], "not finite"),
    "words": (lambda texts: texts, "could not convert"),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_failing_embedder_is_reported_once_and_leaves_ranking_by_words(
    using, caplog, fault, monkeypatch
):
    monkeypatch.setattr(meaning, "_REST", 0)
    embedder, cause = BROKEN[fault]
    expected, library = using(None).search("dog"), using(embedder)
    assert [library.search("dog") for _ in range(3)] == [expected] * 3
    assert library.brief("Walking the dog").names == ("walking",)
    [warning] = [record for record in caplog.records if record.levelno >= logging.WARNING]
    assert cause in warning.getMessage()


def test_a_runs_hooks_hear_of_it_and_strict_mode_raises(root, repo, canon):
    events, options = [], {"repo": repo, "fingerprint": "fp", "embedder": BROKEN["raises"][0]}
    run = Run(root, hooks=[events.append], **options)
    assert [run.task("Walking the dog", agent=a).briefing.names for a in "ab"] == [("walking",)] * 2
    assert [event.reason for event in events if isinstance(event, FailureAbsorbed)] == ["model"]
    with testing.set_strict(), pytest.raises(ModelError):
        Library(root, **options).search("dog")


@fewer(10)
@given(st.lists(st.booleans(), min_size=2, max_size=5))
@example([False, True])
def test_a_briefing_goes_by_meaning_whenever_the_embedder_works(using, monkeypatch, health):
    monkeypatch.setattr(meaning, "_REST", 0)
    library = using(lambda texts: Topics()(texts) if works else None)
    for number, works in enumerate(health):
        assert library.brief(f"puppy {number}").names == ("walking",) * works


def test_an_agent_does_not_wait_for_an_embedder_that_hangs(root, repo, canon, monkeypatch, caplog):
    monkeypatch.setattr(shield, "AGENT_WAIT", 0)
    over, calls = threading.Event(), []
    run = Run(root, repo=repo, fingerprint="fp", embedder=lambda t: calls.append(t) or over.wait())
    run.library.search("")
    briefed = [run.task("Walking the dog", agent=a).briefing.names for a in "ab"]
    over.set()
    assert (briefed, len(calls)) == ([("walking",)] * 2, 1)
    assert "taking too long" in caplog.text


def test_briefings_go_by_words_until_every_entry_has_its_vector(using, monkeypatch):
    using(None).search("dog")
    monkeypatch.setattr(index, "RESERVE", math.inf)

    def slowly(texts):
        time.sleep(index.LEAST * any(": " in text for text in texts))
        return Topics()(texts)

    briefed = [using(slowly).brief("Exercise my puppy").names for _ in range(6)]
    assert (briefed[0], briefed[-1]) == ((), ("walking",))


def test_import_embeds_and_survives_a_failing_embedder(using, tmp_path, caplog):
    skill_file(tmp_path / "in", "baking", "Baking bread")
    using(embedder := Topics()).import_from(tmp_path / "in")
    assert "baking: Baking bread" in embedder.texts
    assert using(BROKEN["raises"][0]).import_from(tmp_path / "in").counts == {"unchanged": 1}
    assert "division by zero" in caplog.text


def test_advice_and_an_empty_library_call_no_embedder(root, repo, canon):
    Run(root, repo=repo, fingerprint="empty", embedder=(idle := Topics())).task("dog", agent="a")
    task = Run(root, repo=repo, fingerprint="fp", embedder=idle).task("", agent="a")
    task.observe("shell", {"command": "make"}, "Error: the dog ran off", error=True)
    assert idle.texts == []


async def _asynchronous(texts):
    return texts


@pytest.mark.parametrize("owner", [Run, Library])
@pytest.mark.parametrize("embedder", ["a/model", True, Topics, _asynchronous])
def test_a_wrong_embedder_is_refused_at_once(owner, root, repo, embedder):
    with pytest.raises(TypeError, match="embedder must"):
        owner(root, repo=repo, embedder=embedder)


def test_only_the_users_own_file_may_name_an_embedder(root, repo, tmp_path, monkeypatch):
    own = write(tmp_path / "own/settings.toml", 'embedder = "./model"')
    monkeypatch.setenv("SWARMSCRIBE_SETTINGS", str(own))
    assert str(tmp_path / "own/model") in repr(Run(root, repo=repo).settings.embedder)
    assert Run(root, repo=repo, embedder=None).settings.embedder is None
    write(own, "embedder = false")
    assert Run(root, repo=repo).settings.embedder is None
    for wrong in ("5", '""', '"true"'):
        write(own, f"embedder = {wrong}")
        with pytest.raises(FormatError, match="embedder must"):
            Run(root, repo=repo)
    write(own, "")
    write(repo / "swarmscribe.toml", "embedder = true")
    with pytest.raises(FormatError, match="may not set embedder"):
        Run(root, repo=repo)


def test_a_missing_model_of_the_settings_leaves_ranking_by_words(
    root, repo, canon, tmp_path, monkeypatch, caplog
):
    own = write(tmp_path / "settings.toml", 'embedder = "./nowhere"')
    monkeypatch.setenv("SWARMSCRIBE_SETTINGS", str(own))
    assert Library(root, repo=repo, fingerprint="fp").brief("Walking the dog").names == ("walking",)
    assert caplog.text.count("could not rank by meaning") == 1


_vector = st.lists(st.floats(-1e6, 1e6).map(lambda n: round(n, 3)), min_size=5, max_size=5)


@given(_vector, st.lists(st.lists(_vector, max_size=4), max_size=4))
def test_a_matrix_gives_the_cosines_however_it_has_grown(query, batches):
    matrix, query, expected = meaning.Matrix(), meaning.unit(query), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(meaning, "_BLOCK", 3)
        for batch in batches:
            for vector in map(meaning.unit, batch):
                matrix.vectors.append(meaning.stored(vector))
                expected.append(sum(a * b for a, b in zip(query, vector, strict=True)))
            assert matrix.cosines(meaning.stored(query)) == pytest.approx(expected, abs=1e-3)


def test_an_entry_that_gets_a_new_version_during_a_briefing_is_still_in_it(using, root, repo):
    def meanwhile(texts):
        if texts == ["puppy"]:
            (other := Library(root, repo=repo, fingerprint="fp")).quarantine("walking")
            other.restore("walking")
            other.search("dog")
        return Topics()(texts)

    (library := using(meanwhile)).search("dog")
    assert library.brief("puppy").names == ("walking",)


def _fails(texts):
    raise OSError("the service is down")


def test_the_copies_that_a_pool_unpickles_report_a_failure_once(root, repo, canon, caplog):
    data = pickle.dumps(Run(root, repo=repo, fingerprint="fp", embedder=_fails))
    for _ in range(3):
        assert pickle.loads(data).task("Walking the dog", agent="a").briefing.names == ("walking",)
    assert caplog.text.count("the service is down") == 1
