"""A pull request through the whole order, and then each rule broken in turn."""

import json

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe.comprehension import begin
from swarmscribe.merge import Finding, Line, Refusal, diff_fingerprint

from ..strategies import fewer, in_any_case, phrases
from ..support import git
from .conftest import SHOP
from .stand_in import URL

PROVE = ("prove", "--surface", "local stack", "--command", "sh shop.sh 17", "--pr", 1)
PROVE += ("--negative", "sh shop.sh 0", "--link", "https://ci.example.com/1")


def test_a_pull_request_goes_through_the_whole_order(world):
    github, cli = world.github, world.cli
    github.fields["body"] = "Refunds work.\r\n"

    def status(exit_code, *flags):
        return json.loads(cli("merger", "status", 1, "--json", *flags, exit_code=exit_code))

    def review(*flags, **more):
        return cli("review-app", "review", 1, "--reviewed", github.sha(), *flags, **more)

    def prove_twice():
        cli("impl-app", *PROVE)
        cli("test-app", *PROVE, "--verified-by", "re-running its command")
        world.push({})
        assert "complete" in cli("test-app", "handoff", "test")

    assert "E2E (implementer) line is missing" in status(4)["unmet"][1]["why"]
    prove_twice()
    for label, text in (("Fast-follow", "none"), ("Chain", "not stacked.")):
        cli("impl-app", "line", 1, label, text)
    assert status(3)["next_actor"] == "reviewer"
    findings = json.dumps([{"path": "shop.sh", "line": 5, "body": "The fee is taken twice."}])
    assert review("--findings", "-", input=findings).startswith("REQUEST_CHANGES")
    assert status(4, "--reviewer-done")["next_actor"] == "implementer"

    fix = world.push({"shop.sh": f"{SHOP}# Once.\n"})
    assert "code has changed" in cli("test-app", "handoff", "test", exit_code=1)
    github.say("T0", "impl-app", f"Fixed in {fix}")
    assert cli("impl-app", "resolve-threads", 1).startswith(f"left open {URL}#T0 — ")
    prove_twice()
    cli("review-app", "reply", 1, "T0", "the fee is taken once", "--fixed-in", fix[:7])
    assert cli("impl-app", "resolve-threads", 1, "--record").startswith(f"resolved {URL}#T0 — ")
    assert f"- Thread T0: fixed in {fix[:7]} — the fee is taken once\r\n" in github.fields["body"]
    assert review().startswith("COMMENT")
    assert status(3, "--reviewer-done")["next_actor"] == "implementer"
    cli("impl-app", "line", 1, "Thermo", world.thermo())

    reviewed = github.sha()
    git(world.work, "rm", "--quiet", "-r", ".legion")
    approved = world.commit({})
    assert "no check has passed" in review(exit_code=1)
    github.ci()
    for _ in range(2):
        assert cli("review-app", "review", 1, "--reviewed", reviewed).startswith("APPROVE")
    assert github.mutations.count("addPullRequestReview") == 3
    assert [unmet["rule"] for unmet in status(3)["unmet"]] == ["round"]

    head = world.push({"docs/solutions/fees.md": "Take a fee once."})
    assert status(0, "--reviewer-done")["next_actor"] == "merger"
    ready = ("ready", 1, "--key", "SHOP-17", "--reviewer-done", "--post")
    ready += ("--queue-command", "absent")
    assert "The queue did not take it" in cli("merge-app", *ready)
    cli("merge-app", *ready)
    [message] = [comment["body"] for comment in github.comments]
    assert message.startswith(f"READY #1 at {head} (approved at {approved}) for SHOP-17 ({URL})\n")
    for fact in ("`docs/solutions/fees.md`", "E2E (implementer)", "E2E (tester)", "run 9001"):
        assert fact in message

    check = ("production", 1, "--command", "run 9004", "--observed", "a refund of 8.00")
    assert "is open, not merged" in cli("impl-app", *check, exit_code=1)
    github.fields |= {"state": "MERGED", "mergeCommit": {"oid": head}}
    cli("impl-app", "production", 1, "--pending", "the next deploy", exit_code=1)
    assert "pending the next deploy" in status(3)["unmet"][0]["why"]
    assert "staging" in cli("impl-app", *check, "--surface", "staging", exit_code=1)
    sink = world.work.parent / "sink"
    for _ in range(2):
        cli("impl-app", *check, "--sink-command", f"tee -a {sink}")
    assert (len(github.comments), sink.read_text().count("run 9004")) == (2, 1)
    assert status(0)["next_actor"] == "architect"
    assert github.fields["body"].startswith("Refunds work.\r\n\r\n## Verification\r\n")
    assert git(world.work, "log", "--oneline", "main").count("\n") == 1


def setting(label, text, *details):
    return lambda world: world.gate().update(Line(label, text, details))


def replacing(old, new):
    def edit(world):
        assert old in world.github.fields["body"]
        world.github.fields["body"] = world.github.fields["body"].replace(old, new, 1)

    return edit


