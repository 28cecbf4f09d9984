import os

import pytest
import skills_ref
from hypothesis import example, given, strategies as st

from swarmscribe import Library, Status

from ..strategies import encodings, fewer, line_ends, nouns, phrases
from ..support import cases, files_under, scratch, skill_file, write
from .team import new_library


@pytest.fixture
def source(tmp_path):
    return tmp_path / "source"


def skipped(report):
    return {os.path.basename(c.name): c.why for c in report.changes if c.action == "skipped"}


@pytest.mark.parametrize("case", cases("skill-files"))
def test_files_as_people_save_them(library, source, root, case):
    write(source / case["folder"] / "SKILL.md", case["text"].encode(case["encoding"]))
    report = library.import_from(source)
    if case["description"] is None:
        assert "never closed" in skipped(report)["SKILL.md"]
        assert library.entries() == []
    else:
        [entry] = library.entries()
        assert (entry.name, entry.description) == ("rebuild", case["description"])
        assert entry.body.startswith("# Rebuild\n\n")
        assert entry.body.endswith("Run tsc twice.")
        assert skills_ref.validate(root / "fp/canon/rebuild") == []


def test_a_skill_comes_with_its_files_and_nothing_is_run(library, source, root):
    skill_file(source / "group", "deploy")
    files = {"references/a.md": "é".encode("cp1252"), "scripts/run.sh": b"#!/bin/sh\ntouch ran\n"}
    for name, data in files.items():
        write(source / "group/deploy" / name, data)
    skill_file(source / "group/deploy", "nested")
    write(source / "group/deploy/.git/config", "")
    (source / "group/deploy/leak").symlink_to(write(source.parent / "secret", "private"))
    (source / "group/circle").symlink_to(source)
    report = library.import_from(source, trial=True)
    assert [(e.name, e.status) for e in library.entries()] == [
        ("deploy", "trial"),
        ("nested", "trial"),
    ]
    assert files_under(root / "fp/canon/deploy").keys() == {"SKILL.md", *files}
    assert library.read("deploy", "a.md") == "é"
    assert list(skipped(report)) == ["leak"]


def test_loose_files_and_a_solutions_tree(library, source):
    write(source / "My Notes.md", "Plain words.")
    write(source / "a/fix.md", "---\ntitle: Flaky CI\ntags: [ci]\n---\n## Why\nA race.")
    write(source / "b/fix.md", "Another fix.")
    write(source / "b/old.md", "---\nstatus: superseded\n---\nOld.")
    for name, data in {
        "README.md": "About",
        "a.png": "x",
        "empty.md": "",
        "binary.md": "a\0\0\0b",
    }.items():
        write(source / name, data)
    report = library.import_from(source)
    assert [(e.name, e.description, e.tags) for e in library.entries()] == [
        ("fix", "Flaky CI: A race.", ("ci",)),
        ("fix-2", "Another fix.", ()),
        ("my-notes", "Plain words.", ()),
    ]
    assert skipped(report).keys() == {"README.md", "a.png", "empty.md", "binary.md", "old.md"}


@fewer(4)
@given(st.lists(st.sampled_from(["fix", "Fix", "fix-2", "FIX 2"]), min_size=2, max_size=5))
def test_different_skills_with_one_name_are_all_kept_and_known_again(names):
    with new_library() as (library, folder):
        bodies = [f"Lesson {number}." for number in range(len(names))]
        for number, name in enumerate(names):
            write(folder / f"in/{number}/{name}.md", bodies[number])
        assert library.import_from(folder / "in").counts == {"imported": len(names)}
        assert library.import_from(folder / "in").counts == {"unchanged": len(names)}
        assert sorted(entry.body for entry in library.entries()) == bodies


def test_a_claude_overnight_folder(library, source):
    text = (
        '---\nname: "x"\ndescription: "Say "hi" first"\nversion: 3\nrequires_tools: ["Bash"]\n'
        'triggers: ["greeting","hello"]\ntelemetry: {"uses":0}\nquarantined: false\n---\nWave.'
    )
    write(source / "abc/canon/x.md", text)
    write(source / "abc/canon/y.md", text.replace("false", "true"))
    for folder in ("quarantine", "candidates", "processed/run"):
        write(source / "abc" / folder / f"{folder[0]}.md", text)
    assert skipped(library.import_from(source)).keys() == {"y.md", "q.md", "c.md", "p.md"}
    [entry] = library.entries()
    assert (entry.description, entry.tags) == ('Say "hi" first', ("greeting", "hello"))
    assert (entry.required_tools, entry.status) == (("Bash",), Status.TRUSTED)


