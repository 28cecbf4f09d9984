"""Decoding and normalising text that people and models wrote."""

from .patterns import lazy

_SURROGATE = lazy("[\ud800-\udfff]")
# Controls, bidirectional overrides, zero-width characters and the Unicode tag block. The joiners
# U+200C and U+200D stay, since Persian, Indic scripts and emoji need them.
_INVISIBLE = lazy(
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u061c\u180e\u200b\u200e\u200f\u202a-\u202e"
    "\u2060-\u206f\ufeff\ufff9-\ufffb\U000e0000-\U000e01ef\u034f\u115f\u1160\u3164\uffa0"
    "\ufe00-\ufe0e]|(?<![^\x00-\x7f\ufe0f])\ufe0f"
)
_COLOUR = lazy("\x1b\\[[0-9;]{0,40}[mK]")
_ODD_BREAK = lazy("[\x0b\x0c\x1c-\x1f\x85\u2028\u2029]")
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32"),
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1259))),
    *("gb18030", "big5hkscs"),  # These include the Windows pages 936 and 950.
)
_WITHOUT_BOM = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")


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


def line_end(text: str) -> str:
    """The line end to use when adding to a text that a person wrote."""
    return "\r\n" if "\r\n" in text else "\n"


def visible(text: str) -> str:
    """`text` without the characters that steer a terminal or hide from a reader."""
    if type(text) is str and text.isascii() and text.isprintable():
        return text
    return _ODD_BREAK.sub(" ", _INVISIBLE.sub("", _COLOUR.sub("", normalise(text))))


def decode(data: bytes, *, stored: bool = False) -> str:
    """The text of a file saved in a Unicode encoding or a Windows code page, without its BOM.

    A `stored` document is one of the store's own. Its text may hold NULs, so it is never taken for
    UTF-16 or UTF-32 unless it has a BOM.
    """
    import chardet  # It takes 0.1 s to load, which a process that reads no such file is spared.

    found = chardet.detect(
        data,
        max_bytes=len(data) + 1,
        include_encodings=_ENCODINGS if stored else _ENCODINGS + _WITHOUT_BOM,
        compat_names=False,
    )
    return data.decode(found["encoding"] or "utf-8", "replace")
