import asyncio
import sys

import pytest
from hypothesis import example, given, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule
from markdown_it import MarkdownIt

from swarmscribe import Run
from swarmscribe.reflex import (
    Action,
    Attempt,
    CommandVerifier,
    Comparison,
    Diagnosis,
    Reflex,
)

from ..strategies import fewer, joined, nouns, phrases
from ..support import TSC, scratch, write

LS, EDIT = Action("shell", {"command": "ls -la src"}), Action("edit_file", {"path": "a"})
BETTER = Comparison(best_before="a", best_after="b", score_before=0.3, score_after=0.35)


def proposing(*actions, **fields):
    fields = {"failure": "state", "labels": ["path_drift"], "cause": "c", "check": "k"} | fields
    return lambda signal: Diagnosis(actions=actions, **fields)


def crash(_):
    raise OSError("it broke")


def recover(*actions, reflex=None, **host):
    reflex = reflex or Reflex()
    host = {
        "diagnose": proposing(*actions),
        "act": lambda a: "out",
        "verify": lambda a: True,
    } | host
    return reflex.recover(reflex.request(), **host)


PATTERNS = {
    "nothing new": ("loop_detected", "logic", False),
    "Error: prompt is too long": ("context_overflow", "state", False),
    "curl: (7) Connection refused": ("service_unavailable", "environment", True),
    "HTTP 429": ("retry_storm", "environment", True),
    "You exceeded your quota": ("budget_exhausted", "environment", False),
    "cat: a: No such file or directory": ("path_drift", "state", False),
    "error: patch does not apply": ("stale_diff", "state", False),
    "line 429: 2 failed": ("quality_gate_failure", "logic", False),
}


@fewer(3)
@given(phrases, st.integers(0, 1000), st.booleans())
def test_the_default_diagnosis_knows_each_pattern_at_either_end_of_a_result(line, lines, is_first):
    for sign, expected in PATTERNS.items():
        result = "\n".join([sign, *[line] * lines][:: 1 if is_first else -1])
        reflex = Reflex(objective="Ship it")
        cycle = reflex.recover([reflex.observe("tool", {}, result, error=True) for _ in "123"][-1])
        diagnosis = cycle.decision.diagnosis
        assert (diagnosis.labels[0], diagnosis.failure, diagnosis.transient) == expected
        assert (cycle.outcome, "Ship it" in cycle.message) == ("no_act", True)


BY_PREFERENCE = [Action("skill_search", {"query": "x"}), LS]
BY_PREFERENCE += [Action("read_file"), Action("git_diff"), Action("web_fetch")]


@given(st.lists(st.sampled_from([*BY_PREFERENCE, EDIT, Action("deploy")]), min_size=1))
def test_the_most_preferred_allowed_action_is_the_one_taken_in_any_order(actions):
    cycle = recover(*actions, act=(taken := []).append)
    assert taken == [action for action in BY_PREFERENCE if action in actions][:1]
    assert cycle.outcome == ("resolved" if taken else "escalated")
    assert cycle.crystallize_candidate == bool(taken)


@pytest.mark.parametrize(
    ("action", "owner"),
    [
        (Action("shell", {"command": "pip install x"}), "platform"),
        (Action("shell", {"command": "ls", "run_in_background": True}), "ops"),
        (Action("shell", {"command": "git push"}), None),
        (Action("shell", {"script": "ls"}), None),
        (Action("read_file", {"command": "create", "path": "a"}), None),
        (EDIT, "author"),
    ],
)
def test_anything_else_escalates_to_its_configured_owner(action, owner):
    reflex = Reflex(owners={"install": "platform", "background": "ops", "edit_file": "author"})
    cycle = recover(action, reflex=reflex, act=crash)
    assert (cycle.outcome, cycle.decision.owner, cycle.attempt) == ("escalated", owner, None)


_beyond = st.sampled_from(["edit", "move", "delete", "index", "push", "install", "other"])


@given(st.sets(_beyond), _beyond)
@example({"edit"}, "edit")
def test_a_wider_allowlist_adds_just_its_tools_and_no_shell_commands(also_allow, capability):
    def acts(action):
        reflex = Reflex(tools={"mine": capability, "shell": "shell"}, also_allow=also_allow)
        return recover(action, reflex=reflex).attempt is not None

    assert acts(Action("mine")) == (capability in also_allow)
    assert not acts(Action("unmapped"))
    for command in ("sed -i x a", "mv a b", "rm a", "git push", "pip install x"):
        assert not acts(Action("shell", {"command": command}))


