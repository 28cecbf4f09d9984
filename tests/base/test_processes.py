import json
import os
import subprocess
import sys

import pytest
from hypothesis import given, strategies as st

from swarmscribe._base.processes import CommandModel, LateError, run, split_command
from swarmscribe.reflex import CommandVerifier

SHOW = "import json, sys; print(json.dumps(sys.argv[1:]))"


@given(st.lists(st.text('a "\\\t=é&', max_size=6) | st.just("O'Brien"), max_size=5))
def test_words_that_are_joined_for_windows_are_split_as_they_were(words):
    assert split_command(subprocess.list2cmdline(words), on_windows=True) == words


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (r'"C:\Program Files\x.exe" -p', [r"C:\Program Files\x.exe", "-p"]),
        (r"'C:\My Tools\' \\host\share", ["C:\\My Tools\\", r"\\host\share"]),
        (r"C:\Users\O'Brien\x.exe  it's", [r"C:\Users\O'Brien\x.exe", "it's"]),
        ("""x --a="b c" --d='e "f"' '' "'" """, ["x", "--a=b c", '--d=e "f"', "", "'"]),
    ],
)
def test_a_windows_command_loses_its_quotes_and_keeps_its_backslashes(line, words):
    assert split_command(line, on_windows=True) == words


@pytest.mark.parametrize("on_windows", [False, True])
@pytest.mark.parametrize("line", ['x "a', "x 'a", r'x "a\"'])
def test_an_open_quote_is_refused(line, on_windows):
    with pytest.raises(ValueError, match="No closing quotation"):
        split_command(line, on_windows=on_windows)


def test_a_quoted_program_runs_with_its_quoted_arguments():
    line = f'"{sys.executable}" -c "{SHOW}" "a b" \'c\\d\''
    assert json.loads(CommandModel(line, timeout=60)("")) == ["a b", "c\\d"]
    assert CommandVerifier(line)().endswith(r'exited 0. ["a b", "c\\d"]')


def test_a_late_command_is_killed():
    with pytest.raises(LateError):
        run([sys.executable, "-c", "import time; time.sleep(600)"], cwd=None, timeout=0.2)


@pytest.mark.skipif(os.name != "nt", reason="Only Windows has batch files.")
def test_a_batch_file_is_found_by_its_bare_name(tmp_path, monkeypatch):
    (tmp_path / "model.cmd").write_text("@echo Yes\n")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert CommandModel("model", timeout=60)("").strip() == "Yes"
    assert run(["model"], cwd=None, timeout=60) == (0, "Yes\r\n")
