"""Each level and policy alone, against results worked out by hand."""

import random

import numpy as np
import pytest
from simulate.harness import MEMORY_LATENCY, Program, cache, feed

from whymiss.events.records import RECORD_FIELDS, Kind
from whymiss.machine import Tlb, load_machine, preset_names

A, B, C, D, E, F = (0x10000 + 64 * n for n in range(6))


def misses(program, *addresses):
    """Loads each address, and marks those that miss L1 with M."""
    marks = ""
    for address in addresses:
        before = program.total("l1_misses")
        program.load(address)
        marks += "M" if program.total("l1_misses") > before else "."
    return marks


def sweep(program, addresses, times=1, name=""):
    records = np.zeros(len(addresses) * times, RECORD_FIELDS)
    records["value"] = np.tile(addresses, times)
    records["tag"] = program.record(Kind.LOAD, 0, name)[1]
    program.run(records)


@pytest.mark.parametrize(
    ("policy", "victim"),
    # After A B C D A: B is the least recent and A the first in. The tree's root points away from A,
    # to the pair C D, whose node points away from D.
    [("lru", B), ("fifo", A), ("plru", C)],
)
def test_victim(policy, victim):
    program = Program(cache(1, 4, replacement=policy))
    assert misses(program, A, B, C, D, A, E) == "MMMM.M"
    survivors = [line for line in (A, B, C, D) if line != victim]
    assert misses(program, *survivors, victim) == "...M"


def test_random_replacement_keeps_some_of_a_loop_that_lru_loses():
    lru, chance = Program(cache(1, 4)), Program(cache(1, 4, replacement="random"))
    for program in lru, chance:
        sweep(program, [A, B, C, D, E], 2000)
    assert lru.total("l1_misses") == 10_000
    # The evicted line is due 1 to 4 accesses later, 2.5 on average.
    assert chance.total("l1_misses") == pytest.approx(10_000 / 2.5, rel=0.05)


def test_three_sets():
    assert misses(Program(cache(3, 1)), A, B, C, A, D, B, A) == "MMM.M.M"


def test_memory_time_is_the_sum_of_latencies():
    program = Program(cache(1, 1, latency=4, store_latency=1), cache(1, 2, latency=12))
    program.load(A, A, B, A)
    program.store(A, B)
    assert program.thread.clock == 2 * MEMORY_LATENCY + 4 + 12 + 1 + 12
    assert program.level(1, "loads", "stores", "hits", "misses") == (4, 2, 2, 4)
    assert program.level(2, "loads", "stores", "hits", "misses") == (3, 1, 2, 2)


def test_write_back_sends_a_dirty_line_once_on_eviction():
    program = Program(cache(1, 1))
    program.store(A, A + 8)
    assert program.level(1, "bytes_in", "bytes_out") == (64, 0)
    program.load(B, C)
    assert program.level(1, "bytes_in", "bytes_out") == (192, 64)


def test_write_through_sends_every_store_and_does_not_allocate():
    program = Program(cache(1, 1, write="through"), cache(1, 4))
    program.store(A, A)
    program.load(A)
    program.store(A)
    assert program.level(1, "misses", "bytes_in", "bytes_out") == (3, 64, 24)
    assert program.level(2, "loads", "stores", "misses", "bytes_out") == (1, 3, 1, 0)


@pytest.mark.parametrize(("inclusion", "last"), [("non-inclusive", "."), ("inclusive", "M")])
def test_only_an_inclusive_level_takes_its_victim_from_above(inclusion, last):
    program = Program(cache(1, 2), cache(1, 2, inclusion=inclusion))
    assert misses(program, A, B, A, C, A) == "MM.M" + last


@pytest.mark.parametrize(("inclusion", "expected"), [("non-inclusive", 40), ("victim", 4)])
def test_a_victim_cache_adds_its_capacity(inclusion, expected):
    program = Program(cache(1, 2), cache(1, 2, inclusion=inclusion))
    sweep(program, [A, B, C, D], 10)
    assert program.total("l2_misses") == expected


def test_cores_share_a_level_with_their_group_alone():
    program = Program(cache(1, 1), cache(1, 4, shared_by=2), cores=4)
    for cpu in 0, 1, 2, 4:  # CPU 4 is a second thread of core 0
        thread = program.simulator.add_thread(program.space, 0, cpu, cpu)
        feed(thread, [program.record(Kind.LOAD, A)])
    counts = {row["thread"]: (row["l1_misses"], row["l2_misses"]) for row in program.rows()}
    assert counts == {0: (1, 1), 1: (1, 0), 2: (1, 1), 4: (0, 0)}


