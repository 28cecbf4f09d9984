"""Files of many lessons are split, and single write-ups stay whole."""

from collections import Counter

import pytest
from hypothesis import example, given, strategies as st

from ..strategies import NOUNS, encodings, fewer, line_ends, nouns, phrases
from ..support import DATA, skill_file, write
from .team import new_library

SAMPLE = DATA / "cases/field/many-lessons-one-file/LEARNINGS.md"
AGENTS = (
    "# Shop\n\nNever push to main.\n\n## Build\n\n- Run `make all`.\n\n"
    "## Testing\n\nRun `pytest -x`.\n\n```sh\n# only one\npytest -k name\n```\n"
)


def two(first, second, level="##", form="{}"):
    bodies = form.format("Key on the delivery id."), form.format("Prune snapshots first.")
    return f"{level} {first}\n\n{bodies[0]}\n\n---\n\n{level} {second}\n\n{bodies[1]}\n"


PLAIN = "Webhook arrives twice", "Backup fills the disk"


def test_each_lesson_of_the_sample_is_briefed_by_its_own_words(library):
    assert library.import_from(SAMPLE).counts == {"imported": 6}
    [line] = library.brief("the courier webhook arrives twice").text.split("\n- ")[1:]
    assert line.startswith(
        "courier-webhook-arrives-twice: Courier webhook arrives twice. Key on the delivery id.\n"
    )


JOURNALS = [
    ("log.md", two("2026-01-02: Webhook kommt doppelt", "2026-01-03 — Platte voll")),
    ("log.md", two("Webhook twice (2026-01-02)", "Full disk (2026-01-05)", "#")),
    ("log.md", two("[LRN-20260102-001] correction", "[LRN-20260103-002] correction")),
    ("log.md", two("Lesson 1: Webhooks", "Lesson 2: Backups", "###")),
    ("log.md", two("2026-01-02", "2026-01-02")),
    ("log.md", two("2026-01-02", "2026-01-03").replace("## ", "##\xa0")),
    ("log.md", two("钩子重复", "磁盘满了", form="**问题**: 失败\n\n**解决**: {}")),
    ("log.md", two(*PLAIN, form="### Problem\n\nIt fails.\n\n### Fix\n\n{}")),
    ("gotchas.md", "# Shop\n\n" + two(*PLAIN)),
    ("x.md", "# Lessons learned\n\n## 2026-01-02\n\n" + two(*PLAIN, "###")),
    ("LEARNINGS.md", "## Courier\n\n### {}\n\nKey on the delivery id.\n\n## Disk\n\n### {}\n\nPrune snapshots first.".format(*PLAIN)),  # noqa: E501
    ("log.md", two("3 février 2026 : Webhook", "4 février 2026 : Disque")),
    ("2026-02-03.md", two("09:15 Webhook", "11:40 Disk")),
    ("lessons-backend.md", "## Format\n\nOne each.\n\n" + two(*PLAIN)),
    ("log.md", "# Log\n\n- 2026-01-02: Key on the delivery id.\n- 2026-01-03: Prune\n  snapshots first.\n"),  # noqa: E501
    ("log.md", "## Format\n\nOne each.\n\n## Entries\n\n- 2026-01-02: Key on the id.\n- 2026-01-03: Prune first.\n"),  # noqa: E501
    ("MEMORY.md", "Key on the delivery id.\n§\nPrune snapshots first.\n"),
    ("tips.md", "<!--\n## Title\nText\n-->\n```\n## Not one\nx\n```\n" + two(*PLAIN)),
]  # fmt: skip


@pytest.mark.parametrize(("name", "text"), JOURNALS)
def test_journals_in_other_forms_are_split(library, tmp_path, name, text):
    library.import_from(write(tmp_path / name, text))
    bodies = [entry.body.split(" ")[-1] for entry in library.entries()]
    assert sorted(bodies) == ["first.", "id."]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("lessons.md", "# Webhook\n\n" + two("Problem", "Solution")),
        ("notes.md", two("What happened", "Root cause") + two("Fix", "Why backups matter")),
        ("deploy-notes.md", two("Step 1: Build", "Step 2: Ship", form="**Run**: a\n**Check**: {}")),
        ("outage.md", "## Summary\n\nDown.\n\n## Timeline\n\n" + two("2026-01-02", "2026-01-03", "###") + "## Fix\n\nUp."),  # noqa: E501
        ("guide.md", "# Deploying\n\n" + two("Build the image first", "Roll it out slowly")),
        ("x.md", "---\nname: pitfalls\ndescription: Pitfalls\n---\n# Pitfalls\n\n" + two(*PLAIN)),
        ("tips.md", "---\nname: tips\ndescription: Use for tips\n---\n" + two(*PLAIN)),
        ("tips/SKILL.md", two("2026-01-02", "2026-01-03")),
        ("AGENTS.md", AGENTS),
        ("migration.md", "# Migration notes\n\n" + two("Before you start", "Run the script")),
        ("a.md", "# Failover runbook\n\n" + two(*PLAIN, form="**Who:** a\n**Command:** {}")),
        ("a.md", "# Investigating the skew\n\n" + two("2026-01-02 First look", "2026-01-03 Found")),
        ("troubleshooting.md", "# Troubleshooting\n\n" + two("Possible causes", "Things to try")),
        ("faq.md", "# FAQ\n\n## Login fails\n\n" + two("Ursachen", "Abhilfe", "###", "- {}\n- Or wait.")),  # noqa: E501
        ("gotchas.md", "# Gotchas\n\n- [ ] Redis is running\n- [ ] Port 6379 is open\n"),
        ("notes.md", "# Notes\n\nIf it will not start:\n\n- Back up data/\n- Delete data/\n"),
        ("tips.md", "# Tips\n\n**Causes**\n- It is down\n\n**Fix**\n- Run `make keys`\n"),
        ("FAQ.md", "# FAQ\n\n- Q: Can I force-push?\n- A: No, never.\n"),
        ("notes.md", "1. Stop the till.\n2. Copy the file.\n3. Start the till.\n"),
    ],
)  # fmt: skip
def test_a_skill_or_one_write_up_stays_whole(library, tmp_path, name, text):
    assert library.import_from(write(tmp_path / name, text)).counts == {"imported": 1}


