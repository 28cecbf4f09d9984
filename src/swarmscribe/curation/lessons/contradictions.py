"""Whether a later lesson answers the same question as an earlier one, and disagrees with it."""

import re

from ...screening.clauses import CODE, Stance
from .lesson import Lesson, changes_a_quantity, is_in, telling
from .questions import (
    has_another_subject,
    is_about_a_failure,
    is_conditional,
    same_question,
    same_topic,
)
from .remedies import Remedy, Sort
from .statements import denies, gives_another_answer, reverses_the_order, speaks_of_another_thing
from .wording import content, has_opposites

# Each line lists tools that do the same job, so a project usually picks one of them.
_RIVALS = tuple(
    frozenset(line.split())
    for line in """npm pnpm yarn bun
        pip poetry uv pipenv pdm conda hatch
        black ruff yapf autopep8
        flake8 pylint ruff
        mypy pyright
        pytest unittest nose nosetests
        tox nox
        jest vitest mocha ava jasmine karma
        cypress playwright selenium puppeteer
        eslint tslint biome oxlint
        prettier biome dprint
        webpack vite rollup esbuild parcel
        nvm fnm volta asdf mise pyenv rbenv rvm
        mvn maven gradle sbt bazel
        rspec minitest
        rubocop standardrb
        gofmt gofumpt goimports
        golint staticcheck golangci-lint
        docker podman
        minikube k3d k3s microk8s
        terraform tofu pulumi
        conan vcpkg
        flyway liquibase
        nunit xunit mstest""".splitlines()
)
_NEWS = re.compile(
    r"(?i)\b(?:now|nowadays|these days|any ?more|no longer|moved|renamed|switched|migrated|replaced"
    r"|deprecated)\b|^\W*(?:update|changed)\W*:"
)
# A job for which a project has one command. "Before a commit" may call for several.
_ONE_JOB = re.compile(
    r"(?i)(?:how (?:to|do [Iw]e?) )?(?:start|launch|run|build|compil|format|deploy|(?:re)?generat"
    r"|seed|serv|publish)(?:e|n?ing|ting)? "
)
_NUMBER = re.compile(r"(?<![a-z_])\d[\d.]*")
_ANOTHER_VALUE = "the later lesson gives another value"
_OPPOSITE = "the later lesson says the opposite"
_WARNS = "the later lesson warns against what the earlier recommends"


def disagreement(new: Lesson, old: Lesson) -> str:
    """How `new` contradicts `old`, as a sentence. It is empty if it does not."""
    if not (new.clauses and old.clauses) or is_conditional(new, old) or is_conditional(old, new):
        return ""
    if has_another_subject(new, old) or speaks_of_another_thing(new, old):
        return ""
    # If both triggers are failures, two different statements may just describe two causes.
    are_facts = not (is_about_a_failure(new) and is_about_a_failure(old))
    is_same_question = same_question(new, old)
    if are_facts and gives_another_answer(new, old, is_same_question=is_same_question):
        return _ANOTHER_VALUE
    if not same_topic(new, old):
        is_related = _NEWS.search(new.body) and telling(new.trigger) & old.situation
        return _WARNS if is_related and any(_is_avoided(r, new, old) for r in old.steps) else ""
    if are_facts and (denies(new, old) or denies(old, new)):
        return _OPPOSITE
    if not is_about_a_failure(new) and _changes_a_version(new, old):
        return _ANOTHER_VALUE
    if _warns_against(new, old, is_same_question):
        return _WARNS
    if is_same_question and _warns_against(old, new, True):
        return "the later lesson recommends what the earlier warns against"
    is_news = bool(_NEWS.search(new.body)) and not is_about_a_failure(new)
    words_needed = 3 if is_same_question else 4
    if not (is_same_question or is_news) or len(new.words & old.words) < words_needed:
        return ""
    if reverses_the_order(new, old):
        return "the later lesson gives the opposite order"
    if _changes_a_value(new, old):
        return _ANOTHER_VALUE
    if _swaps_a_tool(new, old, is_news):
        return "the later lesson uses another tool or file for the same job"
    if has_opposites(new.body, old.body) and len(telling(new.body) ^ telling(old.body)) <= 2:
        return _OPPOSITE
    return ""


