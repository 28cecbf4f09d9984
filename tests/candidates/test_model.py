from datetime import UTC, datetime, timedelta, timezone

import attrs
import pytest
from hypothesis import given, strategies as st

from swarmscribe import Candidate, Heuristic, Skill, ToolRecipe, dumps, loads

from ..support import skill

_AS_STORED = {"\r\n": "\n", "\r": "\n", "\ud83d\ude00": "😀"}
_AS_STORED |= dict.fromkeys(["\ud800", "\udc80"], "\ufffd")


@given(st.lists(st.sampled_from([*_AS_STORED, "\n", "é"])))
def test_line_ends_and_lone_surrogates_are_normalised(parts):
    assert skill(body=" ".join(parts)).body == " ".join(_AS_STORED.get(p, p) for p in parts)
    language = " ".join(part for part in parts if "\r" not in part)
    recipe = ToolRecipe(proposed_by="", trigger="", body=language, language=language)
    assert recipe.language == recipe.body


@given(st.text(max_size=300))
def test_a_trigger_is_one_line_of_at_most_120_characters(text):
    trigger = skill(trigger=text).trigger
    assert len(trigger) <= 120
    assert len(trigger.splitlines()) <= 1
    assert skill(trigger=trigger).trigger == trigger


@given(st.datetimes(datetime(2, 1, 1), datetime(9998, 1, 1)), st.integers(-1439, 1439))
def test_created_at_is_the_same_moment_in_utc(clock, minutes):
    moment = clock.replace(tzinfo=timezone(timedelta(minutes=minutes)))
    created_at = skill(created_at=moment).created_at
    assert (created_at, created_at.tzinfo) == (moment, UTC)


@pytest.mark.parametrize(
    "wrong",
    [{"body": None}, {"trigger": b"x"}, {"wave": "1"}, {"wave": True}, {"created_at": "today"}],
)
def test_a_wrong_type_is_refused_by_name(wrong):
    with pytest.raises(TypeError, match=next(iter(wrong))):
        skill(**wrong)


def test_candidates_are_frozen_and_hashable():
    candidate = Heuristic(proposed_by="a", trigger="t", body="b")
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        candidate.body = "other"
    assert {candidate, attrs.evolve(candidate)} == {candidate}


def test_a_class_that_could_not_be_loaded_again_cannot_be_built():
    class Unregistered(Skill):
        pass

    for cls in (Candidate, Unregistered):
        with pytest.raises(TypeError, match="candidate_kind"):
            cls(proposed_by="a", trigger="t", body="b")


def test_the_largest_candidate_that_can_be_built_loads():
    largest = skill(proposed_by="😀" * 79_997)
    assert loads(dumps(largest)) == largest
    with pytest.raises(ValueError, match="80,000"):
        skill(proposed_by="😀" * 79_998)