@pytest.mark.parametrize(
    ("approved", "output", "verify", "result", "outcome"),
    [
        (None, "", lambda a: "READY", "resolved", "resolved"),
        (None, "", lambda a: "NOT READY: 1 failed", "verify_failed", "escalated"),
        (None, "", lambda a: "ALREADY", "verify_uncertain", "verify_uncertain"),
        (None, "", None, "verify_uncertain", "verify_uncertain"),
        (None, Attempt(comparison=BETTER), crash, "resolved", "resolved"),
        (EDIT, "", lambda a: True, "resolved", "resolved"),
        (EDIT, "", None, "verify_uncertain", "escalated"),
        (EDIT, "", crash, "verify_uncertain", "escalated"),
        (EDIT, Attempt(comparison=BETTER), crash, "resolved", "resolved"),
        (EDIT, Attempt(comparison=BETTER), lambda a: False, "verify_failed", "escalated"),
    ],
)
def test_verification_takes_its_mode_from_the_action(approved, output, verify, result, outcome):
    cycle = recover(LS, approved=approved, act=lambda a: output, verify=verify)
    assert (cycle.verification.result, cycle.outcome) == (result, outcome)


@st.composite
def comparisons(draw):
    """A comparison, and how many of the three signs it was made to show."""
    changed, moved, predicted = draw(st.tuples(*[st.booleans()] * 3))
    before = draw(st.integers(0, 100))
    step = draw(st.integers(5, 50) if moved else st.integers(0, 4)) * draw(st.sampled_from([1, -1]))
    expected = draw(st.lists(nouns, min_size=1, max_size=3))
    counted = draw(st.booleans())
    wrong = expected[1:] if counted else ["another", *expected[1:]]
    comparison = Comparison(
        best_before="a",
        best_after="b" if changed else "a",
        score_before=before / 100,
        score_after=(before + step) / 100,
        predicted_removals=len(expected) if counted else expected,
        actual_removals=expected[::-1] if predicted else wrong,
    )
    return comparison, changed + moved + predicted


@given(comparisons())
@example((Comparison(best_after="b"), 1))
@example((Comparison(best_after="b", score_before="high", score_after=1), 1))
def test_a_search_resolves_on_two_signs_of_three(drawn):
    comparison, signs = drawn
    cycle = recover(LS, act=lambda a: Attempt(comparison=comparison))
    assert cycle.outcome == ("resolved" if signs >= 2 else "verify_uncertain")


@pytest.mark.parametrize(
    ("code", "outcome"),
    [
        ("pass", "resolved"),
        ("print('READY'); exit(1)", "escalated"),
        ("import os; os.kill(os.getpid(), 9)", "verify_uncertain"),
        ("import time; time.sleep(60)", "verify_uncertain"),
    ],
)
def test_the_built_in_verifier_goes_by_its_commands_exit(code, outcome):
    verify = CommandVerifier([sys.executable, "-c", code], timeout=0.3 if "sleep" in code else 60)
    assert recover(LS, verify=verify).outcome == outcome


def test_only_an_action_that_ran_is_done():
    async def unawaited(action):
        return "out"

    for act in (crash, unawaited, lambda a: Attempt(ran=False)):
        cycle = recover(LS, act=act)
        assert (cycle.outcome, cycle.attempt.done, cycle.verification) == ("escalated", False, None)
        assert ", done" not in cycle.report


@given(st.permutations(BY_PREFERENCE))
def test_safe_mode_ends_that_action_only(actions):
    reflex, (refused, other, *_) = Reflex(), actions
    blocked = recover(refused, reflex=reflex, act=lambda a: Attempt(blocked=True))
    assert blocked.outcome == "blocked-by-safe-mode"
    cycle = recover(refused, other, reflex=reflex)
    assert (cycle.decision.action, cycle.outcome) == (other, "resolved")


@given(
    st.sampled_from(["-la", "-al", "-l -a", "-a  -l"]),
    st.sampled_from(["src", "./src/", "'src'", '"./src"']),
    st.booleans(),
    st.sampled_from(["", ";", " # again", "\n"]),
)
def test_a_failed_recovery_is_refused_in_any_spelling_and_process(flags, path, flags_first, end):
    first, second = Reflex(), Reflex()
    recover(LS, reflex=first, verify=lambda a: False)
    second.restore(first.export())
    command = f"ls {flags} {path}{end}" if flags_first else f"ls {path} {flags}{end}"
    cycle = recover(Action("shell", {"command": command}), reflex=second)
    assert (cycle.number, cycle.decision.reason) == (2, "this recovery has already failed")


@fewer(2)
@given(
    st.lists(st.sampled_from([*BY_PREFERENCE, EDIT]), max_size=2),
    st.sampled_from(["out", Attempt(blocked=True), Attempt(ran=False), Attempt(comparison=BETTER)]),
    st.sampled_from([lambda a: False, lambda a: None, CommandVerifier(["true"])]),
)
def test_async_functions_give_the_cycle_that_plain_ones_do(actions, output, verify):
    def later(function):
        async def awaited(given):
            return function(given)

        return awaited

    host, reflex = {"diagnose": proposing(*actions), "act": lambda a: output}, Reflex()
    awaited = {step: later(function) for step, function in host.items()}
    cycle = asyncio.run(reflex.arecover(reflex.request(), verify=verify, **awaited))
    assert cycle == recover(verify=verify, **host)


