"""Finding the skills in a folder that is not ours, and the files that come with each."""

import os
import stat
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from .._base import disk
from .._base.disk import is_inside
from .._base.failures import FormatError, describe
from .._base.text import decode, lazy
from ..entries.entry import MAX_REFERENCE_BYTES, Entry, bookkeeping, carried, with_bookkeeping
from ..store import paths
from ..store.interface import Shelves
from . import shelves

EXPORT_MARKER = ".swarmscribe-export.json"

_MAX_FILES = 100_000
_MAX_ATTACHMENTS = 1000
_MAX_SKILL_BYTES = 64 * 1024 * 1024
_MARKDOWN = (".md", ".markdown", ".mdx", ".mdc")
_NEVER_CONTENT = frozenset(
    {".git", ".hg", ".index", ".venv", "__pycache__", "__MACOSX", "node_modules", ".DS_Store"}
    | {"Thumbs.db", EXPORT_MARKER}
)
_ABOUT_THE_FOLDER = lazy(
    r"(?i)_?(?:readme(?:\.[\w-]+)?|index|changelog|licen[cs]e|contributing|librarian|description"
    r"|category)_?"
)
# Tools put old and rejected copies in hidden folders, so only those that hold live skills are read.
_PUT_AWAY = lazy(
    r"(?i)_(?:archived?|deprecated|disabled|old|quarantined?|trash|backups?)_?|worktrees"
    r"|archived?|deprecated|quarantined?"
    r"|\.(?!(?:agents?|ai|amazonq|augment|claude|cline|clinerules|codex|config|continue|copilot"
    r"|curated|cursor|experimental|factory|gemini|github|goose|hermes|junie|kilocode|kiro|learnings"
    r"|openclaw|opencode|pi|qwen|roo|skills|swarmscribe|system|trae|windsurf)$).*"
)
_SORT_OF_FILE = lazy(r"(?i)(?<=.)\.(?:instructions|prompt|chatmode|agent)$")
_PRIVATE = lazy(
    r"""(?ix)(?:^|/)(?:
      \.(?:aws|azure|gnupg|kube|ssh|secrets?)/.* | \.docker/config\.json
    | \.env(?:rc|[_-][^/]*)? | [^/]*\.env | env\.local | \.(?:flaskenv|Renviron|dev\.vars)
    | [._]netrc | \.?(?:pgpass|htpasswd|my(?:login)?\.cnf|pg_service\.conf|kubeconfig)
    | \.(?:npm|yarn|pypi|terraform)rc(?!\.yml) | \.(?:dockercfg|s3cfg|boto|authinfo)
    | \.[\w-]*(?:passw(?:or)?d|vault[_-]?pass|secret|token|credential)[\w-]* | credentials
    | (?:passwords?|secrets?|token|auth|credentials?|client_secret[^/]*|service[_-]?account[\w-]*)
        (?:\.\w+)?\.(?:json|ya?ml|toml|ini|txt|csv|properties)
    | id_(?:rsa|dsa|ecdsa|ed25519)\w*
    | (?![^/]*(?:public|cert|chain|bundle))[^/]+\.(?:key|pem)
    | [^/]+\.(?:p12|pfx|ppk|jks|keystore|kdbx|keytab|tfvars|tfstate)
    )(?:~|\.[\w.-]+)?$"""
)
_SAMPLE = lazy(
    r"(?i)(?:^|[/._-])(?:example|sample|template|tmpl|dist|defaults?)(?:\.\w+)?$"
    r"|\.(?:mdx?|pub|py|[cm]?[jt]s|rb|go|rs|java|cs|php)$"
)
# In a skill, these hold its own files: a SKILL.md among them is a template or a sample.
_RESOURCES = frozenset({"references", "scripts", "assets", "templates", "examples"})
# Beside `canon/`, these hold what a curator has not accepted, or has retired.
_NOT_CANON = ("candidates", "processed", "quarantine", "awaiting", "history", "set-aside")
_CODEX_POLICY = "agents/openai.yaml"
_NOT_IMPLICIT = lazy(r"(?im)^[^#\n]*\ballow_implicit_invocation:\s*[\"']?(?:false|no)\b")


