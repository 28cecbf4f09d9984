"""What the default embedder adds to ranking by words."""

import json
import statistics

import pytest

from swarmscribe import Library

from ..model import downloaded_embedder
from ..support import skill_file
from .measure import medians, report


def lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


@pytest.fixture(scope="module")
def embedder():
    return downloaded_embedder()


@pytest.fixture(scope="module")
def short(corpus):
    if not (folder := corpus.with_name("short")).is_dir():
        pytest.skip("the short entries, ../shared/short, are not beside this checkout")
    return folder


def shares(library, tasks):
    """Of tasks with a right entry in the top three of a search, and in the briefing."""

    def share(find):
        return statistics.mean(not set(t["relevant"]).isdisjoint(find(t["task"])) for t in tasks)

    return (
        share(lambda text: [hit.name for hit in library.search(text, limit=3)]),
        share(lambda text: library.brief(text).names),
    )


@pytest.mark.parametrize("body", [None, "Use this tool."], ids=["body repeats it", "bare body"])
def test_entries_of_one_sentence(short, tasks, embedder, tmp_path, body):
    for entry in lines(short / "entries.jsonl"):
        text = entry["description"]
        skill_file(tmp_path / "fp/canon", entry["name"], json.dumps(text), body or text)
    foreign = [task["task"] for task in tasks if task["source"] == "dotnet/skills"]
    for label, used in (("words", None), ("meaning", embedder)):
        library = Library(tmp_path, repo=tmp_path, fingerprint="fp", embedder=used)
        hits, briefed = shares(library, lines(short / "tasks.jsonl"))
        empty = statistics.mean(not library.brief(text).text for text in foreign)
        report(f"short, by {label}", f"hit@3 {hits:.3f}, briefed {briefed:.1%}, empty {empty:.1%}")
    assert (hits >= 0.70, briefed >= 0.42, empty >= 0.88) == (True, True, True)


def test_the_corpus(corpus, tasks, embedder, tmp_path):
    words = Library(tmp_path, repo=tmp_path, fingerprint="fp")
    words.import_from(corpus / "skills")
    meaning = Library(tmp_path, repo=tmp_path, fingerprint="fp", embedder=embedder)
    took = medians(1, embedding=lambda: meaning.search("anything"))
    took |= medians(1, search=lambda: [meaning.search(task["task"]) for task in tasks])
    by_words, by_meaning = shares(words, tasks), shares(meaning, tasks)
    report("corpus, by words", "hit@3 {:.3f}, briefed {:.1%}".format(*by_words))
    report("corpus, by meaning", "hit@3 {:.3f}, briefed {:.1%}".format(*by_meaning))
    report(
        "embedding the corpus, and a search",
        f"{took['embedding']:.0f} s, {took['search'] / len(tasks) * 1000:.1f} ms",
    )
    assert by_words[0] >= 0.855
    assert by_meaning[0] >= 0.88
