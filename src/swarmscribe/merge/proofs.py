"""A proof that a change works, in a handoff and in a pull request's body. Pure functions."""

import re
from collections.abc import Mapping
from typing import Any, Self

import attrs

from .._base.failures import FormatError
from .._base.markdown import code
from .._base.text import one_line, visible
from .section import IMPLEMENTER, TESTER, Line

SHA = "[0-9a-f]{7,64}"
NO_SURFACE = re.compile(r"(?i)\bno\s+(\S+\s+)?surface\s+(can\s+)?reach")
VERIFIED = "Verified the implementer's proof"

_KEYS = {
    "criterion": "criterion",
    "surface": "surface",
    "command": "command",
    "observed": "observed",
    "head": "headSha",
    "link": "link",
    "negative_control": "negativeControl",
}
_PLACEHOLDER = re.compile(r"(?i)(none|n/?a|tbd|todo|pending|skipped|not run|[-—….?]+|<[^<>]*>)\.?")
_TEST_RUN = re.compile(
    r"(?i)\b(unit|integration)[ _-]?(test|suite|spec)|^(the )?(unit|integration|ci|tests?"
    r"|test suite|pytest|jest|vitest|mocks?)( run)?$"
)
_RUNNER = re.compile(
    r"(^|[ /;&])(pytest|unittest|jest|vitest|mocha|rspec|tox|nox|ctest|phpunit)(\s|$)"
    r"|\b(npm|pnpm|yarn|bun|deno|go|cargo|mvn|gradlew?|make|dotnet|bazel|mix)( run)? t(est)?\b"
    r"|\bnode --test"
)
_REAL_SURFACE = re.compile(r"(?i)harness|browser|staging|production|e2e|end.to.end")
_END_TO_END = re.compile(r"(?i)(?<![a-z])(e2e|smoke|playwright|cypress)(?![a-z])")
_E2E = re.compile(
    r"(?P<surface>.+?) (?:—|–|--) ran "
    r"(?:(?P<ticks>`++) ?(?P<quoted>.+?) ?(?<!`)(?P=ticks)|(?P<bare>.+?))"
    rf"[,;] observed:? (?P<observed>.+)[,;] at head `?(?P<head>{SHA})\b`?\.?(?P<tail>.*)"
)
_URL = r"[a-z][a-z0-9+.-]{0,30}://[^\s<>]+"
_CODE_SPAN = re.compile(r"(?<!`)(`++).+?(?<!`)\1(?!`)")
_AT_HEAD = re.compile(rf"at head `?{SHA}")
_CONTROL = "Negative control:"
_OPENS_DETAIL = re.compile(rf"(?i){_CONTROL}|{VERIFIED}|[\w-]+ re-check ")
_MAX_LINE = 5000


def is_blank(value: object) -> bool:
    return not isinstance(value, str) or not visible(value).strip()


def problems(fields: Mapping[str, Any]) -> list[str]:
    """What is wrong with a proof in its JSON form. Each message starts with the key at fault.

    A proof needs a link or a criterion. Proofs written by Legion have a criterion, and give their
    link only in the pull request's body.
    """
    found = []
    optional = "criterion" if fields.get("criterion") is None else "link"
    for key in _KEYS.values():
        if key == optional and fields.get(key) is None:
            continue
        if key == "link" and key not in fields:
            found.append("link is missing, and so is criterion: a proof needs one of them")
        elif is_blank(fields.get(key)):
            absent = key not in fields
            found.append(f"{key} is {'missing' if absent else 'blank, or is not text'}")
        elif _PLACEHOLDER.fullmatch(fields[key].strip()):
            found.append(f"{key} is only a placeholder")
    if found:
        return found
    surface, command = fields["surface"].strip(), fields["command"]
    if NO_SURFACE.search(surface):
        found.append("surface: that none reaches this path is a blocker, not a proof")
    elif _TEST_RUN.search(surface):
        found.append("surface: a unit or integration test run is no proof")
    elif _RUNNER.search(command) and not (
        _REAL_SURFACE.search(surface) or _END_TO_END.search(command)
    ):
        found.append("command: a test run is no proof, except on a harness, a browser or staging")
    if not re.fullmatch(SHA, fields["headSha"].strip()):
        found.append("headSha is not a commit's SHA")
    if fields.get("link") and not re.fullmatch(_URL, fields["link"].strip()):
        found.append("link is not a URL")
    return found


def _stripped(text: str) -> str:
    return text.strip() if isinstance(text, str) else text


