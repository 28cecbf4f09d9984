"""Properties of the bets on recovery, on pairs and on the holdout."""

import math
from itertools import product

import pytest
from hypothesis import given, strategies as st

from swarmscribe.trials import pairs
from swarmscribe.trials.betting import MAX_CALLS, Bets, play_recovery
from swarmscribe.trials.evidence import Sums, compare
from swarmscribe.trials.pairs import PairCounts, RunResult


@given(st.lists(st.integers(1, MAX_CALLS), max_size=6), st.sampled_from([0.5, 0.9]))
def test_a_bet_on_recovery_is_fair_whatever_the_errors_are_like(calls, chance):
    expected = 0.0
    for arms in product([True, False], repeat=len(calls)):
        bets = Bets()
        for offered, needed in zip(arms, calls, strict=True):
            bets = play_recovery(bets, offered, chance, needed)
        likelihood = math.prod(chance if offered else 1 - chance for offered in arms)
        expected += likelihood * (sum(bets.helps) + sum(bets.harms)) / 8
    assert expected == pytest.approx(1)


def test_pairs_without_an_effect_reach_a_verdict_at_most_one_time_in_twenty():
    """Exactly, over every path of 300 pairs that differ."""
    paths, wrong = {0: 1.0}, 0.0
    for count in range(1, 301):
        paths = {w: (paths.get(w, 0) + paths.get(w - 1, 0)) / 2 for w in range(count + 1)}
        for wins in [w for w in paths if pairs.verdict(PairCounts(w, count - w)) == "helps"]:
            wrong += paths.pop(wins)
    assert 0.02 < wrong <= 0.05


_result = st.builds(RunResult, st.booleans(), st.floats(0, 5))


@given(st.lists(st.tuples(_result, _result), min_size=1, max_size=40), st.integers(0, 12))
def test_the_interval_agrees_with_the_verdict_and_swapping_the_arms_negates_both(done, wins):
    done += [(RunResult(True), RunResult(False))] * wins
    found, swapped = (pairs.summary("n", d, 1, 0, "") for d in (done, [p[::-1] for p in done]))
    assert (found.verdict == "helps") == (found.effect.low >= 0) == (swapped.verdict == "harms")
    assert swapped.effect == pytest.approx([-found.effect[place] for place in (0, 2, 1)])


@given(
    st.tuples(*[st.integers(0, 20)] * 3).map(lambda counts: PairCounts(*counts)),
    st.integers(0, 9),
    st.integers(0, 9),
)
def test_crashes_never_bring_a_verdict_about(score, with_it, without):
    crashed = score._replace(crashed_with=with_it, crashed_without=without)
    assert pairs.verdict(crashed) in ("", pairs.verdict(score))


def sums(share, is_held_out, values):
    return Sums(share, is_held_out, len(values), sum(values), sum(v * v for v in values))


@given(st.floats(0, 10), st.floats(0, 10), st.integers(1, 200))
def test_a_change_of_the_share_along_with_the_swarm_is_no_effect(early, late, size):
    found = compare(
        [
            *(sums(0.5, side, [early] * size) for side in (False, True)),
            *(sums(0.1, side, [late] * size * (1 if side else 9)) for side in (False, True)),
        ],
        10,
    )
    assert found.difference.estimate == pytest.approx(0, abs=1e-9)
    assert -10 <= found.difference.low < 0 < found.difference.high <= 10
