import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from graphql import build_schema, parse, validate
from hypothesis import example, given, strategies as st

from swarmscribe.merge import Gate, GitHub, GitHubError, client

from ..strategies import fewer, nouns
from ..support import make_repo, write

REAL_SCHEMA = Path(__file__).parents[3] / "shared/github/schema.graphql"
MUTATION_PAUSE = client._MUTATION_PAUSE
SECONDARY = {"errors": [{"message": "You have exceeded a secondary rate limit."}]}


@pytest.fixture
def pauses(monkeypatch):
    taken, sleep = [], time.sleep
    monkeypatch.setattr(time, "sleep", lambda s: taken.append(s) if s >= 0.5 else sleep(s))
    return taken


def answering(status, body=None, **headers):
    return lambda request: (status, {k.replace("_", "-"): v for k, v in headers.items()}, body)


@pytest.mark.skipif(not REAL_SCHEMA.exists(), reason="GitHub's schema is not beside this checkout")
def test_every_query_is_valid_by_githubs_schema():
    schema = build_schema(REAL_SCHEMA.read_text(encoding="utf-8"), assume_valid=True)
    values = [getattr(value, "text", value) for value in vars(client).values()]
    texts = [text for text in values if str(text).startswith(("query(", "mutation("))]
    assert len(texts) == 17
    assert [error for text in texts for error in validate(schema, parse(text))] == []


@pytest.mark.parametrize(
    ("trouble", "pause"),
    [
        (answering(502), 0.5),
        (answering(504, "<html>"), 0.5),
        (answering(200, {"errors": [{"type": "RATE_LIMIT", "message": "Spent"}]}), 60),
        (answering(200, {"data": None, "errors": [{"type": "RATE_LIMITED"}]}), 60),
        (answering(200, SECONDARY), 60),
    ],
)
def test_a_read_is_tried_again_after_a_default_pause(approved, pauses, trouble, pause):
    approved.github.script = [trouble]
    assert (approved.unmet(page_size=1), pauses) == ([], [pause])


LIMITS = [
    (403, {"message": "Slow down"}),
    (429, None),
    (200, SECONDARY),
    (200, {"message": "Slow down"}),
    (200, SECONDARY | {"data": {"repository": None}}),
]


@fewer(30)
@given(st.sampled_from(LIMITS), st.integers(1, 120), st.integers(0, 4))
@example(LIMITS[1], 3, 1)
@example(LIMITS[2], 9, 2)
@example(LIMITS[3], 9, 3)
@example(LIMITS[4], 9, 0)
def test_any_read_waits_as_long_as_a_rate_limit_says(approved, pauses, limit, seconds, answered):
    pauses.clear()
    approved.github.script = [None] * answered + [answering(*limit, retry_after=str(seconds))]
    assert (approved.unmet(), pauses) == ([], [seconds])


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        (answering(502), "after 4 attempts"),
        (
            answering(401, {"message": "Bad credentials token-impl-app"}),
            r"credentials \[REDACTED\]",
        ),
        (answering(429, retry_after="3000"), "try again in 3000 s"),
        (answering(200, {"data": {"repository": None}, "errors": [{"message": "Gone"}]}), "Gone"),
    ],
)
def test_lasting_trouble_is_an_error_with_its_cause(world, pauses, trouble, words):
    world.github.script = [trouble] * 4
    with pytest.raises(GitHubError, match=words):
        world.gate().status()


@fewer(12)
@given(st.integers(1, 8))
@example(8)
def test_partial_data_is_never_ready(approved, request_number):
    damaged = []

    def with_an_error(request):
        damaged.append(request["query"])
        return 200, {}, approved.github.answer(request)[2] | {"errors": [{"message": "Timed out"}]}

    approved.github.script = [None] * request_number + [with_an_error]
    unmet = approved.unmet()
    # A person can name the required checks in place of the branch's rules.
    about_rules = damaged[0] in (
        client.RULES.text,
        client.PROTECTION.text,
        client.PUBLIC_PROTECTION.text,
    )
    assert unmet == [("data", "person" if about_rules else "github")]


@pytest.mark.parametrize("arrived", [True, False])
def test_a_post_that_got_a_502_is_looked_for_and_never_sent_again(proved, arrived):
    def lose_the_answer(request):
        if "mutation" not in request["query"]:
            return proved.github.answer(request)
        if arrived:
            proved.github.answer(request)
        return 502, {}, None

    proved.github.script = [lose_the_answer] * 20
    try:
        proved.gate("review-app").review(proved.github.sha())
    except GitHubError as error:
        said = str(error)
    else:
        said = ""
    assert (len(proved.github.reviews), "not sent again" in said) == (arrived, not arrived)


