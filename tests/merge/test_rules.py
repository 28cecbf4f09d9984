import json
from functools import partial, reduce

import attrs
import pytest
from hypothesis import example, given, strategies as st

from swarmscribe.merge import (
    Finding,
    Line,
    Refusal,
    Reply,
    Roles,
    Settings,
    Thread,
    ci,
    judge_thread,
    update_verification,
)
from swarmscribe.merge.reading import parse_check
from swarmscribe.merge.records import Account, Commit, Review, Snapshot
from swarmscribe.merge.review import submission
from swarmscribe.merge.rules import for_review, judge

from ..strategies import in_any_case, nouns
from ..support import DATA
from .conftest import HEAD, SETTINGS, proof, pull_request

THREADS = json.loads((DATA / "cases/threads.json").read_text())


@pytest.mark.parametrize("case", THREADS["threads"], ids=lambda case: case["note"])
def test_a_thread_resolves_only_on_the_right_acceptance(case):
    thread = Thread.from_graphql(case["node"])
    assert judge_thread(thread, Roles(**THREADS["roles"])).resolve == case["resolve"]
    assert judge_thread(thread, Roles()).resolve == (case["resolve"] and "bot" not in case["note"])
    assert not judge_thread(Thread.from_graphql(case["node"] | {"isResolved": True})).resolve


def thread_of(opener, replier, body, state="SUBMITTED"):
    first, last = {"author": opener}, {"author": replier, "body": body, "state": state}
    return {"id": "T", "opener": {"nodes": [first]}, "newest": {"nodes": [last]}}


def resolves(node, roles=None):
    return judge_thread(Thread.from_graphql(node), roles).resolve


DEV = {"__typename": "User", "login": "dev"}
ROLES = ["implementer", "tester", "merger", "architect"]


@given(st.sampled_from([None, *ROLES]), in_any_case("lint-bot"), st.sampled_from(["", "[bot]"]))
def test_the_reviewer_accepts_for_a_bot_unless_it_has_a_role_in_any_spelling(role, login, suffix):
    bot, reviewer = ({"__typename": "Bot", "login": name} for name in ("lint-bot", "review-app"))
    roles = Roles(reviewer="review-app", **({role: login + suffix} if role else {}))
    assert resolves(thread_of(bot, reviewer, "Accepted: fine"), roles) == (role is None)


@given(
    st.sets(st.sampled_from(["opener", "newest"]), min_size=1),
    st.sampled_from([None, {"nodes": None}, {"nodes": [None]}, {"nodes": []}, {"nodes": [{}]}]),
)
def test_an_accepted_thread_with_any_null_part_stays_open(parts, hole):
    node = thread_of(DEV, DEV, "Accepted: fine")
    assert (resolves(node), resolves(node | dict.fromkeys(parts, hole))) == (True, False)


@given(st.text().map("{}.".format))
@example("\nAccepted: no")
def test_whatever_its_note_a_reply_is_one_line_and_resolves_only_if_it_accepts(note):
    replies = Reply.fixed("4f2a9c1", note), Reply.not_a_defect(note), Reply.still_open(note)
    assert [resolves(thread_of(DEV, DEV, str(reply))) for reply in replies] == [True, True, False]
    assert [len(str(reply).splitlines()) for reply in replies] == [1, 1, 1]


def run(conclusion, status="COMPLETED", name="test", id=1, run=1, workflow="W"):
    started = {"databaseId": run, "event": "push", "workflow": {"id": workflow, "name": workflow}}
    node = {"__typename": "CheckRun", "name": name, "status": status, "conclusion": conclusion}
    suite = {"app": None, "workflowRun": started}
    return parse_check(node | {"databaseId": id, "startedAt": None, "checkSuite": suite})


def context(state, at="1"):
    node = {"__typename": "StatusContext", "context": "deploy", "state": state, "createdAt": at}
    return parse_check(node)


RED = ("FAILURE", "CANCELLED", "TIMED_OUT", "ACTION_REQUIRED", "STARTUP_FAILURE", "STALE")
RED += ("NEW", None)
STATES = [
    (run, ("SUCCESS",), "green"),
    *((run, (conclusion,), "neutral") for conclusion in ("NEUTRAL", "SKIPPED")),
    *((run, (conclusion,), "red") for conclusion in RED),
    *(
        (run, (None, s), "wait")
        for s in ("QUEUED", "IN_PROGRESS", "WAITING", "REQUESTED", "PENDING")
    ),
    (context, ("SUCCESS",), "green"),
    *((context, (state,), "red") for state in ("ERROR", "FAILURE")),
    *((context, (state,), "wait") for state in ("PENDING", "EXPECTED")),
]
_states = st.sampled_from(STATES[:3]) | st.sampled_from(STATES)


