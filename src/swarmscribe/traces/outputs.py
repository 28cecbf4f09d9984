"""Taking a tool's plain output, and whether it failed, out of the envelope that its host adds."""

import hashlib
import json
import re

from .values import at, parsed, texts

_NO_OUTPUT = re.compile(
    r"Your command ran successfully and did not produce any output\."
    r"|\(\w+ completed with no output\)"
)
_CODEX = re.compile(
    r"(?:(?:Exit code:|Process exited with code) (?P<code>-?\d+)\n|(?:Chunk ID:|Wall time:"
    r"|Process running with|Original token count:|Total output lines:) .*\n){1,8}Output:(?:\n|\Z)"
)
_TAGGED = re.compile(
    r"(?s)(?:<exception>(?P<exception>.*?)</exception>\s*)?<returncode>(?P<code>-?\d+)</returncode>"
)
_CODES = ("exit_code", "returncode")
_STREAMS = ("output", "output_head", "output_tail", "stdout", "stderr", "exception_info")


def plain(content: object) -> str:
    """A result as text. A part that is not text, such as an image, becomes a short digest."""
    parts = content if isinstance(content, list) else [content]
    text = "\n".join(_part(part) for part in parts if part is not None)
    return "" if _NO_OUTPUT.fullmatch(text.strip()) else text


def _part(part: object) -> str:
    if found := texts(part):
        return found[0]
    if at(part, "type") in ("image", "input_image", "image_url", "document"):
        return f"[attachment {hashlib.sha256(json.dumps(part).encode()).hexdigest()[:12]}]"
    return json.dumps(part)


def unwrap(content: object) -> tuple[str, bool | None]:
    """A result's plain output, and whether its exit code shows a failure, if it has one."""
    text = plain(content)
    if header := _CODEX.match(text):
        return text[header.end() :], header["code"] != "0" if header["code"] else None
    if header := _TAGGED.match(text):
        output = tagged_output(text[header.end() :])
        return joined(output, header["exception"]), header["code"] != "0"
    if isinstance(wrapper := parsed(text), dict) and not wrapper.keys().isdisjoint(_STREAMS):
        for holder in (wrapper, wrapper.get("metadata"), wrapper.get("outcome")):
            if codes := [code for key in _CODES if isinstance(code := at(holder, key), int)]:
                return joined(*map(wrapper.get, _STREAMS)), codes[0] != 0
    return text, None


def tagged_output(text: str) -> str:
    """The output between mini-swe-agent's tags. Of a long one, it keeps only the two ends."""

    def inside(tag: str) -> str:
        return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0].removeprefix("\n")

    cut = "<output_head>" in text.partition("<output>")[0]
    return inside("output_head") + inside("output_tail") if cut else inside("output")


def joined(*parts: object) -> str:
    return "\n".join(filter(None, map(plain, parts)))
