"""Recognising the files that instruct an agent. They look like docs, but change its behaviour."""

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from .git import git_bytes, names

_SKILL = "SKILL.md"
_MEMORY = r"(AGENTS?|CLAUDE|GEMINI|QWEN|WARP|CRUSH|CODEX|COPILOT|SOUL|SKILL)(\.\w+)?\.md"
_BY_NAME = re.compile(
    rf"(^|/){_MEMORY}$"
    r"|(?i:(^|/)(\.(\w*rules(-[\w-]+)?|goosehints)|copilot-instructions\.md)$"
    r"|\.(mdc|prompty?|(prompt|instructions|agent|chatmode)\.md)$)"
)
_TOOL_FOLDER = re.compile(
    r"(?i)(^|/)\.(agents?|aiassistant|amazonq|augment|claude|cline|codex|continue|cursor|factory"
    r"|gemini|goose|junie|kilocode|kiro|opencode|openhands|qwen|roo|trae|windsurf|\w*rules"
    r"|github/(agents?|chatmodes|instructions|prompts|skills))/"
)
# Manuals and source code use these names too, so they count only for prose outside a manual.
_BY_COMMON_NAME = re.compile(
    r"(?i)(^|/)((agents?|claude|gemini|skill)\.md"
    r"|([\w-]+[_-])?(prompts?|instructions)\.(md|txt)"
    r"|((sub|micro)?agents?|commands?|instructions|chatmodes|output-styles|personas|rules|skills?)"
    r"/.*\.(mdx?|markdown|txt|rst|adoc)|([\w-]+[_-])?prompts?/.+)$"
)
_MANUAL = re.compile(r"(?i)(^|/)(docs?|documentation|man|manual|website|wiki)/")
_FOR_PEOPLE = re.compile(
    r"(?i)(^|/)(readme|licen[cs]e|notice|authors|changelog|contributing)(\.[\w.-]+)?$"
)


def is_instruction(path: str, skills: Collection[str] = ()) -> bool:
    """Whether an agent is steered by the file at `path`, which is relative to the repository.

    `skills` are the folders that hold a skill, each ending in a slash, or "" for the top.
    """
    if _BY_NAME.search(path) or any(path.startswith(folder) for folder in skills if folder):
        return True
    if _FOR_PEOPLE.search(path):
        return False
    if "" in skills or _TOOL_FOLDER.search(path):
        return True
    found = _BY_COMMON_NAME.search(path)
    return found is not None and not _MANUAL.search(path[: found.start() + 1])


def skill_folders(
    repo: Path, trees: Iterable[str], env: Mapping[str, str] | None = None
) -> frozenset[str]:
    """The folders that hold a `SKILL.md` in any of these commits or trees."""
    listing = ("ls-tree", "-r", "-z", "--full-tree", "--name-only")
    return frozenset(
        path[: -len(_SKILL)]
        for tree in trees
        for path in names(git_bytes(repo, *listing, tree, env=env))
        if path.rpartition("/")[2].lower() == _SKILL.lower() and is_instruction(path)
    )
