"""Simulated agents: how soon recovery, evaluations and the holdout give an answer."""

import math
import random
import statistics
from collections import Counter
from itertools import combinations

import pytest

from swarmscribe import Library
from swarmscribe.curation.lessons import are_twins, read_lesson
from swarmscribe.trials.betting import MAX_CALLS, Bets, TrialVerdict, play_recovery
from swarmscribe.trials.evidence import Sums, compare

from ..curating import TUNING_SETS
from ..observing import MISSING, loaded
from ..recovering import advised, meet, run_with, struggle, unaided
from .measure import report

ENTRIES, ERRORS = 1000, 300


def test_errors_that_a_verdict_needs(tmp_path):
    needed = []
    for seed in range(60):
        luck, (run, name) = random.Random(seed), run_with(tmp_path / str(seed), seed=seed)
        for errors in range(1, ERRORS + 1):  # noqa: B007
            struggle(run, 1, lambda offered, luck=luck: advised(luck, offered))
            if found := run.library.evidence(name).recovery:
                break
        needed.append(errors if found == "helps" else math.inf)
    median, most = statistics.median(needed), sorted(needed)[53]
    report("simulated advice that helps", f"median {median} errors, 90% within {most}")
    assert median <= 40


# Each gives the calls for an error, or None if the task meets no error that counts.
def steady(luck, number, is_briefed, offered):
    return unaided(luck)


def getting_easier(luck, number, is_briefed, offered):
    return 1 if luck.random() < number / ERRORS else unaided(luck) + 2


def cut_short(luck, number, is_briefed, offered):
    calls = unaided(luck)
    return calls if calls <= luck.randint(0, 5) else MAX_CALLS


def prevented_for_the_able(luck, number, is_briefed, offered):
    if (is_able := luck.random() < 0.5) and is_briefed and offered:
        return None
    return 1 if is_able else unaided(luck) + 1


@pytest.mark.parametrize("case", [steady, getting_easier, cut_short, prevented_for_the_able])
def test_advice_that_changes_nothing(case, tmp_path):
    luck, found, real = random.Random(case.__name__), Counter(), Counter()
    briefed_share = 0.5 * (case is prevented_for_the_able)
    for _ in range(ENTRIES):
        bets, verdicts = Bets(), set()
        for number in range(ERRORS):
            is_briefed, offered = luck.random() < briefed_share, luck.random() < 0.5
            calls = case(luck, number, is_briefed, offered)
            if not is_briefed:
                bets = play_recovery(bets, offered, 0.5, calls)
                verdicts.add(bets.verdict)
        found.update(verdicts)
    for seed in range(20):
        run, name = run_with(tmp_path / str(seed), seed=seed)
        for number in range(ERRORS):
            is_briefed = luck.random() < briefed_share
            with run.task(MISSING if is_briefed else "Tidy up", agent="a", id=str(number)) as task:
                if calls := case(luck, number, is_briefed, bool(task.briefing.names)):
                    meet(task, lambda _, calls=calls: None if calls == MAX_CALLS else calls)
        real[run.library.evidence(name).recovery or "undecided"] += 1
    helps, harms = found[TrialVerdict.HELPS], found[TrialVerdict.HARMS] + found[TrialVerdict.ROTTED]
    report(
        f"simulated advice without effect, {case.__name__}",
        f"helps {helps / ENTRIES:.1%}, harms {harms / ENTRIES:.1%}; through the API {dict(real)}",
    )
    assert max(helps, harms) <= 0.05 * ENTRIES
    assert max(real["helps"], real["harms"]) <= 3


def test_advice_that_clears_the_error_and_costs_passes(tmp_path):
    needed, labelled = [], 0
    for seed in range(30):
        luck, (run, _) = random.Random(seed), run_with(tmp_path / str(seed), seed=seed)
        for wave in range(1, 61):
            struggle(
                run,
                10,
                lambda offered, luck=luck: advised(luck, offered),
                lambda offered, luck=luck: luck.random() < 0.6 - 0.25 * offered,
            )
            actions = [change.action for change in run.end_wave(wave).verdicts]
            labelled += "speeds_recovery" in actions
            if "quarantined" in actions:
                needed.append(10 * wave)
                break
    report(
        "simulated advice that costs 25 points",
        f"{len(needed)} of 30 quarantined, median {statistics.median(needed)} tasks, at most "
        f"{max(needed)}; {labelled} were first found to speed recovery",
    )
    assert len(needed) == 30


def evaluations(tmp_path, count, chances):
    """`chances` gives, for each task of an evaluation, its chance without the entry and with it."""
    _, name = run_with(tmp_path / "root")
    library, luck = Library(tmp_path / "root", repo=tmp_path, fingerprint="fp"), random.Random(0)
    for _ in range(count):
        tasks = {f"Job {number}": pair for number, pair in enumerate(chances(luck))}
        yield library.evaluate(
            name,
            tasks,
            lambda t, tasks=tasks: luck.random() < tasks[t.text][name in t.briefing.names],
        )


def test_an_evaluation_of_a_skill_that_fixes_8_of_30(tmp_path):
    found = list(evaluations(tmp_path, 50, lambda _: [(0, 1)] * 8 + [(1, 1), (0, 0)] * 11))
    report("simulated, 8 of 30 fixed", f"median {statistics.median(e.runs for e in found)} runs")
    assert {(e.verdict, e.rounds) for e in found} == {("helps", 1)}


