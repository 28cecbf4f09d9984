import time

import pytest
from hypothesis import given, strategies as st

from swarmscribe._base.markdown import code_languages, first_paragraph, title

NOT_PROSE = [
    *("```\n# code\n```", "    # code", "<!--\n# hidden\n\nhidden\n-->", "> # quoted", "***"),
    *("- item\n\n  more of it", "| a |\n|---|", "[![ci](a)](b)", "<b>tag</b>", "[link]: /a"),
]


@given(st.lists(st.sampled_from(NOT_PROSE), max_size=6), st.sampled_from(["# {} #", "{}\n==="]))
def test_other_blocks_hide_neither_the_title_nor_the_paragraph(blocks, heading):
    text = "\n\n".join([*blocks, heading.format("Use C#"), *blocks, "Run `make`\n*twice*.", "No."])
    assert (title(text), first_paragraph(text)) == ("Use C#", "Run `make` *twice*.")


def test_a_comment_goes_unless_it_is_code():
    assert title("# Setup <!-- omit in toc -->") == "Setup"
    assert first_paragraph("Write `<!-- a -->` <!-- b\nc --> here.") == "Write `<!-- a -->` here."


def test_fences_count_wherever_they_are():
    text = "```Python x\n```\n- ~~~\n  a\n  ~~~\n\n> ````sh\n> ```js\n> ````"
    assert code_languages(text) == ["python", "", "sh"]


@given(st.text("#>-`~<![]|= \t\r\na\0"))
def test_any_text_gives_single_lines(text):
    assert "\n" not in title(text) + first_paragraph(text) + "".join(code_languages(text))


@pytest.mark.parametrize("piece", [">", "- a\n", "a <!--", "[a\n", "> a\nb\n"])
def test_a_megabyte_of_hostile_markdown_is_read_quickly(piece):
    text, started = piece * (2**20 // len(piece)), time.process_time()
    title(text), first_paragraph(text), code_languages(text)
    assert time.process_time() - started < 5
