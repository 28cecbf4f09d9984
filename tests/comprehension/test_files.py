import json
import re
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC
from fractions import Fraction
from functools import reduce

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import FormatError
from swarmscribe.comprehension import (
    Config,
    Level,
    Outcome,
    Score,
    begin,
    calibration_gap,
    load_config,
    recorded_outcome,
)
from swarmscribe.comprehension.files import (
    HEADER,
    GateRow,
    RecallRow,
    Record,
    add_row,
    parse_record,
    parse_row,
    read_log,
)

from ..strategies import encodings, fewer, json_values, line_ends
from ..support import scratch, write
from .conftest import rows

CONFIG = ".opencode/comprehension.config.json"
POSSIBLE = {(points, most) for most in (2, 4, 6, 8) for points in range(most + 1)}
_scores = st.sampled_from([2, 4, 6, 8]).flatmap(
    lambda n: st.builds(Score, st.integers(0, n), st.just(n))
)
_conf = st.none() | st.integers(1, 5)
_verdicts = st.just({"dci": None, "outcome": Outcome.SKIPPED}) | st.fixed_dictionaries(
    {"dci": st.none() | _scores, "outcome": st.sampled_from(list(Outcome)[:3])}
)
_planned = st.fixed_dictionaries(
    {
        "plan": st.sampled_from(["0004", "12-fix fees", "计划", "1e3"]),
        "src": st.sampled_from(["stored", "reconstructed"]),
        "on": st.dates(),
        "user_conf": _conf,
    }
)


