"""Finding the history that a coding client has saved of a repository."""

from pathlib import Path

from .._base.failures import FormatError
from ..fixes.checkouts import Checkouts
from ..traces.stores import recordings_in, stores


def history_of(host: str, top: Path) -> list[Path]:
    """The paths from which `learn` reads the host's sessions in the repository `top`.

    A path that has no such session is left out. One that has may hold other repositories' too.
    """
    checkouts = Checkouts(top)

    def has_a_session(path: Path) -> bool:
        try:
            return any(
                found.origin and checkouts.has(found.origin) for found in recordings_in(path)
            )
        except (OSError, FormatError):
            return False

    return list(filter(has_a_session, stores()[host]))
