"""The default embedding model, which nox downloads before the tests that need it."""

import os

import pytest

from swarmscribe.semantic import DEFAULT_MODEL, LocalEmbedder, SettingsEmbedder


def downloaded_embedder():
    if "HF_HOME" not in os.environ:
        pytest.skip("HF_HOME names no folder with the default model: run this through nox")
    return LocalEmbedder(SettingsEmbedder(DEFAULT_MODEL).find())
