"""The page of a sampled profile."""

import re

import pytest
from sampled.conftest import parallel, program, timed  # noqa: F401


@pytest.mark.parametrize("name", ["parallel", "timed"])
def test_every_view_is_drawn_or_names_a_command(tab, page_of, request, name):
    tab.open(page_of(request.getfixturevalue(name)))
    assert "samples · " in tab.text("#subject")
    for title in tab.page.locator("nav a").all_inner_texts():
        text = tab.view(title).text()
        assert not re.search("NaN|undefined|could not be drawn", text), title
        assert tab.page.locator("main .card").count() or "whymiss " in text, title


def test_the_views_of_samples(tab, page_of, parallel):  # noqa: F811
    tab.open(page_of(parallel), view="cores")
    slowest = tab.rows("cpus")[0]
    assert (slowest["CPU"], slowest["vs. others"][:9]) == ("3", "slow 2.57")
    assert tab.rows("nodes")[0]["latency"] == "450"
    levels = {each["name"]: sum(each["y"]) for each in tab.view("Latency").traces("latencies")}
    assert levels == {"other core": 600, "DRAM": 800, "remote DRAM": 800}
    assert [row["sharing"] for row in tab.view("Sharing").rows("lines")] == ["", "false", "false"]
    assert tab.view("Raw samples").rows("events")[0]["time"] == "0.000000"
    assert tab.view("Instructions").rows("instructions")[0]["function"] == "along_rows"
    assert tab.view("Cache estimate").rows("estimates")[0]["L1 miss"] == "~100.0%"


def test_a_timer_says_what_it_lacks(tab, page_of, timed):  # noqa: F811
    text = tab.open(page_of(timed), view="latency").text()
    assert "A timer gives no latencies." in text
    assert "whymiss run -- ./arrays" in text
    assert "arithmetic" in tab.view("Roofline").text()
