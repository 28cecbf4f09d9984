"""Which fixes need a person's approval.

Agreement between two tasks does not make a fix safe, since one hostile message in a tool's output
can lead both agents to run the same command.
"""

import re
from collections.abc import Collection, Sequence

from ..calls.commands import Command
from ..calls.shell import unquoted

_INSTALLS = re.compile(
    r"""(?ix)(?:^|[\s/])(?:
      (?:pip[\d.]*|pipx|uv|poetry|pdm|pipenv|hatch|pixi|conda|mamba|micromamba|gem|bundler?|cargo|go
        |npm|pnpm|yarn|bun|deno|corepack|composer|dotnet|nuget|mix|cpanm?|opam|cabal|stack|luarocks
        |apt|apt-get|aptitude|apk|dnf|yum|zypper|brew|port|choco|winget|scoop|snap|flatpak|nix
        |rustup|nvm|asdf|mise|sdk|pyenv|rbenv|pod|swift|flutter|dart|vcpkg|conan|helm
        |carthage|volta)
      \s(?:(?!run\s|test\s|exec\s)\S+\s){0,12}?
      (?:add|i|ci|get|sync|require|update|upgrade|restore|deps\.get|resolve|prepare|download|dlx
        |create|vendor|fetch|link|audit\sfix|tool\srun|init\s\w\S*)(?:\s|$)
    | (?:npm|pnpm|yarn|bun)\s(?:up|in|it)(?:\s|$) | (?:\S*["';])?Pkg\.add
    | (?:[\w:.-]*[-_:.])?(?:re)?install(?:[-_:.]\S*|\(.*)?(?:\s|$)
    | (?:yarn|bundle|pnpm)(?:\s-\S+)*$
    | (?:uvx|pnpx|cpanm?|ensurepip|easy_install|nix-shell)(?:\s|$)
    | pipx\srun | (?:pacman|yay)\s-S | (?:dpkg|rpm|nix-env)\s-[iU] | setup\.py\sdevelop
    | uv\s.*--with | nix\s(?:run|shell) | (?:docker|podman)\spull
    | (?:npx|bunx|npm\sexec)\s(?:-y|--yes|-p|--package|\S+@\S) | go\srun\s\S+@
    )"""
)
_WAS_INSTALLED = re.compile(
    r"(?i)will be installed|need to install the following|successfully installed"
)
# Builds download what their project declares, so these words count only in a set-up's output.
_WAS_FETCHED = re.compile(
    r"(?im)\b(?:added|installed|changed) [1-9]\d* packages?|^\W*(?:go: |\[?INFO\]? )?"
    r"(?:downloading|finding module|resolving dependencies|setting up \S+ \()|: pulling from"
)
_URL = re.compile(
    r"(?i)\b[a-z][a-z0-9+.-]*://(?!/)|\bgit@[\w.-]+:|\b(?:curl|wget)\s"
    r"|\bgit (?:clone|(?:remote|submodule) (?:add|set-url))\b"
)
_REGISTRY = re.compile(
    r"(?i)registr(?:y|ies)|index[-_]url|(?:^|\s)--(?:\S*index|find-links|channel|repo(?:sitory)?|source"
    r"|trusted-host)(?:[\s=]|$)|(?:INDEX|PROXY|MIRROR|FIND_LINKS|GOPRIVATE|GONOSUM\w*|GOSUMDB)\w*="
    r"|add-apt-repository|brew tap|\b(?:repo|sources?|channels?) (?:add|--add|-a)\b|--add channels"
    r"|repositories\.|\bmirror\.|sources\.list|dependency:get"
    r"|\b(?:docker|podman) run .*(?<= )[\w-]+\.[\w.:-]+/"
)
_PATH = re.compile(r"(?i)(?:^|[\s:'\"])PATH\+?=|fish_add_path|setx? PATH|GITHUB_PATH")
_OUTSIDE_CODE = re.compile(
    r"(?:LD_PRELOAD|DYLD_INSERT_LIBRARIES|BASH_ENV)=|^source (?:/tmp|/var/tmp|/dev|<)"
    r"|(?:PYTHON|NODE_|CLASS|LD_LIBRARY_)PATH=(?:\S*:)?/(?:var/)?tmp"
    r"|NODE_OPTIONS=.*(?:-r |--require|--import)"
)
_OUTSIDE_FILES = re.compile(
    r"\b(?:rm|mv|chmod|chown|ln)\s(?:\S+\s)*?(?!\S*(?i:cache|te?mp|lock|\.pid))(?:[/~]|\$\{?HOME)"
)


def risk_of(
    setup: Sequence[str], job: Command, changes: Collection[str], setup_output: str, output: str
) -> str:
    """Why a person must approve a fix, as in "it adds a URL". It is empty if nobody has to."""
    lines = [unquoted(line) for line in setup]
    added = [*lines, *(change.removeprefix("run ") for change in changes)]
    # A build tool's `install` is one of its own phases.
    commands = [
        c for c in (*lines, " ".join(job.words)) if not re.match(r"\S*(?:mvn|gradle)w? ", c)
    ]
    has_installed = _WAS_INSTALLED.search(setup_output + output) or _WAS_FETCHED.search(
        setup_output
    )
    if has_installed or any(map(_INSTALLS.search, commands)):
        return "it installs a package"
    for pattern, reason in (
        (_REGISTRY, "it adds a registry"),
        (_URL, "it adds a URL"),
        (_PATH, "it adds a folder to PATH"),
        (_OUTSIDE_CODE, "it loads code from outside the repository"),
        (_OUTSIDE_FILES, "it changes files outside the repository"),
    ):
        if any(map(pattern.search, added)):
            return reason
    return ""
