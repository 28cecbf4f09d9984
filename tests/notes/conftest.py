import pytest

from ..noting import learner


@pytest.fixture
def run(root, repo):
    return learner(root, repo)
