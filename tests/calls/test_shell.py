"""The parser's properties. The first tests hold it to bash itself."""

import os
import shlex
import subprocess

import pytest
from hypothesis import given, strategies as st

from swarmscribe.calls.programs import names
from swarmscribe.calls.shell import commands_in, is_closed, parse

from ..support import files_under, scratch

_SPECIAL = "ab -#;&|<>(){}*~=$`'\"\\\n\té"
_TEXT = st.text(_SPECIAL, max_size=5)
_PIECES = st.one_of(
    st.text("ab./-=:%,+@", min_size=1, max_size=4),
    _TEXT.map(lambda text: "'" + text.replace("'", "") + "'"),
    _TEXT.map(lambda text: '"' + "".join("\\" * (c in '$`"\\') + c for c in text) + '"'),
    st.sampled_from(_SPECIAL).map("\\".__add__).filter(lambda piece: piece != "\\\n"),
    st.sampled_from(["${A}", '"$A"', '"${B}x"', "${B}", "${C:-d}", '"a\\b"', "a\\\nb", "a#"]),
)
_WORDS = st.lists(_PIECES, min_size=1, max_size=3).map("".join)
_SHOWS = st.builds(
    "{}show {}{}".format,
    st.sampled_from(["", "", "A=own "]),
    st.lists(_WORDS, max_size=3).map(" ".join),
    st.sampled_from(
        ["", "", " 2>&1", " >out", " <<'E'\nshow $no; cd (\nE", " # show 'no", " <<<a"]
    ),
)
_STATEMENTS = st.one_of(
    _SHOWS,
    _SHOWS,
    st.builds("{}{}={}".format, st.sampled_from(["", "export "]), st.sampled_from("AB"), _WORDS),
    st.sampled_from(["cd sub", "cd ./sub/../sub/", "cd 'sub'/sub; cd ..", "cd sub && cd - >out"]),
    st.sampled_from(["pushd sub >out; show a; popd >out", "cd sub | show a", "A+=' b'"])
    | st.sampled_from(["((cd sub; show a) && show b)", "((1 < (2))) && show a"]),
)
_FORMS = [
    *("{}\n{}", "{}\n\n  {}", "( {}\n) && {}", "{{ {}\n}} &&\n{}", "if {}\nthen {}\nfi"),
    *(
        "for i in a; do {}\ndone; {}",
        "case a in (b|a) {}\n;; esac\n{}",
        "[[ a < b && a ]] && {}\n{}",
    ),
]
_SCRIPTS = st.recursive(
    _STATEMENTS,
    lambda inner: st.builds(str.format, st.sampled_from(_FORMS), inner, inner),
    max_leaves=5,
)
_SHOW = r"""show() { printf '%s\0' "$PWD" "$@" $'\1' >&3; }; exec 3>&1 >/dev/null; set -f"""


@given(_SCRIPTS)
def test_words_and_folders_are_those_that_bash_gives(script):
    script = f"A='x  y'; B=\n{script}"
    with scratch() as folder:
        top = os.path.realpath(folder)
        os.makedirs(f"{top}/{'sub/' * 8}")
        done = subprocess.run(
            ["bash", "-c", f"{_SHOW}\n{script}"],
            cwd=top,
            env={"PATH": os.environ["PATH"]},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    assert done.stderr == b""
    shown = [call.split("\0")[:-1] for call in done.stdout.decode().split("\1\0")[:-1]]
    assert [[os.path.relpath(place, top), *words] for place, *words in shown] == [
        [command.folder, *command.arguments]
        for command in commands_in(script)
        if command.program == "show"
    ]


_SOUP = st.lists(st.sampled_from([*_SPECIAL, "a ", "if ", "<<E", "$(", "${", "&&", "2>"]))


@given(_SOUP.map("".join))
def test_what_bash_cannot_parse_is_not_plain(script):
    if parse(script).is_plain:
        assert (
            subprocess.run(["bash", "-n", "-c", "--", script], capture_output=True).returncode == 0
        )


@given(st.lists(st.sampled_from([">a", ">> b", "2>c", "&>d", ">|'e f'", "2>&1", "<<<g", "h"])))
def test_the_files_that_a_command_writes_are_those_that_bash_makes(redirections):
    line = " ".join(["true", *redirections])
    with scratch() as folder:
        subprocess.run(["bash", "-c", line], cwd=folder, check=True)
        assert set(files_under(folder)) == set(commands_in(line)[0].writes)


@given(st.text() | _SOUP.map("".join), st.sampled_from(["", "sudo ", "bash -c ", "find -exec "]))
def test_any_text_is_read(text, start):
    for command in commands_in(start + text):
        assert len(command.written) == len(command.variables) + len(command.words)
        assert isinstance(command.text, str)


@given(st.lists(st.text(min_size=1), max_size=5))
def test_quoted_words_come_back_as_they_were(words):
    [command] = commands_in(shlex.join(["show", *words]))
    assert list(command.arguments) == words
    assert is_closed(shlex.join(["show", *words]))


@given(_SCRIPTS, st.sampled_from(["bash -c {}", "sudo -u a sh -ec {}", "timeout 5 zsh -lc {}"]))
def test_a_script_that_is_given_to_a_shell_reads_the_same(script, form):
    def seen(line):
        return [(command.folder, command.words) for command in commands_in(line)]

    assert seen(form.format(shlex.quote(script))) == seen(script)


@given(st.sampled_from(sorted(names())), st.lists(st.sampled_from(["a", "-b", "install", ""])))
def test_every_row_of_the_table_can_be_applied(program, arguments):
    assert all(
        c.subcommand <= len(c.arguments) for c in commands_in(shlex.join([program, *arguments]))
    )


@pytest.mark.parametrize(
    ("line", "folder", "program", "does"),
    [
        ("cd a && CI=1 timeout 9 uv run --with x python -X dev -m pytest", "a", "pytest", "test"),
        ("D=~/w; cd $D/../../x; ./gradlew build", "~/../x", "gradle", "build"),
        ("pnpm --filter web -C apps run test:unit", "apps", "pnpm", "test"),
        ("git -C ../b log", "../b", "git", "read"),
        ("git -C log push", "log", "git", "push"),
        ("sudo -E apt-get -y install x", ".", "apt-get", "provide"),
        ("ls | xargs -n 1 rm", ".", "rm", "delete"),
        ("bin/test a", ".", "test", "test"),
        ("python3.12 - <<E\nrm a\nE", ".", "python", "script"),
        ('cd "$(mktemp -d)"; sed -n -i p a', "$TMPDIR/new", "sed", "edit"),
    ],
)
def test_what_the_last_command_does(line, folder, program, does):
    last = commands_in(line)[-1]
    assert (last.folder, last.program, last.does) == (folder, program, does)
