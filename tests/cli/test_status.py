import json
from datetime import UTC, datetime, timedelta, timezone
from html.parser import HTMLParser

from hypothesis import example, given, strategies as st

from ..strategies import fewer, joined
from ..support import SLOW, TSC, work
from .commands import sandbox

MARKUP = [
    "</small></title>",
    "<script>alert(1)</script>",
    '<img src=x onerror="alert(2)">',
    " & \x1b[31m",
]


def test_status_shows_each_entrys_figures(cli, trial_run, run, name, learn):
    learn("empty", " ")
    offered = sum(work(trial_run, 40, bool).values())
    run.task("Unrelated", agent="a").tools[1](name)
    assert "it helps; the next end_wave" in cli("status").stdout
    assert f"proven {name}" in cli("curate").stdout
    trial_run.scribe.propose(proposed_by="a", trigger=SLOW[0], body=SLOW[1])
    view = json.loads(cli("status", "--json").stdout)
    assert view["queue"] == 1
    assert view["counts"] == {"promoted": 1, "rejected": 1, "proven": 1, "quarantined": 0}
    [entry] = view["entries"]
    assert (entry["offered"]["tasks"], entry["withheld"]["tasks"]) == (offered, 40 - offered)
    assert (entry["offered"]["pass_rate"], entry["withheld"]["pass_rate"]) == (1, 0)
    assert (entry["effect"]["estimate"], entry["reads"], entry["cost_difference_usd"]) == (
        1,
        1,
        -0.25,
    )
    row = cli("status").stdout.splitlines()[-3].split()
    assert row[:7] == [name, "proven", str(offered), "100%", str(40 - offered), "0%", "+100"]


@fewer(10)
@given(st.integers(-9999, 9999).filter(bool), st.integers(-12, 12), st.sampled_from("smhdw"))
def test_status_counts_changes_since_an_age_or_a_time_in_any_zone(minutes, zone, unit):
    moment = datetime.now(UTC) + timedelta(minutes=minutes)
    local = moment.astimezone(timezone(timedelta(hours=zone))).isoformat()
    times = dict.fromkeys((local, f"{moment:%FT%TZ}", f"{moment:%FT%T}"), minutes < 0)
    with sandbox() as box:
        box.learn(*TSC)
        for since, count in (
            times | {f"0{unit}": 0, f"{60 + abs(minutes)}{unit}": 1, "2000-01-01": 1}
        ).items():
            assert box.json("status", "--since", since)["counts"]["promoted"] == count


def test_a_time_that_is_none_is_refused_by_name(cli):
    assert "'soon' is neither" in cli("status", "--since", "soon", exit_code=2).stderr


def test_an_empty_root_has_a_status_and_a_report_and_stays_empty(cli, root):
    assert "There are no entries." in cli("status").stdout
    assert "No entry has outcomes" in cli("report", "-").stdout
    assert not root.exists()


def test_outcome_settles_a_task_once_and_says_why_it_cannot(cli, trial_run, name):
    [id] = work(trial_run, 1, lambda _: None)
    assert "--passed or --failed" in cli("outcome", id, exit_code=2).stderr
    assert "no task 'other'" in cli("outcome", "other", "--passed", exit_code=1).stderr
    cli("outcome", id, "--failed")
    assert "already counts as failed" in cli("outcome", id, "--passed", exit_code=1).stderr


@fewer(12)
@given(joined(MARKUP, min_size=1, max_size=2))
@example("".join(MARKUP))
def test_the_report_is_self_contained_and_keeps_entry_text_as_text(markup):
    tags, text = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = text.append
    with sandbox() as box:
        box.learn(f"{TSC[0]} {markup}", TSC[1])
        work(box.run, 10, bool)
        box.cli("report", page := box.repo / "new/page.html")
        parser.feed(page.read_text(encoding="utf-8"))
    assert markup.replace("\x1b[31m", "").strip() in "".join(text)
    assert not {tag for tag, _ in tags} & {"script", "img", "link"}
    assert not any({"src", "href"} & attributes.keys() for _, attributes in tags)
    assert [tag for tag, _ in tags].count("circle") == 1
