"""`slotproof audit`: its text, its page and its gates."""

import json
from html.parser import HTMLParser

import pytest

from tests.support.meetings import room, sloped_json, task_json

# Were any work done on this many tasks, the test would time out.
ENDLESS = ("-n", 10**9)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.text += data


def test_a_file_gives_the_same_report_as_the_settings_that_made_it(cli):
    tasks = cli("generate", "-n", 30).out
    generated = cli("audit", "--start", 5, "-n", 20, "--json").json
    piped = cli("audit", "-", "--start", 5, "-n", 20, "--json", stdin=tasks).json
    del generated["distributions"]["attempts"]
    assert piped == generated | {"name": "standard input", "rejections": {}}
    assert (piped["version"], piped["tasks"]) == (1, 20)


@pytest.mark.long
def test_presets_side_by_side(cli):
    both = ("audit", "--difficulty", "Easy, expert", "-n", 40)
    easy, expert = cli(*both, "--json").lines
    assert expert == cli("audit", "--difficulty", "expert", "-n", 40, "--json").json
    rows = [line.split() for line in cli(*both, "--html", "both.html").out.splitlines()]
    shares = [f"{report['policies']['random_valid']:.3f}" for report in (easy, expert)]
    assert ["random_valid", *shares] in rows
    page = Page(cli.folder / "both.html")
    assert all(share in page.text for share in shares)
    assert page.tags.count("svg") == 2 * (len(easy["distributions"]) + len(easy["optimum"]))


def test_files_side_by_side_even_if_one_has_nothing_to_rate(cli):
    full = cli.write("full.jsonl", task_json(rooms=[room(1, [[0, 48]])]))
    text = cli("audit", full, cli.write("good.jsonl", sloped_json()), "--html", "a.html").out
    assert ["random", "-", "0.650"] in [line.split() for line in text.splitlines()]
    cli("audit", full, "--html", "a.html")
    assert "teach nothing" in Page(cli.folder / "a.html").text


def test_users_text_stays_text_and_the_page_needs_nothing_else(cli):
    name, task_id = 'a"><img src=x>&amp;.jsonl', "<script>alert(1)</script>\x1b[2J"
    cli.write(name, *[sloped_json(task_id=task_id)] * 2)
    assert "\x1b" not in cli("audit", name, "--html", "audit.html").out
    page = Page(cli.folder / "audit.html")
    assert name in page.text
    assert "<script>alert(1)</script>\\x1b[2J" in page.text
    assert not {"script", "img", "link"} & set(page.tags)
    assert not {"src", "href"} & page.attributes
    assert "url(" not in page.text


@pytest.mark.parametrize(
    ("condition", "failure"),
    [
        ("policies.random_valid>0.7", "policies.random_valid is 0.8125, which is > 0.7"),
        ("policies.random_valid > 0.9", None),
        ("policies.*<0.63", "policies.earliest_valid is 0.625"),
        ("flags.duplicate>0", None),
        ("flags.duplicate>=0", "flags.duplicate is 0"),
        ("tasks!=1", None),
        ("distributions.best_score.mean<=0.81", "is 0.8"),
        ("optimum.hour.11==1", "optimum.hour.11 is 1"),
        ("optimum.hour.*>0.5", "optimum.hour.11 is 1"),
        ("optimum.day.6>0", None),
    ],
)
def test_gates(cli, condition, failure):
    tasks = cli.write("tasks.jsonl", sloped_json())
    gates = ("--fail-if", condition, "--fail-if", "flags.infeasible>0")
    result = cli("audit", tasks, "--json", "--html", "a.html", *gates, status=int(bool(failure)))
    assert (failure or "") in result.err
    assert json.loads(result.out)["tasks"] == 1
    assert (cli.folder / "a.html").exists()


def test_a_gate_does_not_pass_on_a_figure_that_has_no_value(cli):
    full = cli.write("full.jsonl", task_json(rooms=[room(1, [[0, 48]])]))
    assert "no value" in cli("audit", full, "--fail-if", "policies.random>0.5", status=1).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--fail-if", "policies.random_vaild>0.7"), 'did you mean "policies.random_valid"'),
        (("--fail-if", "duplicate>0"), 'did you mean "flags.duplicate"'),
        (("--fail-if", "distributions.best_score<1"), '"distributions.best_score.mean"'),
        (("--fail-if", "policies.random"), "with the quotes"),
        (("--fail-if", "policies.random>nan"), "is not a number"),
        (("--fail-if", "policies.random>70"), "a share from 0 to 1"),
        (("--difficulty", "easy,exprt"), 'did you mean "expert"'),
        (("--difficulty", "easy,"), "lacks a name"),
        (("--html", "no/such/folder.html"), "cannot be written"),
        (("--html", "-"), "must name a file"),
    ],
)
def test_mistakes_are_refused_before_any_work(cli, arguments, message):
    assert message in cli("audit", *ENDLESS, *arguments, status=2).err


def test_mistakes_with_a_file(cli):
    tasks = cli.write("tasks.jsonl", sloped_json())
    attempts = ("--fail-if", "distributions.attempts.mean>9")
    assert "only generated tasks" in cli("audit", tasks, *attempts, status=2).err
    assert "already used" in cli("audit", tasks, "--html", f"./{tasks}", status=2).err
    bad = cli.write("bad.jsonl", sloped_json(), sloped_json(num_days=0))
    assert "line 2: num_days" in cli("audit", bad, "--html", "a.html", status=2).err
    assert not (cli.folder / "a.html").exists()
