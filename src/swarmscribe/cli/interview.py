"""Putting a comprehension session to a person at a terminal."""

import sys
from collections.abc import Sequence

import click

from .._base.text import decode
from ..comprehension import Answer, Result, SelfCoach, Session, Step
from ..comprehension.rubric import is_skip
from ..comprehension.session import reveal
from .output import say, warn


def conduct(session: Session, *, recall: bool = False) -> Result:
    """In a recall, no code is shown until every question is answered."""
    if session.step is not Step.DONE:
        say("Answer each question on one line. `skip comprehension` ends this at any point.")
    shown = not recall
    while session.step is Step.ANSWERS:
        say(f"\nNot yet. Hint: {session.hint}" if session.hint else "")
        for number, question in enumerate(session.questions, 1):
            say(f"{number}. [{question.dimension}] {question.text}")
        answers: list[str] = []
        while len(answers) < len(session.questions) and not any(map(is_skip, answers)):
            answers.append(_read(f"Answer {len(answers) + 1}"))
        confidence = None
        if not session.hint and not is_skip(answers[-1]):
            confidence = _number("How sure are you, from 1 to 5", "12345", optional=True)
        if confidence == _SKIP or is_skip(answers[-1]):
            session.skip()
            break
        if not shown:
            reveal(session)
            shown = True
            for warning in session.slice.warnings:
                warn(warning)
            say(f"\n{session.slice.text}\n")
        session.answer(answers, confidence=confidence)
    assert session.result is not None
    return session.result


def choose(count: int) -> str:
    """Ask which evaluation to recall. The result is empty if the person chooses none."""
    click.echo("Which one (Enter for none): ", nl=False)
    text = decode(sys.stdin.buffer.readline()).strip()
    if text.isdecimal() and text[0] != "0" and len(text) < 9 and int(text) <= count:
        return f"#{text}"
    return "" if is_skip(text) else text


def _score(answer: Answer) -> int | None:
    say(f"\n{answer.question.text}\n\n{answer.code}\n\nYou said: {answer.text}")
    score = _number("Score yourself: 0 wrong, 1 partly right, 2 right", "012")
    return None if score == _SKIP else score


SELF_COACH = SelfCoach(_score)
_SKIP = -1


def _number(prompt: str, digits: Sequence[str], *, optional: bool = False) -> int | None:
    while True:
        if is_skip(text := _read(prompt)):
            return _SKIP
        if text in list(digits):
            return int(text)
        if optional and text.lower() in ("", "n/a"):
            return None
        say(f"Give a number from {digits[0]} to {digits[-1]}.")


def _read(prompt: str) -> str:
    click.echo(f"{prompt}: ", nl=False)
    if not (line := sys.stdin.buffer.readline()):
        raise click.ClickException("the input ended before the verdict, so nothing was recorded")
    return decode(line).strip()
