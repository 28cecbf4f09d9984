import enum
import sys
from datetime import date, datetime, time
from typing import Literal
from uuid import UUID

import attrs
import pytest
from hypothesis import strategies as st

from swarmscribe import Candidate, MissingExtraError, candidate_kind
from swarmscribe.candidates.model import all_kinds
from swarmscribe.testing import candidates, check_kind

pytestmark = pytest.mark.usefixtures("own_kinds")


class Level(enum.StrEnum):
    LOW = "low"
    HIGH = "no"


@attrs.frozen
class Link:
    url: str
    checked: bool


@pytest.mark.parametrize("kind", all_kinds())
def test_every_registered_kind_keeps_the_contract(kind):
    assert check_kind(kind) is None


def test_a_kind_with_many_types_of_field_keeps_the_contract():
    @candidate_kind("rich")
    @attrs.frozen(kw_only=True)
    class Rich(Candidate):
        level: Level
        ratio: float
        seen: datetime | None
        day: date
        at: time
        ticket: UUID
        link: Link
        counts: dict[str, int]
        names: frozenset[str]
        either: int | str
        mode: Literal["a", 1] = "a"
        owner: str | None = "someone"
        size: str = attrs.field(default="s", validator=attrs.validators.in_(["s", "m"]))
        steps: list[str] = attrs.field(factory=list)
        even: int = attrs.field(default=0, validator=attrs.validators.ge(0))

    assert check_kind(Rich) is None


def test_a_kind_that_does_not_round_trip_fails_the_check():
    @candidate_kind("growing")
    @attrs.frozen(kw_only=True)
    class Growing(Candidate):
        note: str = attrs.field(converter=lambda text: text + "!")

    with pytest.raises(AssertionError, match="loads"):
        check_kind(Growing)


def test_a_kind_that_cannot_be_stored_fails_the_check():
    @candidate_kind("opaque")
    class Opaque(Candidate):
        thing: object

    with pytest.raises(AssertionError, match="cannot be stored"):
        check_kind(Opaque, thing=st.builds(object))


def test_an_unregistered_kind_or_a_misspelt_field_is_named():
    class Forgotten(Candidate):
        pass

    with pytest.raises(AssertionError, match="not registered"):
        check_kind(Forgotten)
    with pytest.raises(TypeError, match="bodie"):
        candidates(bodie=st.just(""))


def test_without_hypothesis_the_error_names_the_extra(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "hypothesis", None)
        with pytest.raises(MissingExtraError, match=r"\[testing\]"):
            candidates()
