"""Every query and mutation that is sent to GitHub's GraphQL API. None of them merges."""

_REPOSITORY = "$owner: String!, $name: String!"
_PAGE = "$size: Int!, $after: String"
_PAGING = "totalCount pageInfo { hasNextPage endCursor }"
_AUTHOR = "author { __typename login }"
_SUITE = """databaseId status conclusion app { slug databaseId }
    workflowRun { databaseId event workflow { id name } }"""
_CONTEXT = f"""__typename
    ... on StatusContext {{ context state createdAt creator {{ __typename login }} }}
    ... on CheckRun {{ name status conclusion databaseId startedAt checkSuite {{ {_SUITE} }} }}"""
_RULE = """type parameters {
    ... on RequiredStatusChecksParameters { requiredStatusChecks { context integrationId } }
    ... on WorkflowsParameters { workflows { path repositoryId } } }"""


def _of_pull(fields: str, variables: str = "") -> str:
    return f"""query({_REPOSITORY}, $number: Int!, {variables}) {{
      repository(owner: $owner, name: $name) {{ pullRequest(number: $number) {{ {fields} }} }} }}"""


def _of_commit(fields: str) -> str:
    return f"""query({_REPOSITORY}, $oid: GitObjectID!, {_PAGE}) {{
      repository(owner: $owner, name: $name) {{
        object(oid: $oid) {{ ... on Commit {{ {fields} }} }} }} }}"""


def _page(connection: str, fields: str) -> str:
    return f"{connection}(first: $size, after: $after) {{ {_PAGING} nodes {{ {fields} }} }}"


def _paged(connection: str, fields: str) -> str:
    return _of_pull(_page(connection, fields), _PAGE)


PULL = _of_pull(
    f"""id number url state isDraft body mergeable headRefOid baseRefOid {_AUTHOR}
    baseRef {{ target {{ oid }} }} mergeCommit {{ oid }}
    timelineItems(last: 100, itemTypes: [
      BASE_REF_FORCE_PUSHED_EVENT, BASE_REF_CHANGED_EVENT, HEAD_REF_FORCE_PUSHED_EVENT
    ]) {{ nodes {{
      __typename
      ... on BaseRefChangedEvent {{ createdAt }}
      ... on HeadRefForcePushedEvent {{ beforeCommit {{ oid }} }}
    }} }}"""
)
THREADS = _paged(
    "reviewThreads",
    f"""id isResolved
    opener: comments(first: 1) {{ nodes {{ url {_AUTHOR} }} }}
    newest: comments(last: 1) {{ nodes {{ body state {_AUTHOR} }} }}""",
)
REVIEWS = _paged(
    "reviews",
    f"""url state body submittedAt commit {{ oid }}
    viewerDidAuthor authorCanPushToRepository {_AUTHOR}""",
)
COMMENTS = _paged("comments", "url body viewerDidAuthor")
CHECKS = _of_commit(f"statusCheckRollup {{ {_page('contexts', _CONTEXT)} }}")
SUITES = _of_commit(_page("checkSuites", _SUITE))
# A token may be denied any of the next five, and an old server may lack its fields. Each is a
# query of its own, so that the others still get an answer.
PROTECTION = _of_pull(
    """baseRef { branchProtectionRule { requiresStatusChecks requiredStatusCheckContexts
    requiredStatusChecks { context app { databaseId } } } }"""
)
PUBLIC_PROTECTION = _of_pull("baseRef { refUpdateRule { requiredStatusCheckContexts } }")
RULES = _of_pull(f"baseRef {{ {_page('rules', _RULE)} }}", _PAGE)
WORKFLOW_FILES = _of_commit(_page("checkSuites", "workflowRun { file { path repositoryName } }"))
REPOSITORY_ID = (
    f"query({_REPOSITORY}) {{ repository(owner: $owner, name: $name) {{ databaseId }} }}"
)
THREAD = "query($id: ID!) { node(id: $id) { ... on PullRequestReviewThread { isResolved } } }"

RESOLVE = """mutation($id: ID!) {
  resolveReviewThread(input: {threadId: $id}) { thread { isResolved } } }"""
REPLY = """mutation($id: ID!, $body: String!) {
  addPullRequestReviewThreadReply(input: {pullRequestReviewThreadId: $id, body: $body}) {
    comment { url } } }"""
REVIEW = """mutation($input: AddPullRequestReviewInput!) {
  addPullRequestReview(input: $input) { pullRequestReview { url } } }"""
COMMENT = """mutation($id: ID!, $body: String!) {
  addComment(input: {subjectId: $id, body: $body}) { commentEdge { node { url } } } }"""
SET_BODY = """mutation($id: ID!, $body: String!) {
  updatePullRequest(input: {pullRequestId: $id, body: $body}) { pullRequest { id } } }"""
