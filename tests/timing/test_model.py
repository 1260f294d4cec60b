"""The time model, on made-up counts whose times follow from arithmetic."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from toolchain import EXAMPLES

from whymiss.advise.timing import Workload, gain, seconds
from whymiss.machine import load_machine
from whymiss.machine.description import Walk
from whymiss.profile.writer import Run

MACHINE = load_machine(str(EXAMPLES / "machines" / "two-socket.toml"))
CORE, MEMORY, HERTZ = MACHINE.core, MACHINE.memory, MACHINE.hertz
N = 10**8
KEYS = "process", "thread", "loop", "object_id", "loads", "stores", "memtime"


def workload(*rows, machine=MACHINE, size=1 << 30, **threads):
    names = {*KEYS, *(name for row in rows for name in row)}
    costs = {name: np.array([row.get(name, 0) for row in rows], int) for name in names}
    tables = {"costs": costs, "objects": {"object_id": [0], "peak_bytes": [size]}}
    if threads:
        count = len(next(iter(threads.values())))
        tables["threads"] = {"process": [0] * count, "thread": range(count), **threads}
    return Workload.of(Run(machine.name, tables), machine)


def takes(cycles):
    return pytest.approx(cycles / HERTZ, rel=0.05)


def from_memory(lines, column="local_dram"):
    return {"loads": lines, column: lines} | {f"l{n}_misses": lines for n in (1, 2, 3)}


def prefetched(lines, column="local_dram"):
    return {"loads": lines, column: lines} | {f"l{n}_prefetched": lines for n in (1, 2, 3)}


@pytest.mark.parametrize(
    ("row", "cycles"),
    [
        ({"instructions": N}, N / (0.8 * CORE.issue_width)),
        ({"instructions": N, "flops": 32 * N}, 32 * N / CORE.flops_per_cycle),
        ({"instructions": N, "chain_cycles": 4 * N}, 4 * N),
        ({"instructions": N, "divider_cycles": 4 * N}, 4 * N),
        ({"page_faults": 1000}, 1000 * CORE.page_fault),
        ({"huge_page_faults": 10}, 10 * CORE.huge_page_fault),
        (from_memory(N) | {"dependent_loads": N, "chain_cycles": 5 * N}, N * MEMORY.latency),
        (from_memory(N, "remote_dram") | {"dependent_loads": N}, N * MEMORY.remote_latency),
        (from_memory(N) | {"instructions": N}, N * MEMORY.latency / CORE.outstanding_misses),
        (prefetched(N), N * 64 / CORE.bandwidth * HERTZ),
    ],
)
def test_one_limit_at_a_time(row, cycles):
    assert seconds(workload(row)) == takes(cycles)


def test_only_misses_within_one_window_overlap():
    wide = replace(MACHINE, core=replace(CORE, issue_width=64))
    row = from_memory(N) | {"instructions": N * CORE.window // 2}
    assert seconds(workload(row, machine=wide)) == takes(N * MEMORY.latency / 2)


def test_a_branch_on_loaded_data_lays_some_misses_bare():
    probes = from_memory(N) | {"instructions": N}
    bare = seconds(workload(probes | {"data_branches": N}))
    assert 1.5 * seconds(workload(probes)) < bare < N * MEMORY.latency / HERTZ


def test_work_hides_memory_within_a_loop_but_not_in_another():
    stream, sums = prefetched(N), {"chain_cycles": 100 * N}
    assert seconds(workload(stream, sums)) == takes(100 * N)
    apart = seconds(workload(stream, sums | {"loop": 1}))
    assert apart == pytest.approx(seconds(workload(stream)) + 100 * N / HERTZ)


def test_walks_cost_what_calibration_found_for_the_footprint():
    machine = replace(MACHINE, walks=(Walk(1 << 28, 100), Walk(1 << 32, 500)))
    row = {"loads": N, "dependent_loads": N, "tlb1_misses": N, "tlb2_misses": N}
    assert seconds(workload(row, machine=machine, size=1 << 30)) == takes(300 * N)


@pytest.mark.parametrize("huge_latency", [0, 200])
def test_huge_pages_still_walk_only_where_calibration_found_so(huge_latency):
    machine = replace(MACHINE, walks=(Walk(1 << 30, 400, huge_latency),))
    row = from_memory(N) | {"dependent_loads": N, "huge_pages": 1}
    assert seconds(workload(row, machine=machine)) == takes(N * (MEMORY.latency + huge_latency))


def team(row, count, memtime=1):
    return [row | {"thread": thread, "memtime": memtime} for thread in range(count)]


def test_threads_run_side_by_side_after_the_serial_part():
    rows = *team({"chain_cycles": N}, 4), {"chain_cycles": 3 * N, "loop": 1, "memtime": 5}
    assert seconds(workload(*rows, ended=[6] * 4)) == takes(4 * N)


def test_threads_that_a_lock_keeps_apart_add_up():
    locked = workload(*team({"chain_cycles": N}, 4), ended=[4] * 4)
    assert seconds(locked) == takes(4 * N)
    low, high = gain(locked, locked.cured(waits=2))
    assert low < 2 < high


def test_a_lock_matters_little_to_threads_that_mostly_compute_in_registers():
    locked = workload(*team({"chain_cycles": N}, 4), ended=[4] * 4, computed=[100 * N / HERTZ] * 4)
    assert seconds(locked) == pytest.approx(104 * N / HERTZ)
    assert seconds(locked.cured(waits=3)) == pytest.approx(101 * N / HERTZ)


def test_threads_on_one_core_add_up():
    assert seconds(workload(*team({"chain_cycles": N}, 4), core=[0, 0, 1, 1])) == takes(2 * N)


@pytest.mark.parametrize("threads", [2, 4])
def test_an_atomic_waits_for_the_line_to_go_round_all_rivals(threads):
    row = dict.fromkeys(["loads", "stores", "atomics", "l1_misses", "l1_coherence"], N)
    transfer = 2 * MACHINE.caches[2].latency - MACHINE.caches[0].latency
    assert seconds(workload(*team(row, threads))) == takes(N * (19 + threads * transfer))


def test_a_plain_writer_gets_a_contended_line_once_for_each_full_store_buffer():
    row = dict.fromkeys(["loads", "stores", "l1_misses", "l1_coherence"], N)
    transfer = 2 * MACHINE.caches[2].latency - MACHINE.caches[0].latency
    assert seconds(workload(*team(row, 2))) == takes(N / (CORE.window / 5) * 2 * transfer)


@pytest.mark.parametrize(
    ("row", "waits"),
    [
        ({"stores": N, "l1_capacity": N}, True),
        ({"loads": N, "stores": N, "l1_conflict": N}, True),
        ({"loads": N, "stores": N, "l1_capacity": N}, False),
        ({"loads": N, "l1_conflict": N}, False),
    ],
)
def test_stores_that_miss_do_not_overlap(row, waits):
    one_by_one = N * (MACHINE.caches[1].latency - MACHINE.caches[0].latency) / HERTZ
    assert (seconds(workload(row | {"l1_misses": N})) >= one_by_one) == waits


def test_calls_keep_a_loop_s_misses_apart():
    row = from_memory(N) | {"instructions": N, "called_instructions": N * CORE.window}
    assert seconds(workload(row)) == takes(N * MEMORY.latency)


def test_a_producer_runs_beside_its_consumer():
    producer = {"chain_cycles": N, "memtime": 1}
    consumer = {"chain_cycles": 2 * N, "memtime": 1, "thread": 1, "loop": 1}
    assert seconds(workload(producer, consumer, ended=[1, 1])) == takes(2 * N)


def test_a_node_and_a_link_limit_the_threads_that_share_them():
    near, far = team(prefetched(N), 8), team(prefetched(N, "remote_dram"), 8)
    assert seconds(workload(*near, node=[0] * 8)) == pytest.approx(8 * N * 64 / MEMORY.bandwidth)
    one_home = workload(*near[:4], *far[4:], node=[0] * 4 + [1] * 4)
    assert seconds(one_home) == pytest.approx(4 * N * 64 / MEMORY.remote_bandwidth)


def test_computing_in_registers_dilutes_a_gain():
    before = workload(from_memory(N), computed=[1000.0])
    low, high = gain(before, before.changed(l1_misses=np.zeros(1), local_dram=np.zeros(1)))
    assert 1 < low <= high < 1.01


def test_a_range_allows_for_the_saving_being_half_as_large_or_half_as_large_again():
    before = workload({"chain_cycles": N, "page_faults": N // CORE.page_fault // 5})
    low, high = gain(before, before.changed(page_faults=np.zeros(1)))
    assert 1 < low < 1.1 and 1.3 < high < 1.4


def test_an_empty_run_takes_no_time_and_gains_nothing():
    assert seconds(workload()) == 0
    assert gain(workload(), workload()) == (1, 1)


@st.composite
def rows(draw):
    def up_to(most):
        return draw(st.integers(0, most))

    row = {"thread": up_to(2), "loop": up_to(2), "memtime": up_to(9), "loads": up_to(N)}
    row |= {name: up_to(row["loads"]) for name in ("stores", "dependent_loads", "tlb2_misses")}
    row |= {name: up_to(10 * N) for name in ("instructions", "chain_cycles")}
    misses = row["loads"]
    for level in 1, 2, 3:
        misses = row[f"l{level}_misses"] = up_to(misses)
    return row | {"local_dram": misses}


@given(st.lists(rows(), min_size=1, max_size=6), st.floats(0, 1))
def test_fewer_misses_never_lose_and_no_range_is_wider_than_twofold(rows, kept):
    before = workload(*rows)
    names = "l1_misses", "l2_misses", "l3_misses", "local_dram", "tlb2_misses"
    after = before.changed(**{name: before.costs[name] * kept for name in names})
    low, high = gain(before, after)
    assert 1 - 1e-9 <= low <= seconds(before) / (seconds(after) or 1) + 1e-9 or not seconds(after)
    assert low <= high <= 2 * low
    assert gain(after, before) == pytest.approx((1 / high, 1 / low))
    assert gain(before, before) == (1, 1)


def test_a_great_many_small_rows_change_next_to_nothing():
    small = [{"loop": 1 + n, "instructions": 4, "memtime": 1} for n in range(30_000)]
    large = {"chain_cycles": N, "instructions": N, "memtime": N}
    before = workload(*small[:9], large, *small[9:])
    assert seconds(before) == pytest.approx((N + 30_000) / HERTZ, rel=2e-3)
    assert seconds(before.changed(chain_cycles=before.column("chain_cycles") * 2)) == takes(2 * N)
