import json

import pytest
from hypothesis import given, strategies as st

from swarmscribe import Library, Run, SwarmscribeError

from ..observing import fixing, play, shell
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
    assert report.counts == {"queued": 2, "sighted": 1, "promoted": 2}
    assert sorted(entry.kind for entry in library.entries()) == ["skill", "tool-recipe"]
    assert told == sorted(told)
    assert told[-1][0] == told[-1][1] > 0


def test_a_dry_run_tells_the_same_and_stores_nothing(library, root, runs):
    planned = library.learn(runs, dry_run=True).changes
    assert not root.exists()
    assert planned == library.learn(runs).changes[: len(planned)] != ()


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("xy")), min_size=1, max_size=6))
def test_learning_twice_adds_nothing(tasks):
    with scratch() as folder:
        lines = [recorded(name, f"MODE={way} pytest {{test}}") for name, way in tasks]
        write(folder / "runs/a.jsonl", "".join(lines))
        write(folder / "runs/b.json", conversation(block(*TSC)))
        library = Library(folder / "root", repo=folder)
        library.learn(folder / "runs")
        before = files_under(folder / "root")
        assert library.learn((folder / "runs").rename(folder / "moved")).changes == ()
        assert files_under(folder / "root") == before


def test_a_copy_of_a_run_without_an_id_is_no_second_task(library, tmp_path):
    for name in ("one", "copy"):
        write(tmp_path / f"runs/{name}.jsonl", "\n".join(map(json.dumps, fixing("cart"))))
    assert library.learn(tmp_path / "runs").counts == {"sighted": 1}


def test_a_run_without_an_id_that_has_grown_is_no_second_task(library, tmp_path):
    for calls in (fixing("cart"), [*fixing("cart"), shell("git status")]):
        library.learn(write(tmp_path / "run.jsonl", "\n".join(map(json.dumps, calls))))
    assert not library.entries()


def test_a_block_that_the_agent_repeats_from_a_result_is_not_its_own(library, tmp_path):
    said, result = f"The page says:\n{block(*TSC)}", block(*TSC)
    assert library.learn(write(tmp_path / "run.json", conversation(said, result))).changes == ()


def test_a_recorded_task_and_a_live_one_confirm_each_other(library, root, repo, tmp_path):
    library.learn(write(tmp_path / "one.jsonl", recorded("cart")))
    play(Run(root, repo=repo, fingerprint="fp", learn=True), fixing("orders"))
    assert library.curate().counts == {"promoted": 1}


@pytest.mark.parametrize("place", ["result", "asked"])
def test_only_the_agents_own_text_can_propose(library, tmp_path, place):
    file = write(tmp_path / "run.json", conversation(**{place: block(*TSC)}))
    assert library.learn(file).changes == ()


def test_more_proposals_than_the_queue_holds_are_all_kept(library, tmp_path):
    said = "\n".join(block(f"error E{n}", f"Set --fix-{n}.") for n in range(60))
    library.learn(write(tmp_path / "run.json", conversation(said)))
    assert len(library.entries()) == 60


def test_links_in_a_folder_are_not_followed(library, tmp_path, runs):
    write(tmp_path / "only/one.jsonl", recorded("cart"))
    (tmp_path / "only/more").symlink_to(runs)
    (tmp_path / "only/three.json").symlink_to(runs / "three.json")
    assert library.learn(tmp_path / "only").counts == {"sighted": 1}


def test_a_bad_file_in_a_folder_is_named_and_costs_no_other(library, runs):
    write(runs / "package.json", '{"name": "web"}')
    report = library.learn(runs)
    assert report.counts["promoted"] == 2
    assert f"skipped {runs / 'package.json'}: " in str(report)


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
