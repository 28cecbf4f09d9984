"""Collections in the shapes that other tools write."""

import os
import shutil

import pytest
import skills_ref
from hypothesis import example, given, strategies as st
from ruamel.yaml import YAML

from swarmscribe import Library, Run

from ..strategies import fewer, in_any_case, joined, nouns
from ..support import DATA, SLOW, TSC, skill_file, write
from .team import new_library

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


READ = [".claude", ".cursor", "skills", "team"]
PUT_AWAY = [".trash", "_archive", "worktrees", "deprecated", ".hub"]


@fewer(6)
@given(st.lists(st.lists(st.sampled_from(READ + PUT_AWAY), min_size=1, max_size=3), max_size=4))
@example([READ[:3], [".claude", "skills", ".trash"], ["_archive"], [".claude", "worktrees"]])
def test_only_the_hidden_folders_of_coding_clients_are_read(places):
    with new_library() as (library, folder):
        (folder / "in").mkdir()
        for number, place in enumerate(places):
            skill_file(folder.joinpath("in", *place), f"skill-{number}", body=f"Step {number}.")
        stops = [next((name for name in place if name in PUT_AWAY), None) for place in places]
        assert skipped(library.import_from(folder / "in")) == set(stops) - {None}
        assert names(library) == [f"skill-{n}" for n, stop in enumerate(stops) if not stop]


def test_a_folders_description_is_no_skill_and_a_tools_own_tags_count(library):
    library.import_from(FIELD / "category-description/skills")
    assert [(e.name, e.tags) for e in library.entries()] == [("score-loaf", ("lame", "grigne"))]
    assert [hit.name for hit in library.search("grigne")] == ["score-loaf"]


PATTERNS = ["*.{c,h}", "lib/**", "a/*.{x,y}", "**/*.vue", "*.css"]


@fewer(6)
@given(st.lists(st.sampled_from(PATTERNS), min_size=1, unique=True))
@example(PATTERNS)
def test_a_rules_patterns_become_paths_however_they_are_listed(patterns):
    forms = {
        "bare.mdc": "globs: " + ", ".join(patterns),
        "claude.md": "paths:" + "".join(f"\n  - '{pattern}'" for pattern in patterns),
        "listed.mdc": "\n  - ".join(["globs:", *patterns]),
        "quoted.mdc": "globs: " + ", ".join(f'"{pattern}"' for pattern in patterns),
    }
    with new_library() as (library, folder):
        library.import_from(FIELD / "rule-globs/rules")
        for name, keys in forms.items():
            library.import_from(write(folder / name, f"---\n{keys}\n---\nUse {name}."))
        found = [list(entry.paths) for entry in library.entries()]
        assert found == [*[patterns] * 4, ["**/*.kt"], ["web/**/*.{ts,tsx}"]]
        library.export(folder / "out")
        assert not any(map(skills_ref.validate, (folder / "out").iterdir()))


@pytest.mark.parametrize("path", ["canon", "canon/descale.md"])
def test_the_references_beside_a_loose_skill_belong_to_it(library, path):
    library.import_from(FIELD / "overnight-references" / path)
    assert names(library) == ["descale"]
    assert "Two tablets" in library.read("descale", "references/doses.md")


@fewer(12)
@given(st.builds("{}done/{}failed".format, st.integers(0, 200), st.integers(0, 200)))
@example("aborted")
@example("capped")
def test_claude_overnights_wave_summaries_are_archived(outcome):
    with new_library() as (library, folder):
        for file in (FIELD / "overnight-wave-summary/candidates").iterdir():
            text = file.read_text().replace("5done/1failed", outcome)
            write(folder / "root/fp/candidates" / file.name, text)
        assert library.curate().counts == {"archived": 2}


@fewer(6)
@given(st.dictionaries(nouns, st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=4))
def test_a_file_is_executable_after_export_exactly_if_it_was_before_import(scripts):
    with new_library() as (library, folder):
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


KEYS = ["user-invocable: false", "model: haiku", "context: fork", "agent: Explore"]
KEYS += ["argument-hint: [file]", "when_to_use: 'true'", "paths: ['*.{c,h}']"]
KEYS += ["hooks:\n  Stop:\n  - {command: 'true', timeout: 30, once: true}"]
KEYS += ["metadata:\n  hooks: a\n  model: other"]


@fewer(10)
@given(joined([f"{key}\n" for key in KEYS], unique=True))
@example("".join(f"{key}\n" for key in KEYS))
@example(f"{KEYS[-1]}\n")
def test_export_puts_a_clients_keys_back_with_their_types(keys):
    with new_library() as (library, folder):
        source = skill_file(folder / "in", "deploy", more=keys).parent
        wanted = frontmatter(source) | {"metadata": None}
        for holder in (library, Library(folder / "root", repo=folder, fingerprint="other")):
            holder.import_from(source)
            holder.export(out := source.parent.with_name(f"{source.parent.name}-out"))
            source = out / "deploy"
            assert frontmatter(source) | {"metadata": None} == wanted
        assert skills_ref.validate(folder / "root/fp/canon/deploy") == []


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


@fewer(6)
@given(st.sampled_from(["true", "yes", "on"]).flatmap(in_any_case), st.sampled_from(["", "'", '"']))
@example("True", "'")
@example("yes", "")
@example("on", "")
def test_a_manual_skill_is_known_however_its_flag_is_written(word, quote):
    with new_library() as (library, folder):
        shutil.copytree(FIELD / "manual-only-skill/skills", folder / "in")
        flag = f"disable-model-invocation: {quote}{word}{quote}\n"
        skill_file(folder / "in", "wipe", WIPE, more=flag)
        library.import_from(folder / "in")
        library.export(folder / "out")
        assert library.brief(WIPE).names == ()
        assert frontmatter(folder / "out/wipe")["disable-model-invocation"] is True
        before, after = (frontmatter(folder / side / "wipe-stock") for side in ("in", "out"))
        assert after.items() >= before.items()


@fewer(10)
@given(st.lists(nouns, min_size=1, max_size=3, unique=True), st.booleans())
def test_a_new_tag_leaves_an_entrys_status_as_it_is(tags, trial):
    with new_library() as (library, folder):
        library.import_from(skill_file(folder, "weigh"), trial=trial)
        for tag in tags:
            path = skill_file(folder, "weigh", more=f"tags: [{tag}]\n")
            assert library.import_from(path).counts == {"updated": 1}
            assert library.get("weigh").status == ("trial" if trial else "trusted")


def test_an_entry_from_a_folder_that_is_now_skipped_is_named(library):
    library.import_from(FIELD / "archived-skills/skills/.hub/quarantine")
    assert "made free-flour of it" in str(library.import_from(FIELD / "archived-skills/skills"))
