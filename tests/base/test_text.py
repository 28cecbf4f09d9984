import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import dumps
from swarmscribe._base.text import decode, visible
from swarmscribe.testing import candidates

from ..support import skill

TEXT = "---\ncafé “quoted” – 5 €\n"


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_text_reads_the_same_in_each_encoding(encoding):
    assert decode(TEXT.encode(encoding)) == TEXT


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1250", "Przed kompilacją usuń pamięć podręczną i zależności"),
        ("cp1250", "Před sestavením smažte mezipaměť a spusťte testy znovu"),
        ("cp1254", "Derleme başarısız olursa önbelleği silin"),
        ("cp1252", "Größe prüfen und äußere Maße ändern"),
        ("cp874", "ลบแคชแล้วสร้างโครงการใหม่อีกครั้ง"),
        ("cp950", "建置失敗時請先刪除快取目錄，再重新執行"),
    ],
)
def test_a_windows_code_page_is_told_by_its_letters(encoding, words):
    text = f"---\ndescription: {words}\n---\n"
    assert decode(text.encode(encoding), stored=True) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_whole_of_a_long_file_is_looked_at(encoding):
    text = "Run the tests.\n" * 20_000 + "Größe prüfen"
    assert decode(text.encode(encoding)) == text


@given(candidates(), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
@example(skill(body="a\0" * 2000), "utf-8")
def test_a_stored_candidate_is_decoded_exactly(candidate, encoding):
    assert decode(dumps(candidate).encode(encoding), stored=True) == dumps(candidate)


@given(st.binary(), st.booleans())
def test_any_bytes_decode_to_text_that_encodes(data, stored):
    text = decode(data, stored=stored)
    assert text.encode().decode() == text


def test_what_steers_a_terminal_or_hides_is_removed():
    assert visible("a\x1b[2J\u202eb\U000e0041\u200b\tc\u2028d\n") == "ab\tc d\n"
