import json
import threading

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import Library, ModelCurator, Scribe, Status, SwarmscribeError, ToolRecipe, dumps
from swarmscribe.curation.curators import MAX_SHOWN_CHARACTERS

from ..strategies import joined
from ..support import SLOW, SPLIT_TOKENS, TOKEN, TSC, cases, scratch, skill, skill_file, write
from .libraries import FEW, new_run, taught

NAME = "tsc-exits-2-after-dist-cleaned"
BODY = "Delete the cache. Rebuild. Check the cache."


def replying(*actions):
    return ModelCurator(lambda prompt: json.dumps(actions))


@pytest.fixture
def correction(learn, scribe):
    """An entry, and a queued candidate that bears on it."""
    learn(TSC[0], BODY)
    scribe.write(skill(trigger=TSC[0], body="The cache is tsconfig.tsbuildinfo now."))


def patch(**fields):
    return {"action": "patch", "candidate": 1, "name": NAME} | fields


@pytest.mark.usefixtures("correction")
def test_the_model_sees_the_candidates_and_the_text_that_a_patch_must_quote(library):
    prompt = prompt_of(library)
    assert "tsconfig.tsbuildinfo now" in prompt
    assert NAME in prompt
    assert BODY in prompt


def test_create_and_reject(scribe, library):
    scribe.write(skill(trigger=TSC[0], body=TSC[1])), scribe.write(skill(body="It went well."))
    create = {"name": "../Stale Cache", "description": f"tsc {TOKEN}", "required_tools": ["bash"]}
    report = library.curate(
        replying(
            {"action": "create", "candidate": 1} | create,
            {"action": "Reject", "candidate": "2", "reason": "vague"},
        )
    )
    assert [(c.action, c.who) for c in report.changes] == [
        *(("promoted", "model curator"), ("rejected", "model curator"))
    ]
    entry = library.get("stale-cache")
    assert (entry.description, entry.body, entry.required_tools) == (
        "tsc [REDACTED]",
        TSC[1],
        ("bash",),
    )


@FEW
@given(
    st.sampled_from(["Delete the", "cache", "Rebuild", "e c", "Check"]),
    joined([r"\1", "\\g<0>", "$&", "it", "é"], " ", min_size=1, max_size=3),
    st.booleans(),
)
@example("Delete the cache", r"Del \1", True)
@example("the cache", "it", True)
@example("Rebuild", f"Use {TOKEN}", False)
def test_a_patch_is_literal_and_redacted_and_puts_a_new_version_on_trial(find, replace, is_pinned):
    action = patch(find=find, replace=replace, replace_all=BODY.count(find) > 1)
    with new_run() as run:
        taught(run, (TSC[0], BODY))
        if is_pinned:
            run.library.pin(NAME)
        taught(run, (TSC[0], "The cache is tsconfig.tsbuildinfo now."), replying(action))
        if is_pinned:
            run.library.approve(NAME)
        entry, pending = run.library.get(NAME), run.scribe.pending()
    assert entry.body == BODY.replace(find, replace.replace(TOKEN, "[REDACTED]"))
    assert (entry.version, entry.status, pending) == (2, Status.TRIAL, [])


@pytest.mark.usefixtures("correction")
@pytest.mark.parametrize(
    ("action", "why"),
    [
        (patch(find="the cache", replace="x"), "matches 2 times"),
        (patch(find="absent", replace="x", replace_all=True), "matches 0 times"),
        (patch(find="Rebuild", replace="x " * 8000), "15,360"),
        (patch(find="", replace="x"), "text to find"),
        (patch(find="a", replace="b", name="../format.json"), "no entry"),
        (patch(find="Rebuild"), "replace"),
        ({"action": "create", "body": "x " * 8000}, "15,360"),
        ({"action": "create", "candidate": 7}, "not offered"),
        ({"action": "delete"}, "not an action"),
    ],
)
def test_a_failed_action_names_its_cause_and_loses_nothing(library, scribe, action, why):
    before = library.entries()
    assert why in str(library.curate(replying(action)))
    assert (library.entries(), len(scribe.pending())) == (before, 1)


@pytest.mark.usefixtures("correction")
def test_a_candidate_may_retire_an_entry_and_replace_it(library, scribe):
    retire = {"action": "quarantine", "name": NAME, "reason": "outdated"}
    library.curate(replying({"action": "create", "name": "new"}, retire))
    assert {e.name: e.status for e in library.entries()} == {"new": "trial", NAME: "quarantined"}
    assert scribe.pending() == []


@pytest.mark.usefixtures("correction")
def test_with_approval_a_patch_waits_too(root, repo):
    library = Library(root, repo=repo, fingerprint="fp", require_approval=True)
    library.curate(replying(patch(find="Rebuild", replace="Wait")))
    assert (library.get(NAME).version, library.awaiting()[0].version) == (1, 2)
    library.approve(NAME)
    assert ("Wait" in library.read(NAME), library.awaiting()) == (True, [])


