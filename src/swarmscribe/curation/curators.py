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
    """A curator's decision to make a candidate an entry.

    If an entry already has the same wording, the candidate counts as a repeat of it instead. In
    `Library.tidy`, where the candidate stands for an existing entry, the decision keeps that entry,
    and only `description` and `body` are used.

    Attributes:
        candidate: The very object that `Curator.decide` was given, and not a copy.
        name: The entry's name, which is made valid and unique. If it is empty, a name is made
            from the description.
        description: When the entry applies. If it is empty, the candidate's trigger is used.
        body: The entry's text. If it is empty, the candidate's is used.
        tags: Up to 10 further words by which a search finds the entry. If there are none, the
            candidate's are used.
        required_tools: Up to 10 tools that an agent must have to be briefed on the entry. If there
            are none, the candidate's are used.
    """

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
    """A curator's decision to correct an entry, by replacing a part of its body.

    The entry's version goes up, and it is on trial again. The patch waits for approval if the
    library requires that, if the entry is trusted or on hold, or if the new text is risky.

    Attributes:
        candidate: The very object that `Curator.decide` was given, and not a copy.
        name: The entry to correct.
        find: The exact text to replace. Unless `replace_all` is set, it must occur exactly once.
        replace: The text to put in its place.
        replace_all: Replace every occurrence of `find`.
    """

    candidate: Candidate
    name: str = attrs.field(converter=_text, kw_only=True)
    find: str = attrs.field(converter=_text, kw_only=True)
    replace: str = attrs.field(converter=_text, kw_only=True)
    replace_all: bool = attrs.field(default=False, kw_only=True)


@attrs.frozen
class Fold:
    """A curator's decision to count a candidate as a repeat of an existing entry.

    Attributes:
        candidate: The very object that `Curator.decide` was given, and not a copy.
        name: The entry that the candidate repeats.
        body: A new body for that entry, which takes effect as a `Patch` does. If it is empty, the
            entry keeps its text.
    """

    candidate: Candidate
    name: str = attrs.field(converter=_text, kw_only=True)
    body: str = attrs.field(default="", converter=_text, kw_only=True)


@attrs.frozen
class Quarantine:
    """A curator's decision to retire an entry that a candidate shows to be wrong.

    It may come with one other decision on the same candidate, such as a `Create` that takes the
    entry's place. It waits for approval if the entry is trusted or on hold, or if the entry is
    proven and a `Create` comes with it. In `Library.tidy`, it waits for any proven entry.

    Attributes:
        candidate: The very object that `Curator.decide` was given, and not a copy.
        name: The entry to retire.
        reason: Why the entry is wrong, for the ledger.
    """

    candidate: Candidate
    name: str = attrs.field(converter=_text, kw_only=True)
    reason: str = attrs.field(converter=_text, kw_only=True)


@attrs.frozen
class Reject:
    """A curator's decision to keep a candidate out of the library.

    In `Library.tidy`, it retires the entry that the candidate stands for.

    Attributes:
        candidate: The very object that `Curator.decide` was given, and not a copy.
        reason: Why the candidate is of no use, for the ledger.
    """

    candidate: Candidate
    reason: str = attrs.field(converter=_text, kw_only=True)


Ruling: TypeAlias = Create | Fold | Patch | Quarantine | Reject


@runtime_checkable
class Curator(Protocol):
    """The protocol for an object that decides what becomes of candidates.

    A curator sees only the candidates that pass the fixed rules for junk and exact repeats, and a
    risky lesson waits for approval whatever it decides. `ModelCurator` is a curator, and so is any
    object of yours that has the method `decide`.
    """

    def decide(
        self, candidates: Sequence[Candidate], related: Sequence[Entry], /
    ) -> Iterable[Create | Fold | Patch | Quarantine | Reject]:
        """Decide on a batch of candidates.

        The method is called in a thread of its own, so that curation can keep to its timeout. If it
        raises, the whole batch stays queued, and the report says why.

        Args:
            candidates: Up to 10 candidates, or as many as the curator's attribute `batch_size`
                says, if it has one.
            related: The entries in use that are most like the candidates, up to three for each.

        Returns:
            One decision for each candidate, except that a `Quarantine` may come with one other. A
            candidate with no decision stays queued.

        Raises:
            ModelError: Raise this so that the curator is not asked again in this pass.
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
    """The decisions to carry out for one candidate, with any quarantine first."""
    own = [ruling for ruling in rulings if ruling.candidate is candidate]
    if sum(not isinstance(ruling, Quarantine) for ruling in own) > 1:
        return own[:1]  # Small models often repeat every action that the prompt lists.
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
