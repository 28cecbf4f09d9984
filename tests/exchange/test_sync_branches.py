"""Sync and git: conflicts, deletions, and branches that are behind."""

import shutil

import pytest

from swarmscribe import Library

from ..support import SLOW, TSC, files_under, write
from .team import FOLDER, NAME, add_line, claim


def both_edit(ana, ben):
    add_line(ana.stored(NAME), "Mind the beaver.")
    add_line(ben.stored(NAME), "Mind the otter.")
    ana.publish()


@pytest.mark.parametrize(("approves", "kept"), [(True, "beaver"), (False, "otter")])
def test_two_edits_are_both_kept_and_named_until_a_person_chooses(ana, ben, approves, kept):
    both_edit(ana, ben)
    assert ben.receive() == ben.sync() == {NAME: "conflict"}
    assert "otter" in ben.library.read(NAME)
    assert "beaver" in ben.library.awaiting()[0].body
    assert "beaver" in ben.shared(NAME).read_text()
    ben.library.approve(NAME) if approves else ben.library.undo()
    assert "conflict" not in ben.publish().values()
    ana.receive()
    assert ana.view() == ben.view()
    assert kept in ana.library.read(NAME)


def test_conflict_markers_are_named_and_left_even_once_committed(ana, ben):
    both_edit(ana, ben)
    ben.sync()
    ben.commit()
    assert not ben.pull()
    before = files_under(ben.folder), ben.view()
    for _ in range(2):
        assert (ben.sync(), (files_under(ben.folder), ben.view())) == ({NAME: "conflict"}, before)
        ben.commit()
    lines = ben.shared(NAME).read_text().splitlines(keepends=True)
    write(ben.shared(NAME), "".join(line for line in lines if line[0] not in "<=>"))
    assert ben.publish() == ana.receive() == {NAME: "updated"}
    assert ana.library.read(NAME).endswith("Mind the otter.\nMind the beaver.")


def test_a_lesson_may_quote_conflict_markers(ana, ben):
    body = (
        "Search for these:\n\n```\n<<<<<<< HEAD\n=======\n>>>>>>> main\n```\n\nThen run `git add`."
    )
    name = ana.learn("a merge leaves markers in a file", body)
    ana.publish()
    assert (ben.receive(), ben.library.read(name)) == ({name: "imported"}, body)


def test_a_retirement_beside_an_edit_takes_effect_and_keeps_the_edit(ana, ben):
    ana.library.quarantine(NAME)
    add_line(ben.stored(NAME), "Mind the otter.")
    ana.publish()
    assert ben.pull()
    assert "conflict" in ben.library.sync(FOLDER).counts
    ben.publish()
    ana.receive()
    assert ana.view() == ben.view() == {NAME: ("quarantined", f"{TSC[1]}\nMind the otter.")}


def test_a_second_retirement_is_not_taken_for_the_first(ana, ben):
    for verb in ("quarantine", "restore"):
        getattr(ana.library, verb)(NAME)
        ana.publish()
        ben.receive()
    ben.library.quarantine(NAME)
    ben.sync()
    ben.git("stash")
    add_line(ana.stored(NAME), "Mind the beaver.")
    ana.publish()
    ben.receive()
    assert ben.view()[NAME][0] == "quarantined"


def test_a_pin_does_not_pass_to_a_text_that_was_edited_meanwhile(ana, ben):
    ana.library.pin(NAME)
    add_line(ben.stored(NAME), "Mind the otter.")
    ana.publish()
    ben.receive()
    ben.publish()
    ana.receive()
    assert ana.view() == ben.view() == {NAME: ("trial", f"{TSC[1]}\nMind the otter.")}


def test_two_lessons_with_one_name_conflict_even_if_the_first_file_was_discarded(ana, join):
    cat = join("cat")
    name = cat.learn(*SLOW)
    cat.sync()
    ana.learn(SLOW[0], "Pass `--reuse-db` to pytest.")
    ana.publish()
    cat.git("clean", "-fd")
    assert cat.receive() == {name: "conflict"}


@pytest.mark.parametrize("options", [["--no-rebase"], ["--rebase"]])
def test_a_committed_deletion_quarantines_and_an_uncommitted_one_does_not(ana, ben, options):
    other = ana.learn(*SLOW)
    ana.publish()
    ben.receive()
    shutil.rmtree(ana.folder / NAME)
    assert (ana.sync(), ana.view()[NAME][0]) == ({NAME: "skipped"}, "trial")
    ana.commit()
    assert ana.publish() == {NAME: "quarantined"}
    write(ben.clone / "own.txt", "Work.")
    ben.commit()
    ben.sync()
    assert ben.pull(*options)
    assert (ben.sync(), ben.view()[other][0]) == ({NAME: "quarantined"}, "trial")
    ben.library.restore(NAME)
    assert (ben.publish(), ana.receive()) == ({NAME: "exported"}, {NAME: "restored"})


def test_a_deletion_from_before_the_first_sync_retires_nothing(ana, join):
    ana.git("rm", "-r", FOLDER)
    ana.commit()
    ana.push()
    cat = join("cat")
    cat.learn(*TSC)
    assert cat.sync() == {NAME: "exported"}