CREATES = (
    'Sure!\n```json\n{"actions": [{"action": "create", "candidate": 1}, '
    '{"action": "create", "candidate": 2}]'
)


@FEW
@given(st.integers(0, len(CREATES)))
@example(CREATES.index("}") + 18)
def test_the_whole_actions_of_a_reply_that_was_cut_off_are_used(cut):
    with new_run() as run:
        run.scribe.write(skill(trigger=TSC[0])), run.scribe.write(skill(trigger=SLOW[0]))
        run.library.curate(ModelCurator(lambda _: CREATES[:cut]))
        left = [candidate.trigger for candidate in run.scribe.pending()]
        whole = CREATES[:cut].count("}")
        assert (len(run.library.entries()), left) == (whole, [TSC[0], SLOW[0]][whole:])


def test_a_late_reply_is_ignored(scribe, library):
    scribe.write(skill())
    release = threading.Event()

    def slow(prompt):
        release.wait()
        return '{"action": "reject", "reason": "late"}'

    assert "did not reply" in str(library.curate(ModelCurator(slow, timeout=0.01)))
    release.set()
    assert len(scribe.pending()) == 1


@pytest.mark.parametrize("model", [lambda _: None, lambda _: 1 / 0])
def test_a_model_that_fails_loses_nothing(scribe, library, model):
    scribe.write(skill())
    assert library.curate(ModelCurator(model)).counts == {"failed": 1, "skipped": 1}
    assert len(scribe.pending()) == 1


def test_a_candidate_that_another_curator_took_meanwhile_is_not_doubled(scribe, library):
    scribe.write(skill())

    def overtaken(prompt):
        library.curate()
        return '{"action": "create", "name": "again", "body": "Something else."}'

    assert library.curate(ModelCurator(overtaken)).changes == ()
    assert len(library.entries()) == 1


@pytest.mark.parametrize("case", cases("small-model-replies"))
def test_what_a_real_small_model_replied(scribe, library, case):
    """The replies are from HuggingFaceTB/SmolLM2-360M-Instruct, cut at 200 tokens."""
    for trigger, body in [TSC, SLOW, ("I finished the task", "It went well.")][
        : case["candidates"]
    ]:
        scribe.write(skill(trigger=trigger, body=body))
    library.curate(ModelCurator(lambda _: case["reply"]))
    assert [entry.name for entry in library.entries()] == case["entries"]
    assert len(scribe.pending()) == case["left"]


VALUES = st.none() | st.integers(0, 3) | st.text(max_size=5) | st.lists(st.text(max_size=2))
ACTIONS = st.fixed_dictionaries(
    {"action": st.sampled_from(["create", "patch", "quarantine", "reject"])},
    optional=dict.fromkeys(
        ["candidate", "name", "body", "find", "replace", "reason", "tags"], VALUES
    ),
)


@given(st.lists(ACTIONS, max_size=4).map(json.dumps), st.integers(0, 400))
def test_no_reply_loses_a_candidate(reply, cut):
    with scratch() as root:
        scribe, library = Scribe(root, fingerprint="fp"), Library(root, repo=root, fingerprint="fp")
        scribe.write(skill(trigger=TSC[0])), scribe.write(skill(trigger=SLOW[0]))
        library.curate(ModelCurator(lambda _: reply[:cut]))
        decided = [change for change in library.log() if change.action != "quarantined"]
        assert len(list(root.rglob("2*.md"))) == 2
        assert len(scribe.pending()) + len(decided) <= 2


@FEW
@given(st.integers(0, 36))
@example(1)
@example(29)
def test_a_reply_cut_off_after_a_quarantine_keeps_the_entry_and_its_replacement(cut):
    reply = f"[{json.dumps(RETIRE)}" + ', {"action": "create", "candidate": 1}]'[:cut]
    with new_run() as run:
        taught(run, (TSC[0], BODY)), taught(run, TSC, ModelCurator(lambda _: reply))
        assert (run.library.get(NAME).status, len(run.scribe.pending())) == (Status.TRIAL, 1)


def prompt_of(library):
    prompts = []
    library.curate(ModelCurator(lambda prompt: prompts.append(prompt) or ""))
    [prompt] = prompts
    return prompt


