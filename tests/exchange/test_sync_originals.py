"""A sync damages no file, leaks none, and guesses nothing from a partial clone."""

import itertools
import shutil

import pytest
from hypothesis import example, given, strategies as st
from ruamel.yaml import YAML

from swarmscribe import Library
from swarmscribe._base import redaction
from swarmscribe._base.redaction import MASK, redact
from swarmscribe.exchange.versions import unmasked

from ..strategies import fewer, joined, nouns, phrases
from ..support import SLOW, TSC, files_under, git, killed_at, skill_file, write
from .team import FOLDER, NAME, add_line, new_library

URL = "postgres://postgres:hunter22@localhost/shop"
SCRIPT = f"#!/bin/sh\r\npsql {URL} -f reset.sql\r\n".encode()


@pytest.fixture
def owner(ana, ben, tmp_path):
    """Ana has shared a skill of her own that holds a password, and Ben has received it."""
    skill_file(tmp_path / "own", "reset-db", "Reset the database", f"Connect to {URL} first.")
    write(tmp_path / "own/reset-db/scripts/reset.sh", SCRIPT)
    ana.library.import_from(tmp_path / "own")
    write(ana.stored("reset-db").with_name(".env.local"), "TOKEN=walnut")
    ana.publish()
    ben.receive()
    assert not any(word in str(files_under(ana.folder)) for word in ("hunter22", "walnut"))
    return ana


@pytest.mark.parametrize("is_disputed", [False, True])
def test_a_teammates_edit_leaves_the_owners_originals(owner, ben, is_disputed):
    text = ben.shared("reset-db").read_text()
    write(ben.shared("reset-db"), text.replace(" first.", " first. It takes a minute."))
    ben.publish()
    if is_disputed:
        add_line(owner.stored("reset-db"), "Ask before you do.")
    owner.receive()
    if is_disputed:
        owner.library.approve("reset-db")
    assert owner.library.read("reset-db") == f"Connect to {URL} first. It takes a minute."
    kept = files_under(owner.stored("reset-db").parent)
    assert (kept["scripts/reset.sh"], kept[".env.local"]) == (SCRIPT, b"TOKEN=walnut")
    owner.library.tidy()
    assert (owner.sync(), owner.git("status", "--short")) == ({}, "")
    assert URL in owner.library.read("reset-db")


HEADS = [
    "---\n# Ours.\nname: reset-db\ndescription: Reset the database\n---\n",
    "\ufeff---\r\nmetadata:\r\n    team: data\r\ndescription: >\r\n  Reset it\r\n---\r\n",
    "---\ndescription: Reset it\nmetadata:  # Ours.\n\n    team: data\n...\n",
    "",
]


@pytest.mark.parametrize("head", HEADS)
@fewer(20)
@given(rest=joined(["\n", "\r\n", "---\n", "# Notes\n", "metadata:\n", "  Wait.\t\n"]))
def test_a_new_status_changes_only_the_status_lines_of_a_persons_file(head, rest):
    document = f"{head}\n\nConnect to {URL} first.  \n{rest}".encode()
    own = document.splitlines(keepends=True)
    with new_library() as (library, folder):
        path = write(folder / FOLDER / "reset-db/SKILL.md", document)
        script = write(path.with_name("reset.sh"), SCRIPT)
        library.sync(FOLDER)
        for change in (library.pin, library.quarantine, library.restore):
            change("reset-db")
            assert library.sync(FOLDER).counts == {"exported": 1}
            assert library.sync(FOLDER).counts == {"unchanged": 1}
            lines = path.read_bytes().splitlines(keepends=True)
            added = [line.strip() for line in lines if line not in own]
            assert all(line.startswith((b"swarmscribe-", b"metadata:", b"---")) for line in added)
            assert set(own) <= set(lines)
            assert library.get("reset-db").status.encode() in b"".join(added)
        assert script.read_bytes() == SCRIPT


LAYOUTS = ["metadata: {team: data}\n", '"metadata":\n  team: data\n', "metadata:\n  team: data\n"]