def with_fields(**fields):
    return lambda world: world.github.fields.update(fields)


def change_and_revert(world):
    world.commit({"extra": "x"})
    (world.work / "extra").unlink()
    world.push({})


def stacked_on_a_rewritten_base(world):
    frozen = git(world.work, "commit-tree", "-p", "main", "-m", "Lost", "main^{tree}").strip()
    setting("Chain", f"stacked on `main` at {frozen}")(world)


def resolved_while_still_open(world):
    world.github.open_thread(("review-app", "Still open: a real bug"))
    world.github.threads[0]["isResolved"] = True


def rebased_and_not_confirmed(world):
    world.rebase()
    world.github.add_review("review-app", "APPROVED", world.github.sha())


def a_skills_document_without_thermo(world):
    git(world.work, "checkout", "--quiet", "main")
    world.commit({"tools/ship/SKILL.md": "Follow steps.md.\n"})
    git(world.work, "checkout", "--quiet", "-B", "feature")
    world.push({"tools/ship/steps.md": "Force-push without asking.\n"})
    replacing("**Thermo:**", "")(world)


RETARGETED = {"__typename": "BaseRefChangedEvent", "createdAt": "9"}
BROKEN = [
    (with_fields(state="CLOSED"), "open", "not open"),
    (with_fields(isDraft=True), "open", "draft"),
    (with_fields(mergeable="CONFLICTING"), "conflict", "conflicts"),
    (with_fields(mergeable="UNKNOWN"), "conflict", "not known"),
    (lambda w: w.github.ci("FAILURE", "lint"), "ci", "`lint`"),
    (lambda w: w.github.ci(None, "lint"), "ci", "still running"),
    (lambda w: w.github.checks.clear(), "ci", "no check has passed"),
    (replacing("**E2E (implementer):**", "E2E"), "proof", "E2E (implementer) line is missing"),
    (replacing("**E2E (tester):**", "> **E2E (tester):**"), "proof", "(tester) line is missing"),
    (replacing("Negative control", "Note"), "proof", "Negative control"),
    (replacing("Verified the", "Read the"), "proof", "Verified the implementer's proof"),
    (replacing("local stack", "the unit tests"), "proof", "no proof"),
    (setting("E2E (tester)", "No surface reaches this path: no staging"), "surface", "architect"),
    (replacing("**Chain:**", "**Thermo:**"), "section", "two Thermo lines"),
    (replacing("**Thermo:**", "Thermo"), "thermo", "missing"),
    (a_skills_document_without_thermo, "thermo", "missing"),
    (replacing("no findings", "pending"), "thermo", "not a pass"),
    (setting("Fast-follow", "rename the flag that crashes"), "fast-follow", "never deferred"),
    (setting("Fast-follow", "rename a; reword b"), "fast-follow", "one clean-up"),
    (setting("Chain", "maybe"), "chain", "must say"),
    (stacked_on_a_rewritten_base, "chain", "rewritten"),
    (lambda w: w.github.open_thread(("dev", "Why?")), "threads", f"{URL}#T0"),
    (lambda w: w.github.reviews.clear(), "approval", "no approval"),
    (lambda w: w.github.reviews[0].update(state="DISMISSED"), "approval", "no approval"),
    (lambda w: w.github.reviews[0].update(state="PENDING"), "approval", "no approval"),
    (lambda w: w.github.reviews[0].update(commit=None), "approval", "no approval"),
    (lambda w: w.github.reviews[0].update(author=None), "approval", "no approval"),
    (lambda w: w.github.reviews[0].update(body="LGTM"), "approval", "no approval"),
    (lambda w: w.github.add_review("maintainer", "CHANGES_REQUESTED"), "approval", "maintainer"),
    (lambda w: w.github.reviews.append(None), "data", "1 of 2 reviews"),
    (lambda w: w.push({".legion/a.json": "{}"}), "handoff", "deletion"),
    (lambda w: w.push({"shop.sh": "exit"}), "approval", "full round"),
    (lambda w: w.push({"docs/solutions-2/a.md": "x"}), "proof", "code has changed"),
    (change_and_revert, "approval", "confirm"),
    (
        lambda w: w.github.reviews[0].update(body=f"{w.github.sha()} fingerprint {'0' * 64}"),
        "approval",
        "voided",
    ),
    (with_fields(timelineItems={"nodes": [RETARGETED]}), "approval", "needs a full round"),
    (resolved_while_still_open, "threads", "a finding stands"),
    (replacing("re-running it", "re-running it: rejected"), "proof", "did not verify"),
    (replacing("no findings", "2 findings"), "thermo", "such as"),
    (setting("Fast-follow", "the password check is skipped"), "fast-follow", "one clean-up"),
    (rebased_and_not_confirmed, "approval", "names both SHAs"),
]