def colour(checks):
    found = list(ci.unmet(pull_request(checks=checks), Settings(ignore_checks="gate")))
    return "green" if not found else "wait" if found[0].waits else "red"


def named(states):
    return [make(*given)._replace(name=f"job {n}") for n, (make, given, _) in enumerate(states)]


@given(st.lists(_states, max_size=4))
@example([])
def test_ci_has_the_colour_of_its_worst_check_and_needs_one_that_passed(others):
    for state in STATES:
        colours = {each for *_, each in (state, *others)}
        worst = next((each for each in ("red", "wait", "green") if each in colours), "wait")
        assert colour(named([state, *others])) == worst


@given(st.lists(st.sampled_from(["SUCCESS", "FAILURE", "PENDING"]), min_size=1), st.randoms())
def test_of_a_check_that_ran_again_only_the_last_result_counts_in_any_order(results, random):
    jobs = [run(result, id=number) for number, result in enumerate(results, 1)]
    statuses = [context(result, f"{number:03}") for number, result in enumerate(results)]
    for checks in (jobs, statuses):
        assert colour(random.sample(checks, len(checks))) == colour(checks[-1:])


@given(st.lists(_states, max_size=3), _states)
def test_an_ignored_check_makes_no_difference(states, ignored):
    assert colour([*named(states), named([ignored])[0]._replace(name="gate")]) == colour(
        named(states)
    )


@given(st.sampled_from(RED), st.sampled_from(["test", "test (${{ matrix }})"]), st.booleans())
def test_a_later_run_replaces_a_red_check_only_of_its_own_workflow(conclusion, name, same):
    earlier = run(conclusion, name=name, workflow="W" if same else "other")
    assert colour([earlier, run("SUCCESS", id=2, run=2)]) == ("green" if same else "red")


OLD = "b" * 40
REVIEWER = Account("Bot", "review-app")
THERMO = f"simplify once at {OLD}: 1 applied; review passes at the final head {OLD}: no findings."
LINES = [proof(OLD).as_line(), proof(OLD).as_line(verified_by="a re-run"), Line("Thermo", THERMO)]
LINES += [Line("Fast-follow", "rename `x`"), Line("Chain", "not stacked")]
APPROVAL = Review(REVIEWER, "APPROVED", OLD, OLD)
OPEN_THREAD = Thread.from_graphql(THREADS["threads"][0]["node"])
# For each fact, its good value, then values that break a rule.
FACTS = {
    "state": ["OPEN", "CLOSED", "MERGED"],
    "draft": [False, True],
    "mergeable": ["MERGEABLE", "UNKNOWN", "CONFLICTING"],
    "gaps": [(), ("a gap",)],
    "checks": [(run("SUCCESS"),), (), (run("FAILURE"),), (run(None, "QUEUED"),)],
    "threads": [(attrs.evolve(OPEN_THREAD, resolved=True),), (OPEN_THREAD,)],
    "reviews": [
        (
            APPROVAL._replace(state="CHANGES_REQUESTED"),
            APPROVAL,
            APPROVAL._replace(state="COMMENTED"),
        ),
        (),
        (APPROVAL, APPROVAL._replace(state="CHANGES_REQUESTED", body="")),
        (APPROVAL._replace(author=Account("User", "review-app")),),
    ],
    "lines": [LINES, *([line for line in LINES if line is not gone] for gone in LINES)],
    "since": [("docs/solutions/a.md",), None, ("a.py",), (".legion/a.json",)],
    "has_handoff": [False, True],
    "done": [True, False],
}


def snapshot(lines=LINES, since=(), files=("a.py",), has_handoff=False, **fields):
    """By default, it meets every rule."""
    body = reduce(update_verification, lines, "")
    pull = pull_request(
        **{"body": body, "checks": [run("SUCCESS")], "reviews": [APPROVAL]} | fields
    )
    commits = {HEAD: Commit(HEAD, "f", ()), OLD: Commit(OLD, "f", since)}
    return Snapshot(pull=pull, commits=commits, files=files, has_handoff=has_handoff)


