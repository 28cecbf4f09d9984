"""The table of programs, which says what a command does from its name and its arguments."""

import re
from collections.abc import Sequence
from enum import StrEnum, auto
from functools import cache
from typing import NamedTuple


class Does(StrEnum):
    """What a command does. In lower case, each name is the first word of a row of the table."""

    WRAP = auto()
    """It starts the rest of its line, and makes no difference to it."""
    LAUNCH = auto()
    """It starts the rest of its line in an environment of its own."""
    ELEVATE = auto()
    """It starts the rest of its line as another user."""
    FETCH = auto()
    """It downloads a package by name, and starts it."""
    FIND = auto()
    """It starts a package of the project's, and downloads one if the project has none."""
    SHELL = auto()
    """Its last argument, or its input, is a command line."""
    PREPARE = auto()
    """It changes the shell's own folder or variables."""
    READ = auto()
    """Its output is the text of something else, such as a file or a log."""
    SEARCH = auto()
    """It reads, and its exit code 1 only means "no"."""
    LOOK = auto()
    """It prints facts about files or the machine, or text that it is given."""
    ASK = auto()
    """It asks a tool or a service for facts."""
    SCRIPT = auto()
    """It runs a script that is written in the command line."""
    TEST = auto()
    LINT = auto()
    TYPES = auto()
    FORMAT = auto()
    BUILD = auto()
    EDIT = auto()
    """It changes the text of files."""
    WRITE = auto()
    """It makes the files that it names, or changes their modes."""
    COPY = auto()
    """It writes to the last path that it names."""
    MOVE = auto()
    DELETE = auto()
    REVERT = auto()
    """It puts files back as they were."""
    TRACK = auto()
    """It does some other work of version control."""
    PUSH = auto()
    SETUP = auto()
    """It installs what the project declares."""
    INSTALL = auto()
    """It installs or removes the packages that it names, or else what the project declares."""
    PROVIDE = auto()
    """It installs or removes software for the whole machine or user."""
    REGISTRY = auto()
    CONNECT = auto()
    """It fetches from the address that it is given, or sends to it."""
    ADMINISTER = auto()
    """It changes the machine, the user's settings or a remote system."""
    DESTROY = auto()
    RUN = auto()
    """It does something that the table does not know."""


