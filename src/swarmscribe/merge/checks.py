"""What CI says of a commit. Pure functions."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self

from .._base.markdown import code
from .section import CI, Line
from .settings import Account
from .status import Actor, Rule, Unmet

Result = Literal["success", "skipped", "pending", "failed", "expected"]
"""A check is `expected` if it is required and has not started."""

_RESULTS: dict[str, Result] = {
    "SUCCESS": "success",
    "NEUTRAL": "skipped",
    "SKIPPED": "skipped",
    "PENDING": "pending",
    "EXPECTED": "pending",
}
_ACTIONS = "github-actions"


class Suite(NamedTuple):
    """One run of a workflow, or all that another App reports on a commit."""

    app: str = ""
    app_id: int | None = None
    workflow: str = ""
    workflow_id: str = ""
    event: str = ""
    run: int = 0
    id: int = 0
    status: str = "COMPLETED"
    conclusion: str | None = None

    @classmethod
    def from_graphql(cls, node: Mapping[str, Any]) -> Self:
        app, run = node["app"] or {}, node["workflowRun"] or {"workflow": {}}
        return cls(
            app.get("slug", ""),
            app.get("databaseId"),
            run["workflow"].get("name", ""),
            run["workflow"].get("id", ""),
            run.get("event", ""),
            run.get("databaseId") or 0,
            node.get("databaseId") or 0,
            node.get("status", "COMPLETED"),
            node.get("conclusion"),
        )

    @property
    def source(self) -> tuple[str, str, str]:
        """The App, workflow and event. A later run replaces an earlier one from the same source."""
        return self.app, self.workflow_id, self.event

    @property
    def key(self) -> tuple[object, ...]:
        return *self.source, self.run or -self.id

    @property
    def ended(self) -> bool:
        return self.status == "COMPLETED"


class Check(NamedTuple):
    name: str
    result: Result
    suite: Suite = Suite()
    """The run that holds the check. It is empty for a commit status."""
    order: tuple[int, str] = (0, "")
    cancelled: bool = False
    creator: Account | None = None
    """Who set a commit status."""

    @classmethod
    def from_graphql(cls, node: Mapping[str, Any]) -> Self:
        """Read a check run or a commit status. A result that we do not know counts as failed."""
        if node["__typename"] == "StatusContext":
            result, creator = _RESULTS.get(node["state"], "failed"), Account.of(node.get("creator"))
            return cls(node["context"], result, order=(0, node["createdAt"]), creator=creator)
        ended = node["status"] == "COMPLETED"
        return cls(
            node["name"],
            _RESULTS.get(node["conclusion"], "failed") if ended else "pending",
            Suite.from_graphql(node["checkSuite"]),
            (node["databaseId"] or 0, node["startedAt"] or ""),
            node["conclusion"] == "CANCELLED",
        )


class RequiredCheck(NamedTuple):
    name: str
    app_id: int | None = None
    """The App that must report it, if the rule names one."""


class Required(NamedTuple):
    """What the base branch requires of a commit."""

    checks: tuple[RequiredCheck, ...] = ()
    absent_workflows: tuple[str, ...] = ()
    """The required workflows that have no run yet."""
    unseen: tuple[str, ...] = ()
    """Why some of the rules could not be read."""


def current(
    checks: Iterable[Check], ignored: Sequence[str], suites: Iterable[Suite] = ()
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
) -> Result | None:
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
    passed = _RESULTS.get(suite.conclusion or "SUCCESS") is not None
    if passed or superseded or "failed" in results or not is_workflow:
        return None
    if suite.conclusion == "CANCELLED" and of_workflow and not own:
        return None  # It was dropped from the queue in favour of a run that did start.
    return "pending" if suite.conclusion == "ACTION_REQUIRED" else "failed"


def expected(
    checks: Sequence[Check], required: Required, ignored: Sequence[str], suites: Sequence[Suite]
) -> Iterator[Check]:
    """A placeholder for each required check or workflow that has not started."""
    apps = {s.app_id: s.app for s in (*suites, *(check.suite for check in checks)) if s.app_id}
    absent = [
        name
        for name, app_id in required.checks
        if not any(check.name == name and _may_be_from(check, app_id, apps) for check in checks)
    ]
    for name in dict.fromkeys([*absent, *required.absent_workflows]):
        if name not in ignored:
            yield Check(name, "expected")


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


def unmet(checks: Sequence[Check], head: str) -> list[Unmet]:
    def named(result: str) -> str:
        return ", ".join(sorted({code(check.name) for check in checks if check.result == result}))

    if failed := named("failed"):
        return [Unmet(Rule.CI, Actor.IMPLEMENTER, f"CI is red at {head[:7]}: {failed}")]
    reasons = []
    if pending := named("pending"):
        reasons.append(f"CI is still running: {pending}")
    if absent := named("expected"):
        reasons.append(f"required checks have not started at {head[:7]}: {absent}")
    if not reasons and not named("success"):
        reasons.append(f"no check has passed at {head[:7]}")
    return [Unmet(Rule.CI, Actor.GITHUB, why, waits=True) for why in reasons]


def line(checks: Sequence[Check], head: str) -> Line:
    runs: dict[str, list[Check]] = {}
    for check in checks:
        suite = check.suite
        name = f"{code(suite.workflow)} run {suite.run}" if suite.run else "Other checks"
        runs.setdefault(name, []).append(check)
    parts = []
    for name, jobs in runs.items():
        if len(results := {job.result for job in jobs}) == 1:
            parts.append(f"{name} — jobs {', '.join(job.name for job in jobs)} all {results.pop()}")
        else:
            parts.append(f"{name} — jobs {', '.join(f'{j.name} {j.result}' for j in jobs)}")
    return Line(CI, f"{'; '.join(parts) or 'no checks'} at {head[:7]}.")
