"""Handoffs and pull request bodies in the shapes that Legion writes and reads."""

import json
import shutil
from datetime import datetime

import attrs
import pytest
from click.testing import CliRunner
from hypothesis import example, given, strategies as st

from swarmscribe.cli.main import cli
from swarmscribe.merge import Proof, check_handoff, read_handoff, read_verification, write_handoff

from ..strategies import fewer, nouns
from ..support import DATA, git, write
from .conftest import SETTINGS, proof

FIELD = DATA / "cases/field"
BODY = (FIELD / "legion-body/body.md").read_text(encoding="utf-8")
IMPLEMENT = json.loads((FIELD / "handoff-without-link/.legion/SHOP-7/implement.json").read_bytes())
ISSUES = ["SHOP-7", "SHOP-8", "SHOP-71"]
URL = "https://ci.example.com/runs/1?a=(b)"


def merge(repo, *arguments, exit_code=0):
    result = CliRunner().invoke(cli, ["merge", *arguments, "--repo", str(repo)])
    assert result.exit_code == exit_code, result.output
    return result.output


def hand_over(repo, issue, **fields):
    return write(repo / f".legion/{issue}/implement.json", json.dumps(IMPLEMENT | fields))


@pytest.mark.parametrize("phase", ["implement", "test"])
@pytest.mark.parametrize("in_git", [True, False])
def test_legions_handoffs_are_found_and_accepted(repo, tmp_path, phase, in_git):
    folder = repo if in_git else tmp_path / "copy"
    shutil.copytree(FIELD / "handoff-without-link", folder, dirs_exist_ok=True)
    said = merge(folder, "handoff", phase)
    assert (f"{phase}.json is complete" in said, "lacks a1b2c3d" in said) == (True, True)


def test_a_proof_of_legions_is_refused_once_the_code_has_changed(world):
    hand_over(world.work, "SHOP-7", proof=[IMPLEMENT["proof"][0] | {"headSha": world.commit({})}])
    assert merge(world.work, "handoff", "implement") == "implement.json is complete.\n"
    world.commit({"shop.sh": "exit"})
    assert "code has changed" in merge(world.work, "handoff", "implement", exit_code=1)


def test_the_user_chooses_among_issues_if_the_branch_does_not(repo):
    for issue in ("SHOP-7", "SHOP-71"):
        hand_over(repo, issue)
    said = merge(repo, "handoff", "implement", exit_code=1)
    assert ("SHOP-7, SHOP-71" in said, "--handoff-folder" in said) == (True, True)
    assert "complete" in merge(repo, "handoff", "implement", "--handoff-folder", ".legion/SHOP-7")


@fewer(10)
@given(st.sets(st.sampled_from(ISSUES), min_size=1), st.sampled_from(ISSUES))
@example({"SHOP-7"}, "SHOP-8")
@example({"SHOP-7", "SHOP-71"}, "SHOP-71")
def test_only_the_handoff_of_the_branchs_own_issue_is_read_or_replaced(repo, issues, own):
    shutil.rmtree(repo / ".legion", ignore_errors=True)
    paths = {issue: hand_over(repo, issue, mine=issue) for issue in issues}
    git(repo, "checkout", "--quiet", "-B", f"legion/{own.lower()}-voids")
    if own in issues:
        assert read_handoff(repo, "implement")["mine"] == own
    else:
        with pytest.raises(LookupError):
            read_handoff(repo, "implement")
    written = write_handoff(repo, "implement", {"proof": [proof().as_json()]})
    assert written == paths.get(own, repo / ".legion/implement.json")


def test_what_we_write_has_legions_keys_and_lies_beside_its_predecessor(repo):
    folder = hand_over(repo, "SHOP-7").parent
    run = ("prove", "--surface", "local stack", "--negative", "false", "--link", URL)
    run += ("--verified-by", "running it again")
    merge(repo, *run, "--command", "true")
    merge(repo, *run, "--command", "echo", "--criterion", "A void returns the money")
    written = json.loads((folder / "test.json").read_bytes())
    assert (written["schemaVersion"], written["phase"]) == (1, "test")
    assert datetime.fromisoformat(written["completed"]).tzinfo is not None
    criteria = [item["criterion"] for item in written["proof"]]
    assert criteria == ["`true` works on local stack", "A void returns the money"]


