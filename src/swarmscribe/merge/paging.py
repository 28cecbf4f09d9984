"""Reading GraphQL answers that come in pages, and that may have holes."""

from collections.abc import Sequence
from typing import Any

from .client import GitHub

PULL = ("repository", "pullRequest")
COMMIT = ("repository", "object")


def nodes(
    github: GitHub, query: str, path: Sequence[str], gaps: list[str], **variables: object
) -> list[dict[str, Any]] | None:
    """The nodes of the connection at `path`, or None if GitHub gives null in its place.

    Whatever could not be read is added to `gaps`.
    """
    found: list[dict[str, Any]] = []
    cursors, after = set(), None
    while True:
        data, errors = github._query(query, size=github._page_size, after=after, **variables)
        gaps += [f"GitHub gave part of the {path[-1]}: {error}" for error in errors]
        if (page := at(data, path)) is None:
            # Null is normal for a commit's checks or a branch's rules. For a list of the pull
            # request itself, it means that data is missing.
            if after is not None or at(data, path[:2]) is None or tuple(path[:-1]) == PULL:
                gaps.append(f"GitHub gave no {path[-1]}")
            return found or None
        found += filter(None, page["nodes"] or ())
        after = page["pageInfo"]["endCursor"]
        if not page["pageInfo"]["hasNextPage"] or after is None or after in cursors:
            if len(found) < page["totalCount"] or page["pageInfo"]["hasNextPage"]:
                gaps.append(f"GitHub gave {len(found)} of {page['totalCount']} {path[-1]}")
            return found
        cursors.add(after)


def at(data: Any, path: Sequence[str]) -> Any:
    """The value at `path`, or None if anything on the way is null."""
    for key in path:
        data = data.get(key) if data else None
    return data
