"""Finding the passwords that a command line gives to a program, or writes to a file."""

import re
from collections.abc import Iterator

from ..text import STOP_WORDS, lazy
from .assignments import GAP, likely_password_at, password_at

# A word of a command line, which may have quoted parts.
_WORD = r"""(?:'[^'\n]{0,300}+'|"(?:\\.|[^"\\\n]){0,300}+"|[^\s'"`|;&<>\\]|\\\S){1,300}+"""
_ARGUMENT = r"""(?:'[^']{0,999}+'|"(?:\\.|[^"\\]){0,999}+"|>&|[^\s|;&\\]|\\\S){1,300}+"""
_ARGUMENTS = rf"(?P<others>(?:{GAP}{_ARGUMENT}){{0,30}}?){GAP}"
_OPERAND = rf"(?!-){_WORD}"
_LAST = rf"{_WORD}[^\S\n]*+(?![^\n|;&`>])"
_P = r"-p |-p(?=[^\s=]*[\dA-Z][^\s=]*+(?!=))"
"""Without a space, a plain word is rather the rest of a flag such as `-port`."""
_USER = r"""["']?(?!\d+:)[\w.@+$\\/{}-]{0,80}"""

# For each group of programs: the arguments that come right before a password. A space stands for
# any gap between words. A flag that is named for a password, such as `--password`, needs no row.
_PROGRAMS = {
    "sqlcmd osql isql bcp tsql mssql-cli sqsh": "-P(?: )?",
    "ipmitool zip unzip mosquitto_pub mosquitto_sub": "-P ",
    "mysql mariadb": "-p",
    "mysqladmin mariadb-admin": "password ",
    "7z 7za 7zz rar unrar": "-h?p",
    "mongo mongosh mongodump mongorestore mongoimport mongoexport cqlsh cypher-shell": _P,
    "login nuget twine rabbitmqadmin influx useradd usermod jfrog skopeo ncftp": _P,
    "redis-cli valkey-cli keydb-cli redis-benchmark": rf"-a |AUTH (?:{_OPERAND} )?(?={_LAST})",
    "ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami ldappasswd slappasswd": "-w ",
    "ssh-keygen": "-[NP] ",
    "openssl": "-k |-pass(?:in|out|word)? [\"']?pass:",
    "security": "-[wpP] ",
    "signtool sqlpackage xfreerdp schtasks cmdkey": "/(?i:r?p|pass|[ts]p)(?::| )",
    "curl etcdctl": rf"(?:-[a-zA-Z]{{0,4}}?[uU](?: )?|--(?:proxy-)?user(?:=| )){_USER}:",
    "http https xh": rf"(?:-a |--auth(?:=| )){_USER}:",
    "lftp": rf"-u {_USER},",
    "smbclient rpcclient": rf"(?:-U(?: )?|--user(?:=| )){_USER}%",
    "sqlplus expdp impdp rman sqlldr": r"""["']?\w{1,80}/(?=[^\s/@]+@)""",
    "rabbitmqctl": rf"(?:add_user|change_password|authenticate_user) {_OPERAND} ",
    "htpasswd mosquitto_passwd": rf"-\w*b\w*(?: -\w+)* (?:{_OPERAND} ){{1,2}}(?={_LAST})",
    "net": rf"user {_OPERAND} (?!/)",
    "mc": rf"alias set (?:{_OPERAND} ){{3}}",
    "composer poetry": rf"http-basic\.{_WORD} {_OPERAND} ",
    "bundle": r"[\w-]+(?:\.[\w-]+){2,} [\w.@-]+:",
    "gh": rf"secret set(?: {_WORD}){{1,9}}? (?:--body|-b)(?:=| )",
    "convertto-securestring": r"""(?:(?i:-String) )?(?=["'])""",
}
_FAMILIES = (b"mysql", b"mariadb")
"""Each of these stands for all the programs whose names start with it."""
# For these only flags come first, since their other arguments are a command of their own.
_LAUNCHERS = {"sshpass": "-p(?: )?"}
# These store a setting, whose name and value are two arguments.
_SETTERS = "config configure user-secrets debconf-set-selections grafana-cli setx"
_SETTING = (
    r"""["']?(?!-)[^\s"']{0,200}?(?i:password|passwd|secret|token|(?:secret.access|api).?key)["']?"""
    r"(?: password)? (?!password )"
)
_SUFFIX = r"[\w-]{0,30}+"
_FLAGS = rf"(?P<others>(?:{GAP}-\w+){{0,5}}?){GAP}"
_RULES = {
    program.encode(): _SUFFIX * (program.encode() in _FAMILIES)
    + rf"(?i:\.exe)?{skipped}(?:{before.replace(' ', f'(?:{GAP})')})"
    for skipped, table in ((_ARGUMENTS, {**_PROGRAMS, _SETTERS: _SETTING}), (_FLAGS, _LAUNCHERS))
    for programs, before in table.items()
    for program in programs.split()
}
_NAME_START = lazy(r"(?<![\w.-])|(?<=\\n)")
_PROSE = STOP_WORDS - {"do", "then", "me", "up", "down", "all"}
_SENDERS = frozenset({b"echo", b"printf", b"yes"})
_NAMES = _SENDERS.union(_RULES).difference(_FAMILIES)
_MAX_PASSWORDS = 3
"""A command may have several, such as an old one and a new one."""
_NAME_BYTES = bytes(b if chr(b).isalnum() or chr(b) in "_-" else 32 for b in range(256))

