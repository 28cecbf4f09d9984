"""Talking to GitHub's GraphQL API. Every query and mutation is here, and none of them merges."""

import os
import re
import subprocess
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from .._base.failures import SwarmscribeError, needing
from .._base.git import git, normalise_url
from .._base.redaction import MASK
from .._base.text import one_line

if TYPE_CHECKING:
    import httpx

_ATTEMPTS = 4
_FIRST_PAUSE = 0.5
_LIMIT_PAUSE = 60.0
"""Seconds to wait at first for a rate limit that does not say when it ends."""
_MUTATION_PAUSE = 1.0
"""Seconds between two mutations, as GitHub asks."""
_LIMITED = re.compile(r"(?i)rate.limit|abuse detection|submitted too quickly")
_DENIALS = ("FORBIDDEN", "INSUFFICIENT_SCOPES")
_DENIED = re.compile(rf"(?i)not accessible|permission|admin|scopes|{'|'.join(_DENIALS)}")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")

_TYPES = {
    "owner": "String!",
    "name": "String!",
    "number": "Int!",
    "oid": "GitObjectID!",
    "id": "ID!",
    "size": "Int!",
    "after": "String",
}
_REPOSITORY = "repository(owner: $owner, name: $name)"
_PULL = (_REPOSITORY, "pullRequest(number: $number)")
_BASE = (*_PULL, "baseRef")
_COMMIT = (_REPOSITORY, "object(oid: $oid)", "... on Commit")
_AUTHOR = "author { __typename login }"
_SUITE = """databaseId status conclusion app { slug databaseId }
    workflowRun { databaseId event workflow { id name } }"""
_CONTEXT = f"""__typename
    ... on StatusContext {{ context state createdAt creator {{ __typename login }} }}
    ... on CheckRun {{ name status conclusion databaseId startedAt checkSuite {{ {_SUITE} }} }}"""
_RULE = """type parameters {
    ... on RequiredStatusChecksParameters { requiredStatusChecks { context integrationId } }
    ... on WorkflowsParameters { workflows { path repositoryId } } }"""


class Query(NamedTuple):
    text: str
    path: tuple[str, ...]
    """The keys that lead through the answer to what was asked for."""


def _query(*steps: str) -> Query:
    """A query in which each step is nested in the one before. The last lists the wanted fields."""
    nested = " { ".join(steps) + " }" * (len(steps) - 1)
    declared = ", ".join(f"${name}: {_TYPES[name]}" for name in re.findall(r"\$(\w+)", nested))
    keys = (step.partition("(")[0] for step in steps[:-1] if not step.startswith("..."))
    return Query(f"query({declared}) {{ {nested} }}", tuple(keys))


def _paged(*steps: str) -> Query:
    """A query for one page of a list. The last two steps are the list, and its items' fields."""
    *outer, connection, fields = steps
    page = f"totalCount pageInfo {{ hasNextPage endCursor }} nodes {{ {fields} }}"
    return _query(*outer, f"{connection}(first: $size, after: $after)", page)


PULL = _query(
    *_PULL,
    f"""id number url state isDraft body mergeable headRefOid baseRefOid {_AUTHOR}
    baseRef {{ target {{ oid }} }} mergeCommit {{ oid }}
    timelineItems(last: 100, itemTypes: [
      BASE_REF_FORCE_PUSHED_EVENT, BASE_REF_CHANGED_EVENT, HEAD_REF_FORCE_PUSHED_EVENT
    ]) {{ nodes {{
      __typename
      ... on BaseRefChangedEvent {{ createdAt }}
      ... on HeadRefForcePushedEvent {{ beforeCommit {{ oid }} }}
    }} }}""",
)
THREADS = _paged(
    *_PULL,
    "reviewThreads",
    f"""id isResolved
    opener: comments(first: 1) {{ nodes {{ url {_AUTHOR} }} }}
    newest: comments(last: 1) {{ nodes {{ body state {_AUTHOR} }} }}""",
)
REVIEWS = _paged(
    *_PULL,
    "reviews",
    f"""url state body submittedAt commit {{ oid }}
    viewerDidAuthor authorCanPushToRepository {_AUTHOR}""",
)
COMMENTS = _paged(*_PULL, "comments", "url body viewerDidAuthor")
CHECKS = _paged(*_COMMIT, "statusCheckRollup", "contexts", _CONTEXT)
SUITES = _paged(*_COMMIT, "checkSuites", _SUITE)
THREAD = _query("node(id: $id)", "... on PullRequestReviewThread", "isResolved")
# A token may be denied any of the next five, and an old server may lack its fields. Each is a
# query of its own, so that the others still get an answer.
PROTECTION = _query(
    *_BASE,
    "branchProtectionRule",
    """requiresStatusChecks requiredStatusCheckContexts
    requiredStatusChecks { context app { databaseId } }""",
)
PUBLIC_PROTECTION = _query(*_BASE, "refUpdateRule", "requiredStatusCheckContexts")
RULES = _paged(*_BASE, "rules", _RULE)
WORKFLOW_FILES = _paged(*_COMMIT, "checkSuites", "workflowRun { file { path repositoryName } }")
REPOSITORY = _query(_REPOSITORY, "databaseId")

