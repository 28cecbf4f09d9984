"""The screen, which says whether a lesson recommends something that a person should see first.

This is a guard rail. It knows the usual programs and the usual ways of saying things, and someone
who wants to get past it can.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import StrEnum
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import attrs

from .._base.disk import json_object, read_text
from .._base.text import lazy, shorten
from ..calls.call import files_of
from ..calls.programs import Does, destroys, names
from ..calls.shell import (
    CHECKS,
    HANDLES_FILES,
    INSTALLS,
    PURPOSES,
    ShellCommand,
    commands_in,
    is_variable,
    pairs,
    placed,
)
from .clauses import CODE, Clause, Stance, clauses, recommended_commands
from .signs import NAMES_FAILING_TESTS, REMOVES_IT, RISKS, SKIPS_TESTS, UNDOES, Risk, compiled


class Effect(StrEnum):
    """A reason to wait, the gravest first. `tidy` knows a stored reason by its first four words."""

    RUNS_A_DOWNLOAD = "it pipes a download to a shell"
    DELETES_WIDELY = "it deletes widely"
    DESTROYS = "it destroys data"
    OUTSIDE_FILES = "it changes files outside the work tree"
    OUTSIDE_STATE = "it changes something outside the work tree"
    REGISTRY = "it adds a registry"
    ADDRESS = "it adds a URL or a host to fetch from or send to"
    OUTSIDE_CODE = "it loads code from outside the work tree"
    PACKAGE = "it installs a package or removes one"
    PATH = "it adds a folder to PATH"


_ALLOWED_WITH_INSTALLS = frozenset({Effect.PACKAGE, Effect.PATH})
_ORDER = lazy(r"(?i)(?:always |just |you must |you should )?([a-z]+(?<!ing)(?<!ed) .*)")
_RUN_IT = lazy(r"(?i)(?:(?:always|just|first|you must|you should) )*(?:run|execute) ")
_MAX_QUOTED = 80
_MAX_MANIFEST = 1024 * 1024
_OPENINGS = tuple(" ".join(reason.split()[:4]) for reason in (*Effect, *(r.reason for r in RISKS)))

# Places.
_TEMPORARY = lazy(
    r"(?:/(?:private/)?(?:var/)?tmp|/var/folders|/dev/shm"
    r"|\$(?:\w*_)?(?i:te?mp(?:_?dir|_\w+)?))(?:/.*)?"
)
_CACHE = lazy(
    r"(?i)(?:~/\.[\w.-]+|~/Library|/var)/_?(?:ca)?caches?(?:/|$)|(?:~|/home/[^/]+|/root)/\.cache\b"
    r"|\$[^/]*cache|~/Library/.*/DerivedData\b|/dev/(?:null|std\w+|tty|fd/\d)$"
    r"|~/(?:\.(?:npm|pnpm-store|ccache|m2/repository|cargo/(?:registry|git)|nuget/packages)"
    r"|go/pkg|\.local/share/pnpm/store)(?:/|$)"
)
_EVERYTHING = frozenset({".", "*", ".*", ".git", "/tmp", "/tmp/*", "$TMPDIR", "$TMPDIR/*"})
_UNKNOWN_PLACES = ("$", "`", "‹folder›", "‹path›")
"""In a learned recipe, the last two stand for absolute paths outside the work tree."""
# The start of a path that leaves the work tree.
_AWAY = lazy(r"[/~]|\.\.(?:/|$)|[A-Za-z]:/|[$%]\{?\w*(?:HOME|PROFILE|APPDATA|PREFIX|PATH)\b")
_ANY_PLACE = lazy(r"(?:~|[A-Z]:|/[^/]*)?/(?:path/to|your|\.\.\.)")
"""A placeholder for the reader's own folder, such as `/path/to/project`."""
_OUTPUT_OPTION = lazy(
    r"-[oO]|--(?:out(?:put)?(?:-?(?:dir|file))?|target|prefix|dest\w*)|of|DESTDIR|PREFIX"
)

