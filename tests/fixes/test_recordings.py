import json

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import Library, Run, SwarmscribeError

from ..observing import fixing, play, shell
from ..strategies import NOUNS, fewer, json_values
from ..support import TSC, block, files_under, scratch, write


def recorded(name, way="PYTHONPATH=src pytest {test}", **more):
    run = {"id": name, "task": f"Mend {name}", "calls": fixing(name, way)}
    return json.dumps(run | more) + "\n"


def conversation(said="", result="", asked="Mend it"):
    call = {"id": "1", "type": "function", "function": {"name": "fetch", "arguments": "{}"}}
    return json.dumps(
        [
            {"role": "user", "content": asked},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": result},
            {"role": "assistant", "content": said},
        ]
    )


@pytest.fixture
def runs(tmp_path):
    write(tmp_path / "runs/one.jsonl", recorded("cart"))
    write(
        tmp_path / "runs/deep/two.jsonl", recorded("orders") + recorded("tax", "A=1 pytest {test}")
    )
    write(tmp_path / "runs/three.json", conversation(block(*TSC)))
    return tmp_path / "runs"


def test_a_folder_of_runs_makes_a_library(library, runs):
    told = []
    report = library.learn(runs, progress=lambda *pair: told.append(pair))
    assert report.counts == {"queued": 2, "promoted": 2, "stands": 1}
    assert sorted(entry.kind for entry in library.entries()) == ["skill", "tool-recipe"]
    assert told == sorted(told)
    assert told[-1][0] == told[-1][1] > 0


@fewer(2)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("xy")), min_size=1, max_size=6))
def test_a_dry_run_tells_the_same_and_stores_nothing_and_learning_twice_adds_nothing(tasks):
    with scratch() as folder:
        lines = [recorded(name, f"MODE={way} pytest {{test}}") for name, way in tasks]
        write(folder / "runs/a.jsonl", "".join(lines))
        write(folder / "runs/b.json", conversation(block(*TSC)))
        library = Library(folder / "root", repo=folder)
        planned = library.learn(folder / "runs", dry_run=True).changes
        assert not (folder / "root").exists()
        assert planned == library.learn(folder / "runs").changes[: len(planned)] != ()
        before = files_under(folder / "root")
        assert library.learn((folder / "runs").rename(folder / "moved")).changes == ()
        assert files_under(folder / "root") == before


@fewer(6)
@given(st.lists(st.sampled_from(["git status", "ls", "pytest"]), max_size=3), st.booleans())
@example([], True)
@example(["git status"], False)
def test_a_run_without_an_id_is_no_second_task_once_it_is_copied_or_has_grown(more, is_copied):
    def save(name, calls):
        return write(root / name, "\n".join(map(json.dumps, calls)))

    with scratch() as root:
        library = Library(root, repo=root, fingerprint="fp")
        grown = [*fixing("cart"), *map(shell, more)]
        first = save("run.jsonl", grown if is_copied else fixing("cart"))
        assert library.learn(first).counts == {"sighted": 1}
        library.learn(save("copy.jsonl" if is_copied else "run.jsonl", grown))
        assert not library.entries()


def test_links_in_a_folder_are_not_followed(library, tmp_path, runs):
    write(tmp_path / "only/one.jsonl", recorded("cart"))
    (tmp_path / "only/more").symlink_to(runs)
    (tmp_path / "only/three.json").symlink_to(runs / "three.json")
    assert library.learn(tmp_path / "only").counts == {"sighted": 1}


def test_a_recorded_task_and_a_live_one_confirm_each_other(library, root, repo, tmp_path):
    library.learn(write(tmp_path / "one.jsonl", recorded("cart")))
    play(Run(root, repo=repo, fingerprint="fp", learn=True), fixing("orders"))
    assert library.curate().counts == {"promoted": 1}


@fewer(5)
@given(*[st.sets(st.sampled_from(NOUNS[:4]))] * 3)
@example({"beaver"}, {"beaver", "otter"}, {"badger"})
def test_only_what_the_agent_says_and_no_tool_has_shown_it_is_its_proposal(said, result, asked):
    texts = (
        "\n".join(["It says:", *(block(f"the {noun} fails") for noun in sorted(some))])
        for some in (said, result, asked)
    )
    with scratch() as root:
        file = write(root / "run.json", conversation(*texts))
        report = Library(root, repo=root, fingerprint="fp").learn(file, dry_run=True)
    assert {change.name for change in report.changes} == {f"the {n} fails" for n in said - result}


def test_more_proposals_than_the_queue_holds_are_all_kept(library, tmp_path):
    said = "\n".join(block(f"error E{n}", f"Set --fix-{n}.") for n in range(60))
    library.learn(write(tmp_path / "run.json", conversation(said)))
    assert len(library.entries()) == 60


@fewer(3)
@given(json_values.map(json.dumps) | st.binary(), st.sampled_from(["a.json", "z.jsonl", "b.traj"]))
@example('{"name": "web"}', "package.json")
def test_a_bad_file_in_a_folder_is_named_and_costs_no_other(library, runs, data, name):
    bad = write(runs / name, data)
    report = library.learn(runs, dry_run=True)
    bad.unlink()
    assert report.counts["queued"] == 2
    assert f"skipped {bad}: " in str(report)


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("absent", "nothing to learn from"),
        ("notes/a.txt", "cannot be learned"),
        ("notes", "no file"),
    ],
)
def test_a_path_without_runs_is_an_error(library, tmp_path, name, problem):
    write(tmp_path / "notes/a.txt", "Hello")
    with pytest.raises(SwarmscribeError, match=problem):
        library.learn(tmp_path / name)