@fewer(12)
@given(st.sampled_from(LAYOUTS), st.lists(nouns, max_size=2))
@example(LAYOUTS[1], [])
@example(LAYOUTS[2], ["otter"])
def test_a_new_status_or_text_keeps_a_persons_keys_and_password_in_any_layout(layout, added):
    lines = [f"Connect to {URL} first.", *(f"Mind the {noun}." for noun in added)]
    with new_library() as (library, folder):
        path = skill_file(folder / FOLDER, "reset-db", "Reset it", lines[0], layout)
        library.sync(FOLDER)
        library.pin("reset-db")
        for line in lines[1:]:
            add_line(folder / "root/fp/canon/reset-db/SKILL.md", line)
        assert library.sync(FOLDER).counts == {"exported": 1}
        _, keys, body = path.read_text().split("---\n")
        assert YAML(typ="safe").load(keys)["metadata"]["team"] == "data"
        assert body.strip().splitlines() == lines


@pytest.mark.parametrize(("new", "waits"), [("localhost:5433", False), ("elsewhere", True)])
def test_an_edit_beside_a_mask_costs_no_password(owner, ben, new, waits):
    script = ben.folder / "reset-db/scripts/reset.sh"
    write(script.with_name("again.sh"), script.read_bytes().replace(b"localhost", new.encode()))
    script.unlink()
    ben.publish()
    assert owner.receive() == {"reset-db": "awaiting" if waits else "updated"}
    kept = files_under(owner.stored("reset-db").with_name("scripts"))
    edited = {"again.sh": SCRIPT.replace(b"localhost", new.encode())}
    assert kept == ({"reset.sh": SCRIPT} if waits else edited)


def test_a_committed_password_outlives_an_earlier_releases_sync_and_a_new_host(ana):
    skill_file(ana.folder, "reset-db", "Reset the database", f"Connect to {URL} first.")
    with pytest.MonkeyPatch.context() as earlier:
        earlier.setattr(redaction, "_finders", tuple)  # Nothing is recognised.
        ana.publish()
        add_line(ana.stored("reset-db"), "It takes a minute.")
        ana.publish()
    ana.library.tidy()
    ana.library.pin("reset-db")
    assert ana.sync() == {"reset-db": "exported"}
    write(path := ana.stored("reset-db"), path.read_text().replace("localhost", "elsewhere"))
    assert ana.sync() == {"reset-db": "conflict"}
    assert URL in ana.shared("reset-db").read_text()


LINES = [f"psql {URL}", "sqlcmd -U sa -P walnut", "sqlcmd -U ci -P almond", f"It says {MASK}."]


@given(st.lists(st.sampled_from(LINES) | phrases), st.lists(phrases), st.randoms())
def test_adding_lines_to_a_copy_is_adding_them_to_the_original(lines, added, luck):
    edited = list(lines)
    for line in added:
        edited.insert(luck.randrange(len(edited) + 1), line)
    assert unmasked(redact("\n".join(edited)), "\n".join(lines)) == "\n".join(edited)


@given(st.sampled_from([f"psql postgres://postgres:{MASK}@{{}}/shop", f"{{}} -P {MASK}"]), nouns)
@example(f"{{}} -P {MASK}", "echo")
def test_a_password_does_not_follow_its_mask_to_another_place(form, place):
    assert unmasked(copy := form.format(place), "\n".join(LINES)) == copy


def clone_of(person, tmp_path, *options):
    """The person's library, in a new clone."""
    git(tmp_path, "clone", "--quiet", *options, (tmp_path / "remote.git").as_uri(), "job")
    return tmp_path / "job", Library(person.root, repo=tmp_path / "job", fingerprint="fp")


