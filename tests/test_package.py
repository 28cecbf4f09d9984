import importlib
import os
import pkgutil

import click
import pytest

import swarmscribe
from swarmscribe.cli.main import cli

from .support import commands_of, python


def test_every_exported_name_loads():
    assert {getattr(swarmscribe, name).__name__ for name in swarmscribe.__all__} == set(
        swarmscribe.__all__
    )
    assert set(swarmscribe.__all__) <= set(dir(swarmscribe))


def test_a_misspelt_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="Scribble"):
        _ = swarmscribe.Scribble


def test_importing_loads_no_cli_sqlite_or_optional_package():
    done = python(
        "import sys; from swarmscribe import *; import swarmscribe.testing; print(*sys.modules)",
        # Coverage, which itself uses SQLite, follows into subprocesses through these variables.
        env={name: value for name, value in os.environ.items() if "COVERAGE" not in name},
    )
    loaded = set(done.stdout.split())
    assert "swarmscribe.swarm.run" in loaded
    assert not loaded & {
        "click",
        "rich",
        "sqlite3",
        "hypothesis",
        "pytest",
        "yaml",
        "chardet",
        "swarmscribe.cli",
    }


def test_a_command_loads_only_its_own_group():
    done = python(
        "import sys; from swarmscribe.cli.main import cli;"
        "cli(['path'], standalone_mode=False); print(*sys.modules)"
    )
    loaded = {name.removeprefix("swarmscribe.") for name in done.stdout.split()}
    assert "cli.queue" in loaded
    assert not loaded & {"cli.library", "merge", "comprehension", "hosts", "chardet"}


def test_every_command_that_a_module_defines_is_in_the_group():
    defined = set()
    for module in pkgutil.iter_modules(swarmscribe.cli.__path__, "swarmscribe.cli."):
        values = vars(importlib.import_module(module.name)).values()
        defined |= {value for value in values if isinstance(value, click.Command)}
    assert set(commands_of(cli)) == defined
