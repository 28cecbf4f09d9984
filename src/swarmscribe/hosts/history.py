"""Finding the history that a coding client has saved of a repository."""

from pathlib import Path

from ..traces.stores import stores


def history_of(host: str, top: Path) -> list[Path]:
    """The paths from which `learn` reads the host's sessions in the repository `top`."""
    return [path for path in stores()[host] if path.exists()]