class Found(NamedTuple):
    file: Path
    name: str
    """The skill's name, as taken from the name of its file or folder."""
    folder: Path | None = None
    """The folder whose files belong to the skill, if it has one."""


class Passed(NamedTuple):
    """A file or folder that is passed over, with the reason."""

    file: Path
    why: str


def discover(path: Path) -> list[Found | Passed]:
    """Every skill under `path`, in a fixed order, and each file that was passed over."""
    if not path.is_dir():
        is_skill = path.name.lower() == "skill.md"
        return [
            Found(path, path.parent.name, path.parent) if is_skill else _loose(path, named=True)
        ]
    found: list[Found | Passed] = []
    for item in _walk(path, set(), in_skill=False):
        if len(found) == _MAX_FILES:
            raise FormatError(f"{path} has over {_MAX_FILES:,} files: name a folder of skills")
        found.append(item)
    return found


def retired(entry: Entry) -> str | None:
    """The reason, if another tool's keys mark this entry as out of use."""
    metadata = {key: value.strip().lower() for key, value in carried(entry).items()}
    if metadata.get("status") == "superseded":
        return "its status is superseded"
    if metadata.get("quarantined") in ("true", "yes"):
        return "it is marked as quarantined"
    return None


def _walk(folder: Path, seen: set[str], *, in_skill: bool) -> Iterator[Found | Passed]:
    if (real := os.path.realpath(folder)) in seen:  # People link skills in, sometimes in circles.
        return
    seen.add(real)
    try:
        names = sorted(name for name in os.listdir(folder) if _is_content(name))
    except OSError as error:
        yield Passed(folder, f"it cannot be listed: {error.strerror}")
        return
    if skill := next((name for name in names if name.lower() == "skill.md"), None):
        yield Found(folder / skill, folder.name, folder)
        in_skill = True
    siblings = set(names)
    for name in names:
        path = folder / name
        if not os.path.isdir(path):
            if not in_skill:
                yield _loose(path, named=False, may_have_folder=path.stem in siblings)
        elif "canon" in names and name in (*_NOT_CANON, "corroborations"):
            yield from (Passed(path / file, f"it is in {name}") for file, _ in disk.walk(str(path)))
        elif _PUT_AWAY.fullmatch(name) and not (
            name.isalpha() and os.path.exists(path / "SKILL.md")
        ):
            if not in_skill:
                yield Passed(path, "it is hidden or archived; name the folder itself to import it")
        elif in_skill:
            if not (path.is_symlink() or name.lower() in _RESOURCES):
                yield from _walk(path, seen, in_skill=True)
        elif not (os.path.isfile(f"{path}.md") and _holds_only_resources(path)):
            yield from _walk(path, seen, in_skill=False)


def _loose(file: Path, *, named: bool, may_have_folder: bool = True) -> Found | Passed:
    if file.suffix.lower() not in _MARKDOWN:
        return Passed(file, "it is not markdown")
    if _ABOUT_THE_FOLDER.fullmatch(file.stem) and not named:
        return Passed(file, "it describes the folder; name the file itself to import it")
    name = _SORT_OF_FILE.sub("", file.stem)
    if may_have_folder and file.suffix == ".md" and _holds_only_resources(file.with_suffix("")):
        return Found(file, name, file.with_suffix(""))
    return Found(file, name)


def _holds_only_resources(folder: Path) -> bool:
    """claude-overnight keeps a skill as `name.md`, and its other files in `name/references/`."""
    try:
        names = [name.lower() for name in os.listdir(folder) if _is_content(name)]
    except OSError:
        return False
    return bool(names) and _RESOURCES.issuperset(names) and not folder.is_symlink()


def _is_content(name: str) -> bool:
    return not (
        name in _NEVER_CONTENT
        or name.startswith("._")
        or (name[0] == "." and disk.is_temporary(name))
    )


# The files that come with a skill, and whether each of them is executable.


class File(NamedTuple):
    data: bytes
    is_executable: bool = False

    @property
    def text(self) -> str:
        """The file's text, or an empty string if it is binary."""
        return "" if "\0" in (text := decode(self.data)) else text


Files = dict[str, File]
"""A skill's other files, by their paths inside it."""