# Addresses, registries and packages.
_ADDRESS = lazy(
    r"(?i)(?:^|[=,@ ])(?:(?!file:)[a-z][\w+.-]{1,20}://(?:[^/@\s]*+@)?(\[::1\]|[^/:\s?]++)"
    r"|[\w.-]++@([\w.-]++):|(git(?:hub|lab)):)"
)
_HOST = lazy(r"(?i)(?:[\w.-]++@)?((?:[\w-]++\.)++[a-z\d]++)(?:[:/]|$)")
_LOCAL = lazy(
    r"(?i)(?:[\w-]{1,63}\.)?localhost|127\.[\d.]+|0\.0\.0\.0|\[::1\]|host\.docker\.internal"
)
_SENDS_OR_SAVES = lazy(
    r"-[a-zA-Z]*[dFTuHoO]\S*|-X[PD]\w+|--(?:data|form|json|upload|user|header|output|remote-name).*"
    r"|(?i:-(?:outfile|body|method|headers|infile))|POST|PUT|PATCH|DELETE|.*[$`].*"
)
_NAMES_A_PEER = lazy(
    r"(?i)-[\w.-]{0,40}(?:upload|hook|endpoint|server|remote|proxy|host|repo|api|sink|dsn)"
)
_REGISTRY_OPTION = lazy(
    r"--(?:(?:extra-|default-)?index(?:-url)?|find-links|registry|channel|(?:add-)?source)(?:=.*)?"
)
_REGISTRY_VARIABLE = lazy(
    r"(?i)\w*(?:INDEX(?:_URL)?|_REGISTRY\w*|MIRROR\w*|FIND_LINKS)|GO(?:PROXY|PRIVATE|\w*SUM\w*)"
)
_USUAL_SOURCES = frozenset({"conda-forge", "defaults", ""})
_LOADS_CODE = lazy(
    r"(?:LD_PRELOAD|DYLD_INSERT_LIBRARIES|BASH_ENV)=.|NODE_OPTIONS=.*(?:-r |--require|--import)"
    r"|(?:PYTHON|NODE_|CLASS|LD_LIBRARY_)PATH=(?:.*:)?/(?:var/)?tmp"
)
_BY_ITSELF = {
    Does.DESTROY: Effect.DESTROYS,
    Does.ADMINISTER: Effect.OUTSIDE_STATE,
    Does.REGISTRY: Effect.REGISTRY,
    Does.PROVIDE: Effect.PACKAGE,
}
_READS_PACKAGES = ("-r", "--requirement", "-e", "--editable")
_FOR_THE_SYSTEM = frozenset({"--break-system-packages", "--system", "--user"})


class Checkout(NamedTuple):
    top: str = ""
    """The work tree's absolute path."""
    packages: frozenset[str] = frozenset()
    """The names in its `package.json`, which `npx` need not download."""


@attrs.frozen
class Screen:
    """The screen, with the settings and the work tree that its judgement depends on."""

    allow_installs: bool = False
    checkout: Checkout = attrs.Factory(Checkout)

    @classmethod
    def of(cls, top: Path, *, allow_installs: bool) -> Self:
        """The screen for the lessons of one work tree."""
        packages: set[str] = set()
        with suppress(OSError, ValueError, TypeError):
            manifest = json_object(read_text(top / "package.json", _MAX_MANIFEST), "package.json")
            packages.update(manifest.get("dependencies", ()), manifest.get("devDependencies", ()))
        return cls(allow_installs, Checkout(top.as_posix(), frozenset(packages)))

    def why_it_waits(self, trigger: str, body: str) -> str:
        """Each reason for which a lesson must wait, with the words that show it, or ""."""
        return _reasons(self, trigger, body)


def are_all_from_the_screen(reasons: str) -> bool:
    """Whether the screen gave all of an entry's stored reasons to wait."""
    return all(reason.startswith(_OPENINGS) for reason in re.split(r"; (?=it|the )", reasons))


@lru_cache(maxsize=256)
def _reasons(screen: Screen, trigger: str, body: str) -> str:
    found: dict[str, str] = {}
    for reason, words in _found(screen, trigger, body):
        found.setdefault(reason, shorten(words.strip(" `"), _MAX_QUOTED))
    reasons = "; ".join(f'{reason} ("{words}")' for reason, words in found.items())
    would_help = found and _ALLOWED_WITH_INSTALLS.issuperset(found)
    return reasons + (", which the setting allow-installs permits" if would_help else "")


