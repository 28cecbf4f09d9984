"""The pairs here are model-labelled."""

import pytest

from swarmscribe.curation.similarity import same_lesson

from ..support import TSC

WHEN = "installing dependencies fails"
LONG = """the worker count in the pipeline settings, since the registry mirror throttles connections
from shared runners during nightly jobs and retries pile up behind the proxy."""


@pytest.mark.parametrize(
    "repeat",
    [
        TSC,
        ("TSC exits 2 after dist is cleaned.", "delete  tsconfig.tsbuildinfo, then rebuild"),
        (TSC[0], "Delete `tsconfig.tsbuildinfo` and then rebuild the project."),
        (
            "tsc exits with 2 once dist was cleaned",
            "Remove the stale tsconfig.tsbuildinfo file and build again.",
        ),
        ("the build breaks after removing dist", TSC[1]),
        (TSC[0], "When tsc exits 2:\n1. Delete tsconfig.tsbuildinfo\n2. Rebuild"),
    ],
)
def test_a_rewording_is_the_same_lesson(repeat):
    assert same_lesson(*repeat, *TSC)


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
    assert not same_lesson(WHEN, other, WHEN, one)


@pytest.mark.parametrize("triggers", [("CI is red", "the VPN drops"), ("error E101", "error E102")])
def test_one_remedy_for_different_situations_is_two_lessons(triggers):
    assert not same_lesson(triggers[0], "Restart it.", triggers[1], "Restart it.")
