"""Have a release curate some lessons. A model or a person may decide on each."""

import json
import sys

from swarmscribe import Library, ModelCurator, Scribe

root, lessons = sys.argv[1], json.loads(sys.argv[2])
scribe, library = Scribe(root, fingerprint="fp"), Library(root, repo=root, fingerprint="fp")
for trigger, body, *then in lessons:
    scribe.propose(proposed_by="worker", trigger=trigger, body=body)
    reply = json.dumps(then[1:])
    changes = library.curate(ModelCurator(lambda _, r=reply: r) if then[:1] == ["model"] else None)
    if then[:1] in (["pin"], ["approve"], ["quarantine"]):
        getattr(library, then[0])(changes.changes[0].name)
