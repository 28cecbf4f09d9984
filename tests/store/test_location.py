from pathlib import Path

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import Run, Scribe

from ..strategies import fewer, nouns
from ..support import scratch, skill

_roots = st.none() | st.tuples(st.sampled_from(["~", ".", "{}"]), nouns).map("/".join)


@fewer(3)
@given(_roots, _roots)
@example(None, None)
@example(None, "{}/variable")
@example("~/argument", "{}/variable")
@example("./relative", None)
def test_the_root_is_the_argument_the_variable_or_under_home_as_of_the_start(argument, variable):
    with scratch() as top, pytest.MonkeyPatch.context() as patch:
        patch.chdir(top)
        for name in ("HOME", "USERPROFILE"):
            patch.setenv(name, str(top / "home"))
        patch.setenv("SWARMSCRIBE_HOME", (variable or "").format(top))
        scribe = Scribe(argument and argument.format(top), fingerprint="fp")
        (top / "elsewhere").mkdir()
        patch.chdir(top / "elsewhere")
        assert scribe.write(skill())
        root = (argument or variable or "~/.swarmscribe/skills").replace("~", "home").format(top)
        assert list(top.rglob("candidates")) == [top / root / "fp/candidates"]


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
