import json

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe.merge import Refusal, check_handoff, prove, read_handoff, write_handoff

from ..strategies import encodings, fewer, in_any_case, json_values, nouns
from ..support import SPLIT_TOKENS, TOKEN, git, write
from .conftest import proof

PROOF = proof().as_json()
NO_LINK = PROOF | {"link": None, "criterion": "A void returns the money"}
IMPLEMENT = {"proof": [PROOF]}
VERIFIED = {"implementerProof": {"verdict": "verified", "how": "re-ran it"}}
REJECTED = {"implementerProof": {"verdict": "rejected", "how": "it has no proof"}}


_placeholders = st.sampled_from(["n/a", "none", "TBD", "todo.", "<fill in>", "-"])
_no_value = st.none() | st.integers() | st.text(" \t\n\u200b") | _placeholders.flatmap(in_any_case)


@given(st.dictionaries(st.sampled_from(list(PROOF)), _no_value), st.integers(0, 2))
def test_just_the_missing_or_blank_fields_of_any_proof_are_refused_by_name(flaws, place):
    item = {key: value for key, value in (PROOF | flaws).items() if value is not None}
    found = check_handoff("implement", {"proof": [*[PROOF] * place, item, PROOF]})
    assert sorted(unmet.why.split()[0] for unmet in found) == sorted(
        f"proof[{place}].{key}" for key in flaws
    )


_keys = ["proof", "implementerProof", "failed", "failures", "noSurface", "learningsInjected"]
_handoffs = st.dictionaries(st.sampled_from(_keys), json_values)


@given(st.sampled_from(["implement", "test"]), _handoffs, _handoffs)
def test_no_json_without_a_proof_passes_or_breaks_the_check(phase, handoff, implement):
    assert check_handoff(phase, handoff, implement=implement)


@given(json_values.filter(lambda value: not isinstance(value, dict)))
@example([IMPLEMENT])
def test_json_that_is_not_an_object_is_a_flaw_in_either_handoff(value):
    assert check_handoff("implement", value)
    assert check_handoff("test", value, implement=IMPLEMENT)
    assert check_handoff("test", VERIFIED | IMPLEMENT, implement=value)


@given(
    st.sampled_from(["pytest", "python -m pytest", "npm test", "cargo test", "go test", "jest"]),
    st.sampled_from(["{}", "cd app && {}", "CI=1 {} -q", "{} src"]),
)
def test_a_test_run_is_a_proof_only_on_a_real_surface_or_end_to_end(runner, form):
    def counts(**fields):
        return check_handoff("implement", {"proof": [PROOF | fields]}) == ()

    command = form.format(runner)
    assert not counts(command=command)
    assert counts(command=f"{command} tests/e2e")
    assert counts(command=command, surface="real-process harness")
    assert not counts(command=f"{command} tests/e2e", surface="Integration tests")


@pytest.mark.parametrize(
    ("handoff", "implement", "words"),
    [
        (VERIFIED | IMPLEMENT, IMPLEMENT, ""),
        (IMPLEMENT, IMPLEMENT, "implementerProof is missing"),
        (VERIFIED, IMPLEMENT, "proof must be an array"),
        (VERIFIED | IMPLEMENT, {"proof": []}, "must be rejected"),
        (VERIFIED | IMPLEMENT | {"failed": 2}, IMPLEMENT, "failures must record"),
        (REJECTED | {"failures": [" "]}, {}, "failures must record"),
        (REJECTED | {"failures": [{"evidence": "none"}]}, {}, "proof (implementer)"),
        (
            {"noSurface": "a staging queue"},
            {},
            "(architect): no surface reaches this path: a staging",
        ),
        (VERIFIED | {"proof": [NO_LINK | {"criterion": " "}]}, IMPLEMENT, "criterion is blank"),
        (VERIFIED | {"proof": [NO_LINK | {"link": "soon"}]}, IMPLEMENT, "link is not a URL"),
        ({"noSurface": ""}, {}, "must name the surface"),
    ],
)
def test_the_testers_handoff_is_judged_with_its_predecessor(handoff, implement, words):
    found = [str(unmet) for unmet in check_handoff("test", handoff, implement=implement)]
    assert [words in text for text in found] == [True] * bool(words)


@fewer(4)
@given(st.dictionaries(nouns, json_values, min_size=1, max_size=3), encodings)
@example({"mine": [None]}, "utf-16")
def test_a_write_keeps_unknown_keys_and_a_refused_one_changes_nothing(repo, mine, encoding):
    path = write(repo / ".legion/implement.json", json.dumps(mine).encode(encoding))
    before = path.read_bytes()
    with pytest.raises(Refusal, match="proof"):
        write_handoff(repo, "implement", {"proof": []})
    assert path.read_bytes() == before
    write_handoff(repo, "implement", IMPLEMENT)
    written = read_handoff(repo, "implement")
    assert (mine | {"learningsInjected": []}).items() <= written.items()
    assert PROOF.items() <= written["proof"][0].items()
    assert list(path.parent.iterdir()) == [path]


def proved(repo, **fields):
    given = {
        "surface": "sandbox",
        "command": f"echo {TOKEN} $((6*7))",
        "negative": "echo no; exit 3",
    }
    return prove(repo, link="https://ci.example.com/1", **given | fields)


def test_a_proof_records_what_really_happened(repo):
    made = proved(repo)
    assert made.head == git(repo, "rev-parse", "HEAD").strip()
    assert made.observed == "exit 0 with `[REDACTED] 42`"
    assert made.negative_control == "`echo no; exit 3` → exit 3 with `no`"
    assert "exit 0 with `403`" in proved(repo, negative="echo 403", refusal="403").negative_control


@pytest.mark.parametrize("split", SPLIT_TOKENS)
def test_a_proof_does_not_join_a_credential_that_hidden_characters_split(repo, split):
    write(repo / "output", split)
    assert proved(repo, command="cat output").observed == "exit 0 with `[REDACTED]`"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"command": "echo oops; false"}, "exited 1: `oops`"),
        ({"negative": "true"}, "was not refused"),
        ({"refusal": "denied"}, "was not refused"),
        ({"negative": "no-such-program"}, "did not run"),
        ({"command": "git commit -q --allow-empty -m x"}, "head moved"),
        ({"command": "touch a && git add a"}, "a has uncommitted changes"),
    ],
)
def test_a_run_that_proves_nothing_is_refused(repo, fields, words):
    with pytest.raises(Refusal, match=words):
        proved(repo, **fields)
