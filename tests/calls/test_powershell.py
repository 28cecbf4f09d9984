"""What PowerShell's commands edit. Where `pwsh` is installed, it shows that the cases are right."""

import os
import shutil
import subprocess

import pytest
from hypothesis import given, strategies as st

from swarmscribe.calls.call import read_call
from swarmscribe.calls.shell import commands_in

from ..support import files_under, write

A, B = "src/a.py", "b.py"
EDITS = {
    "Set-Content src/a.py 'x'": [A],
    r"set-content -Value x -PATH .\src\a.py": [A],
    r'Set-Content -Encoding utf8 "src\a.py" "say ""a"" `"; b" -NoNewline': [A],
    "Set-Content x -LiteralPath:src/a.py -Force:$true": [A],
    "Set-Content -Va one, two -Enc utf8 -Lit 'it''s new.py' -ErrorAction Stop": ["it's new.py"],
    "Add-Content src/a.py, b.py more.txt": [A, B],
    "Clear-Content -Path src/a.py,b.py": [A, B],
    "'x' | Out-File -Append -Width 80 -FilePath b.py": [B],
    "'x' | Tee-Object -FilePath b.py | Out-Null": [B],
    "Write-Output x > b.py; Get-Item src 2>$null *> $null": [B],
    "@'\nprint('it is') # don't; Set-Content b.py x\n'@ | Set-Content src\\a.py": [A],
    '$text = @"\r\nsay "a\r\n"@\r\nSet-Content -Path b.py -Value $text': [B],
    "cd src\n@'\nit's\n'@ | Set-Content a.py": [A],
    "(Get-Content b.py -Raw) -replace 'old', 'new' | Set-Content b.py": [B],
    "(Get-Content b.py).Replace('old', 'new') |\n  Set-Content `\n  b.py": [B],
    "Get-Content b.py | ForEach-Object { $_ -replace 'o', '0' } | Set-Content src/a.py": [A],
    "Set-Content -Value (Get-Content b.py | Select-Object -First 1).ToUpper() -Path src/a.py": [A],
    "$p = 'src\\a.py'; $c = Get-Content $p -Raw; Set-Content $p ($c + 'x')": [A],
    "if (Test-Path b.py) { Set-Content b.py x } else { Write-Host 'No' }": [B],
    "Set-Location -Path src; Add-Content a.py x # Set-Content c.py x": [A],
    "New-Item -ItemType File -Path src -Name c.py -Value x": ["src/c.py"],
    "[System.IO.File]::WriteAllText('b.py', 'x')": [B],
    '$p = "b.py"\n[IO.File]::AppendAllText($p, "x")': [B],
    "pwsh -NoProfile -Command \"Set-Content -Value x -Path 'b.py'\"": [B],
}
READS = [
    r"Get-Content src\a.py | Select-Object -Skip 1 -First 20",
    "Get-ChildItem -Recurse | Where-Object { $_.Name -like '*.py' } | Sort-Object Name",
    "gci -Recurse -File | Select-String -Pattern 'Set-Content b.py' | Measure-Object",
    "$lines = Get-Content b.py; $lines[0..1]",
    "Get-Content b.py | ForEach-Object { '{0}: {1}' -f $_.ReadCount, $_ } | Out-String",
    "Get-Item b.py 2>$null | Format-List; Get-Location; Resolve-Path src; Get-FileHash b.py",
]
HANDLES = {
    "New-Item -ItemType File c.py": ("write", ["c.py"]),
    "Copy-Item -Destination c.py -Force -Path b.py": ("copy", [B, "c.py"]),
    "move-item -Dest c.py b.py": ("move", [B, "c.py"]),
    "Rename-Item -NewName c.py -LiteralPath b.py": ("move", [B, "c.py"]),
    "Remove-Item -ErrorAction SilentlyContinue -Force b.py, src/a.py": ("delete", [B, A]),
}


def read(line, **more):
    return read_call("Bash", {"command": line, **more}, "", False)


@pytest.mark.parametrize(("line", "files"), EDITS.items())
def test_an_edit_names_its_files(line, files):
    assert list(read(line).edits) == files


@pytest.mark.parametrize("line", READS)
def test_a_look_at_files_does_no_work(line):
    assert (read(line).edits, read(line).does_work) == ((), False)


@pytest.mark.parametrize(("line", "expected"), HANDLES.items())
def test_files_are_handled_as_by_cp_mv_and_rm(line, expected):
    [command] = read(line).commands
    assert ((command.does, command.objects), read(line).edits) == (expected, ())


@pytest.mark.parametrize("writer", ["Out-File", "Set-Content", "Tee-Object"])
def test_a_tests_log_is_no_edit(writer):
    call = read(rf"& '.\env\Scripts\pytest.exe' -q 2>&1 | {writer} out.txt")
    assert (call.commands[0].does, call.edits) == ("test", ())


def test_a_path_with_a_drive_does_not_start_at_the_folder():
    assert read(r"Set-Content C:\repo\a.py x", workdir="src").edits == ("C:/repo/a.py",)


@pytest.mark.parametrize(
    "line",
    [
        "cat > a.ps1 <<'E'\n$a = @'\nx\n'@\nSet-Content b.py $a\nE",
        r"grep 'a\|Set-Content' b\ c.ps1",
        "echo 'me@'\nls `pwd`",
    ],
)
def test_bash_that_mentions_powershell_is_still_bash(line):
    assert read(line).commands == commands_in(line)


@given(st.lists(st.sampled_from([*"'\"`$@(){}[]|&;,#\\\n -=>", "@'\n", "$a = ", "-Path", "a"])))
def test_any_text_after_a_cmdlet_is_read(pieces):
    assert read("Set-Content a.py x\nCopy-Item " + "".join(pieces)).edits[0] == "a.py"


@pytest.mark.skipif(not shutil.which("pwsh"), reason="PowerShell is not installed.")
def test_the_real_powershell_changes_just_those_files(tmp_path):
    handled = {line: paths[does == "copy" :] for line, (does, paths) in HANDLES.items()}
    expected = EDITS | dict.fromkeys(READS, ()) | handled
    script = ["$ErrorActionPreference = 'Stop'"]
    for number, line in enumerate(expected):
        for name in (A, B):
            write(tmp_path / str(number) / name, "old\nlines\n")
        script += [f"Set-Location '{tmp_path / str(number)}'", line]
        script.insert(-1, "[Environment]::CurrentDirectory = $PWD.Path")
    before = files_under(tmp_path / "0")
    path = write(tmp_path / "cases.ps1", "\n".join(script))
    words = ["pwsh", "-NoProfile", "-NonInteractive", "-File", path]
    offline = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    subprocess.run(words, env=os.environ | offline, stdout=subprocess.DEVNULL, check=True)
    for number, (line, files) in enumerate(expected.items()):
        changed = before.items() ^ files_under(tmp_path / str(number)).items()
        assert {name for name, _ in changed} == set(files), line
