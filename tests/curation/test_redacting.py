"""`tidy` takes out the credentials that an earlier release stored."""

import shutil

import pytest
from click.testing import CliRunner

from swarmscribe import Library, Run, Scribe
from swarmscribe._base import redaction
from swarmscribe.cli.main import cli

from ..support import DATA, files_under, skill_file

PASSWORD = "Made-up-pw-1"
LOGIN = f"Run `sqlcmd -S db -U report -P {PASSWORD}`."


def shown(root, repo, out, fingerprint):
    """All that a briefing, the report and an export give."""
    library = Library(root, repo=repo, fingerprint=fingerprint)
    library.export(out, statuses=["trial", "proven", "trusted"])
    runner = CliRunner(env={"SWARMSCRIBE_FINGERPRINT": fingerprint})
    page = runner.invoke(cli, ["report", "-", "--root", str(root)], catch_exceptions=False).stdout
    briefing = library.brief("the reporting database refuses the login", inline=True).text
    return [briefing, page, str(files_under(out))]


def test_a_password_that_version_0_2_stored_reaches_nobody_after_a_tidy(root, repo, tmp_path):
    shutil.copytree(DATA / "store-0.2.0", root)
    library = Library(root, repo=repo, fingerprint="records")
    arguments = root, repo, tmp_path / "out", "records"
    assert library.tidy(dry_run=True).counts == {"redacted": 1}
    assert all(PASSWORD in text for text in shown(*arguments))
    [change] = library.tidy().changes
    assert not any(PASSWORD in text for text in shown(*arguments))
    library.undo(change.id)
    assert (library.tidy().changes, library.read(change.name)) == ((), LOGIN)


def test_an_entry_keeps_its_proof_and_loses_a_name_that_quotes_the_password(root, repo, tmp_path):
    library = Library(root, repo=repo, fingerprint="fp")
    with pytest.MonkeyPatch.context() as earlier:
        earlier.setattr(redaction, "_finders", tuple)  # Nothing is recognised.
        for trigger, body in (
            ("sqlcmd -P walnut is refused", LOGIN),
            ("uploads fail", LOGIN + " Ask."),
        ):
            Scribe(root, fingerprint="fp").propose(proposed_by="a", trigger=trigger, body=body)
            [change] = library.curate().changes
            if "walnut" in trigger:
                library.evaluate(change.name, ["a"] * 8, lambda t: "walnut" in t.prompt, apply=True)
        library.sync("lessons")
    skill_file(tmp_path / "own", "connect", "Open a session by hand", "Type `sqlcmd -P almond`.")
    library.import_from(tmp_path / "own")
    library.tidy()
    assert [e.name for e in library.entries() if e.status == "proven"] == [
        "sqlcmd-p-redacted-refused"
    ]
    assert not any(word in str(library.entries()) for word in (PASSWORD, "walnut"))
    assert "almond" in library.read("connect")


def shared_unredacted(root, repo, trigger):
    """A run whose one lesson was stored and synced by a release that missed its password."""
    run = Run(root, repo=repo, fingerprint="fp")
    with pytest.MonkeyPatch.context() as earlier:
        earlier.setattr(redaction, "_finders", tuple)
        run.scribe.propose(proposed_by="a", trigger=trigger, body=LOGIN)
        run.library.curate()
        run.library.sync("lessons")
    return run


def test_the_next_sync_takes_the_password_out_of_the_shared_folder(root, repo):
    run = shared_unredacted(root, repo, "the login is refused")
    assert run.library.sync("lessons").counts == {"unchanged": 1}
    run.library.tidy()
    assert [run.library.sync("lessons").counts for _ in "12"] == [{"exported": 1}, {"unchanged": 1}]
    assert PASSWORD not in str(files_under(repo / "lessons"))


def test_a_sync_does_not_bring_back_a_name_that_quotes_a_password(root, repo):
    run = shared_unredacted(root, repo, "sqlcmd -P walnut is refused")
    run.library.tidy()
    assert "delete its folder" in str(run.library.sync("lessons"))
    assert "walnut" not in str(run.library.entries())
