"""A trace that an earlier whymiss wrote still replays, to the counts that its source implies."""

from pathlib import Path

import pytest
from driver import TWO_LEVEL, query, replay, totals

from whymiss.trace.container import VERSION

ROWS, COLUMNS, POINTS, BOUTS = 256, 512, 1000, 10  # of data/sample.c


@pytest.fixture(params=range(1, VERSION + 1))
def trace(request):
    return Path(__file__).parent / f"data/version-{request.param}.trace"


def test_the_counts_are_the_same(trace, tmp_path):
    profile = replay(trace, tmp_path / "p", "--machine", TWO_LEVEL)
    counts = totals(profile, "loads", "stores", "l1_misses")
    # Rows of 4 KiB put a whole column in one set, so every store misses.
    assert counts["grid"] == (0, ROWS * COLUMNS, ROWS * COLUMNS)
    assert counts["total"][:2] == (2 * BOUTS, 2 * BOUTS)
    assert totals(profile, "stores", by="field")["y"] == (POINTS,)
    assert query(profile, "SELECT DISTINCT file, line FROM costs WHERE object = 'grid'") == [
        {"file": "/usr/local/src/sample.c", "line": 24}
    ]
    assert query(profile, "SELECT exit_status, partial FROM runs") == [
        {"exit_status": 7, "partial": False}
    ]


def test_it_has_the_types_that_a_what_if_needs(trace, tmp_path):
    profile = replay(trace, tmp_path / "p", "--machine", TWO_LEVEL, "--what-if", "transpose grid")
    assert totals(profile, "l1_misses")["grid"] == (ROWS * COLUMNS * 8 // 64,)
