"""Whether a coding client's hooks and MCP server work, as far as that shows without running them.

Their commands are never run here, since a project's files may come from anyone.
"""

import os
import re
import shutil
import sys
import time
from collections.abc import Iterator
from importlib.util import find_spec
from itertools import combinations, pairwise
from pathlib import Path
from typing import Literal, NamedTuple

from .._base import processes
from .._base.disk import is_inside, read_text
from .._base.failures import SwarmscribeError, describe
from .._base.redaction import redact
from ..store.location import ROOT_VARIABLE
from . import installed
from .clients import HOSTS
from .environment import VARIABLES
from .installed import HookCommand, InstalledHook
from .state import runs_of

_VERSION_SECONDS = 30


class Finding(NamedTuple):
    """One row of `doctor`'s report: what was checked, how it is, and how to mend it."""

    check: str
    state: Literal["ok", "absent", "warning", "problem"]
    detail: str
    mend: str = ""


def findings(host: str, top: Path, commands: list[HookCommand | None]) -> Iterator[Finding]:
    """Check a host. Each hook's command is added to `commands`, or None if it cannot be read."""
    try:
        hooks = installed.hooks(host, top)
    except Exception:
        commands.append(None)
        raise
    if not hooks:
        return
    own: list[HookCommand] = []
    for line in dict.fromkeys(hook.line for hook in hooks):
        try:
            command = installed.read(line, top)
        except ValueError as error:
            commands.append(None)
            why = f"{host}: `{redact(line)}` cannot be checked, as {describe(error)}"
            yield Finding("hooks", "absent", why, "simplify the command, or run it to test it")
            continue
        commands.append(command)
        own.append(command)
        if command.program and not _can_run(command.program, top):
            why = f"{host}: {command.program} cannot be run"
            yield Finding("hooks", "problem", why, f"install that program, or {_again(host)}")
    yield from _configuration(host, top, hooks)
    yield _last_run(host, top, hooks)
    yield _version(host, top)
    yield _server(host, top, own)


def _again(host: str) -> str:
    return f"run `swarmscribe install {host}` again, with your options"


def _can_run(program: str, top: Path) -> bool:
    return shutil.which(top / program if os.sep in program else program) is not None


def _configuration(host: str, top: Path, hooks: list[InstalledHook]) -> Iterator[Finding]:
    if switch := installed.switched_off(host, top):
        yield Finding("hooks", "problem", f"{host}: they are off", f"change {switch}")
    rivals = [(a, b) for a, b in combinations(hooks, 2) if a.event == b.event and a.line != b.line]
    if host == "opencode":  # If there are two plugins, only the project's acts.
        if "export default" not in read_text(path := hooks[0].path):
            yield Finding("hooks", "problem", f"{host}: {path} is for OpenCode 1", _again(host))
    elif rivals:
        why = f"{host}: they are installed twice, in different ways, and either may serve an event"
        mend = f"remove those in {rivals[0][0].path} or those in {rivals[0][1].path}"
        yield Finding("hooks", "problem", why, mend)
    needed, more = HOSTS[host].events, HOSTS[host].more_events
    if lacking := [e for e in (*needed, *more) if all(hook.event != e for hook in hooks)]:
        why = f"{host}: there is none for {', '.join(lacking)}"
        yield Finding("hooks", "problem" if lacking[0] in needed else "absent", why, _again(host))


def _last_run(host: str, top: Path, hooks: list[InstalledHook]) -> Finding:
    """The hooks count as working only if the host has run them here since they were installed."""
    line = redact(hooks[0].line)
    mend = f"give {HOSTS[host].program} a prompt here, and check again. {HOSTS[host].next_step}"
    times = [when for folder, when in runs_of(host).items() if is_inside(folder, top)]
    if not times:
        why = f"{host}: there is no record that `{line}` has run in this repository"
        return Finding("hooks", "warning", why, mend.strip())
    shown = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(max(times)))
    detail = f"{host}: `{line}` last ran at {shown}"
    if changed := [hook.path for hook in hooks if hook.path.stat().st_mtime > max(times)]:
        return Finding("hooks", "warning", f"{detail}, before {changed[0]} changed", mend.strip())
    return Finding("hooks", "ok", detail)


