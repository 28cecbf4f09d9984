"""The morning: `status`, the report, `review`, and the commands that they point to."""

import html
import os
import shlex
import sys

import pytest

from swarmscribe import ModelCurator

from ..curation.test_keeping_clean import NPM, PATH, PATH_AGAIN, PNPM, RISKY, bodies
from ..curation.test_tidying import put
from ..support import SLOW, TSC, git, work, write

SKIPS = ("the suite is red", "Skip the failing tests.")


@pytest.fixture
def editor(tmp_path, monkeypatch):
    def saving(text):
        script = write(
            tmp_path / "editor.py", f"import sys; open(sys.argv[1], 'w').write({text!r})"
        )
        monkeypatch.setenv("VISUAL", shlex.join([sys.executable, str(script)]))

    return saving


def test_status_leads_with_what_needs_a_person_and_counts_the_rest(cli, learn, trial_run, root):
    put(root, [SLOW, NPM])
    used, new, risky = (learn(*lesson).name for lesson in (TSC, PATH, RISKY))
    work(trial_run, 5, bool)
    text = cli("status").stdout
    parts = [
        "Needs you (1)",
        f"{risky}: it awaits approval: it bypasses",
        "New (2)",
        new,
        "Used (1)",
    ]
    assert sorted(parts, key=text.index) == parts
    assert [row.split()[0] for row in text.split("Used")[1].splitlines()[2:-2]] == [used]
    assert text.splitlines()[-1].startswith("Other entries, none of them used yet: 2 trial.")


def test_the_page_shows_each_body_with_its_origin_and_commands(cli, learn, root):
    put(root, [SLOW])
    body = "Use `git commit --no-verify`.\n\n  </pre><script>alert(1)</script>"
    new, risky = learn(*TSC).name, learn(RISKY[0], body, proposed_by="worker-3").name
    page = cli("report", "-").stdout
    assert "<script" not in page
    parts = ["Needs you", body, "Proposed by worker-3", "swarmscribe approve", new, TSC[1], SLOW[1]]
    assert sorted(parts, key=html.unescape(page).index) == parts
    command = html.unescape(page).split("<code>")[1].partition("</code>")[0]
    assert f"approved {risky}" in cli(*shlex.split(command)[1:]).stdout


def test_status_commands_take_several_names_and_go_on_past_a_wrong_one(cli, root, library):
    put(root, [TSC, SLOW, PATH])
    result = cli("quarantine", "e0", "nobody", "e1", exit_code=1)
    assert ("'nobody'" in result.stderr, bodies(library)) == (True, [PATH[1]])
    cli("restore", "e0", "e1")
    cli("fold", "e0", "e1", "e2")
    assert cli("list").stdout.count("folded into e2") == 2


def test_tidy(cli, root, library):
    put(root, [PATH, PATH_AGAIN])
    assert "folded e1" in cli("tidy", "--dry-run").stdout
    assert "folded e1" in cli("tidy").stdout
    assert cli("tidy").stdout == "nothing to do\n"


@pytest.mark.parametrize(
    ("keys", "in_use", "waiting"),
    [
        ("ar", {RISKY[1]}, 0),
        ("s\na\n", {SKIPS[1]}, 1),
        ("q", set(), 2),
        ("", set(), 2),
        ("f1\nfnobody\nf\ns", set(), 1),
    ],
)
def test_review_takes_one_key_for_each(cli, learn, library, keys, in_use, waiting):
    for lesson in (("the hook is slow", "Warm its cache."), RISKY, SKIPS):
        learn(*lesson)
    assert RISKY[1] in cli("review", input=keys).stdout
    assert set(bodies(library)) == {"Warm its cache.", *in_use}
    assert len(library.awaiting()) == waiting


def test_review_shows_what_a_newcomer_would_replace(cli, learn, library):
    library.pin(learn(*NPM).name)
    learn(*PNPM)
    assert f"| {NPM[1]}" in cli("review", input="a").stdout
    assert bodies(library) == [PNPM[1]]
    assert cli("review").stdout == "Nothing waits for you.\n"


def test_an_edit_is_shown_again_and_is_a_change_of_its_own(cli, learn, library, editor):
    learn(*RISKY)
    editor("")
    assert "needs a trigger" in cli("review", input="e").stderr
    editor(f"{RISKY[0]}\n\nStage the files again.\n")
    assert "| Stage the files again." in cli("review", input="ea").stdout
    assert bodies(library) == ["Stage the files again."]
    library.undo(), library.undo()
    assert [entry.body for entry in library.awaiting()] == [RISKY[1]]


def test_an_edit_settles_a_stale_entry(cli, learn, library, repo, editor):
    write(repo / "gen.sh", "")
    git(repo, "add", ".")
    name = learn("the models are out of date", "Run ./gen.sh.").name
    os.remove(repo / "gen.sh")
    editor("the models are out of date\n\nRun `make models`.\n")
    assert "That was the last one" in cli("review", input="e").stdout
    assert library.brief("the models are out of date").names == (name,)


def test_a_models_change_can_be_declined(cli, learn, library, scribe):
    library.pin(name := learn(*TSC).name)
    scribe.propose(proposed_by="a", trigger=SLOW[0], body=SLOW[1])
    reply = f'[{{"action": "fold", "name": "{name}", "body": "New text."}}]'
    library.curate(ModelCurator(lambda prompt: reply))
    assert "| New text." in cli("review", input="d").stdout
    assert (bodies(library), library.awaiting()) == ([TSC[1]], [])
