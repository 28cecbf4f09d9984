import time

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe._base.markdown import blocks, code_languages, first_paragraph, title

from ..strategies import phrases

NOT_PROSE = [
    *("```\n# code\n```", "    # code", "<!--\n# hidden\n\nhidden\n-->", "> # quoted", "***"),
    *("- item\n\n  more of it", "| a |\n|---|", "[![ci](a)](b)", "<b>tag</b>", "[link]: /a"),
]


@given(st.lists(st.sampled_from(NOT_PROSE), max_size=6), st.sampled_from(["# {} #", "{}\n==="]))
def test_other_blocks_hide_neither_the_title_nor_the_paragraph(others, heading):
    text = "\n\n".join([*others, heading.format("Use C#"), *others, "Run `make`\n*twice*.", "No."])
    assert (title(text), first_paragraph(text)) == ("Use C#", "Run `make` *twice*.")


@given(phrases, phrases, st.sampled_from([" ", "\n"]))
def test_a_comment_goes_unless_it_is_code(words, hidden, gap):
    assert title(f"# {words} <!-- {hidden} -->") == words
    quoted = f"Write `<!-- {words}. -->`"
    assert first_paragraph(f"{quoted} <!-- {hidden}{gap}{hidden} --> here.") == f"{quoted} here."


FENCES = ["```{} x\n```", "- ~~~{}\n  a\n  ~~~", "> ````{}\n> ```js\n> ````"]


@given(st.lists(st.tuples(st.sampled_from(FENCES), st.sampled_from(["Python", "sh", "C++"]))))
@example([("- ~~~{}\n  a\n  ~~~", "")])
def test_fences_count_wherever_they_are(fences):
    text = "\n\n".join(form.format(language) for form, language in fences)
    assert code_languages(text) == [language.lower() for _, language in fences]


BLOCKS = {
    **dict.fromkeys(["# A #", "###\xa0B"], "heading"),
    **dict.fromkeys(["```\n# c\n```", "- ~~~\n  # c\n  ~~~"], "fence"),
    "<!--\n# hidden\n\n-->": "comment",
    **dict.fromkeys(["<details>", "Text\n---", "> # quoted", "- " * 12 + "deep"], None),
}


@given(st.lists(st.sampled_from(list(BLOCKS))))
def test_blocks_are_found_with_their_lines(pieces):
    text = "\n".join(pieces)
    found = [(kind, text[start:end]) for kind, start, end in blocks(text)]
    assert found == [(BLOCKS[piece], piece) for piece in pieces if BLOCKS[piece]]


@given(st.text("#>-`~<![]|= \t\r\na\0"))
def test_any_text_gives_single_lines(text):
    assert "\n" not in title(text) + first_paragraph(text) + "".join(code_languages(text))


@pytest.mark.parametrize("piece", [">", "- a\n", "a <!--", "[a\n", "> a\nb\n"])
def test_a_megabyte_of_hostile_markdown_is_read_quickly(piece):
    text, started = piece * (2**20 // len(piece)), time.process_time()
    title(text), first_paragraph(text), code_languages(text), blocks(f"> # a\n{piece}" * 4000)
    assert time.process_time() - started < 5


@given(st.sampled_from(["> # a\nb\n", "- > # a\nb\n", "> > a\n"]), st.integers(0, 3000))
def test_a_summary_is_sought_only_before_the_hundredth_quoted_line(quotation, count):
    assert title(f"{quotation * count}\n# Title\n") == ("Title" if count <= 100 else "")