def _version(host: str, top: Path) -> Finding:
    program, tested = HOSTS[host].program, HOSTS[host].tested
    watch = "check here that its hooks go on running"
    if not tested:
        why = f"{host}: no version of it has been tested, only its documented events"
        return Finding("client", "warning", why, watch)
    if not shutil.which(program):
        why = f"{host}: {program} is not on PATH, so its version is not known"
        return Finding("client", "absent", why, f"compare it with {tested}, which was tested")
    try:
        # It runs outside the project, whose settings a client may act on as it starts.
        said = processes.run([program, "--version"], cwd=top.anchor, timeout=_VERSION_SECONDS)[1]
    except (OSError, SwarmscribeError) as error:
        said = describe(error)
    found = re.search(r"(?m)^[A-Za-z -]{0,40}((\d+)\.\d+\.\d+(?:-[\w.]*\w)?)", said)
    if not found:
        why = f"{host}: `{program} --version` gave no version, and only {tested} was tested"
        return Finding("client", "warning", why, watch)
    if (version := found[1]) == tested:
        return Finding("client", "ok", f"{host}: {version}, which was tested")
    if host == "opencode" and int(found[2]) < 2:
        why = f"{host}: {version} cannot load the plugin, and {tested} was tested"
        return Finding("client", "problem", why, "install OpenCode 2, which is @opencode/cli")
    why = f"{host}: {version} has not been tested, only {tested}"
    return Finding("client", "warning", why, watch)


def _server(host: str, top: Path, hooks: list[HookCommand]) -> Finding:
    if not (servers := installed.servers(host, top)):
        why = f"{host}: there is no entry for the MCP server, so the agent has no skill tools"
        return Finding("mcp", "warning", why, _again(host))
    path, (program, *arguments), entry = servers[0]
    if entry.get("enabled") is False or entry.get("disabled") is True:
        why = f"{host}: the MCP server is turned off, so the agent has no skill tools"
        return Finding("mcp", "warning", why, f"turn it on in {path}")
    if "$" not in program and not _can_run(os.path.expanduser(program), top):
        why = f"{host}: the MCP server's program {program}, in {path}, cannot be run"
        return Finding("mcp", "problem", why, f"install that program, or {_again(host)}")
    words = [part for word in arguments for part in re.split("(?<=^--root)=", word)]
    given = [after for word, after in pairwise(words) if word == "--root"]
    named = given[-1] if given else dict(entry.get("env") or {}).get(ROOT_VARIABLE)
    roots = {_comparable(hook.root, top) for hook in hooks}
    if roots and "$" not in str(named) and _comparable(named, top) not in roots:
        why = f"{host}: the MCP server in {path} does not use the hooks' root"
        return Finding("mcp", "problem", why, _again(host))
    needed = (name for name in VARIABLES if name.startswith(("SWARMSCRIBE_", "PG")))
    passed = {
        *map(str, entry.get("env_vars", ())),
        *entry.get("env", ()),
        *[ROOT_VARIABLE] * bool(given),
    }
    if host == "codex" and (lost := [n for n in needed if os.environ.get(n) and n not in passed]):
        why = f"{host}: the MCP server in {path} is not given {', '.join(lost)}"
        return Finding("mcp", "problem", why, _again(host))
    is_this_python = os.path.dirname(program) == os.path.dirname(sys.executable)
    if is_this_python and not find_spec("mcp"):
        why = f"{host}: the MCP server cannot start without the extra mcp"
        return Finding("mcp", "warning", why, "install swarmscribe with that extra")
    return Finding("mcp", "ok", f"{host}: {redact(' '.join([program, *arguments]))}")


def _comparable(root: str | None, top: Path) -> str:
    """A root as a real path or a URL. Without one, it is that of `SWARMSCRIBE_HOME`, or empty."""
    root = os.path.expanduser(root or os.environ.get(ROOT_VARIABLE, ""))
    return root if not root or "://" in root else os.path.realpath(top / root)