def test_no_older_commit_or_other_branch_retires_or_reverts_anything(ana, ben):
    for step in (
        lambda: ana.library.quarantine(NAME),
        lambda: ana.library.restore(NAME),
        lambda: add_line(ana.stored(NAME), "Mind the beaver."),
        lambda: ana.library.pin(ana.learn(*SLOW)),
    ):
        step()
        ana.publish()
    ben.receive()
    commits = ana.git("rev-list", "--reverse", "HEAD").split()
    for person in (ana, ben):
        before = person.library.log()
        for commit in [*commits, *commits[::-1]]:
            person.git("checkout", "--force", "-B", "other", commit)
            person.git("clean", "-fd")
            write(person.clone / "own.txt", commit)
            person.commit()
            person.sync()
        person.git("checkout", "--force", "-B", "bare", commits[-2])
        person.git("clean", "-fd")
        person.git("rm", "-r", FOLDER)
        person.commit()
        person.sync()
        assert person.library.log() == before


def test_a_change_that_waits_survives_a_visit_to_an_older_branch(ana, join):
    cat = join("cat", require_approval=True)
    cat.sync()
    cat.library.approve(NAME)
    add_line(ana.stored(NAME), "Mind the beaver.")
    ana.publish()
    cat.receive()
    for revision in ("HEAD^", "main"):
        cat.git("checkout", revision)
        assert cat.sync() == {}
    cat.library.approve(NAME)
    assert (cat.sync(), cat.view()) == ({}, ana.view())


def test_a_second_work_tree_with_an_older_uncommitted_file_reverts_nothing(ana, tmp_path):
    ana.git("worktree", "add", tree := tmp_path / "tree")
    there = Library(ana.root, repo=tree, fingerprint="fp")
    ana.library.quarantine(NAME)
    there.sync(FOLDER)
    ana.library.restore(NAME)
    ana.sync()
    assert (there.sync(FOLDER).counts, ana.view()[NAME][0]) == ({"exported": 1}, "trial")


@pytest.mark.parametrize("verdict", ["edited", "quarantined"])
def test_a_reviewers_change_arrives_through_a_squash_merge(ana, verdict):
    ana.git("switch", "-c", "night")
    name = ana.learn(*SLOW)
    ana.sync()
    ana.commit()
    path = ana.shared(name)
    add_line(path, "Stop it afterwards.") if verdict == "edited" else claim(path, verdict)
    ana.commit()
    ana.git("switch", "main")
    ana.git("merge", "--squash", "night")
    ana.commit()
    assert ana.sync() == {name: verdict.replace("edited", "updated")}


def test_a_users_git_settings_do_not_matter(ana, ben):
    for key, value in {
        "log.follow": "true",
        "diff.relative": "true",
        "core.autocrlf": "true",
    }.items():
        ben.git("config", key, value)
    add_line(ana.stored(NAME), "Mind the beaver.")
    ana.publish()
    assert (ben.receive(), ben.view()) == ({NAME: "updated"}, ana.view())


def test_a_repository_without_a_commit_and_a_folder_with_an_odd_name(library, learn, repo):
    shutil.rmtree(repo / ".git/refs/heads")
    (repo / ".git/refs/heads").mkdir()
    learn(*TSC)
    assert library.sync(":é [x]*").counts == {"exported": 1}
    claim(repo / ":é [x]*" / NAME / "SKILL.md", "quarantined")
    assert library.sync(":é [x]*").counts == {"quarantined": 1}


@pytest.mark.parametrize(("verb", "status"), [("pin", "trial"), ("quarantine", "quarantined")])
def test_git_merges_a_status_with_an_edit_and_the_new_text_gains_no_trust(ana, ben, verb, status):
    getattr(ana.library, verb)(NAME)
    ana.publish()
    add_line(ben.stored(NAME), "Mind the otter.")
    ben.publish()
    ben.sync()
    ana.receive()
    assert ana.view() == ben.view() == {NAME: (status, f"{TSC[1]}\nMind the otter.")}


@pytest.mark.parametrize("is_discarded", [False, True])
@pytest.mark.parametrize("change", ["text", "status"])
def test_an_edit_by_hand_counts_from_the_version_that_it_was_made_on(ana, change, is_discarded):
    if change == "text":
        add_line(ana.stored(NAME), "Mind the beaver.")
    else:
        ana.library.quarantine(NAME)
    ana.sync()
    if is_discarded:
        ana.git("stash")
    add_line(ana.shared(NAME), "Mind the otter.")
    assert ("conflict" in ana.library.sync(FOLDER).counts) == is_discarded
    status, body = ana.view()[NAME]
    assert ("beaver" in body) if change == "text" else (status == "quarantined")


def test_a_restore_arrives_after_the_retired_folder_was_tidied_away(ana, ben):
    ana.library.quarantine(NAME)
    ana.publish()
    ben.receive()
    ben.git("rm", "-r", FOLDER)
    ben.commit()
    ben.publish()
    ana.receive()
    ana.library.restore(NAME)
    ana.publish()
    assert ben.receive() == {NAME: "restored"}


def test_two_retired_texts_both_survive_a_visit_to_an_older_commit(ana, ben):
    add_line(ana.stored(NAME), "Mind the beaver.")
    add_line(ben.stored(NAME), "Mind the otter.")
    ana.library.quarantine(NAME)
    ana.publish()
    ben.receive()
    for revision in ("HEAD^", "main"):
        ben.git("checkout", "--force", revision)
        ben.sync()
    assert "beaver" in ben.shared(NAME).read_text()
    assert "otter" in ben.view()[NAME][1]


def test_a_conflict_after_a_deletion_is_named_the_same_at_each_sync(ana, ben):
    add_line(ben.stored(NAME), "Mind the otter.")
    ben.git("rm", "-r", FOLDER)
    ben.commit()
    ben.sync()
    add_line(ana.stored(NAME), "Mind the beaver.")
    ana.publish()
    assert not ben.pull()
    ben.commit()
    assert ben.sync() == ben.sync() == {NAME: "conflict"}
