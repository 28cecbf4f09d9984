import pytest

from swarmscribe._base.words import terms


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
