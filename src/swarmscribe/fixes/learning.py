"""Storing each task's fixes as sightings, and queueing a recipe once two tasks agree."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from itertools import groupby, pairwise
from typing import TypeVar

import attrs

from .._base.converter import converter, structure
from .._base.failures import BusyError, UnavailableError
from .._base.frontmatter import Plain
from .._base.redaction import (
    MASK,
    PLACEHOLDER,
    is_hash,
    is_literal,
    is_scrambled,
    looks_random,
    redact,
)
from .._base.text import digest, lazy
from ..calls.errors import FILE, without_variable_parts
from ..calls.shell import (
    ShellCommand,
    commands_in,
    is_flag,
    is_path,
    pairs,
    parse,
    plain,
)
from ..candidates.model import APPROVAL_KEY, LEARNED_TAG, ToolRecipe
from ..scribe.queue import Writer, Written
from ..store import paths
from ..store.interface import Store
from .mining import (
    NAME,
    Confirmed,
    Known,
    Learned,
    Sighting,
    confirmed,
    find_fixes,
    placeholder,
    unseen,
)
from .steps import TaskStep

_ABOUT_SIGNING_IN = lazy(
    r"(?i)\b(?:pass(?:word|phrase|code)\b|authenticat(?:e|ion) |unauthori[sz]ed|access denied|401\b"
    r"|(?:invalid|bad|missing|no|locate) (?:credentials|(?:api|access).?key)|not logged in|noauth"
    r"|(?:log[io]n|auth) (?:has )?(?:failed|required)|please log ?in|wrongpass|decrypt)"
)
_NAMES_A_SECRET = lazy(
    r"(?i)(?:pass(?:w(?:or)?d|code)?|\bpin|pwd?|secret|token|auth|cred(?:ential)?s?)$"
)
_ABOUT_A_PASSWORD = lazy(r"(?i)pass(?:w(?:or)?d|phrase)|pgpass|netrc|securestring")
_USER = lazy(r" (?:-[uU] ?|--(?:user|username|login)[ =])(?![\d-])")
_PASSWORD_FLAGS = frozenset({"-p", "-P", "-w", "-W", "-a", "-k"})
_NO_SECRET = lazy(rf"(?i)y|yes|no?|true|false|\d{{1,5}}|.*{PLACEHOLDER}.*")


# Whether a recipe may hold a secret that redaction could not place, and so must wait for a person.


def may_hold_secret(script: str, error: str = "", failed: str = "") -> bool:
    """Whether a redacted script may still hold one. `failed` is the command that gave `error`.

    Masking on such a doubt would spoil many good commands, so the recipe waits for a person.
    """
    parts = commands_in(script)
    if MASK not in script and _ABOUT_SIGNING_IN.search(re.sub(r"'[^']*'", "", error)):
        # Any new value may be what the error asks for.
        earlier = {value for part in commands_in(failed) for _, value in _values(part)}
        if any(value not in earlier for part in parts for _, value in _values(part)):
            return True
    piped = [part for part, following in pairwise(parts) if following.joiner == "|"]
    return any(_is_doubtful(part, is_piped=part in piped) for part in parts)


def _is_doubtful(part: ShellCommand, *, is_piped: bool) -> bool:
    """Whether one program is given a value that looks like a password, or stands where one may."""
    leaves_the_repository = any(file.startswith(("/", "~", "$HOME")) for file in part.writes)
    is_one_word = len(part.text.split()) <= 3 and " " not in "".join(part.words[-1:])
    is_sent = part.program in ("echo", "printf") and (
        (is_piped and is_one_word) or leaves_the_repository
    )
    is_unplaced = _ABOUT_A_PASSWORD.search(part.text) and not re.search(PLACEHOLDER, part.text)
    is_a_check = bool(part.purpose)  # Tests may be about passwords.
    has_user = _USER.search(part.text) is not None
    is_any_value_doubtful = (is_unplaced and not is_a_check) or (is_sent and "=" not in part.text)
    return any(
        is_any_value_doubtful
        or (has_user and name in _PASSWORD_FLAGS)
        or _NAMES_A_SECRET.search(name)
        or _looks_chosen(value)
        for name, value in _values(part)
    )


def _values(part: ShellCommand) -> Iterator[tuple[str, str]]:
    """Each literal value, after the name of its flag or variable if it has one."""
    for before, word in pairs((*part.variables, *part.words[1:])):
        name, is_assigned, value = word.partition("=")
        if not (is_assigned and re.fullmatch(r"[\w.-]+", name)):
            name, value = before if is_flag(before) else "", word
            if word[:2] in ("-p", "-P") and re.search(r"\d", word):  # Its value is attached.
                name, value = word[:2], word[2:]
        is_a_file = is_path(value) and not is_scrambled(value)
        if is_literal(value, quoted=False) and not (is_a_file or _NO_SECRET.fullmatch(value)):
            yield name, value


def _looks_chosen(value: str) -> bool:
    """Whether a value mixes capitals, small letters and digits as no name does."""
    is_mixed = all(re.search(sort, value) for sort in ("[a-z]", "[A-Z]", r"\d"))
    if not is_mixed or re.search("[ /]", value) or is_hash(value):
        return False
    has_marks = re.search(r"[a-z]\d+[a-z]|[!@#%]", value) is not None
    return has_marks or is_scrambled(value) or looks_random(value)


# The candidate that a confirmed fix makes.


def recipe(confirmed: Confirmed, proposed_by: str, wave: int, run_id: str) -> ToolRecipe:
    """Build a recipe from what both tasks did. The error is the only tool output that it quotes."""
    error, least, other = confirmed
    setup = [
        text if text == other.setup.get(key) else _line(key, text)
        for key, text in least.setup.items()
    ]
    changed = [word for word in least.worked if word not in least.failed]
    script = "\n".join([*setup, _shared(least.worked, other.worked, changed)])
    script = script.replace("…/", "<folder>/")
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", script)))
    foreign: list[tuple[Plain, object]] = [(Plain("tags"), (LEARNED_TAG,))]
    if may_hold_secret(redact(script), error, " ".join(least.failed)):
        foreign.append((APPROVAL_KEY, "it may hold a secret"))
    return ToolRecipe(
        proposed_by=proposed_by,
        wave=wave,
        run_id=run_id,
        trigger=f'On the error "{error.replace(chr(34), chr(39))}"',
        body=f"Two tasks got past this error with:\n\n{fence}sh\n{script}\n{fence}",
        _foreign=tuple(foreign),
    )


def _plain(written: str) -> str:
    """A written word in the form in which two tasks' words are compared."""
    statements = parse(f": {written}").statements
    return plain(written if "<" in written else " ".join(w.text for w in statements[0].words[1:]))


