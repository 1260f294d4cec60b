"""PEBS and IBS from the kernel to the profile: real page faults, with made-up data sources."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sampled.scenes import DRAM, MACHINE, STORE, ask, report
from sampling.hardware import FAULTS

from whymiss.interpose.log import AllocationLog
from whymiss.machine.cpus import host_cpus
from whymiss.monitor.sampling import Sampling
from whymiss.pipeline.native import session
from whymiss.pipeline.native.harvest import Harvest
from whymiss.pipeline.sampled.inputs import Setting
from whymiss.profile.writer import write_profile
from whymiss.sampling import Counters, best_source, named
from whymiss.sampling.counters import Reading
from whymiss.sampling.records import Collector

PAGES, LATENCY = 144 * 16, 200
NO_ACCESS = 0x1E05080021  # what IBS says of other operations


@pytest.fixture
def sample(build, computer, monkeypatch, tmp_path):
    """Gives the profile of touches.c, and what a live page was last told."""
    program = build(Path(__file__).parent / "programs/touches.c", "-O1", "-g", "-no-pie")
    take = Collector.take

    def forged(self, events):
        batch = take(self, events)
        is_load, is_store = batch.having("loads", "accesses"), batch.having("stores")
        sources = np.select([is_load, is_store], [DRAM, STORE], 0).astype(np.uint64)
        sources[batch.having("accesses") & (batch.samples.address < 1 << 32)] = NO_ACCESS
        latency = (is_load * LATENCY).astype(np.uint32)
        return replace(batch, samples=replace(batch.samples, data_source=sources, latency=latency))

    def counters(**targets):
        like = {"flops": "task-clock", "cycles": "task-clock", "lines": "minor-faults"}
        return Counters([replace(named(like[name])[0], name=name) for name in like], **targets)

    def run(processor, period):
        stand_in = computer(processor)
        stand_in.auxiliary = FAULTS
        source, watched = best_source(root=stand_in.root), []
        setting = Setting(source.name, MACHINE, host_cpus())
        monkeypatch.setattr(Collector, "take", forged)
        monkeypatch.setattr(session, "roofline_counters", counters)

        def begin(harvest):
            watched.append(Sampling(harvest, setting))

        order = session.Order(source, [str(program)], period=period)
        with session.sampling(order, begin, lambda harvest: None) as (harvest, _):
            (path := tmp_path / "p").mkdir()
            write_profile(path, [harvest.run(setting)])
        return path, watched[0].figures()

    return run


def test_pebs_loads_and_stores_have_variables_but_the_leaders_samples_do_not_count(sample):
    path, live = sample("sapphire", 1)
    seconds = PAGES * (LATENCY + MACHINE.caches[0].latency) / MACHINE.hertz
    sql = """
        SELECT object, sum(loads)::INT, sum(stores)::INT, sum(llc_misses)::INT, sum(memtime)
        FROM costs GROUP BY 1 ORDER BY 5 DESC LIMIT 2
    """
    assert ask(path, sql) == [
        (name, PAGES // part, PAGES // part, PAGES // part, pytest.approx(seconds / part))
        for name, part in (("grid", 1), ("table", 2))
    ]
    counts = live.variables[0].counts
    assert (counts.loads, counts.stores, counts.memtime) == (PAGES, PAGES, pytest.approx(seconds))
    assert [(live.accesses,)] == ask(path, "SELECT samples FROM runs")
    assert ask(path, "SELECT count(*) FROM samples WHERE object = 'stack' AND address < 2**32") == [
        (0,)
    ]
    assert "Source: Intel PEBS" in report(path)


def test_ibs_keeps_only_accesses_and_the_counters_cover_the_whole_run(sample):
    path, live = sample("zen, new kernel", 144)
    [(loads, latency)] = ask(path, "SELECT loads, latency FROM costs WHERE object = 'grid'")
    assert (loads, latency) == (pytest.approx(PAGES, abs=2 * 144), LATENCY)
    assert "table" not in report(path) and live.variables[0].counts.loads == loads / 144
    sql = "SELECT sum(pages)::INT FROM first_touches"
    [(flops, lines)] = ask(path, "SELECT sum(flops), sum(read_bytes) / 64 FROM timeline")
    assert flops > 0 and 1.5 * PAGES < lines == pytest.approx(ask(path, sql)[0][0], rel=0.05)
    assert "GFLOP" in report(path, "roofline")


def test_readings_are_bounded_and_a_counter_without_a_turn_is_left_out(monkeypatch):
    with closing(AllocationLog()) as log:
        harvest = Harvest(log, [], 0)
    for tick in range(1, 20_001):
        monkeypatch.setattr(Harvest, "seconds", tick)
        counts = {"flops": np.array([np.nan if tick < 3 else tick]), "lines": np.array([np.nan])}
        harvest.add_reading(Reading(tick * 10**9, (-1,), counts, {}))
    counted = harvest._counts_over_time()
    assert len(counted.time) < 5000 and np.diff(counted.time).max() < 25 * 10**9
    assert list(counted.totals) == ["flops"]
    assert counted.totals["flops"][[0, -1]].tolist() == [0, 20_000]
