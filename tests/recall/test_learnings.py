import json
import shutil
from contextlib import contextmanager

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import Library
from swarmscribe.recall.learnings import Learning, keywords

from ..observing import loaded
from ..strategies import NOUNS, fewer, nouns
from ..support import DATA, files_under, git, scratch, write


@pytest.fixture
def solutions(repo):
    return repo / "docs/solutions"


def learning(folder, id, tags="", more="", body="Some prose."):
    write(folder / id, f"---\ntitle: About {id}\ntags: [{tags}]\n{more}---\n# Heading\n\n{body}\n")


def index(folder, name, entries):
    write(folder / ".index" / name, json.dumps({"version": 1, "entries": entries}))


def injected(library, task):
    return list(library.brief(task).learnings_injected)


@contextmanager
def new_library():
    """A library and its folder of learnings, for one example of a property."""
    with scratch() as repo:
        yield Library(repo / "root", repo=repo, fingerprint="fp"), repo / "docs/solutions"


def test_keywords():
    assert keywords("Fix the stateMachine in `src/serve-manager/db_pool.ts`, (rate-limit).") == {
        *("fix", "state", "machine", "src", "serve", "manager", "pool.ts", "rate", "limit"),
        *("src/serve-manager/db_pool.ts", "serve-manager", "rate-limit"),
    }


@given(
    st.lists(nouns, min_size=1, max_size=4), st.sampled_from(["{}", "`{}`", "({}).", "the {} is"])
)
def test_the_words_of_a_name_are_keywords_however_they_are_joined(words, around):
    for name in ("_".join(words), "".join(map(str.title, words)), " ".join(words).upper()):
        assert keywords(around.format(name)) == set(words)
    for name in ("/".join(words), "-".join(words)):
        assert keywords(around.format(name)) == {*words, name}


@fewer(10)
@given(st.permutations(["a.md", "b.md", "c.md", "d.md"]))
def test_ties_go_by_tags_then_specificity_then_keys_matched_and_not_by_name(ids):
    tagged, deep, twice, once = ids
    with new_library() as (library, solutions):
        for id in ids:
            learning(solutions, id, "Retry" * (id == tagged))
        index(solutions, "a.json", {"src/daemon": [once, twice], "tag:retry": [tagged]})
        index(solutions, "b.json", {"src/main/daemon": [deep], "lib/daemon": [twice]})
        assert injected(library, "daemon retry") == ids[:3]


@pytest.mark.parametrize(
    ("task", "is_briefed"),
    [
        ("Rework apps/shop/cash-till/Drawer.kt", True),
        ("Rework `services/apps/shop/cash-till/drawer.go` " + " ".join(NOUNS), True),
        ("Rework all of apps/shop", True),
        ("Rework the cash till", True),
        ("Rework CashTill", True),
        ("Rework the cash till " + " ".join(NOUNS), False),
        ("Rework the shop", False),
        ("Rework the apps", False),
        ("Rework the ash until it is ill", False),
    ],
)
def test_a_path_key_needs_its_path_or_its_last_name(library, solutions, task, is_briefed):
    learning(solutions, "a.md")
    index(solutions, "a.json", {"apps/shop/cash-till/": ["a.md"]})
    assert injected(library, task) == ["a.md"] * is_briefed


def test_a_name_with_a_dot_matches_only_whole(library, solutions):
    for id in "abc":
        learning(solutions, f"{id}.md")
    index(solutions, "a.json", {"go.mod": "a.md", "tag:node.js": "b.md", "src/index.ts": "c.md"})
    assert injected(library, "Add an index to the graph's node") == []
    assert injected(library, "Bump go.mod " + " ".join(NOUNS)) == ["a.md"]
    assert injected(library, "Port index.ts to Node.js") == ["b.md", "c.md"]


@fewer(10)
@given(st.sets(nouns, min_size=1))
@example(set(NOUNS[:9]))
def test_a_key_brings_up_its_learnings_unless_it_lists_many(names):
    with new_library() as (library, solutions):
        for name in names:
            learning(solutions, f"{name}.md")
        index(solutions, "a.json", {"lib/core": [f"{name}.md" for name in names]})
        for task in ("Rework the core", "Rework lib/core/io.rb"):
            assert bool(injected(library, task)) == (len(names) <= 6)
        assert injected(library, "Tidy the core") == [] or len(names) <= 6


