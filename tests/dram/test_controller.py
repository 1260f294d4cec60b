"""Sequences worked out by hand from the timings, which are in the DRAM's cycles.

DDR4-3200: CL = RCD = RP = 22, RAS = 52, RTP = 12, CWL = 16, WR = 24, a burst 4, CCD and RRD 4 or,
within a bank group, 8, WTR 4 or 12, FAW 34, RTRS 1, RFC 560, REFI 12480.
"""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from whymiss.machine.dram import AddressMap
from whymiss.machine.dram_catalogue import MAPS, generic_dram
from whymiss.simulate.bus.controller import Controller
from whymiss.simulate.bus.requests import REQUEST, Cause

# The fields of an address, from the lowest: column, bank, group, rank, channel, row.
PLAIN = AddressMap(19, (1 << 18,), (1 << 17,), (1 << 15, 1 << 16), (1 << 13, 1 << 14))


def dram(device="DDR4-3200", **changes):
    return replace(generic_dram(device, 2), map=PLAIN, **changes)


def read(time, row=0, *, bank=0, group=0, rank=0, channel=0, cause=Cause.DEMAND, **who):
    address = bank << 13 | group << 15 | rank << 17 | channel << 18 | row << 19
    owner = (who.get(name, 0) for name in ("process", "thread", "object", "node"))
    return (time, address, 0, *owner, cause)


def write(time, row=0, **place):
    return read(time, row, cause=Cause.WRITE_BACK, **place)


def serve(*requests, memory=None, nodes=1, until=0):
    controller = Controller(memory or dram(), nodes)
    ends = controller.serve(np.array(list(requests), REQUEST)).tolist()
    return ends, controller.usage(until)


def totals(usage, *names):
    return [int(usage.accounts[name].sum()) for name in names]


@pytest.mark.parametrize(
    ("device", "closed", "hit", "conflict"),
    [
        ("DDR3-1600", 11 + 11 + 4, 11 + 4, 11 + 11 + 11 + 4),
        ("DDR4-3200", 22 + 22 + 4, 22 + 4, 22 + 22 + 22 + 4),
        ("DDR5-4800", 34 + 34 + 8, 34 + 8, 34 + 34 + 34 + 8),
    ],
)
def test_the_three_latencies_of_an_idle_bank(device, closed, hit, conflict):
    ends, usage = serve(read(0, 1), read(1000, 1), read(2000, 2), memory=dram(device))
    assert ends == [closed, 1000 + hit, 2000 + conflict]
    assert totals(usage, "row_misses", "row_hits", "row_conflicts") == [1, 1, 1]
    assert usage.accounts["latency"].sum() == pytest.approx(
        (closed + hit + conflict) / usage.dram.hertz
    )


SEQUENCES = {
    # Reads at 22, 30 and 38.
    "hits in one group are CCD_L apart": ([read(0), read(0), read(0)], [48, 56, 64]),
    # Activations at 0 and 4; reads at 22, 26, 30 and 34.
    "two groups fill the bus": (
        [read(0), read(0, group=1), read(0), read(0, group=1)],
        [48, 52, 56, 60],
    ),
    # Activations at 0 and 8.
    "banks of one group are RRD_L apart": ([read(0), read(0, bank=1)], [48, 56]),
    # The precharge waits until 52; the activation is at 74 and the read at 96.
    "a row stays open for RAS": ([read(0, 1), read(0, 2)], [48, 122]),
    # Read at 100, precharge at 112, activation at 134, read at 156.
    "a precharge waits RTP after a read": ([read(0), read(100), read(100, 1)], [48, 126, 182]),
    # Activations at 0, 4, 8, 12, and the fifth not at 16 but at 34.
    "four activations in FAW": (
        [*(read(0, group=group) for group in range(4)), read(0, bank=1)],
        [48, 52, 56, 60, 82],
    ),
    # Both are activated at 0, and the second burst starts at 48 + 1.
    "another rank takes the bus after RTRS": ([read(0), read(0, rank=1)], [48, 53]),
    "channels do not meet": ([read(0, 1), read(0, 2, channel=1)], [48, 48]),
    # The refresh lasts from 12480 to 13040.
    "a refresh closes the row and blocks": ([read(0), read(12_500)], [48, 13_040 + 48]),
    "a refresh that is over only closes it": ([read(0), read(40_000)], [48, 40_048]),
    "a late request arrives with the one before": ([read(100), read(0, channel=1)], [148, 148]),
}


@pytest.mark.parametrize("name", SEQUENCES)
def test_a_sequence_of_reads(name):
    requests, ends = SEQUENCES[name]
    assert serve(*requests)[0] == ends


@pytest.mark.parametrize(
    ("following", "end"),
    [
        # The write is given at 22, and its burst lasts from 38 to 42.
        (read(0), 42 + 12 + 26),  # WTR_L
        (read(0, group=1), 42 + 4 + 26),  # WTR_S
        (read(0, 1), 42 + 24 + 22 + 22 + 26),  # WR, RP, RCD
        (read(0, rank=1), 26 + 26),  # only CCD_S after the write
    ],
)
def test_what_follows_a_write(following, end):
    assert serve(write(0), following, memory=dram(write_queue=1))[0] == [42, end]