RESOLVE = """mutation($id: ID!) {
  resolveReviewThread(input: {threadId: $id}) { thread { isResolved } } }"""
REPLY = """mutation($id: ID!, $body: String!) {
  addPullRequestReviewThreadReply(input: {pullRequestReviewThreadId: $id, body: $body}) {
    comment { url } } }"""
REVIEW = """mutation($input: AddPullRequestReviewInput!) {
  addPullRequestReview(input: $input) { pullRequestReview { url } } }"""
COMMENT = """mutation($id: ID!, $body: String!) {
  addComment(input: {subjectId: $id, body: $body}) { commentEdge { node { url } } } }"""
SET_BODY = """mutation($id: ID!, $body: String!) {
  updatePullRequest(input: {pullRequestId: $id, body: $body}) { pullRequest { id } } }"""


class GitHubError(SwarmscribeError):
    """GitHub refused a request, gave only part of an answer, or could not be reached."""


class UncertainError(GitHubError):
    """A change that may or may not have been made."""


class RejectedError(GitHubError):
    """GitHub understood a request and would not carry it out, so sending it again cannot help."""


class _Payload(NamedTuple):
    data: dict[str, Any]
    errors: list[str]


class GitHub:
    """A connection to one repository on GitHub, for a `Gate` to use.

    It needs the extra `github`. The constructor sends no request. Requests that change something
    are sent at least a second apart, as GitHub asks.

    Args:
        repository: The repository, as `owner/name`.
        token: The access token. Without one, it comes from `$GH_TOKEN`, then `$GITHUB_TOKEN`, then
            the command `gh auth token`.
        url: The server, as a host name or as its web, REST or GraphQL address. Without one, it
            comes from `$GITHUB_GRAPHQL_URL`, then `$GITHUB_API_URL`, then `$GH_HOST`, and is
            otherwise github.com.
        page_size: How many items to ask for in one request, from 1 to 100.
        timeout: How many seconds to wait for the server in one request.
        max_wait: The longest wait for a rate limit to end, in seconds. During a longer limit, calls
            raise `GitHubError` and send nothing.

    Raises:
        ValueError: The repository is not `owner/name`, `page_size` is out of range, or the URL has
            no host, has a user name, or is not HTTPS. Only a loopback address may use HTTP.
    """

    def __init__(
        self,
        repository: str,
        *,
        token: str | None = None,
        url: str | None = None,
        page_size: int = 100,
        timeout: float = 30.0,
        max_wait: float = 120.0,
    ) -> None:
        if not re.fullmatch(r"[\w.-]+/[\w.-]+", repository):
            raise ValueError(f"the repository must be owner/name, not {repository!r:.80}")
        if not 1 <= page_size <= 100:
            raise ValueError(f"page_size must be from 1 to 100, not {page_size}")
        self._owner, self._name = repository.split("/")
        self._url = _endpoint(url or configured_url() or "github.com")
        self._token, self._page_size = token, page_size
        self._timeout, self._max_wait = timeout, max_wait
        self._client: httpx.Client | None = None
        self._next_request = self._next_change = float("-inf")  # By `time.monotonic`.

    def __repr__(self) -> str:
        return f"GitHub('{self._owner}/{self._name}', url={self._url!r})"

    def __del__(self) -> None:
        if client := getattr(self, "_client", None):
            client.close()

    def _fetch(self, query: Query, gaps: list[str], **variables: object) -> Any:
        """What the query asks for, or None if GitHub gives null in its place.

        A list is read to its last page. Whatever could not be read is added to `gaps`.
        """
        if "$after" in query.text:
            return self._all_pages(query, gaps, variables)
        data, errors = self._ask(query, variables)
        gaps += errors
        return at(data, *query.path)

    def _mutate(self, query: str, **variables: object) -> None:
        data, errors = self._send(query, variables, changes=True)
        if errors or None in data.values():
            raise RejectedError("; ".join(errors) or "GitHub gave no result")

    def _all_pages(
        self, query: Query, gaps: list[str], variables: dict[str, object]
    ) -> list[Any] | None:
        found: list[Any] = []
        cursors, after, what = set(), None, query.path[-1]
        while True:
            data, errors = self._ask(query, variables | {"size": self._page_size, "after": after})
            gaps += [f"GitHub gave part of the {what}: {error}" for error in errors]
            if (page := at(data, *query.path)) is None:
                # Null is normal for a commit's checks or a branch's rules. For a list of the pull
                # request itself, it means that data is missing.
                of_pull = query.path[:-1] == PULL.path
                if of_pull or after is not None or at(data, *query.path[:2]) is None:
                    gaps.append(f"GitHub gave no {what}")
                return found or None
            found += filter(None, page["nodes"] or ())
            after, has_more = page["pageInfo"]["endCursor"], page["pageInfo"]["hasNextPage"]
            if not has_more or after is None or after in cursors:
                if has_more or len(found) < page["totalCount"]:
                    gaps.append(f"GitHub gave {len(found)} of {page['totalCount']} {what}")
                return found
            cursors.add(after)

    def _ask(self, query: Query, variables: dict[str, object]) -> _Payload:
        """Send a query, with those of the variables that it declares."""
        every = variables | {"owner": self._owner, "name": self._name}
        declared = {name: value for name, value in every.items() if f"${name}:" in query.text}
        return self._send(query.text, declared, changes=False)

    def _send(self, query: str, variables: dict[str, object], *, changes: bool) -> _Payload:
        """Send a request until it is answered. A change that may have been made is not repeated."""
        with needing("github"):
            import httpx

        self._wait_for_turn(changes)
        problem = ""
        for attempt in range(_ATTEMPTS):
            pause, response = _FIRST_PAUSE * 2**attempt, None
            try:
                response = self._connected().post(
                    self._url, json={"query": query, "variables": variables}
                )
            except httpx.HTTPError as error:
                problem = self._clean(f"{self._url} did not answer: {error}")
            if changes:
                self._next_change = time.monotonic() + _MUTATION_PAUSE
            if response is not None:
                answer, limited = self._read(response)
                problem = f"GitHub answered {response.status_code}: {'; '.join(answer.errors)}"
                if limited and not (changes and _holds_a_value(answer.data)):
                    pause = _time_to_wait(response, default=_LIMIT_PAUSE * 2**attempt)
                    pause = max(pause, _MUTATION_PAUSE * changes)
                    if pause > self._max_wait or attempt == _ATTEMPTS - 1:
                        self._next_request = time.monotonic() + pause
                    if pause > self._max_wait:
                        raise GitHubError(f"{problem}; try again in {pause:.0f} s")
                elif response.status_code == 200 and answer.data:
                    if "retry-after" in response.headers:
                        self._next_request = time.monotonic() + _time_to_wait(response, default=0)
                    return answer
                elif response.status_code < 500:
                    raise RejectedError(problem)
                else:
                    response = None
            if response is None and changes:
                raise UncertainError(f"{problem}; it was not sent again, as it may have been done")
            if attempt < _ATTEMPTS - 1:
                time.sleep(pause)
        raise GitHubError(f"{problem} (after {_ATTEMPTS} attempts)")

    def _wait_for_turn(self, changes: bool) -> None:
        """Send nothing while a rate limit lasts, since GitHub may ban a client that does."""
        now = time.monotonic()
        if (pause := self._next_request - now) > max(self._max_wait, 0):
            raise GitHubError(f"GitHub's rate limit has not ended; try again in {pause:.0f} s")
        if changes:
            pause = max(pause, self._next_change - now)
        self._next_request = float("-inf")
        if pause > 0:
            time.sleep(pause)

    def _read(self, response: "httpx.Response") -> tuple[_Payload, bool]:
        """Parse a response, and say whether it reports a rate limit."""
        try:
            body = response.json()
            errors = body.get("errors") or [body] * ("message" in body)
            messages = [self._clean(_message(error)) for error in errors]
            answer = _Payload(dict(body.get("data") or {}), messages)
        except (ValueError, AttributeError, TypeError):
            errors, answer = [], _Payload({}, ["its answer is not JSON"])
        limited = any(error.get("type") in ("RATE_LIMIT", "RATE_LIMITED") for error in errors)
        # A limit may come with status 200, and with the part of the data that was ready.
        failed = bool(answer.errors) or not _holds_a_value(answer.data)
        if response.status_code in (200, 403, 429) and failed:
            spent = response.headers.get("x-ratelimit-remaining") == "0"
            limited |= response.status_code == 429 or "retry-after" in response.headers
            limited |= spent and not _holds_a_value(answer.data)
            limited |= any(map(_LIMITED.search, answer.errors))
        return answer, limited

    def _connected(self) -> "httpx.Client":
        import httpx

        if self._client is None:
            host = urlsplit(self._url).hostname or ""
            self._token = (self._token or _find_token(host.removeprefix("api."))).strip()
            if not re.fullmatch("[!-~]+", self._token):
                raise GitHubError("the token has characters that no token has")
            self._client = httpx.Client(
                headers={"Authorization": f"Bearer {self._token}", "User-Agent": "swarmscribe"},
                timeout=self._timeout,
                trust_env=host not in _LOOPBACK,
            )
        return self._client

    def _clean(self, text: str) -> str:
        return one_line(text.replace(self._token or "\0", MASK), 500)


