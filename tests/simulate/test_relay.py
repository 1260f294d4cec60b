"""A second host thread changes no count."""

import random

import pytest
from simulate.harness import Program, cache

from whymiss.events.records import Kind, tag
from whymiss.machine import Prefetcher, Tlb

BASE, SPAN = 0x4000_0000, 1 << 24
ENOUGH = 1 << 50  # nanoseconds, to keep the helper however slow it is


def outcome(seed, is_helped):
    rng = random.Random(seed)
    kinds = [("stride", 1), ("stream", 1), ("stream", 2), ("stride", 2)] * (seed % 2)
    last = cache(256, 8, latency=40, inclusion=rng.choice(["victim", "non-inclusive"]))
    program = Program(
        *(cache(64, 4), cache(64, 16, latency=14), last),
        tlbs=[Tlb(16, 4, 7), Tlb(64, 8, 30)],
        prefetchers=tuple(Prefetcher(kind, level, distance=4) for kind, level in kinds),
        frames="scattered",
        huge_pages="always",
        cores=2,
    )
    program.simulator.memory.add_space(program.space, 0)
    program.simulator.memory.map(program.space, BASE, SPAN // 2, True)
    relay = program.simulator.relay
    relay.has_cpus, relay.balance = is_helped, ENOUGH

    for turn in range(6):
        records = []
        for loop in range(40):  # each adds rows, so that the table of costs moves
            streams = [
                (rng.choice([Kind.LOAD, Kind.STORE]), BASE + rng.randrange(SPAN), stride)
                for stride in rng.choices([8, -8, 64, 200, 4160], k=3)
            ]
            records += [
                program.record(kind, start + trip * stride, f"{turn} {loop} {index}")
                for trip in range(2)
                for index, (kind, start, stride) in enumerate(streams)
            ]
            records.append((rng.randrange(9000), tag(Kind.REPEAT, 3)))
            records.append(program.record(rng.choice([Kind.STREAM, Kind.CALL]), streams[0][1]))
        program.simulator.move_thread(program.thread, turn == 5)
        program.run(records)
    results = program.simulator.results()
    samples = {name: column.tolist() for name, column in results.samples.items()}
    counts = program.rows(), results.levels, program.thread.clock, samples
    return counts, relay.handed


@pytest.mark.parametrize("seed", range(4))
def test_the_helper_changes_no_count(seed):
    alone, handed = outcome(seed, False)
    assert not handed
    for _ in range(20):  # a busy host may not start the helper in time
        helped, handed = outcome(seed, True)
        assert helped == alone
        if handed:
            break
    assert handed
