"""What a curator is, and what it may decide."""

from collections.abc import Iterable, Sequence
from typing import Protocol, TypeAlias, runtime_checkable

import attrs
from attrs.validators import deep_iterable, instance_of

from .._base import arguments
from .._base.failures import ModelError, describe
from .._base.text import normalise
from .._base.threads import within
from ..candidates.model import Candidate
from ..entries.entry import Entry

DEFAULT_BATCH_SIZE = 10

_strings = deep_iterable(instance_of(str))


def _text(value: str) -> str:
    return normalise(arguments.text("a decision's text", value))


@attrs.frozen
class Create:
    """Make the candidate an entry. Whatever is left empty is taken from the candidate."""

    candidate: Candidate
    name: str = attrs.field(default="", converter=_text, kw_only=True)
    description: str = attrs.field(default="", converter=_text, kw_only=True)
    body: str = attrs.field(default="", converter=_text, kw_only=True)
    tags: tuple[str, ...] = attrs.field(
        default=(), converter=arguments.several, validator=_strings, kw_only=True
    )
    required_tools: tuple[str, ...] = attrs.field(
        default=(), converter=arguments.several, validator=_strings, kw_only=True
    )


@attrs.frozen
class Patch:
    """Correct the entry `name`. `find` must occur in it just once, unless `replace_all` is set."""

    candidate: Candidate
    name: str = attrs.field(converter=_text, kw_only=True)
    find: str = attrs.field(converter=_text, kw_only=True)
    replace: str = attrs.field(converter=_text, kw_only=True)
    replace_all: bool = attrs.field(default=False, kw_only=True)


@attrs.frozen
class Fold:
    """Count the candidate as a repeat of the entry `name`. A `body` replaces that entry's own."""

    candidate: Candidate
    name: str = attrs.field(converter=_text, kw_only=True)
    body: str = attrs.field(default="", converter=_text, kw_only=True)


@attrs.frozen
class Quarantine:
    """Retire the entry `name`, which the candidate shows to be wrong."""

    candidate: Candidate
    name: str = attrs.field(converter=_text, kw_only=True)
    reason: str = attrs.field(converter=_text, kw_only=True)


@attrs.frozen
class Reject:
    """Keep the candidate out of the library."""

    candidate: Candidate
    reason: str = attrs.field(converter=_text, kw_only=True)


Ruling: TypeAlias = Create | Fold | Patch | Quarantine | Reject


@runtime_checkable
class Curator(Protocol):
    """Decides on the candidates that pass the fixed rules. `ModelCurator` is one."""

    def decide(
        self, candidates: Sequence[Candidate], related: Sequence[Entry], /
    ) -> Iterable[Create | Fold | Patch | Quarantine | Reject]:
        """Give one decision for each candidate. A `Quarantine` may come with one other.

        A candidate with no decision stays queued, as do all of them if this raises. It is called
        in a thread of its own, so that curation can keep to its timeout.

        Args:
            candidates: Up to 10, or as many as the curator's attribute `batch_size` says.
            related: The entries in use that are most like them.
        """
        ...


class Rulings(list[Ruling]):
    """A curator's decisions, along with what was wrong with those that could not be used."""

    def __init__(self, rulings: Iterable[Ruling] = (), problems: Iterable[str] = ()) -> None:
        super().__init__(rulings)
        self.problems = list(problems)


def check_curator(curator: Curator | None) -> Curator | None:
    if curator is None:
        return None
    if isinstance(curator, type) or not callable(getattr(curator, "decide", None)):
        raise TypeError(
            "curator must be None, ModelCurator(model) or another object with a method decide, "
            f"not {type(curator).__name__}"
        )
    batch_size(curator)
    return curator


def batch_size(curator: Curator) -> int:
    return arguments.positive("batch_size", getattr(curator, "batch_size", DEFAULT_BATCH_SIZE))


def in_order(rulings: Iterable[Ruling], candidate: Candidate) -> list[Ruling]:
    """The decisions on one candidate that count. It may retire an entry and also take its place."""
    own = [ruling for ruling in rulings if ruling.candidate is candidate]
    if sum(not isinstance(ruling, Quarantine) for ruling in own) > 1:
        return own[:1]  # Small models go on through the whole list of actions.
    return sorted(own, key=lambda ruling: not isinstance(ruling, Quarantine))


def consult(
    curator: Curator, candidates: Sequence[Candidate], related: Sequence[Entry], seconds: float
) -> Rulings:
    """A curator's usable decisions. Raises `ModelError` if asking it again would be no use."""

    def decide() -> Rulings:
        given = curator.decide(tuple(candidates), tuple(related))
        return given if isinstance(given, Rulings) else Rulings(given)

    if (outcome := within(seconds, decide)) is None:
        raise ModelError(f"the curator did not reply within {seconds:.3g} s")
    if isinstance(outcome, ModelError):
        raise outcome
    if isinstance(outcome, BaseException):
        return Rulings(problems=[f"the curator failed: {describe(outcome)}"])
    usable = Rulings(problems=outcome.problems)
    for ruling in outcome:
        if not isinstance(ruling, Ruling):
            usable.problems.append(f"the curator gave a {type(ruling).__name__}, not a decision")
        elif not any(ruling.candidate is offered for offered in candidates):
            usable.problems.append("a decision is on a candidate that the curator was not given")
        else:
            usable.append(ruling)
    return usable
