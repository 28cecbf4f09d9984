import pytest
from hypothesis import example, given, strategies as st

from swarmscribe.merge import Line, Proof, read_verification, update_verification
from swarmscribe.merge.section import LABELS

from ..strategies import in_any_case, line_ends, phrases, shas
from ..support import DATA
from .conftest import proof

SAMPLE = (DATA / "cases/pr-body.md").read_text(encoding="utf-8")
_traps = ["\n", "\r", "**CI:** x", "## Verification", "```", "~~~", "<!--", "-->", "- ", "1. "]
_traps += ["===", "> "]
_texts = st.lists(st.sampled_from(_traps) | st.text(max_size=5), max_size=4).map("".join)
_lines = st.builds(Line, st.sampled_from(LABELS), _texts, st.lists(_texts, max_size=3))


def test_the_sample_is_read_and_written_back_as_it_is():
    lines = read_verification(SAMPLE)
    assert tuple(lines) == LABELS
    assert all(update_verification(SAMPLE, line) == SAMPLE for line in lines.values())
    made = Proof.from_line(lines["E2E (tester)"])
    assert (made.surface, made.command, made.head) == ("staging", "run 9003", "4f2a9c1")
    assert made.as_line(verified_by="re-running its command.") == lines["E2E (tester)"]


@given(
    st.lists(_lines, max_size=6),
    st.sampled_from(["", "Intro", SAMPLE, SAMPLE.replace("\n", "\r\n")]),
)
def test_a_section_round_trips_and_no_text_forges_a_line(lines, body):
    expected = read_verification(body)
    for line in lines:
        body = update_verification(body, line)
        expected[line.label] = line
    assert read_verification(body) == expected


@given(_lines, st.sampled_from(["\n", "\r\n"]))
def test_an_update_leaves_every_other_byte(line, end):
    old = str(read_verification(SAMPLE)[line.label])
    expected = SAMPLE.replace(old, str(line)).replace("\n", end)
    assert update_verification(SAMPLE.replace("\n", end), line) == expected


@given(_texts, _texts)
def test_no_field_of_a_proof_forges_its_head_or_link(observed, command):
    forged = "a, at head 0000000. https://example.com `"
    line = proof(
        observed=forged + observed, command=forged + command, surface="x — ran y"
    ).as_line()
    read = Proof.from_line(line)
    assert (read.head, read.link) == (proof().head, proof().link)


@given(st.sampled_from(LABELS), phrases, line_ends)
def test_a_line_that_is_quoted_hidden_or_elsewhere_does_not_count(label, text, end):
    def read(wrap):
        body = "## Verification\n\n" + wrap.format(f"**{label}:** {text}")
        return read_verification(body.replace("\n", end))

    assert read("{}") == {label: Line(label, text)}
    for wrap in (
        "```\n{}\n```",
        "<!--\n{}\n-->",
        "a <!--\n{}\n-->",
        "> {}",
        "    {}",
        "## Notes\n{}",
    ):
        assert read(wrap) == {}, wrap


@given(
    st.sampled_from(["## Verification", "\ufeff## verification:"]),
    st.sampled_from(["**{}**: ", "**{}:** ", "**{}:**\xa0"]),
    st.sampled_from(["", "- "]),
    st.sampled_from(LABELS),
    st.data(),
)
def test_a_section_as_people_type_it_is_read_and_updated(heading, form, bullet, label, data):
    typed, text = form.format(data.draw(in_any_case(label))), data.draw(phrases)
    body = f"{heading}\n{bullet}{typed}{text}\n---\n"
    assert read_verification(body) == {label: Line(label, text)}
    updated = update_verification(body, Line(label, "red"))
    assert updated == f"{heading}\n{bullet}**{label}:** red\n---\n"


@given(phrases, st.text("ab `'$-").map("sh {}x".format), phrases, shas, st.none() | phrases)
def test_a_proof_comes_back_from_the_body_as_it_was_written(surface, command, seen, head, how):
    command = " ".join(command.split())
    made = proof(head, surface=surface, command=command, observed=seen, negative_control=seen)
    line = made.as_line(verified_by=how)
    assert Proof.from_line(read_verification(update_verification(SAMPLE, line))[line.label]) == made


@given(st.sampled_from("`~"), st.integers(3, 6), st.integers(0, 6))
@example("`", 3, 0)
def test_an_open_fence_is_an_error_and_not_a_hidden_line(mark, opening, closing):
    body, line = f"{mark * opening}\nlog\n{mark * closing}", Line("CI", "green")
    if closing >= opening:
        assert read_verification(update_verification(body, line)) == {"CI": line}
    else:
        with pytest.raises(ValueError, match="fence"):
            update_verification(body, line)