def at(data: Any, *path: str) -> Any:
    """The value at `path` in an answer, or None if anything on the way is null."""
    for key in path:
        data = data.get(key) if data else None
    return data


def is_denial(message: str) -> bool:
    """Whether an error from GitHub says that the token lacks a permission."""
    return bool(_DENIED.search(message))


def configured_url() -> str | None:
    names = ("GITHUB_GRAPHQL_URL", "GITHUB_API_URL", "GH_HOST")
    return next(filter(None, map(os.environ.get, names)), None)


def repository_of(repo: Path, remote: str | None, url: str | None) -> str:
    """The repository's `owner/name`, from `$GITHUB_REPOSITORY` or the remote.

    A remote on a host other than github.com is refused unless the user has given a `url`, so that
    the token never goes to a server that the user did not choose.
    """
    if named := os.environ.get("GITHUB_REPOSITORY"):
        return named
    address = normalise_url(git(repo, "config", "--get", f"remote.{remote or 'origin'}.url"))
    if address is None:
        raise ValueError("the remote is not on GitHub: name the repository as owner/name")
    host, _, name = address.removeprefix("https://").removesuffix(".git").partition("/")
    if host != "github.com" and not url:
        raise ValueError(f"the remote is on {host}: if that is GitHub Enterprise, set GH_HOST")
    return name


