"""A finding is inline where the diff shows its lines, and in the review's body elsewhere."""

import json

import pytest
from hypothesis import example, given, strategies as st
from markdown_it import MarkdownIt

from swarmscribe.merge import Finding
from swarmscribe.merge.reading import shown_lines
from swarmscribe.merge.review import as_text, as_thread

from ..strategies import fewer
from ..support import git


def numbered(name, lines):
    return "".join(f"{name} {n}\n" for n in lines)


@pytest.fixture
def changed(proved):
    """In `long.txt`, lines 10 and 17 are edited and the old line 30 is removed."""
    git(proved.work, "checkout", "--quiet", "main")
    long = numbered("long", range(1, 41))
    proved.commit({name: numbered(name, range(9)) for name in ("gone", "old")} | {"long.txt": long})
    git(proved.work, "checkout", "--quiet", "-B", "feature")
    git(proved.work, "rm", "--quiet", "gone")
    git(proved.work, "mv", "old", "new")
    edited = long.replace("long 10", "ten").replace("long 17", "x").replace("long 30\n", "")
    proved.push({"long.txt": edited, "logo.png": b"\0", "added": "one\ntwo"})
    return proved


def review(world, findings, **options):
    return world.gate("review-app").review(world.github.sha(), findings=findings, **options)


def test_the_shown_lines_are_those_of_gits_own_diff(changed):
    shown = shown_lines(changed.work, "main", "feature")
    assert shown["long.txt"] == [range(7, 21), range(27, 33)]
    for path, spans in shown.items():
        assert list(filter(None, spans)) == list(changed.github.hunks(path))


def test_each_finding_is_either_inline_or_in_the_body(changed):
    inline = [("long.txt", None, 7), ("./long.txt", None, 32), ("long.txt", 8, 20), ("added", 2, 2)]
    outside = [("long.txt", None, 6), ("long.txt", None, 33), ("long.txt", 20, 27), ("added", 1, 3)]
    outside += [
        (path, None, 1) for path in ("README.md", "absent", "gone", "old", "new", "logo.png")
    ]
    findings = [
        Finding(path=path, start_line=first, line=last, body=f"Wrong at {path} {last}.")
        for path, first, last in inline + outside
    ]
    built = review(changed, findings)
    [submitted] = changed.github.reviews
    said = [thread["said"][0]["body"] for thread in changed.github.threads]
    assert said == [finding.body for finding in findings[: len(inline)]]
    assert [f for f in findings if f.body in submitted["body"]] == findings[len(inline) :]
    assert "`long.txt:20-27`" in submitted["body"]
    assert (built.findings, changed.github.mutations) == (tuple(findings), ["addPullRequestReview"])


@pytest.mark.parametrize(("correctness", "event"), [(True, "REQUEST_CHANGES"), (False, "COMMENT")])
def test_a_finding_in_the_body_counts_for_the_verdict(proved, correctness, event):
    finding = Finding(path="README.md", line=1, body="Stale.", correctness=correctness)
    assert (review(proved, [finding], dry_run=True).event, proved.github.mutations) == (event, [])


def test_a_line_that_github_rejects_after_all_goes_to_the_body_once(proved):
    proved.github.hunks = lambda path: []
    for _ in range(2):
        built = review(proved, [Finding(path="shop.sh", line=5, body="Taken twice.")])
    assert [submitted["body"] for submitted in proved.github.reviews] == [built.body]
    assert "Taken twice." in built.body


def test_a_body_that_github_would_not_take_is_an_error_before_anything_is_sent(proved):
    with pytest.raises(ValueError, match="GitHub takes 65,536"):
        review(proved, [Finding(path="README.md", line=1, body="x" * 70_000)])
    assert proved.github.mutations == []


@fewer(3)
@given(
    st.sampled_from(["path", "line", "body", "correctness", "start_line"]),
    st.sampled_from([0, 1.5, " ", [], {}]),
)
@example("corectness", False)
def test_a_bad_field_in_the_findings_file_is_named(world, field, value):
    items = json.dumps([{"path": "a", "line": 1, "body": "Wrong."} | {field: value}])
    command = ("review", 1, "--reviewed", "HEAD", "--findings", "-")
    assert (
        field in world.cli("review-app", *command, input=items, exit_code=1).partition("body:")[2]
    )


_numbers = st.integers(1, 30)


@given(st.lists(_numbers, min_size=4, max_size=4, unique=True).map(sorted), _numbers, _numbers)
def test_a_range_runs_forwards_and_is_inline_if_one_hunk_has_all_of_it(edges, first, last):
    shown = {"a": [range(*edges[:2]), range(*edges[2:])]}
    if first > last:
        with pytest.raises(ValueError, match=f"start_line {first} is after line {last}"):
            Finding(path="a", start_line=first, line=last, body="Wrong.")
    else:
        finding = Finding(path="./a", start_line=first, line=last, body="Wrong.")
        inline = set(range(first, last + 1)) <= {*shown["a"][0], *shown["a"][1]}
        assert (as_thread(finding, shown) is not None) == inline
        assert ("Wrong." in as_text([finding], shown)) != inline


_markup = st.lists(st.sampled_from(["```", "````", "~~~", "<!--", "\n", "# ", "a"])).map("".join)


@given(st.lists(_markup.map("a{}a".format), min_size=1, max_size=3))
def test_no_markup_in_a_finding_hides_another(texts):
    body = as_text([Finding(path="`<!--", line=1, body=text) for text in texts], {})
    fenced = [token.content for token in MarkdownIt().parse(body) if token.type == "fence"]
    assert fenced == [f"{text}\n" for text in texts]