def _line(key: str, text: str) -> str:
    """Choose the recipe's line for a set-up command that the two tasks wrote differently."""
    if FILE in key or without_variable_parts(text) != text:
        return f"export {key}" if text.startswith("export ") else key
    return text


def _shared(words: Sequence[str], others: Sequence[str], changed: Sequence[str]) -> str:
    """A command with a placeholder for each word that only one of the tasks gave it."""
    theirs = set(map(_plain, others))

    def shown() -> Iterator[str]:
        is_dropped_flag = False
        for place, word in enumerate(words):
            if _plain(word) in theirs or word in (FILE, NAME):
                yield word
            elif word in changed or place == 0:
                yield without_variable_parts(word)
            elif not (is_flag(word) or is_dropped_flag or "=" in word):
                yield placeholder(_plain(word))
            is_dropped_flag = is_flag(word) and _plain(word) not in theirs and word not in changed

    runs = ((word, list(run)) for word, run in groupby(shown()))
    return " ".join(word if word in (FILE, NAME) else " ".join(run) for word, run in runs)


# The store's logs of sightings, which are bounded, and of what has been learned.

T = TypeVar("T")

MAX_LINES = 1000
"""When a log of sightings has this many, a new one begins. The two latest are kept."""
_LOG = lazy(rf"{paths.SIGHTINGS}/(\d{{8}})\.jsonl")


@attrs.frozen
class QueuedProposal:
    """A record that a proposal from a recorded run was queued, so that it is not queued again."""

    proposal: str
    """Its digest."""


