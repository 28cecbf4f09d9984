import json
from html.parser import HTMLParser

import pytest

from ..support import SLOW, TSC, work

HOSTILE = '</small></title><script>alert(1)</script><img src=x onerror="alert(2)"> & \x1b[31m'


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


@pytest.mark.parametrize(
    ("since", "count"), [("1h", 1), ("2000-01-01", 1), ("2999-01-01T00:00Z", 0), ("0s", 0)]
)
def test_status_counts_changes_since_a_time(cli, name, since, count):
    assert (
        json.loads(cli("status", "--json", "--since", since).stdout)["counts"]["promoted"] == count
    )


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


def test_the_report_is_self_contained_and_keeps_entry_text_as_text(cli, trial_run, learn, tmp_path):
    learn(f"{TSC[0]} {HOSTILE}"[:119], TSC[1])
    work(trial_run, 10, bool)
    cli("report", tmp_path / "new/page.html")
    tags, text = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = text.append
    parser.feed((tmp_path / "new/page.html").read_text(encoding="utf-8"))
    assert "<script>alert(1)</script>" in "".join(text)
    assert not {tag for tag, _ in tags} & {"script", "img", "link"}
    assert not any({"src", "href"} & attributes.keys() for _, attributes in tags)
    assert [tag for tag, _ in tags].count("circle") == 1
