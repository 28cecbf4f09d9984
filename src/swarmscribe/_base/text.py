"""Decoding and normalising text that people and models wrote."""

import codecs
import re

from .code_pages import code_page

_SURROGATE = re.compile("[\ud800-\udfff]")
# Controls, bidirectional overrides, zero-width characters and the Unicode tag block. The joiners
# U+200C and U+200D stay, since Persian, Indic scripts and emoji need them.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u061c\u180e\u200b\u200e\u200f\u202a-\u202e"
    "\u2060-\u206f\ufeff\ufff9-\ufffb\U000e0000-\U000e01ef\u034f\u115f\u1160\u3164\uffa0"
    "\ufe00-\ufe0e]|(?<![^\x00-\x7f\ufe0f])\ufe0f"
)
_COLOUR = re.compile("\x1b\\[[0-9;]{0,40}[mK]")
_ODD_BREAK = re.compile("[\x0b\x0c\x1c-\x1f\x85\u2028\u2029]")
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def encodable(text: str) -> str:
    """`text` with split surrogate pairs joined and lone surrogates replaced by U+FFFD."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def normalise(text: str) -> str:
    """`text` as a plain `str` that encodes as UTF-8 and has only LF line ends."""
    if type(text) is str and text.isascii() and "\r" not in text:
        return text
    return encodable(str.__str__(text).replace("\r\n", "\n").replace("\r", "\n"))


def one_line(text: str, limit: int | None = None) -> str:
    """`text` with each run of white space as one space, cut to `limit` characters."""
    return " ".join(text.split())[:limit].rstrip()


def shorten(text: str, limit: int) -> str:
    """One line of at most `limit` characters, ending in an ellipsis if it was cut."""
    line = one_line(text)
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def spelling(name: str) -> str:
    """A tag or key with the differences that people make in case and separators removed."""
    return "-".join(name.lower().replace("_", " ").replace("-", " ").split())


def visible(text: str) -> str:
    """`text` without the characters that steer a terminal or hide from a reader."""
    if type(text) is str and text.isascii() and text.isprintable():
        return text
    return _ODD_BREAK.sub(" ", _INVISIBLE.sub("", _COLOUR.sub("", normalise(text))))


def decode(data: bytes, *, strict: bool = False) -> str:
    """The text of a file saved as UTF-8, UTF-16, UTF-32 or a Windows code page, without its BOM.

    A code page that cannot be told is read as Windows-1252 or, if `strict`, is a `UnicodeError`.
    """
    for bom, encoding in _BOMS:
        if data.startswith(bom):
            return data.decode(encoding, "replace")
    # UTF-16 with no BOM shows as a zero in every other byte of its opening ASCII.
    even, odd = data[0:8:2], data[1:8:2]
    if len(data) >= 8 and ((all(even) and not any(odd)) or (all(odd) and not any(even))):
        return data.decode("utf-16-le" if all(even) else "utf-16-be", "replace")
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        return data.decode()
    except UnicodeDecodeError:
        if (page := code_page(data)) not in ("cp1252", None):
            return data.decode(str(page))
        if page is None and strict:
            raise
        # Keep what is valid UTF-8: one pasted legacy byte must not garble the rest of a file.
        return _SURROGATE.sub(_as_windows_1252, data.decode("utf-8", "surrogateescape"))


def _as_windows_1252(escaped: re.Match[str]) -> str:
    return bytes([ord(escaped[0]) - 0xDC00]).decode("cp1252", "replace")