def test_processes_do_not_share_lines():
    program = Program()
    program.load(A)
    feed(program.simulator.add_thread(program.space.fork(), 1, 1, 0), [program.record(0, A)])
    assert program.level(1, "misses", "cold") == (2, 2)


def test_two_tlb_levels():
    program = Program(tlbs=[Tlb(2, 2, 7), Tlb(4, 4, 30)])
    sweep(program, [0x1000, 0x2000, 0x3000], 5)
    assert (program.total("tlb1_misses"), program.total("tlb2_misses")) == (15, 3)
    assert program.thread.clock == 15 * 7 + 3 * 30 + 3 * MEMORY_LATENCY + 12 * 4


def test_scattered_frames_break_up_a_large_stride_but_not_the_offset_in_a_page():
    addresses = np.arange(1, 33) << 20
    counts = {}
    for frames in "identity", "scattered":
        program = Program(cache(64, 8), cache(8192, 8), frames=frames)
        sweep(program, addresses, 10)
        counts[frames] = program.total("l1_misses"), program.total("l2_misses")
    assert counts == {"identity": (320, 320), "scattered": (320, 32)}


def test_three_kinds_of_miss():
    program = Program(cache(2, 1))
    program.load(A, C, A)  # both are in set 0, and two lines would fit
    assert program.level(1, "cold", "capacity", "conflict") == (2, 0, 1)
    program.load(B, D, F, B)
    assert program.level(1, "cold", "capacity", "conflict") == (5, 1, 1)


def test_lines_that_always_hit_take_up_capacity():
    program = Program(cache(2, 2))
    sweep(program, [B, D, A, B, D, C, B, D, E], 100)  # five lines, in a cache of four
    assert program.level(1, "cold", "capacity", "conflict") == (5, 297, 0)


# A TLB is among the things that the express engine needs.
both_engines = pytest.mark.parametrize("tlbs", [(), (Tlb(64, 4, 30),)], ids=["general", "express"])


@both_engines
@pytest.mark.parametrize("lines", [24, 2000])
def test_long_runs_keep_conflict_and_capacity_apart(lines, tlbs):
    program = Program(cache(64, 8), cache(8192, 16), tlbs=tlbs)
    sweep(program, np.arange(1, lines + 1) << 19, 200_000 // lines, "one set")
    sweep(program, (1 << 40) + np.arange(300_000) * 64, 4, "twice the size")
    strided, streaming = program.rows()
    repeats = strided["loads"] - lines
    assert strided["l1_conflict" if lines < 512 else "l1_capacity"] == repeats
    assert strided["l2_conflict"] == repeats
    assert streaming["l1_capacity"] == streaming["l2_capacity"] == 900_000


@both_engines
def test_sampled_conflicts_are_near_those_of_a_full_shadow(tlbs):
    rng = random.Random(1)
    lines = [rng.randrange(700) for _ in range(400_000)]
    sets, shadow, conflicts = [{} for _ in range(256)], {}, 0

    def use(store, line, capacity):
        hit = store.pop(line, False)
        store[line] = True
        if len(store) > capacity:
            del store[next(iter(store))]
        return hit

    for line in lines:
        conflicts += use(shadow, line, 512) > use(sets[line % 256], line, 2)
    program = Program(cache(256, 2), tlbs=tlbs)
    sweep(program, A + np.array(lines) * 64)
    assert program.total("l1_conflict") == pytest.approx(conflicts, rel=0.1)


@both_engines
def test_counts_do_not_depend_on_where_batches_end(tlbs):
    rng = np.random.default_rng(1)
    addresses = A + rng.integers(0, 3000, 600_000) * 64
    tables = []
    for pieces in 1, 997:
        program = Program(cache(64, 8), cache(256, 8), tlbs=tlbs, frames="scattered")
        for piece in np.array_split(addresses, pieces):
            sweep(program, piece)
        tables.append(program.rows())
    assert tables[0] == tables[1]


@pytest.mark.parametrize("name", preset_names())
def test_presets_hold_what_fits_in_l1(name):
    machine = load_machine(name)
    program = Program(*machine.caches, tlbs=machine.tlbs, frames="scattered", cores=machine.cores)
    sweep(program, A + np.arange(0, 8192, 8), 3)
    assert program.total("l1_misses") == 8192 // machine.caches[0].line
