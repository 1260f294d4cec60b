"""Heap blocks whose lives, or the first uses of whose lines, fall in gaps."""

import pytest
from driver import TWO_LEVEL, totals

from whymiss.pipeline.fast.pacer import Pacer

ROUNDS, FEW, MANY, SIZE, USED = 3000, 100, 5000, 48, 1 << 17


@pytest.mark.parametrize("ending", ["exit(0)", "abort()", "*(volatile int*)8=0"])
def test_brief_blocks_are_counted_with_their_peak(estimated, ending):
    profile = estimated("churn.c", f"-DENDING={ending}", machine=TWO_LEVEL)
    sql = "SELECT blocks, peak_bytes FROM objects WHERE object LIKE 'brief[%' AND blocks > 1"
    assert profile.query(sql) == [{"blocks": (ROUNDS - 1) * FEW + MANY, "peak_bytes": MANY * SIZE}]


def test_the_unused_part_of_a_block_has_no_cold_misses(estimated):
    [cold] = totals(estimated("churn.c", machine=TWO_LEVEL).path, "l2_cold")["roomy"]
    assert cold <= USED * 8 // 64 + 1


@pytest.mark.filterwarnings("error")
def test_a_run_may_end_as_its_first_gap_begins(estimated, monkeypatch):
    def wind_down_for_ever(pacer):
        pacer._run.begin_gap()
        while True:
            yield 0

    monkeypatch.setattr(Pacer, "_wind_down", wind_down_for_ever)
    bars = estimated("churn.c", machine=TWO_LEVEL).query("FROM error_bars")
    assert bars
    assert all(0 <= bar["share_error"] <= 1 for bar in bars)
