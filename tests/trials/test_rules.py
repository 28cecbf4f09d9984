import random
from functools import reduce

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe.recall.cards import Card
from swarmscribe.trials.betting import Bets, Turn, balanced, play, play_cancellations
from swarmscribe.trials.enrolment import decide
from swarmscribe.trials.evidence import Counts, Trial
from swarmscribe.trials.records import Stage, TaskOutcome, as_of, coin_of, told

SETTLED = [None, False, True]


def turns(outcomes, **sizes):
    chances = st.sampled_from([0.5, 0.9])
    turn = st.builds(Turn, st.booleans(), chances, st.booleans(), st.sampled_from(outcomes))
    return st.lists(turn, **sizes)


@given(turns(SETTLED), st.floats(0.01, 0.99), st.sampled_from(SETTLED), st.booleans())
def test_a_bet_is_fair_whatever_the_past_the_outcome_and_the_coin(past, chance, outcome, proven):
    before = reduce(play, past, Bets())
    on, off = (play(before, Turn(arm, chance, proven, outcome)) for arm in (True, False))
    for side in ("helps", "harms", "rot"):
        joined = side == "rot" and proven
        for was, one, other in zip(*(getattr(b, side) for b in (before, on, off)), strict=True):
            assert chance * one + (1 - chance) * other == pytest.approx(was + joined)


def test_wealth_stays_finite_however_long_a_verdict_waits():
    history = [Turn(arm, 0.5, False, arm) for arm in (True, False) * 3000]
    assert max(reduce(play, history, Bets()).helps) <= 1e12


_arms = st.integers(1, 200).flatmap(lambda tasks: st.tuples(st.just(tasks), st.integers(0, tasks)))


@given(_arms, _arms)
@example((100, 12), (100, 8))
@example((10, 1), (90, 9))
@example((100, 20), (100, 5))
def test_arms_are_balanced_when_pearsons_test_finds_no_difference_in_missing_outcomes(off, on):
    (a, b), (c, d) = ((missing, tasks - missing) for tasks, missing in (off, on))
    margins = (a + b) * (c + d) * (a + c) * (b + d)
    chi_squared = (a + b + c + d) * (a * d - b * c) ** 2 / (margins or 1)
    assert balanced(*zip(off, on, strict=True)) == (chi_squared <= 1.96**2)


@given(turns([False, True]))
def test_helping_and_harming_are_judged_alike(history):
    bets = reduce(play, history, Bets())
    mirror = reduce(play, [turn._replace(passed=not turn.passed) for turn in history], Bets())
    assert bets.helps + bets.harms == pytest.approx(mirror.harms + mirror.helps)


@given(turns(SETTLED), st.booleans())
def test_a_missing_outcome_moves_no_wealth(past, offered):
    before = reduce(play, past, Bets())
    after = play(before, Turn(offered, 0.5, False, None))
    assert (after.helps, after.harms, after.mean) == (before.helps, before.harms, before.mean)


@given(turns(SETTLED), st.data())
def test_the_bet_on_cancellations_is_blind_to_outcomes(history, data):
    history = [turn._replace(cancelled=data.draw(st.booleans())) for turn in history]
    other = [turn._replace(passed=data.draw(st.sampled_from(SETTLED))) for turn in history]
    assert reduce(play_cancellations, history, Bets()) == reduce(play_cancellations, other, Bets())


def tossed(coin, key, status, name="name"):
    card = Card("", name, status=status, evidence_key=key)
    [decision] = decide(coin, [card], [], has_trusted_twin=lambda card: False)
    return decision


@pytest.mark.parametrize(("status", "chance"), [("trial", 0.5), ("proven", 0.9), ("trusted", 1)])
def test_each_entry_has_its_own_coin_with_the_chance_of_its_status(status, chance):
    tosses = [[tossed(coin_of("seed", str(n)), key, status) for key in "ab"] for n in range(4000)]
    assert {one.probability for one, _ in tosses} == {chance}
    assert sum(one.offered for one, _ in tosses) / 4000 == pytest.approx(chance, abs=0.03)
    both = sum(one.offered and other.offered for one, other in tosses) / 4000
    assert both == pytest.approx(chance**2, abs=0.03)


