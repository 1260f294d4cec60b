"""What all views share: the file, its tables, folding, markup, and fresh data."""

import math
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import outcomes
import pytest
from driver import whymiss
from hypothesis import given, settings
from hypothesis import strategies as st
from outcomes import CELLS, GRID, SERVER, SOLVE_20, outcome, row, save, save_job, solver, team

from whymiss.report.page import costs, page_data, page_html
from whymiss.report.page.packing import Table, pack
from whymiss.symbols.descriptions import Basis, Description, Location

OLD = Path(__file__).parent.parent / "profile" / "data" / "before-threads"
MARKUP = "</script><img src=x onerror=alert(1)><b>&amp;%{x}"


def written(tmp_path, profile, **options):
    page = tmp_path / "page.html"
    page.write_text(page_html(page_data(profile, **options)))
    return page


def visit_all(tab):
    """The text of every view."""
    titles = tab.page.locator("nav a").all_inner_texts()
    texts = {}
    for title in titles:
        texts[title] = tab.view(title).text()
        assert tab.page.locator("body :is(img, a[href^=http])").count() == 0
        assert not {"NaN", "undefined", "null"} & set(texts[title].split()), title
    return texts


def shares(tab):
    return {row["variable"]: row["memory time"] for row in tab.rows("variable")}


def test_a_page_never_replaces_a_file_unasked_and_leaves_nothing_if_it_fails(tmp_path):
    profile, page = save(tmp_path / "p", solver()), tmp_path / "page.html"
    page.write_text("mine")
    refusals = {
        "--force": [profile, "--html", page],
        "no profile": [tmp_path / "q", "--html", page, "--force"],
        "not a directory": [profile, "--html", page, "--force", "--source-root", page],
        "contradict": [profile, "--html", page, "--no-source", "--source-root", tmp_path],
        "with --html": [profile, "--html", tmp_path / "absent" / "page.html"],
        "add --html": [profile, "--compare", profile],
    }
    for remedy, arguments in refusals.items():
        result = whymiss("report", *arguments)
        assert result.returncode and remedy in result.stderr and result.stderr.count("\n") == 1
    assert page.read_text() == "mine" and sorted(os.listdir(tmp_path)) == ["p", "page.html"]
    assert whymiss("report", profile, "--html", page, "--force").returncode == 0
    assert page.read_text().startswith("<!doctype html>")


def test_markup_is_text_in_every_view(tab, tmp_path, monkeypatch):
    where = Location(MARKUP, f"/src/{MARKUP}.c", 5, outcomes.APP)
    monkeypatch.setattr(outcomes.Names, "locate", lambda self, site: where)
    objects = [Description(MARKUP + str(n), Basis.SOURCE, where, MARKUP, 16) for n in range(3)]
    run = team(objects=objects, command=["app", MARKUP], notes=[MARKUP])
    tab.open(written(tmp_path, save(tmp_path / "p", run)))
    assert MARKUP in tab.text("header")
    texts = visit_all(tab)
    assert all(MARKUP in texts[title] for title in ("Overview", "Variables", "Functions"))
    tab.view("Variables").click(MARKUP + "0")
    assert MARKUP + "0" in tab.text("#selection")
    visit_all(tab)


def test_markup_is_text_in_a_chart(tab, tmp_path):
    tab.open(written(tmp_path, save(tmp_path / "p", solver())), view="test")
    tab.page.evaluate(
        """async (text) => {
            const { addView, chart } = await import("whymiss");
            const traces = [{ type: "bar", x: [text], y: [1], name: text, showlegend: true }];
            const render = (page) => chart(page, "bars", { traces });
            await addView({ id: "test", title: "Test", render });
        }""",
        MARKUP,
    )
    assert tab.page.locator(".xtick text, .legendtext").all_text_contents() == [MARKUP] * 2


@pytest.mark.parametrize("kind", ["old", "empty"])
def test_every_view_opens_on_a_profile_with_little_in_it(tab, tmp_path, kind):
    profile = OLD if kind == "old" else save(tmp_path / "p", outcome([]))
    texts = visit_all(tab.open(written(tmp_path, profile)))
    assert "whymiss run" in texts["Struct layout"] and "whymiss run" in texts["Overview"]


def test_a_url_that_makes_no_sense_shows_the_overview(tab, tmp_path):
    page = written(tmp_path, save(tmp_path / "p", solver()))
    tab.open(page, view="nothing", machine="none", thread="x", variable="gone", line="?", other=1)
    assert tab.text("h1") == "Overview"
    visit_all(tab)


def test_machines_ranks_and_a_second_profile_are_chosen_in_the_header(tab, tmp_path):
    cells = outcome([row(SOLVE_20, CELLS, 100)], machine=SERVER)
    first = save(tmp_path / "first", solver(), cells)
    second = save_job(
        tmp_path / "second", 2, {0: solver(), 1: replace(cells, machine=solver().machine)}
    )
    tab.open(written(tmp_path, first, other=second))
    assert shares(tab)["grid"] == "60.0%"
    assert shares(tab.choose("machine", SERVER.name))["cells"] == "100.0%"
    assert shares(tab.choose("profile", "second"))["grid"] == f"{6000 / 101:.1f}%"
    assert shares(tab.choose("rank", 1))["cells"] == "100.0%"
    assert tab.rows("variable")[0]["size"] == "2 MiB"


