"""The morning: `status`, the report, `review`, and the commands that they point to."""

import html
import os
import shlex
import sys
from itertools import takewhile

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import ModelCurator

from ..curation.test_keeping_clean import NPM, PATH, PATH_AGAIN, PNPM, RISKY, bodies
from ..curation.test_tidying import put
from ..strategies import fewer
from ..support import SLOW, TSC, git, work, write
from .commands import sandbox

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


@fewer(10)
@given(st.lists(st.sampled_from(["e0", "e1", "nobody"]), min_size=1, max_size=4))
@example(["e0", "nobody", "e1"])
def test_status_commands_take_several_names_and_go_on_past_a_wrong_one(names):
    known, fails = set(names) - {"nobody"}, "nobody" in names
    with sandbox() as box:
        put(box.root, [TSC, SLOW, PATH])
        assert ("'nobody'" in box.cli("quarantine", *names, exit_code=fails).stderr) == fails
        assert {row["name"] for row in box.json("list", "--status", "quarantined")} == known
        box.cli("restore", *names, exit_code=fails)
        box.cli("fold", *names, "e2", exit_code=fails)
        assert box.cli("list").stdout.count("folded into e2") == len(known)


def test_tidy(cli, root, library):
    put(root, [PATH, PATH_AGAIN])
    assert "folded e1" in cli("tidy", "--dry-run").stdout
    assert "folded e1" in cli("tidy").stdout
    assert cli("tidy").stdout == "nothing to do\n"


@fewer(8)
@given(st.lists(st.sampled_from(["a", "a\n", "r", "s\n", "q", "fnobody\nf\ns"]), max_size=2))
@example(["a", "r"])
@example(["f1\n", "fnobody\nf\ns"])
@example(["s\n", "a\n"])
@example(["q", "a"])
def test_review_takes_one_key_for_each(keys):
    with sandbox() as box:
        for lesson in (("the hook is slow", "Warm its cache."), RISKY, SKIPS):
            box.learn(*lesson)
        assert RISKY[1] in box.cli("review", input="".join(keys)).stdout
        in_use, waiting = bodies(box.library), [entry.body for entry in box.library.awaiting()]
    obeyed = [*takewhile(lambda key: key != "q", keys), "s", "s"]
    for body, key in zip((RISKY[1], SKIPS[1]), obeyed, strict=False):
        assert (body in in_use, body in waiting) == ("a" in key, "s" in key)
    assert "Warm its cache." in in_use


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