def added(luck, gain):
    """30 tasks from a U-shaped distribution. The entry adds the same to each one's chance."""
    bases = [luck.betavariate(0.5, 0.5) for _ in range(30)]
    ways = ([(base, min(1, base + step / 1000)) for base in bases] for step in range(1000))
    return next(way for way in ways if statistics.fmean(on - off for off, on in way) >= gain)


def shifted(luck, gain):
    """Like tasks, where the entry multiplies each one's odds instead."""
    bases = [min(max(luck.betavariate(0.3, 0.3), 0.03), 0.97) for _ in range(30)]
    for factor in (1.02**step for step in range(500)):
        pairs = [(base, factor * base / (factor * base + 1 - base)) for base in bases]
        if statistics.fmean(on - off for off, on in pairs) >= gain:
            return pairs
    return pairs


@pytest.mark.parametrize(("tasks", "gain"), [(added, 0.16), (shifted, 0.16), (shifted, 0)])
def test_an_evaluation_on_tasks_that_mostly_always_pass_or_fail(tmp_path, tasks, gain):
    found = list(evaluations(tmp_path, 300, lambda luck: tasks(luck, gain)))
    shares = {
        v or "undecided": round(n / 300, 3) for v, n in Counter(e.verdict for e in found).items()
    }
    covered = statistics.fmean(e.effect.low <= gain <= e.effect.high for e in found)
    report(
        f"simulated, {tasks.__name__} {gain:+}",
        f"{shares}, median {statistics.median(e.runs for e in found)} runs, {covered:.0%} covered",
    )
    assert max(e.runs for e in found) <= 300
    assert covered >= 0.9
    assert shares["helps"] >= 0.85 if gain else shares["undecided"] >= 0.9


def test_a_fortnight_of_40_tasks_a_night(tmp_path):
    """Each task meets one of ten errors, the first of which is ten times as common as the last."""
    modules = [
        "shop",
        "billing",
        "ledger",
        "orders",
        "routing",
        "search",
        "mailer",
        "reports",
        "gateway",
        "archive",
    ]
    errors = [MISSING.replace("shop", module) for module in modules]
    lessons = [
        (error, f"Run `make {module}` first.")
        for error, module in zip(errors, modules, strict=True)
    ]
    nights = []
    for seed in range(10):
        luck, (run, *names) = (
            random.Random(seed),
            run_with(tmp_path / str(seed), *lessons, seed=seed),
        )
        decided = dict.fromkeys(names, math.inf)
        for night in range(1, 15):
            for error in luck.choices(errors, [1 / rank for rank in range(1, 11)], k=40):
                struggle(
                    run,
                    1,
                    lambda offered, luck=luck: advised(luck, offered),
                    lambda _, luck=luck: luck.random() < 0.6,
                    error,
                )
            for change in run.end_wave(night).verdicts:
                if change.action == "speeds_recovery":
                    decided[change.name] = night
        nights.append(list(decided.values()))
    counts = sorted(sum(map(math.isfinite, swarm)) for swarm in nights)
    by_rank = [statistics.median(column) for column in zip(*nights, strict=True)]
    report("simulated fortnight", f"verdicts of 10: {counts}; median night by rank: {by_rank}")
    assert statistics.median(counts) >= 4


@pytest.mark.parametrize("gain", [0, 0.2])
def test_the_holdouts_interval_under_repeated_looks(gain):
    luck, missed, widths = random.Random(gain), 0, {500: [], 2000: []}
    for _ in range(200):
        counts, has_missed = {False: [0, 0], True: [0, 0]}, False
        for number in range(1, 2001):
            is_held_out, base = luck.random() < 0.1, 0.2 + 0.5 * number / 2000
            counts[is_held_out][0] += 1
            counts[is_held_out][1] += luck.random() < base + gain * (not is_held_out)
            if number % 100 == 0:
                sums = [Sums(0.1, side, n, passed, passed) for side, (n, passed) in counts.items()]
                _, low, high = compare(sums, 1).difference
                has_missed |= not low <= gain <= high
                widths.get(number, []).append((high - low) / 2)
        missed += has_missed
    spans = {tasks: round(100 * statistics.median(some)) for tasks, some in widths.items()}
    report(f"simulated holdout, {gain:+}", f"ever wrong {missed / 200:.1%}, ± points {spans}")
    assert missed <= 10


@pytest.mark.parametrize("names", [["lessons", *TUNING_SETS], ["curation-unseen"]])
def test_twins_among_the_model_labelled_lessons(names):
    found = {"same": [], "different": [], "contradicting": []}
    for cases in map(loaded, names):
        groups = {
            kind: [group["lessons"] for group in cases[kind]] for kind in ("same", "different")
        }
        groups["contradicting"] = [(pair["old"], pair["new"]) for pair in cases["contradicting"]]
        for kind, some in groups.items():
            read = [[read_lesson(x["trigger"], x["body"]) for x in group] for group in some]
            found[kind] += [are_twins(*pair) for group in read for pair in combinations(group, 2)]
    report(f"twins in {names}", {kind: f"{sum(x)} of {len(x)}" for kind, x in found.items()})
    assert statistics.fmean(found["same"]) > 0.7
    assert statistics.fmean(found["different"] + found["contradicting"]) < 0.2
