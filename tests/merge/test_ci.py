"""CI is green only when all that is required has run, and no run is unfinished."""

import json

import pytest
from hypothesis import given, strategies as st

from swarmscribe.merge import Refusal, Settings, ci
from swarmscribe.merge.records import Check, Required, RequiredCheck, Suite

from .conftest import pull_request
from .stand_in import account

RUNNING = {"status": "IN_PROGRESS", "conclusion": None}
QUEUED = {"status": "QUEUED", "conclusion": None}


def denied(info, **arguments):
    raise PermissionError("Resource not accessible by integration")


def timed_out(info, **arguments):
    raise TimeoutError("Something went wrong")


def verdict(world, *flags):
    """The state, and the reasons for it, as `merge status` prints them."""
    command = ("status", 1, "--reviewer-done", "--json", "--page-size", 2, *flags)
    found = json.loads(world.cli("merger", *command, exit_code=None))
    return found["state"], " ".join(item["why"] for item in found["unmet"])


def as_admin(github, name, app=None):
    check = {"context": name, "app": app and {"databaseId": app}}
    rule = {"requiresStatusChecks": True, "requiredStatusChecks": [check]}
    github.base["branchProtectionRule"] = rule | {"requiredStatusCheckContexts": [name]}


def as_reader(github, name):
    github.base["refUpdateRule"] = {"requiredStatusCheckContexts": [None, name]}


def as_app(github, name):
    as_reader(github, name)
    github.base["branchProtectionRule"] = denied


def by_ruleset(github, name, app=None):
    checks = [{"context": name, "integrationId": app}]
    parameters = {"__typename": "RequiredStatusChecksParameters", "requiredStatusChecks": checks}
    github.rules += [{"type": "DELETION"}] * 3  # So that it is on a later page.
    github.rules.append({"type": "REQUIRED_STATUS_CHECKS", "parameters": parameters})


def require_workflow(github, repository):
    workflows = [{"path": ".github/workflows/Audit.yml", "repositoryId": repository}]
    parameters = {"__typename": "WorkflowsParameters", "workflows": workflows}
    github.rules.append({"type": "WORKFLOWS", "parameters": parameters})


@pytest.mark.parametrize("require", [as_admin, as_reader, as_app, by_ruleset])
def test_a_required_check_that_has_not_started_is_waited_for(approved, require):
    require(approved.github, "build")
    with pytest.raises(Refusal, match=r"have not started at \w+: `build`"):
        approved.gate().ready("KEY-1", reviewer_done=True)
    with pytest.raises(Refusal, match="have not started"):
        approved.gate("review-app").review(approved.github.sha())
    assert verdict(approved)[0] == "wait"
    approved.github.ci("SKIPPED", "build")
    assert verdict(approved) == ("ready", "")


@pytest.mark.parametrize("require", [as_admin, by_ruleset])
def test_a_check_from_another_app_than_the_required_one_does_not_count(approved, require):
    require(approved.github, "test", 7)
    assert verdict(approved)[0] == "wait"
    approved.github.ci(run=2, workflow=None, app=("circle", 7))
    assert verdict(approved) == ("ready", "")


@pytest.mark.parametrize(
    ("creator", "state"), [("deploy-bot", "ready"), ("other-bot", "wait"), ("dev", "wait")]
)
def test_a_commit_status_counts_if_the_required_app_set_it(approved, creator, state):
    by_ruleset(approved.github, "deploy", 7)
    approved.github.suite(2, None, ("deploy-bot", 7), **QUEUED)
    status = {"__typename": "StatusContext", "context": "deploy", "state": "SUCCESS"}
    status |= {"createdAt": "1", "creator": account(creator)}
    approved.github.checks[approved.github.sha()].append(status)
    assert verdict(approved)[0] == state


SWITCHED_OFF = {"requiresStatusChecks": False, "requiredStatusCheckContexts": ["build"]}


@pytest.mark.parametrize("protection", [SWITCHED_OFF, denied])
def test_protection_that_is_off_or_that_only_an_admin_sees_requires_nothing(approved, protection):
    approved.github.base["branchProtectionRule"] = protection
    assert verdict(approved) == ("ready", "")


def test_a_required_workflow_is_not_met_by_a_local_one_of_the_same_name(approved):
    require_workflow(approved.github, repository=2)
    approved.github.ci(run=2, workflow="Audit")
    assert "`.github/workflows/Audit.yml`" in verdict(approved)[1]
    approved.github.ci(run=3, workflow="Audit")
    approved.github.suite(3)["workflowRun"]["file"]["repositoryName"] = "o/policies"
    assert verdict(approved) == ("ready", "")


def hide_the_workflows_file(github):
    require_workflow(github, repository=1)
    github.suite()["workflowRun"]["file"] = None


def lack_rulesets(github):
    def answer(request):
        return github.answer(request | {"query": request["query"].replace(" rules(", " gone(")})

    github.script = [answer] * 100