def test_opening_ends_with_the_chart_library_loaded(tab, tmp_path):
    tab.open(written(tmp_path, save(tmp_path / "p", solver())))
    assert tab.page.evaluate("'Plotly' in window") is False
    tab.page.evaluate("idleWork()")
    assert tab.page.evaluate("['Plotly' in window, document.body.className]") == [True, "open"]


def test_the_first_tab_stop_skips_the_list_of_views(tab, tmp_path):
    tab.open(written(tmp_path, save(tmp_path / "p", solver())), view="variables")
    for key in "Tab", "Enter", "Tab":
        tab.page.keyboard.press(key)
    assert tab.page.evaluate("document.activeElement.placeholder") == "Find a variable"


def test_a_node_selects_its_threads(tab, tmp_path):
    tab.open(written(tmp_path, save(tmp_path / "p", team()))).choose("node", 1)
    assert (shares(tab)["grid"], shares(tab)["cells"]) == ("40.0%", "60.0%")


def test_the_selected_row_is_shown_however_far_down_it_is(tab, tmp_path):
    page = written(tmp_path, save(tmp_path / "p", solver()))
    tab.open(page, view="variables", variable="data of libc.so.6", **{"variables.variable-rows": 1})
    assert shares(tab) == {"grid": "60.0%", "data of libc.so.6": "10.0%"}


def test_namesakes_are_selected_apart(tab, tmp_path):
    places = [Location(name, "/src/app.c", 5, outcomes.APP) for name in ("f", "g")]
    objects = [Description("buffer", Basis.SOURCE, place) for place in places]
    run = outcome([row(SOLVE_20, 1, 300), row(SOLVE_20, 2, 100)], objects=objects)
    tab.open(written(tmp_path, save(tmp_path / "p", run)))
    assert shares(tab) == {"buffer (f)": "75.0%", "buffer (g)": "25.0%"}


def test_folding_keeps_each_variables_total_and_is_said(tab, tmp_path, monkeypatch):
    monkeypatch.setattr(costs, "_ROWS", 20)
    rows = [row(SOLVE_20, GRID, 300, thread=thread) for thread in range(50)]
    rows += [row(SOLVE_20, CELLS, 100, thread=thread) for thread in range(50)]
    tab.open(written(tmp_path, save(tmp_path / "p", outcome(rows))))
    assert (shares(tab)["grid"], shares(tab)["cells"]) == ("75.0%", "25.0%")
    assert "Folded to fit" in tab.text() and "85.0% of memory time" in tab.text()


def test_lines_are_folded_too_if_threads_are_not_enough(tab, tmp_path, monkeypatch):
    monkeypatch.setattr(costs, "_ROWS", 2)
    rows = [row(site, GRID, cycles) for site, cycles in ((1, 100), (2, 300), (3, 600))]
    tab.open(written(tmp_path, save(tmp_path / "p", outcome(rows))), view="source")
    assert "40.0% of memory time have lost their function or line" in tab.text()
    lines = [(cells["line"], cells["accesses"]) for cells in tab.rows("line")]
    assert lines == [("app.c:21", "100"), ("no line", "200")]


def test_fresh_data_leaves_the_selection_the_focus_and_what_was_typed(tab, tmp_path):
    tab.open(written(tmp_path, save(tmp_path / "p", solver())), view="variables", variable="grid")
    tab.page.get_by_label("Find a variable").press_sequentially("gr")
    tab.page.keyboard.press("ArrowLeft")
    fresh = page_data(save(tmp_path / "q", team()))
    tab.settle().page.evaluate("async (data) => (await import('whymiss')).update(data)", fresh)
    assert shares(tab) == {"grid": "40.0%"} and "grid, by function" in tab.text()
    caret = "[document.activeElement.value, document.activeElement.selectionStart]"
    assert tab.page.evaluate(caret) == ["gr", 1]


def test_tables_arrive_as_they_were_packed_and_group_as_sql_would(tab, tmp_path):
    tab.open(written(tmp_path, save(tmp_path / "p", solver())))
    limits = st.sampled_from([0, 255, 256, 65535, 65536, 2**32 - 1, 2**32, 2**47, -1, 0.5, None])
    cell = st.fixed_dictionaries({"key": st.none() | st.text("a<\0é", max_size=2), "n": limits})

    @settings(max_examples=40)
    @given(st.lists(cell, min_size=1, max_size=8))
    def check(rows):
        arrived, groups = tab.page.evaluate(
            """async (packed) => {
                const table = await (await import("frame/table.js")).unpack(packed);
                return [table.rows(), table.groupBy(["key"], ["n"])];
            }""",
            pack(Table.of_rows(rows)),
        )
        assert arrived == rows
        expected = {each["key"]: [] for each in rows}
        for each in rows:
            expected[each["key"]] += [each["n"]] * (each["n"] is not None)
        assert {group["key"]: group["n"] for group in groups} == {
            key: math.fsum(values) if values else None for key, values in expected.items()
        }

    check()


def test_a_long_table_keeps_large_integers_exact(tab, tmp_path):
    tab.open(written(tmp_path, save(tmp_path / "p", solver())))
    addresses = np.arange(20_000, dtype=np.uint64) * 4096 + 0x7FFF_0000_0001
    last = "async (p) => (await (await import('frame/table.js')).unpack(p)).column('a').at(-1)"
    assert tab.page.evaluate(last, pack(Table({"a": addresses}))) == addresses[-1]