@pytest.mark.parametrize("has_others", [False, True])
def test_a_shallow_clone_exports_no_deleted_lesson(ana, ben, tmp_path, has_others):
    if has_others:
        ben.learn(*SLOW)
        ben.publish()
    shutil.rmtree(ben.folder / NAME)
    ben.commit()
    ben.push()
    clone, library = clone_of(ana, tmp_path, "--depth", "1")
    new = ana.learn("the linter hangs on generated files", "Pass --exclude gen to ruff.")
    for _ in range(2):
        assert "--unshallow" in str(library.sync(FOLDER))
        assert [(clone / FOLDER / name).exists() for name in (NAME, new)] == [False, True]
    shutil.rmtree(clone / FOLDER / new)  # It was never committed, so it is written again.
    git(clone, "fetch", "--quiet", "--unshallow")
    library.sync(FOLDER)
    assert (library.get(NAME).status, (clone / FOLDER / new).exists()) == ("quarantined", True)


def test_a_sparse_checkout_makes_nothing_stale_and_deletes_nothing(ana, tmp_path):
    write(ana.clone / "tools/seed.py", "")
    write(ana.clone / "tools/Makefile", "fixtures:\n")
    ana.commit()
    name = ana.learn(
        "the orders table is empty", "Run tools/seed.py, and then `make -C tools fixtures`."
    )
    ana.publish()
    clone, library = clone_of(ana, tmp_path, "--sparse")
    assert library.brief("the orders table is empty").names == (name,)
    report = library.sync(FOLDER)
    assert report.counts == {"skipped": 2}
    assert ("sparse-checkout add lessons" in str(report), "deletion" in str(report)) == (
        True,
        False,
    )
    git(clone, "sparse-checkout", "add", FOLDER)
    assert library.sync(FOLDER).counts == {"unchanged": 2}
    git(clone, "rm", "--quiet", "--sparse", "tools/seed.py")
    assert library.brief("the orders table is empty").names == ()


@pytest.mark.parametrize("in_git", [True, False])
def test_a_killed_sync_leaves_no_temporary_file(ana, tmp_path, in_git):
    folder = ana.clone / "more" if in_git else tmp_path / "outside"
    for number in itertools.count():
        shutil.rmtree(folder, ignore_errors=True)
        if not killed_at(number, lambda: ana.library.sync(folder)):
            break
        if not in_git:  # There is no other place for it, so the next sync removes it.
            ana.library.sync(folder)
        assert files_under(folder).keys() <= {f"{NAME}/SKILL.md"}
    assert number > 10
    assert not list(ana.clone.glob(".git/*.tmp"))


PRIVATE = [".env.local", ".netrc", "prod.env", "certs/tls.key", ".aws/config", ".ssh/id_ed25519"]
PRIVATE += [".npmrc", ".pgpass", "credentials.json", ".envrc", "config/secrets.yaml", ".ENV"]
PRIVATE += ["password.txt", ".smbcredentials", "prod.env.local", "terraform.tfstate.backup"]
PUBLIC = [".env.example", "references/secrets.md", "scripts/token.py", ".gitignore", "env.txt"]
PUBLIC += [".docker/Dockerfile", "scripts/secrets", "assets/ca-bundle.pem", "credentials.py"]


@fewer(12)
@given(st.sets(st.sampled_from(PRIVATE + PUBLIC)), st.sampled_from(["", "more/", "a/b/"]))
@example({*PRIVATE, *PUBLIC}, "")
def test_files_that_hold_credentials_are_named_and_left_out(names, place):
    kept = {"SKILL.md", *(place + name for name in names if name in PUBLIC)}
    with new_library() as (library, folder):
        skill_file(folder / "own", "deploy", TSC[0], "Run the script in this folder.")
        for name in names:
            write(folder / "own/deploy" / place / name, "a")
        report = library.import_from(folder / "own")
        assert all(name in str(report) for name in names.intersection(PRIVATE))
        stored = folder / "root/fp/canon/deploy"
        assert files_under(stored).keys() == kept
        write(stored / ".netrc", "a")  # As version 0.2 would have stored it.
        library.sync(FOLDER)
        library.export(folder / "out")
        assert files_under(folder / FOLDER / "deploy").keys() == kept
        assert ".netrc" not in files_under(folder / "out/deploy")