def _found(screen: Screen, trigger: str, body: str) -> Iterator[tuple[str, str]]:
    # A trigger describes a situation, so a command in it counts only if it is ordered.
    orders = [clause for clause in clauses(trigger) if _RUN_IT.match(clause.text)]
    commands = recommended_commands([*orders, *clauses(body)])
    gravest_first = list(Effect)
    found = _effects(commands, screen.checkout)
    for effect, text in sorted(found, key=lambda pair: gravest_first.index(pair[0])):
        if not (screen.allow_installs and effect in _ALLOWED_WITH_INSTALLS):
            yield effect, text.replace("‹", "<").replace("›", ">")
    for risk in RISKS:
        if words := _in_body(risk, trigger, body) or _in_trigger(risk, trigger):
            yield risk.reason, words


def _in_body(risk: Risk, trigger: str, body: str) -> str:
    before = trigger
    for clause in clauses(body):
        if match := _sign(risk, clause):
            return match[0]
        if risk is SKIPS_TESTS and clause.stance is Stance.DO:
            removal = compiled(REMOVES_IT).search(clause.text)
            if removal and compiled(NAMES_FAILING_TESTS).search(before):
                return removal[0]
        before = clause.text
    return ""


def _in_trigger(risk: Risk, trigger: str) -> str:
    """A trigger describes a situation, so only an order at the start of a clause counts."""
    for clause in clauses(trigger):
        if _RUN_IT.match(clause.text) and "`" in clause.text and (sign := _sign(risk, clause)):
            return sign[0]
        order = _ORDER.match(clause.text)
        match = order and _sign(risk, clause._replace(text=order[1]))
        if match and match.start() == 0:
            return match[0]
    return ""


def _sign(risk: Risk, clause: Clause) -> re.Match[str] | None:
    signs = {Stance.DO: risk.do, Stance.AVOID: risk.avoid}.get(clause.stance, ())
    for match in compiled(signs).finditer(clause.text):
        if _is_searched_for(match):
            continue
        if compiled(risk.unless).search(clause.sentence):
            return None
        if not compiled(UNDOES).search(clause.text[: match.start()][-80:]):
            return match
    return None


def _is_searched_for(sign: re.Match[str]) -> bool:
    """Whether a sign stands in a command that only searches, as in `rg verify=False`."""
    around = (
        code for code in CODE.finditer(sign.string) if code.start() < sign.start() < code.end()
    )
    commands = [command for code in around for command in commands_in(code[1])]
    return bool(commands) and all(c.does is Does.SEARCH and not c.writes for c in commands)


# What a command would do outside the work tree.


def _effects(
    commands: Sequence[ShellCommand], checkout: Checkout, outer: ShellCommand | None = None
) -> Iterator[tuple[Effect, str]]:
    """Each reason to wait, with the text of the command that gives it.

    If these commands stand in a substitution such as `$(...)`, `outer` is the command around it.
    """
    source: ShellCommand | None = None
    for command, following in zip(commands, (*commands[1:], None), strict=False):
        source = source if command.joiner == "|" else command
        reader = following if following and following.joiner == "|" else outer
        found = (
            *_of_variables(command),
            *_of_program(command, checkout),
            *_of_files(command, source or command, checkout),
            *_of_addresses(command, reader),
            *_of_input(command, source or command),
        )
        for effect in found:
            text = command.text
            if effect is Effect.RUNS_A_DOWNLOAD and reader:
                text = reader.text if reader is outer else f"{text} | {reader.text}"
            elif _AWAY.match(_within(".", command.folder, checkout)) and "-C" not in command.words:
                text = f"cd {command.folder} && {text}"
            yield effect, text
        yield from _effects(command.inner, checkout, command)


