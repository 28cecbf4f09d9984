"""Reading a pull request from GitHub, and noting whatever could not be read."""

from typing import Any

import attrs

from . import protection, queries
from .checks import Check, Suite
from .client import GitHub, GitHubError
from .paging import COMMIT, PULL, at, nodes
from .settings import Account
from .snapshot import PullRequest, Review
from .threads import Thread

_ATTEMPTS = 3
_STEADY = ("head", "state", "retargeted_at")
"""If one of these changes during a read, the parts that were read do not belong together."""


def whole(github: GitHub, number: int) -> PullRequest:
    pull = basics(github, number)
    for _ in range(_ATTEMPTS):
        gaps: list[str] = []
        found: dict[str, Any] = {
            "threads": threads(github, number, gaps),
            "reviews": reviews(github, number, gaps),
            "checks": _checks(github, pull.head, gaps),
        }
        if pull.state == "OPEN":
            # After the checks, so that a run that starts or fails in between is still seen.
            found["suites"] = _suites(github, pull.head, gaps)
            found["required"] = protection.read(github, number, pull.head)
        before, pull = pull, basics(github, number)
        if all(getattr(pull, key) == getattr(before, key) for key in _STEADY):
            return attrs.evolve(pull, **found, gaps=(*gaps, *pull.gaps))
    return attrs.evolve(pull, gaps=("the head kept moving while the pull request was read",))


def basics(github: GitHub, number: int) -> PullRequest:
    data, errors = github._query(queries.PULL, number=number)
    if (node := at(data, PULL)) is None:
        raise GitHubError(f"pull request #{number} cannot be read: {'; '.join(errors) or 'null'}")
    events = list(filter(None, at(node, ("timelineItems", "nodes")) or ()))
    return PullRequest(
        **{key: node[key] for key in ("id", "number", "url", "state", "body", "mergeable")},
        draft=node["isDraft"],
        author=Account.of(node["author"]),
        head=node["headRefOid"],
        base=at(node, ("baseRef", "target", "oid")) or node["baseRefOid"],
        merge_commit=at(node, ("mergeCommit", "oid")),
        base_force_pushed=any(e["__typename"] == "BaseRefForcePushedEvent" for e in events),
        retargeted_at=max((event.get("createdAt", "") for event in events), default=""),
        earlier_heads=tuple(filter(None, (at(e, ("beforeCommit", "oid")) for e in events))),
        gaps=tuple(f"GitHub gave part of the pull request: {error}" for error in errors),
    )


def threads(github: GitHub, number: int, gaps: list[str]) -> tuple[Thread, ...]:
    found = nodes(github, queries.THREADS, (*PULL, "reviewThreads"), gaps, number=number)
    return tuple(map(Thread.from_graphql, found or ()))


def reviews(github: GitHub, number: int, gaps: list[str]) -> tuple[Review, ...]:
    found = nodes(github, queries.REVIEWS, (*PULL, "reviews"), gaps, number=number)
    return tuple(
        Review(
            author=Account.of(node["author"]),
            state=node["state"],
            commit=at(node, ("commit", "oid")),
            body=node["body"],
            can_push=node["authorCanPushToRepository"],
            url=node["url"],
            own=node["viewerDidAuthor"],
            at=node["submittedAt"] or "",
        )
        # GitHub orders reviews by when they were begun, but a draft may be submitted much later.
        for node in sorted(found or (), key=lambda node: node["submittedAt"] or "")
    )


def own_comments(github: GitHub, number: int) -> list[str]:
    gaps: list[str] = []
    found = nodes(github, queries.COMMENTS, (*PULL, "comments"), gaps, number=number)
    if gaps:
        raise GitHubError(gaps[0])
    return [node["body"] for node in found or () if node["viewerDidAuthor"]]


def _checks(github: GitHub, head: str, gaps: list[str]) -> tuple[Check, ...]:
    path = (*COMMIT, "statusCheckRollup", "contexts")
    return tuple(map(Check.from_graphql, nodes(github, queries.CHECKS, path, gaps, oid=head) or ()))


def _suites(github: GitHub, head: str, gaps: list[str]) -> tuple[Suite, ...]:
    found = nodes(github, queries.SUITES, (*COMMIT, "checkSuites"), gaps, oid=head)
    return tuple(map(Suite.from_graphql, found or ()))
