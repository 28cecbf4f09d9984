"""The group of all commands, and how an error leaves it."""

from typing import Any

import click

from .._base.failures import SwarmscribeError, describe
from .._base.redaction import redact
from . import comprehend, copy, doctor, hosts, library, merge, queue, recall, reflex, show, trials
from .output import line


class _Group(click.Group):
    """Turns every error that a user can cause into one line and a non-zero exit."""

    def make_context(self, *args: Any, **kwargs: Any) -> click.Context:
        try:
            return super().make_context(*args, **kwargs)
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:
            raise _UsageLine(line(redact(error.format_message()))) from None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.exceptions.NoArgsIsHelpError, BrokenPipeError):
            raise
        except click.UsageError as error:
            raise _UsageLine(line(redact(error.format_message()))) from None
        except (SwarmscribeError, OSError, ValueError) as error:
            raise click.ClickException(line(describe(error))) from None


class _UsageLine(click.ClickException):
    exit_code = 2


@click.group(
    cls=_Group,
    commands=[
        *queue.COMMANDS,
        show.show,
        *library.COMMANDS,
        *recall.COMMANDS,
        *trials.COMMANDS,
        reflex.reflex,
        merge.merge,
        comprehend.comprehend,
        *hosts.COMMANDS,
        doctor.doctor,
        copy.copy,
    ],
)
@click.version_option(package_name="swarmscribe")
def cli() -> None:
    """Read and manage what a swarm's agents have learned."""
