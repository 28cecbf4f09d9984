from pathlib import Path

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import Library

from ..strategies import fewer
from ..support import skill_file, write


@pytest.fixture
def opened(root, repo, tmp_path):
    skill_file(Path.home() / ".claude/skills", "deploy", "Deploy the shop")
    write(Path.home() / ".claude/skills/deploy/references/hosts.md", "Two hosts.")
    write(repo / ".opencode/agent/deployer.md", "An agent to deploy the shop.")
    skill_file(tmp_path / "team", "rollout", "Deploy slowly")
    return lambda *sources: Library(root, repo=repo, fingerprint="fp", sources=sources)


@fewer(5)
@given(
    st.sets(st.sampled_from(["claude-code", "opencode", "codex", "local"])),
    st.sampled_from([None, "skill", "agent"]),
)
@example(set(), None)
@example({"claude-code", "opencode", "codex", "local"}, "agent")
def test_skills_are_found_briefed_and_read_in_place_if_their_source_is_on(
    opened, tmp_path, on, kind
):
    library = opened(*(tmp_path / "team" if source == "local" else source for source in sorted(on)))
    for id in (
        deploy := "claude-code:skill:~/.claude/skills/deploy/SKILL.md",
        "opencode:agent:.opencode/agent/deployer.md",
        f"local:skill:{tmp_path}/team/rollout/SKILL.md",
    ):
        source, own_kind, _ = id.split(":", 2)
        found = [hit.name for hit in library.search("deploy", source=source, kind=kind)]
        assert found == [id] * (source in on and kind in (None, own_kind))
    assert len(library.search("deploy")) == len(on - {"codex"})
    assert (deploy in library.brief("Deploy the shop").names) == ("claude-code" in on)
    if "claude-code" in on:
        assert (library.read(deploy), library.read(deploy, "hosts.md")) == ("Do it.", "Two hosts.")
    else:
        with pytest.raises(LookupError):
            library.read(deploy)


def test_our_own_export_does_not_bring_a_quarantined_entry_back(opened, library, repo, tmp_path):
    library.import_from(tmp_path / "team")
    library.export(repo / ".agents/skills")
    library.quarantine("rollout")
    assert opened("agents").search("deploy") == []


def test_an_unknown_source_is_refused(opened):
    with pytest.raises(ValueError, match="claude-code"):
        opened("claude")
