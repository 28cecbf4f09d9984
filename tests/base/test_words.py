from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import product

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe._base.text import STOP_WORDS, terms

from ..strategies import nouns


@st.composite
def names_and_parts(draw):
    words = draw(st.lists(nouns, min_size=1, max_size=4))
    name = draw(st.sampled_from(["", "_", "/", ".", "-"])).join(map(str.title, words))
    return name, draw(st.sampled_from(words)) + draw(st.sampled_from(["", "s"]))


@given(names_and_parts())
@example(("parseHTTPResponse", "http responses"))
@example(("max_retry_count", "retries"))
@example(("src/billing/refund.py", "refunding"))
@example(("Ｃａｆé", "cafe"))
@example(("数据库迁移失败", "迁移"))
@example(("ビルドが失敗する", "失敗"))
@example(("데이터베이스를", "데이터"))
def test_text_has_the_terms_of_its_parts(case):
    text, part = case
    assert set() < set(terms(part)) <= set(terms(text))


@given(st.lists(st.sampled_from(sorted(STOP_WORDS)) | st.from_regex(r"\A[a-z]([a-z#]|\+\+)\Z")))
@example(["the", "C", "and", "C++", "or", "C#", "js", "ts", "os", "ls", "ay"])
def test_stop_words_go_and_short_names_stay_whole(words):
    assert terms(", ".join(words)) == [word.lower() for word in words if word not in STOP_WORDS]


@given(st.text() | st.text("adegins "))
def test_no_term_is_empty(text):
    assert all(terms(text))


@pytest.mark.parametrize(("pool", "mark"), [(ThreadPoolExecutor, "z"), (ProcessPoolExecutor, "q")])
def test_threads_and_forked_processes_find_the_same_stems(pool, mark):
    terms("loading")
    stems = [mark + "".join(letters) + "ork" for letters in product("bcdfg", repeat=4)]
    with pool(4) as workers:
        found = workers.map(terms, [f"{stem}ing" for stem in stems], chunksize=50)
        assert list(found) == [[stem] for stem in stems]