@pytest.mark.parametrize(
    "hide",
    [
        lambda github: github.base.update(rules=denied),
        lambda github: github.base.update(branchProtectionRule=denied, refUpdateRule=denied),
        lambda github: github.base.update(branchProtectionRule=denied, rules=None),
        lambda github: github.base.update(branchProtectionRule=timed_out),
        lambda github: github.base.update(rules=None),
        lambda github: setattr(github, "base", None),
        lambda github: github.rules.append({"type": "REQUIRED_STATUS_CHECKS"}),
        hide_the_workflows_file,
        lack_rulesets,
    ],
)
def test_rules_that_cannot_be_seen_are_named_by_the_user(approved, hide):
    hide(approved.github)
    state, why = verdict(approved)
    assert (state, "--required-check" in why) == ("wait", True)
    assert verdict(approved, "--required-check", "build")[1].endswith(": `build`")
    assert verdict(approved, "--required-check", "test") == ("ready", "")


def test_the_environment_names_checks_with_spaces_in_quotes(approved, monkeypatch):
    monkeypatch.setenv("SWARMSCRIBE_MERGE_REQUIRED_CHECK", 'test "build (linux, 3.12)"')
    assert verdict(approved)[1].endswith(": `build (linux, 3.12)`")


@pytest.mark.parametrize(
    ("suite", "state"),
    [
        ({"workflow": "Build", **QUEUED}, "wait"),
        ({"workflow": "Build", "status": "WAITING"}, "wait"),
        ({"workflow": "Build", "conclusion": "ACTION_REQUIRED"}, "wait"),
        ({"workflow": "Build", "conclusion": "STARTUP_FAILURE"}, "blocked"),
        ({"workflow": "Build", "conclusion": "CANCELLED"}, "blocked"),
        ({"workflow": "Build", "conclusion": "SKIPPED"}, "ready"),
        ({"workflow": "Tests", "conclusion": "CANCELLED"}, "ready"),
        ({"workflow": "Tests", **QUEUED}, "wait"),
        ({"workflow": "Tests", "run": 1, **QUEUED}, "ready"),
        ({"workflow": None, **QUEUED}, "wait"),
        ({"workflow": None, "app": ("idle", 7), **QUEUED}, "ready"),
        ({"workflow": None, "app": ("busy", 7), **RUNNING}, "wait"),
    ],
)
def test_a_run_with_no_job_yet(approved, suite, state):
    approved.github.suite(**{"run": 9002} | suite)
    assert verdict(approved)[0] == state


@pytest.mark.parametrize(("earlier", "meanwhile"), [("FAILURE", "blocked"), ("CANCELLED", "wait")])
def test_a_red_check_stands_until_the_newer_run_has_repeated_it(approved, earlier, meanwhile):
    approved.github.ci(earlier, "build")
    approved.github.ci("SUCCESS", "setup", run=9002, **RUNNING)
    assert verdict(approved)[0] == meanwhile
    approved.github.ci("SUCCESS", "build", run=9002)
    assert verdict(approved) == ("wait", "CI is still running: `Tests`")
    approved.github.suite(9002, status="COMPLETED", conclusion="SUCCESS")
    assert verdict(approved) == ("ready", "")


def test_a_run_that_was_cancelled_does_not_replace_a_red_check(approved):
    approved.github.ci("FAILURE", "build")
    approved.github.ci("CANCELLED", "gate", run=9002, conclusion="CANCELLED")
    assert verdict(approved, "--ignore-check", "gate")[1].endswith(": `build`")


def test_the_gate_does_not_wait_for_itself(approved):
    by_ruleset(approved.github, "gate")
    approved.github.ci("FAILURE", "gate", run=1, workflow="Gate")
    approved.github.suite(1, conclusion="FAILURE")
    assert verdict(approved, "--ignore-check", "gate") == ("ready", "")
    approved.github.ci(None, "gate", run=2, workflow="Gate", **RUNNING)
    approved.github.suite(3, "Gate", status="PENDING")
    assert verdict(approved, "--ignore-check", "gate") == ("ready", "")
    approved.github.ci(None, "lint", run=2)
    state, why = verdict(approved, "--ignore-check", "gate")
    assert (state, "`lint`" in why) == ("wait", True)


_jobs = st.tuples(st.sampled_from("abc"), st.sampled_from(["success", "skipped", "pending"]))


@given(st.lists(st.lists(_jobs, max_size=3), max_size=3), st.randoms())
def test_no_unfinished_run_hides_a_failure_that_it_has_not_repeated(later, random):
    first = Suite("github-actions", workflow_id="W", run=1, conclusion="FAILURE")
    suites, checks = [first], [Check("red", "failed", first)]
    for run, jobs in enumerate(later, 2):
        suites.append(first._replace(run=run, **RUNNING))
        checks += [Check(name, result, suites[-1]) for name, result in jobs]
    random.shuffle(checks)
    found = ci.unmet(pull_request(checks=checks, suites=suites), Settings(ignore_checks="a"))
    assert [each.waits for each in found] == [False]


_names = st.sets(st.sampled_from("abcd"))


@given(_names, _names, _names)
def test_passing_checks_are_green_just_when_each_required_one_has_run(ran, required, ignored):
    checks = [Check(name, "success") for name in ran]
    rules = Required(tuple(map(RequiredCheck, required)))
    found = list(
        ci.unmet(pull_request(checks=checks, required=rules), Settings(ignore_checks=ignored))
    )
    assert (not found) == (bool(ran - ignored) and required <= ran | ignored)
    assert all(each.waits for each in found)
