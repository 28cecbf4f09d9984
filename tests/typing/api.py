"""The public API as a user calls it. mypy checks this file; nothing runs it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import assert_type

import attrs

import swarmscribe
from swarmscribe import curation, events, merge, reflex, semantic, testing


@swarmscribe.candidate_kind("postmortem")
@attrs.frozen(kw_only=True)
class Postmortem(swarmscribe.Candidate):
    severity: int = 1


postmortem = Postmortem(proposed_by="a", trigger="t", body="b", severity=2)
assert_type(postmortem.kind, str)
assert_type(swarmscribe.loads(swarmscribe.dumps(postmortem)), swarmscribe.Candidate)
testing.check_kind(Postmortem)

swarmscribe.Skill(proposed_by=1, trigger="t", body="b")  # type: ignore[arg-type]
postmortem.body = "changed"  # type: ignore[misc]
misspelt = swarmscribe.Scribble  # type: ignore[attr-defined]

result = swarmscribe.Scribe(Path("root")).write(postmortem)
if result:
    assert_type(result.id, str)
else:
    assert_type(result.reason, swarmscribe.Reason)

run = swarmscribe.Run(repo=".", propose=True)
with testing.set_strict(), run.task("Fix it", agent="worker-3", wave=1) as task:
    assert_type(task.prompt, str)
    assert_type(task.briefing.names, tuple[str, ...])
    assert_type(task.finish("answer", passed=True), str)
assert_type(run.end_wave(1, files_changed=["a", Path("b")]).drops, int)
assert_type(swarmscribe.Run(trials=True, seed=1).record_outcome("id", passed=True), bool)
assert_type(run.end_wave(1).verdicts, tuple[swarmscribe.Change, ...])

library = swarmscribe.Library(repo=".", sources=["codex", Path("skills")])
assert_type(library.curate(swarmscribe.ModelCurator(str.upper)).counts["promoted"], int)
assert_type(library.get("name").status, swarmscribe.Status)
assert_type(library.search("query")[0].score, float)

advice = task.observe("shell", {"command": "make"}, "output", error=None)
assert_type(advice, swarmscribe.Advice)
assert_type(advice.names, tuple[str, ...])
assert_type(advice.signal, reflex.Signal)
assert_type(swarmscribe.Run(learn=True).library.learn("runs", dry_run=True), swarmscribe.Report)

signal = task.reflex.observe("shell", {"command": "ls"}, "", error=True)
cycle = reflex.Reflex(polling=["status"], tools={"Bash": "shell"}).recover(
    signal,
    diagnose=lambda _: reflex.Diagnosis(failure="state", labels=["path_drift"], cause="", check=""),
    act=lambda action: reflex.Attempt(action.tool, blocked=True),
    verify=reflex.CommandVerifier("pytest -q"),
)
assert_type(cycle.outcome, reflex.Outcome)

gate = merge.Gate(17, settings=merge.Settings(roles=merge.Roles(reviewer="review-app")))
assert_type(gate.status(reviewer_done=True).state, merge.State)
assert_type(gate.ready("SHOP-17", sink=print), str)
assert_type(merge.judge_thread(merge.Thread.from_graphql({})).resolve, bool)


class Lenient:
    def decide(
        self, queued: Sequence[swarmscribe.Candidate], entries: Sequence[swarmscribe.Entry]
    ) -> Iterator[curation.Create]:
        return (curation.Create(candidate, tags=["new"]) for candidate in queued)


def hook(event: events.Event) -> None:
    if isinstance(event, events.CandidateCurated):
        assert_type(event.action, swarmscribe.ChangeAction)


async def wave() -> None:
    run = swarmscribe.Run(curator=Lenient(), hooks=[hook], kinds=[Postmortem, "skill"])
    async with run.task("Fix it", agent="worker") as task:
        assert_type(await task.afinish("answer"), str)
    assert_type(await run.aend_wave(1), swarmscribe.WaveReport)


swarmscribe.Library(curator=swarmscribe.ModelCurator(str))
swarmscribe.Run(capacity="many")  # type: ignore[arg-type]
swarmscribe.Run(curator=print)  # type: ignore[arg-type]
swarmscribe.Change(action="promoted", name="entry")
is_promoted = run.library.log()[0].action == "promoted"


def by_length(texts: list[str]) -> list[list[float]]:
    return [[len(text), 1] for text in texts]


swarmscribe.Library(embedder=by_length)
swarmscribe.Run(embedder=semantic.LocalEmbedder(Path("model")))
swarmscribe.Run(embedder="a/model")  # type: ignore[arg-type]

evidence = library.evidence("name")
assert_type(evidence.offered, swarmscribe.Arm)
assert_type(evidence.recovery_effect, swarmscribe.Interval | None)
assert_type(library.evaluate("name", ["a"], lambda task: bool(task.prompt)), swarmscribe.Evaluation)
assert_type(swarmscribe.Run(holdout=0.1).resume(task.export()), swarmscribe.Task | None)
assert_type(library.tidy(dry_run=True), swarmscribe.Report)
