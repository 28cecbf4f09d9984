"""Scoring, and the figures that the log adds up to."""

from datetime import UTC, datetime

from hypothesis import example, given, strategies as st

from swarmscribe.comprehension import Evaluation, Level, Outcome, Question, Score
from swarmscribe.comprehension.files import GateRow, summarise
from swarmscribe.comprehension.rubric import Dimension, doubts, passes, total

_marks = st.sampled_from([2, 2, 1, 0])
_questions = st.builds(Question, st.just("Why?"), st.sampled_from(list(Dimension)))
_answers = st.lists(st.tuples(_questions, _marks), min_size=1, max_size=6)


def judged(answers):
    questions, scores = zip(*answers, strict=True)
    return total(questions, scores), passes(questions, scores)


@given(st.lists(_marks, min_size=1, max_size=4))
@example([2, 1])
@example([2, 1, 1])
@example([2, 2, 2, 0])
def test_a_pass_has_no_zero_and_at_least_as_many_full_marks_as_partial_ones(scores):
    answers = [(Question("Why?", d), score) for d, score in zip(Dimension, scores, strict=False)]
    passed = 0 not in scores and scores.count(2) >= scores.count(1)
    assert judged(answers) == (Score(sum(scores), 2 * len(scores)), passed)


@given(_answers, st.data())
def test_a_further_answer_on_a_dimension_counts_only_if_it_is_the_worst(answers, data):
    question, score = data.draw(st.sampled_from(answers))
    further = (question, data.draw(st.integers(score, 2)))
    assert judged(data.draw(st.permutations([*answers, further]))) == judged(answers)
    assert not judged([*answers, (question, 0)])[1]


@given(_answers, st.sets(st.integers(0, 5)), st.none() | st.integers(1, 5), st.booleans())
def test_answers_are_escalated_only_if_full_marks_for_them_would_pass(
    answers, vague, confidence, critical
):
    questions, scores = zip(*answers, strict=True)
    vague = {place for place in vague if place < len(scores)}
    evaluation = Evaluation(scores, confidence=confidence, ambiguous=vague)
    places = doubts(questions, evaluation, critical=critical)
    if places:
        assert passes(questions, [2 if n in places else s for n, s in enumerate(scores)])
        assert vague <= set(places)
    if not critical and confidence not in (1, 2):
        assert set(places) <= vague


def row(outcome, score=None, user_conf=None):
    fields = {"outcome": outcome, "dci": score, "user_conf": user_conf, "evaluator_conf": None}
    return GateRow(at=datetime(2026, 1, 1, tzinfo=UTC), mode=Level.LIGHT, **fields)


_rows = st.builds(
    row,
    st.sampled_from([Outcome.PASS, Outcome.RETRY, Outcome.FAIL]),
    st.none() | st.builds(Score, st.integers(0, 4), st.just(4)),
    st.none() | st.integers(1, 5),
)


@given(st.lists(_rows), st.integers(1, 5))
def test_skips_are_counted_and_change_no_other_figure(rows, skips):
    counts = {"evaluations": len(rows) + skips, "skipped": skips}
    assert summarise([*rows, *[row(Outcome.SKIPPED)] * skips], []) == summarise(rows, []) | counts


@given(st.lists(_rows))
def test_a_failure_without_a_score_lowers_the_pass_rate_and_leaves_the_calibration_gap(rows):
    rows = [row(Outcome.PASS), *rows]
    before, after = summarise(rows, []), summarise([*rows, row(Outcome.FAIL, user_conf=5)], [])
    assert after["pass_rate"] < before["pass_rate"]
    assert after["mean_calibration_gap"] == before["mean_calibration_gap"]