@FEW
@given(
    st.builds(
        lambda at, hidden: TOKEN[:at] + hidden + TOKEN[at:],
        st.integers(1, len(TOKEN) - 1),
        st.sampled_from(["\u200b", "\xad", "\x1b[31m"]),
    )
)
@example(TOKEN)
@example(SPLIT_TOKENS[0])
@example(SPLIT_TOKENS[1])
def test_no_credential_is_sent_to_the_model_even_if_hidden_characters_split_it(token):
    recipe = ToolRecipe(proposed_by="a", trigger="when", body="```sh\nmake\n```", tested_with=token)
    with new_run() as run:
        folder = run.settings.repo / "root/fp"
        skill_file(folder / "canon", "mine", f"deploy keys {TOKEN}", f"Deploy with {token}")
        write(
            folder / "candidates/a.md", dumps(skill(trigger=f"deploy {TOKEN}", body=f"{token} now"))
        )
        run.scribe.write(recipe)
        prompt = prompt_of(run.library)
    assert (TOKEN[-8:] in prompt, prompt.count("[REDACTED]")) == (False, 5)
    assert '"tested_with": "[REDACTED]"' in prompt


def test_long_bodies_are_cut_in_the_prompt_and_marked(library, scribe, root):
    for topic in ("apples", "pears", "plums"):
        for number in range(3):
            skill_file(root / "fp/canon", f"{topic}-{number}", topic, f"{topic} " * 9000)
        scribe.write(skill(trigger=topic, body=f"Wash {topic}."))
    prompt = prompt_of(library)
    assert (prompt.count("body_is_cut"), len(prompt) < 1.1 * MAX_SHOWN_CHARACTERS) == (9, True)
    assert all(f"{topic} " * 2000 in prompt for topic in ("apples", "pears", "plums"))


RETIRE = {"action": "quarantine", "candidate": 1, "name": NAME, "reason": "outdated"}
CHANGES = pytest.mark.parametrize("action", [patch(find="Rebuild", replace="Wait"), RETIRE])


@pytest.mark.usefixtures("correction")
@CHANGES
@pytest.mark.parametrize("decision", ["approve", "pin", "undo"])
def test_a_models_change_to_a_trusted_entry_waits_for_a_person(library, scribe, action, decision):
    library.pin(NAME)
    before = library.get(NAME)
    assert library.curate(replying(action), dry_run=True).counts == {"awaiting": 1}
    assert library.curate(replying(action)).counts == {"awaiting": 1}
    assert (library.get(NAME), library.brief(TSC[0]).names, scribe.pending()) == (
        before,
        (NAME,),
        [],
    )
    [waiting] = library.awaiting()
    assert waiting.status == ("quarantined" if action is RETIRE else "trial")
    library.undo() if decision == "undo" else getattr(library, decision)(NAME)
    after = library.get(NAME)
    assert library.awaiting() == []
    if decision == "approve":
        assert (after.status, after.body) == (waiting.status, waiting.body)
        library.undo()
        assert (library.get(NAME), library.awaiting()) == (before, [waiting])
    else:
        assert after == before


@pytest.mark.usefixtures("correction")
@CHANGES
def test_a_change_is_not_approved_over_an_entry_that_has_changed_since(library, root, action):
    library.pin(NAME)
    library.curate(replying(action))
    skill_file(root / "fp/canon", NAME, TSC[0], "My own words. Rebuild.")
    with pytest.raises(SwarmscribeError, match="has changed since"):
        library.approve(NAME)
    assert library.read(NAME) == "My own words. Rebuild."


@pytest.mark.usefixtures("correction")
@CHANGES
@pytest.mark.parametrize("second", [patch(find="Check", replace="See"), RETIRE])
def test_a_second_request_adds_to_the_first_and_never_replaces_it(library, scribe, action, second):
    library.pin(NAME)
    library.curate(replying(action))
    scribe.write(skill(trigger=TSC[0], body="It has moved again."))
    library.curate(replying(second))
    [waiting] = library.awaiting()
    assert (waiting.status == "quarantined", "Wait" in waiting.body) == (
        action is RETIRE,
        action is not RETIRE,
    )
    assert len(scribe.pending()) == (action["action"] != second["action"])
    assert library.get(NAME).status == "trusted"


@pytest.fixture
def waiting_patch(correction, library):
    library.pin(NAME)
    library.curate(replying(patch(find="Rebuild", replace="Wait")))


@pytest.mark.usefixtures("waiting_patch")
def test_approval_keeps_what_the_entry_has_gained_beside_its_text(library, root):
    path = root / "fp/canon" / NAME / "SKILL.md"
    path.write_text(path.read_text().replace('tags: ""', 'tags: "mine"'))
    library.approve(NAME)
    entry = library.get(NAME)
    assert (entry.tags, "Wait" in entry.body, entry.version) == (("mine",), True, 2)


@pytest.mark.usefixtures("waiting_patch")
def test_a_quarantine_takes_a_waiting_patch_away_too(library):
    library.quarantine(NAME)
    assert (library.awaiting(), "Wait" in library.get(NAME).body) == ([], False)


@pytest.mark.usefixtures("waiting_patch")
def test_the_model_is_shown_the_version_that_a_further_patch_would_change(library, scribe):
    scribe.write(skill(trigger=TSC[0], body="It has moved again."))
    assert "Delete the cache. Wait." in prompt_of(library)