# Where text is sent that is a password, or that holds one.
_READS_A_PASSWORD = lazy(
    r"\bsudo(?: -\w+(?: (?!-)\S+)?)*? (?:-[a-zA-Z]*S\b|--stdin)"
    r"|(?:pass|secret|token|key)[\w-]*-stdin"
    r"|-pass(?:word|phrase|in)?(?:-fd[ =]0|(?:-file)?[ =](?:-|stdin|/dev/stdin)(?!\S))|--with-token"
    r"|(?<![\w/.-])(?:su|kinit|cryptsetup|(?:smb|ht|vnc|mk)?passwd|login -)(?![\w./-])"
    r"|\bsecrets? (?:set|create|put|add)\b"
)
_CREDENTIALS_FILE = lazy(
    r"""(?i)(?:>|\btee(?: -\w+)*) ?["']?[^\s"']{0,200}?(?:[./_-]|(?<=[\s>"']))"""
    r"(?:(?P<fields>pgpass|netrc|my\.cnf|(?:npm|pypi)rc|credentials)"
    r"|(?:ht)?pass(?:w(?:or)?d|phrase)?|pwd?|secrets?|token)"
    r"""(?:\.(?:txt|conf)|(?<=passwd)-\w+)?(?![^\s"'`;&|)])"""
)
_SENDER = lazy(
    rf"(?:echo(?: -[neE]+)*|printf(?: [\"']?%s(?:\\n)?[\"']?(?= [^|>]))?|yes){GAP}"
    rf"(?P<text>{_WORD}(?:{GAP}{_WORD}){{0,30}}+)(?:{GAP})?(?P<target>(?:>|\|(?!\|)\s*+)[^\n;&]{{1,300}})"
)
_HERE_STRING = lazy(rf"<<< ?(?P<text>{_WORD})")
_HERE_DOCUMENT = lazy(
    r"""<<(?<!<<<)-? ?["']?(\w{1,40})["']?[^\n]{0,300}+\n"""
    r"""(?P<text>(?:(?!\s*\1\b).{0,300}+\n){1,50}+)"""
)
_BOUNDARY = lazy(r"[\n;&`]|<<")
_LINE = lazy(r"""(?:(?!\\n)[^\n])++""")
# In a line of several fields, the password is the last one, or follows its label.
_BEFORE_THE_PASSWORD = lazy(
    r"(?i).*?(?:\bpassword[ =]+|(?:_auth\w*|secret\w*|token) ?= ?)"
    r"|(?!\w+://)(?:[^\s:]+:){4}|(?:\S+ )?[\w.@-]+:(?!//)"
)


