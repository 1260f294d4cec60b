"""The page of programs that were replayed together, and of a trace of the memory bus."""

import re

import pytest
from bus.conftest import machine_file, traces  # noqa: F401

import whymiss


def test_programs_together(tab, page_of, traces, machine_file, tmp_path):  # noqa: F811
    profile = whymiss.replay(
        [traces["fits"], traces["stream"]],
        machine=machine_file(),
        together=True,
        what_if="partition banks shares=1,3",
        output=tmp_path / "p",
    )
    tab.open(page_of(profile.path), view="co_runs")
    [total] = profile.query("FROM co_run_totals WHERE arrangement = 'partitioned'")
    shown = tab.rows("totals")[2]
    assert shown["throughput"] == f"{total['throughput']:.3f} of 2"
    assert shown["with other processes"] == "0"
    assert [row["which are"] for row in tab.rows("parties")] == ["4 banks", "12 banks"]
    curve = profile.query("FROM colour_curves WHERE program = 'stream' ORDER BY colours")
    drawn = {each["name"]: each["y"] for each in tab.traces("colours")}
    assert drawn["stream"] == pytest.approx([point["slowdown"] for point in curve])


def test_every_view_copes_with_a_bus_trace(tab, page_of, machine_file, tmp_path):  # noqa: F811
    (trace := tmp_path / "bus").write_text("0x0 READ 5\n0x40 WRITE 9\n")
    profile = whymiss.replay(trace, machine=machine_file(), output=tmp_path / "p")
    tab.open(page_of(profile.path))
    for title in tab.page.locator("nav a").all_inner_texts():
        assert not re.search("NaN|undefined|could not be drawn", tab.view(title).text()), title
