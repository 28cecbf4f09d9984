import pytest

from swarmscribe import Library, Run

from ...cli.test_copy import copy
from ...recovering import LESSON, struggle


def test_a_recovery_is_measured_on_a_server(url, repo):
    run = Run(url, repo=repo, trials=True, holdout=0.1, seed=1)
    run.scribe.propose(proposed_by="a", trigger=LESSON[0], body=LESSON[1])
    run.library.curate()
    struggle(run, 40, lambda offered: 1 if offered else 4)
    assert [change.action for change in run.end_wave(1).verdicts] == ["speeds_recovery"]


def test_an_evaluation_resumes_after_a_copy_to_a_server(url, root, repo, library, name):
    tasks, outcomes = ["a", "b", "c"], iter([True] * 4)

    def interrupted(task):
        if next(outcomes, None) is None:
            raise KeyboardInterrupt
        return True

    with pytest.raises(KeyboardInterrupt):
        library.evaluate(name, tasks, interrupted)
    copy(root, url)
    shared = Library(url, repo=repo, fingerprint="fp")
    assert [shared.evaluate(name, tasks, lambda task: True).resumed for _ in "12"] == [4, 0]