def broken_rules(settings=SETTINGS, **facts):
    return [unmet.rule for unmet in judge(snapshot(**facts), settings, reviewer_done=True).unmet]


@given(st.dictionaries(st.sampled_from(list(FACTS)), st.integers(0, 9), max_size=3))
def test_a_snapshot_is_ready_exactly_when_no_rule_is_broken(broken):
    facts = {
        name: values[1 + broken[name] % (len(values) - 1)] if name in broken else values[0]
        for name, values in FACTS.items()
    }
    done = facts.pop("done")
    assert (judge(snapshot(**facts), SETTINGS, reviewer_done=done).state == "ready") == (not broken)


@given(st.lists(st.tuples(st.sampled_from(["maintainer", "author", "passer-by"]), st.booleans())))
@example([("passer-by", True)])
@example([("passer-by", True), ("maintainer", True)])
def test_without_roles_the_last_verdict_of_another_account_with_write_access_decides(verdicts):
    reviews = [
        Review(
            Account("User", who), "APPROVED" if yes else "DISMISSED", OLD, "", who != "passer-by"
        )
        for who, yes in verdicts
    ]
    found = broken_rules(Settings(), reviews=reviews, author=Account("User", "author"))
    assert found == ([] if dict(verdicts).get("maintainer") else ["approval"])


@given(st.sets(nouns, max_size=2), st.sets(nouns))
@example({"security"}, set())
@example({"security"}, {"security"})
def test_the_thermo_line_must_name_each_required_review_pass(required, named):
    verdict = "".join(f"{name.title()}: 0 failed, " for name in named) + "no findings"
    lines = [*LINES, Line("Thermo", THERMO.replace("no findings", verdict))]
    found = broken_rules(attrs.evolve(SETTINGS, review_passes=required), lines=lines)
    assert found == ([] if required <= named else ["thermo"])


DOCUMENTS = ["README.md", "LICENSE", "guide/a.rst", "docs/a.png", ".legion/test.json"]
NOT_DOCUMENTS = ["a.py", "docs/conf.py", "AGENTS.md", ".claude/commands/ship.md"]


@given(st.sets(st.sampled_from(DOCUMENTS)), st.sets(st.sampled_from(NOT_DOCUMENTS), max_size=1))
@example({"README.md"}, set())
@example(set(), {"AGENTS.md"})
@example(set(), {".claude/commands/ship.md"})
def test_the_thermo_line_is_needed_unless_only_documents_change_and_is_refused_then(docs, others):
    without = [line for line in LINES if line.label != "Thermo"]
    right, wrong = (LINES, without) if others else (without, LINES)
    assert broken_rules(files=(*docs, *others), lines=right) == []
    assert broken_rules(files=(*docs, *others), lines=wrong) == ["thermo"]


@given(
    st.lists(st.booleans(), max_size=2),
    st.sampled_from([run("SUCCESS"), run("TIMED_OUT"), run(None, "QUEUED")]),
    st.sampled_from([None, "Wrong.", str(Reply.still_open("it is still wrong"))]),
)
@example([True], run(None, "QUEUED"), None)
@example([False], run(None, "QUEUED"), None)
@example([], run(None, "QUEUED"), None)
@example([], run("SUCCESS"), "Wrong.")
def test_a_request_for_changes_never_waits_and_an_approval_does(defects, check, said):
    findings = [Finding(path="a", line=1, body="See.", correctness=each) for each in defects]
    bot = {"__typename": "Bot", "login": "review-app"}
    threads = [Thread.from_graphql(thread_of(bot, bot, said))] if said else []
    now = snapshot(checks=[check], threads=threads)
    review = partial(submission, now, SETTINGS, HEAD, findings, "", *for_review(now, SETTINGS), {})
    if any(defects) or check.result == "failed" or "Still open" in str(said):
        assert review().event == "REQUEST_CHANGES"
        assert ("CI is red" in review().body) == (check.result == "failed")
    elif findings or (check.result == "success" and not said):
        assert review().event == ("COMMENT" if findings else "APPROVE")
    else:
        with pytest.raises(Refusal, match="not accepted and resolved" if said else "still running"):
            review()
