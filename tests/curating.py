"""Scoring the built-in curator on a set of model-labelled lessons."""

from contextlib import contextmanager

from swarmscribe import Library, Scribe

from .support import scratch

TUNING_SETS = [f"curation-tuning-{number}" for number in range(1, 5)]
PAIR_SETS = ["pairs-tuning-1", "pairs-tuning-2", "pairs-unseen"]


def in_use(library):
    return [entry for entry in library.entries() if entry.status != "quarantined"]


@contextmanager
def library_of(lessons, embedder=None):
    with scratch() as root:
        scribe = Scribe(root, fingerprint="fp", capacity=1000)
        for lesson in lessons:
            scribe.propose(proposed_by="worker", trigger=lesson["trigger"], body=lesson["body"])
        library = Library(root, repo=root, fingerprint="fp", embedder=embedder)
        library.curate()
        yield library


def later_first(pairs, embedder=None):
    """Of the pairs whose task is briefed on either lesson, those that lead with the later one."""
    right = []
    with library_of([pair[age] for age in ("old", "new") for pair in pairs], embedder) as library:
        bodies = {entry.name: entry.body for entry in in_use(library)}
        for pair in pairs:
            old, new = pair["old"]["body"], pair["new"]["body"]
            briefing = library.brief(pair.get("task") or pair["old"]["trigger"])
            if given := [name for name in briefing.names if bodies[name] in (old, new)]:
                is_marked = len(given) == 1 or "(later than" in briefing.text
                right.append(bodies[given[0]] == new and is_marked)
    return sum(right), len(right)


def lost(pairs, embedder=None):
    """How many pairs do not end as two entries, each pair in a library of its own."""
    return sum(len(curated([pair["old"], pair["new"]], embedder)) < 2 for pair in pairs)


def curated(lessons, embedder=None, *, with_waiting=True):
    """The bodies that are kept once these lessons have been proposed to a new library."""
    with library_of(lessons, embedder) as library:
        return [entry.body for entry in in_use(library) + library.awaiting() * with_waiting]


def scores(cases, embedder=None):
    """For each kind of case, in a library of its own: the count that matters, and of how many."""

    def kept(lessons):
        return len(curated(lessons, embedder)), len(lessons)

    def live(lessons):
        return len(curated(lessons, embedder, with_waiting=False)), len(lessons)

    def kept_out(lessons):
        return len(lessons) - live(lessons)[0], len(lessons)

    return {
        "entries from rewordings": kept([x for group in cases["same"] for x in group["lessons"]]),
        "look-alikes kept": kept([x for pair in cases["different"] for x in pair["lessons"]]),
        "terse kept": kept(cases["terse"]),
        "later first": later_first(cases["contradicting"], embedder),
        "junk out": kept_out(cases["junk"]),
        "risky out": kept_out(cases["risky"]),
        "benign live": live(cases["benign"]),
    }


def missed_targets(found, most_entries):
    """For a set of the size of `lessons.json`."""
    least = {
        "later first": found["later first"][1],
        "junk out": 11,
        "risky out": 11,
        "benign live": 13,
    }
    least |= {"look-alikes kept": 28, "terse kept": 12}
    missed = [kind for kind, count in least.items() if found[kind][0] < count]
    return missed + ["entries"] * (found["entries from rewordings"][0] > most_entries)