@pytest.mark.parametrize(
    ("task", "is_briefed"),
    [
        ("Rework services/till/drawer.go", True),
        ("Fix a typo in services/till/drawer.go", False),
        ("Rework services/core/a0.go", False),
    ],
)
def test_a_folder_is_no_evidence_if_it_is_large_or_the_task_is_a_chore(
    library, repo, solutions, task, is_briefed
):
    for name in ("till/drawer", *(f"core/a{number}" for number in range(20))):
        write(repo / f"services/{name}.go", "")
    git(repo, "add", "--all")
    learning(solutions, "a.md")
    index(solutions, "a.json", {"services/core": ["a.md"], "services/till": ["a.md"]})
    assert injected(library, task) == ["a.md"] * is_briefed


@pytest.mark.parametrize(
    ("task", "title"),
    [
        ("Upgrade Rails to 7.2", "Upgrading Rails breaks encrypted cookies"),
        ("Fix the flaky test", "Flaky tests from a shared clock"),
        ("What is the commit message format?", "Commit message format is enforced"),
    ],
)
def test_everyday_words_find_a_learning_whose_title_has_them(library, solutions, task, title):
    write(solutions / "a.md", f"# {title}\n\nCommit the change, and push the function.")
    assert (injected(library, task), injected(library, "Commit and push")) == (["a.md"], [])


def test_chores_get_little_and_tasks_get_their_learning(library, repo):
    cases = loaded("solutions")
    for name in cases["files"]:
        write(repo / name, "")
    for name, text in cases["learnings"].items():
        write(repo / "docs/solutions" / name, text)
    write(repo / "docs/solutions/.index/a.json", json.dumps(cases["index"]))
    git(repo, "add", "--all")
    library.search("all")  # It waits for the whole index.
    for chore in ("What does this function do?", "Please commit these changes and push"):
        assert injected(library, chore) == []
    assert sum(bool(injected(library, chore)) for chore in cases["chores"]) <= 6
    assert sum(t["relevant"][0] in injected(library, t["task"]) for t in cases["tasks"]) >= 38


@fewer(3)
@given(st.dictionaries(st.sampled_from(["tag:oven", "src/sensor", "x"]), st.sets(nouns)))
def test_no_index_takes_away_what_the_text_finds(entries):
    with new_library() as (library, solutions):
        for noun in NOUNS:
            learning(solutions, f"{noun}.md")
        write(solutions / "cold.md", "Poll a cold oven sensor first.")
        index(solutions, "a.json", {key: [f"{n}.md" for n in ns] for key, ns in entries.items()})
        assert injected(library, "The oven sensor is cold")[0] == "cold.md"


@fewer(10)
@given(st.lists(st.sampled_from(["```\ncode\n\n# not this\n```", "***", "<!-- a -->"])))
@example(["```\ncode\n\n# not this\n```"] * 9)
def test_a_title_and_a_paragraph_are_found_after_any_other_blocks(blocks):
    with new_library() as (library, solutions):
        write(solutions / "a.md", "\n\n".join([*blocks, "# Ovens", "Preheat ovens."]))
        assert "- a.md: [Ovens] Preheat ovens." in library.brief("Preheat ovens").text


def test_a_partial_index(library, repo):
    shutil.copytree(DATA / "cases/field/partial-index/docs", repo / "docs")
    task = "shop-12: oven preheat times out on a cold sensor"
    assert injected(library, task) == ["oven/preheat-timeout.md"]
    assert injected(library, "Paint the shop door green") == []


@pytest.mark.parametrize("inline", [False, True])
def test_an_imported_learning_is_named_once(library, repo, inline):
    shutil.copytree(DATA / "cases/field/imported-learning-twice/docs", repo / "docs")
    library.import_from(repo / "docs/solutions")
    task = "receipt printer cuts long lines"
    assert library.brief(task, inline=inline).names == ("receipt-width",)
    assert [hit.name for hit in library.search(task)] == ["receipt-width"]


