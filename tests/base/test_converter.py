import json

import attrs
import pytest
from hypothesis import given, strategies as st

from swarmscribe import FormatError
from swarmscribe._base.converter import structure, to_json


@attrs.frozen
class Inner:
    count: int
    names: tuple[str, ...]


@attrs.frozen
class Outer:
    text: str
    flag: bool
    inner: Inner
    pairs: frozenset[tuple[str, int]]
    by_name: dict[str, Inner]
    limit: int | None


RIGHT = {"text": str, "flag": bool, "inner": dict, "pairs": list, "by_name": dict, "limit": int}


@given(st.from_type(Outer))
def test_a_value_comes_back_from_its_json(value):
    assert structure(json.loads(to_json(value)), Outer) == value


@given(st.from_type(Outer), st.sampled_from([*RIGHT]), st.sampled_from(["1", 1, 1.5, True, [], {}]))
def test_a_value_of_another_type_is_refused_by_the_name_of_its_field(value, field, wrong):
    wrong = 0.5 if type(wrong) is RIGHT[field] else wrong
    with pytest.raises(FormatError, match=f"^the file: {field} must be "):
        structure(json.loads(to_json(value)) | {field: wrong}, Outer, "the file")


def test_a_nested_fault_is_named_by_its_path():
    with pytest.raises(FormatError, match=r"^names\[1\] must be a string$"):
        structure({"count": 1, "names": ["a", 2]}, Inner)
    with pytest.raises(FormatError, match=r"^\[0\].count is missing$"):
        structure([{"names": []}], list[Inner])
