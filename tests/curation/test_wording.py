"""The pairs here are model-labelled."""

import pytest
from hypothesis import given, strategies as st

from ..strategies import in_any_case, nouns
from ..support import TSC
from .test_lessons import repeats

WHEN = "installing dependencies fails"
LONG = """the worker count in the pipeline settings, since the registry mirror throttles connections
from shared runners during nightly jobs and retries pile up behind the proxy."""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (TSC, TSC),
        (TSC, ("TSC exits 2 after dist is cleaned.", "delete  tsconfig.tsbuildinfo, then rebuild")),
        (TSC, (TSC[0], "Delete `tsconfig.tsbuildinfo` and then rebuild the project.")),
        (
            TSC,
            (
                "tsc exits with 2 once dist was cleaned",
                "Remove the stale tsconfig.tsbuildinfo file and build again.",
            ),
        ),
        (TSC, ("the build breaks after removing dist", TSC[1])),
        (TSC, (TSC[0], "When tsc exits 2:\n1. Delete tsconfig.tsbuildinfo\n2. Rebuild")),
        (
            ("A private module gives 404", "Run `go env -w GOPRIVATE=git.example.com`."),
            ("Company modules cannot be fetched", "Set GOPRIVATE=git.example.com."),
        ),
        (
            (
                "Writes hang during an index migration",
                "Use CREATE INDEX CONCURRENTLY, which takes no lock.",
            ),
            ("The linter rejects my index", "I changed it to `CREATE INDEX CONCURRENTLY`."),
        ),
    ],
)
def test_a_rewording_is_a_repeat(old, new):
    assert repeats(new, old)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (
            "Use yarn to install the packages of the web app.",
            "Use pnpm to install the packages of the web app.",
        ),
        ("Run npm install with --force.", "Run npm install with --legacy-peer-deps."),
        ("Pin node to version 18 in the workflow.", "Pin node to version 20 in the workflow."),
        ("Delete the lock file and install.", "Never delete the lock file and install."),
        ("Migrate the schema before seeding.", "Seed before migrating the schema."),
        (
            "Clear the cache.",
            "Clear the cache, log in to the private registry, and renew the certificate.",
        ),
        ("Clear the cache and install again.", "Clear the cache and install again with --offline."),
        ("Log in to the registry.", "Free some disk space."),
        ("Drop the table and migrate.", "Back up the table, drop the table and migrate."),
        ("Run `git push --force` on the branch.", "Run `git push` on the branch."),
        ("Pin numpy<2 in requirements.", "Pin numpy>=2 in requirements."),
        ("Replace moment with dayjs in the tests.", "In tests, replace dayjs with moment."),
        ("Copy staging over production.", "Copy production over staging."),
        ("Drain the queue, then restart the worker.", "Restart a worker, then drain its queue."),
        ("Set retries to 3 and timeout to 10.", "Set the retries to 10 and timeout to 3."),
        ("Use git branch -d to delete it.", "Use git branch -D to delete it."),
        (f"Increase {LONG}", f"Reduce {LONG}"),
        ("删除缓存目录然后重新构建整个项目", "不要删除缓存目录然后重新构建整个项目"),
    ],
)
def test_lessons_that_differ_stay_apart_under_one_trigger(one, other):
    assert not repeats((WHEN, other), (WHEN, one))


_things = st.lists(nouns, min_size=3, max_size=12, unique=True)
_steps = _things.map(lambda things: "Check the " + " ".join(things))
_numbers = st.lists(st.integers(0, 9999), min_size=2, max_size=2, unique=True)


def apart(one, other):
    """Under one trigger, and whichever of the two came first."""
    return not (repeats((WHEN, one), (WHEN, other)) or repeats((WHEN, other), (WHEN, one)))


@given(
    _things,
    st.sampled_from(["Delete", "Remove", "Wipe", "Always clear", "Simply erase"]),
    st.sampled_from(["", "s"]),
    st.sampled_from([" ", "  ", "\n"]),
    in_any_case(WHEN),
)
def test_synonyms_filler_inflection_case_and_spacing_make_no_new_lesson(
    things, verb, plural, gap, trigger
):
    reworded = gap.join([verb, *(thing + plural for thing in things)])
    assert repeats((trigger, reworded), (WHEN, f"Delete the {' '.join(things)}."))


@given(_steps, st.sampled_from(["Never", "Do not", "Don't"]))
def test_a_negation_keeps_lessons_apart_however_much_they_share(step, negation):
    assert apart(step, f"{negation} {step.lower()}")


@given(_steps, nouns, st.sampled_from(["--{}", "-{:.1}", "`--no-{}`"]))
def test_a_flag_keeps_lessons_apart_however_much_they_share(step, word, flag):
    assert apart(step, f"{step} with {flag.format(word)}")


@given(_steps, _numbers, st.sampled_from(["version {}", "src/v{}/app.py", "numpy<{}"]))
def test_another_number_or_path_keeps_lessons_apart_however_much_they_share(step, numbers, form):
    assert apart(*(f"{step} for {form.format(number)}" for number in numbers))


@given(_things, st.sampled_from([("Increase", "Reduce"), ("Enable", "Disable"), ("Start", "Stop")]))
def test_an_opposite_keeps_lessons_apart_however_much_they_share(things, verbs):
    assert apart(*(f"{verb} the {' '.join(things)} and {LONG}" for verb in verbs))


@given(_things, st.sampled_from(["before", "after", "into", "over", "then"]))
def test_a_swapped_order_keeps_lessons_apart_however_much_they_share(things, link):
    one, other, rest = things[0], things[1], " ".join(things[2:])
    assert apart(f"Move {one} {link} {other} for {rest}", f"Move {other} {link} {one} for {rest}")


@given(_things, _numbers)
def test_one_remedy_for_different_situations_is_two_lessons(things, codes):
    for one, other in ([things[0], " ".join(things[1:])], [f"error E{code}" for code in codes]):
        assert not repeats((one, "Restart it."), (other, "Restart it."))