LINKS = ["[Seed](seed.md) — first", "[[seed]] — first", "⚠️ [Seed](seed.md)"]
LINKS += ["Seeding: see [it](memory/seed.md), and\n  more"]
OWN = ["Prices are in cents.", "[Mail](gone.md) is in notify."]


@fewer(6)
@given(st.lists(st.sampled_from(LINKS + OWN), min_size=2, unique=True))
@example(LINKS)
@example([LINKS[0], *OWN])
def test_a_memory_file_keeps_its_own_lessons_and_not_its_links(items):
    with new_library() as (library, folder):
        write(folder / "memory/seed.md", "Seed before the browser tests.")
        write(folder / "memory/MEMORY.md", "\n- ".join(["# Memory\n", *items]))
        report = library.import_from(folder / "memory")
        kept = ["tests.", *(item.split()[-1] for item in items if item in OWN)]
        assert sorted(entry.body.split()[-1] for entry in library.entries()) == sorted(kept)
        assert report.counts.get("skipped", 0) == (items != [i for i in items if i in OWN])


def test_a_lesson_about_a_note_beside_it_is_no_link(library, tmp_path):
    write(tmp_path / "CHANGELOG.md", "# Changes")
    text = "- `CHANGELOG.md` is generated.\n- See [the log](CHANGELOG.md) first.\n"
    assert library.import_from(write(tmp_path / "LEARNINGS.md", text)).counts == {"imported": 2}


def test_an_instructions_file_is_split_on_request_and_then_replaces_the_whole(library, tmp_path):
    [change] = library.import_from(path := write(tmp_path / "CLAUDE.md", AGENTS)).changes
    assert "--split" in change.why
    assert library.import_from(path, split=True).counts == {"imported": 3, "replaced": 1}
    assert {e.description for e in library.entries() if e.status == "trusted"} == {
        "Never push to main.",
        "Build: Run `make all`.",
        "Testing: Run `pytest -x`. pytest -k name",
    }
    for split in (True, None):
        assert library.import_from(path, split=split).counts.keys() == {"unchanged"}


@fewer(12)
@given(st.sampled_from(JOURNALS), st.sampled_from([True, None]))
def test_a_skill_is_never_split(journal, split):
    with new_library() as (library, folder):
        path = skill_file(folder, "tips", body=journal[1])
        assert library.import_from(path, split=split).counts == {"imported": 1}


FATES = ["kept", "edited", "renamed", "retired and renamed", "removed"]


@fewer(6)
@given(st.lists(st.sampled_from(FATES), max_size=5))
@example(FATES)
def test_an_edited_journal_doubles_no_lesson_and_brings_none_back(fates):
    fates = dict(zip(NOUNS, ["kept", "kept", *fates], strict=False))
    with new_library() as (library, folder):
        sections = {noun: f"## Feed {noun}\n\nMind the {noun}.\n" for noun in fates}
        library.import_from(path := write(folder / "gotchas.md", "\n".join(sections.values())))
        for noun, fate in fates.items():
            if "retired" in fate:
                library.quarantine(f"feed-{noun}")
            if "renamed" in fate:
                sections[noun] = sections[noun].replace("Feed", "Wash")
            sections[noun] = sections[noun] * (fate != "removed") + "Twice.\n" * (fate == "edited")
        report = library.import_from(write(path, "\n".join(sections.values())))
        actions = {"kept": "unchanged", "edited": "updated", "renamed": "updated"}
        assert report.counts == Counter(actions.get(fate, "skipped") for fate in fates.values())
        assert len(library.entries()) == len(fates)
        for noun, fate in fates.items():
            assert (f"section of feed-{noun} is gone" in str(report)) == (fate == "removed")


@fewer(6)
@given(
    st.lists(st.tuples(nouns, phrases), min_size=3, max_size=6, unique_by=lambda pair: pair[1]),
    encodings,
    line_ends,
)
def test_a_growing_journal_has_each_lesson_once(lessons, encoding, end):
    sections = [f"## 2026-01-02 {topic}\n\nMind the {body}." for topic, body in lessons]
    with new_library() as (library, folder):
        for written in (sections[1:], sections):
            text = "\n\n".join(["# Journal", *written]).replace("\n", end)
            library.import_from(write(folder / "log.md", text.encode(encoding)))
            assert sorted(entry.body for entry in library.entries()) == sorted(written)


@fewer(12)
@given(st.lists(st.sampled_from([None, True, False]), min_size=2, max_size=4))
@example([None, False, None, True, None, False])
@example([False, None])
def test_a_person_can_change_between_whole_and_split_and_the_lessons_are_in_use_once(choices):
    with new_library() as (library, _):
        count = 6
        for split in choices:
            library.import_from(SAMPLE, split=split)
            count = {None: count, True: 6, False: 1}[split]
            assert sum(entry.status == "trusted" for entry in library.entries()) == count


def test_a_journal_that_was_quarantined_whole_does_not_return_in_parts(library):
    library.import_from(SAMPLE, split=False)
    library.quarantine("learnings")
    assert library.import_from(SAMPLE).counts == {"unchanged": 1}