def test_writes_wait_until_their_queue_is_full():
    requests = write(0, 2), read(10, 1), write(20, 2), read(200, 1), write(300, 2), read(1000, 1)
    ends, usage = serve(*requests, memory=dram(write_queue=3))
    # The writes: precharge at 300, activation at 322, commands at 344, 352 and 360.
    assert ends == [0, 58, 20, 226, 360 + 16 + 4, 1070]
    assert totals(usage, "row_misses", "row_hits", "row_conflicts", "reopened") == [1, 3, 2, 1]


def test_queued_writes_are_counted_in_the_end():
    assert totals(serve(write(0), write(1))[1], "requests", "row_hits") == [2, 1]


def test_nodes_have_banks_of_their_own():
    ends, usage = serve(read(0, 1), read(0, 2, node=1), nodes=2)
    assert ends == [48, 48]
    assert usage.banks["node"][usage.banks["requests"] > 0].tolist() == [0, 1]


def test_conflicts_are_blamed_on_the_last_user_of_the_row():
    _, usage = serve(
        read(0, 1, object=5),
        read(100, 2, object=5),  # its own doing
        read(200, 3, thread=1, object=6),
        read(300, 2, object=5),  # another thread's, and for the row that it had
        read(400, 4, process=1, object=7),
        read(500, 1, object=5),  # another program's
    )
    names = "object", "row_conflicts", "thread_conflicts", "process_conflicts", "reopened"
    rows = np.column_stack([usage.accounts[name] for name in names]).tolist()
    assert rows == [[5, 3, 1, 1, 1], [6, 1, 1, 0, 0], [7, 1, 0, 1, 0]]
    assert {name: column.tolist() for name, column in usage.rivals.items()} == {
        "account": [0],
        "rival": [1],
        "reopened": [1],
    }


def test_energy():
    _, usage = serve(read(0), read(100), write(200), until=20_000)
    picojoules = 8 * 1.2 * 0.625  # of a milliamp for a cycle, in the 8 chips of a rank
    activation = 57 * (52 + 22) - 52 * 52 - 37 * 22
    bursts = 2 * (168 - 52) * 4 + (150 - 52) * 4
    assert usage.accounts["energy"].sum() * 1e12 == pytest.approx(
        picojoules * (activation + bursts)
    )
    assert usage.refresh_energy * 1e12 == pytest.approx(picojoules * 4 * (250 - 52) * 560)
    # One of the four ranks has a row open until the refresh.
    standby = 52 * 12_480 + 37 * (4 * 20_000 - 12_480)
    assert usage.standby_energy * 1e12 == pytest.approx(picojoules * standby)


def test_requests_over_time_keep_their_sum_as_slots_widen():
    times = [0, 5, 70_000, 1_000_000, 1_000_001]
    _, usage = serve(*map(read, times))
    assert usage.slot_seconds * usage.dram.hertz == pytest.approx(4096)  # 256 of them hold all
    assert dict(zip(usage.slots["slot"], usage.slots["requests"], strict=True)) == {
        0: 2,
        70_000 // 4096: 1,
        1_000_000 // 4096: 2,
    }


def test_untimed_requests_keep_the_bus_busy():
    requests = np.array([read(0, group=number % 4) for number in range(1000)], REQUEST)
    controller = Controller(dram())
    ends = [controller.serve(part, is_timed=False) for part in np.split(requests, 10)]
    assert ends[-1][-1] == 44 + 4 * 1000
    assert controller.now == 44 + 4 * (1000 - 64)  # when the 64th from the end was over


def test_requests_out_of_range_are_refused():
    with pytest.raises(ValueError, match="out of range"):
        serve(read(0, node=1))


MEMORIES = [
    *(replace(dram(), map=known, channels=1 << len(known.channel)) for known in MAPS.values()),
    generic_dram("DDR5-4800", 24),
    generic_dram("DDR3-800", 3, ranks=1),
]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.sampled_from(MEMORIES), st.integers(0, 1 << 32), st.sampled_from([20, 42]))
def test_banks_and_rows_are_those_that_the_map_gives(memory, seed, bits):
    requests = np.zeros(60, REQUEST)
    requests["physical"] = np.random.default_rng(seed).integers(1 << bits, size=60)
    _, usage = serve(*requests, memory=replace(memory, timing=replace(memory.timing, refi=10**9)))

    open_rows, hits = {}, 0
    counts = np.zeros((memory.channels, memory.ranks, memory.banks), int)
    for *bank, row in zip(*memory.locate(requests["physical"]), strict=True):
        hits += open_rows.get(tuple(bank)) == row
        open_rows[tuple(bank)] = row
        counts[tuple(bank)] += 1
    assert totals(usage, "row_hits", "row_misses") == [hits, len(open_rows)]
    assert usage.banks["requests"].tolist() == counts.ravel().tolist()
