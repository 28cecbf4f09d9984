"""Whatever a trigger or a folder is called, an entry gets a name that every host accepts."""

from hypothesis import example, given, strategies as st
from skills_ref.validator import validate_metadata

from swarmscribe.library.shelves import name_for, slug, unique
from swarmscribe.store.paths import is_device_name

from ..strategies import joined, nouns

_texts = st.text() | joined(nouns | st.sampled_from(["The", "--", "é", "日本語", "3"]), " ")


@given(_texts)
@example("NUL")
@example("日" * 100)
@example("a" * 63 + " b")
def test_any_text_gives_a_name_that_the_reference_validator_and_file_systems_accept(text):
    for name in (slug(text), name_for(text)):
        assert validate_metadata({"name": name, "description": "A skill"}) == []
        assert len(name.encode()) <= 255
        assert not is_device_name(name)


@given(_texts)
def test_a_valid_name_is_kept_as_it_is(text):
    assert slug(name := slug(text)) == name


@given(_texts.map(slug), st.integers(1, 12))
@example("a" * 64, 12)
def test_namesakes_all_get_valid_names_of_their_own(name, namesakes):
    taken = []
    for _ in range(namesakes):
        taken.append(unique(name, taken.__contains__))
    assert (taken[0], len(set(taken))) == (name, namesakes)
    assert list(map(slug, taken)) == taken
