from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from swarmscribe import Run, Scribe

from ..strategies import nouns
from ..support import skill


def test_the_root_is_the_argument_then_the_variable_then_under_home(tmp_path, monkeypatch):
    assert Scribe(fingerprint="fp").write(skill())
    monkeypatch.setenv("SWARMSCRIBE_HOME", str(tmp_path / "variable"))
    assert Scribe(fingerprint="fp").write(skill())
    assert Scribe("~/argument", fingerprint="fp").write(skill())
    for root in (
        Path.home() / ".swarmscribe/skills",
        tmp_path / "variable",
        Path.home() / "argument",
    ):
        assert len(list(root.glob("fp/candidates/*.md"))) == 1


def test_a_relative_root_is_fixed_when_it_is_given(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scribe = Scribe("root", fingerprint="fp")
    monkeypatch.chdir(Path.home())
    scribe.write(skill())
    assert (tmp_path / "root/fp").is_dir()


@pytest.mark.parametrize("make", [Scribe, Run])
@pytest.mark.parametrize(
    "wrong",
    [
        {"root": 5},
        {"root": ""},
        {"repo": "/no/such/folder"},
        {"capacity": 0},
        {"capacity": "50"},
        *({"fingerprint": name} for name in ("..", "a/b", "/a", "", "NUL", "format.json", 5)),
    ],
)
def test_a_wrong_argument_is_refused_by_name(make, wrong):
    with pytest.raises((TypeError, ValueError), match=next(iter(wrong))):
        make(**wrong)


@given(st.sampled_from(["mysql", "https", "redis"]), nouns, st.text("a1@/:#%"))
def test_a_url_root_is_refused_without_showing_its_password(scheme, word, marks):
    for wrap in (str, Path):
        with pytest.raises(ValueError, match="URL") as caught:
            Scribe(wrap(f"{scheme}://me:{word}{marks}{word}@localhost/db"))
        assert word not in str(caught.value)
