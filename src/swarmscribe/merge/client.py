"""Talking to GitHub's GraphQL API."""

import os
import re
import subprocess
import time
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from .._base.failures import SwarmscribeError, needing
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


class GitHubError(SwarmscribeError):
    """GitHub refused a request, gave only part of an answer, or could not be reached."""


class UncertainError(GitHubError):
    """A change that may or may not have been made."""


class RejectedError(GitHubError):
    """GitHub understood a request and would not carry it out, so sending it again cannot help."""


class Answer(NamedTuple):
    data: dict[str, Any]
    errors: list[str]


def is_denial(message: str) -> bool:
    """Whether an error from GitHub says that the token lacks a permission."""
    return bool(_DENIED.search(message))


def configured_url() -> str | None:
    names = ("GITHUB_GRAPHQL_URL", "GITHUB_API_URL", "GH_HOST")
    return next(filter(None, map(os.environ.get, names)), None)


def endpoint(url: str) -> str:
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
        self._url = endpoint(url or configured_url() or "github.com")
        self._token, self._page_size = token, page_size
        self._timeout, self._max_wait = timeout, max_wait
        self._client: httpx.Client | None = None
        self._next_request = self._next_change = float("-inf")  # By `time.monotonic`.

    def __repr__(self) -> str:
        return f"GitHub('{self._owner}/{self._name}', url={self._url!r})"

    def __del__(self) -> None:
        if client := getattr(self, "_client", None):
            client.close()

    def _query(self, query: str, **variables: object) -> Answer:
        if "$owner" in query:
            variables |= {"owner": self._owner, "name": self._name}
        return self._send(query, variables, changes=False)

    def _mutate(self, query: str, **variables: object) -> None:
        data, errors = self._send(query, variables, changes=True)
        if errors or None in data.values():
            raise RejectedError("; ".join(errors) or "GitHub gave no result")

    def _send(self, query: str, variables: dict[str, object], *, changes: bool) -> Answer:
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

    def _read(self, response: "httpx.Response") -> tuple[Answer, bool]:
        """Parse a response, and say whether it reports a rate limit."""
        try:
            body = response.json()
            errors = body.get("errors") or [body] * ("message" in body)
            messages = [self._clean(_message(error)) for error in errors]
            answer = Answer(dict(body.get("data") or {}), messages)
        except (ValueError, AttributeError, TypeError):
            errors, answer = [], Answer({}, ["its answer is not JSON"])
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