@pytest.mark.parametrize(("moves", "rule"), [(1, "proof"), (30, "data")])
def test_a_head_that_moves_during_the_read_is_read_again(approved, moves, rule):
    def moving(request):
        approved.push({"shop.sh": str(len(approved.github.script))})
        return approved.github.answer(request)

    approved.github.script = [None, *[moving] * moves]
    assert approved.unmet()[0][0] == rule


def test_a_thread_that_is_still_open_when_read_back_is_not_called_resolved(world):
    world.github.open_thread(("dev", "Accepted: fine"))
    world.github.script = [None, answering(200, {"data": {"resolveReviewThread": {}}})]
    [result] = world.gate().resolve_threads()
    assert (result.resolved, result.refused) == (False, True)


def test_the_token_comes_from_gh_last(world, tmp_path, monkeypatch):
    write(tmp_path / "bin/gh", "#!/bin/sh\necho token-from-gh\n").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    for variable, viewer in (("NONE", "from-gh"), ("GITHUB_TOKEN", "b"), ("GH_TOKEN", "a")):
        monkeypatch.setenv(variable, f"token-{viewer}")
        Gate(1, github=(github := GitHub("o/r", url=world.github.url))).resolve_threads()
        assert (world.github.viewer, "token-" in repr(github)) == (viewer, False)


@given(nouns, st.sampled_from(["", ":8443"]), st.sampled_from(["", "/", "/api/v3", "/api/v3/"]))
def test_any_address_of_a_server_leads_to_its_endpoint(name, port, path):
    for host, expected in {
        "github.com": "https://api.github.com/graphql",
        f"{name}.ghe.com": f"https://api.{name}.ghe.com/graphql",
        f"{name}.example{port}": f"https://{name}.example{port}/api/graphql",
    }.items():
        for url in (host + path, f"https://{host}{path}", expected):
            assert repr(GitHub("o/r", url=url)) == f"GitHub('o/r', url={expected!r})"


def test_a_token_goes_to_no_host_that_the_user_did_not_name(tmp_path):
    with pytest.raises(ValueError, match="set GH_HOST"):
        Gate(1, repo=make_repo(tmp_path / "r", "git@git.example.com:o/r.git")).status()
    with pytest.raises(ValueError, match="https"):
        GitHub("o/r", url="http://git.example.com")


@pytest.fixture
def clock(world, monkeypatch):
    """The real pause between changes, on a clock that only the client's sleeping moves."""
    fake = SimpleNamespace(now=0.0, time=time.time, monotonic=lambda: fake.now)
    fake.sleep = lambda seconds: setattr(fake, "now", fake.now + seconds)
    monkeypatch.setattr(client, "time", fake)
    monkeypatch.setattr(client, "_MUTATION_PAUSE", MUTATION_PAUSE)
    return fake


def resolve_three(world, clock, first_answer=None):
    """Gives the results, and the time at which each change reached the server."""
    sent, clock.now = [], 0.0
    world.github.threads.clear()

    def noting(request):
        if "mutation" in request["query"]:
            sent.append(clock.now)
            if first_answer and len(sent) == 1:
                return first_answer(request)
        return world.github.answer(request)

    for _ in range(3):
        world.github.open_thread(("dev", "Accepted: fine"))
    world.github.script = [noting] * 20
    return world.gate().resolve_threads(), sent


def test_changes_are_a_second_apart_and_reads_do_not_wait(world, clock):
    assert (resolve_three(world, clock)[1], clock.now) == ([0, 1, 2], 2)


@fewer(10)
@given(st.integers(1, 240), st.sampled_from([None, {"thread": None}]))
@example(5, None)
@example(5, {"thread": None})
@example(900, None)
def test_a_change_is_sent_again_after_a_short_limit_and_none_during_a_long_one(
    world, clock, seconds, payload
):
    body = SECONDARY | {"data": {"resolveReviewThread": payload}}
    results, sent = resolve_three(world, clock, answering(200, body, retry_after=str(seconds)))
    if seconds <= 120:
        assert [result.resolved for result in results] == [True] * 3
        assert sent == [0, seconds, seconds + 1, seconds + 2]
    else:
        assert ([f"again in {seconds} s" in r.why for r in results], sent) == ([True] * 3, [0])


def test_a_change_that_was_made_is_not_sent_again_and_its_retry_after_is_kept(world, clock):
    def made(request):
        world.github.answer(request)
        return 200, {"retry-after": "5"}, {"data": {"resolve": {"thread": {"isResolved": True}}}}

    assert resolve_three(world, clock, made)[1] == [0, 5, 6]


def test_a_token_that_may_not_resolve_is_told_what_it_needs(world):
    world.github.locked = {world.github.open_thread(("dev", "Accepted: fine"))}
    assert "`contents: write`" in world.cli("impl-app", "resolve-threads", 1, exit_code=1)
