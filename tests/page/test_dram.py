"""The view of the DRAM."""

from pathlib import Path

import pytest
from bus import hmtt
from driver import query

import whymiss

DRAM = Path(__file__).parents[1] / "dram"


def test_the_view_agrees_with_the_tables(tab, profile_of, page_of):
    source, machine = DRAM / "programs" / "streams.c", DRAM / "one-channel.toml"
    profile = profile_of(source, "--dram", machine=machine, threads=2)
    [total] = query(profile, "SELECT sum(requests) AS requests FROM dram")
    [rows] = query(profile, "FROM dram_by_object WHERE object = 'rows'")

    tab.open(page_of(profile), view="dram")
    first = tab.rows("variables")[0]
    assert (first["variable"], first["reads"]) == ("rows", "131 k")
    assert first["by threads"] == f"{rows['thread_conflicts'] / rows['requests']:.1%}"
    assert tab.rows("rivals")[0]["by"] == "another thread"
    [banks] = tab.traces("banks")
    assert sum(banks["z"][0]) == total["requests"]
    traces = tab.traces("bandwidth")
    width = traces[0]["x"][1] - traces[0]["x"][0]
    moved = width * sum(sum(trace["y"]) for trace in traces)
    assert moved == pytest.approx(64 * total["requests"])
    assert tab.choose("thread", 1).rows("variables")[0]["reads"] == "65.5 k"


def test_the_pages_of_a_bus_trace_are_listed(tab, page_of, tmp_path):
    requests = [hmtt.tag(hmtt.DUMP), (9, True, 0x5040), (5, False, 0x5080), (1, True, 0x7000)]
    (trace := tmp_path / "a.trace").write_bytes(hmtt.bus_trace(requests))
    entries = [(0xEC, 30_000, 0x7F1234567, 5), (0xEC, 20, 0x400, 7)]
    (table := tmp_path / "a.kt").write_bytes(hmtt.marked_entries(entries, []))
    machine = DRAM / "one-channel.toml"
    profile = whymiss.replay(trace, page_table=table, machine=machine, output=tmp_path / "p")

    tab.open(page_of(profile.path), view="dram")
    titles = "pid", "virtual page", "physical frame", "requests"
    assert [[row[title] for title in titles] for row in tab.rows("mappings")] == [
        ["30000", "0x7f1234567000", "0x5000", "2"],
        ["20", "0x400000", "0x7000", "1"],
    ]
