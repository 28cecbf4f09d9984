"""The `merge` commands that make and check proofs and handoffs."""

import os
from typing import Any, BinaryIO

import click

from .._base.disk import MAX_BYTES, json_object
from .._base.git import GitError, commit_id
from .._base.text import decode
from ..merge import Actor, Refusal, Rule, Unmet, check_handoff, read_handoff, write_handoff
from ..merge.proofs import handoff_or_empty, prove as run_proof
from ..merge.reading import touched_since
from . import merge_options, options
from .merge_options import Place
from .output import say, warn


def read_given(file: BinaryIO) -> str:
    if len(data := file.read(MAX_BYTES + 1)) > MAX_BYTES:
        raise click.ClickException(f"the file is past the limit of {MAX_BYTES:,} bytes")
    return decode(data)


def _actions_run() -> str | None:
    parts = [os.environ.get(f"GITHUB_{name}") for name in ("SERVER_URL", "REPOSITORY", "RUN_ID")]
    return "{}/{}/actions/runs/{}".format(*parts) if all(parts) else None


@click.command()
@click.option(
    "--surface",
    required=True,
    help="Where the change runs, such as staging.",
)
@click.option("--command", required=True, help="A shell line that must exit 0.")
@click.option("--negative", required=True, help="A shell line with broken input, which must fail.")
@click.option("--criterion", help="The acceptance criterion, for the handoff.")
@click.option("--refusal", help="What --negative prints, if it exits with 0.")
@click.option("--link", default=_actions_run, help="Where to see the run. Default: this job.")
@click.option(
    "--verified-by", metavar="HOW", help="How the tester verified the implementer's proof."
)
@click.option("--handoff/--no-handoff", default=True, help="Whether to record it in the handoff.")
@click.option("--pr", type=click.IntRange(min=1), help="Set its E2E line in this pull request.")
@options.seconds("--timeout", 600.0, "Seconds for each shell line.")
@merge_options.place()
def prove(verified_by: str | None, handoff: bool, pr: int | None, place: Place, **run: Any) -> None:
    """Run a command that shows the change working, and record it."""
    if run["link"] is None:
        raise click.UsageError("give --link: a URL at which the run can be seen")
    repo, settings = place.repo, place.settings
    proof = run_proof(repo, settings=settings, **run)
    line = proof.as_line(verified_by=verified_by)
    say(str(line))
    if handoff:
        phase = "implement" if verified_by is None else "test"
        earlier = handoff_or_empty(repo, phase, settings).get("proof")
        kept = [
            item
            for item in (earlier if isinstance(earlier, list) else [])
            if _is_current(item, place) and item.get("command") != proof.command
        ]
        fields: dict[str, Any] = {"proof": [*kept, proof.as_json()], "noSurface": None}
        if verified_by is not None:
            fields["implementerProof"] = {"verdict": "verified", "how": verified_by}
        write_handoff(repo, phase, fields, settings=settings)
    if pr is not None:
        place.gate(pr).update(line)


def _is_current(proof: Any, place: Place) -> bool:
    """Whether only handoffs and learnings have changed since a handoff's proof was made."""
    try:
        since = touched_since(place.repo, proof["headSha"].strip(), "HEAD")
    except (GitError, LookupError, TypeError, AttributeError):
        return False
    own = place.settings.handoff_folder, place.settings.learnings_folder
    return since is not None and all(path.startswith(own) for path in since)


def _is_untraceable(proof: dict[str, Any], place: Place) -> bool:
    """Whether it is one of Legion's proofs, which have no link, at a commit that git lacks.

    Legion asks only that a handoff is whole. The gate still checks the commit of each E2E line.
    """
    try:
        commit_id(place.repo, proof["headSha"].strip())
    except GitError:
        return proof.get("link") is None
    return False


@click.command()
@click.argument("phase")
@click.option(
    "--set", "file", type=click.File("rb"), help="First set the keys in this JSON; - is stdin."
)
@merge_options.place(remote=False)
def handoff(phase: str, file: BinaryIO | None, place: Place) -> None:
    """Check the handoff of a PHASE, such as test, and say who acts next."""
    repo, settings = place.repo, place.settings
    if file is not None:
        fields = json_object(read_given(file), "what --set names")
        say(f"Wrote {write_handoff(repo, phase, fields, settings=settings)}")
    found = read_handoff(repo, phase, settings=settings)
    implement = handoff_or_empty(repo, "implement", settings) if phase == "test" else None
    if unmet := check_handoff(phase, found, implement=implement):
        raise Refusal(unmet)
    if found.get("proof") and not any(_is_current(item, place) for item in found["proof"]):
        if not all(_is_untraceable(item, place) for item in found["proof"]):
            actor = Actor.TESTER if phase == "test" else Actor.IMPLEMENTER
            why = "the code has changed since the proof was made"
            raise Refusal([Unmet(Rule.PROOF, actor, why)])
        sha = found["proof"][0]["headSha"].strip()
        warn(f"This clone lacks {sha[:7]}, so it cannot tell whether the proof is still current.")
    say(f"{phase}.json is complete.")


COMMANDS = [prove, handoff]