def _warns_against(one: Lesson, other: Lesson, is_same_question: bool) -> bool:
    """Whether `one` warns against the main thing that `other` recommends."""
    if any(_is_avoided(remedy, one, other) for remedy in other.steps):
        return True
    opening = next((c.sentence for c in other.clauses if c.stance is Stance.DO), "")
    recommended = set(_terms(opening)) & (other.advice | {"retri"}) - other.warnings
    for clause in one.clauses:
        warned = _terms(clause.text) if clause.stance is Stance.AVOID else []
        # A warning's first word names the action or the thing, and the rest may only describe it.
        common = [term for term in warned if term in recommended | other.situation]
        is_new = bool(set(warned) & recommended - one.advice)
        is_enough = is_same_question or not is_about_a_failure(other) or len(common) > 1
        if is_new and is_enough and warned[0] in common and len(common) * 2 > len(warned):
            return True
    return False


def _terms(text: str) -> list[str]:
    """Like `content`, but keep "rerun" and "retry" as one term, since retrying is a remedy."""
    return content(re.sub(r"(?i)\bre-?(?:run|try)\w*", "retry", text))


def _is_avoided(remedy: Remedy, one: Lesson, other: Lesson) -> bool:
    if remedy.sort is Sort.VARIABLE and remedy.value:
        return any(r[:3] == remedy[:3] or r[:3] == (*remedy[:2], "") for r in one.avoided)
    if is_in(remedy, one.advice) or is_in(remedy, other.warnings):
        return False
    return is_in(remedy, one.warnings)


def _changes_a_value(new: Lesson, old: Lesson) -> bool:
    # If the trigger is a failure, a path is more often the thing that failed than a setting.
    settings = (r for r in new.steps if "/" not in r.value or not is_about_a_failure(new))
    if any(_has_another_value(remedy, old) for remedy in settings):
        return True
    return changes_a_quantity(new, old) and (not is_about_a_failure(new) or _alike(new, old))


def _changes_a_version(new: Lesson, old: Lesson) -> bool:
    """Whether both give one command, with other numbers in it."""
    one, other = ({r.command for r in x.steps if r.sort is Sort.COMMAND} for x in (new, old))
    ours, theirs = ({_NUMBER.sub("#", c) for c in own} for own in (one - other, other - one))
    return not ours.isdisjoint(theirs)


def _has_another_value(remedy: Remedy, old: Lesson) -> bool:
    values = {r.value for r in old.steps if r[:2] == remedy[:2] and r.value}
    is_setting = remedy.sort in (Sort.VARIABLE, Sort.FLAG)
    return is_setting and bool(remedy.value and values) and remedy.value not in values


def _swaps_a_tool(new: Lesson, old: Lesson, is_news: bool) -> bool:
    added, dropped = new.advice - old.words, old.advice - new.advice
    dropped |= old.advice & new.warnings
    if any(added & rivals and dropped & rivals for rivals in _RIVALS):
        return not is_about_a_failure(new) or _alike(new, old)
    own = [[r for r in a.remedies if not is_in(r, b.advice)] for a, b in ((new, old), (old, new))]
    if is_about_a_failure(new) or not all(own):
        return False
    if is_news and same_question(new, old):
        return True
    # The same sentence about another thing, such as "The fixtures are in ...".
    frames = [_frame(lesson) for lesson in (new, old)]
    if not any(frames) and all(_ONE_JOB.match(x.trigger) for x in (new, old)):
        return all([r.sort for r in x if r.sort is not Sort.FLAG] == [Sort.COMMAND] for x in own)
    shared = len(frames[0] & frames[1])
    is_one_frame = shared > 0 and len(frames[0] ^ frames[1]) * 2 <= shared + 1
    sorts = {remedies[0].sort for remedies in own}
    return is_one_frame and sorts in ({Sort.COMMAND}, {Sort.FILE}, {Sort.NAME})


def _frame(lesson: Lesson) -> set[str]:
    """The terms of a body, less those of its remedies and its trigger."""
    named = " ".join(word for remedy in lesson.remedies for word in (*remedy.words, remedy.value))
    return telling(CODE.sub("", lesson.body)) - set(content(named)) - lesson.situation


def _alike(new: Lesson, old: Lesson) -> bool:
    """Whether the two bodies differ in no more than a word or two each."""
    one, other = set(content(new.body)), set(content(old.body))
    return len(one ^ other) <= min(4, 2 * len(one & other))