# A row names a member of `Does`, then programs, and then any arguments after a colon. For example,
# `push git : push` says that `git push` is a `Does.PUSH`. The first row that fits decides.
#
# - The arguments are a regular expression for whole words, after any options at the start. A row
#   without them fits any use. Within a word, white space is matched by \0.
# - The program `*` is any program. Its rows come in their place in the table, like any other's.
# - A `!` lets `is_read_only` accept the row. Add one only if no argument can make the program write
#   or run anything, or if `reflex/capabilities.py` has a check of its arguments.
# - A `value` row lists the options that are followed by a value, and a `folder` row those whose
#   value is the folder to work in.
_TABLE = r"""
folder git make gmake ninja tar go pnpm poetry composer : -C|--dir(ectory)?|--working-dir
folder npm yarn bun uv : --prefix|--cwd|--directory
value git : -c|--git-dir|--work-tree
value sudo doas : -[ugp]|--user
value env : -u
value timeout nice : -[kns]
value xargs : -[adEILnPs]
value python py : -[XW]
value node ruby perl php : -[dI]|--require|--import|--loader
value bash sh zsh dash : -o|-[a-z]+o
value npm pnpm yarn bun : -F|--filter|--workspace|--omit|--include|--only|--loglevel|--reporter
value npm pnpm yarn bun : --(store-dir|cache(-folder)?|network-timeout|registry)
value npm : -w
value npx : -p|--package
value pip uv uvx pipx : -[cefiprt]|--(constraint|requirement|target|python|from|with|extra|group)
value pip uv uvx pipx : --(project|package|(extra-)?index(-url)?|no-binary|only-binary|timeout)
value pip uv uvx pipx : --(retries|cache-dir|editable|with-editable|with-requirements)
value poetry pdm bundle : -[EGj]|--(with|without|only|extras|group|path|jobs)
value conda mamba micromamba : -[cfnp]|--(name|file|prefix|channel)
folder unzip : -d
value mvn : -pl|-[fPsT]|--(projects|file|settings)
value gradle : -[bpxI]|--(tests|exclude-task|project-dir)
value make gmake just : -f
value cargo : --path|--features
value docker podman docker-compose kubectl helm : -[fnp]|--(file|namespace|context|profile)
value aws gcloud az : --(profile|region|project|endpoint-url)
value set-content add-content clear-content : (?i:-(va|e[nxra]|fi|in|st)\w*)
value out-file tee-object : (?i:-(va|e[nra]|in|wid)\w*)
value new-item copy-item move-item rename-item remove-item : (?i:-(va|e[xra]|fi|i[nt]|t[ya])\w*)

wrap env time nohup exec builtin nice stdbuf winpty caffeinate
wrap timeout : \d\S*
look! command : -[vV]
wrap command
elevate sudo doas
launch xargs xvfb-run watch cross-env
launch uv poetry pipenv pdm hatch rye pixi conda mamba micromamba coverage : run
launch bundle pnpm yarn composer rbenv pyenv asdf : exec
launch docker podman : (compose( -[fp] \S+)* (exec|run)|exec)( -[euw] \S+| -\S+)*+ \S+
launch docker-compose : (exec|run)( -[euw] \S+| -\S+)*+ \S+
launch kubectl : exec (\S+ )*?--
fetch uvx pnpx
fetch pnpm yarn : dlx
fetch pipx : run
fetch uv : tool run
find npx bunx
find npm bun : exec|x
shell bash sh zsh dash : -[a-z]*c
edit perl : -[0-9nplaw]*i\S*
script python py : -c|-
script node ruby perl : -[a-z]*[eE]|-p|--eval|-
script php : -r
launch python py node php ruby perl bash sh zsh dash pwsh
shell bash sh zsh dash eval iex invoke-expression
script python py node ruby perl php

prepare! cd
prepare pushd popd export unset source . set local declare readonly for read exit return trap shift
prepare set-location push-location pop-location
edit sed : (\S+ )*(-[Enrsuz]*i|--in-place)\S*
edit awk gawk : -i inplace
edit yq : (\S+ )*(-i|--inplace)
revert patch : (\S+ )*(-R|--reverse)
edit sd patch apply_patch edit create insert set-content add-content clear-content out-file
edit new-item : (\S+ )*(?i:-va)\S*
read str_replace_editor : view
edit str_replace_editor
delete find : (\S+ )*-delete
read! cat head tail nl tac rev cut tr paste comm fold expand column od hexdump strings jq
read! sed awk gawk sort uniq xargs
read bat less more zcat xxd yq man tee journalctl dmesg get-content tee-object
read out-string out-null out-host convertfrom-json convertto-json
read select-object sort-object measure-object group-object format-table format-list : [^{}]*$
search! grep egrep fgrep rg diff cmp pgrep which type test [ command
search zgrep ag ack findstr select-string sls compare-object locate pidof lsof [[
look! ls wc stat file tree find du df pwd basename dirname realpath readlink echo printf true false
look! date env printenv whereis whoami id uname hostname nproc ps
look! cksum md5sum sha1sum sha256sum sha512sum shasum
look ss netstat uptime free top vmstat lscpu lsblk groups nvidia-smi dig nslookup getent ldd
look dir fd sleep wait get-childitem gci test-path get-item get-itemproperty get-filehash :
look get-location get-command get-process get-service get-date resolve-path split-path join-path
look write-output write-host start-sleep
search! git : grep|diff
read! git : log|show|blame|cat-file|rev-list|shortlog
look! git : status|ls-files|ls-tree|rev-parse|merge-base|show-ref|describe
look! git : (branch( -[arv]+| --(all|remotes|list|verbose|show-current))*|tag( -l| --list)?)$
look! git : (remote( -v)?|(stash|worktree) list|reflog( -\d+| -n \d+)?)$
look! git : config( --global| --local)? (-l|--list|--get \w[\w.-]*)$
look git : config( --\w+)? [\w.-]+$|reflog(?! expire| delete)|stash show|\w+ status
read gh : \S+ (view|list|diff)
read docker podman docker-compose kubectl : (compose )?(logs|describe)

write touch mkdir md chmod chown chgrp truncate dos2unix new-item venv virtualenv
write uv : venv
copy cp ln install copy copy-item
move mv move rename ren move-item rename-item
delete rm rmdir rd del erase unlink shred rimraf remove-item
ask * : (\S+ ){0,3}(--?(help|version|dry-run(=\w+)?)|-V)|-h$

destroy git : reset (\S+ )*--hard|clean(?=.* -\w*f)( -e \S+| -\S+)*+( \.)?$
destroy git : stash clear|filter-(branch|repo)
destroy git : push (\S+ )*(--delete|-d|:\S+)|reflog expire
delete git : clean|rm|worktree remove
move git : mv
write git : worktree add
administer git : config (\S+ )*--(global|system)
connect git : clone|(remote|submodule) (add|set-url)
push git : push
track git : (checkout|switch) -[bBcC] \S+$|restore (-S|--staged)(?!.*--worktree)
revert git : restore|revert|checkout( \S+)* --|apply (\S+ )*(-R|--reverse)
revert git : checkout (?!(\S+ )*(-[bB]|--ours|--theirs) )(\S+ )*(\.|\S+/|\S*\w\.[A-Za-z]\w*)
edit git : apply|am|stash|reset|checkout|switch|merge|rebase|cherry-pick
revert hg svn jj : revert|restore
track git hg svn jj

registry add-apt-repository apt-add-repository apt-key register-psrepository
registry brew helm gem conda mamba flatpak conan dotnet nuget poetry : tap|(nuget )?add source
registry helm gem flatpak conan nuget poetry : (repo|sources?|remote)[ -](add|--add|-a)
registry npm pnpm yarn pip conda mamba : (config )?(set|--\w+) \S*(registry|index|channels)\S*
registry bundle composer poetry go : (config|env -w) (\S+ )*(mirror|repo|GOPROXY)\S*
administer npm pnpm yarn pip conda : config (set|delete|unset|--\w+)(?!.*(=project|--site|--env))
administer npm pnpm yarn : set|login|adduser|publish|unpublish|deprecate
administer cargo gem twine uv poetry docker podman : publish|push|upload|login
administer dotnet : nuget push
administer aws gcloud az : config(ure)? set
administer go : env -w
administer pyenv rbenv asdf nvm rustup mise sdk : global|alias|default|use -g
administer bundle composer : config (\S+ )*(--global|-g)
provide npm pnpm yarn bun composer : global|link|-g|--global
provide npm pnpm bun : (i|install|add|update|remove|uninstall) (\S+ )*(-g|--global)
provide npm pnpm yarn bun composer : create(-project)?|init [^-]\S*
provide go : run \S+@\S+
provide docker podman : pull|run
provide nix nix-shell : run|shell|-p
provide make gmake ninja cmake setup : (--)?install(?!.* (DESTDIR|PREFIX|--prefix)\b)
setup mise asdf nvm fnm pyenv rbenv : install$
setup setup : develop
setup uv poetry pdm pipenv rye pixi : (pip )?sync|lock
setup go : mod (download|tidy|vendor)
setup cargo mix flutter dart swift : fetch|vendor|deps\.get|pub get|package resolve
setup dotnet nuget : (tool )?restore
setup conda mamba micromamba : env (create|update)(?=.* (-f|--file) )
setup yarn bundle : (-\S+ ?)*$
setup npm pnpm : ci|audit fix|rebuild
install pip uv : (pip )?(install|uninstall|download|add)
install npm pnpm yarn bun : (workspace \S+ )?(i|install|add|up|update|upgrade)
install poetry pdm pipenv pixi rye bundle composer pod deno : install|add|require|update
install go cargo flutter dart : get|(pub )?add
install dotnet : add (\S+ )?package
provide pipx gem go cargo brew port choco winget scoop snap flatpak nix : (un|re)?install|upgrade
provide apt apt-get aptitude apk dnf yum zypper : (re)?install|add|update|(\w+-)?upgrade|build-dep
provide apt apt-get aptitude apk dnf yum zypper : remove|purge|autoremove|del
provide conda mamba micromamba : (env )?(install|create|update)
provide uv dotnet gh : (tool|python|workload|extension) (install|update)
provide rustup nvm fnm asdf mise sdk pyenv rbenv volta : (\w+ )?(install|add|update)
provide mix : archive\.install|local\.\w+
provide corepack playwright vcpkg luarocks opam cabal : enable|prepare|install\S*
provide pacman yay dpkg rpm nix-env : -S\w*|-[iU]\w*
provide cpan cpanm easy_install ensurepip install-module install-package

destroy dropdb dropuser mkfs wipefs fdisk
destroy psql mysql mariadb sqlite3 sqlcmd mysqladmin : .*\b(?i:drop|truncate|delete\0from)\b.*
destroy mongosh mongo redis-cli : .*\b(?i:drop(database)?|deletemany|flush(all|db)|del)\b.*
destroy docker podman : volume (rm|prune)|system prune (\S+ )*(--volumes|--all|-\w*a\w*)
destroy docker podman docker-compose : (\S+ )*down (\S+ )*(-v|--volumes)
destroy kubectl helm terraform tofu pulumi cdk : delete|uninstall|destroy|apply (\S+ )*-destroy
destroy aws gcloud gsutil az gh heroku fly kind minikube : (\S+ ){0,4}(delete\S*|destroy|r[mb])
destroy aws heroku : \S+ terminate\S*|pg:reset
destroy * : (\S+ ){0,2}([\w:-]*db[:_-](drop|reset|wipe|purge)|migrate[: ](reset|fresh|refresh))
destroy * : (\S+ )?(ecto\.(drop|reset)|(db|database) (drop|reset)|\S*database:drop)
destroy manage django-admin django alembic flyway : flush|reset_db|downgrade base|clean
ask psql mysql sqlite3 redis-cli : (\S+ )*(?i:select|show|explain|describe|ping|info|keys)\b\S*$
ask psql mysql sqlite3 : (\S+ )*(-l|\\[dl]\S*|\.[ts]\w+)$
administer docker podman : (\w+ )?(prune|rmi)|rm|kill
administer aws gsutil : (s3 )?(cp|sync|rsync|mv) \S+ (s3|gs)://\S+
administer gh : gist create
administer mvn gradle : (\S+ )*(deploy|publish)
administer systemctl service launchctl brew : (\S+ )?((re)?start|stop|enable|disable|\S*load|mask)
administer kubectl : apply|create|patch|scale|drain|replace|set|rollout (restart|undo)
administer helm terraform tofu pulumi : install|upgrade|rollback|apply|up
administer sysctl defaults crontab : (\S+ )*(-w|write|\S+=\S+|-[er]?$)
administer kill : (?!(-\S+ )*(%|\$(?!\()|-0 )).+
administer pkill killall taskkill stop-process shutdown reboot halt poweroff setx chsh
administer set-executionpolicy set-itemproperty start-service stop-service restart-service
administer aws gcloud az fly heroku : (\S+ ){0,4}(create|put|attach|update|deploy)(-\S+)?
administer useradd usermod userdel adduser mount umount iptables ufw update-alternatives
ask ulimit : \S*$
ask pg_isready ping
connect curl wget http nc ssh scp sftp rsync iwr irm invoke-webrequest invoke-restmethod
ask * : (\S+ ){0,2}(help|version|list|ls|show|info|status|ps|freeze|inspect|view|why|outdated|ping)
ask * : (\S+ ){0,2}(search|images|tasks|tree|doctor|get \w+s|--(list|get|status)\S*|env$|audit)
ask * : (\S+ ){0,2}(checks|stats|top)

test pytest unittest runtests nose nosetests tox nox jest vitest mocha ava karma doctest trial
test rspec phpunit pest ctest gotestsum
test cargo mvn make just : nextest|(\S+ )*verify
test make just gradle : check$
format ruff biome : format
lint flake8 pylint pyflakes ruff eslint biome staticcheck rubocop phpcs shellcheck stylelint ktlint
lint checkstyle swiftlint pre-commit
lint cargo go mix : clippy|vet|credo
types mypy pyright pyre tsc phpstan psalm
types mix : dialyzer
format pint php-cs-fixer clang-format goimports gofumpt black isort prettier gofmt rustfmt
build make gmake ninja : (all)?$
build gcc g++ cc c++ clang clang++ javac rustc cmake webpack
run mvn gradle make gmake ninja : (\S+ )*install
provide rscript julia : .*(install\.packages|Pkg\.add).*
provide * : ([\w-]+ )?(install|self add) [\w@]\S*
run unzip dd fish_add_path
run ng playwright cypress prisma drizzle-kit tsx ts-node next vite turbo nx storybook
"""
# A project names its own scripts and targets. These words in a name say what one is for.
_PURPOSES = {
    Does.TEST: "test tests spec",
    Does.LINT: "lint",
    Does.TYPES: "typecheck types",
    Does.FORMAT: "format fmt spotless",
    Does.BUILD: "build compile assemble",
}
STARTS = frozenset({Does.WRAP, Does.LAUNCH, Does.ELEVATE, Does.FETCH, Does.FIND})
"""The kinds of program that start the rest of their line."""
_MAX_OPTIONS = 12
_PATH_PARAMETERS = {
    **dict.fromkeys(("-path", "-literalpath", "-lp", "-pspath", "-filepath"), "path"),
    "-name": "name",
    "-destination": "destination",
    "-newname": "destination",
}