def test_a_trial_that_withholds_an_imported_learning_withholds_its_file(trial_run, repo):
    shutil.copytree(DATA / "cases/field/imported-learning-twice/docs", repo / "docs")
    trial_run.library.import_from(repo / "docs/solutions", trial=True)
    tasks = (trial_run.task("receipt printer lines", agent="a", id=str(n)) for n in range(20))
    assert {task.briefing.names for task in tasks} == {(), ("receipt-width",)}


_keys = st.sampled_from(["tag:retry", "src/daemon", "src/main/daemon", "lib/other"])


@fewer(3)
@given(st.lists(st.tuples(_keys, st.sampled_from("abcd"), st.integers(0, 2)), min_size=1))
def test_it_makes_no_difference_how_an_index_is_split_into_files(listed):
    def briefed(files):
        with scratch() as repo:
            for id in "abcd":
                learning(repo / "docs/solutions", f"{id}.md")
            for file in range(files):
                entries = {}
                for key, id, place in listed:
                    entries.setdefault(key, []).extend([f"{id}.md"] * (place % files == file))
                index(repo / "docs/solutions", f"{file}.json", entries)
            return injected(Library(repo / "root", repo=repo, fingerprint="fp"), "daemon retry")

    matching, whole = {f"{id}.md" for key, id, _ in listed if key != "lib/other"}, briefed(1)
    assert (set(whole) <= matching, len(whole)) == (True, min(3, len(matching)))
    assert briefed(3) == whole


def test_bad_files_stale_paths_and_superseded_learnings_are_skipped(library, solutions, repo):
    learning(solutions, "old.md", more="status: superseded\n")
    write(solutions / "sub/bare.md", "No frontmatter here.")
    (solutions / "link.md").symlink_to(write(repo / "secret.md", "Private."))
    paths = ["old.md", "gone.md", "sub\\bare.md", "../../secret.md", "link.md", 5, "a\0"]
    index(solutions, "good.json", {"daemon": paths})
    for name, text in {
        "a.json": "{",
        "b.json": "[]",
        "c.json": '{"version": 2, "entries": {}}',
    }.items():
        write(solutions / ".index" / name, text)
    assert injected(library, "daemon") == ["sub/bare.md"]
    assert "- sub/bare.md: [bare] No frontmatter here." in library.brief("daemon").text


def test_a_learning_is_one_line_and_can_be_read_in_place(root, repo, solutions):
    learning(solutions, "ci/a.md", "ci, cache", body="word " * 200)
    index(solutions, "a.json", {"tag:cache": ["ci/a.md"]})
    before = files_under(repo)
    library = Library(root, repo=repo / "docs", fingerprint="fp")
    heading, line = library.brief("cache").text.split("\n")[:2]
    assert heading == "## Relevant Learnings (from docs/solutions/)"
    start, _, paragraph = line.partition("] ")
    assert (start, len(paragraph)) == ("- ci/a.md: [About ci/a.md | tags: ci, cache", 350)
    assert library.read("ci/a.md").startswith("# Heading")
    assert files_under(repo) == before


@given(st.text(), st.lists(st.text(), max_size=3), st.text())
def test_no_title_tag_or_paragraph_takes_a_learning_off_its_line(title, tags, paragraph):
    [line] = (
        Learning("ci/a.md", f"{title}\n## A", (*tags, "\u2028"), f"a\r{paragraph}")
        .line()
        .splitlines()
    )
    assert line.startswith("- ci/a.md: [")


@fewer(10)
@given(st.lists(nouns, min_size=2, max_size=5, unique=True))
@example(["websocket", "invoice"])
def test_with_no_index_they_are_ranked_by_text(names):
    with new_library() as (library, solutions):
        for name in names:
            write(solutions / f"{name}-reconnect.md", f"The {name} drops unless it reconnects.")
        best = f"{names[0]}-reconnect.md"
        assert injected(library, f"Make the {names[0]} reconnect")[0] == best
        assert [(hit.name, hit.source) for hit in library.search(names[0])] == [(best, "learnings")]
