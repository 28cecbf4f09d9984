"""Learning fixes from a task that has ended."""

from collections.abc import Sequence

from ..fixes.learning import Memory, learn, recipe, sighted
from ..fixes.mining import Confirmed
from ..fixes.steps import Step
from ..scribe.queue import Writer, Written
from .job import Job
from .parts import Parts


def learn_from_task(parts: Parts, writer: Writer, job: Job, steps: Sequence[Step]) -> None:
    def queue(fix: Confirmed) -> bool:
        candidate = recipe(fix, job.agent, job.wave, writer.shield.run_id)
        return isinstance(writer.write(lambda: candidate, job.wave, ""), Written)

    if sightings := sighted(job.id, job.text, steps, parts.catalog.top.as_posix()):
        learn(Memory(parts.store), sightings, queue)
