import pytest
import skills_ref
from hypothesis import given, strategies as st

from swarmscribe import Entry, Status
from swarmscribe._base.text import normalise, one_line
from swarmscribe.entries.entry import Bookkeeping
from swarmscribe.entries.skill_file import parse, render, tidy
from swarmscribe.library.shelves import name_for, slug

from ..support import scratch, write

TEXT = st.lists(st.text() | st.sampled_from(["---", "\n---\n", "a, b", "[", " #1", '"'])).map(
    lambda parts: normalise("".join(parts))[:300]
)
LISTS = st.lists(TEXT, max_size=3).map(tuple)
DATA = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | TEXT
    | st.sampled_from(["1", "null", '"a"', "[]", "NaN", ""]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=3,
)


@given(
    st.builds(
        Entry,
        name=TEXT.map(slug) | TEXT.map(name_for),
        description=TEXT.map(str.strip).filter(bool),
        body=TEXT.map(tidy),
        status=st.sampled_from(Status),
        version=st.integers(1, 999),
        tags=LISTS,
        agents=LISTS,
        fields=st.dictionaries(st.from_regex(r"[a-zA-Zé_]{1,8}", fullmatch=True), DATA, max_size=3),
        _bookkeeping=st.builds(
            Bookkeeping,
            trigger=TEXT,
            also_for=st.lists(TEXT.map(one_line).filter(bool), max_size=2).map(tuple),
            restores=st.integers(0, 99),
            imported=TEXT,
            fields_in_body=st.booleans(),
        ),
    )
)
def test_any_entry_round_trips_and_passes_the_reference_validator(entry):
    assert parse(render(entry), "other") == entry
    with scratch() as folder:
        path = write(folder / entry.name / "SKILL.md", render(entry))
        assert skills_ref.validate(path.parent) == []
        assert skills_ref.read_properties(path.parent).description == entry.description


@pytest.mark.parametrize(
    "description",
    [
        "Use when: a, b: c",
        "`tsc` and @scope/pkg, 100% of the time",
        "*Always* rebuild",
        "[WIP] rebuild",
        '"Quoted" words first',
        "Fixes issue #12 and it's quick",
        "yes",
        "1.10",
    ],
)
def test_prose_is_read_as_it_was_typed(description):
    text = f"---\nNAME: a\nDescription: {description}\nTags:\n\t- one\n\t- two\n---\nBody"
    entry = parse(text.encode(), "folder")
    assert (entry.name, entry.description, entry.tags) == ("a", description, ("one", "two"))


@given(st.text("abc -.", max_size=6) | st.sampled_from(["-1", "1.5", "True", "٣", "9" * 18]))
def test_malformed_bookkeeping_counts_as_unset(value):
    keys = f'  swarmscribe-restores: "{value}"\n  swarmscribe-harms: "{value}"\n'
    head = "---\ndescription: d\nmetadata:\n  swarmscribe-import: abc\n"
    entry = parse(f"{head}{keys}---\nBody".encode(), "a")
    assert entry == parse(f"{head}---\nBody".encode(), "a")
    assert render(entry).endswith(b'  swarmscribe-import: "abc"\n---\n\nBody\n')


def test_other_tools_keys_are_kept_as_strings_under_metadata(tmp_path):
    text = (
        "---\nname: a\ndescription: " + "long " * 300 + "\nversion: 1.10\nlicense: MIT\n"
        "allowed-tools: [Read, Grep]\nmetadata:\n  version: 2\n  needs: {bins: [git]}\n---\nBody"
    )
    write(tmp_path / "a/SKILL.md", render(parse(text.encode(), "a")))
    assert skills_ref.validate(tmp_path / "a") == []
    read = skills_ref.read_properties(tmp_path / "a")
    assert (read.license, read.allowed_tools) == ("MIT", "Read, Grep")
    assert read.metadata["swarmscribe-full-description"] == ("long " * 300).strip()
    assert [read.metadata[key] for key in ("version", "top-level-version", "needs")] == [
        *("2", "1.10", '{"bins": ["git"]}')
    ]


def test_the_first_prose_describes_a_file_with_no_frontmatter():
    text = "Title\n=====\n\n[![ci](x)](y)\n\n<!-- a\n\nb -->\n```\ncode\n\nmore\n```\n"
    text += "- item\n\nThe\npoint."
    assert parse(text.encode(), "a").description == "The point."
