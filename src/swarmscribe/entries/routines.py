"""The text of a routine, which is an entry that says how one job is done here. Pure functions."""

from collections.abc import Sequence
from typing import NamedTuple

from .._base.markdown import fenced
from .._base.text import lazy

ROUTINE_TAG = "learned-routine"
ANY_PACKAGE = "*"

_OPENINGS = {
    "setup": "Setting up a fresh checkout",
    "test": "Running the tests",
    "lint": "Linting",
    "format": "Formatting",
    "types": "Checking types",
    "build": "Building",
}
_IN_ANY = " in any one package"
_DESCRIPTION = lazy(
    rf"({'|'.join(_OPENINGS.values())})(?:({_IN_ANY})| in (\./.+)| for the package (.+))?"
)
_SCRIPT = lazy(r"(?ms)^(`{3,})sh\n(.*?)\n\1$")


class Subject(NamedTuple):
    """What a routine is for."""

    purpose: str
    package: str = ""
    """A folder that starts with `./`, a package's name, or `ANY_PACKAGE`.

    It is empty for the repository as a whole.
    """

    @property
    def description(self) -> str:
        opening, package = _OPENINGS[self.purpose], self.package
        if package in ("", ANY_PACKAGE):
            return opening + _IN_ANY * bool(package)
        return f"{opening} {'in' if package.startswith('./') else 'for the package'} {package}"


def is_a_purpose(word: str) -> bool:
    return word in _OPENINGS


def subject_of(description: str) -> Subject | None:
    """The subject that has this description, or None if a person has reworded it."""
    if not (found := _DESCRIPTION.fullmatch(description)):
        return None
    purpose = next(purpose for purpose, opening in _OPENINGS.items() if opening == found[1])
    return Subject(purpose, ANY_PACKAGE if found[2] else found[3] or found[4] or "")


def body_for(scripts: Sequence[str]) -> str:
    return "\n\nor\n\n".join(map(fenced, scripts))


def scripts_in(body: str) -> list[str]:
    return [script for _, script in _SCRIPT.findall(body)]
