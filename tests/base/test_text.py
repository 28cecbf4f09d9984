import pytest
from hypothesis import given
from hypothesis import strategies as st

from swarmscribe._base.text import decode, visible

TEXT = "---\ncafé “quoted” – 5 €\n"


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_text_reads_the_same_in_each_encoding(encoding):
    assert decode(TEXT.encode(encoding)) == TEXT


def test_one_legacy_byte_leaves_the_rest_of_a_utf8_file_alone():
    assert decode("日本語 caf".encode() + b"\xe9") == "日本語 café"


@given(st.binary())
def test_any_bytes_decode_to_text_that_encodes(data):
    assert decode(data).encode().decode() == decode(data)


def test_what_steers_a_terminal_or_hides_is_removed():
    assert visible("a\x1b[2J\u202eb\U000e0041\u200b\tc\u2028d\n") == "a[2Jb\tc d\n"
