"""The views that divide memory time, on a real run, against `query`."""

from pathlib import Path

import pytest
from driver import execute, query
from driver import run_command as command

from whymiss.text import count, percent

BODIES = Path(__file__).parent / "programs" / "bodies.c"
SUMS = """sum(memtime) AS memtime, sum(loads)::BIGINT AS loads, sum(stores)::BIGINT AS stores,
    sum(loads + stores)::BIGINT AS accesses, sum(l1_misses)::BIGINT AS l1,
    sum(l2_misses)::BIGINT AS l2, sum(l3_misses)::BIGINT AS l3"""
DRIFT = 19  # the line of its loop


@pytest.fixture
def profile(profile_of):
    return profile_of(BODIES)


@pytest.fixture
def page(page_of, profile):
    return page_of(profile)


def costs(profile, key, where="true"):
    sql = f"SELECT {key} AS key, {SUMS} FROM costs WHERE {where} GROUP BY ALL ORDER BY 2 DESC"
    return query(profile, sql)


def assert_costs(shown, title, expected, first=2):
    total = sum(row["memtime"] for row in expected)
    assert len(shown) >= min(first, len(expected)) > 0
    for cells, row in zip(shown[:first], expected, strict=False):
        assert cells[title] == str(row["key"])
        assert cells["memory time"] == percent(row["memtime"], total)
        for level in ("l1", "l3"):
            assert cells[f"{level.upper()} miss"] == percent(row[level], row["accesses"])


def wholes(rows, title="variable"):
    return [row for row in rows if not row[title].startswith(".")]


def test_it_opens_on_the_findings_and_the_top_variables(tab, page, profile):
    tab.open(page)
    findings = query(profile, "FROM findings WHERE NOT minor ORDER BY rank")
    assert {row["kind"] for row in findings} == {"unused_bytes", "false_sharing"}
    for finding in findings:
        assert finding["cause"] in tab.text() and finding["change"] in tab.text()
    assert_costs(wholes(tab.rows("variable")), "variable", costs(profile, "object"))
    assert findings[0]["replay_command"] in tab.click("Try it without editing").text()
    tab.click("tallies")
    assert "False sharing" in tab.text() and "unused bytes" not in tab.text()


def test_advice_that_may_gain_nothing_looks_unsure(tab, page_of, profile_of):
    tab.open(page_of(profile_of("particles.cpp", flags=("-DFIXED",), threads=1)))
    assert "Unsure, and may gain nothing" in tab.text()
    assert tab.text(".finding.muted .gain").startswith("no gain, or")


def test_variables_and_functions_each_within_the_other(tab, page, profile):
    tab.open(page).view("Variables").click("bodies")
    expected = costs(profile, "function", "object = 'bodies'")
    assert_costs(tab.rows("within-function"), "function", expected)
    tab.click("Clear", "header").view("Functions").choose("split by", "nothing")
    assert_costs(tab.rows("function"), "function", costs(profile, "function"))
    expected = costs(profile, "object", "function = 'drift'")
    assert_costs(tab.click("drift").rows("within-variable"), "variable", expected, 1)
    [main] = query(
        profile, "SELECT sum(loads + stores) AS n FROM functions WHERE function = 'main'"
    )
    shown = {row["function"]: row["accesses"] for row in tab.rows("inclusive")}
    assert shown["main"] == count(int(main["n"]))


def test_counts_of_every_level_sort_both_ways(tab, page, profile):
    tab.open(page, view="variables").choose("show", "counts").choose("split by", "nothing")
    expected = sorted(costs(profile, "object"), key=lambda row: -row["l2"])
    top = tab.click("L2 misses").rows("variable")[0]
    assert [top[title] for title in ("loads", "stores", "L1 misses", "L2 misses", "L3 misses")] == [
        count(expected[0][name]) for name in ("loads", "stores", "l1", "l2", "l3")
    ]
    assert tab.click("L2 misses").rows("variable")[0]["L2 misses"] == count(expected[-1]["l2"])


def test_a_selection_follows_through_views_reloads_and_the_back_button(tab, page, profile):
    tab.open(page).choose("thread", 2).view("Variables")
    expected = costs(profile, "object", "thread = 2")
    assert_costs(wholes(tab.rows("variable")), "variable", expected, 1)
    tab.page.reload()
    assert_costs(wholes(tab.settle().rows("variable")), "variable", expected, 1)
    tab.page.go_back()
    tab.page.go_back()
    assert_costs(wholes(tab.settle().rows("variable")), "variable", costs(profile, "object"))


