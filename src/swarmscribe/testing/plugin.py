"""The pytest plugin, turned on by `pytest_plugins = ["swarmscribe.testing"]` in `conftest.py`."""

from collections.abc import Iterator
from typing import Any

import pytest

from .. import Run
from .._base.reporting import STRICT_VARIABLE
from ..store.location import FINGERPRINT_VARIABLE, ROOT_VARIABLE
from ..swarm.settings import SETTINGS_VARIABLE


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "swarmscribe(**arguments): the arguments of Run for the fixture swarmscribe_run"
    )


@pytest.fixture
def swarmscribe_run(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Run]:
    """A strict `Run` that takes proposals, on a temporary root and an empty folder as its repo.

    During the test, that library is also the default one, here and in new processes.
    """
    folder = tmp_path_factory.mktemp("swarmscribe")
    (repo := folder / "repo").mkdir()
    arguments: dict[str, Any] = {"repo": repo, "propose": True}
    for marker in reversed(list(request.node.iter_markers("swarmscribe"))):
        arguments |= marker.kwargs
    settings = folder / "settings.toml"  # In place of the developer's own.
    settings.write_text("require-approval = true" if arguments.get("require_approval") else "")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(STRICT_VARIABLE, "1")
        patch.setenv(ROOT_VARIABLE, str(arguments.get("root") or folder / "root"))
        patch.setenv(FINGERPRINT_VARIABLE, arguments.get("fingerprint") or "test")
        patch.setenv(SETTINGS_VARIABLE, str(settings))
        yield Run(**arguments)
