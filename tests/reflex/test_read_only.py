import json
import subprocess

import pytest
from hypothesis import given, settings, strategies as st

from swarmscribe.reflex import is_read_only

from ..strategies import fewer
from ..support import DATA, files_under, scratch

CASES = json.loads((DATA / "cases/commands.json").read_text())
READING = [
    *(
        "ls $HOME",
        'cat "${D}/a b"',
        "LC_ALL=C grep -c x < a",
        "ls \\\n  -l",
        "ls # rm a",
        "ls\nwc a\n",
    ),
    *("find . \\( -name a -o -name b \\) ! -type d", "rg -g '*.{js,ts}' -e 'a$' \"b$\" *.py"),
    *(
        "git --no-pager -C sub log --oneline --format='%h %s' HEAD@{1}..HEAD^ -- a",
        "git diff --text",
    ),
    *("stat a || ls &>/dev/null", "tail -n5 a", "rg --pretty -trust z", 'grep -E "a|b\\$" x'),
    *("Test-Path C:\\a\\b 2>$null", "get-content $env:TEMP", "Get-Item a; Test-Path 'b (1)'"),
    *("sed -n '/^def a/,/^$/p;9q' a", 'sed -n "5,\\$p" a', "sed -E 's/[0-9]+ (w|e)/x/g' src/*.py"),
    *("sed -ne '/a/{n;p}' -e 3,+2p a", "sed 's|a/b||' a", "awk -F: 'NR>=3 && /a|b/ {print $1}' a"),
    *("cut -d, -f1 a | sort -t, -k2,2 -rn | uniq -c", "find . -print0 | xargs -0 grep -l x"),
    *("ls | xargs -I{} wc -l {}", "git blame -L 1,9 a", "git grep -n x", "git branch -a"),
    *("git stash list", "git remote -v", "git rev-parse HEAD", "tree -L 2 src", "file -b a"),
    *("[ -f a ] && cat a", "test -d a || echo no", "printf '%s\\n' a", "command -v go", "date +%F"),
    *("diff -u a b", "jq -r '.a | {b}' a.json", "du -sh *", 'echo "$PATH"', "ls src/{a,b}", "env"),
]
WRITING = [
    *("ls \\ #; touch b", "test-all --fix", "Get-Content a -Wai"),
    *("ls\n\\rm a", "ls\n\\\nrm a", "ls # x \\\nrm a", "ls\rrm a", "find . 2>/dev/null -delete"),
    *(
        "find . -de\\lete",
        "find . '-del'ete",
        "find . -{delete,print}",
        "find . $X",
        "find . -fls a",
    ),
    *("find . $'-delete'", "rg --pre=sh x", "rg -nz x", "git diff --outp=a", "git log --ext-diff"),
    *(
        "git branch -D x",
        "git",
        "git --exec-path=. log",
        "ls >> a",
        "ls >& a",
        "ls 2> a",
        "ls >| a",
    ),
    *("cat `touch a`", 'cat "$(touch a)"', "cat <(touch a)", "ls ${X:=$(touch a)}", "ls $((x))"),
    *(
        "cat <<E\n$(touch a)\nE",
        "cat < /dev/tcp/localhost/1",
        "ls() { rm a; }",
        "X=1",
        "$LS",
        "# ls",
    ),
    *("ls & ls", "tail -F a", "tail --follow a", "ls | sh", "ls | xargs rm", "ls <> a", "ls\0"),
    *("Get-Item (Remove-Item a)", "Get-Item -Path { rm a }", "Get-Item a\\; Remove-Item a"),
    *("Get-Item a > b", "Get-Help ls -Online", "Get-Setup.ps1", "ls " * 10_000, None),
    *("sed -ni p a", "sed -n p a -i", "sed --in-pl p a", "sed -f x a", "sed 's/a/b/w c' a"),
    *("sed s/a/b/e a", "sed -n 'p;W b' a", "sed -e p -e 'w b' a", "sed 'w b' -e p", "sed -n $X a"),
    *("sed 's/[/]/p/w b/' a", "sed -n '/a/{\nw b\n}' a", "sed -n p *", "sed s*", "sed p {a,-i}"),
    *("awk 'BEGIN{system(1)}'", "awk '{print > \"b\"}' a", "awk '{printf $0 | \"sh\"}' a"),
    *("awk '{\"date\" | getline}' a", "awk -f x a", "gawk -i inplace 1 a", "gawk '@load \"x\"'"),
    *("sort -ro b a", "sort a --out=b", "sort --compress-program=x a", "sort a /O b", "uniq a b"),
    *("uniq a*", "uniq a{,b}", "uniq a{},b}", "uniq a -c", "tree -o a", "tree -Po a b", "file -C"),
    *("xargs sed -i p", "xargs sort", "xargs -I ls ls", "xargs", "env rm a", "command rm a"),
    *("date -s 1", "date 01010000", "hostname a", "printf -v PATH .", "printf %n PATH", "bin/test"),
    *("test -v 'a[$(touch b)]'", "[ -f $(touch b) ]", "echo $(touch b)", "cd a && rm b"),
    *("git branch a", "git tag a", "git stash", "git config a.b c", "git remote add a b"),
    *("git reflog expire", "git grep -nOx a", "git grep --open=x a", "git -C r{,m} log"),
    *("ls | sort {rm a}", "ls | cat -Path {rm a}", "Get-Item a | echo {a,b}"),
]


