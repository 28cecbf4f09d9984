"""What the integrations share: one run of a framework's agent, as a task."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, TypeAlias, TypeVar

import attrs

from .. import Run, Task
from .._base.threads import off_the_loop

A = TypeVar("A")
K = TypeVar("K")

Verify: TypeAlias = Callable[[Task, Any], bool | None]

SEARCH_HELP = "Search the skills learned in this repository. Gives up to 5 names and descriptions."
READ_HELP = "Read a skill in full, by its name; or, given `reference`, one of its other files."
ADVISING = "advise on a tool call"


@attrs.frozen
class Integration:
    """The arguments that every integration takes."""

    run: Run = attrs.field(validator=attrs.validators.instance_of(Run))
    agent: str | None = None
    wave: int = attrs.field(default=0, validator=attrs.validators.instance_of(int))
    verify: Verify | None = attrs.field(
        default=None, validator=attrs.validators.optional(attrs.validators.is_callable())
    )

    def __attrs_post_init__(self) -> None:
        if inspect.iscoroutinefunction(self.verify):
            raise TypeError("verify must not be async: it is called in a thread")


class AgentTurn:
    """One run of a framework's agent, as a task. Nothing here fails the user's run.

    Making one starts the task, so it may wait for the store. `asked` is the user's message, as text
    or content blocks, and `name` is the framework's own name for the agent.
    """

    def __init__(
        self, integration: Integration, asked: object, name: str | None, wave: int
    ) -> None:
        self._integration, self._wave, text = integration, wave, ""
        with self.shield("read a prompt"):
            text = _words(asked)
        self.task = integration.run.task(
            text, agent=integration.agent or name or "agent", wave=wave
        )
        self.search, self.read = self.task.tools
        self.ended = False
        self.pending: dict[str, str] = {}
        """Advice that waits, by the id of its call, until there is a result to append it to."""

    def shield(self, doing: str = ADVISING) -> AbstractContextManager[None]:
        """Absorb an error in an integration's own code, and count it in the task's wave."""
        return self._integration.run.shield(doing, wave=self._wave)

    def advise(self, tool: str, args: object, result: object, *, failed: bool) -> str:
        """Observe a call, and give the text to append to its result. It may wait for the store.

        `failed` says that the framework reports an error. Otherwise the output decides, since many
        tools return their errors as ordinary results.
        """
        return self.task.observe(tool, args, result, error=failed or None).text

    def hold(self, call_id: str, advice: str) -> None:
        if advice:
            self.pending[call_id] = self.pending.get(call_id, "") + advice

    def finish(self, answer: A, beside: object = None) -> A:
        """Verify the answer, end the task, and return the answer without its proposals.

        `beside` is any text that came with a structured answer.
        """
        self.ended, passed, rest = True, None, answer
        if (verify := self._integration.verify) is not None:
            with self.shield("verify"):
                passed = verify(self.task, answer)
        with self.shield("finish a task"):
            rest = self.task.finish(answer, passed=passed)
            self._capture_parts(answer, beside)
        return rest

    def capture(self, answer: object) -> None:
        """Queue the proposals in a subagent's answer, which does not end the task."""
        with self.shield("read an answer"):
            self.task.capture(answer)
            self._capture_parts(answer, None)

    def _capture_parts(self, answer: object, beside: object) -> None:
        fields = answer if isinstance(answer, Mapping) else getattr(answer, "__dict__", {})
        for text in (beside, *(value for value in fields.values() if isinstance(value, str))):
            self.task.capture(text)

    def fail(self, error: BaseException) -> None:
        self.ended = True
        self.task.fail(error)

    async def afail(self, error: BaseException) -> None:
        """`fail`, done in a thread so that it does not block the asyncio loop."""
        if isinstance(error, GeneratorExit):  # A coroutine that is being closed may not wait.
            self.fail(error)
        else:
            await off_the_loop(partial(self.fail, error))


def field(record: object, name: str) -> Any:
    """A field's value, or None. A framework may give the same record as an object or as a dict."""
    return record.get(name) if isinstance(record, dict) else getattr(record, name, None)


def paragraphs(*texts: str | None) -> str:
    """The texts that are not empty, with a blank line between them."""
    return "\n\n".join(filter(None, texts))


def with_text(content: Any, text: str, block_type: str = "text") -> Any:
    """A message's content, which is text or content blocks, with more text at its end."""
    block = {"type": block_type, "text": text}
    return content + text if isinstance(content, str) else [*content, block]


def remember(recent: dict[K, A], key: K, value: A, limit: int) -> None:
    """Add an item, and drop the oldest if there are then more than `limit`."""
    recent[key] = value
    if len(recent) > limit:
        recent.pop(next(iter(recent)), None)


def _words(content: object) -> str:
    """The text of a user's message. Each framework has its own types of content block."""
    blocks = content if isinstance(content, list | tuple) else [content]
    texts = (b.get("text") if isinstance(b, Mapping) else getattr(b, "text", b) for b in blocks)
    return "\n".join(text for text in texts if isinstance(text, str))