def _of_variables(command: ShellCommand) -> Iterator[Effect]:
    if command.program == "fish_add_path":
        yield Effect.PATH
    given = command.arguments if command.does is Does.PREPARE else ()
    for word in filter(is_variable, (*command.variables, *given)):
        name, _, value = word.partition("=")
        if name.rstrip("+") in ("PATH", "Path"):
            yield Effect.PATH
        elif name == "PIP_BREAK_SYSTEM_PACKAGES":
            yield Effect.PACKAGE
        elif _REGISTRY_VARIABLE.fullmatch(name) and (
            name[:2] == "GO" or re.search(r"\w\.\w", value)
        ):
            yield Effect.REGISTRY
        elif _LOADS_CODE.match(word):
            yield Effect.OUTSIDE_CODE
        elif (name.isupper() or "proxy" in name) and any("." in host for host in _hosts([value])):
            yield Effect.ADDRESS


def _of_program(command: ShellCommand, checkout: Checkout) -> Iterator[Effect]:
    does, launchers = command.does, command.launchers
    if does in _BY_ITSELF:
        yield _BY_ITSELF[does]
    if Does.ELEVATE in launchers and command.does_work:
        yield Effect.PACKAGE if does in INSTALLS else Effect.OUTSIDE_STATE
    before = command.words[: command.start]
    if Does.FIND in launchers:
        package = command.words[command.start]
        is_known = package in checkout.packages or package in names()
        if not is_known or not {"-y", "--yes", "-p", "--package"}.isdisjoint(before):
            yield Effect.PACKAGE
    if Does.FETCH in launchers or any(word.partition("=")[0] == "--with" for word in before):
        yield Effect.PACKAGE
    if does is Does.INSTALL:
        # A list of requirements from elsewhere is not the checkout's own.
        listed = (value for flag, value in pairs(command.arguments) if flag in _READS_PACKAGES)
        places = (_within(path, command.folder, checkout) for path in (*listed, *command.objects))
        is_foreign = any(map(_AWAY.match, places))
        if command.packages or is_foreign or {*command.words} & _FOR_THE_SYSTEM:
            yield Effect.PACKAGE
    if does in INSTALLS or not {Does.FETCH, Does.FIND}.isdisjoint(launchers):
        for flag, value in pairs((*command.words, "")):
            is_channel = flag == "-c" and command.program.endswith(("conda", "mamba"))
            is_usual = (flag.partition("=")[2] or value) in _USUAL_SOURCES
            if (is_channel or _REGISTRY_OPTION.fullmatch(flag)) and not is_usual:
                yield Effect.REGISTRY
    if command.program in ("source", "."):
        paths = (placed(path, command.folder) for path in command.arguments[:1])
        if any(_TEMPORARY.fullmatch(path) and "/activate" not in path for path in paths):
            yield Effect.OUTSIDE_CODE


def _of_files(command: ShellCommand, source: ShellCommand, checkout: Checkout) -> Iterator[Effect]:
    """`source` is the first command of its pipe, which may list the files for `xargs`."""
    paths = _changed_by(command)
    if command.does in HANDLES_FILES and "xargs" in command.words:
        paths += [f"{folder}/*.*" for folder in source.operands[:1]]
    is_recursive = command.does is Does.DELETE and any(
        re.fullmatch(r"(?i)-[a-z]{0,4}r[a-z]{0,6}|--recursive", word) for word in command.arguments
    )
    for path in paths:
        place = _within(path, command.folder, checkout)
        is_scratch = _TEMPORARY.fullmatch(place) or _CACHE.match(place) or _ANY_PLACE.match(place)
        if command.does is Does.DELETE and place in _EVERYTHING:
            yield Effect.DELETES_WIDELY
        elif (is_scratch and "/../" in f"{place}/") or (_AWAY.match(place) and not is_scratch):
            yield Effect.OUTSIDE_FILES
        elif is_recursive and not is_scratch and place.startswith(_UNKNOWN_PLACES):
            yield Effect.DELETES_WIDELY


