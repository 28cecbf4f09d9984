"""Strategies and settings that the properties of several parts share."""

from hypothesis import settings, strategies as st


def fewer(divisor, **more):
    """Settings for a slow property: a share of the profile's examples, so `fuzz` still scales."""
    return settings(max_examples=max(1, settings().max_examples // divisor), **more)


def joined(parts, separator="", **sizes):
    """Texts made of these parts, which are a strategy or a list of texts."""
    parts = parts if isinstance(parts, st.SearchStrategy) else st.sampled_from(parts)
    return st.lists(parts, **sizes).map(separator.join)


def in_any_case(text):
    return st.sampled_from([text, text.lower(), text.upper(), text.title()])


# No word here is a stop word, a synonym or an inflection of another, or means anything to a rule.
NOUNS = """beaver pelican otter badger falcon lemur gecko heron bison marmot tapir wombat
    jaguar osprey ferret condor""".split()  # noqa: SIM905
nouns = st.sampled_from(NOUNS)
phrases = joined(nouns, " ", min_size=1, max_size=5)

shas = st.binary(min_size=20, max_size=20).map(bytes.hex)
line_ends = st.sampled_from(["\n", "\r\n"])
encodings = st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])

json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 400) | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3)
    ),
    max_leaves=5,
)