class _TableRow(NamedTuple):
    does: str
    arguments: str
    is_harmless: bool
    """Whether the row has a `!`."""


class Classification(NamedTuple):
    """What the table says of one command."""

    does: Does
    used: int = 0
    """How many of the arguments the row matched. A program that is started follows them."""
    is_harmless: bool = False


def look_up(program: str, arguments: list[str]) -> Classification:
    """What the table says of a command. `program` is a name from `tool_name`."""
    program, line = program if program in names() else "*", ""
    for row in _rows(program):
        if not (row.arguments or row.does in STARTS):
            return Classification(Does(row.does), 0, row.is_harmless)
        line = line or " ".join(["\0".join(word.split()) or "\0" for word in arguments])
        if found := _pattern(program, row).match(line):
            return Classification(Does(row.does), len(line[: found.end()].split()), row.is_harmless)
    return Classification(Does.RUN)


def purpose_of(name: str) -> Does | None:
    """What a script or a target is for, if its name is a usual one or that of a known check."""
    if does := next((does for does, words in _PURPOSES.items() if name in words.split()), None):
        return does
    known = look_up(name, ["."]).does if name in names() else None
    return known if known in _PURPOSES else None


def sets_up_by_name(name: str) -> bool:
    """Whether a script or a target has a usual name for the one that sets up a checkout."""
    return (
        re.fullmatch(
            r"(?:(?:dev|db|ecto)[-_:.]?)?(?:setup|bootstrap|prepare|(?:install[-_:])?deps)", name
        )
        is not None
    )


