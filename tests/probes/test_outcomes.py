from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from driver import TWO_LEVEL, TWO_SOCKET
from probes.collecting import PROGRAMS, Collector, Collectors

import whymiss
from whymiss import probes
from whymiss.probes import Event

COLUMNS = [
    *(f"{level}_{what}" for level in ("l1", "l2", "llc") for what in ("misses", "cold")),
    *("l1_coherence", "l1_prefetched", "l2_prefetched", "l2_useful", "tlb_misses", "local_dram"),
]
SUMS = ", ".join(f"sum({name})::BIGINT AS {name}" for name in ("loads", "stores", *COLUMNS))
BY_PLACE = f"""SELECT object, thread, coalesce(line, 0) AS line, {SUMS}
    FROM costs WHERE object IN ('stream', 'tallies', 'bytes', 'twin') GROUP BY ALL ORDER BY ALL"""


@pytest.fixture(scope="module")
def busy(build, tmp_path_factory):
    program = build(PROGRAMS / "busy.c", "-O2", "-g", "-pthread")
    return whymiss.record(program, output=tmp_path_factory.mktemp("busy") / "busy.trace").path


@cache
def unprobed(trace, machine):
    return whymiss.replay(trace, machine=machine, output=trace.with_name(Path(machine).stem))


def costs(profile):
    table = profile.numpy(BY_PLACE)
    rows = zip(*(column.tolist() for column in table.values()), strict=True)
    return {row[:3]: row[3:] for row in rows if any(row[3:])}


@pytest.mark.parametrize(
    ("machine", "evictions"),
    [(TWO_SOCKET, False), ("skylake-sp", False), ("skylake-sp", True), ("power4", True)],
)
def test_they_add_up_to_the_profile_and_leave_it_as_it_was(busy, tmp_path, machine, evictions):
    seen = Collector("accesses", outcomes=True, evictions=evictions)
    expected = costs(plain := unprobed(busy, machine))
    probed = whymiss.replay(busy, machine=machine, output=tmp_path / "probed", probes=seen.probe)
    assert costs(probed) == expected

    columns = [seen.kind == Event.LOAD, seen.kind == Event.STORE]
    table = np.stack([*columns, *(getattr(seen, name) for name in COLUMNS)], axis=1)
    variable, thread, line = seen.variable, seen.thread, seen.line
    for (name, *place), sums in expected.items():
        rows = (thread == place[0]) & (line == place[1])
        assert tuple(table[rows][variable[rows] == name].sum(axis=0)) == sums
    everything = plain.numpy(f"SELECT {SUMS} FROM costs")
    assert table.sum(axis=0).tolist() == [column[0] for column in everything.values()]
    if evictions:
        levels = Counter(np.concatenate([events.prefetched.level for events in seen.batches]))
        assert (levels[1], levels[2]) == (seen.l1_prefetched.sum(), seen.l2_prefetched.sum())
        assert any(events.evicted.by_prefetch.any() for events in seen.batches)


def test_misses_and_hits_select(trace):
    """100,000 doubles, 16 bytes into a page, are written once, then every other one read thrice."""
    lines, pages, loads = 12_501, 196, 150_000
    expected = {
        "L1 load misses on mesh->cells": 3 * lines,
        "L1 load hits on mesh->cells": loads - 3 * lines,
        "L2 hits on mesh->cells": 3 * lines,
        "each LLC cold miss on mesh->cells": lines - 1,  # the allocator has written to the first
        "LLC load misses on mesh->cells": 0,
        "TLB load misses on mesh->cells": 3 * pages,
    }
    seen = Collectors(*expected)
    probes.replay(trace, seen.probes, machine=TWO_LEVEL)
    assert {selector: len(each) for selector, each in seen.items()} == expected
    assert set(seen["L2 hits on mesh->cells"].cycles) == {40, 40 + 30}


def test_a_stream_evicts_the_line_that_it_used_a_cache_size_before(trace):
    misses = Collector("misses on mesh->cells", evictions=True)
    probes.replay(trace, misses.probe, machine=TWO_LEVEL)
    events = misses.batches[0][1000:12_000]  # of the first stores, once L1 is full of them
    evicted = events.evicted
    assert evicted.event.tolist() == list(range(len(events)))
    assert np.array_equal(evicted.address, events.address - 32 * 1024)
    assert set(zip(*evicted[3:], evicted.level, strict=True)) == {("mesh->cells", True, False, 1)}
