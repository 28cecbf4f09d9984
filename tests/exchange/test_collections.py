"""Collections in the shapes that other tools write."""

import os
import shutil
from pathlib import Path

import pytest
import skills_ref
from hypothesis import given, strategies as st
from ruamel.yaml import YAML

from swarmscribe import Library, Run

from ..strategies import fewer, nouns
from ..support import DATA, SLOW, TSC, scratch, skill_file, write

FIELD = DATA / "cases/field"
WIPE = "reload the stock table from the supplier feed"


def names(library):
    return [entry.name for entry in library.entries()]


def skipped(report):
    return {os.path.basename(c.name) for c in report.changes if c.action == "skipped"}


def frontmatter(folder):
    return YAML(typ="safe").load((folder / "SKILL.md").read_text().split("---\n")[1])


def test_archived_and_quarantined_copies_are_named_and_left_out(library):
    report = library.import_from(FIELD / "archived-skills/skills")
    assert [(e.name, e.body) for e in library.entries()] == [("proof-dough", "Use 27 degrees.")]
    assert skipped(report) == {".archive", ".hub"}
    assert library.import_from(FIELD / "archived-skills/skills/.archive").counts == {"imported": 1}


def test_the_hidden_folders_of_coding_clients_are_read(library, tmp_path):
    for number, folder in enumerate(
        [".claude/skills", ".claude/skills/.trash", "_archive", ".claude/worktrees/old"]
    ):
        skill_file(tmp_path / "in" / folder, f"skill-{number}")
    assert skipped(library.import_from(tmp_path / "in")) == {".trash", "_archive", "worktrees"}
    assert names(library) == ["skill-0"]


def test_a_folders_description_is_no_skill_and_a_tools_own_tags_count(library):
    library.import_from(FIELD / "category-description/skills")
    assert [(e.name, e.tags) for e in library.entries()] == [("score-loaf", ("lame", "grigne"))]
    assert [hit.name for hit in library.search("grigne")] == ["score-loaf"]


def test_a_rules_patterns_become_paths(library, tmp_path):
    library.import_from(FIELD / "rule-globs/rules")
    write(tmp_path / "in/both.mdc", "---\nglobs: *.{c,h}, lib/**\n---\nUse tabs.")
    write(tmp_path / "in/claude.md", "---\npaths:\n  - 'a/*.{x,y}'\n---\nUse spaces.")
    write(tmp_path / "in/listed.mdc", "---\nglobs:\n  - **/*.vue\n  - *.css\n---\nUse slots.")
    write(tmp_path / "in/quoted.mdc", '---\nglobs: "*.ts", "*.tsx"\n---\nUse types.')
    library.import_from(tmp_path / "in")
    assert {entry.name: entry.paths for entry in library.entries()} == {
        "both": ("*.{c,h}", "lib/**"),
        "claude": ("a/*.{x,y}",),
        "listed": ("**/*.vue", "*.css"),
        "quoted": ("*.ts", "*.tsx"),
        "tidy": ("**/*.kt",),
        "web": ("web/**/*.{ts,tsx}",),
    }
    library.export(tmp_path / "out")
    assert not any(map(skills_ref.validate, (tmp_path / "out").iterdir()))


@pytest.mark.parametrize("path", ["canon", "canon/descale.md"])
def test_the_references_beside_a_loose_skill_belong_to_it(library, path):
    library.import_from(FIELD / "overnight-references" / path)
    assert names(library) == ["descale"]
    assert "Two tablets" in library.read("descale", "references/doses.md")


@pytest.mark.parametrize("outcome", ["5done/1failed", "aborted", "capped"])
def test_claude_overnights_wave_summaries_are_archived(library, root, outcome):
    for file in (FIELD / "overnight-wave-summary/candidates").iterdir():
        write(
            root / "fp/candidates" / file.name, file.read_text().replace("5done/1failed", outcome)
        )
    assert library.curate().counts == {"archived": 2}


@fewer(6)
@given(st.dictionaries(nouns, st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=4))
def test_a_file_is_executable_after_export_exactly_if_it_was_before_import(scripts):
    with scratch() as folder:
        library = Library(folder / "root", repo=folder, fingerprint="fp")
        skill_file(folder / "in", "weigh")
        for flip in (False, True):
            for name, (has_shebang, runs) in scripts.items():
                path = write(folder / "in/weigh/scripts" / name, "#!/bin/sh\n" * has_shebang + "ls")
                path.chmod(0o755 if runs != flip else 0o644)
            library.import_from(folder / "in")
            library.export(folder / "out")
            for name in scripts:
                before, after = (folder / side / "weigh/scripts" / name for side in ("in", "out"))
                assert after.stat().st_mode == before.stat().st_mode


