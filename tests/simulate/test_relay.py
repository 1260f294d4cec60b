"""A second host thread changes no count."""

import random

import pytest
from simulate.harness import Program, as_dicts, cache, machine

from whymiss.events.objects import FrameLayout
from whymiss.events.records import Kind, tag
from whymiss.events.sites import Sites
from whymiss.machine import Prefetcher, Tlb
from whymiss.simulate import Simulator

BASE, SPAN = 0x4000_0000, 1 << 24
ENOUGH = 1 << 50  # nanoseconds, to keep the helper however slow it is


def cache_outcome(seed, is_helped):
    rng = random.Random(seed)
    kinds = [("stride", 1), ("stream", 1), ("stream", 2), ("stride", 2)] * (seed % 2)
    last = cache(256, 8, latency=40, inclusion=["victim", "non-inclusive"][seed // 2])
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
            records.append((streams[0][1], tag(Kind.ENTER, program.function(f"f{loop % 7}"))))
        program.simulator.move_thread(program.thread, turn == 5)
        program.run(records)
    results = program.simulator.results()
    samples = {name: column.tolist() for name, column in results.samples.items()}
    inclusive = as_dicts(results.inclusive)
    counts = program.rows(), inclusive, results.levels, program.thread.clock, samples
    return counts, relay.handed


def page_size_outcome(seed, is_helped):
    """Dirty lines of pages that are gone leave L1 just before the first huge page is touched."""
    program = Program(
        *(cache(64, 4), cache(1024, 16, latency=14)),
        tlbs=[Tlb(16, 4, 7)],
        prefetchers=(Prefetcher("stream", 2), Prefetcher("stride", 2)),  # so that the back lags
        frames="scattered",
        huge_pages="always",
    )
    memory, relay = program.simulator.memory, program.simulator.relay
    memory.add_space(program.space, 0)
    relay.has_cpus, relay.balance = is_helped, ENOUGH

    def loop(kind, start, stride, trips):
        first = [program.record(kind, start + trip * stride, f"{stride}") for trip in range(2)]
        return [*first, (trips - 2, tag(Kind.REPEAT, 1))]

    program.run(loop(Kind.STORE, BASE + 64, 128, 128))
    program.space.remove(BASE, SPAN)
    memory.map(program.space, BASE, SPAN, True)
    other_sets = loop(Kind.LOAD, BASE + SPAN, 4096, 400) * (500 + seed)
    all_sets = loop(Kind.LOAD, BASE + SPAN, 64, 512)
    program.run([*other_sets, *all_sets, program.record(Kind.LOAD, BASE)])
    return (program.rows(), program.simulator.results().levels), relay.handed


class WithDram(Program):
    def __init__(self):
        described = machine(cache(64, 4), cache(64, 8, latency=14), tlbs=[Tlb(16, 4, 7)], cores=2)
        self.sites = Sites()
        self.simulator = Simulator(described, self.sites, lambda _: FrameLayout([]))
        self.relay = self.simulator.model_dram().relay
        self.space = self.simulator.add_space()


def dram_outcome(seed, is_helped):
    rng, program = random.Random(seed), WithDram()
    program.relay.has_cpus, program.relay.balance = is_helped, ENOUGH
    threads = [program.simulator.add_thread(program.space, 0, n, n) for n in range(2)]
    threads[1].set_running(bool(seed % 2))  # if so, the first one's requests wait for it
    for turn in range(12):
        program.thread = threads[turn % 2]
        start, stride = BASE + rng.randrange(SPAN) // 8 * 8, rng.choice([8, 64, 4160])
        records = [program.record(Kind.STORE, start + trip * stride) for trip in range(2)]
        program.run([*records, (rng.randrange(60_000), tag(Kind.REPEAT, 1))])
    accounts = program.simulator.results().dram.accounts
    assert accounts["stall"].sum() > 0
    columns = {name: column.tolist() for name, column in accounts.items()}
    return (columns, [thread.clock for thread in threads]), program.relay.handed


@pytest.mark.parametrize("outcome", [cache_outcome, page_size_outcome, dram_outcome])
@pytest.mark.parametrize("seed", range(4))
def test_the_helper_changes_no_count(outcome, seed):
    alone, handed = outcome(seed, False)
    assert not handed
    for _ in range(20):  # a busy host may not start the helper in time
        helped, handed = outcome(seed, True)
        assert helped == alone
        if handed:
            break
    assert handed
