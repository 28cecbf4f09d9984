"""Reading what a pull request's base branch requires, from its protection and its rulesets."""

from collections.abc import Iterator, Sequence
from typing import Any

from . import queries
from .checks import Required, RequiredCheck
from .client import GitHub, RejectedError, is_denial
from .paging import COMMIT, PULL, at, nodes

_BASE = (*PULL, "baseRef")
_PARAMETERS = {"REQUIRED_STATUS_CHECKS": "requiredStatusChecks", "WORKFLOWS": "workflows"}


def read(github: GitHub, number: int, head: str) -> Required:
    """Read the required checks. Rules that the token cannot see are only noted in `unseen`."""
    denied: list[str] = []
    unseen: list[str] = []
    checks = _classic(github, number, denied, unseen)
    rules = _list(github, queries.RULES, (*_BASE, "rules"), unseen, number=number)
    if checks is None and rules is None:
        # A branch without rules has an empty list of them, so nulls alone show nothing.
        unseen += denied or ["GitHub gave null for the branch's protection and for its rules"]
    by_rulesets = [
        RequiredCheck(check["context"], check["integrationId"])
        for check in _listed(rules or [], "REQUIRED_STATUS_CHECKS", unseen)
    ]
    workflows = list(_listed(rules or [], "WORKFLOWS", unseen))
    absent = _not_started(github, head, workflows, unseen) if workflows else ()
    return Required((*(checks or ()), *by_rulesets), absent, tuple(unseen))


def _classic(
    github: GitHub, number: int, denied: list[str], unseen: list[str]
) -> list[RequiredCheck] | None:
    """The checks that classic branch protection requires, or None if no protection is visible.

    Only an admin's token sees which App a check must come from.
    """
    errors: list[str] = []
    path = (*_BASE, "branchProtectionRule")
    rule = _value(github, queries.PROTECTION, path, errors, number=number)
    if rule and not rule["requiresStatusChecks"]:
        return []
    checks = [
        RequiredCheck(check["context"], at(check, ("app", "databaseId")))
        for check in at(rule, ("requiredStatusChecks",)) or ()
    ]
    if not rule or errors:
        path = (*_BASE, "refUpdateRule")
        public = _value(github, queries.PUBLIC_PROTECTION, path, unseen, number=number)
        if not (rule := public or rule):
            for error in errors:
                (denied if is_denial(error) else unseen).append(error)
            return None
    return checks + [RequiredCheck(n) for n in rule["requiredStatusCheckContexts"] or () if n]


def _listed(rules: list[dict[str, Any]], kind: str, unseen: list[str]) -> Iterator[dict[str, Any]]:
    """The checks or the workflows that the rules of one kind name."""
    for rule in rules:
        if rule["type"] == kind:
            if (items := at(rule, ("parameters", _PARAMETERS[kind]))) is None:
                unseen.append(f"GitHub gave a {kind} rule without its parameters")
            yield from items or ()


def _not_started(
    github: GitHub, head: str, workflows: list[dict[str, Any]], unseen: list[str]
) -> tuple[str, ...]:
    """The paths of the required workflows that have no run at `head`."""
    errors: list[str] = []
    suites = _list(github, queries.WORKFLOW_FILES, (*COMMIT, "checkSuites"), errors, oid=head)
    files = [suite["workflowRun"]["file"] for suite in suites or () if suite["workflowRun"]]
    own_id = _value(github, queries.REPOSITORY_ID, ("repository", "databaseId"), errors)
    own_name = f"/{github._owner}/{github._name}".casefold()

    def is_run_of(workflow: dict[str, Any], file: dict[str, Any]) -> bool:
        # A local workflow may have the same path as one that the organisation requires.
        is_local = f"/{file['repositoryName']}".casefold().endswith(own_name)
        same_place = own_id is None or is_local == (workflow["repositoryId"] == own_id)
        return bool(same_place and file["path"] == workflow["path"])

    absent = [w["path"] for w in workflows if not any(is_run_of(w, f) for f in files if f)]
    if absent and (errors or None in files):
        unseen += errors or ["GitHub does not say which file a workflow run is of"]
        return ()
    return tuple(absent)


def _value(
    github: GitHub, query: str, path: Sequence[str], errors: list[str], **variables: object
) -> Any:
    try:
        answer = github._query(query, **variables)
    except RejectedError as error:
        errors.append(str(error))
        return None
    errors += answer.errors
    return at(answer.data, path)


def _list(
    github: GitHub, query: str, path: Sequence[str], errors: list[str], **variables: object
) -> list[dict[str, Any]] | None:
    try:
        return nodes(github, query, path, errors, **variables)
    except RejectedError as error:
        errors.append(str(error))
        return None
