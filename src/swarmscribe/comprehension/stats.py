"""What the log and the records add up to. Pure functions."""

from collections.abc import Sequence
from statistics import fmean

from .formats import GateRow, RecallRow, Record
from .rubric import Outcome, calibration_gap


def summarise(
    rows: Sequence[GateRow | RecallRow], records: Sequence[Record]
) -> dict[str, float | None]:
    gates = [row for row in rows if isinstance(row, GateRow)]
    recalls = [row for row in rows if isinstance(row, RecallRow)]
    judged = [row for row in gates if row.outcome is not Outcome.SKIPPED]
    gaps = [
        calibration_gap(row.user_conf, row.score.points, row.score.available)
        for row in gates
        if row.score and row.user_conf
    ]
    kept = []
    for row in recalls:
        # A recall's row names no evaluation, so it is compared with its plan's last earlier score.
        earlier = [r.score for r in records if r.plan == row.plan and r.on <= row.on and r.score]
        if row.score and earlier and (then := earlier[-1].points / earlier[-1].available):
            kept.append(row.score.points / row.score.available / then)
    return {
        "evaluations": len(gates),
        "skipped": len(gates) - len(judged),
        "pass_rate": _mean([row.outcome is not Outcome.FAIL for row in judged]),
        "mean_calibration_gap": _mean(gaps),
        "recalls": len(recalls),
        "retention": _mean(kept),
    }


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None
