from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import product

import pytest
from hypothesis import given, strategies as st

from swarmscribe._base.text import terms


@pytest.mark.parametrize(
    ("text", "part"),
    [
        ("parseHTTPResponse", "http responses"),
        ("max_retry_count", "retries"),
        ("src/billing/refund.py", "refunding"),
        ("Ｃａｆé", "cafe"),
        ("数据库迁移失败", "迁移"),
        ("ビルドが失敗する", "失敗"),
        ("데이터베이스를", "데이터"),
    ],
)
def test_text_has_the_terms_of_its_parts(text, part):
    assert terms(part)
    assert set(terms(part)) <= set(terms(text))


def test_stop_words_go_and_languages_keep_their_signs():
    assert terms("the C, and C++ or C#") == ["c", "c++", "c#"]


def test_words_of_two_letters_stay_whole():
    assert terms("js ts os ls ay") == ["js", "ts", "os", "ls", "ay"]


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