@pytest.mark.parametrize("command", CASES["read_only"] + READING)
def test_a_command_that_only_reads_passes(command):
    assert is_read_only(command)


@pytest.mark.parametrize("command", CASES["not_read_only"] + WRITING, ids=lambda c: repr(c)[:40])
def test_any_other_command_does_not(command):
    assert not is_read_only(command)


_reading = st.sampled_from(["ls -la", "cat 'a b'", "git status", "rg -n x src", "wc -l < a"])
_joiners = st.sampled_from([" && ", " || ", "; ", " | ", "\n"])


@given(st.lists(_reading, min_size=1, max_size=6), _joiners)
def test_commands_that_only_read_still_pass_in_a_pipe_or_a_list(commands, joiner):
    assert is_read_only(joiner.join(commands))


@fewer(3)
@given(st.lists(_reading, max_size=2), st.lists(_reading, max_size=2), _joiners)
def test_no_reading_command_around_it_gets_a_writing_one_through(before, after, joiner):
    for command in filter(str.strip, CASES["not_read_only"]):
        assert not is_read_only(joiner.join([*before, command, *after])), command


_PIECES = [" "] * 8 + ["ls", "find .", "cat a", "touch b", "-delete", "a", "2>/dev/null", "$X"]
_PIECES += list("\n;|&<>\\'\"`#$(){},=-")


@settings(max_examples=settings().max_examples * 10)
@given(st.sampled_from(["ls ", "find . "]), st.lists(st.sampled_from(_PIECES), max_size=6))
def test_what_passes_changes_no_file_when_bash_runs_it(start, pieces):
    assert_harmless_if_it_passes(start + "".join(pieces))


_SED = ["p", "1", "s/a/b/", "s/", "/a/", "w b", "e touch b", "[/]", "[^", *"/\\[];{}!\n#ag"]
_AWK = ["print", "printf 1", '"b"', '"touch b"', "getline", "system", *'>|;() \n"/1']
_WORDS = ["a", "a", "b", "p", "-", "--", "-o", "-i", "-n", "-e", "-k", "-c", "*", "a*", "{a,b}"]


def _joined(pieces, joiner=""):
    return st.lists(st.sampled_from(pieces), min_size=1, max_size=5).map(joiner.join)


@settings(max_examples=settings().max_examples * 10)
@given(
    _joined(_SED).map("sed '{}' a".format)
    | _joined(_AWK).map("awk '{{{}}}' a".format)
    | st.builds("{} {}".format, st.sampled_from(["sed", "sort", "uniq"]), _joined(_WORDS, " "))
)
def test_no_script_or_option_that_passes_changes_a_file(command):
    assert_harmless_if_it_passes(command)


def assert_harmless_if_it_passes(command):
    if is_read_only(command):
        with scratch() as folder:
            (folder / "a").write_text("a")
            subprocess.run(
                ["bash", "-c", command], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True
            )
            assert files_under(folder) == {"a": b"a"}
