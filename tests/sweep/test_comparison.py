"""Several machines in one profile, from counts that the test chooses."""

import re

from driver import in_process
from outcomes import CELLS, GRID, SERVER, SOLVE_20, SOLVE_21, outcome, row, save

from whymiss.report.wide import in_parts


def compared(profile, *options):
    return in_process("report", profile, "--by", "machine", *options).stdout


def cells(text):
    return [re.split(r"\s{2,}", line.strip()) for line in text.splitlines()]


def test_machines_stand_side_by_side(tmp_path):
    """Both run at 2.5 GHz. Only the second has `cells`."""
    small = outcome([row(SOLVE_20, GRID, 10_000, 1000, l1_misses=500, l2_misses=100)])
    rows = [
        row(SOLVE_20, GRID, 2500, 1000, l1_misses=250, l3_misses=10, remote_dram=7),
        row(SOLVE_21, CELLS, 2500, 1000),
    ]
    lines = cells(compared(save(tmp_path / "p", small, outcome(rows, machine=SERVER))))
    for line in (
        ["whole run", "two-level", "two-socket"],
        ["memory time", "4 us", "2 us", "0.50x"],
        ["LLC misses", "100", "10"],
        ["remote lines", "0", "7"],
        ["grid", "4 us", "1 us", "0.25x"],
        ["cells", "-", "1 us"],
        ["grid", "50.0% / 10.0%", "25.0% /", "1.0%"],
    ):
        assert line in lines
    assert not any(line[0] == "false sharing" for line in lines)


def test_one_machine_and_left_out_rows_are_mentioned(tmp_path):
    rows = [row(SOLVE_20, GRID, 100), row(SOLVE_21, CELLS, 900)]
    text = compared(save(tmp_path / "p", outcome(rows)), "--top", 1)
    assert "cells" in text and "grid" not in text
    assert "1 more row" in text and "has one machine" in text


def test_columns_beyond_the_width_go_to_another_table():
    parts = list(in_parts(12, "name", ["a", "b", "c"], [["x", "11", "22", "33"]]))
    assert [[heading.title for heading in headings] for headings, _ in parts] == [
        ["name", "a", "b"],
        ["name", "c"],
    ]
    assert [lines for _, lines in parts] == [[["x", "11", "22"]], [["x", "33"]]]