@attrs.frozen
class SightingLogs:
    store: Store

    def sightings(self) -> list[Sighting]:
        return [one for number in self._logs() for one in self._read(_log(number), Sighting)]

    def learned(self) -> list[Learned]:
        return self._read(paths.LEARNED, Learned)

    def proposed(self) -> list[QueuedProposal]:
        return self._read(paths.LEARNED, QueuedProposal)

    def mark(self, mark: Learned | QueuedProposal) -> None:
        self.store.append(paths.LEARNED, _log_line(mark))

    def add(self, sightings: Sequence[Sighting]) -> None:
        try:
            number = max([1, *self._logs()])
            count = len(self.store.tail(_log(number))[0])
        except UnavailableError:  # The lines are spooled for log 0, which is read like any other.
            number = count = 0
        for sighting in sightings:
            if count >= MAX_LINES:
                self._forget_before(number)
                number, count = number + 1, 0
            self.store.append(_log(number), _log_line(sighting))
            count += 1

    def _forget_before(self, number: int) -> None:
        if old := [_log(other) for other in self._logs() if other < number]:
            # If another process is editing, these are deleted when the next log is full.
            with suppress(BusyError), self.store.editing(patience=0.5):
                self.store.delete(old)

    def _logs(self) -> list[int]:
        found = map(_LOG.fullmatch, self.store.listing(paths.SIGHTINGS))
        return [int(name[1]) for name in found if name]

    def _read(self, log: str, kind: type[T]) -> list[T]:
        return list(_parsed(self.store.tail(log)[0], kind))


def _log(number: int) -> str:
    return f"{paths.SIGHTINGS}/{number:08}.jsonl"


def _log_line(record: object) -> str:
    return json.dumps(converter.unstructure(record))


def _parsed(lines: Iterable[str], kind: type[T]) -> Iterable[T]:
    for line in lines:
        with suppress(ValueError):  # The line is damaged, or of another type.
            yield structure(json.loads(line), kind)


# Learning from new sightings.

PATIENCE = 2.0
"""Seconds that a task waits for another that is queueing a fix."""


def sighted(task_id: str, text: str, steps: Sequence[TaskStep], top: str = "") -> list[Sighting]:
    """The fixes that one task made."""
    task, words = digest(task_id), " ".join(text.casefold().split())
    return [
        Sighting(task=task, text=digest(words) if words else task, fix=fix)
        for fix in find_fixes(steps, top)
    ]


def learn_from_task(writer: Writer, sightings: Sequence[Sighting], agent: str, wave: int) -> None:
    def queue(fix: Confirmed) -> bool:
        candidate = recipe(fix, agent, wave, writer.shield.run_id)
        return isinstance(writer.write(lambda: candidate, wave, ""), Written)

    if sightings:
        learn(SightingLogs(writer.store), sightings, queue)


def learn(
    memory: SightingLogs,
    sightings: Sequence[Sighting],
    queue: Callable[[Confirmed], bool],
    *,
    dry_run: bool = False,
    patience: float = PATIENCE,
) -> list[Sighting]:
    """Keep sightings, and `queue` each fix that two tasks have now made.

    `queue` returns False if it could not, and the fix is then tried again after a later task.
    Raises `BusyError` if another task that is queueing a fix stalls for `patience` seconds.
    Returns the new sightings that still wait for a second task.
    """
    try:
        known, stored = Known(memory.learned()), memory.sightings()
    except UnavailableError:
        if not dry_run:
            memory.add(sightings)
        raise
    new = [one for one in unseen(sightings, stored) if not known.has(one.fix)]
    if new and not dry_run:
        memory.add(new)
        stored = memory.sightings()  # Another task may have added its own at the same moment.
    every = dict.fromkeys([*stored, *new])
    if any(confirmed(every, known)):  # Most tasks confirm nothing, and so need no lock.
        with nullcontext() if dry_run else memory.store.learning(patience=patience):
            known = _queue_confirmed(memory, every, queue, dry_run=dry_run)
    return [one for one in new if not known.has(one.fix)]


def _queue_confirmed(
    memory: SightingLogs,
    sightings: Iterable[Sighting],
    queue: Callable[[Confirmed], bool],
    *,
    dry_run: bool,
) -> Known:
    """Queue each confirmed fix that no task has queued yet, and return all that are now known."""
    known = Known(memory.learned())  # Read again, since the lock's last holder may have added some.
    for fix in confirmed(sightings, known):
        if not queue(fix):
            break
        known.add(fix.mark)
        if not dry_run:
            memory.mark(fix.mark)
    return known