def attachments(found: Found) -> Iterator[str | Passed]:
    """A skill's other files, by their paths inside it. A skill nested in it keeps its own."""
    if found.folder is None:
        return
    for parent, folders, files in os.walk(found.folder):
        here = Path(parent)
        is_resource = _RESOURCES.intersection(map(str.lower, here.relative_to(found.folder).parts))
        if here != found.folder and not is_resource and "skill.md" in map(str.lower, files):
            folders.clear()
            continue
        folders[:] = sorted(filter(_is_content, folders))
        yield from (
            Passed(here / n, "it is a link to a folder") for n in folders if (here / n).is_symlink()
        )
        for name in sorted(filter(_is_content, files)):
            if not is_inside(here / name, found.folder):
                if here / name != found.file:
                    yield Passed(here / name, "it is a link that leads out of its skill")
            elif _is_private(path := (here / name).relative_to(found.folder).as_posix()):
                yield Passed(here / name, "files of this name hold credentials")
            elif "\\" in name or not name.isprintable():
                yield Passed(here / name, "its name is not portable")
            elif is_resource or name.lower() != "skill.md":
                yield path


def read_files(found: Found, skip: Callable[[Path, str], object] = lambda file, why: None) -> Files:
    """The other files of a skill on disk. `skip` is told of each one that is left out."""
    files: Files = {}
    size = 0
    for item in attachments(found):
        if isinstance(item, Passed):
            skip(*item)
            continue
        assert found.folder is not None
        path = found.folder / item
        try:
            data = disk.read_file(str(path), MAX_REFERENCE_BYTES)
            # Windows has no such bit.
            runs = _has_shebang(data) if os.name == "nt" else path.stat().st_mode & stat.S_IXUSR
        except (FormatError, OSError) as error:
            skip(path, describe(error))
            continue
        files[item], size = File(data, bool(runs)), size + len(data)
        if len(files) > _MAX_ATTACHMENTS or size > _MAX_SKILL_BYTES:
            raise FormatError(
                f"its folder is past the limit of {_MAX_ATTACHMENTS:,} files or "
                f"{_MAX_SKILL_BYTES:,} bytes"
            )
    return files


def stored_files(store: Shelves, shelved: shelves.Shelved) -> Files:
    """The other files of an entry."""
    kept, files = bookkeeping(shelved.entry), {}
    for name in shelves.references(store, shelved.folder):
        if name != EXPORT_MARKER:
            data = store.read(f"{shelved.folder}/{name}", limit=MAX_REFERENCE_BYTES)
            runs = name in kept.executable or (_has_shebang(data) and name not in kept.inert)
            files[name] = File(data, runs)
    return files


def public(files: Files) -> Files:
    """The files that may leave the library. A person may have put a private one in an entry."""
    return {name: file for name, file in files.items() if not _is_private(name)}


def with_files(entry: Entry, files: Mapping[str, File]) -> Entry:
    """Record in an entry which files are executable, and whether only a person may invoke it.

    The store keeps no file modes, and reading Codex's policy file for each search would be slow.
    """
    odd = sorted(name for name, (data, runs) in files.items() if runs != _has_shebang(data))
    policy = files.get(_CODEX_POLICY)
    return with_bookkeeping(
        entry,
        executable=tuple(name for name in odd if files[name].is_executable),
        inert=tuple(name for name in odd if not files[name].is_executable),
        manual_only=bool(policy and _NOT_IMPLICIT.search(policy.text)),
    )


def may_be_manual(found: Found) -> bool:
    """Whether the skill has the file in which Codex says that only a person may invoke it."""
    return found.folder is not None and os.path.exists(found.folder / _CODEX_POLICY)


def documents(folder: str, document: bytes, files: Mapping[str, File]) -> dict[str, bytes]:
    """An entry's files by their keys. SKILL.md is last, so no reader sees an incomplete entry."""
    others = {f"{folder}/{name}": file.data for name, file in files.items()}
    return others | {f"{folder}/{paths.SKILL_FILE}": document}


def _is_private(path: str) -> bool:
    """Whether a path inside a skill is one under which tools keep credentials."""
    return _PRIVATE.search(path) is not None and _SAMPLE.search(path) is None


def _has_shebang(data: bytes) -> bool:
    return data.startswith(b"#!")
