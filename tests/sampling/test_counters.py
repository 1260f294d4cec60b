import math
import os
import threading

import numpy as np
import pytest
from sampling.hardware import FIRST, LAST

from whymiss.errors import WhymissError
from whymiss.sampling import Counters, counters, named, roofline, roofline_counters, roofline_events

FEW = 30  # faults of a new thread's stack, or of code that had not run yet


def test_counts_all_threads_and_children_over_time(toucher):
    with Counters(["minor-faults", "task-clock"], pids=toucher.pid) as counting:
        totals = []
        for letter in "monf":
            toucher.ask(letter, 1000)
            totals.append(counting.read().total("minor-faults"))
    assert all(1000 <= step < 1000 + 3 * FEW for step in np.diff([0, *totals]))
    last = counting.read()
    toucher.ask("m", 100)
    assert counting.read().total("minor-faults") == last.total("minor-faults") >= totals[-1]
    assert last.keys == (-1,) and last.coverage["task-clock"] == [1]


def test_counts_by_thread_and_keeps_those_that_end(toucher):
    with Counters("minor-faults", by="thread", pids=toucher.pid) as counting:
        main, other = toucher.ask("m", 200), toucher.ask("o", 700)
        toucher.end()
        counting.read()
    reading = counting.read()
    counts = dict(zip(reading.keys, reading.counts["minor-faults"], strict=True))
    assert 200 <= counts[main.tid] < 200 + FEW and 700 <= counts[other.tid] < 700 + FEW


def test_a_new_thread_is_counted_from_the_next_reading(perf_events):
    go = threading.Event()
    thread = threading.Thread(target=lambda: (go.wait(), sum(range(100_000))))
    with Counters("task-clock", by="thread") as counting:
        thread.start()
        counting.read()
        go.set()
        thread.join()
    reading = counting.read()
    assert reading.counts["task-clock"][reading.keys.index(thread.native_id)] > 0


def test_time_on_other_cpus_is_not_mistaken_for_multiplexing(computer, toucher):
    if FIRST == LAST:
        pytest.skip("needs two CPUs")
    faults_in_disguise = named("instructions", computer("alder").root)
    with Counters(faults_in_disguise, by="cpu", pids=toucher.pid) as counting:
        for cpu, pages in (FIRST, 2000), (LAST, 6000):
            os.sched_setaffinity(toucher.pid, {cpu})
            toucher.ask("m", pages)
    reading = counting.read()
    counts = dict(zip(reading.keys, reading.counts["instructions"], strict=True))
    assert (counts[FIRST], counts[LAST]) == pytest.approx((2000, 6000), rel=0.05)


def test_each_stretch_is_scaled_by_its_own_turn(computer, toucher, monkeypatch):
    events = named("instructions", computer("skylake").root)
    steps = [  # count, enabled, running; then the estimate and the coverage
        ((0, 100, 0), math.nan, 0),
        ((10, 200, 50), 40, 0.25),
        ((10, 300, 50), 40, 0.25),
        ((110, 400, 150), 240, 0.375),
    ]
    with Counters(events, by="thread", pids=toucher.pid) as counting:
        for values, estimate, coverage in steps:
            monkeypatch.setattr(counters, "_values", lambda descriptor, values=values: values)
            reading = counting.read()
            assert reading.counts["instructions"][0] == pytest.approx(estimate, nan_ok=True)
            assert reading.coverage["instructions"][0] == coverage


INTEL_FLOPS = {0x03C7: 1, 0x04C7: 2, 0x18C7: 4, 0x60C7: 8, 0x80C7: 16}


@pytest.mark.parametrize(
    ("processor", "counts_per_flop", "expected"),
    [
        ("skylake", {0x18C7: 1 / 4}, INTEL_FLOPS),  # NumPy uses 256-bit vectors
        ("sapphire", {0x60C7: 1 / 8}, INTEL_FLOPS),
        ("skylake", {0x03C7: 0.3, 0xFF03: 0.01}, {}),  # Haswell's events of these numbers differ
        ("zen", {0x0F03: 1, 0xFF03: 1}, {0x0F03: 1}),
        ("zen", {0xFF03: 1}, {0xFF03: 1}),
    ],
)
def test_flop_events_must_count_known_arithmetic(
    computer, monkeypatch, processor, counts_per_flop, expected
):
    cpu = computer(processor)

    def values(descriptor):
        rate = counts_per_flop.get(cpu.opened[descriptor].config, 0)
        return rate * roofline.ELEMENTS * roofline.REPEATS, 1, 1

    monkeypatch.setattr(counters, "_values", values)
    events = roofline_events(cpu.root)
    assert {each.config: each.weight for each in events if each.name == "flops"} == expected
    others = {each.name: each.config for each in events if each.name != "flops"}
    assert others == {"instructions": 0xC0, "cycles": 0x3C, "lines": 0x412E}


@pytest.mark.parametrize(("processor", "paranoid"), [("virtual", 2), ("skylake", 3)])
def test_no_roofline_without_usable_counters(computer, processor, paranoid):
    assert roofline_events(computer(processor, paranoid).root) == ()


def test_real_hardware_counts_flops(perf_events):
    counting = roofline_counters()
    if counting is None or "flops" not in counting.names:
        pytest.skip("this computer counts no FLOPs")
    values = np.ones(1 << 16, np.float32)
    with counting:
        for _ in range(10_000):
            values *= 1
    assert counting.read().total("flops") == pytest.approx(10_000 << 16, rel=0.2)


def test_misuse_is_explained():
    with pytest.raises(WhymissError, match="thread or cpu"):
        Counters("task-clock", by="core")
    with pytest.raises(WhymissError, match="start"):
        Counters("task-clock").read()