def switches_the_shell(program: str, arguments: Sequence[str]) -> bool:
    """Whether a command gives its shell another environment, as `conda activate` does."""
    line = " ".join([program, *arguments[:1]])
    pattern = r"(?:conda|(?:micro)?mamba|pyenv) activate|[fnr][nv]m use|sdk use|(?:py|rb)env shell"
    return re.fullmatch(pattern, line) is not None or line.startswith("eval $(")


def destroys(program: str, query: list[str]) -> bool:
    """Whether a query that a program reads as its input would destroy data as an argument."""
    return look_up(program, query).does is Does.DESTROY


def is_option(program: str, word: str, *kinds: str) -> bool:
    """Whether the program's rows of these kinds, `value` or `folder`, list a word as an option."""
    return program in names() and re.fullmatch(_options(program, *kinds), word) is not None


def paths_given(cmdlet: str, arguments: Sequence[str]) -> list[str]:
    """The paths that a cmdlet for files acts on, with any destination last.

    PowerShell takes a parameter's name in any case, cut short, and joined to its value by a colon.
    """
    given: dict[str, list[str]] = {"": [], "path": [], "name": [], "destination": [], "other": []}
    slot, goes_on = "", False
    for word in arguments:
        if word.startswith("-"):
            name, _, word = word.partition(":")
            known = (s for full, s in _PATH_PARAMETERS.items() if full.startswith(name.lower()))
            slot = "other" if is_option(cmdlet, name, "value") else next(known, "")
            if not (slot and word):  # A switch's value, as in `-Force:$true`, is no path.
                continue
        if goes_on and not slot:
            given[slot][-1] += f",{word}"
        else:
            given[slot].append(word)
        slot = slot if (goes_on := word.endswith(",")) else ""
    if not cmdlet.endswith("-item"):  # A second word without a name is the text to write.
        given[""] = [] if given["path"] else given[""][:1]
    paths = [path for word in given["path"] + given[""] for path in word.split(",") if path]
    if given["name"]:
        return [f"{folder}/{given['name'][0]}" for folder in paths or ["."]]
    return paths + given["destination"]


