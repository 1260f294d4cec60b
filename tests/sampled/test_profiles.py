"""Profiles of made-up samples, whose figures follow by arithmetic."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from sampled import scenes
from sampled.scenes import BIAS, DRAM, HITM, L1, PID, STORE, WALKED, ask, batch, report, rows

from whymiss.cli.report import By
from whymiss.pipeline.sampled.survey import unattributed
from whymiss.sampling import Mapping, Task

HERTZ = 2.5e9


def test_costs_are_periods_times_latencies(parallel):
    sql = "SELECT object, field, accesses, stores, memtime, llc_miss_rate FROM by_field"
    assert ask(parallel, sql) == [
        ("grid", None, 1600 * 5000, None, pytest.approx(400 * 1300 * 5000 / HERTZ), 1),
        ("tallies", "seen", 600 * 5000, None, pytest.approx(600 * 100 * 5000 / HERTZ), 0),
    ]
    sums = "SELECT (SELECT sum(memtime) FROM samples) / (SELECT sum(memtime) FROM costs)"
    assert ask(parallel, sums) == [(pytest.approx(1),)]
    offsets = (
        "SELECT DISTINCT block_offset, function FROM samples WHERE object = 'tallies' ORDER BY 1"
    )
    assert ask(parallel, offsets) == [(0, "count"), (8, "count")]


def test_a_timer_knows_seconds_and_nothing_else(timed):
    sql = "SELECT object, memtime, loads, l1_misses, latency, remote_dram FROM costs ORDER BY 1"
    assert ask(timed, sql) == [(name, pytest.approx(1), *[None] * 4) for name in ("grid", "table")]
    assert ask(timed, "SELECT DISTINCT weight, level, cpu_seconds FROM samples") == [
        (None, None, 1e-3)
    ]


def test_the_report_names_its_source_and_losses(parallel, timed):
    text = report(parallel)
    assert "2200 samples, 4 threads. Source: made up." in text
    assert "All memory time has a name." in text
    assert "22 samples (1.0%) were lost" in text
    assert "throttled sampling 3 times" in text
    assert "A timer sees where time goes, but no counts" in report(timed)


def test_few_samples_are_marked(program, tmp_path):
    def loads(count, name):
        where = {"ip": program.load_in("along_rows"), "address": program.symbols[name]}
        return rows(count, **where, data_source=L1, latency=5)

    text = report(
        scenes.profile(tmp_path / "p", batch(program, loads(30, "grid"), loads(29, "table")))
    )
    assert "29*" in text
    assert "30*" not in text
    assert "* fewer than 30 samples" in text


def test_threads_that_are_left_out_of_a_range_are_counted(program, tmp_path):
    where = {"ip": program.load_in("along_rows"), "address": program.symbols["grid"]}
    loads = rows(20, **where, tid=PID + np.arange(20), data_source=L1, latency=5)
    path = scenes.profile(tmp_path / "p", batch(program, loads))
    assert "and 4 more" in report(path, "range")
    assert "more" not in report(path, "range", None)


def test_latencies_overall_by_address_and_by_node(parallel):
    histogram = "SELECT low, sum(samples)::INT FROM latencies GROUP BY 1 ORDER BY 1"
    assert ask(parallel, histogram) == [(64, 600), (128, 800), (256, 400), (512, 400)]
    parts = "SELECT low FROM address_latencies WHERE object = 'grid' ORDER BY start, low"
    lows = [low for (low,) in ask(parallel, parts)]
    assert lows == sorted(lows)  # the slower CPUs have the later quarters
    nodes = "SELECT node, home, latency FROM node_latencies WHERE home IS NOT NULL ORDER BY 1"
    assert ask(parallel, nodes) == [(0, 0, 200), (1, 0, 450)]
    assert "512-1023" in report(parallel, "latency")
    assert "node 0, remote" in report(parallel, "numa")


def test_only_the_slow_core_is_called_slow(parallel):
    slow = ask(parallel, "SELECT unit, id, slowdown FROM paces WHERE is_slow ORDER BY 1")
    slowdown = pytest.approx(600 / (700 / 3))
    assert slow == [("cpu", 3, slowdown), ("thread", PID + 3, slowdown)]
    assert "CPU 3 does the same work more slowly: 600 cycles" in report(parallel, "core")


def test_other_work_is_not_slower_work(program, tmp_path):
    def loads(cpu, function, latency):
        where = {"ip": program.load_in(function), "address": program.symbols["grid"]}
        return rows(100, **where, cpu=cpu, data_source=DRAM, latency=latency)

    parts = loads(0, "along_rows", 50), loads(1, "along_rows", 50), loads(1, "look_up", 900)
    path = scenes.profile(tmp_path / "p", batch(program, *parts))
    assert ask(path, "SELECT DISTINCT slowdown FROM paces") == [(1,)]


@pytest.mark.parametrize("role", ["loads", "timer"])
@pytest.mark.parametrize(("apart", "verdict"), [(8, "false"), (0, "true"), (64, None)])
def test_sharing_is_told_by_the_bytes(program, tmp_path, role, apart, verdict):
    hardware = {"data_source": HITM if verdict else L1, "latency": 90} if role == "loads" else {}
    parts = [
        rows(100, tid=PID + n, cpu=n, ip=program.load_in("count"), period=10**6, **hardware)
        | {"address": np.full(100, program.symbols["tallies"] + n * apart)}
        for n in range(2)
    ]
    path = scenes.profile(tmp_path / "p", batch(program, *parts, roles=[role]))
    assert ask(path, "SELECT DISTINCT verdict FROM sharing") == [(verdict,)] * bool(verdict)
    assert ask(path, "SELECT kind FROM findings") == [(f"{verdict}_sharing",)] * bool(verdict)


def test_threads_that_follow_each_other_share_no_bytes(program, tmp_path):
    where = {"ip": program.load_in("count"), "period": 10**6}
    parts = [
        rows(100, tid=PID + n, cpu=n % 2, time=(n // 2 * 100 + np.arange(100)) * 10**6, **where)
        | {"address": np.full(100, program.symbols["tallies"] + n % 2 * 8)}
        for n in range(6)
    ]
    path = scenes.profile(tmp_path / "p", batch(program, *parts, roles=["timer"]))
    assert ask(path, "SELECT kind FROM findings") == [("false_sharing",)]


def test_page_faults_do_not_crowd_samples_out_of_the_timeline(program, tmp_path):
    where = {"ip": program.load_in("along_rows"), "address": program.symbols["grid"]}
    parts = rows(40, **where, data_source=L1), rows(400_000, event=1, **where, data_source=0)
    parts[0]["tid"] = PID + np.arange(40)
    path = scenes.profile(tmp_path / "p", batch(program, *parts, roles=["loads", "faults"]))
    assert ask(path, "SELECT count(DISTINCT thread) FROM timeline") == [(40,)]


def test_the_heading_and_verdict_of_processes_with_a_minor_fault(program, tmp_path):
    grid = {"ip": program.load_in("along_rows"), "address": program.symbols["grid"]}
    count, tallies = program.load_in("count"), program.symbols["tallies"]
    parts = [rows(1000, **grid, data_source=L1, latency=50, pid=PID + 9, tid=PID + 9)]
    parts += [rows(100, **grid, data_source=L1, latency=50)]
    assert "1100 samples, 2 processes. " in report(
        scenes.profile(tmp_path / "p", batch(program, *parts))
    )
    parts += [
        rows(50, tid=PID + n, ip=count, address=tallies + 8 * n, data_source=HITM, latency=20)
        for n in range(2)
    ]
    parts = [part | {"period": part["period"] * 1000} for part in parts]
    mappings = (replace(program.mapping, pid=-1),)
    text = report(scenes.profile(tmp_path / "q", batch(program, *parts, mappings=mappings)))
    assert "3 threads, 2 processes. " in text
    assert "The samples point only to minor changes" in text and "(minor)" in text


def test_threads_that_only_read_a_line_do_not_contend(program, tmp_path):
    where = {"ip": program.load_in("along_rows"), "address": program.symbols["grid"]}
    parts = [rows(100, tid=PID + n, cpu=n, **where) for n in range(2)]
    path = scenes.profile(tmp_path / "p", batch(program, *parts, roles=["timer"]))
    assert "No contended line" in report(path, "sharing")


STEPS = np.random.default_rng(1).integers(0, 1 << 18, 200)


@pytest.mark.parametrize(
    ("function", "name", "offsets", "kinds"),
    [
        ("down_columns", "grid", STEPS * 120 + STEPS % 7 * 8, ["stride"]),
        ("along_rows", "grid", STEPS * 120 + STEPS % 7 * 8, []),
        ("advance", "particles", STEPS * 128 + 8, ["unused_bytes"]),
        ("advance", "particles", STEPS % 100 * 128 + 8, []),
        ("look_up", "table", STEPS * 1000, ["tlb"]),
        ("look_up", "table", STEPS % 100 * 8, []),
    ],
)
def test_a_timer_finds_how_a_loop_walks(program, tmp_path, function, name, offsets, kinds):
    busy = rows(200, ip=program.load_in(function), address=program.symbols[name] + offsets)
    idle = rows(200, ip=program.symbols["main"], address=0)
    samples = batch(
        program, *(each | {"period": np.full(200, 10**6)} for each in (busy, idle)), roles=["timer"]
    )
    found = ask(
        scenes.profile(tmp_path / "p", samples), "SELECT kind, gain_low, gain_high FROM findings"
    )
    assert [kind for kind, _, _ in found] == kinds
    assert all(1 <= low < high < 2 for _, low, high in found)  # half the time is elsewhere


def test_hardware_findings(program, parallel, tmp_path):
    found = ask(parallel, "SELECT kind, object, what_if FROM findings ORDER BY rank")
    assert found == [
        ("remote", "grid", ["first-touch grid"]),
        ("false_sharing", "tallies", ["pad-elements tallies to=64"]),
    ]
    where = {"ip": program.load_in("look_up"), "address": program.symbols["table"] + STEPS * 1000}
    for source, kind in (WALKED, "tlb"), (DRAM, "capacity"):
        samples = batch(program, rows(200, **where, data_source=source, latency=300, period=5000))
        assert ask(scenes.profile(tmp_path / kind, samples), "SELECT kind FROM findings") == [
            (kind,)
        ]


def test_the_roofline_has_a_regime_for_each_phase(timed):
    lines = [line.split() for line in report(timed, "roofline").splitlines()]
    regimes = [(line[1], line[4], line[5]) for line in lines if line[1:] and "%" in line[1]]
    assert regimes == [("50.0%", "1", "9"), ("50.0%", "30", "0.006")]
    assert "look_up" in report(timed, "phase")


def test_the_cache_model_gives_an_estimate_apart(parallel, timed):
    sql = "SELECT object, samples, l1_misses FROM estimates ORDER BY 1"
    assert ask(parallel, sql) == [("grid", 1600, 1600), ("tallies", 600, 2)]  # one on each core
    assert "~100.0%" in report(parallel, "estimate")
    assert "--machine" in report(timed, "estimate")


def test_stores_without_a_latency_and_operations_without_an_access(program, tmp_path):
    where = {"ip": program.load_in("count"), "address": program.symbols["tallies"], "latency": 0}
    parts = rows(10, **where, data_source=STORE), rows(50, **where, data_source=0x1E05080021)
    path = scenes.profile(tmp_path / "p", batch(program, *parts, roles=["accesses"]))
    sql = "SELECT loads, stores, latency, memtime FROM costs"
    assert ask(path, sql) == [(0, 10_000, None, pytest.approx(10_000 * 5 / HERTZ))]
    assert ask(path, "SELECT count(*), count(latency) FROM samples") == [(10, 0)]


def test_first_touches(program, tmp_path):
    grid, ip = program.symbols["grid"], program.load_in("along_rows")
    faults = rows(8, event=1, cpu=2, ip=ip, address=grid + 4096 * np.arange(8), period=1)
    samples = batch(program, faults, rows(5, ip=ip, address=grid), roles=["timer", "faults"])
    path = scenes.profile(tmp_path / "p", samples, attribution=_loads(samples))
    sql = "SELECT object, node, pages, function FROM first_touches"
    assert ask(path, sql) == [("grid", 1, 8, "along_rows")]
    assert ask(path, "SELECT sum(samples)::INT FROM costs") == [(5,)]


def _loads(samples):
    return replace(unattributed(len(samples.samples)), access=np.ones(len(samples.samples), "u1"))


def test_an_address_has_the_name_of_its_time(program, tmp_path):
    """The child inherits the program, then runs another; the parent maps a file over its code."""
    ms, child = 10**6, PID + 1
    where = {"ip": program.load_in("along_rows"), "address": program.symbols["grid"]}
    parts = [rows(1, pid=child, time=t * ms, **where, data_source=L1) for t in (2, 4)]
    anonymous = {"ip": 1, "data_source": L1, "address": 0x7000_0800}
    parts += [rows(1, time=t * ms, **anonymous) for t in (1, 6, 8)]
    parts.append(rows(1, time=9 * ms, **anonymous | {"address": 0x6FFF_F000}))
    tasks = Task("fork", child, child, ms, None, PID, PID), Task("exec", child, child, 3 * ms, "x")
    mappings = (
        program.mapping,
        Mapping(PID, 5 * ms, 0x7000_0000, 4096, 0, "/in.dat", executable=False),
        Mapping(PID, 7 * ms, 0x7000_0000, 4096, 0, "//anon", executable=False),
        Mapping(PID, 7 * ms, 0x6FFF_0000, 0x11000, 0, "//anon", executable=False),  # merged
    )
    path = scenes.profile(tmp_path / "p", batch(program, *parts, tasks=tasks, mappings=mappings))
    names = [name for (name,) in ask(path, "SELECT object FROM samples ORDER BY time")]
    mapped = ["in.dat", "mapping at 0x70000000", "mapping at 0x6fff0000"]
    assert names == ["unknown", "grid", "unknown", *mapped]


def test_code_that_takes_the_place_of_other_code(program, tmp_path):
    later = Mapping(PID, 10**9 + 5 * 10**6, BIAS + 0x1000, 0x1000, 0, "/gone/plugin.so")
    first = replace(later, time=0, path="/gone/first.so")
    samples = batch(program, rows(8, ip=BIAS + 0x1010, data_source=L1), mappings=(first, later))
    sql = "SELECT module, samples FROM costs ORDER BY 1"
    assert ask(scenes.profile(tmp_path / "p", samples), sql) == [
        ("[first.so]", 5),
        ("[plugin.so]", 3),
    ]


def test_no_samples_at_all(program, tmp_path):
    path = scenes.profile(tmp_path / "p", batch(program, rows(0, ip=0, address=0), roles=["timer"]))
    assert "No sample was taken" in report(path)


@pytest.mark.parametrize("by", sorted({*get_args(By)} - {"machine"}))
def test_every_report_has_a_table_or_names_a_command(parallel, timed, by):
    for path in parallel, timed:
        body = report(path, by).split("memory time has")[0].split("\n", 2)[2]
        assert "None" not in body
        assert "%" in body or "whymiss" in body or "0x" in body or "No contended" in body
