import os

import pytest
import skills_ref

from swarmscribe import Status

from ..support import cases, files_under, skill_file, write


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


def test_repeating_changes_nothing_even_after_a_move_an_edit_or_a_quarantine(library, source, root):
    for name in "abc":
        skill_file(source, name, body=name)
    library.import_from(source)
    library.quarantine("a")
    edited = root / "fp/canon/b/SKILL.md"
    edited.write_text(edited.read_text() + "More.")
    library.export(source.parent / "exported")
    library.import_from(source)
    before = files_under(root)
    for folder in (source.rename(source.parent / "moved"), source.parent / "exported"):
        assert library.import_from(folder).counts.keys() == {"unchanged"}
    assert files_under(root) == before


def test_a_changed_source_updates_its_entry_unless_that_would_lose_something(library, source, root):
    for body in ("old", "new"):
        for name in "abc":
            skill_file(source, name, body=f"{name} {body}")
        report = library.import_from(source)
        if body == "old":
            library.quarantine("b")
            edited = root / "fp/canon/c/SKILL.md"
            edited.write_text(edited.read_text() + "Mine.")
    assert report.counts == {"updated": 1, "skipped": 2}
    assert [(e.body, e.version) for e in library.entries()] == [
        ("a new", 2),
        ("b old", 1),
        ("c old\nMine.", 1),
    ]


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


@pytest.mark.parametrize(
    ("text", "description"),
    [
        ("---\ndescription: !important rules\n---\nBody", "!important rules"),
        ("---\ndescription: &nbsp handling\n---\nBody", "&nbsp handling"),
        ("<!-- MIT -->\n---\ndescription: Licensed\n---\nBody", "Licensed"),
        ("---\n\nOnly a rule above.\n", "Only a rule above."),
    ],
)
def test_what_only_looks_like_yaml_stays_text(library, tmp_path, text, description):
    library.import_from(write(tmp_path / "a.md", text))
    assert library.get("a").description == description


def test_a_template_among_a_skills_references_is_no_skill(library, tmp_path):
    skill_file(tmp_path / "in", "maker")
    skill_file(tmp_path / "in/maker/references", "template", body="Fill me in.")
    assert library.import_from(tmp_path / "in").counts == {"imported": 1}
    assert "Fill me in." in library.read("maker", "references/template/SKILL.md")
