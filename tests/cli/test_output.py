"""Long tables and lists, which are printed a page at a time."""

import io
import json
from contextlib import redirect_stdout
from unittest import mock

from hypothesis import given, strategies as st

from swarmscribe.cli import output
from swarmscribe.entries import skill_file as parser
from swarmscribe.recall import index

from ..strategies import json_values, nouns, phrases
from ..support import TSC, write


def printed(say, *arguments):
    with mock.patch.object(output, "_PAGE", 2), redirect_stdout(io.StringIO()) as text:
        say(*arguments)
    return text.getvalue()


@given(st.lists(json_values, max_size=6))
def test_a_list_in_pages_is_the_same_json(items):
    assert printed(output.say_json_list, iter(items)) == printed(output.say_json, items)


@given(st.lists(st.tuples(nouns, nouns), max_size=7))
def test_a_table_has_one_header_and_then_a_line_for_each_row(rows):
    lines = printed(output.say_table, ["a", "b"], iter(rows)).splitlines()
    assert [tuple(line.split()) for line in lines] == [("a", "b"), *rows]


@given(st.lists(st.text("aé数据", min_size=1), min_size=1, max_size=2))
def test_columns_line_up_under_wide_characters(cells):
    lines = printed(output.say_table, ["a", "|"], [[cell, "|"] for cell in cells]).splitlines()
    assert len({len(line) + line.count("数") + line.count("据") for line in lines}) == 1


def test_a_page_is_printed_before_the_next_is_read(capsys, monkeypatch):
    monkeypatch.setattr(output, "_PAGE", 2)

    def rows():
        yield from (["one"], ["two"])
        yield [len(capsys.readouterr().out.split())]

    output.say_table(["name"], rows())
    assert capsys.readouterr().out == "3\n"


def test_list_and_status_parse_no_entry_that_the_index_has(cli, learn, root, monkeypatch):
    name = learn(*TSC).name
    write(root / "fp/canon/broken/SKILL.md", "---\nname: picking")
    first = cli("list", "--json")
    index._indexes.clear()
    monkeypatch.delattr(parser, "parse")
    second = cli("list", "--json")
    assert (second.stdout, second.stderr) == (first.stdout, first.stderr)
    assert [entry["name"] for entry in json.loads(second.stdout)] == [name]
    assert "canon/broken" in second.stderr
    assert name in cli("status").stdout


def test_a_keyword_index_that_cannot_be_read_is_named(cli, repo):
    write(repo / "docs/solutions/a.md", "Send the pulse twice.")
    write(repo / "docs/solutions/.index/bad.json", "{,}")
    write(repo / "docs/solutions/.index/b.json", '{"version": "1", "entries": {"till": "a.md"}}')
    said = cli("learnings", "till")
    assert ("a.md" in said.stdout, said.stderr.count("bad.json")) == (True, 1)


@given(st.lists(st.tuples(nouns, phrases, phrases), min_size=1, max_size=5), st.integers(56, 70))
def test_a_table_that_is_too_wide_becomes_paragraphs_that_split_no_figure(rows, width):
    def on_a_terminal():
        with mock.patch("sys.stdout.isatty", return_value=True):
            output.say_table(["name" * 20, "offered", "the effect"], rows, or_paragraphs=True)

    with mock.patch.dict("os.environ", COLUMNS=str(width)):
        text = printed(on_a_terminal)
    assert max(map(len, text.splitlines())) <= width
    expected = "".join(f"  {name}\n    offered: {a}, the effect: {b}\n" for name, a, b in rows)
    assert text.replace(",\n    ", ", ") == expected