def test_a_handoff_without_legions_keys_is_still_read_first(repo):
    old = {"learningsInjected": [], "proof": [proof().as_json()]}
    write(repo / ".legion/implement.json", json.dumps(old))
    hand_over(repo, "SHOP-7")
    assert (read_handoff(repo, "implement"), check_handoff("implement", old)) == (old, ())


@pytest.mark.parametrize(
    ("old", "new", "unmet"),
    [
        ("", "", []),
        ("\n", "\r\n", []),
        ("0 applied", "applied → new head a1b2c3d", []),
        ("the reviewed head", "the final head", []),
        ("Fast-follow:** none", 'Fast-follow:** "none".', []),
        ("no findings", "2 findings", [("thermo", "implementer")]),
        ("reviewed head a1b2c3d", "reviewed head 0000000", [("thermo", "implementer")]),
        ("deep pair", "quick look", [("thermo", "implementer")]),
        (" Log: https://ci.example.com/1", "", [("proof", "implementer")]),
    ],
)
def test_legions_body_is_judged_by_what_it_says(approved, old, new, unmet):
    body = BODY.replace(old, new).replace("a1b2c3d", approved.github.sha()[:7])
    approved.github.fields["body"] = body
    assert approved.unmet(settings=attrs.evolve(SETTINGS, review_passes=["deep"])) == unmet


def test_legions_note_of_a_forward_merge_is_a_recheck(approved):
    old = approved.github.sha()
    approved.rebase("merge")
    note = f"re-check {old} → {approved.github.sha()}: fingerprint unchanged, bare gates only"
    body = BODY.replace("a1b2c3d", old).replace("again.\n", f"again.\n`forward-merge {note}`\n")
    approved.github.fields["body"] = body
    assert approved.unmet() == [("approval", "reviewer")]


def read(text):
    body = f"## Verification\n**E2E (implementer):** {text}"
    return Proof.from_line(read_verification(body)["E2E (implementer)"])


RAN = "staging — ran `till void 7`, observed a refund, at head a1b2c3d."
CONTROL = "Negative control: sale 999 → refused."


LAYOUTS = [
    "{ran} {link}.\n{control}",
    "{ran} See {link}\n- {control}",
    "{ran}\n{link}\n{control}",
    "{ran}\n{control}\nLog: ({link})",
    "{ran} {link} {control}",
    "{ran} {link}\n\n**Negative control:** sale 999\n→ refused.",
    RAN.replace("a refund", "a refund ({link})") + "\n{control}",
    RAN.replace("`till void 7`", "[run 1]({url})") + "\n{control}",
    RAN.replace(" `", "\n`").replace(" at", "\nat") + " {link}\n{control}",
]


_urls = st.builds("https://{}.example/{}".format, nouns, st.sampled_from(["", "1#L2", "?a=(b)"]))


@fewer(6)
@given(st.sampled_from(["{}", "<{}>", "[The run]({})"]), _urls)
@example("{}", URL)
@example("<{}>", URL)
@example("[The run]({})", URL)
def test_a_link_may_be_anywhere_and_a_line_may_be_wrapped(form, url):
    for layout in LAYOUTS:
        made = read(layout.format(ran=RAN, link=form.format(url), url=url, control=CONTROL))
        assert (made.link, made.head) == (url, "a1b2c3d"), layout
        assert made.negative_control == "sale 999 → refused."


def test_an_address_that_a_command_calls_is_no_link():
    with pytest.raises(ValueError, match="no link"):
        read(f"{RAN.replace('till', f'curl {URL}')}\nNegative control: `curl {URL}` → 404")


def test_a_programs_own_values_for_legions_keys_are_kept(repo):
    hand_over(repo, "SHOP-7", schemaVersion=2)
    write_handoff(repo, "implement", {"phase": "mine"})
    written = read_handoff(repo, "implement")
    assert (written["schemaVersion"], written["phase"]) == (2, "mine")


@pytest.mark.parametrize("form", ["{}", "<{}>", "[the job]({})"])
def test_a_link_may_stand_in_place_of_the_command(form):
    link = "https://ci.example.com/1"
    assert read(RAN.replace("`till void 7`", form.format(link)) + f"\n{CONTROL}").link == link
