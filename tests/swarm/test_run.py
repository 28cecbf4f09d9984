import logging
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import ModelCurator, Run
from swarmscribe.swarm.waves import summary

from ..strategies import fewer, json_values, line_ends, nouns, phrases
from ..support import TOKEN, block, git, scratch, skill


def work(run, number, wave=1):
    with run.task(f"task {number}", agent=f"worker-{number}", wave=wave) as task:
        return task.finish(f"Done.\n\n{block(body=f'lesson {number}')}", passed=True)


@fewer(4)
@given(
    st.booleans(), st.text(), nouns, st.integers(0, 99), st.lists(phrases, min_size=1), line_ends
)
@example(True, "verifier", "worker-3", 2, ["Done.", "All."], "\r\n")
def test_any_role_is_asked_for_proposals_and_has_them_queued_only_after_the_opt_in(
    propose, role, agent, wave, lines, end
):
    with scratch() as root:
        run = Run(root, repo=root, fingerprint="fp", propose=propose)
        with run.task("t", agent=agent, role=role, wave=wave, id="mine") as task:
            assert task.finish(end.join([*lines, block()])) == end.join(lines)
            task.finish(block())
        queued = [(one.proposed_by, one.wave, one.run_id) for one in run.scribe.pending()]
    assert (task.id, queued) == ("mine", [(agent, wave, run.run_id)] * propose)
    assert ("\n### SKILL CANDIDATE\ntrigger: " in task.prompt) == bool(task.prompt) == propose
    assert "\n\n" not in task.prompt


@fewer(4)
@given(st.dictionaries(nouns, json_values) | st.integers() | st.builds(object))
@example({"files": 3})
def test_an_answer_of_the_users_own_type_comes_back_and_is_no_failure(run, answer):
    assert run.task("t", agent="a").finish(answer) is answer
    assert run.end_wave(0, curate=False).failures == {}


@fewer(6)
@given(
    st.integers(0, 999),
    st.lists(phrases, min_size=1, max_size=3),
    st.lists(nouns, min_size=1, max_size=5, unique=True),
    st.booleans(),
)
def test_a_wave_ends_with_one_provenance_heuristic(wave, lines, files, passed):
    about = {"objective": "\n".join(lines), "files_changed": [Path(files[0]), *files[1:]]}
    with scratch() as root:
        run = Run(root, repo=root, fingerprint="fp")
        run.end_wave(wave, **about, passed=passed, curate=False)
        [note] = run.scribe.pending()
    result = "passed" if passed else "failed"
    assert (note.kind, note.provenance, note.trigger) == (
        "heuristic",
        True,
        f"wave-{wave} {result}",
    )
    assert note.body.split(" | ") == [
        f"Objective: {' '.join(lines)}",
        f"Files changed ({len(files)}): {', '.join(files)}",
        f"Verifier: {result}",
    ]


@given(st.text() | st.just(f"{TOKEN} " * 99), st.lists(st.text(min_size=1)), st.integers(1, 300))
def test_a_summary_is_one_line_that_always_has_its_three_parts(objective, files, repeats):
    line = summary(objective * repeats, files * repeats, False)
    assert len(line) <= 800
    assert len(line.splitlines()) == 1
    assert f" | Files changed ({len(files) * repeats}): " in line
    assert line.endswith("Verifier: failed")


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_counts_are_right_across_processes_and_the_repository_stays_clean(
    root, repo, method, caplog
):
    run = Run(root, repo=repo, propose=True, capacity=5, curator=ModelCurator(str))
    with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
        assert set(pool.map(work, [run] * 8, range(8))) == {"Done."}
    assert str(run.end_wave(1, curate=False)) == "scribe: candidates=5, queue=5, drops=4"
    [warning] = [record for record in caplog.records if record.levelno >= logging.WARNING]
    assert "capacity" in warning.getMessage()
    assert git(repo, "status", "--porcelain", "--ignored") == ""


@fewer(5)
@given(st.lists(st.tuples(st.integers(0, 1), st.integers(1, 2), st.booleans()), max_size=6))
@example([(0, 1, True), (0, 2, True), (1, 1, True), (0, 1, False)])
def test_counts_are_per_run_and_wave(writes):
    with scratch() as root:
        runs = [Run(root, repo=root, fingerprint="fp", propose=True) for _ in range(2)]
        for number, (by, wave, is_a_task) in enumerate(writes):
            work(runs[by], number, wave) if is_a_task else runs[by].scribe.write(skill(wave=wave))
        report = runs[0].end_wave(1, curate=False)
    own = sum(write[:2] == (0, 1) for write in writes)
    assert str(report) == f"scribe: candidates={own + 1}, queue={len(writes) + 1}, drops=0"


async def waits(event):
    pass


@pytest.mark.parametrize(
    ("wrong", "errors", "message"),
    [
        *(({"run_id": value}, (TypeError, ValueError), "run_id") for value in (5, "")),
        ({"propose": "yes"}, TypeError, "propose"),
        ({"curator": str.upper}, TypeError, r"ModelCurator\(model\)"),
        *(({"hooks": hooks}, TypeError, "hook") for hooks in (print, ["print"], [waits])),
        *(
            ({"holdout": share}, (TypeError, ValueError), "holdout must be")
            for share in (-0.1, 10, float("nan"), "0.1", True)
        ),
    ],
)
def test_a_wrong_argument_is_refused_by_name(wrong, errors, message):
    with pytest.raises(errors, match=message):
        Run(**wrong)


@given(st.lists(st.lists(st.integers(0, 4), max_size=3), max_size=4))
def test_answers_that_repeat_each_other_queue_each_proposal_once(answers):
    with scratch() as root:
        run, seen = Run(root, repo=root, fingerprint="fp", propose=True), set()
        task = run.task("t", agent="task")
        for numbers in answers:
            blocks = (block(f"case {number}") for number in dict.fromkeys(numbers))
            text = "\n".join(["Done.", *blocks])
            assert task.capture(text) == "Done."
            run.scribe.capture(text, proposed_by="scribe", seen=seen)
        task.finish("", passed=False)
        task.capture(block("after the failure"))
        queued = sorted((c.proposed_by, c.trigger) for c in run.scribe.pending())
    cases = sorted({f"case {number}" for numbers in answers for number in numbers})
    assert queued == [(who, case) for who in ("scribe", "task") for case in cases]


@given(st.lists(st.sampled_from([True, False, None, "raises"]), min_size=1, max_size=4))
def test_no_proposal_is_queued_once_a_task_has_failed(repo, endings):
    with scratch() as root:
        run = Run(root, repo=repo, fingerprint="fp", propose=True)
        task, first, has_failed, expected = run.task("Fix it", agent="a"), None, False, []
        for number, ending in enumerate(endings):
            first = ending if first is None else first
            has_failed |= ending is False or first == "raises"
            if ending == "raises":
                task.fail(KeyError())
            else:
                task.finish(block(f"case {number}"), passed=ending)
                expected += [f"case {number}"] * (not has_failed)
        assert [candidate.trigger for candidate in run.scribe.pending()] == expected


@pytest.mark.parametrize(("seen", "queued"), [(set(), 1), ([], 1), (7, 3), (frozenset(), 3)])
def test_seen_may_be_a_list_and_a_wrong_one_loses_nothing(run, seen, queued):
    for _ in range(2):
        assert run.task("Fix it", agent="a").capture(f"Done.\n{block()}", seen=seen) == "Done."
    assert all(run.scribe.capture(block(), proposed_by="a", seen=seen))
    assert len(run.scribe.pending()) == queued
