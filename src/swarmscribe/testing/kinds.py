"""Hypothesis strategies for candidates, and the contract that every kind keeps."""

import json
import pickle
import tempfile
from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal
from types import UnionType
from typing import TYPE_CHECKING, Any, Union, get_args, get_origin

import attrs

from .. import Change, ChangeAction, Library, Scribe
from .._base.failures import needing
from .._base.text import terms
from ..candidates.document import dumps, loads
from ..candidates.fields import field_type
from ..candidates.model import Candidate, Field, all_kinds, find_kind, own_fields
from ..curation.curators import fields_of
from ..entries.entry import full_text, shown_fields
from ..scribe.queue import fit

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

# Text that YAML readers take for something else, or that breaks a naive writer.
_TRAPS = (
    *("no", "null", "~", "12:30", "007", "1e3", "2026-01-02", "---", "\n---\n", "```", "a: b"),
    *("# x", "'", '"', "\\", " ", "\t", "\n", "\r\n", "\r", "\x00", "\x85", "\u2028", "\ufeff"),
    *("\ud800", "\udfff", "\U0001f600", "word " * 30),
)


def candidates(
    kind: type[Candidate] | None = None, /, **fields: "SearchStrategy[Any]"
) -> "SearchStrategy[Candidate]":
    """Make a Hypothesis strategy that generates candidates with awkward text in their fields.

    Args:
        kind: The class to generate. With None, every registered kind is generated.
        **fields: A strategy for each field that needs its own. The values of the other fields are
            inferred from their annotations.

    Returns:
        The strategy. It skips values for which the kind's constructor raises `ValueError`.

    Raises:
        TypeError: If `fields` names a field that a generated kind does not have.
        MissingExtraError: If Hypothesis is not installed. The extra `testing` installs it.
    """
    st = _hypothesis().strategies
    if kind is None:
        return st.one_of([candidates(each, **fields) for each in all_kinds()])  # type: ignore[no-any-return]
    names = {field.alias: field for field in attrs.fields(kind) if field.init}
    del names["_foreign"]
    if unknown := fields.keys() - names.keys():
        raise TypeError(f"{kind.__name__} has no field {min(unknown)!r}")
    inferred = {
        name: _for_field(field, field_type(kind, field.name))
        for name, field in names.items()
        if name not in fields
    }
    if "body" in inferred:  # So that some are recipes.
        inferred["body"] |= st.just("```\nmake\n```")
    if "created_at" in inferred:
        inferred["created_at"] = st.datetimes(timezones=st.just(UTC))

    def build(arguments: dict[str, Any]) -> Candidate | None:
        try:
            return kind(**arguments)
        except ValueError:  # The kind's own validators refuse these values.
            return None

    built = st.fixed_dictionaries(inferred | fields).map(build)
    return built.filter(lambda candidate: candidate is not None)  # type: ignore[no-any-return]


def check_kind(kind: type[Candidate], /, **fields: "SearchStrategy[Any]") -> None:
    """Test that candidates of your own kind survive storage, curation, search and export.

    Each generated candidate must be frozen, and come back equal from `dumps` and `loads`, from
    pickle, and from a real queue in a temporary folder. Curation must then archive it, reject it,
    or make it an entry. That entry must have the candidate's fields, be found by search, and be the
    same after an export and an import. The examples are the same on every run.

    Args:
        kind: The class to test.
        **fields: A Hypothesis strategy for each field that needs its own, as for `candidates`.

    Raises:
        AssertionError: If a check fails, in which case Hypothesis shows a smallest example. It is
            also raised if the kind is not registered, or if its own rules reject candidates and let
            none become an entry.
        TypeError: If `fields` names a field that the kind does not have.
        MissingExtraError: If Hypothesis is not installed. The extra `testing` installs it.
    """
    hypothesis = _hypothesis()
    if "kind" not in vars(kind) or find_kind(kind.kind) is not kind:
        raise AssertionError(f"{kind.__name__} is not registered: add @candidate_kind")

    outcomes: list[Change] = []

    @hypothesis.settings(  # type: ignore[untyped-decorator]
        deadline=None,
        derandomize=True,
        database=None,
        report_multiple_bugs=False,
        suppress_health_check=[hypothesis.HealthCheck.too_slow],
    )
    @hypothesis.given(candidates(kind, **fields))  # type: ignore[untyped-decorator]
    def contract(candidate: Candidate) -> None:
        try:
            outcomes.append(_check(candidate))
        except AssertionError:
            raise
        except Exception as error:
            raise AssertionError(f"a {kind.kind} cannot be stored: {error}") from error

    contract()
    own_rules = any(
        not method.__module__.startswith("swarmscribe.")
        for method in (kind.why_refused, kind.entry_body)
    )
    rejected = [change for change in outcomes if change.action is ChangeAction.REJECTED]
    if own_rules and rejected and ChangeAction.PROMOTED not in {c.action for c in outcomes}:
        raise AssertionError(
            f"no {kind.kind} became an entry, so search and export were not checked: pass "
            f"strategies for values that it accepts. The last was rejected as {rejected[-1].why}"
        )


