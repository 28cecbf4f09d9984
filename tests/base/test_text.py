import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import dumps
from swarmscribe._base.text import decode, visible
from swarmscribe.testing import candidates

from ..support import skill

TEXT = "---\ncafé “quoted” – 5 €\n"
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
LONG = "Run the tests.\n" * 20_000 + "Größe prüfen"
CODE_PAGES = [
    ("cp1250", "Przed kompilacją usuń pamięć podręczną i zależności"),
    ("cp1250", "Před sestavením smažte mezipaměť a spusťte testy znovu"),
    ("cp1254", "Derleme başarısız olursa önbelleği silin"),
    ("cp1252", "Größe prüfen und äußere Maße ändern"),
    ("cp874", "ลบแคชแล้วสร้างโครงการใหม่อีกครั้ง"),
    ("cp950", "建置失敗時請先刪除快取目錄，再重新執行"),
]


@pytest.mark.parametrize(
    ("text", "encoding", "stored"),
    [
        *((TEXT, encoding, False) for encoding in ENCODINGS),
        *((LONG, encoding, False) for encoding in ("utf-8", "cp1252")),
        *((f"---\ndescription: {words}\n---\n", page, True) for page, words in CODE_PAGES),
    ],
    ids=lambda value: str(value)[:9],
)
def test_an_encoding_is_told_from_the_whole_of_a_text(text, encoding, stored):
    assert decode(text.encode(encoding), stored=stored) == text


@given(candidates(), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
@example(skill(body="a\0" * 2000), "utf-8")
def test_a_stored_candidate_is_decoded_exactly(candidate, encoding):
    assert decode(dumps(candidate).encode(encoding), stored=True) == dumps(candidate)


@given(st.binary(), st.booleans())
def test_any_bytes_decode_to_text_that_encodes(data, stored):
    text = decode(data, stored=stored)
    assert text.encode().decode() == text


_HIDDEN = st.sampled_from(["", "\x1b[2J", "\x1b[1;31m", "\u202e", "\U000e0041\u200b", "\0"])


@given(st.lists(st.tuples(st.text("ab[m1é数 \t\n\u2028"), _HIDDEN)))
@example([("a", "\x1b[2J\u202e"), ("b", "\U000e0041\u200b"), ("\tc\u2028d\n", "")])
def test_what_steers_a_terminal_or_hides_is_removed_and_nothing_else(pieces):
    shown = "".join(text for text, _ in pieces).replace("\u2028", " ")
    assert visible("".join(map("".join, pieces))) == shown
