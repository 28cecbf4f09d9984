import json
from contextlib import suppress

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe import FormatError
from swarmscribe.traces import read_trace

from ..strategies import fewer
from .writers import WRITERS, lines, own, swe_agent

pytestmark = pytest.mark.parametrize("write", WRITERS)

PIECES = [
    "make",
    " ",
    "\n",
    "é",
    "日本",
    '"',
    "\\",
    "{",
    "\u2028",
    "</output>",
    "requires approval",
]
words = st.lists(st.sampled_from(PIECES), max_size=6).map(lambda parts: f"a{''.join(parts)}z")
steps = st.lists(st.tuples(words, words, words | st.just(""), st.integers(-1, 2)), max_size=4)
junk = st.sampled_from([None, True, 0, 1.5, "", "user", "\ud800", [], [[]], [None], {}, {"a": {}}])
STEPS = [("Look.", "ls", "a", 0), ("Build.", "make", "no rule", 2)]


def encoded(records, *, array=False):
    return (json.dumps(records, indent=1) if array else lines(records)).encode("utf-8-sig")


@given(id=words, task=words, steps=steps, array=st.booleans())
def test_a_run_reads_back_the_same_from_every_format(write, id, task, steps, array):
    [run], problems = read_trace(encoded(write(id, task, steps), array=array))
    remarks = [remark for remark, *_ in steps]
    assert (run.id, run.task, run.passed, problems) == (id, task, None, [])
    assert run.said == (remarks[-1:] if write is own else remarks)
    assert [(call.args, call.result, call.error, call.blocked) for call in run.calls] == [
        ({"command": command}, output, None if write is swe_agent else code != 0, False)
        for _, command, output, code in steps
    ]


@fewer(10)
@given(first=steps, second=steps)
@example(first=STEPS, second=STEPS)
def test_joined_files_of_any_formats_give_their_runs_and_name_a_torn_line(write, first, second):
    for other in WRITERS:
        records = write("a", "One", first) + other("b", "Two", second)
        runs, [problem] = read_trace(encoded(records) + b'{"type": "us')
        found = sorted((run.id, run.task, len(run.calls)) for run in runs)
        assert found == [("a", "One", len(first)), ("b", "Two", len(second))]
        assert problem.startswith(f"line {len(records) + 1}: it is not JSON")


@given(
    steps=steps,
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le"]),
    newline=st.sampled_from(["\n", "\r\n"]),
    kept=st.integers(0, 20),
)
def test_how_a_file_was_saved_or_cut_off_changes_no_run(write, steps, encoding, newline, kept):
    text = lines(write("a", "Café 日本", steps))
    whole = text.replace("\n", newline)
    saved = f'{whole}{{"a": "日本語日本語'.encode(encoding)[: len(whole.encode(encoding)) + kept]

    def without_places(data):
        return [run._replace(calls=[c[1:] for c in run.calls]) for run in read_trace(data).runs]

    assert without_places(saved) == without_places(text.encode())


def slots(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


@given(data=st.data())
def test_a_damaged_file_raises_nothing_but_a_format_error(write, data):
    records = write("a", "One", STEPS)
    for holder, key in data.draw(st.lists(st.sampled_from(list(slots(records))), max_size=6)):
        holder[key] = data.draw(junk)
    whole = "\n".join(map(json.dumps, records)).encode()
    end = data.draw(st.none() | st.integers(0, len(whole)))
    with suppress(FormatError):
        for run in read_trace(whole[:end] + data.draw(st.just(b"") | st.binary(max_size=4))).runs:
            "".join([run.id, run.task, *run.said]).encode()
            assert all(isinstance(call.tool, str) for call in run.calls)