@cache
def cmdlets() -> frozenset[str]:
    """The programs of the table that are PowerShell's own."""
    nouns = ("content", "item", "childitem", "object", "string", "path", "location", "file", "null")
    others = {"write-output", "write-host", "where-object", "foreach-object"}
    return frozenset(name for name in names() if name.partition("-")[2] in nouns) | others


@cache
def names() -> frozenset[str]:
    """The programs that the table knows."""
    return frozenset(name for programs, _ in _table() for name in programs) - {"*"}


@cache
def _table() -> list[tuple[list[str], _TableRow]]:
    rows = (line.partition(" : ") for line in _TABLE.splitlines() if line)
    words = ((head.split(), arguments) for head, _, arguments in rows)
    return [(w[1:], _TableRow(w[0].rstrip("!"), arguments, "!" in w[0])) for w, arguments in words]


@cache
def _rows(program: str) -> list[_TableRow]:
    fitting = (row for programs, row in _table() if program in programs or programs == ["*"])
    return [row for row in fitting if row.does not in ("value", "folder")]


@cache
def _options(program: str, *kinds: str) -> str:
    rows = (row for programs, row in _table() if program in programs and row.does in kinds)
    return "|".join(row.arguments for row in rows) or "(?!)"


@cache
def _pattern(program: str, row: _TableRow) -> re.Pattern[str]:
    option = rf"(?>(?:(?:{_options(program, 'value', 'folder')}) \S+|[-+]\S+)(?: |$))"
    pattern = rf"{option}{{0,{_MAX_OPTIONS}}}?(?:{row.arguments})(?: |$)" if row.arguments else ""
    if row.does in STARTS:
        pattern += rf"(?:{option}|[A-Za-z_]\w*=\S* )*+(?=[^- ])"
    return re.compile(pattern)
