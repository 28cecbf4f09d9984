from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import cache

import pytest
import ruamel.yaml
import yaml
from hypothesis import example, given, strategies as st

from swarmscribe import Heuristic, ToolRecipe, dumps, loads
from swarmscribe._base import frontmatter
from swarmscribe.candidates.document import as_dict
from swarmscribe.testing import candidates

from ..support import skill

NOON = datetime(2026, 1, 2, 12, 30, tzinfo=UTC)
CLEAN = """\
---
kind: "skill"
proposed_by: "007"
wave: 2
run_id: "12:30"
trigger: "no"
status: "new"
created_at: "2026-01-02T12:30:00.000000Z"
---

Step one.
Step two.
"""
EXPECTED = skill(
    proposed_by="007",
    wave=2,
    run_id="12:30",
    trigger="no",
    created_at=NOON,
    body="Step one.\nStep two.",
)
STAMP = '"2026-01-02T12:30:00.000000Z"'


@pytest.fixture(autouse=True, params=["C", "pure"])
def _each_implementation(request, monkeypatch):
    assert ruamel.yaml.__with_libyaml__
    monkeypatch.setattr(ruamel.yaml, "__with_libyaml__", request.param == "C")
    monkeypatch.setattr(frontmatter, "_dumper_class", cache(frontmatter._dumper_class.__wrapped__))


def by_pyyaml(text):
    return yaml.safe_load(text[4 : text.index("\n---\n") + 1])


def with_lines(lines):
    return CLEAN.replace("---\n\n", f"{lines}\n---\n\n")


def test_keys_are_in_order_and_strings_double_quoted():
    assert dumps(EXPECTED) == CLEAN


def test_a_kinds_own_keys_follow_where_set():
    common = {"proposed_by": "a", "trigger": "t", "body": "b"}

    def own(candidate):
        return list(by_pyyaml(dumps(candidate)).items())[7:]

    assert own(ToolRecipe(**common)) == own(Heuristic(**common)) == []
    assert own(Heuristic(**common, provenance=True)) == [("provenance", True)]
    assert own(ToolRecipe(**common, language="sh", tested_with=["3.10"])) == [
        ("language", "sh"),
        ("tested_with", ["3.10"]),
    ]


@given(candidates())
def test_every_candidate_round_trips_and_pyyaml_agrees(candidate):
    text = dumps(candidate)
    assert loads(text) == candidate
    read = by_pyyaml(text)
    assert datetime.fromisoformat(read["created_at"]) == candidate.created_at
    for key in ("kind", "proposed_by", "wave", "run_id", "trigger", "status"):
        assert read[key] == getattr(candidate, key)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n \n" + CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace('"', ""),
        CLEAN.replace('"', "'"),
        CLEAN.replace(": ", ":\t"),
        CLEAN.replace("---\n", "--- \n"),
        CLEAN.replace("---\n\n", "---\n"),
        CLEAN.replace('kind: "skill"', "Kind: SKILL  # checked"),
        CLEAN.replace("proposed_by", "Proposed-By"),
        CLEAN.replace("wave: 2", 'wave: "2"'),
        CLEAN.replace(STAMP, "2026-01-02 12:30:00"),
        CLEAN.replace(STAMP, "2026-01-02 14:30:00.0 +2"),
        CLEAN.replace(STAMP, "2026-01-02t07:30:00-05:00"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved):
    assert loads(saved) == EXPECTED


@pytest.mark.parametrize(
    "prose", ["error: no such file", "`tsc` fails", "*any* build", "[ci] is red"]
)
def test_prose_that_yaml_rejects_is_read_as_text(prose):
    assert loads(CLEAN.replace('"no"', prose)).trigger == prose


@given(st.from_regex(r"[0-9]{1,3}([.e][0-9]{1,2}){0,2}", fullmatch=True))
@example("3.10")
def test_an_unquoted_version_keeps_its_digits(version):
    recipe = with_lines(f"tested_with: {version}").replace('"skill"', "Tool_Recipe")
    assert loads(recipe).tested_with == version


@pytest.mark.parametrize("kind", ["skill", "post-mortem-v9"])
def test_unknown_kinds_and_keys_are_kept_whole(kind):
    text = with_lines(
        "score: 0.5\nseen: 2026-01-01\nnote: |\n  two\n  lines\nempty:\nbody: shadow\n"
        "who: &w {name: '7', at: [12:30, yes, {a: ~}]}\nagain: *w\nforced: !!str 5"
    ).replace('"skill"', f'"{kind}"')
    candidate = loads(text)
    assert candidate.kind == kind
    assert by_pyyaml(dumps(candidate)) == by_pyyaml(text)
    assert loads(dumps(candidate)) == candidate
    assert as_dict(candidate)["score"] == 0.5


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no frontmatter"),
        ("---\nkind: skill\n", "never closed"),
        ("---\n- a\n---\n", "key: value"),
        ("---\n---\n", "no 'kind'"),
        (CLEAN.replace('trigger: "no"\n', ""), "no 'trigger'"),
        (CLEAN.replace("wave: 2", "wave: 2.5"), "'wave' cannot be 2.5"),
        (CLEAN.replace('"no"', "[a, b]"), "'trigger' cannot be"),
        (CLEAN.replace(STAMP, "01/02/2026"), "'created_at' cannot be '01/02/2026'"),
        (CLEAN.replace(STAMP, '"2026'), "not valid YAML at line"),
        ("---\n%YAML 1.7\n--- [a]\n---\n", "not valid YAML"),
        (with_lines("wave: 3"), "'wave' more than once"),
        (with_lines("x: " + "[" * 50_000), "32 levels"),
        (with_lines(f"a: &a !t {'[' * 20}{']' * 20}\nb: {'[' * 20}*a{']' * 20}"), "32 levels"),
        (with_lines(f"a: &a {{k: {'y' * 600_000}}}\nb: *a"), "size limit"),
        (with_lines("x: " + "y" * 2_000_000), "size limit"),
        (
            with_lines(
                "a0: &a0 [x]\n"
                + "\n".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]" for n in range(1, 12))
            ),
            "size limit",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_document_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        loads(text)


@given(st.text(alphabet="ab:- \n\t[]{}&*!|>'\"#?,%@\\0\x00", max_size=40))
def test_any_frontmatter_is_refused_as_a_value_error_or_kept(lines):
    try:
        candidate = loads(with_lines(lines))
    except ValueError:
        return
    assert loads(dumps(candidate)) == candidate


def test_threads_do_not_disturb_each_other():
    many = [skill(trigger=f"trigger {n}") for n in range(100)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda candidate: loads(dumps(candidate)), many)) == many
