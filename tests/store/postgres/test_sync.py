from swarmscribe import Library

from ...exchange.team import FOLDER, NAME, Person, add_line, make_remote
from ...support import TSC, write


def test_a_library_on_a_server_syncs_with_one_on_files(url, tmp_path):
    make_remote(tmp_path)
    ana, ben = Person(tmp_path, "ana"), Person(tmp_path, "ben")
    ben.library = Library(url, repo=ben.clone, fingerprint="fp", require_approval=True)
    ana.learn(*TSC)
    ana.sync()
    for text in ("One.", "Two."):
        add_line(ana.shared(NAME), f"Mind the beaver. {text}")
        write(ana.folder / NAME / "references/more.md", text)
        ana.publish()
        assert ben.receive() == {NAME: "awaiting"}
        ben.library.approve(NAME)
        assert (ben.view(), ben.library.read(NAME, "more.md")) == (ana.view(), text)
    ben.library.undo()
    assert ben.library.read(NAME, "more.md") == "One."
    ben.library.quarantine(NAME)
    assert ben.library.sync(FOLDER).counts == {"exported": 1}
