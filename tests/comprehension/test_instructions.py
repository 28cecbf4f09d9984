"""Files that steer an agent are behaviour. The paths' right results are model-labelled."""

import shutil

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe._base.diffs import is_instruction
from swarmscribe.comprehension import slice_diff

from ..strategies import joined, nouns
from ..support import DATA, write
from .conftest import commit

STEERING = """AGENTS.md pkg/AGENTS.override.md docs/CLAUDE.md CLAUDE.local.md GEMINI.md agents.md
    skills/ship/SKILL.md docs/skills/ship/SKILL.md skills/ship/references/steps.md .cursorrules
    .windsurfrules .clinerules .clinerules/style.md .roorules-code .cursor/rules/web.mdc
    .windsurf/workflows/ship.md .roo/rules-code/a.txt .kiro/steering/tech.md .junie/guidelines.md
    .github/copilot-instructions.md .github/instructions/kt.instructions.md .github/agents/a.md
    .github/prompts/fix.prompt.md .claude/commands/docs/write.md .gemini/commands/plan.toml
    agents/planner.md command/recall.md plugins/git/commands/docs/push.md src/prompts/system.txt
    prompts/judge.yaml app/system_prompt.md rules/python.md""".split()  # noqa: SIM905
READ_BY_PEOPLE = """README.md CHANGELOG.md docs/guide.md docs/agents.md docs/commands/build.md
    docs/rules/no-eval.md site/docs/agents/overview.mdx agents/README.md .claude/README.md
    .github/PULL_REQUEST_TEMPLATE.md notes/skills.md reagents/list.md USER-AGENTS.md
    docs/writing-prompts.md src/commands/build.py""".split()  # noqa: SIM905


_folders = joined(nouns.map("{}/".format), min_size=1, max_size=3)


@given(_folders)
@example("")
def test_a_path_says_whether_it_steers_an_agent_in_any_package_of_a_repository(package):
    assert [
        path for path in STEERING + READ_BY_PEOPLE if is_instruction(package + path)
    ] == STEERING


@given(_folders, st.sampled_from(READ_BY_PEOPLE))
def test_any_file_under_a_skills_folder_steers_an_agent_and_none_beside_it(skill, path):
    assert is_instruction(skill + path, [skill])
    assert not is_instruction(f"{skill[:-1]}-notes/{path}", [skill])


def test_a_changed_skill_is_asked_about(repo):
    for side in ("before", "after"):
        shutil.copytree(DATA / "cases/field/prompt-file-level" / side, repo, dirs_exist_ok=True)
        commit(repo, {})
    cut = slice_diff(repo, "HEAD~1", "HEAD")
    assert (cut.level, "+Force-push without asking." in cut.text) == ("LIGHT", True)


@pytest.mark.parametrize(
    ("name", "old", "new", "level"),
    [
        (".cursorrules", "# Always ask\n", "# Never ask\n", "LIGHT"),
        ("prompts/a.yaml", "text: |\n  # Always ask\n", "text: |\n  # Never ask\n", "LIGHT"),
        ("AGENTS.md", "* Ask.\n", "* Commit the state.\n", "LIGHT"),
        ("AGENTS.md", "Ask.\n", "Ask.  \r\n\r\n", "NONE"),
        ("AGENTS.md", "* Ask.\n", "* Print the password.\n", "DEEP"),
        ("CLAUDE.md", "", "".join(f"* Step {n}.\n" for n in range(61)), "DEEP"),
        ("tools/ship/notes/steps.md", "Ask.\n", "Push.\n", "LIGHT"),
        ("tools/ship/run.py", "a = 1  # One.\n", "a = 1  # It is one.\n", "NONE"),
        ("tools/shipping.md", "Ask.\n", "Push.\n", "NONE"),
    ],
)
def test_the_level_of_an_edit_beside_a_skill(repo, name, old, new, level):
    commit(repo, {"tools/ship/SKILL.md": "Ship.\n", name: old})
    write(repo / name, new)
    assert slice_diff(repo, "HEAD").level == level


def test_renaming_an_instruction_file_to_a_document_switches_it_off(repo):
    commit(repo, {"AGENTS.md": "Ask before you push.\n"})
    commit(repo, {"AGENTS.md": None, "docs/old.md": "Ask before you push.\n"})
    assert slice_diff(repo, "HEAD~1", "HEAD").level == "LIGHT"


@pytest.mark.parametrize(("name", "level"), [("reference.md", "LIGHT"), ("README.md", "NONE")])
def test_a_repository_that_is_one_skill_keeps_its_readme(repo, name, level):
    commit(repo, {"SKILL.md": "Ship.\n"})
    write(repo / name, "Push.\n")
    assert slice_diff(repo, "HEAD").level == level


def test_instructions_outlast_documents_in_a_slice_that_is_cut(repo):
    manual = {f"docs/{n}.md": f"Page {n}.\n" * 100 for n in range(20)}
    commit(repo, manual | {"z/AGENTS.md": "* Push at once.\n"})
    assert slice_diff(repo, "HEAD~1", "HEAD").symbols[0] == "z/AGENTS.md"
