"""Estimates of a program whose counts follow from its source, and how they are shown."""

import json

import numpy as np
import pytest
from driver import TWO_LEVEL, in_process, totals

import whymiss
from whymiss.errors import WhymissError

STEPS, ROUNDS, BLOCKS, SMALL, LARGE = 100_000, 300, 200_000, 1 << 9, 1 << 19


@pytest.fixture(scope="module")
def profile(estimated):
    return estimated("turns.c", machine=TWO_LEVEL)


def test_most_of_the_run_is_skipped(profile):
    [run] = profile.query("FROM runs")
    assert run["simulated_share"] < 0.5
    assert run["unseen_share"] < 0.01


def test_code_is_counted_in_full(profile):
    sql = "SELECT sum(loads) AS loads FROM costs WHERE object IN ('small', 'large')"
    assert profile.query(sql)[0]["loads"] == pytest.approx(5 * STEPS * ROUNDS, rel=1e-3)


def test_slow_uses_of_a_function_are_not_favoured(profile):
    loads = {name: loads for name, (loads,) in totals(profile.path, "loads").items()}
    assert loads["large"] / (5 * STEPS * ROUNDS) == pytest.approx(1 / 5, abs=0.08)


def test_each_process_is_estimated_and_stopped_stretches_are_not(profile):
    sql = "SELECT process, object, sum(stores) AS stores FROM costs WHERE function = 'fill'"
    rows = profile.query(f"{sql} GROUP BY ALL HAVING sum(stores) > 0 ORDER BY process")
    assert [row["object"] for row in rows] == ["late", "late"]
    stores = [row["stores"] for row in rows]
    assert stores == pytest.approx([50_000 * SMALL, 100_000 * SMALL], rel=0.01)


def test_every_allocation_is_seen(profile):
    assert profile.query("SELECT max(blocks) AS blocks FROM objects") == [{"blocks": BLOCKS}]


def test_causes_add_up_and_no_line_is_cold_twice(profile):
    columns = "l1_misses", "l1_cold", "l1_capacity", "l1_conflict", "l1_coherence"
    misses, cold, *others = totals(profile.path, *columns)["large"]
    assert misses == cold + sum(others)
    assert cold <= LARGE * 8 // 64 + 1


def test_the_tables_agree(profile):
    [row] = profile.query(
        """
        SELECT (SELECT sum(memtime) FROM costs) AS costs,
            (SELECT sum(memtime) FROM timeline) AS timeline,
            (SELECT sum(memtime) FROM bursts) AS bursts,
            (SELECT sum(ended - started - waited) FROM threads) AS threads,
            (SELECT sum(seconds) FROM phases) AS phases,
            (SELECT sum(memtime) FROM functions WHERE function = 'main') AS functions
        """
    )
    assert row == pytest.approx(dict.fromkeys(row, row["costs"]), rel=0.02)


def test_error_bars_are_the_spread_of_the_resamples(profile):
    sql = "SELECT sum(deviation) FILTER (object = 'large') AS own, sum(deviation) AS whole"
    moves = profile.numpy(f"{sql} FROM resamples GROUP BY resample")
    [bar] = profile.query("FROM error_bars WHERE object = 'large' LIMIT 1")
    whole = bar["memtime"] / bar["share"]
    shares = (moves["own"] - bar["share"] * moves["whole"]) / whole
    assert len(shares) == 16
    assert bar["memtime_error"] == pytest.approx(
        2.2 * np.sqrt(np.mean(moves["own"] ** 2)), rel=1e-3
    )
    assert bar["share_error"] == pytest.approx(2.2 * np.sqrt(np.mean(shares**2)), rel=1e-3)


@pytest.mark.parametrize("by", ["object", "line", "thread"])
def test_reports_show_the_errors(profile, by):
    text = in_process("report", profile.path, "--by", by).stdout
    assert "All figures are estimated from" in text
    assert "+-" in text.splitlines()[4]


def test_a_gate_allows_for_the_errors(profile):
    [machine] = (diff := whymiss.diff(profile, profile)).machines
    assert machine.total.percent == 0 < machine.total.error
    object.__setattr__(machine.total, "percent", 1 + machine.total.error / 2)
    assert diff.regressions(1) == []
    object.__setattr__(machine.total, "percent", 1 + machine.total.error * 2)
    assert diff.regressions(1) == [machine]
    printed = json.loads(in_process("diff", profile.path, profile.path, "--format", "json").stdout)
    assert printed["machines"][0]["total"]["error"] == pytest.approx(machine.total.error)


def test_a_short_run_is_exact(tmp_path):
    exact, fast = (
        whymiss.run(["true"], machine=TWO_LEVEL, fast=fast, output=tmp_path / str(fast))
        for fast in (False, True)
    )
    assert totals(fast.path, "loads", "l1_misses") == totals(exact.path, "loads", "l1_misses")
    assert fast.query("SELECT simulated_share FROM runs") == [{"simulated_share": None}]
    assert fast.query("FROM error_bars") == []


@pytest.mark.parametrize(
    "options",
    [
        {"dram": True},
        {"live": True},
        {"only_in": "main"},
        {"skip": "1s"},
        {"probes": ["probe.py"]},
        {"machine": ["zen3", "zen4"]},
    ],
)
def test_what_cannot_be_estimated_is_refused(options):
    with pytest.raises(WhymissError, match="--fast does not work with"):
        whymiss.run(["true"], fast=True, **options)


@pytest.fixture(scope="module")
def rota(estimated):
    return estimated("rota.c", machine=TWO_LEVEL)


def test_code_that_few_windows_see_is_counted_in_full(rota):
    sql = "SELECT sum(stores) AS stores FROM costs WHERE object = 'data' GROUP BY function"
    assert np.median(rota.numpy(sql)["stores"]) == pytest.approx(400 * 200, rel=0.01)


def test_a_long_loop_is_counted_apart_from_its_function(rota):
    assert totals(rota.path, "stores")["wide"] == pytest.approx((2_000_000 * 256,), rel=0.02)