def _check(candidate: Candidate) -> Change:
    _expect(loads(dumps(candidate)), candidate, "loads(dumps(candidate))")
    if "<locals>" not in type(candidate).__qualname__:  # Pickle finds classes by name.
        _expect(pickle.loads(pickle.dumps(candidate)), candidate, "a pickled copy")
    for name in ("body", *(field.name for field in own_fields(type(candidate)))):
        try:
            setattr(candidate, name, getattr(candidate, name))
        except AttributeError:
            continue
        raise AssertionError(f"{name} can be assigned to: use @attrs.frozen")
    with tempfile.TemporaryDirectory() as folder:
        scribe = Scribe(f"{folder}/root", repo=folder, fingerprint="one")
        result, stored = scribe.write(candidate), fit(candidate).candidate
        _expect(scribe.pending(), [stored], f"after {result}, the queue")
        return _follow(stored, folder)


def _follow(candidate: Candidate, folder: str) -> Change:
    """Check a queued candidate's way through curation, search, export and import."""
    plain: dict[str, Any] = {"require_approval": False, "sources": (), "curator": None}
    library, other = (
        Library(f"{folder}/root", repo=folder, fingerprint=name, **plain) for name in ("one", "two")
    )
    [change] = library.curate().changes
    if change.action in (ChangeAction.ARCHIVED, ChangeAction.REJECTED):
        return change
    _expect(change.action, ChangeAction.PROMOTED, f"the result of curation ({change})")
    entry = library.get(change.name)
    _expect(_as_json(entry.fields), _as_json(fields_of(candidate)), "the entry's fields")
    for text in (entry.description, *shown_fields(entry.fields).values()):
        if terms(text):
            found = [hit.name for hit in library.search(text, source="library")]
            _expect(found, [entry.name], f"the result of a search for {text!r}")
    library.export(f"{folder}/skills", statuses=[entry.status])
    report = other.import_from(f"{folder}/skills")
    copies = [(e.kind, _as_json(e.fields), full_text(e)) for e in other.entries()]
    expected = entry.kind, _as_json(entry.fields), full_text(entry)
    _expect(copies, [expected], f"after an export and an import ({report}), the library")
    return change


def _as_json(fields: Mapping[str, Any]) -> str:
    return json.dumps(dict(fields), sort_keys=True)


def _expect(actual: object, expected: object, what: str) -> None:
    if actual != expected:
        raise AssertionError(f"{what} is {actual!r}, not {expected!r}")


def _for_field(field: Field, annotation: Any) -> Any:
    st = _hypothesis().strategies
    # attrs has no public way to ask an in_() validator for its options.
    if options := getattr(field.validator, "options", None):
        return st.sampled_from(sorted(options, key=repr))
    if field.default is attrs.NOTHING or isinstance(field.default, attrs.Factory):  # type: ignore[arg-type]
        return _for_type(annotation)
    return st.just(field.default) | _for_type(annotation)


def _for_type(annotation: Any) -> Any:
    st = _hypothesis().strategies
    parts = get_args(annotation)
    if annotation is str:
        return st.lists(st.text() | st.sampled_from(_TRAPS), max_size=4).map("".join)
    if annotation is float:
        return st.floats(allow_nan=False)  # NaN equals nothing, not even its own copy.
    if annotation is Decimal:
        return st.decimals(allow_nan=False)
    if annotation is datetime:
        return st.datetimes(timezones=st.none() | st.just(UTC))
    if get_origin(annotation) in (Union, UnionType):
        return st.one_of([_for_type(part) for part in parts])
    if get_origin(annotation) in (list, frozenset) or parts[1:] == (...,):
        return st.lists(_for_type(parts[0]), max_size=4).map(get_origin(annotation))
    if get_origin(annotation) is dict:
        return st.dictionaries(_for_type(parts[0]), _for_type(parts[1]), max_size=4)
    return st.from_type(annotation)


def _hypothesis() -> Any:
    with needing("testing"):
        import hypothesis
    return hypothesis