@attrs.frozen(kw_only=True)
class Proof:
    """The record of a run that shows a change working at one commit. `prove` makes one.

    Attributes:
        surface: The running system on which the change was tried, such as a local stack, a browser
            or staging.
        command: The command that was run, or the id of its run.
        observed: What the run showed.
        head: The SHA of the commit at which it ran.
        link: A URL at which the run can be seen.
        negative_control: The broken input that was also tried, and how it was refused. It shows
            that the check can fail.
        criterion: The acceptance criterion that the run proves. A handoff keeps it, and an E2E line
            does not.

    Raises:
        FormatError: A field is blank, malformed or only a placeholder, or the run is only one of
            unit or integration tests. The message names the field by its JSON key.
    """

    surface: str = attrs.field(converter=_stripped)
    command: str = attrs.field(converter=_stripped)
    observed: str = attrs.field(converter=_stripped)
    head: str = attrs.field(converter=_stripped)
    link: str = attrs.field(converter=_stripped)
    negative_control: str = attrs.field(converter=_stripped)
    criterion: str | None = attrs.field(
        default=None, converter=attrs.converters.optional(_stripped)
    )

    def __attrs_post_init__(self) -> None:
        if found := problems(self.as_json() | {"link": self.link or ""}):
            raise FormatError("; ".join(found))

    def as_json(self) -> dict[str, str]:
        """Convert the proof to the form that a handoff stores.

        Returns:
            An item for the `proof` array of a handoff.
        """
        fields = {key: getattr(self, field) for field, key in _KEYS.items()}
        return {key: text for key, text in fields.items() if key != "criterion" or text is not None}

    def as_line(self, *, verified_by: str | None = None) -> Line:
        """Convert the proof to an E2E (end-to-end) line for the Verification section.

        Args:
            verified_by: For the tester's proof, how the tester verified that of the implementer.

        Returns:
            The tester's line if `verified_by` is given, and otherwise the implementer's.

        Raises:
            FormatError: `verified_by` is blank.
        """
        surface = re.sub(" (—|–|--)(?= |$)", " -", one_line(visible(self.surface)))
        text = (
            f"{surface} — ran {code(self.command)}, observed {self.observed}, "
            f"at head {self.head}. {self.link}"
        )
        details = [f"{_CONTROL} {self.negative_control}"]
        if verified_by is None:
            return Line(IMPLEMENTER, text, details)
        if is_blank(verified_by):
            raise FormatError("the tester must say how it verified the implementer's proof")
        return Line(TESTER, text, [*details, f"{VERIFIED} by {verified_by.removeprefix('by ')}"])

    @classmethod
    def from_line(cls, line: Line) -> Self:
        """Read a proof from an E2E (end-to-end) line of the Verification section.

        Args:
            line: The line. Its link may be anywhere in its text or details, except in a code span.

        Returns:
            The proof, which has no `criterion`.

        Raises:
            FormatError: The line is too long, is not in the form of an E2E line, or does not hold a
                valid proof.
        """
        statement, details = _unwrapped(line)
        if len(statement) > _MAX_LINE:
            raise FormatError(f"it is past the limit of {_MAX_LINE:,} characters")
        if not (parts := _E2E.fullmatch(statement)):
            raise FormatError(
                "it does not read: SURFACE — ran `COMMAND`, observed WHAT, at head SHA. LINK"
            )
        if not (control := detail(line, _CONTROL)):
            raise FormatError(f"it has no `{_CONTROL}` under it")
        tail, places = parts["tail"].strip(), (parts["surface"], *details, parts["observed"])
        # A URL inside a command is not a link to the run. A URL in place of the command is.
        run = re.fullmatch(rf"\[[^\]]*\]\({_URL}\)|<?{_URL}>?", parts["bare"] or "")
        links = map(_link_in, (tail, *places, run[0] if run else ""))
        link = tail.strip("<>").removesuffix(".")
        if not (link := link if re.fullmatch(_URL, link) else next(filter(None, links), "")):
            raise FormatError("it has no link: add the URL at which the run can be seen")
        return cls(
            **{key: parts[key] for key in ("surface", "observed", "head")},
            command=parts["quoted"] or parts["bare"],
            link=link,
            negative_control=control,
        )


def detail(line: Line, start: str) -> str:
    """The text after `start` in the detail that begins with it, or an empty text."""
    for text in _unwrapped(line)[1]:
        if text[: len(start)].replace("’", "'").casefold() == start.casefold():
            return text[len(start) :].strip()
    return ""


def _unwrapped(line: Line) -> tuple[str, list[str]]:
    """An E2E line's statement and its details, wherever their writer broke the lines."""
    texts = [line.text]
    for raw in line.details:
        text = re.sub(r"^\\?(?:[-*] )?(?:\*\*(.+?)\*\*)?", r"\1", raw)
        is_new = raw.startswith("- ") or _OPENS_DETAIL.match(text.replace("’", "'"))
        if len(texts) == 1:
            is_new = is_new or len(texts[0]) > _MAX_LINE or _AT_HEAD.search(texts[0])
        if is_new or (len(texts) > 1 and texts[-1].endswith((".", "!", "?"))):
            texts.append(text)
        else:
            texts[-1] = f"{texts[-1]} {text}".strip()
    for start in (VERIFIED, _CONTROL):
        if not any(text.casefold().startswith(start[:12].casefold()) for text in texts[1:]):
            texts = [part for text in texts for part in re.split(f" (?={start})", text, maxsplit=1)]
    return texts[0], texts[1:]


def _link_in(text: str) -> str:
    """The first web address outside code, without the punctuation around it."""
    found = re.search(r"https?://(?:[^\s<>()`]|\([^\s<>()]*\))+", _CODE_SPAN.sub(" ", text))
    return found[0].rstrip(".,;:!?*\"'") if found else ""