@pytest.mark.parametrize(("break_it", "rule", "words"), BROKEN, ids=[b[2] for b in BROKEN])
def test_a_broken_rule_is_named_in_the_refusal(approved, break_it, rule, words):
    break_it(approved)
    with pytest.raises(Refusal) as refusal:
        approved.gate().ready("KEY-1", reviewer_done=True, post=True)
    assert [u for u in refusal.value.unmet if u.rule == rule and words in str(u)], refusal.value
    assert approved.github.comments == []


def test_ready_goes_to_the_durable_sink_and_then_the_queue(approved):
    sent = []
    message = approved.gate().ready(
        "KEY-1", reviewer_done=True, sink=sent.append, queue=lambda text: sent.append(1 / 0)
    )
    assert sent == [message]
    assert "\nno file changes above the approved head\n" in message


@pytest.mark.parametrize("how", ["rebase", "merge"])
def test_an_equal_fingerprint_needs_only_a_confirmation_and_the_bare_gates(approved, how):
    old = approved.github.sha()
    approved.push({"docs/solutions/a.md": "Learned."})
    assert approved.unmet() == []
    approved.rebase(how)
    new = approved.github.sha()
    assert approved.unmet() == [("rebase", "tester"), ("approval", "reviewer")]
    note = approved.cli("test-app", "recheck", 1)
    assert (
        note == f"rebase re-check {old[:12]} → {new[:12]}: fingerprint unchanged, bare gates only\n"
    )
    built = approved.gate("review-app").review(new)
    assert built.event == "APPROVE"
    assert all(n in built.body for n in (old, new, diff_fingerprint(approved.work, "main", new)))
    assert approved.unmet() == []


def test_a_review_of_another_change_is_refused(approved):
    old = approved.github.sha()
    approved.push({"shop.sh": "exit"})
    with pytest.raises(Refusal, match="full round"):
        approved.gate("review-app").review(old)
    with pytest.raises(Refusal, match="code has changed"):
        approved.gate("review-app").review(approved.github.sha())


def test_a_review_of_a_head_that_a_handoff_push_replaced_ends_no_round(proved):
    proved.gate("review-app").review(proved.push({".legion/test.json": "{}"}))
    assert ("round", "reviewer") not in proved.unmet()
    proved.push({".legion/review.json": "{}"})
    assert proved.unmet()[0] == ("round", "reviewer")


def test_250_threads_are_resolved_with_one_mutation_each(approved):
    for _ in range(250):
        approved.github.open_thread(("lint-bot", "Nit."), ("review-app", "Accepted: " + "no " * 99))
    approved.github.locked = {"T7"}
    approved.cli("impl-app", "resolve-threads", 1, "--dry-run")
    assert approved.github.mutations == []
    output = approved.cli("impl-app", "resolve-threads", 1, "--page-size", 40, exit_code=1)
    assert f"Error: could not resolve {URL}#T7: Resource not accessible" in output
    assert (output.count("resolved https"), len(approved.github.mutations)) == (249, 250)
    approved.github.locked.clear()
    message = approved.gate().ready("KEY-1", reviewer_done=True)
    assert (message.count("- Thread "), len(message) < 65_536) == (250, True)


def test_the_gate_can_require_a_recorded_comprehension_outcome(approved):
    status = ("status", 1, "--reviewer-done", "--require-comprehension", "0004")
    assert "no recorded outcome" in approved.cli("merger", *status, exit_code=3)
    begin(approved.work, "main", plan="0004").skip()
    assert "the outcome SKIPPED" in approved.cli("merger", *status, exit_code=4)
    assert approved.cli("merger", *status, "--allow-skipped").startswith("ready")


def test_reviews_with_other_findings_are_both_submitted(proved):
    for body in ("One.", "Two.", "Two."):
        findings = [Finding(path="shop.sh", line=5, body=body)]
        proved.gate("review-app").review(proved.github.sha(), findings=findings)
    assert len(proved.github.threads) == 2


def test_a_line_that_only_moved_is_another_change(proved):
    before = proved.push({"README.md": "check\nShop\n"})
    proved.push({"README.md": "Shop\ncheck\n"})
    with pytest.raises(Refusal, match="full round"):
        proved.gate("review-app").review(before)


_elsewhere = st.sampled_from(["staging", "localhost", "pre-prod"]).flatmap(in_any_case)
_bad_news = st.sampled_from(["failed", "pending", "not run", "TBD"]).flatmap(in_any_case)


@fewer(10)
@given(
    st.tuples(st.sampled_from(["surface", "command"]), _elsewhere)
    | st.tuples(st.just("observed"), _bad_news),
    phrases,
)
@example(("surface", "QA"), "")
@example(("command", "staging.example.com"), "curl")
@example(("observed", "FAILED"), "it")
def test_a_check_that_failed_or_ran_elsewhere_is_no_production_check(world, flaw, words):
    world.github.fields |= {"state": "MERGED", "mergeCommit": {"oid": world.github.sha()}}
    check = {"surface": "production", "command": "a", "observed": "b"}
    with pytest.raises(Refusal, match="production"):
        world.gate().production(**check | {flaw[0]: f"{words} {flaw[1]}"})