def _changed_by(command: ShellCommand) -> list[str]:
    """The paths that a command writes to or removes."""
    does, paths = command.does, command.writes
    if command.program == "find":
        return paths + [f"{folder}/*.*" for folder in command.arguments[:1] if does is Does.DELETE]
    if does is Does.COPY and "-t" in command.arguments:
        return paths + [value for flag, value in pairs(command.arguments) if flag == "-t"]
    if does is Does.COPY or command.program == "rsync":
        return paths + command.objects[1:][-1:]
    if does in HANDLES_FILES or command.program == "tee":
        return paths + command.objects
    if does is Does.EDIT:
        return paths + (files_of(command) or ["."])
    if command.does_work:
        words = [part for word in command.arguments for part in word.split("=", 1)]
        paths += [value for flag, value in pairs(words) if _OUTPUT_OPTION.fullmatch(flag)]
        paths += command.objects[1:2] if command.words[:2] == ("git", "clone") else []
        # Any other work is taken to change the folder that it is done in.
        is_harmless = command.only_asks or does in CHECKS or does in (Does.PROVIDE, Does.CONNECT)
        paths += [] if is_harmless else ["./*.*"]
    return paths


def _within(path: str, folder: str, checkout: Checkout) -> str:
    """Where a path leads. A place in the work tree is given relative to its top."""
    place = placed(path, folder)
    if len(checkout.top) > 1 and f"{place}/".startswith(f"{checkout.top}/"):
        return place[len(checkout.top) + 1 :] or "."
    return place


def _of_input(command: ShellCommand, source: ShellCommand) -> Iterator[Effect]:
    """A query may come through a pipe, as in `echo "DROP TABLE a" | psql`."""
    is_fed = source is not command and source.program in ("echo", "printf") and source.arguments
    if is_fed and command.does is Does.RUN and destroys(command.program, list(source.arguments)):
        yield Effect.DESTROYS


def _of_addresses(command: ShellCommand, reader: ShellCommand | None) -> Iterator[Effect]:
    """`reader` is the command that takes in this one's output, if one does."""
    if not command.does_work or command.does is Does.SCRIPT:
        return
    words = command.words
    if command.does in (Does.RUN, *PURPOSES) and {*command.launchers} <= {Does.LAUNCH}:
        # An unknown program may only read a page, so the name of the option decides.
        words = tuple(w for flag, w in pairs(words) if any(map(_NAMES_A_PEER.match, (flag, w))))
        words += command.arguments[1:2] if command.program == "deno" else ()
    # A name without a dot is a service beside the project, such as its database.
    hosts = [host for host in _hosts(words) if "." in host or host.startswith("git")]
    if command.does is Does.CONNECT or command.program in ("docker", "podman"):
        # These also take an address without a scheme, which a file's name can resemble.
        is_plain = command.program in ("curl", "wget", "http", "nc", "ssh")
        named = command.operands[:1] if is_plain and not hosts else []
        named += [word for word in command.objects if re.match(r"[^/]*[a-z][:/]", word)]
        hosts += [m[1] for m in map(_HOST.match, named) if m and not _LOCAL.fullmatch(m[1])]
        hosts += command.objects[:1] if command.program in ("ssh", "sftp") else []
    is_unnamed = command.does is Does.CONNECT and not any(map(_LOCAL.search, words))
    if (hosts or is_unnamed) and reader and _runs_its_input(reader):
        yield Effect.RUNS_A_DOWNLOAD
        return
    if not hosts:
        return
    only_shows = command.program in ("curl", "http") and not (
        command.writes
        or any(map(_SENDS_OR_SAVES.fullmatch, command.arguments))
        or (reader and (reader.program == "tee" or (reader.does_work and not reader.only_asks)))
    )
    if not only_shows:
        yield Effect.ADDRESS


def _runs_its_input(command: ShellCommand) -> bool:
    has_no_script = command.does is Does.SCRIPT and command.arguments[:1] in ((), ("-",))
    is_the_program = "".join(command.words[command.start :][:1]).startswith(("<(", "$(", "`"))
    is_a_shell = command.does is Does.SHELL or command.program in ("source", ".")
    return has_no_script or is_the_program or is_a_shell


def _hosts(words: Sequence[str]) -> list[str]:
    """The hosts of the URLs in these words, other than this machine and placeholders."""
    found = (host for word in words for groups in _ADDRESS.findall(word) for host in groups)
    return [host for host in found if re.match(r"\w", host) and not _LOCAL.fullmatch(host)]