def test_a_phase_shows_its_traffic_and_a_view_without_phases_says_so(tab, page, profile):
    tab.open(page, view="variables", phase=0)
    sql = "SELECT sum(reads)::BIGINT AS n FROM page_traffic WHERE phase = 0 AND object = 'bodies'"
    top = tab.rows("phase")[0]
    assert (top["variable"], top["lines read"]) == ("bodies", count(query(profile, sql)[0]["n"]))
    assert "not divided by phase" in tab.view("Struct layout").text("header")


def test_a_phase_has_its_costs_estimated_from_the_samples(tab, page, profile):
    tab.open(page, phase=0)
    place = "parse_filename(file) || ':' || line"
    for view, key, value in (
        ("Variables", "variable", "object"),
        ("Functions", "function", "function"),
        ("Source", "line", place),
    ):
        sql = f"SELECT {value} AS key, sum(weight * latency) AS cycles, count(*) AS samples "
        rows = query(profile, sql + "FROM samples WHERE phase = 0 GROUP BY 1 ORDER BY 2 DESC")
        top = tab.view(view).rows("phase-costs")[0]
        assert (top[key], top["samples"]) == (rows[0]["key"], count(rows[0]["samples"]))
        assert top["memory time"] == percent(rows[0]["cycles"], sum(r["cycles"] for r in rows))
        assert "over all phases" in tab.text()
    assert tab.open(page, view="functions", phase=99).text().count("No access was sampled") == 1


def test_source_has_each_lines_cost_beside_its_text(tab, page, profile):
    tab.open(page).click(f"bodies.c:{DRIFT} →")
    rows = tab.rows("listing")
    assert [row["source"] for row in rows] == BODIES.read_text().splitlines()
    [expected] = costs(profile, "line", f"file = '{BODIES}' AND line = {DRIFT}")
    assert rows[DRIFT - 1]["accesses"] == count(expected["accesses"]) == "480 k"
    assert tab.text(".listing .selected .keyword") == "for"
    assert tab.page.locator(".selected .stack i").first.get_attribute("title").startswith("bodies")
    assert tab.page.locator("main img").count() == 0


def test_data_structures_are_where_the_program_says(tab, build, page_of, tmp_path):
    program = build(BODIES, "-O2", "-g", "-fopenmp")
    printed = execute(command(tmp_path / "p", [program])).stdout.split()
    tab.open(page_of(tmp_path / "p"), view="structures")
    rows = {row["variable"]: row for row in tab.rows("structures")}
    titles = "storage", "address", "size", "site", "reads", "writes"
    bodies, tallies = ([rows[name][title] for title in titles] for name in ("bodies", "tallies"))
    assert bodies == ["heap", hex(int(printed[0])), "2.44 MiB", "bodies.c:23", "320 k", "160 k"]
    assert tallies == ["static", hex(int(printed[1])), "32 B", "bodies.c:16", "80 k", "80 k"]


def test_layout_tells_hot_unused_and_contended_fields(tab, page):
    tab.open(page, view="layout")
    assert [
        (row["field"], row["offset"], row["size"], row["use"]) for row in tab.rows("fields")
    ] == [
        ("kind", "0", "1 B", "seldom used"),
        ("at.x", "8", "8 B", "hot"),
        ("at.y", "16", "8 B", "unused"),
        ("mass", "24", "8 B", "hot"),
        ("name", "32", "96 B", "unused"),
    ]
    assert f"Padding\n{percent(7, 128)}" in tab.text()
    tab.choose("struct", "tallies")
    contended = tab.page.locator(".cache-line").first.locator(".contended").all_inner_texts()
    assert contended == [f"[{n}].seen" for n in range(4)]


def test_the_keyboard_alone_will_do(tab, page):
    keys = tab.open(page).page.keyboard
    keys.press("]")
    assert tab.settle().text("h1") == "Variables"
    tab.page.get_by_label("Find a variable").focus()
    for key in "TAL li":
        keys.press(key)
        tab.settle()
    assert [row["variable"] for row in wholes(tab.rows("variable"))] == ["tallies"]
    while tab.page.evaluate("document.activeElement.textContent") != "tallies":
        keys.press("Tab")
    keys.press("Enter")
    assert "variable=tallies" in tab.settle().page.url
    assert tab.page.evaluate("document.activeElement.textContent") == "tallies"
    keys.press("Escape")
    assert "variable=" not in tab.settle().page.url
