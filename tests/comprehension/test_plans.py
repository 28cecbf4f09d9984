import shutil

from hypothesis import given, strategies as st

from swarmscribe.comprehension import begin_recall
from swarmscribe.comprehension.retest import plan_parts

from ..strategies import in_any_case, phrases
from ..support import DATA

PARTS = {
    "goal": ["Void a sale at the till."],
    "scope": ["The void command."],
    "criteria": ["A second void is refused."],
}
SHAPES = {
    "labels in a list": """---
id: 31
summary: Not this.
---
## Goal
Void a sale
at the till.
## Success Criteria
They follow the issue:

- [x] A second void
  is refused.
## Scope
- Out (later): refunds by card.
  - Gift cards.
- In: The void command.
## Safety
- Take care.
""",
    "bold labels": """**Goal:** Void a sale at the till.

**Scope**
**Out:**
- Refunds by card.

**In:**
- The void command.

**Definition of done:**
1. A second void is refused.

**Risks:** None.
""",
    "ornaments": """# Voids
## 1. 🎯 Goal: Void a sale at the till.
### Non-goals
Refunds by card.
## 2. In scope ##
<!-- Say what
changes. -->
* The void command.
## Out of scope
* Refunds by card.
## **Success criteria** *(mandatory)*
### Measurable outcomes
````
```
## Scope
````
| Criterion |
|---|
| A second void is refused. |
""",
    "underlined headings": """Goal
====
Void a sale at the till.

Scope
-----
The void command.

Done when
---------
A second void is refused.

Notes
=====
None.
""",
    "loose markdown": """<details>
##Goal
> Void a sale
> at the till.
> ```
> secret()
> ```
##Scope

    • The void command.
1. Out:
  - Refunds by card.
## Acceptance
- A second void is refused.
""",
}


def test_the_questions_quote_the_success_criteria_and_what_is_in_scope(repo):
    shutil.copytree(DATA / "cases/field/success-criteria-plan", repo, dirs_exist_ok=True)
    *_, prediction, localization = (q.text for q in begin_recall(repo, "31").questions)
    assert "“A second void is refused.”" in prediction
    assert "“The void command.”" in localization


@given(phrases, phrases, phrases, st.sampled_from(["\n", "\r\n", " \r\n"]))
def test_a_plan_has_the_same_parts_however_it_is_laid_out(goal, scope, criterion, end):
    def reworded(text):
        for old, new in (
            ("Void a sale", goal),
            ("void command", scope),
            ("second void", criterion),
        ):
            text = text.replace(old, new)
        return text

    expected = {name: list(map(reworded, items)) for name, items in PARTS.items()}
    for shape, plan in SHAPES.items():
        assert plan_parts(reworded(plan).replace("\n", end)) == expected, shape


_items = st.lists(phrases, min_size=1, max_size=3, unique=True)


@given(st.tuples(*[_items] * 4), st.sampled_from(["Out of scope", "Non-goals"]), st.data())
def test_sections_are_read_in_any_order_and_what_is_ruled_out_never_is(items, ruled_out, data):
    form = data.draw(st.sampled_from(["## {}", "### {}:", "**{}:**", "{}\n---"]))
    bullet = data.draw(st.sampled_from(["-", "*", "•", "1.", "- [x]"]))
    sections = [
        "\n".join([form.format(data.draw(in_any_case(title))), *(f"{bullet} {i}" for i in some)])
        for title, some in zip(["Goal", "Scope", "Success criteria", ruled_out], items, strict=True)
    ]
    plan = "\n\n".join(data.draw(st.permutations(sections)))
    assert plan_parts(plan) == dict(zip(PARTS, items, strict=False))


_pieces = ["## Scope", "### Out", "**Goal:**", "- ", "In:", "\n", "---", "|", "```", "<!--", "**"]


@given(st.lists(st.sampled_from(_pieces) | st.text(max_size=4)).map("".join))
def test_any_text_gives_items_of_one_line(text):
    items = [item for part in plan_parts(text).values() for item in part]
    assert all(item.strip() and "\n" not in item for item in items)
