"""`Gate`, which reads a pull request from git and GitHub, applies the rules, and writes back."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

import attrs

from .._base import arguments
from .._base.disk import StrPath
from .._base.failures import FormatError, NotFoundError, describe
from .._base.git import commit_id
from .._base.markdown import code
from .._base.redaction import redact
from .._base.reporting import log
from . import ci, client, reading, rules
from .client import GitHub, GitHubError, RejectedError, UncertainError
from .proofs import is_blank
from .records import (
    Actor,
    PullRequest,
    Refusal,
    Rule,
    Settings,
    ShownLines,
    Snapshot,
    Status,
    Thread,
    Unmet,
)
from .review import Finding, Reply, Submission, as_thread, judge_thread, submission, threads_line
from .section import PRODUCTION, Line, read_verification, update_verification

Sink = Callable[[str], object]

_MAX_REVIEW = 65_536
_STATES = {"APPROVE": "APPROVED", "COMMENT": "COMMENTED", "REQUEST_CHANGES": "CHANGES_REQUESTED"}
"""For each verdict, the state in which GitHub lists the review."""
_MISPLACED = re.compile(r"(?i)\b(diff|hunk|line|path|position)\b")
_TO_RESOLVE = "to resolve threads, a token needs `contents: write` and `pull-requests: write`"
_SIGNED = "<!-- swarmscribe: production check -->"


@attrs.frozen(kw_only=True)
class Resolution:
    """What `Gate.resolve_threads` did with one open thread. Its `str()` is a line to print.

    Attributes:
        url: The thread's address.
        resolved: Whether the thread was resolved or, in a dry run, would have been.
        why: The reason why it was resolved or left open.
        refused: Whether the thread was accepted, but the request to resolve it failed.
    """

    url: str
    resolved: bool
    why: str
    refused: bool = False

    def __str__(self) -> str:
        return f"{'resolved' if self.resolved else 'left open'} {self.url} — {self.why}"


class Gate:
    """Checks one pull request against the merge rules, and records the steps of its review.

    It never merges. The constructor calls neither git nor GitHub. Every method calls GitHub, so
    each can raise `GitHubError`, or `MissingExtraError` without the extra `github`.

    Args:
        number: The pull request's number.
        repo: A folder of a clone of the repository. The clone must not be shallow.
        github: The connection to GitHub. Without one, the repository is `$GITHUB_REPOSITORY`, or
            else that of the remote. The first call then raises `GitError` if there is no such
            remote, and `ValueError` if the remote is not on GitHub.
        settings: The repository's folders, roles and checks.
        remote: The git remote from which to fetch commits that the clone lacks. With None, nothing
            is fetched.
        requirements: Your own rules for an open pull request. Each is a function that takes the
            head commit's SHA and returns an `Unmet` for each problem that it finds.

    Raises:
        TypeError: `number` is not an integer.
        ValueError: `number` is negative.
    """

    def __init__(
        self,
        number: int,
        *,
        repo: StrPath = ".",
        github: GitHub | None = None,
        settings: Settings | None = None,
        remote: str | None = "origin",
        requirements: Iterable[Callable[[str], Iterable[Unmet]]] = (),
    ) -> None:
        self._number, self._repo = arguments.count("number", number), Path(repo).absolute()
        self._given, self._settings = github, settings or Settings()
        self._remote, self._requirements = remote, tuple(requirements)

    def status(self, *, reviewer_done: bool = False) -> Status:
        """Check every rule, and change nothing on GitHub.

        Args:
            reviewer_done: Whether the reviewer has reported that its work is complete. GitHub does
                not record this, and a round of review does not end without it.

        Returns:
            The rules that are unmet, and who acts next.

        Raises:
            GitHubError: The pull request cannot be read. If GitHub leaves out only a part of it,
                that is reported as an unmet `Rule.DATA` instead.
        """
        return self._judge(self._snapshot(), reviewer_done)

    def resolve_threads(self, *, dry_run: bool = False) -> list[Resolution]:
        """Resolve each open review thread that `judge_thread` finds accepted.

        If GitHub refuses to resolve one thread, the others are still tried.

        Args:
            dry_run: Only report what would be resolved.

        Returns:
            One result for each thread that was open.

        Raises:
            GitHubError: The list of threads cannot be read in full. Nothing is resolved then.
        """
        gaps: list[str] = []
        threads = self._reader.threads(gaps)
        if gaps:
            raise GitHubError(gaps[0])
        return [self._resolution(thread, dry_run) for thread in threads if not thread.resolved]

    def reply(self, thread: str, reply: Reply) -> None:
        """Answer a review thread as the reviewer, unless its newest comment is already that answer.

        Args:
            thread: The thread's id or URL.
            reply: The answer.

        Raises:
            NotFoundError: The pull request has no such thread.
            Refusal: `Roles.reviewer` is set, and the thread was opened neither by the reviewer nor
                by a bot that has no role.
        """
        roles = self._settings.roles
        every = self._reader.threads([])
        if (found := next((t for t in every if thread in (t.id, t.url)), None)) is None:
            raise NotFoundError(f"#{self._number} has no thread {thread!r:.120}")
        opener = found._opener
        if roles.reviewer and not (roles._is_reviewer(opener) or roles._is_outside_bot(opener)):
            why = "the reviewer answers only its own threads and outside bots'"
            raise Refusal([Unmet(Rule.THREADS, Actor.PERSON, why)])
        if found._reply != str(reply):
            self._github._mutate(client.REPLY, id=found.id, body=str(reply))

    def review(
        self,
        reviewed: str,
        *,
        findings: Iterable[Finding] = (),
        summary: str = "",
        dry_run: bool = False,
    ) -> Submission:
        """Submit the review of this round, with the `Verdict` that the rules choose.

        If the same review is already this account's latest, it is not submitted again.

        Args:
            reviewed: The commit that the reviewer read. The head must hold the same change.
            findings: The reviewer's comments on lines of the code.
            summary: Text for the end of the review's body.
            dry_run: Build the review, but do not submit it.

        Returns:
            The review that was submitted or, in a dry run, would have been.

        Raises:
            Refusal: The pull request is not open, git lacks its commits, or its change differs from
                the one that was reviewed. It is also raised if the verdict would be an approval
                that has to wait, as for CI.
            FormatError: The review is longer than GitHub allows, or the Verification section cannot
                be read.
            GitError: `reviewed` is not a full SHA, and the clone has no such revision.
        """
        if not re.fullmatch("[0-9a-f]{40,64}", reviewed):
            reviewed = commit_id(self._repo, reviewed)
        snapshot = self._snapshot(reviewed)
        pull = _in_state(snapshot.pull, "OPEN")
        if pull.head not in snapshot.commits:
            raise Refusal(Unmet(Rule.DATA, Actor.PERSON, gap) for gap in pull.gaps)
        faults, awaited = rules.for_review(snapshot, self._settings)
        given = list(findings)
        shown = reading.shown_lines(self._repo, pull.base, pull.head) if given else {}
        build = partial(
            submission, snapshot, self._settings, reviewed, given, summary, faults, awaited
        )
        built, all_in_body = build(shown), build({})
        if dry_run:
            return built
        if all_in_body != built and self._is_submitted(all_in_body):
            return all_in_body
        try:
            self._submit(pull, built, shown)
        except RejectedError as error:
            # GitHub's hunks may differ from our own, and it shows no diff for a huge file.
            if all_in_body == built or not _MISPLACED.search(str(error)):
                raise
            self._submit(pull, built := all_in_body, {})
        return built

    def update(self, line: Line) -> None:
        """Set one line of the Verification section in the pull request's body.

        Args:
            line: The new line. It replaces the line with the same label, if there is one.

        Raises:
            FormatError: `update_verification` cannot set the line in this body.
            GitHubError: GitHub refused the edit, or the line was not in the body afterwards.
        """
        pull = self._reader.basics()
        if (body := update_verification(pull.body, line)) != pull.body:
            with suppress(UncertainError):
                self._github._mutate(client.SET_BODY, id=pull.id, body=body)
            if read_verification(self._reader.basics().body).get(line.label) != line:
                raise GitHubError(f"the {line.label} line did not stay in the body: try again")

    def refresh(self, resolutions: Iterable[Resolution] = ()) -> None:
        """Set the CI and Threads lines of the Verification section from what GitHub says now.

        Args:
            resolutions: Results of `Gate.resolve_threads`, to be listed under the Threads line.

        Raises:
            FormatError: `update_verification` cannot set the lines in this body.
            GitHubError: The pull request cannot be read in full, or the edit failed.
        """
        pull = self._reader.whole()
        if pull.gaps:
            raise GitHubError(pull.gaps[0])
        self.update(ci.line(pull, self._settings))
        self.update(threads_line(pull.threads, [str(result) for result in resolutions]))

    def recheck(self) -> Line:
        """Note that the tester checked the change again after a rebase or merge left it the same.

        The tester calls this after a smoke check of the new head. The note lets the earlier proofs
        count for that head. No command is run here.

        Returns:
            The tester's E2E line, with the note as its last detail.

        Raises:
            Refusal: A proof is missing, the change is no longer the one that was proved, or CI is
                not green.
            FormatError: The Verification section cannot be read or updated.
        """
        self.update(line := rules.rechecked(self._snapshot(), self._settings))
        return line

    def ready(
        self,
        key: str,
        *,
        reviewer_done: bool = False,
        post: bool = False,
        sink: Sink | None = None,
        queue: Sink | None = None,
    ) -> str:
        """Resolve the accepted threads and, if every rule is met, announce that a person may merge.

        The announcement is the READY message. It goes to a comment first, then to `sink`, and last
        to `queue`.

        Args:
            key: The issue's id in your tracker, such as `SHOP-17`.
            reviewer_done: Whether the reviewer has reported that its work is complete.
            post: Post the message as a comment, unless this account has already posted it.
            sink: A function that stores the message durably. Its errors are passed on to you.
            queue: A function that delivers the message and is allowed to fail. Its errors are only
                logged, so it needs `post` or `sink` as well.

        Returns:
            The READY message, which names the head, the approved commit and the issue, and repeats
            the lines of the Verification section.

        Raises:
            Refusal: A rule is unmet, or the pull request is not open.
            ValueError: `key` is not an issue's id, or `queue` is given without `post` or `sink`.
        """
        if not re.fullmatch(r"[\w#./-]{1,100}", key):
            raise ValueError(f"{key!r:.60} is not an issue's key, such as SHOP-17")
        if queue and not (post or sink):
            raise ValueError("a queue may lose a message: post it, or give a durable sink, too")
        refused = [result for result in self.resolve_threads() if result.refused]
        snapshot = self._snapshot()
        _in_state(snapshot.pull, "OPEN")
        status = self._judge(snapshot, reviewer_done)
        unmet = [*(Unmet(Rule.THREADS, Actor.MERGER, str(r)) for r in refused), *status.unmet]
        if unmet or status.approved_at is None:
            raise Refusal(unmet)
        message = rules.ready_message(snapshot, self._settings, status.approved_at, key)
        if arguments.flag("post", post):
            self._comment(snapshot.pull, message, message.partition("\n")[0])
        if sink:
            sink(message)
        try:
            if queue:
                queue(message)
        except Exception as error:
            log.warning("READY is recorded, but its queue did not take it: %s", describe(error))
        return message

    def production(
        self, *, surface: str, command: str, observed: str, link: str = "", sink: Sink | None = None
    ) -> Line:
        """Record that the merged change was checked in production.

        The record goes to a comment, then to `sink`, and last to the Production line of the body.
        If the body already has a valid Production line, nothing is done.

        Args:
            surface: Where the check ran. Staging or a local system does not count.
            command: The command that was run, or the id of its run. It is not run here.
            observed: What the check showed.
            link: A URL at which the run can be seen.
            sink: A function that stores the record durably. Its errors are passed on to you. A
                repeated call reaches it again only if the body was not updated the first time.

        Returns:
            The Production line that the body now has.

        Raises:
            Refusal: The pull request is not merged, the check did not run in production, or
                `observed` says that it failed or is pending.
            FormatError: `surface`, `command` or `observed` is blank, or the Verification section
                cannot be read or updated.
        """
        pull = _in_state(self._reader.basics(), "MERGED")
        recorded = read_verification(pull.body).get(PRODUCTION)
        if recorded and not any(rules.production(recorded, pull.merge_commit)):
            return recorded
        for name, value in (("surface", surface), ("command", command), ("observed", observed)):
            if is_blank(value):
                raise FormatError(f"{name} is blank")
        text = f"{surface} — ran {code(command)}, observed {observed}"
        line = Line(PRODUCTION, redact(f"{text}, at merge commit {pull.merge_commit}. {link}"))
        if unmet := list(rules.production(line, pull.merge_commit)):
            raise Refusal(unmet)
        self._comment(pull, f"{_SIGNED}\n{line}", _SIGNED)
        if sink:
            sink(f"#{pull.number} ({pull.url})\n\n{line}")
        self.update(line)  # Last, since this line makes a repeated call do nothing.
        return line

    @cached_property
    def _github(self) -> GitHub:
        url = client.configured_url()
        return self._given or GitHub(client.repository_of(self._repo, self._remote, url))

    @property
    def _reader(self) -> reading.PullReader:
        return reading.PullReader(self._github, self._number)

    def _snapshot(self, *also: str) -> Snapshot:
        pull = self._reader.whole()
        return reading.snapshot(self._repo, pull, also, self._settings, self._remote)

    def _judge(self, snapshot: Snapshot, reviewer_done: bool) -> Status:
        done = arguments.flag("reviewer_done", reviewer_done)
        status = rules.judge(snapshot, self._settings, reviewer_done=done)
        if snapshot.pull.head not in snapshot.commits:
            return status
        more = [unmet for require in self._requirements for unmet in require(status.head)]
        return attrs.evolve(status, unmet=(*status.unmet, *more))

    def _submit(self, pull: PullRequest, built: Submission, shown: ShownLines) -> None:
        if len(built.body) > _MAX_REVIEW:
            raise FormatError(
                f"the review's body has {len(built.body):,} characters, and GitHub takes "
                f"{_MAX_REVIEW:,}: shorten the summary or the findings outside the diff"
            )
        threads = [thread for f in built.findings if (thread := as_thread(f, shown))]
        fields = {"pullRequestId": pull.id, "commitOID": built.head, "event": built.event}
        self._once(
            lambda: self._is_submitted(built),
            client.REVIEW,
            input=fields | {"body": built.body, "threads": threads},
        )

    def _is_submitted(self, built: Submission) -> bool:
        own = [(r.state, r.body) for r in self._reader.reviews([]) if r.own and r.body]
        return own[-1:] == [(_STATES[built.event], built.body)]

    def _resolution(self, thread: Thread, dry_run: bool) -> Resolution:
        judged = judge_thread(thread, self._settings.roles)
        if judged.resolve and not dry_run and (problem := self._resolve(thread.id)):
            return Resolution(url=thread.url, resolved=False, why=problem, refused=True)
        return Resolution(url=thread.url, resolved=judged.resolve, why=judged.why)

    def _resolve(self, id: str) -> str:
        """Resolve one thread. Returns what went wrong, or an empty text on success."""
        problem = "GitHub took the request, and the thread is still open"
        try:
            try:
                self._github._mutate(client.RESOLVE, id=id)
            except UncertainError as error:
                problem = str(error)
            node = self._github._fetch(client.THREAD, [], id=id)
        except GitHubError as error:
            denied = isinstance(error, RejectedError) and client.is_denial(str(error))
            return f"{error}; {_TO_RESOLVE}" if denied else str(error)
        return "" if client.at(node, "isResolved") else problem

    def _comment(self, pull: PullRequest, body: str, start: str) -> None:
        """Post a comment, unless this account already has one that begins with `start`."""

        def is_in() -> bool:
            return any(comment.startswith(start) for comment in self._reader.own_comments())

        self._once(is_in, client.COMMENT, id=pull.id, body=body)

    def _once(self, is_in: Callable[[], bool], mutation: str, **variables: object) -> None:
        """Send a mutation unless `is_in` finds its effect. If no answer comes, look again."""
        try:
            if not is_in():
                self._github._mutate(mutation, **variables)
        except UncertainError:
            if not is_in():
                raise


def _in_state(pull: PullRequest, state: str) -> PullRequest:
    if pull.state != state:
        why = f"the pull request is {pull.state.lower()}, not {state.lower()}"
        raise Refusal([Unmet(Rule.OPEN, Actor.PERSON, why)])
    return pull
