"""`tidy` brings back what the rules of release 0.2.0 hid on a guess."""

import json

import pytest

from swarmscribe import Library, Run

from ..curating import in_use
from ..support import files_under

STAGING = ["Connecting to the database", "For staging use `PGPORT=6432`."]
PRODUCTION = ["Connecting to the database", "For production use `PGPORT=5432`."]
RESET = ["The test data is odd", "Run `bin/reset`."]
WARNING = [RESET[0], "Run `bin/reset`. It wipes the shared staging data, so ask first."]
PATH = ["tests cannot import the package", "Run them with PYTHONPATH=src."]
PATH_AGAIN = ["collection stops early", "The layout needs PYTHONPATH=src."]
NPM, PNPM = (["Installing dependencies", body] for body in ("Use npm.", "Use pnpm, not npm."))
CREATE, RESETS = {"action": "create"}, "test-data-odd"


@pytest.fixture
def upgraded(release, root):
    """Gives the library in which the release has curated some lessons, and its bodies in use."""

    def curated(*lessons, **settings):
        release.run("guess.py", root, json.dumps(lessons))
        library = Library(root, repo=root, fingerprint="fp", **settings)
        return library, bodies(library)

    return curated


def bodies(library):
    return {entry.body for entry in in_use(library)}


def entry_files(root):
    files = files_under(root / "fp").items()
    return {key: data for key, data in files if key.endswith(".md") and key[0] != "h"}


def test_guesses_come_back_once_and_can_be_undone(upgraded, root):
    library, before = upgraded(STAGING, PRODUCTION, RESET, WARNING, PATH, PATH_AGAIN, NPM, PNPM)
    assert before == {PRODUCTION[1], RESET[1], PATH[1], PNPM[1]}
    files, planned = entry_files(root), library.tidy(dry_run=True)
    changes = library.tidy().changes
    assert list(map(str, changes)) == list(map(str, planned.changes))
    assert bodies(library) == before | {STAGING[1], WARNING[1]}
    for earlier, later in ((STAGING, PRODUCTION), (RESET, WARNING)):
        names = library.brief(earlier[0]).names
        assert list(map(library.read, names)) == [later[1], earlier[1]]
    read = Run(root, fingerprint="fp").task("", agent="a").tools[1]
    assert PATH_AGAIN[1] in read(library.brief(PATH[0]).names[0])
    assert not library.tidy().changes
    for change in reversed(changes):
        library.undo(change.id)
    assert (library.tidy().changes, entry_files(root)) == ((), files)


@pytest.mark.parametrize(
    "lessons",
    [
        [RESET, [*WARNING, "model", {"action": "fold", "name": RESETS}]],
        [RESET, [*PATH, "model", {"action": "quarantine", "name": RESETS, "reason": "x"}, CREATE]],
        [[*STAGING, "pin"], [*PRODUCTION, "approve"]],
        [[*STAGING, "quarantine"], STAGING],
        [PATH, PATH_AGAIN, [PATH[0], "It is lib.", "model", {"action": "patch", "name": "tests-cannot-import-package", "find": "src", "replace": "lib"}]],  # noqa: E501
    ],
)  # fmt: skip
def test_what_a_model_or_a_person_decided_stands(upgraded, lessons):
    library, before = upgraded(*lessons)
    assert (library.tidy().changes, bodies(library)) == ((), before)


def test_a_lesson_that_waited_on_a_guess_goes_live(upgraded):
    library, before = upgraded([*STAGING, "pin"], PRODUCTION, [*NPM, "pin"], PNPM)
    library.tidy()
    assert bodies(library) == before | {PRODUCTION[1]}
    assert [entry.body for entry in library.awaiting()] == [PNPM[1]]


def test_what_was_merged_into_an_entry_that_is_now_quarantined_waits(upgraded):
    library, _ = upgraded(RESET, [*WARNING, "quarantine"])
    library.tidy()
    assert (bodies(library), [entry.body for entry in library.awaiting()]) == (set(), [WARNING[1]])


def test_what_comes_back_passes_the_screen_and_any_approval(upgraded):
    library, before = upgraded(RESET, WARNING, PATH, PATH_AGAIN, require_approval=True)
    library.tidy()
    assert bodies(library) == before
    assert {entry.body for entry in library.awaiting()} == {WARNING[1], PATH_AGAIN[1]}