def manual_skills(folder):
    shutil.copytree(FIELD / "manual-only-skill/skills", folder)
    skill_file(folder, "codex-wipe", f"Wipe and {WIPE}")
    write(folder / "codex-wipe/agents/openai.yaml", "policy:\n  allow_implicit_invocation: false\n")
    return folder


@pytest.mark.parametrize("in_place", [False, True])
def test_a_skill_that_only_a_person_may_call_for_reaches_no_agent(root, repo, tmp_path, in_place):
    folder = manual_skills(tmp_path / "skills")
    run = Run(root, repo=repo, sources=[folder] * in_place)
    if not in_place:
        run.library.import_from(folder)
    found = [hit.name for hit in run.library.search(WIPE)]
    assert len(found) == 2
    with run.task(WIPE, agent="worker") as task:
        search, read = task.tools
        assert (task.briefing.names, search(WIPE)) == ((), "No skill matches.")
        assert all(read(name).startswith("There is no skill") for name in found)


@pytest.mark.parametrize(
    "keys",
    [
        "user-invocable: false\nmodel: haiku\ncontext: fork\nagent: Explore\n",
        "argument-hint: [file]\nwhen_to_use: 'true'\npaths: ['*.{c,h}']\n",
        "hooks:\n  Stop:\n  - {command: 'true', timeout: 30, once: true}\n",
        "model: opus\nmetadata:\n  model: other\n",
    ],
)
def test_export_puts_a_clients_keys_back_with_their_types(library, root, repo, tmp_path, keys):
    source = skill_file(tmp_path / "in", "deploy", more=keys).parent
    wanted = {key: value for key, value in frontmatter(source).items() if key != "metadata"}
    for holder in (library, Library(root, repo=repo, fingerprint="other")):
        holder.import_from(source)
        holder.export(folder := source.parent.with_name(f"{source.parent.name}-out"))
        exported = frontmatter(source := folder / "deploy")
        assert {key: value for key, value in exported.items() if key != "metadata"} == wanted
    assert skills_ref.validate(root / "fp/canon/deploy") == []


def test_the_same_keys_under_metadata_stay_there(library, tmp_path):
    skill_file(tmp_path / "in", "deploy", more="metadata:\n  hooks: a\n  model: b\n")
    library.import_from(tmp_path / "in")
    library.export(tmp_path / "out")
    assert skills_ref.validate(tmp_path / "out/deploy") == []


def test_our_own_exports_keep_their_status_and_a_later_quarantine_arrives(
    library, learn, root, repo, tmp_path
):
    kept, retired = learn(*TSC).name, learn(*SLOW).name
    library.pin(kept)
    other, every = Library(root, repo=repo, fingerprint="b"), ["trial", "trusted", "quarantined"]
    for step in (lambda: None, lambda: library.quarantine(retired)):
        step()
        library.export(tmp_path / "out", statuses=every)
        other.import_from(tmp_path / "out")
        assert [e.status for e in other.entries()] == [e.status for e in library.entries()]
    cautious = Library(root, repo=repo, fingerprint="c")
    cautious.import_from(tmp_path / "out", trial=True)
    assert [e.status for e in cautious.entries()] == ["quarantined", "trial"]
    other.undo()
    assert other.get(retired).status == "trial"


def test_the_sample_of_a_manual_skill_is_exported_as_it_was(library, tmp_path):
    library.import_from(source := FIELD / "manual-only-skill/skills")
    library.export(tmp_path / "out")
    exported = frontmatter(Path(tmp_path, "out/wipe-stock"))
    assert exported.items() >= frontmatter(source / "wipe-stock").items()


@pytest.mark.parametrize("value", ['"true"', "'True'", "yes", "on"])
def test_a_manual_skill_is_known_however_its_flag_is_written(library, tmp_path, value):
    skill_file(tmp_path / "in", "wipe", WIPE, more=f"disable-model-invocation: {value}\n")
    library.import_from(tmp_path / "in")
    library.export(tmp_path / "out")
    assert library.brief(WIPE).names == ()
    assert frontmatter(tmp_path / "out/wipe")["disable-model-invocation"] is True


def test_a_new_mode_or_tag_does_not_make_a_trial_entry_trusted(library, tmp_path):
    skill_file(tmp_path / "in", "weigh")
    library.import_from(tmp_path / "in", trial=True)
    skill_file(tmp_path / "in", "weigh", more="tags: [scales]\n")
    assert library.import_from(tmp_path / "in").counts == {"updated": 1}
    assert library.get("weigh").status == "trial"


def test_an_entry_from_a_folder_that_is_now_skipped_is_named(library):
    library.import_from(FIELD / "archived-skills/skills/.hub/quarantine")
    assert "made free-flour of it" in str(library.import_from(FIELD / "archived-skills/skills"))