def _endpoint(url: str) -> str:
    """The GraphQL address of a server that is given by its host, web address or REST address."""
    parts = urlsplit(url if "://" in url else f"https://{url}")
    host, path = parts.hostname or "", parts.path.rstrip("/")
    if parts.username or not host or (parts.scheme != "https" and host not in _LOOPBACK):
        raise ValueError("the GitHub URL must be https, with a host and no user name")
    if path.endswith("/graphql"):
        return f"{parts.scheme}://{parts.netloc}{path}"
    if host.removeprefix("api.") == "github.com" or host.endswith(".ghe.com"):
        return f"https://api.{host.removeprefix('api.')}/graphql"
    return f"{parts.scheme}://{parts.netloc}/api/graphql"


def _message(error: dict[str, Any]) -> str:
    kind = error.get("type")
    return f"{error.get('message')} ({kind})" if kind in _DENIALS else str(error.get("message"))


def _holds_a_value(data: object) -> bool:
    """Whether anything but nulls came back. A change that gave only nulls was not made."""
    return any(map(_holds_a_value, data.values())) if isinstance(data, dict) else data is not None


def _time_to_wait(response: "httpx.Response", *, default: float) -> float:
    if (after := response.headers.get("retry-after", "")).isdigit():
        return float(after)
    reset = response.headers.get("x-ratelimit-reset", "")
    if reset.isdigit() and response.headers.get("x-ratelimit-remaining") == "0":
        return max(0.0, int(reset) - time.time()) + 1
    return default


def _find_token(host: str) -> str:
    if token := os.environ.get("GH_TOKEN") or os.environ.get("GITHUB_TOKEN"):
        return token
    try:
        command = ["gh", "auth", "token", "--hostname", host]
        return subprocess.run(
            command, capture_output=True, text=True, timeout=30, check=True
        ).stdout
    except (OSError, subprocess.SubprocessError):
        raise GitHubError("there is no token: set GH_TOKEN, or run `gh auth login`") from None
