"""No public name, parameter or flag of a release is gone."""

import json
import shutil

from .conftest import Tree


def surface(tree):
    return json.loads(tree.run("surface.py"))


def breaks(old, new):
    """What a program that was written against `old` would miss in `new`."""
    lost = [fact for fact in old if " requires " not in fact and new.get(fact, ...) != old[fact]]
    demanded = [f for f in new if " requires " in f and f not in old]
    return lost + [fact for fact in demanded if fact.partition(" requires ")[0] in old]


def test_the_release_is_what_runs_as_the_release(release):
    path = release.python("-c", "import swarmscribe; print(swarmscribe.__file__)")
    assert path.startswith(str(release.folder))


def test_nothing_public_is_gone(release, today):
    assert breaks(surface(release), surface(today)) == []


def test_each_kind_of_break_is_noticed(release, tmp_path):
    changes = {
        "swarmscribe.Hit": ("__init__.py", '    "Hit",\n', ""),
        "swarmscribe.Library.pin(why=)": (
            "swarm/library.py",
            "pin(self, name: str, *, why",
            "pin(self, name: str, *, y",
        ),
        "swarmscribe.Library.undo(#1)": ("swarm/library.py", "undo(self, id", "undo(self, *, id"),
        "swarmscribe.Library.log requires n": (
            "swarm/library_reads.py",
            "log(self)",
            "log(self, n)",
        ),
        "swarmscribe.Run: the default of capacity": ("swarm/run.py", "int = 50", "int = 5"),
        "swarmscribe.Written.spooled": ("scribe/results.py", "spooled:", "held:"),
        "swarmscribe.Reason.BUSY": ("_base/failures.py", '"busy"', '"locked"'),
        "$ swarmscribe pin --reason": ("cli/library.py", ', "--reason"', ""),
        "$ swarmscribe reindex": ("cli/main.py", "reindex", "brief"),
    }
    broken = shutil.copytree(release.folder, tmp_path / "broken")
    for file, old, new in changes.values():
        path = broken / "src/swarmscribe" / file
        path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    assert set(changes) <= set(breaks(surface(release), surface(Tree(broken))))
