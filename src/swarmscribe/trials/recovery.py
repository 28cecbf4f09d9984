"""Deciding whether an entry speeds recovery from an error. Pure functions."""

from .betting import Bets, Turn, Verdict, play

MAX_CALLS = 10
"""An error that takes more calls, or that the agent never gets past, counts as this many."""
STAKES = (0.3, 0.5, 0.7, 0.9)


def play_recovery(bets: Bets, offered: bool, probability: float, calls: int) -> Bets:
    """Place the same bet as for the pass rate, with 1 / calls as the outcome.

    An entry that has been found to help is then watched for harm, as a proven one is.
    """
    turn = Turn(offered, probability, bets.verdict == Verdict.HELPS, 1 / calls)
    return play(bets, turn, stakes=STAKES)
