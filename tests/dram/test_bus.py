"""What the caches and the page walker send to the DRAM, and how that holds threads up."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from simulate.harness import MEMORY_LATENCY, Program, cache, feed, machine, supply

from whymiss.events.objects import FrameLayout
from whymiss.events.records import Detail, Kind, detail_tag
from whymiss.events.sites import Sites
from whymiss.machine import Prefetcher, Tlb
from whymiss.machine.dram import AddressMap, apply_masks
from whymiss.machine.dram_catalogue import generic_dram
from whymiss.simulate import Race, Simulator
from whymiss.simulate import simulator as simulator_module
from whymiss.simulate.bus.requests import REQUEST, Cause

BASE, PAGE, ROW = 1 << 32, 4096, 1 << 17
BANKS = tuple(1 << bit for bit in range(13, 17))
DDR4 = generic_dram("DDR4-3200", 1)
# One channel of 16 banks that are never refreshed, at the test machines' clock.
PLAIN = replace(
    DDR4, map=AddressMap(17, bank=BANKS), timing=replace(DDR4.timing, ck=1.0, refi=10**12)
)
TLB = [Tlb(4, 4, 10)]


class Rig(Program):
    def __init__(self, *caches, prepare=lambda simulator: None, dram=PLAIN, **rest):
        self.sites, self.batches = Sites(), []
        described = machine(*caches, dram=dram, **rest)
        self.simulator = Simulator(described, self.sites, lambda _: FrameLayout([]))
        self.simulator.model_dram(self.batches.append)
        prepare(self.simulator)
        self.space = self.simulator.add_space()
        self.thread = self.simulator.add_thread(self.space, 0, 0, 0)

    def add(self, process, thread, cpu):
        space = self.simulator.add_space() if process else self.space
        return self.simulator.add_thread(space, process, thread, cpu)

    def requests(self, cause=None):
        self.simulator.results()
        requests = np.concatenate([np.zeros(0, REQUEST), *self.batches])
        return requests if cause is None else requests[requests["cause"] == cause]

    def sum(self, column):
        return self.simulator.results().dram.accounts[column].sum()

    def race(self, plans):
        """Each thread loads its addresses."""
        race, site = Race(), self.record(Kind.LOAD, 0)[1]
        arrays = [supply(thread, [(a, site) for a in each]) for thread, each in plans.items()]
        for thread in plans:
            race.enter(thread)
        while len(race):
            if thread := race.run(1 << 20):
                race.leave(thread)
        del arrays


def lines(start, count, step=64):
    return range(start, start + count * step, step)


def test_misses_and_write_backs_reach_the_bus_in_order():
    rig = Rig(cache(1, 2))
    first, second = rig.allocate(BASE, PAGE), rig.allocate(BASE + PAGE, PAGE)
    rig.store(BASE)
    rig.load(BASE + PAGE, BASE + PAGE + 8, BASE + PAGE + 64)
    rig.access(Kind.STREAM, BASE + 128, BASE + 136)
    rig.access(Kind.PREFETCH, BASE + 256)
    assert rig.requests()[["virtual", "cause", "object"]].tolist() == [
        (BASE, Cause.DEMAND, first),
        (BASE + PAGE, Cause.DEMAND, second),
        (BASE + PAGE + 64, Cause.DEMAND, second),
        (BASE, Cause.WRITE_BACK, first),  # not the object that displaced it
        (BASE + 128, Cause.STREAM, first),
        (BASE + 256, Cause.PREFETCH, first),
    ]


def test_a_long_line_takes_several_bursts():
    rig = Rig(cache(4, 2, line=256))
    rig.load(BASE + 100)
    assert rig.requests()["virtual"].tolist() == list(lines(BASE, 4))


def test_what_the_rows_cost_beyond_a_hit_is_added_to_the_clock():
    rig = Rig()
    rig.load(BASE, BASE + 64, BASE + ROW, BASE + 128)
    rcd, rp = PLAIN.timing.rcd, PLAIN.timing.rp
    assert rig.thread.clock == 4 * MEMORY_LATENCY + rcd + 2 * (rp + rcd)
    assert rig.total("cycles") == 4 * MEMORY_LATENCY
    assert rig.requests()["time"].tolist() == [0, 200 + rcd, 400 + rcd, 600 + 2 * rcd + rp]
    assert rig.sum("reopened") == 1


@pytest.mark.parametrize("levels", [1, 2])
def test_walks_read_the_tables_through_the_caches_below_the_first(levels):
    rig = Rig(*[cache(64, 8), cache(1024, 16)][:levels], tlbs=TLB)
    table, other = rig.allocate(BASE, 1 << 21), rig.allocate(BASE + (1 << 21), PAGE)
    rig.load(*lines(BASE, 64, PAGE), BASE + (1 << 21))
    # The first walk reads four levels, and the last two. A line holds eight entries, and the
    # last walk's upper one is beside the first's.
    expected = [3 + 8, 1] if levels == 2 else [3 + 64, 2]
    walks = rig.requests(Cause.WALK)["object"].tolist()
    assert walks == [table] * expected[0] + [other] * expected[1]
    assert rig.total("tlb1_misses") == rig.total(f"l{levels}_misses") == 65
    assert rig.total("local_dram") == 65


def test_a_huge_page_takes_one_level_less():
    rig = Rig(cache(64, 8), tlbs=TLB, huge_pages="always")
    rig.simulator.memory.map(rig.space, BASE, 4 << 20, True)
    rig.load(*lines(BASE, 1024, PAGE))
    assert len(rig.requests(Cause.WALK)) == 3 + 1


def test_a_walk_that_reaches_memory_waits_for_it():
    rig = Rig(tlbs=TLB)
    rig.load(BASE)
    assert rig.thread.clock >= 5 * MEMORY_LATENCY


def test_buffers_of_system_calls_pass_the_caches():
    rig = Rig()
    buffer = rig.allocate(BASE, 1 << 20)
    rig.run([(BASE, detail_tag(Detail.BUFFER_FILLED, 10_000))])
    rig.run([(BASE + 640, detail_tag(Detail.BUFFER_READ, 3))])
    assert rig.requests(Cause.IO_WRITE)["virtual"].tolist() == list(lines(BASE, 10_000))
    assert rig.requests(Cause.IO_READ)["virtual"].tolist() == list(lines(BASE + 640, 3))
    assert set(rig.requests()["object"]) == {buffer}
    assert rig.total("l1_misses") == 0
    assert rig.thread.clock > 9_000 * PLAIN.timing.burst


def test_requests_go_to_the_node_of_their_page():
    rig = Rig(cores=2, nodes=2)
    feed(rig.add(0, 1, 1), [rig.record(Kind.STORE, BASE)])
    rig.load(BASE + 64, BASE + PAGE)
    assert rig.requests()[["thread", "node"]].tolist() == [(1, 1), (0, 1), (0, 0)]


@pytest.mark.parametrize(("process", "blamed"), [(0, "thread"), (1, "process")])
def test_requests_are_merged_by_time_whatever_the_slices(process, blamed):
    """Two rows of one bank. Each thread runs for 64 accesses before the other begins."""
    rig = Rig(cores=2)
    other = rig.add(process, 1, 1)
    rig.race({rig.thread: lines(BASE, 128), other: lines(BASE + ROW, 128)})
    requests = rig.requests()
    assert (np.diff(requests["time"].astype(int)) >= 0).all()
    assert rig.sum(f"{blamed}_conflicts") == rig.sum("row_conflicts") > 240
    assert rig.sum("stall") * 1e9 > 240 * (PLAIN.timing.rp + PLAIN.timing.rcd)


def test_prefetches_cannot_outrun_the_bus():
    slow = replace(PLAIN, timing=replace(PLAIN.timing, burst=100))
    prefetchers = (Prefetcher("stream", 1, degree=2, distance=8),)
    rig = Rig(prefetchers=prefetchers, dram=slow)
    rig.load(*lines(BASE, 20_000))
    assert rig.total("cycles") < 20 * 20_000
    assert rig.thread.clock == pytest.approx(100 * 20_000, rel=0.1)


@pytest.mark.parametrize("is_coloured", [False, True])
def test_colours_keep_two_programs_out_of_each_others_banks(is_coloured):
    def colour(simulator):
        simulator.colour_pages(BANKS, lambda process, thread: range(8 * process, 8 * process + 8))

    rig = Rig(cores=2, frames="scattered", prepare=colour if is_coloured else lambda _: None)
    rig.race({rig.thread: lines(BASE, 5000, 512), rig.add(1, 0, 1): lines(BASE, 5000, 512)})
    requests = rig.requests()
    assert len(set(requests["physical"])) == 10_000
    assert (rig.sum("process_conflicts") == 0) == is_coloured
    assert (
        apply_masks(BANKS, requests["physical"]) // 8 == requests["process"]
    ).all() == is_coloured


@pytest.mark.parametrize(
    ("masks", "colours"),
    [([1 << 6], [0]), ([1 << 13, 1 << 14, 3 << 13], [0]), ([1 << 13], [2]), ([1 << 13], [])],
)
def test_colours_that_no_frame_could_have_are_refused(masks, colours):
    with pytest.raises(ValueError, match=r"mask|colours"):
        Rig(prepare=lambda simulator: simulator.colour_pages(masks, lambda *_: colours))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 1 << 32), st.booleans(), st.booleans(), st.integers(1, 3000), st.booleans())
def test_both_engines_send_the_same_requests(seed, is_victim, prefetches, window, is_coloured):
    random = np.random.default_rng(seed)
    starts = BASE + random.integers(1 << 14, size=600) * 512
    addresses = (starts[:, None] + 64 * np.arange(5)).ravel().tolist()
    kinds = random.choice([Kind.LOAD, Kind.STORE, Kind.STREAM], len(addresses), p=[0.5, 0.45, 0.05])
    last = cache(64, 4, inclusion="victim" if is_victim else "non-inclusive")

    def prepare(simulator):
        if is_coloured:
            simulator.colour_pages(BANKS, lambda *_: [1, 2])

    sent = []
    for is_express in True, False:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(simulator_module, "suits_express", lambda _, fast=is_express: fast)
            rig = Rig(
                *(cache(64, 2), cache(64, 3), last),
                tlbs=[Tlb(4, 2, 5), Tlb(16, 4, 20)],
                frames="scattered",
                prefetchers=(Prefetcher("stream", 2, distance=2),) * prefetches,
                prepare=prepare,
            )
        records = [rig.record(Kind(kind), at) for kind, at in zip(kinds, addresses, strict=True)]
        for start in range(0, len(records), window):
            rig.run(records[start : start + window])
        requests = rig.requests()
        assert len(rig.requests(Cause.WALK)) > 0
        assert rig.total("local_dram") == np.isin(requests["cause"], [0, 2]).sum()
        sent.append(requests[["physical", "virtual", "cause"]].tolist())
    assert sent[0] == sent[1]