_markup = ["`", "``", "```", " x", "\n", "# Forged", "<script>", "[a](b)", "*", "_", "\\", "==="]


@given(joined(_markup, min_size=1))
@example("`` x\n# Forged\n<script>[a](b)</script> *")
def test_a_report_keeps_any_text_as_text(hostile):
    cycle = recover(
        reflex=Reflex(objective=hostile),
        diagnose=proposing(LS, cause=hostile),
        act=lambda a: hostile,
    )
    html = MarkdownIt().render(cycle.report)
    assert (html.count("<h1>"), html.count("<h2>")) == (1, 5)
    assert not any(tag in html for tag in ("<script", "<a ", "<em"))


@fewer(2)
@given(st.lists(st.sampled_from(["path_drift", "stale_diff", "retry_storm"]), max_size=7))
@example(["path_drift"] * 3)
def test_each_pattern_that_recurs_adds_one_line_to_the_lessons_file(labels):
    with scratch() as folder:
        lessons = write(folder / "lessons.md", old := b"# Lessons\r\nOld")
        reflex = Reflex(lessons_file=lessons, max_cycles=9)
        for label in labels:
            recover(reflex=reflex, diagnose=proposing(LS, labels=[label]))
        recurring = {label for label in labels if labels.count(label) > 1}
        assert lessons.read_bytes().startswith(old)
        assert len(lessons.read_bytes().splitlines()) == 2 + len(recurring)


@pytest.mark.parametrize("propose", [True, False])
def test_a_tasks_resolved_cycle_briefs_the_next_agent(root, repo, name, propose):
    run = Run(root, repo=repo, fingerprint="fp", propose=propose, reflex=Reflex(repeats=2))
    text = "Publish the documentation site"
    with run.task(text, agent="a") as task:
        for _ in range(2):
            signal = task.reflex.observe("shell", {"command": "tsc"}, TSC[0], error=True)
        cycle = task.reflex.recover(signal, verify=lambda attempt: name in attempt.output)
    assert cycle.outcome == "resolved"
    assert [candidate.kind for candidate in run.scribe.pending()] == ["heuristic"] * propose
    run.end_wave(0)
    after = run.task(text, agent="b")
    assert len(after.briefing.names) == propose
    assert after.reflex.export() == Reflex().export()


ALLOWED = [LS, Action("read_file", {"path": "a"}), Action("web_search", {"query": "q"})]
FORBIDDEN = [EDIT, Action("shell", {"command": "rm a"}), Action("shell", {"command": "ls > a"})]


class Conversation(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.state, self.left, self.failed = Reflex().export(), 3, []

    def reflex(self, **settings):
        reflex = Reflex(**settings)
        reflex.restore(self.state)
        return reflex

    @rule()
    def a_person_approves_one_more(self):
        (reflex := self.reflex()).approve_cycles()
        self.state, self.left = reflex.export(), self.left + 1

    @rule(
        actions=st.lists(st.sampled_from(ALLOWED + FORBIDDEN), max_size=3),
        approved=st.sampled_from([None, None, EDIT]),
        lost=st.sampled_from([False, False, True]),
        verify_mode=st.sampled_from([True, True, False]),
        output=st.sampled_from(["out", crash, Attempt(blocked=True), Attempt(comparison=BETTER)]),
        verdict=st.sampled_from([True, False, None, crash, "missing"]),
    )
    def cycle(self, actions, approved, lost, verify_mode, output, verdict):
        acted, verified = [], []

        def answering(seen, answer):
            return lambda given: seen.append(given) or (crash(given) if answer is crash else answer)

        cycle = recover(
            reflex=(reflex := self.reflex(verify_mode=verify_mode)),
            diagnose=proposing(*actions, objective_lost=lost),
            act=answering(acted, output),
            verify=None if verdict == "missing" else answering(verified, verdict),
            approved=approved,
        )
        assert len(acted) == (cycle.decision.choice == "act")
        assert all(a in (*ALLOWED, approved) and a not in self.failed for a in acted)
        assert verify_mode or not acted
        if lost or not self.left:
            assert (cycle.outcome, acted) == ("escalated", [])
        if cycle.outcome == "resolved":
            assert cycle.attempt.done
            assert (verified and verdict is True) or cycle.attempt.comparison is BETTER
        if verified and verdict is False:
            assert cycle.outcome == "escalated"
            self.failed += acted
        self.state, self.left = reflex.export(), max(0, self.left - 1)


TestConversation = pytest.mark.hypothesis(Conversation.TestCase)
