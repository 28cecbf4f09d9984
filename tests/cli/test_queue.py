from hypothesis import example, given, strategies as st

from swarmscribe import dumps

from ..strategies import NOUNS, encodings, fewer, joined, nouns, phrases
from ..support import block, skill, write
from .commands import sandbox


@fewer(5)
@given(
    st.lists(st.tuples(nouns | st.just("café"), phrases), max_size=4),
    st.integers(1, 4),
    st.integers(0, 99),
    encodings,
)
@example([], 1, 0, "utf-8")
@example([("café", "then")] * 2, 1, 2, "utf-16")
def test_what_is_captured_is_listed_or_else_counted_as_dropped(lessons, capacity, wave, encoding):
    answer = "Done.\n\n" + "".join(block(*lesson) for lesson in lessons)
    options, dropped = ("--agent", "w1", "--wave", wave, "--capacity", capacity), lessons[capacity:]
    with sandbox() as box:
        said = box.cli("capture", *options, input=answer.encode(encoding), exit_code=bool(dropped))
        table, rows = box.cli("queue").stdout, box.json("queue")
    kept = list(zip(said.stdout.split(), lessons[:capacity], strict=True))
    assert [(r["id"], (r["trigger"], r["body"])) for r in rows if r["proposed_by"] == "w1"] == kept
    cells = [[id, "skill", str(wave), trigger] for id, (trigger, _) in kept]
    assert [row.split() for row in table.splitlines()[1:]] == cells
    assert (table == "The queue is empty.\n") == (not lessons)
    assert (f"dropped {len(dropped)} of {len(lessons)} (queue_full)" in said.stderr) == bool(
        dropped
    )


@fewer(6)
@given(st.integers(0, 8), st.integers(1, 10), st.sets(nouns, max_size=2))
def test_a_sample_shows_that_many_bodies_and_names_each_bad_file(queued, sample, bad):
    with sandbox() as box:
        for number in range(queued):
            box.scribe.write(skill(body=f"lesson {number}"))
        for noun in bad:
            write(box.root / f"fp/candidates/{noun}.md", "no frontmatter")
        said, rows = box.cli("queue", "--sample", sample), box.json("queue", "--sample", sample)
    assert said.stdout.count("lesson") == len(rows) == min(queued, sample)
    assert {noun for noun in NOUNS if f"{noun}.md" in said.stderr} == bad


@fewer(6)
@given(joined(["[/bold]", ":smile:", "\x1b[2J", "\x1b]0;title\x07"], " ", min_size=1, max_size=5))
def test_agents_text_stays_text(text):
    with sandbox() as box:
        box.scribe.write(skill(trigger=text, body=text))
        for command in (["queue"], ["queue", "--sample", 1], ["show", "worker"]):
            shown = box.cli(*command).stdout
            assert all(word in shown for word in text.split() if word.isprintable())
            assert not {"\x1b", "\x07"} & set(shown)


def test_path_prints_without_creating(cli, root):
    assert cli("path").stdout == f"{root / 'fp'}\n"
    assert cli("path", "candidates").stdout == f"{root / 'fp/candidates'}\n"
    assert not root.exists()


@fewer(6)
@given(st.lists(nouns, min_size=1, max_size=4))
@example(["otter", "otter"])
def test_a_part_of_an_id_shows_the_candidate_unless_several_have_it(agents):
    with sandbox() as box:
        id = box.scribe.write(skill(proposed_by=agents[0])).id
        text = dumps(box.scribe.pending()[0])
        for agent in agents[1:]:
            box.scribe.write(skill(proposed_by=agent))
        assert box.cli("show", id).stdout == text
        count = agents.count(agents[0])
        said = box.cli("show", agents[0], exit_code=count > 1)
    assert f"{count} candidates match" in said.stderr if count > 1 else said.stdout == text
