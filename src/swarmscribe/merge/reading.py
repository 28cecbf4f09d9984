"""Reading a pull request from GitHub and its commits from git, and noting what was unreadable."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs

from .._base import diffs
from .._base.disk import StrPath
from .._base.failures import FormatError, describe
from .._base.git import GitError, commit_id, git_bytes, merge_base, names
from . import client
from .client import GitHub, GitHubError, Query, RejectedError, at, is_denial
from .records import (
    Account,
    Check,
    CheckResult,
    Commit,
    PullRequest,
    Required,
    RequiredCheck,
    Review,
    Settings,
    ShownLines,
    Snapshot,
    Suite,
    Thread,
    shas_in,
)
from .section import CI, THREADS, read_verification

_ATTEMPTS = 3
_MUST_NOT_CHANGE = ("head", "state", "retargeted_at")
"""If one of these changes during a read, the parts that were read do not belong together."""
_RESULTS: dict[str, CheckResult] = {
    "SUCCESS": "success",
    "NEUTRAL": "skipped",
    "SKIPPED": "skipped",
    "PENDING": "pending",
    "EXPECTED": "pending",
}
_PARAMETERS = {"REQUIRED_STATUS_CHECKS": "requiredStatusChecks", "WORKFLOWS": "workflows"}
_LIST_CHANGES = ("diff-tree", "-r", "-z", "--name-only")
_MAX_NAMED = 60
"""The most commits to look up for the reviews, and again for the Verification section."""
_CONTEXT = 3
"""The unchanged lines that GitHub shows on each side of a change."""


@attrs.frozen
class PullReader:
    """Reads one pull request from GitHub. A method adds what it could not read to `gaps`."""

    github: GitHub
    number: int

    def whole(self) -> PullRequest:
        """The pull request with its threads, reviews and CI, all as of the same head."""
        pull = self.basics()
        for _ in range(_ATTEMPTS):
            gaps: list[str] = []
            found: dict[str, Any] = {"threads": self.threads(gaps), "reviews": self.reviews(gaps)}
            found["checks"] = tuple(map(parse_check, self._list(client.CHECKS, gaps, pull.head)))
            if pull.state == "OPEN":
                # After the checks, so that a run that starts or fails in between is still seen.
                found["suites"] = tuple(map(_suite, self._list(client.SUITES, gaps, pull.head)))
                found["required"] = self._required(pull.head)
            before, pull = pull, self.basics()
            if all(getattr(pull, key) == getattr(before, key) for key in _MUST_NOT_CHANGE):
                return attrs.evolve(pull, **found, gaps=(*gaps, *pull.gaps))
        return attrs.evolve(pull, gaps=("the head kept moving while the pull request was read",))

    def basics(self) -> PullRequest:
        """The pull request without its threads, reviews and CI."""
        errors: list[str] = []
        if (node := self.github._fetch(client.PULL, errors, number=self.number)) is None:
            why = "; ".join(errors) or "null"
            raise GitHubError(f"pull request #{self.number} cannot be read: {why}")
        events = list(filter(None, at(node, "timelineItems", "nodes") or ()))
        return PullRequest(
            **{key: node[key] for key in ("id", "number", "url", "state", "body", "mergeable")},
            draft=node["isDraft"],
            author=Account.of(node["author"]),
            head=node["headRefOid"],
            base=at(node, "baseRef", "target", "oid") or node["baseRefOid"],
            merge_commit=at(node, "mergeCommit", "oid"),
            base_force_pushed=any(e["__typename"] == "BaseRefForcePushedEvent" for e in events),
            retargeted_at=max((event.get("createdAt", "") for event in events), default=""),
            earlier_heads=tuple(filter(None, (at(e, "beforeCommit", "oid") for e in events))),
            gaps=tuple(f"GitHub gave part of the pull request: {error}" for error in errors),
        )

    def threads(self, gaps: list[str]) -> tuple[Thread, ...]:
        return tuple(map(Thread.from_graphql, self._list(client.THREADS, gaps)))

    def reviews(self, gaps: list[str]) -> tuple[Review, ...]:
        found = map(_review, self._list(client.REVIEWS, gaps))
        # GitHub orders reviews by when they were begun, but a draft may be submitted much later.
        return tuple(sorted(found, key=lambda review: review.submitted_at))

    def own_comments(self) -> list[str]:
        gaps: list[str] = []
        found = self._list(client.COMMENTS, gaps)
        if gaps:
            raise GitHubError(gaps[0])
        return [node["body"] for node in found if node["viewerDidAuthor"]]

    def _required(self, head: str) -> Required:
        """What the base branch requires. Rules that the token cannot see are only noted."""
        denied: list[str] = []
        unseen: list[str] = []
        checks = self._classic_protection(denied, unseen)
        rules = self._if_allowed(client.RULES, unseen)
        if checks is None and rules is None:
            # A branch without rules has an empty list of them, so nulls alone show nothing.
            unseen += denied or ["GitHub gave null for the branch's protection and for its rules"]
        by_rulesets = [
            RequiredCheck(check["context"], check["integrationId"])
            for check in _named_by(rules or [], "REQUIRED_STATUS_CHECKS", unseen)
        ]
        workflows = list(_named_by(rules or [], "WORKFLOWS", unseen))
        absent = self._not_started(head, workflows, unseen) if workflows else ()
        return Required((*(checks or ()), *by_rulesets), absent, tuple(unseen))

    def _classic_protection(
        self, denied: list[str], unseen: list[str]
    ) -> list[RequiredCheck] | None:
        """The checks that classic branch protection requires, or None if none is visible.

        Only an admin's token sees which App a check must come from.
        """
        errors: list[str] = []
        rule = self._if_allowed(client.PROTECTION, errors)
        if rule and not rule["requiresStatusChecks"]:
            return []
        checks = [
            RequiredCheck(check["context"], at(check, "app", "databaseId"))
            for check in at(rule, "requiredStatusChecks") or ()
        ]
        if not rule or errors:
            rule = self._if_allowed(client.PUBLIC_PROTECTION, unseen) or rule
        if not rule:
            for error in errors:
                (denied if is_denial(error) else unseen).append(error)
            return None
        return checks + [RequiredCheck(n) for n in rule["requiredStatusCheckContexts"] or () if n]

    def _not_started(self, head: str, workflows: list[Any], unseen: list[str]) -> tuple[str, ...]:
        """The paths of the required workflows that have no run at `head`."""
        errors: list[str] = []
        suites = self._if_allowed(client.WORKFLOW_FILES, errors, head)
        files = [suite["workflowRun"]["file"] for suite in suites or () if suite["workflowRun"]]
        own_id = at(self._if_allowed(client.REPOSITORY, errors), "databaseId")
        own_name = f"/{self.github._owner}/{self.github._name}".casefold()

        def is_run_of(workflow: dict[str, Any], file: dict[str, Any]) -> bool:
            # A local workflow may have the same path as one that the organisation requires.
            is_local = f"/{file['repositoryName']}".casefold().endswith(own_name)
            same_place = own_id is None or is_local == (workflow["repositoryId"] == own_id)
            return bool(same_place and file["path"] == workflow["path"])

        absent = [w["path"] for w in workflows if not any(is_run_of(w, f) for f in files if f)]
        if absent and (errors or None in files):
            unseen += errors or ["GitHub does not say which file a workflow run is of"]
            return ()
        return tuple(absent)

    def _list(self, query: Query, gaps: list[str], head: str = "") -> list[Any]:
        return self.github._fetch(query, gaps, number=self.number, oid=head) or []

    def _if_allowed(self, query: Query, errors: list[str], head: str = "") -> Any:
        """The answer to a query that GitHub may reject, in which case it is None."""
        try:
            return self.github._fetch(query, errors, number=self.number, oid=head)
        except RejectedError as error:
            errors.append(str(error))
            return None


def parse_check(node: Mapping[str, Any]) -> Check:
    """Read a check run or a commit status. A result that we do not know counts as failed."""
    if node["__typename"] == "StatusContext":
        result, creator = _RESULTS.get(node["state"], "failed"), Account.of(node.get("creator"))
        return Check(node["context"], result, order=(0, node["createdAt"]), creator=creator)
    return Check(
        node["name"],
        _RESULTS.get(node["conclusion"], "failed") if node["status"] == "COMPLETED" else "pending",
        _suite(node["checkSuite"]),
        order=(node["databaseId"] or 0, node["startedAt"] or ""),
        cancelled=node["conclusion"] == "CANCELLED",
    )


def _suite(node: Mapping[str, Any]) -> Suite:
    return Suite(
        app=at(node, "app", "slug") or "",
        app_id=at(node, "app", "databaseId"),
        workflow=at(node, "workflowRun", "workflow", "name") or "",
        workflow_id=at(node, "workflowRun", "workflow", "id") or "",
        event=at(node, "workflowRun", "event") or "",
        run=at(node, "workflowRun", "databaseId") or 0,
        id=node.get("databaseId") or 0,
        status=node.get("status", "COMPLETED"),
        conclusion=node.get("conclusion"),
    )


def _review(node: Mapping[str, Any]) -> Review:
    return Review(
        author=Account.of(node["author"]),
        state=node["state"],
        commit=at(node, "commit", "oid"),
        body=node["body"],
        can_push=node["authorCanPushToRepository"],
        url=node["url"],
        own=node["viewerDidAuthor"],
        submitted_at=node["submittedAt"] or "",
    )


def _named_by(
    rules: list[dict[str, Any]], kind: str, unseen: list[str]
) -> Iterator[dict[str, Any]]:
    """The checks or the workflows that the rules of one kind name."""
    for rule in rules:
        if rule["type"] == kind:
            if (items := at(rule, "parameters", _PARAMETERS[kind])) is None:
                unseen.append(f"GitHub gave a {kind} rule without its parameters")
            yield from items or ()


# What git knows of a pull request's commits.


def snapshot(
    repo: Path, pull: PullRequest, also: Iterable[str], settings: Settings, remote: str | None
) -> Snapshot:
    """Add what git knows of the commits that an open pull request names, and of those in `also`.

    A named commit that git lacks is left out. A missing head or base is noted in `gaps`.
    """
    if pull.state != "OPEN":
        return Snapshot(pull=pull)
    named = _named_commits(pull, also)
    try:
        for sha in (pull.base, *named, *pull.earlier_heads[-5:]):
            _fetch(repo, sha, remote)
        head_fork = merge_base(repo, pull.head, pull.base)
        files = tuple(_differing(repo, head_fork, pull.head))
        skills = diffs.skill_folders(repo, (head_fork, pull.head))
        listing = ("ls-tree", "--full-tree", "--name-only", pull.head, "--")
        has_handoff = bool(git_bytes(repo, *listing, settings.handoff_folder.rstrip("/")))
        commits = {pull.head: _commit(repo, pull.head, pull, head_fork, settings)}
    except GitError as error:
        return Snapshot(pull=attrs.evolve(pull, gaps=(*pull.gaps, describe(error))))
    for sha in named[1:]:
        with suppress(GitError):
            commits[sha] = _commit(repo, sha, pull, head_fork, settings)
    return Snapshot(pull=pull, commits=commits, files=files, skills=skills, has_handoff=has_handoff)


def diff_fingerprint(
    repo: StrPath, base: str, head: str, *, settings: Settings | None = None
) -> str:
    """Hash what a branch changes, so that the change can be recognised after a rebase or merge.

    The hash covers each file's removed and added lines, from the merge base to `head`. White space,
    file modes, renames and binary content count. Context lines, line numbers, git's configuration,
    the handoff folder and the learnings folder do not.

    Args:
        repo: A folder of the clone.
        base: The branch or commit that the change is to be merged into.
        head: The branch or commit that holds the change.
        settings: The settings that name the two folders to leave out.

    Returns:
        The SHA-256 hash, in hexadecimal.

    Raises:
        GitError: A revision is unknown, or the clone has no common ancestor of the two.
    """
    folder = Path(repo)
    head = commit_id(folder, head)
    fork, hashed = merge_base(folder, base, head), hashlib.sha256()
    for old, new, hunks in diffs.between(folder, fork, head, (settings or Settings())._folders):
        modes = old.mode + new.mode if old.mode != new.mode else ""
        parts = [os.fsencode(text) for text in (old.path, new.path, modes)]
        if hunks is None:
            parts += [f"{old.id}..{new.id}".encode()] * (old.id != new.id)
        else:
            before, after = old.lines(), new.lines()
            parts.append(b"".join(_block(before, hunk.removed, hunk.added) for hunk in hunks))
            parts.append(b"".join(_block(after, hunk.added, hunk.removed) for hunk in hunks))
        hashed.update(b"".join(b"%d:%b" % (len(part), part) for part in parts) + b"\n")
    return hashed.hexdigest()


def shown_lines(repo: Path, base: str, head: str) -> ShownLines:
    """The lines of each file that GitHub's diff shows, as one range for each hunk.

    A deleted, binary or merely renamed file shows none. Hunks whose context lines touch are joined.
    """
    shown: dict[str, list[range]] = {}
    for _, new, hunks in diffs.between(repo, merge_base(repo, base, head), head, ()):
        spans, length = shown.setdefault(new.path, []), len(new.lines())
        for hunk in hunks or ():
            start = max(hunk.added.start - _CONTEXT, 0) + 1
            if spans and start <= spans[-1].stop:
                start = spans.pop().start
            spans.append(range(start, min(hunk.added.stop + _CONTEXT, length) + 1))
    return shown


def touched_since(repo: Path, sha: str, head: str) -> tuple[str, ...] | None:
    """The files that the commits after `sha` touch, or None if it is not an ancestor of `head`.

    Each commit is compared with its parent, so that a change and its revert both count.
    """
    sha = commit_id(repo, sha)
    if merge_base(repo, sha, head) != sha:
        return None
    pairs = git_bytes(repo, "rev-list", "--parents", f"{sha}..{head}").splitlines()
    first_parents = b"".join(b" ".join(line.split()[:2]) + b"\n" for line in pairs)
    options = "--stdin", "--root", "--no-commit-id", "--ignore-submodules=none"
    listing = git_bytes(repo, *_LIST_CHANGES, *options, "--", ":(top)", given=first_parents)
    return tuple(sorted(set(names(listing))))


def _named_commits(pull: PullRequest, also: Iterable[str]) -> list[str]:
    """The head, and then the commits that `also`, the reviews and the Verification section name."""
    # Reviews come first: they give whole SHAs, which can be fetched even after a force push.
    reviewed = dict.fromkeys(review.commit for review in reversed(pull.reviews) if review.commit)
    named = [*also, *reviewed][:_MAX_NAMED]
    with suppress(FormatError):
        lines = read_verification(pull.body).values()
        text = " ".join(str(line) for line in lines if line.label not in (CI, THREADS))
        named += list(dict.fromkeys(shas_in(text)))[:_MAX_NAMED]
    return list(dict.fromkeys([pull.head, *named]))


def _fetch(repo: Path, sha: str, remote: str | None) -> None:
    """Fetch a commit that the clone lacks, without changing any branch, tag or file."""
    try:
        commit_id(repo, sha)
    except GitError:
        if remote and len(sha) >= 40:
            options = "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"
            with suppress(GitError):
                git_bytes(repo, "fetch", *options, "--end-of-options", remote, sha)


def _commit(repo: Path, name: str, pull: PullRequest, head_fork: str, settings: Settings) -> Commit:
    if not (sha := commit_id(repo, name)).startswith(name):
        raise GitError(f"{name} is the name of a branch or a tag")
    fork = merge_base(repo, sha, pull.base)
    differing = _differing(repo, sha, pull.head) if fork == head_fork else []
    return Commit(
        sha,
        diff_fingerprint(repo, pull.base, sha, settings=settings),
        touched_since(repo, sha, pull.head),
        in_base=fork == sha,
        edited=not all(path.startswith(settings._folders) for path in differing),
    )


def _differing(repo: Path, old: str, new: str) -> list[str]:
    return names(git_bytes(repo, *_LIST_CHANGES, old, new, "--", ":(top)"))


def _block(lines: list[bytes], span: range, other: range) -> bytes:
    """The lines of one side of a hunk, with trailing blank lines moved to the front.

    In a block that is only added or only removed, the surrounding code decides at which end the
    diff puts the blank lines. Moving them keeps the fingerprint independent of that code.
    """
    block = lines[span.start : span.stop]
    end = len(block)
    while not other and end and not block[end - 1].strip():
        end -= 1
    return b"".join(block[end:] + block[:end])
