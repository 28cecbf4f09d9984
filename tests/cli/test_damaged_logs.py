"""No line of the ledger or the evidence, however odd, stops a command or hides the other lines."""

import json
import shutil

import pytest
from click.testing import CliRunner
from hypothesis import given, strategies as st

from swarmscribe._base import disk
from swarmscribe._base.disk import MAX_LINE_BYTES, OVERLONG_LINE
from swarmscribe.cli.main import cli as group

from ..support import DATA, scratch, write
from .test_copy import copy

LOGS = ["ledger.jsonl", "evidence.jsonl"]
COMMANDS = [["log", "--json"], ["status"], ["report", "-"], ["undo"], ["curate"]]
ODD_VALUES = ["null", "7", "[1]", "{}", "1e300", "-1e300", "9" * 400, '"\\ud800"']
ODD_VALUES += ['"0001-01-01T00:00+23:00"', '"2026-01-01"', "[" * 900 + "]" * 900]


def run(root, *command):
    runner = CliRunner(env={"SWARMSCRIBE_FINGERPRINT": "sample"})
    return runner.invoke(group, [*command, "--root", str(root)], catch_exceptions=False)


def with_line(folder, log, line):
    shutil.copytree(DATA / "store-v1", folder / "root")
    path = folder / "root/sample" / log
    *earlier, last = path.read_text().splitlines()
    path.write_text("\n".join([*earlier, line, last, ""]))
    return folder / "root"


@pytest.mark.parametrize("log", LOGS)
@pytest.mark.parametrize(
    "line",
    [lambda: "[" * 200_000, lambda: '{"a":' * 200_000, lambda: "x" * (2 * MAX_LINE_BYTES + 2)],
    ids=["nested lists", "nested objects", "enormous"],
)
def test_a_deep_or_enormous_line_is_skipped(tmp_path, log, line):
    damaged, clean = with_line(tmp_path / "a", log, line()), with_line(tmp_path / "b", log, "")
    for _ in range(2):
        said = copy(damaged, tmp_path / "new", exit_code=int(line()[0] == "x"))
        assert ("past the limit" in said) == (line()[0] == "x")
    for root in (damaged, tmp_path / "new"):
        assert run(root, "log").stdout == run(clean, "log").stdout
        one, other = (json.loads(run(r, "status", "--json").stdout) for r in (root, clean))
        assert one["entries"] == other["entries"]
    assert run(damaged, "undo").exit_code == 0


@given(st.data(), st.sampled_from(LOGS), st.sampled_from(ODD_VALUES))
def test_no_value_in_a_record_gives_a_traceback(data, log, value):
    lines = (DATA / "store-v1/sample" / log).read_text().splitlines()
    record = json.loads(data.draw(st.sampled_from(lines))) | {"token": "new", "id": "new"}
    part = data.draw(st.sampled_from([record, *record.get("entries", ())]))
    part[data.draw(st.sampled_from(sorted(part.keys() - {"format"})))] = "HERE"
    with scratch() as folder:
        root = with_line(folder, log, json.dumps(record).replace('"HERE"', value))
        assert [run(root, *command).exit_code for command in COMMANDS[:3]] == [0, 0, 0]
        assert all(run(root, *command).exit_code in (0, 1) for command in COMMANDS[3:])


@given(st.lists(st.text("ab", max_size=12)), st.text("ab", max_size=12), st.integers(1, 3))
def test_lines_are_read_whole_or_not_at_all_at_any_length(lines, torn, limit):
    with scratch() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(disk, "MAX_LINE_BYTES", 4)
        path, read, offset = write(folder / "log", "\n".join([*lines, torn])), [], 0
        for _ in range(len(lines) + 1):
            page, offset = disk.read_lines(str(path), offset, limit)
            read += page
    assert read == [line if len(line) <= 4 else OVERLONG_LINE for line in lines if line]


@given(st.sampled_from(["\n", "\r\n", "\r"]), st.booleans())
def test_line_ends_change_nothing(end, has_the_last):
    def shown(root):
        said = [
            run(root, "log").stdout,
            json.loads(run(root, "status", "--json").stdout)["entries"],
        ]
        assert run(root, "undo").exit_code == 0
        return said, [change["why"] for change in json.loads(run(root, "log", "--json").stdout)]

    with scratch() as folder:
        clean, saved = (shutil.copytree(DATA / "store-v1", folder / name) for name in "ab")
        for log in LOGS:
            path = saved / "sample" / log
            write(path, end.join(path.read_text().splitlines()) + end * has_the_last)
        assert shown(saved) == shown(clean)


def test_undo_does_not_guess_the_last_change_if_its_line_is_damaged(tmp_path):
    root = shutil.copytree(DATA / "store-v1", tmp_path / "root")
    write(path := root / "sample/ledger.jsonl", path.read_text().removesuffix("}\n") + ",}\n")
    assert "last line is damaged" in run(root, "undo").stderr