@given(
    _verdicts, st.datetimes(timezones=st.just(UTC)), st.sampled_from(list(Level)[1:]), _conf, _conf
)
def test_a_gate_row_round_trips(verdict, at, mode, user, evaluator):
    at = at.replace(microsecond=at.microsecond // 1000 * 1000)
    row = GateRow(at=at, mode=mode, user_conf=user, evaluator_conf=evaluator, **verdict)
    assert parse_row(str(row)) == row


@given(_verdicts, _planned, st.booleans(), _conf)
def test_a_recall_row_round_trips(verdict, planned, retry, evaluator):
    row = RecallRow(retry=retry, evaluator_conf=evaluator, **verdict, **planned)
    assert parse_row(str(row)) == row


@given(_verdicts, _planned, st.lists(st.text().map(lambda text: f"`a`: {text}\noutcome: PASS")))
def test_a_record_round_trips_as_people_save_it(verdict, planned, questions):
    record = Record(
        evaluation_id="ev-1", research_id=None, questions=questions, **verdict, **planned
    )
    assert parse_record(str(record)) == record
    assert (
        parse_record(str(record).replace("\n", " \r\n\r\n").replace("plan:", "Plan :", 1)) == record
    )


@given(st.integers(-2, 11), st.integers(-2, 11))
@example(1.0, 2)
@example(10, 10)
@example(0, 0)
def test_a_score_is_up_to_two_points_for_each_of_one_to_four_dimensions(points, available):
    if (points, available) in POSSIBLE and isinstance(points, int):
        assert str(Score(points, available)) == f"{points}/{available}"
    else:
        with pytest.raises(ValueError, match="must be one of"):
            calibration_gap(3, points, available)


@given(st.integers(1, 5), _scores)
def test_the_calibration_gap_rounds_halves_up(confidence, score):
    scaled = int(Fraction(5 * score.points, score.available) + Fraction(1, 2))
    assert calibration_gap(confidence, score.points, score.available) == confidence - scaled


@given(st.none() | st.binary().filter(lambda data: b"}" not in data))
@example(b"")
@example(b"{")
@example(b"[]")
@example(b"\xff\x00")
@example(b"[" * 100_000)
def test_an_absent_empty_or_invalid_configuration_gives_the_defaults_and_one_warning(data):
    with scratch() as repo:
        if data is not None:
            write(repo / CONFIG, data)
        config = load_config(repo)
    assert (config, len(config.warnings), config.context.max_diff_lines) == (Config(), 1, 300)


# For each key: its default in the docs, another valid value, and values that are not valid.
KEYS = {
    "enabled": (True, False, [0, "no", None]),
    "mode": ("adaptive", "deep", ["heavy", 1]),
    "light.questions": (2, 12, [True, 0, 13, "2"]),
    "light.modelTier": ("TIER_FAST", "X", ["", 4]),
    "deep.questions": (4, 1, [1.5, []]),
    "deep.escalationTier": ("TIER_REVIEW", "Y", [None]),
    "context.maxDiffLines": (300, 50, [0, {}]),
    "evaluation.maxRetries": (1, 0, [2, -1]),
}


@given(st.dictionaries(st.sampled_from(list(KEYS)), st.booleans()), st.booleans(), st.data())
def test_each_valid_entry_is_read_and_each_invalid_one_falls_back_alone(is_valid, nested, data):
    given = {}
    for key, valid in is_valid.items():
        *sections, name = key.split(".")
        section = given.setdefault(sections[0], {}) if sections else given
        section[name] = KEYS[key][1] if valid else data.draw(st.sampled_from(KEYS[key][2]))
    given = ({"comprehension": given} if nested else given) | {"x": data.draw(json_values)}
    with scratch() as repo:
        write(repo / CONFIG, json.dumps(given).encode(data.draw(encodings)))
        config = load_config(repo)
    for key, (default, other, _) in KEYS.items():
        assert reduce(getattr, key.split("."), config) == (other if is_valid.get(key) else default)
    named = [re.search(r": (\S+) must be ", line)[1] for line in config.warnings]
    assert sorted(named) == sorted(key for key, valid in is_valid.items() if not valid)


def test_a_misspelt_key_or_a_wrong_section_is_named_and_another_tools_key_is_not(repo):
    given = {"enabeld": False, "light": {"question": 5}, "$schema": "", "warnings": 1, "ui": {}}
    write(repo / CONFIG, json.dumps(given | {"deep": 4, "research": {"enabled": True}}))
    (repo / "sub").mkdir()
    config = load_config(repo / "sub")
    assert (config.light, config.deep) == (Config().light, Config().deep)
    assert (config.enabled, config.research.enabled) == (True, True)
    named = [line.split()[1] for line in config.warnings]
    assert named == ["'enabeld'", "'light.question'", "deep"]
    assert "means light.questions" in config.warnings[1]


def _skip(repo):
    if (session := begin(repo, plan="0004")).result is None:
        session.skip()


def test_concurrent_writers_give_one_header_and_one_row_each(shop):
    with ProcessPoolExecutor(6) as pool:
        list(pool.map(_skip, [shop] * 12))
    assert (shop / ".context/comprehension-log.md").read_text().startswith(HEADER + "\n")
    assert [parse_row(row).outcome for row in rows(shop)] == ["SKIPPED"] * 12
    assert len(list((shop / ".context/comprehension").iterdir())) == 12


_rows = st.builds(
    lambda verdict, planned: RecallRow(retry=False, evaluator_conf=None, **verdict, **planned),
    _verdicts,
    _planned,
)


@given(st.lists(_rows, max_size=2), _rows, encodings, line_ends, st.booleans())
def test_a_log_is_only_added_to_however_it_was_saved(old, new, encoding, end, has_last_end):
    saved = (end.join([HEADER, *map(str, old)]) + end * has_last_end).encode(encoding)
    with scratch() as repo:
        log = write(repo / ".context/comprehension-log.md", saved)
        add_row(repo, new)
        assert log.read_bytes().startswith(saved)
        assert read_log(repo) == ([*old, new], {})


_FAULTS = {
    "DCI": ["", "3/5", "9/8", "three"],
    "outcome": ["NONE", "fine"],
    "user_conf": ["0", "6", "high"],
    "evaluator_conf": ["9"],
    "retry": ["2", ""],
    "src": ["guessed"],
    "plan": ["", "a*"],
}


@given(_rows.filter(lambda row: row.dci), st.sampled_from(list(_FAULTS)), st.data())
def test_a_row_with_one_wrong_or_missing_value_is_malformed(row, key, data):
    for wrong in _FAULTS[key]:
        with pytest.raises(FormatError):
            parse_row(re.sub(f"{key}=[^|]*", f"{key}={wrong} ", str(row)))
    needed = data.draw(st.sampled_from(["DCI", "outcome", "retry", "src", "plan"]))
    with pytest.raises(FormatError, match=f"it has no {needed.lower()}"):
        parse_row(str(row).replace(f"{needed}=", "other="))
    with pytest.raises(FormatError, match=f"SKIPPED cannot have the score {row.dci}"):
        parse_row(f"2026-01-05T09:00:00Z mode=LIGHT DCI={row.dci} outcome=SKIPPED")


_endings = [("4/4", "PASS"), ("1/4", "FAIL"), ("skipped", "FAIL"), ("n/a", "FAIL")]


@fewer(2)
@given(st.dictionaries(st.dates(), st.sampled_from(_endings), max_size=4))
def test_a_plans_outcome_is_that_of_its_latest_record_scored_or_not(records):
    with scratch() as repo:
        other = "plan: 0005\ndci: 4/4\noutcome: RETRY\ndate: 9999-12-31"
        write(repo / ".context/comprehension/ev-other.md", other)
        for number, (day, (dci, outcome)) in enumerate(records.items()):
            record = f"plan: 0004\ndci: {dci}\noutcome: {outcome}\ndate: {day}"
            write(repo / f".context/comprehension/ev-{number}.md", record)
        assert recorded_outcome(repo, "0004") == (records[max(records)][1] if records else None)