@given(st.text(), st.text(), st.text(), st.text())
def test_neither_a_new_name_nor_being_proven_withholds_an_entry_from_a_task(seed, task, key, name):
    coin = coin_of(seed, task)
    offered = [tossed(coin, key, s, name).offered for s in ("trial", "proven", "trusted")]
    assert offered[0] == tossed(coin, key, "trial", "renamed").offered
    assert offered[0] <= offered[1] <= offered[2] == 1


_news = st.sampled_from(
    [TaskOutcome(stage, None) for stage in (Stage.PASSED, Stage.FAILED, Stage.LEFT)]
    + [TaskOutcome(Stage.AWAITED, 20), TaskOutcome(Stage.CANCELLED, 20)]
)


@given(st.lists(st.tuples(_news, st.integers(0, 30))))
def test_a_task_settles_once_and_looking_at_it_changes_nothing(messages):
    task = watched = TaskOutcome(Stage.RUNNING, 10)
    for news, at in sorted(messages, key=lambda message: message[1]):
        before, task, watched = task, told(task, news, at), told(as_of(watched, at), news, at)
        assert before.deadline is not None or task == before
        assert task == watched
    assert as_of(task, 31).stage in (Stage.PASSED, Stage.FAILED, Stage.MISSING, Stage.CANCELLED)


@given(st.lists(st.tuples(st.sampled_from(SETTLED), st.none() | st.floats(0, 9))))
def test_the_first_outcome_and_the_first_cost_stand(reports):
    task, stages = TaskOutcome(Stage.RUNNING, 10), {True: Stage.PASSED, False: Stage.FAILED}
    for passed, cost in reports:
        news = TaskOutcome(stages.get(passed, Stage.AWAITED), 20 if passed is None else None, cost)
        task = told(task, news, 0)
    assert task.passed == next((passed for passed, _ in reports if passed is not None), None)
    assert task.cost == next((cost for _, cost in reports if cost is not None), None)


def test_the_interval_is_that_of_agresti_and_caffo():
    on, off = Counts(tasks=70, passed=56, failed=14), Counts(tasks=80, passed=48, failed=32)
    effect = Trial(arms=(off, on, Counts(), Counts(), Counts())).effect
    assert effect == pytest.approx((0.2, 0.0525, 0.3358), abs=1e-4)


@given(st.tuples(*[st.integers(0, 10)] * 2), st.tuples(*[st.integers(1, 90)] * 4))
@example((2, 9), (10, 10, 10, 90))
def test_a_base_rate_that_moved_after_the_proof_is_not_taken_for_an_effect(tenths, sizes):
    rates = (tenths[0], tenths[0], tenths[1], tenths[1])
    arms = [Counts(10 * n, rate * n, (10 - rate) * n) for rate, n in zip(rates, sizes, strict=True)]
    assert Trial(arms=(*arms, Counts())).effect.estimate == pytest.approx(0)


_counted = st.builds(lambda p, f: Counts(p + f, p, f), st.integers(1, 50), st.integers(0, 50))


@given(st.tuples(*[_counted] * 6))
def test_swapping_the_arms_negates_the_effect_and_tasks_outside_trials_do_not_count(arms):
    a, b, c, d, outside, other = arms
    estimate, low, high = Trial(arms=(a, b, c, d, outside)).effect
    assert Trial(arms=(b, a, d, c, other)).effect == pytest.approx((-estimate, -high, -low))


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 50)), min_size=5, max_size=5))
def test_an_interval_holds_its_estimate(counts):
    effect = Trial(arms=tuple(Counts(p + f, p, f) for p, f in counts)).effect
    assert effect is None or -1 <= effect.low <= effect.estimate <= effect.high <= 1


@given(st.integers(0, 1000), st.sampled_from([0.2, 0.8]))
def test_a_verdict_comes_when_wealth_first_reaches_20_which_bounds_false_ones_at_5_percent(
    seed, on
):
    bets, luck = Bets(), random.Random(seed)
    while max(sum(bets.helps), sum(bets.harms)) / 4 < 1 / 0.05:
        assert not bets.verdict
        offered = luck.random() < 0.5
        bets = play(bets, Turn(offered, 0.5, False, luck.random() < (on if offered else 1 - on)))
    assert bets.verdict
