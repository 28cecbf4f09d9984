import json
from pathlib import Path

import pytest

CORPUS = Path(__file__).parents[3] / "shared/corpus"


@pytest.fixture(scope="session", autouse=True)
def _from_bytecode(tmp_path_factory):
    """New processes run from cached bytecode, as an installed package does."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        patch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.mktemp("bytecode")))
        yield


@pytest.fixture(scope="session")
def corpus():
    if not CORPUS.is_dir():
        pytest.skip("the corpus of real skills, ../shared/corpus, is not beside this checkout")
    return CORPUS


@pytest.fixture(scope="session")
def tasks(corpus):
    return [json.loads(line) for line in (corpus / "tasks.jsonl").read_text().splitlines()]