def command_secrets(text: str, plain: bytes) -> Iterator[tuple[int, int]]:
    """The spans of the passwords. `plain` is `text` in lower-case ASCII, at the same offsets."""
    words = _NAMES.intersection(plain.replace(b"\\n", b"  ").translate(_NAME_BYTES).split())
    for program in (*(words - _SENDERS), *(name for name in _FAMILIES if name in plain)):
        for start in _starts(program, text, plain):
            yield from _in_arguments(text, start, program)
    for program in words & _SENDERS:
        for start in _starts(program, text, plain):
            if sent := _SENDER.match(text, start):
                yield from _in_sent_text(text, *sent.span("text"), sent["target"])
    for start, end, target in _here_texts(text) if b"<<" in plain else ():
        yield from _in_sent_text(text, start, end, target)


def _starts(program: bytes, text: str, plain: bytes) -> Iterator[int]:
    at = -1
    while (at := plain.find(program, at + 1)) >= 0:
        if _NAME_START.match(text, at):
            yield at


def _in_arguments(text: str, start: int, program: bytes) -> Iterator[tuple[int, int]]:
    rule, position = re.compile(_RULES[program]), start + len(program)
    for _ in range(_MAX_PASSWORDS):
        if not (before := rule.match(text, position)):
            return
        position = before.end()
        is_sure = _is_run(text[max(0, start - 200) : start], before["others"])
        if span := (is_sure and password_at(text, position)) or likely_password_at(text, position):
            yield span
            position = span[1] + span[0] - position  # This passes over any closing quote.


def _is_run(before: str, arguments: str) -> bool:
    """Whether a program's name starts a command, and is not an argument, a folder or prose."""
    *earlier, folder = re.split(r"""[\n;&|(`"']|\\n""", before)[-1].split(" ")
    last = earlier[-1].lower() if earlier else ""
    is_an_argument = re.match(r"--?\w|(?:test|build|check|up)$", last)
    if is_an_argument or last in _PROSE or (last and folder and "bin/" not in folder):
        return False
    words = re.sub(r"""'[^']*'|"[^"]*\"""", "", arguments).split()
    return not any(word in _PROSE or word[-1] in ",`" for word in words)


def _here_texts(text: str) -> Iterator[tuple[int, int, str]]:
    """The span of each here-string and here-document, and the command that is given it."""
    for pattern in (_HERE_STRING, _HERE_DOCUMENT):
        for match in pattern.finditer(text):
            before = text[max(0, match.start() - 300) : match.start()]
            after = text[match.start() + 3 : match.start() + 300]
            command = _BOUNDARY.split(before)[-1], _BOUNDARY.split(after, maxsplit=1)[0]
            yield *match.span("text"), " ".join(command)


def _in_sent_text(text: str, start: int, end: int, target: str) -> Iterator[tuple[int, int]]:
    file, reads = _CREDENTIALS_FILE.search(target), _READS_A_PASSWORD.search(target)
    has_fields = "chpasswd" in target or "debconf-set" in target or bool(file and file["fields"])
    if not (file or reads or has_fields):
        return
    if text[start] in "\"'" and text[end - 1] == text[start]:
        start, end = start + 1, end - 1
    position = start
    while line := _LINE.search(text, position, end):
        position = line.end() + (2 if text.startswith("\\n", line.end()) else 1)
        label = _BEFORE_THE_PASSWORD.match(line[0]) if has_fields or not reads else None
        if label or not has_fields or re.fullmatch(r"[^\s\[=:#]+", line[0]):
            first = line.start() + (label.end() if label else 0)
            # More fields may follow a labelled password. Any other one ends with its line.
            is_labelled = label and not label[0].endswith(":")
            if span := password_at(text, first, None if is_labelled else line.end()):
                yield span[0], min(span[1], line.end())
