"""The CI rule: which checks of the head still count, and whether they are green. Pure functions."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from .._base.markdown import code
from .._base.text import shorten
from .records import (
    Actor,
    Check,
    CheckResult,
    PullRequest,
    RequiredCheck,
    Rule,
    Settings,
    Suite,
    Unmet,
)
from .section import CI, Line

_ACTIONS = "github-actions"
_PASSED = (None, "SUCCESS", "NEUTRAL", "SKIPPED")


def unmet(pull: PullRequest, settings: Settings) -> Iterator[Unmet]:
    checks, head = _standing(pull, settings), pull.head[:7]

    def named(result: CheckResult) -> str:
        return ", ".join(sorted({code(check.name) for check in checks if check.result == result}))

    def waiting(why: str) -> Unmet:
        return Unmet(Rule.CI, Actor.GITHUB, why, waits=True)

    if failed := named("failed"):
        yield Unmet(Rule.CI, Actor.IMPLEMENTER, f"CI is red at {head}: {failed}")
    else:
        if pending := named("pending"):
            yield waiting(f"CI is still running: {pending}")
        if absent := named("expected"):
            yield waiting(f"required checks have not started at {head}: {absent}")
        if not (pending or absent or named("success")):
            yield waiting(f"no check has passed at {head}")
    if pull.required.unseen and not settings.required_checks:
        why = (
            "this token cannot see which checks the base branch requires, so name them with "
            f"--required-check or `required_checks`: {shorten(pull.required.unseen[0], 200)}"
        )
        yield Unmet(Rule.DATA, Actor.PERSON, why, waits=True)


def line(pull: PullRequest, settings: Settings) -> Line:
    """The CI line of the Verification section."""
    runs: dict[str, list[Check]] = {}
    for check in _standing(pull, settings):
        suite = check.suite
        name = f"{code(suite.workflow)} run {suite.run}" if suite.run else "Other checks"
        runs.setdefault(name, []).append(check)
    parts = []
    for name, jobs in runs.items():
        if len(results := {job.result for job in jobs}) == 1:
            parts.append(f"{name} — jobs {', '.join(job.name for job in jobs)} all {results.pop()}")
        else:
            parts.append(f"{name} — jobs {', '.join(f'{j.name} {j.result}' for j in jobs)}")
    return Line(CI, f"{'; '.join(parts) or 'no checks'} at {pull.head[:7]}.")


def _standing(pull: PullRequest, settings: Settings) -> list[Check]:
    """The checks that count, and a placeholder for each required one that has not started."""
    checks = _current(pull.checks, settings.ignore_checks, pull.suites)
    apps = {s.app_id: s.app for s in (*pull.suites, *(c.suite for c in checks)) if s.app_id}
    absent = [
        name
        for name, app_id in (*pull.required.checks, *map(RequiredCheck, settings.required_checks))
        if not any(check.name == name and _may_be_from(check, app_id, apps) for check in checks)
    ]
    names = dict.fromkeys([*absent, *pull.required.absent_workflows])
    return checks + [Check(n, "expected") for n in names if n not in settings.ignore_checks]


def _current(
    checks: Iterable[Check], ignored: Sequence[str], suites: Iterable[Suite]
) -> list[Check]:
    """The checks that still count, plus one for each run whose jobs do not show its state.

    A run creates its jobs as it goes. So a job's result counts until the job is run again, or until
    a later run of its workflow has run to its end.
    """
    jobs = sorted(checks, key=lambda check: (check.suite.run, check.order))
    every = {suite.key: suite for suite in (*(job.suite for job in jobs), *suites)}
    newest = {job.suite.source: job.suite.run for job in jobs}
    started = (every[job.suite.key] for job in jobs)
    settled = {s.source: s.run for s in started if s.ended and s.conclusion != "CANCELLED"}
    latest = {
        (job.suite.source, job.name): job
        for job in jobs
        if job.suite.run >= settled.get(job.suite.source, 0)
        # A new run often cancels the one before it, which says nothing of the code.
        and not (job.cancelled and job.suite.run < newest[job.suite.source])
    }
    runs = [
        Check(suite.workflow or suite.app or "a check suite", result, suite)
        for suite in every.values()
        if suite.run >= settled.get(suite.source, 0)
        and (result := _beyond_its_jobs(suite, jobs, every.values(), ignored))
    ]
    return [check for check in (*latest.values(), *runs) if check.name not in ignored]


def _beyond_its_jobs(
    suite: Suite, jobs: Sequence[Check], suites: Iterable[Suite], ignored: Sequence[str]
) -> CheckResult | None:
    """The result of a run that is pending or has failed, if none of its jobs shows that."""
    own = [job for job in jobs if job.suite.key == suite.key]
    results = {job.result for job in own}
    is_workflow = bool(suite.workflow_id) or suite.app == _ACTIONS
    of_workflow = {job.name for job in jobs if job.suite.source[:2] == suite.source[:2]}
    if "pending" in results:
        # The pending job already shows it. If that job is the gate's own, which is ignored,
        # waiting for the run would never end.
        return None
    if suite.workflow_id and not own and of_workflow and of_workflow <= set(ignored):
        return None  # It is another run of a workflow that holds only ignored jobs.
    if not suite.ended:
        # GitHub queues a suite for every installed App, and many never report anything.
        return "pending" if is_workflow or own or suite.status != "QUEUED" else None
    superseded = any(other.source == suite.source and other.run > suite.run for other in suites)
    if suite.conclusion in _PASSED or superseded or "failed" in results or not is_workflow:
        return None
    if suite.conclusion == "CANCELLED" and of_workflow and not own:
        return None  # It was dropped from the queue in favour of a run that did start.
    return "pending" if suite.conclusion == "ACTION_REQUIRED" else "failed"


def _may_be_from(check: Check, app_id: int | None, apps: Mapping[int, str]) -> bool:
    """Whether the check could have come from the App that a rule names.

    This is not always certain. GitHub hides a private App, and for a commit status it gives only a
    login.
    """
    if app_id is None or app_id < 0:  # Classic protection writes "any App" as -1.
        return True
    if check.creator is None:
        return check.suite.app_id in (None, app_id)
    if app_id in apps:
        return check.creator == ("Bot", apps[app_id])
    return check.creator.kind == "Bot" and check.creator.login not in apps.values()
