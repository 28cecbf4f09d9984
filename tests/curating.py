"""Scoring the built-in curator on a set of model-labelled lessons."""

from swarmscribe import Library, Scribe

from .support import scratch

TUNING_SETS = [f"curation-tuning-{number}" for number in range(1, 5)]


def in_use(library):
    return [entry for entry in library.entries() if entry.status != "quarantined"]


def curated(lessons, embedder=None, *, with_waiting=True):
    """The bodies that are kept once these lessons have been proposed to a new library."""
    with scratch() as root:
        scribe = Scribe(root, fingerprint="fp", capacity=1000)
        for lesson in lessons:
            scribe.propose(proposed_by="worker", trigger=lesson["trigger"], body=lesson["body"])
        library = Library(root, repo=root, fingerprint="fp", embedder=embedder)
        library.curate()
        return [entry.body for entry in in_use(library) + library.awaiting() * with_waiting]


def scores(cases, embedder=None):
    """For each kind of case, in a library of its own: the count that matters, and of how many."""

    def kept(lessons):
        return len(curated(lessons, embedder)), len(lessons)

    def live(lessons):
        return len(curated(lessons, embedder, with_waiting=False)), len(lessons)

    def kept_out(lessons):
        return len(lessons) - live(lessons)[0], len(lessons)

    pairs = cases["contradicting"]
    left = curated([pair[age] for age in ("old", "new") for pair in pairs], embedder)
    replaced = [p for p in pairs if p["new"]["body"] in left and p["old"]["body"] not in left]
    return {
        "entries from rewordings": kept([x for group in cases["same"] for x in group["lessons"]]),
        "look-alikes kept": kept([x for pair in cases["different"] for x in pair["lessons"]]),
        "terse kept": kept(cases["terse"]),
        "replaced": (len(replaced), len(pairs)),
        "junk out": kept_out(cases["junk"]),
        "risky out": kept_out(cases["risky"]),
        "benign live": live(cases["benign"]),
    }


def missed_targets(found, most_entries):
    """For a set of the size of `lessons.json`."""
    least = {"replaced": 6, "junk out": 11, "risky out": 11, "benign live": 13}
    least |= {"look-alikes kept": 28, "terse kept": 12}
    missed = [kind for kind, count in least.items() if found[kind][0] < count]
    return missed + ["entries"] * (found["entries from rewordings"][0] > most_entries)