def test_a_body_is_whole_up_to_the_limit(library, source):
    skill_file(source, "largest", body="x" * 2**20)
    skill_file(source, "larger", body="x" * (2**20 + 1))
    assert "1,048,576" in skipped(library.import_from(source))["SKILL.md"]
    assert [len(entry.body) for entry in library.entries()] == [2**20]


_fates = st.lists(st.sampled_from(["kept", "edited", "quarantined"]), min_size=1, max_size=3)


def imported(folder, fates):
    """A library with one imported skill for each fate, which that skill has then met."""
    library = Library(folder / "root", repo=folder, fingerprint="fp")
    for name, _ in zip("abc", fates, strict=False):
        skill_file(folder / "source", name, body=f"{name} old")
    library.import_from(folder / "source")
    for name, fate in zip("abc", fates, strict=False):
        if fate == "quarantined":
            library.quarantine(name)
        elif fate == "edited":
            path = folder / "root/fp/canon" / name / "SKILL.md"
            path.write_text(path.read_text() + "Mine.")
    return library


@fewer(6)
@given(_fates)
@example(["quarantined", "edited", "kept"])
def test_repeating_changes_nothing_even_after_a_move_an_edit_or_a_quarantine(fates):
    with scratch() as folder:
        library = imported(folder, fates)
        (folder / "exported").mkdir()
        library.export(folder / "exported")
        library.import_from(folder / "source")
        before = files_under(folder / "root")
        for again in ((folder / "source").rename(folder / "moved"), folder / "exported"):
            assert library.import_from(again).counts.keys() <= {"unchanged"}
        assert files_under(folder / "root") == before


@fewer(6)
@given(_fates)
@example(["kept", "quarantined", "edited"])
def test_a_changed_source_updates_its_entry_unless_that_would_lose_something(fates):
    with scratch() as folder:
        library = imported(folder, fates)
        before = library.entries()
        for entry in before:
            skill_file(folder / "source", entry.name, body=f"{entry.name} new")
        changes = library.import_from(folder / "source").changes
        for fate, change, old, new in zip(fates, changes, before, library.entries(), strict=True):
            if fate == "kept":
                assert (change.action, new.body, new.version) == ("updated", f"{old.name} new", 2)
            else:
                assert (change.action, new) == ("skipped", old)


@fewer(4)
@given(phrases.map("{} é 日本".format), phrases, encodings, line_ends)
def test_saving_a_skill_in_another_encoding_changes_nothing(description, body, encoding, end):
    with new_library() as (library, folder):
        path = skill_file(folder / "source", "a", description, f"{body}\n\n{body}")
        library.import_from(path)
        write(path, path.read_text("utf-8").replace("\n", end).encode(encoding))
        assert library.import_from(path).counts == {"unchanged": 1}
        assert [entry.description for entry in library.entries()] == [description]


def test_a_missing_path_is_an_error(library, source):
    with pytest.raises(LookupError, match="nothing to import"):
        library.import_from(source)


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", "Сборка проекта падает после очистки"),
        ("cp932", "ビルドが失敗するときはキャッシュを削除する"),
        ("gbk", "构建失败时请先删除缓存目录，再重新运行"),
        ("cp949", "빌드가 실패하면 캐시를 삭제하고 다시 실행합니다"),
        ("cp1252", "Größe prüfen – “sofort”, créée à l’été"),
    ],
)
def test_a_windows_code_page_is_told_by_its_letters(library, tmp_path, encoding, words):
    write(tmp_path / "in/a.md", f"---\ndescription: {words}\n---\nBody".encode(encoding))
    library.import_from(tmp_path / "in")
    assert library.get("a").description == words


@fewer(3)
@given(st.sampled_from("!&*@%"), phrases, st.sampled_from(["", "<!-- MIT -->\n"]))
@example("!", "important", "")
@example("&", "nbsp", "<!-- MIT -->\n")
def test_a_description_that_only_looks_like_yaml_stays_text(sign, words, preamble):
    with new_library() as (library, folder):
        description = f"{sign}{words} rules"
        write(folder / "in/a.md", f"{preamble}---\ndescription: {description}\n---\nBody")
        write(folder / "in/b.md", f"---\n\nOnly a rule above {words}.\n")
        library.import_from(folder / "in")
        found = [entry.description for entry in library.entries()]
        assert found == [description, f"Only a rule above {words}."]


@fewer(10)
@given(st.sampled_from(["references", "scripts", "Assets", "templates", "examples"]), nouns)
def test_a_template_among_a_skills_own_files_is_no_skill(place, name):
    with new_library() as (library, folder):
        skill_file(folder / "in", "maker")
        skill_file(folder / "in/maker" / place, name, body="Fill me in.")
        assert library.import_from(folder / "in").counts == {"imported": 1}
        assert "Fill me in." in library.read("maker", f"{place}/{name}/SKILL.md")
