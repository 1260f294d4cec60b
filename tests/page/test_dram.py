"""The view of the DRAM."""

from pathlib import Path

import pytest
from driver import query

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
