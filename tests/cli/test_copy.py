import shutil
from itertools import count

from hypothesis import example, given, strategies as st

from ..strategies import fewer
from ..support import SLOW, TSC, files_under, killed_at, skill, work
from .commands import invoke, sandbox


def copy(source, target, exit_code=0):
    return invoke("copy", source, target, exit_code=exit_code).output


def stored(root):
    machinery = (".lock", ".sqlite", ".tmp")
    return {key: data for key, data in files_under(root).items() if not key.endswith(machinery)}


@fewer(12)
@given(st.lists(st.sampled_from(["propose", "work", "end a wave", "copy"]), max_size=6))
@example(["propose", "copy", "propose", "work", "end a wave"])
def test_a_later_copy_brings_over_whatever_has_happened_since(steps):
    with sandbox() as box:
        box.learn(*TSC)
        actions = {
            "propose": lambda: box.scribe.write(skill(trigger=SLOW[0], body=SLOW[1])),
            "work": lambda: work(box.run, 40, lambda offered: not offered),
            "end a wave": lambda: box.run.end_wave(0),
            "copy": lambda: copy(box.root, box.repo / "new"),
        }
        for step in ("copy", *steps, "copy"):
            actions[step]()
        assert stored(box.repo / "new") == stored(box.root)


def test_a_copy_that_is_killed_at_any_step_resumes(run, name, root, tmp_path):
    work(run, 2, bool)
    for step in count(0, 5):
        killed = killed_at(step, lambda: copy(root, tmp_path / "new"))
        copy(root, tmp_path / "new")
        assert stored(tmp_path / "new") == stored(root)
        shutil.rmtree(tmp_path / "new")
        if not killed:
            break
    assert step > 20


def test_nothing_of_the_targets_own_is_lost(run, name, root, tmp_path):
    copy(root, new := tmp_path / "new")
    (edited := new / "fp/canon" / name / "SKILL.md").write_text("Mine.")
    assert "by a hand edit" in copy(root, new, exit_code=1)
    assert edited.read_text() == "Mine."
    run.library.pin(name)
    run.library.quarantine(name)
    assert "by a hand edit" in copy(root, new, exit_code=1)
    assert edited.read_text() == "Mine."
    run.library.restore(name)
    before = stored(root)
    assert "has lines that the source's lacks" in copy(new, root, exit_code=1)
    assert stored(root) == before
    assert "nothing to copy" in copy(tmp_path / "absent", root, exit_code=1)
    assert "the same root" in copy(root, root, exit_code=2)
