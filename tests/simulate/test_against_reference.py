"""Random machines and programs give the same counts in the simulator and the reference model."""

import copy
import math
import random
from collections import Counter, defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from simulate import reference
from simulate.harness import ARGUMENT, Program, as_dicts, cache, feed

from whymiss.events.objects import Extent, FrameLayout, Origin, Storage
from whymiss.events.records import Kind, tag
from whymiss.events.sites import SiteFlag
from whymiss.machine import Prefetcher, Tlb
from whymiss.simulate.express import suits_express

BASE = 0x5555_0000_0000
UNKNOWN = Origin(Storage.UNKNOWN)
STEPS = {
    Kind.LOAD: ["load"],
    Kind.STORE: ["store"],
    Kind.MODIFY: ["load", "store"],
    Kind.STREAM: ["stream"],
    Kind.PREFETCH: ["prefetch"],
}
seeds = st.integers(0, 1 << 32)


def random_machine(rng):
    caches, line, shared_by = [], rng.choice([16, 32, 64, 64, 128]), 1
    exotic = rng.random() < 0.6
    for level in range(rng.randint(1, 4)):
        inclusion = "non-inclusive"
        if exotic and level:
            inclusion = rng.choice(["non-inclusive", "inclusive", "victim"])
        if level and inclusion != "victim":
            line = min(line * rng.choice([1, 1, 2]), 256)
        shared_by = min(shared_by * rng.choice([1, 1, 2]), 4)
        caches.append(
            cache(
                sets=rng.choice([1, 2, 3, 4, 7, 16]),
                ways=rng.choice([1, 2, 3, 4, 8, 11, 12, 16, 20, 37]),
                line=line,
                latency=3 + 10 * level,
                store_latency=2 + 11 * level,
                shared_by=shared_by,
                replacement=rng.choice(["lru", "lru", "plru", "fifo", "random"]),
                write=rng.choice(["back", "back", "through"]) if exotic else "back",
                inclusion=inclusion,
            )
        )
    shapes = [(rng.choice([1, 2, 3]), rng.choice([1, 2, 4, 18])) for _ in range(rng.randint(0, 3))]
    return caches, {
        "tlbs": [Tlb(sets * ways, ways, rng.randint(1, 30)) for sets, ways in shapes],
        "frames": rng.choice(["identity", "scattered"]),
        "cores": 4,
        "page_size": rng.choice([256, 4096]),
    }


def express_machine(rng):
    caches, shared_by = [cache(rng.choice([1, 4]), rng.choice([2, 3, 8, 12]), store_latency=2)], 1
    for level in range(1, rng.randint(1, 4)):
        shared_by = min(shared_by * rng.choice([1, 1, 2]), 4)
        sets, ways = rng.choice([64, 64, 192]), rng.choice([1, 2, 5, 12, 16, 17, 20, 32])
        latencies = {"latency": 10 * level, "store_latency": 11 * level}
        caches.append(cache(sets, ways, shared_by=shared_by, **latencies))
    if len(caches) > 2 and rng.random() < 0.6:
        caches[-1] = replace(caches[-1], inclusion="victim")
    shapes = [(rng.choice([1, 2]), rng.choice([2, 4, 16, 24])) for _ in range(rng.randint(1, 3))]
    return caches, {
        "tlbs": [Tlb(sets * ways, ways, rng.randint(1, 30)) for sets, ways in shapes],
        "frames": rng.choice(["identity", "scattered"]),
        "cores": 4,
        "page_size": rng.choice([4096, 8192]),
    }


def some_machine(rng, express, prefetching):
    caches, rest = express_machine(rng) if express else random_machine(rng)
    if not prefetching:
        return caches, rest
    levels = list(range(1, len(caches) + 1))
    if express:
        caches[0] = cache(rest["page_size"] // 64, rng.choice([2, 3]), store_latency=2)
        caches += [cache(64, 3, latency=9)] * (len(caches) == 1)
        levels = [n for n, each in enumerate(caches, 1) if each.inclusion != "victim"]
    rest["prefetchers"] = tuple(
        Prefetcher(
            rng.choice(["next-line", "adjacent-line", "stride", "stream"]),
            rng.choice(levels),
            degree=rng.choice([1, 1, 2, 5, 40]),
            distance=rng.choice([1, 2, 8, 40]),
            entries=rng.choice([1, 2, 5, 20]),
        )
        for _ in range(rng.randint(1, 5))
    )
    return caches, rest


def local_addresses(rng, span, stride, has_runs):
    recent = [BASE]
    while True:
        if has_runs and rng.random() < 0.2:
            step = rng.choice([24, 64, 64, -64, 96, -192, 1024])
            yield from range(recent[-1], recent[-1] + step * rng.randrange(12), step)
        near = rng.choice(recent[-12:]) + rng.choice([0, 0, 0, 8, 8, -8, 1, 64])
        recent.append(
            near
            if rng.random() < 0.6
            else BASE + rng.randrange(span) // 160 * stride + rng.randrange(160)
        )
        yield recent[-1]


def without_zeros(counts, *left_out):
    return {name: n for name, n in counts.items() if n and not name.endswith(left_out)}


def with_nodes_and_huge_pages(rng, caches, rest):
    """Returns the program, two spaces, and their huge pages: the one from BASE, if any."""
    if rest["page_size"] >= 4096:
        rest["nodes"] = rng.choice([1, 2, 4])
    if rest["page_size"] == 4096:
        rest["huge_pages"] = rng.choice(["never", "always"])
    program = Program(*caches, **rest)
    spaces = [program.space, program.simulator.add_space()]
    for space in spaces:
        program.simulator.memory.add_space(space, 0)
        program.simulator.memory.map(space, BASE, reference.HUGE_PAGE, True)
    return program, spaces, {(1, BASE), (2, BASE)} if rest.get("huge_pages") == "always" else ()


@pytest.mark.parametrize("prefetching", [False, True])
@pytest.mark.parametrize("express", [False, True])
@settings(max_examples=80)
@given(seeds)
def test_hierarchy(express, prefetching, seed):
    rng = random.Random(seed)
    caches, rest = some_machine(rng, express, prefetching)
    program, spaces, huge = with_nodes_and_huge_pages(rng, caches, rest)
    simulator = program.simulator
    model = reference.Hierarchy(simulator.machine, huge)
    threads = [(program.thread, 0, 0)]
    model.cores[1].add(0)
    span, stride = rng.choice([200, 1 << 10, 1 << 13, 1 << 15]), 4096 if express else 160
    addresses = local_addresses(rng, span, stride, prefetching)
    shift = rng.choice([0, reference.HUGE_PAGE - span // 320 * stride])  # to have both page sizes
    assert suits_express(simulator.machine) or not express
    kinds = [Kind.LOAD] * 6 + [Kind.STORE] * 3 + [Kind.MODIFY, Kind.STREAM, Kind.PREFETCH]
    expected = defaultdict(Counter)
    turns = rng.choice([8, 100])

    for _ in range(turns):
        if rng.random() < 3 / turns:
            space, core = rng.choice([0, 0, 1]), rng.randrange(4)
            threads.append(
                (simulator.add_thread(spaces[space], 0, len(threads), core), space, core)
            )
            model.cores[space + 1].add(core)
        number = rng.randrange(len(threads))
        thread, space, core = threads[number]
        if rng.random() < 0.05:
            core = rng.randrange(4)
            threads[number] = thread, space, core
            simulator.move_thread(thread, core)
            model.cores[space + 1].add(core)
        if rng.random() < 0.1:
            spaces[space].begin_phase(1)
            model.barriers[space + 1] += 1
        records = []
        for _ in range(rng.randrange(2400 // turns)):
            if not (prefetching and records and rng.random() < 0.7):  # else the site goes on
                kind, size = rng.choice(kinds), rng.choice([1, 8, 8, 8, 32, 300])
            address = next(addresses) + shift
            records.append(program.record(kind, address, size=size))
            site = program.site(kind, size=size)
            row = expected[number, site]
            for step in STEPS[kind]:
                row.update(model.access(core, space + 1, address, size, step, number, row, site))
        assert feed(thread, records) == len(records)

    results = simulator.results()
    rows = {(row.pop("thread"), row.pop("site")): row for row in as_dicts(results.rows)}
    assert {key: without_zeros(row, "capacity", "conflict") for key, row in rows.items()} == {
        key: without_zeros(costs) for key, costs in expected.items()
    }
    total = sum(expected.values(), Counter())
    for level, counts in zip(results.levels, model.levels, strict=True):
        number = level["level"]
        for kind in "misses", "cold", "coherence", "prefetched", "useful":
            counts[kind] = total[f"l{number}_{kind}"]
        counts["useless"] = counts["prefetched"] - counts["useful"]
        if number > 1:
            counts["hits"] = counts["loads"] + counts["stores"] - counts["misses"]
        assert without_zeros(level, "level", "capacity", "conflict") == without_zeros(counts)
        causes = [level[cause] for cause in ("cold", "coherence", "capacity", "conflict")]
        assert sum(causes) == level["misses"] and min(*causes, level["useless"]) >= 0
    traffic = Counter()
    for row in as_dicts(results.placement.node_traffic):
        for direction in "reads", "writes":
            traffic[row["from_node"], row["to_node"], direction] += row[direction]
    assert +traffic == (model.traffic if simulator.machine.nodes > 1 else {})
    assert sum(thread.clock for thread, _, _ in threads) == total["cycles"]
    assert simulator.accesses == total["loads"] + total["stores"]


def summary(offsets):
    """The count, lowest, highest and step."""
    step = math.gcd(*(offset - offsets[0] for offset in offsets))
    return len(offsets), min(offsets), max(offsets), step


def summaries(program):
    return {
        (row["thread"], row["site"], row["caller"], row["origin"]): (
            row["loads"] + row["stores"],
            *(row[f"offset_{name}"] for name in ("low", "high", "step")),
        )
        for row in program.rows()
    }


@settings(max_examples=200)
@given(seeds)
def test_heap_and_extents(seed):
    rng = random.Random(seed)
    program = Program()
    processes = [(program.space, program.thread, reference.Space())]
    span = rng.choice([1 << 11, 1 << 16, 1 << 22])
    offsets = defaultdict(list)
    spots = [BASE]

    for _ in range(150):
        number = rng.randrange(len(processes))
        space, thread, model = processes[number]
        start = BASE + rng.randrange(span // 8) * 8
        size = rng.choice(
            [1, 8, 24, 24, 24, 24, 100, 1023, 1024, 5000, rng.randrange(1, span // 4)]
        )
        action = rng.random()
        if action < 0.08:
            origin = Origin(Storage.STATIC, "file", rng.choice("abcd"))
            space.place(Extent(start, size, origin))
            model.place(start, size, origin)
            spots += [start, start + size]
        elif action < 0.1:
            space.remove(start, size)
            model.remove(start, size)
        elif action < 0.11:
            child = space.fork()
            forked = program.simulator.add_thread(child, 0, len(processes), 0)
            processes.append((child, forked, copy.deepcopy(model)))
        elif action < 0.4:
            start = rng.choice([start, rng.choice(spots) // 8 * 8])
            if all(block.end <= start or start + size <= block.start for block in model.blocks):
                call = program.record(Kind.CALL, 0x1000, rng.choice("xyz"))
                feed(thread, [call, (start, tag(Kind.ALLOCATE)), (size, ARGUMENT)])
                offsets[number, thread.calls()[0], 0, UNKNOWN].append(0)
                model.allocate(start, size, Origin(Storage.HEAP, calls=thread.calls()))
                spots += [start, start + size]
        elif action < 0.55:
            start = rng.choice(spots) // 8 * 8
            feed(thread, [(start, tag(Kind.FREE))])
            model.free(start)
        else:
            name, first = rng.choice("pqr"), rng.choice(spots[-6:]) + rng.choice([0, 0, -8, 16])
            stride = rng.choice([0, 8, 24, -8, 4])
            for address in [first + n * stride for n in range(rng.randrange(1, 6))]:
                feed(thread, [program.record(Kind.LOAD, address, name)])
                origin, offset = model.find(address) or (UNKNOWN, 0)
                offsets[number, program.site(Kind.LOAD, name), 0, origin].append(offset)
                found = space.block_at(address)
                assert (found[0] if found else address) == address - offset

    assert summaries(program) == {key: summary(seen) for key, seen in offsets.items()}


FRAME = 128  # bytes in each of the generated functions' frames
TOP = 0x7FFF_0000_0000


def variable(function, name):
    return Origin(Storage.STACK, symbol=name, function=function)


@settings(max_examples=40)
@given(seeds)
def test_calls_and_frames(seed):
    """Functions recurse, are left by longjmp, and touch their own and their callers' variables."""
    rng = random.Random(seed)
    second, page_size = rng.choice([(cache(4, 2, latency=9), 256), (cache(64, 1, latency=9), 4096)])
    program = Program(cache(2, 2), second, tlbs=[Tlb(2, 2, 7)], page_size=page_size)
    model = reference.Hierarchy(program.simulator.machine)
    program.thread.set_stack(TOP - (1 << 20), TOP)
    variables = {"a": (-48, 24), "b": (-112, 56)}
    offsets, inclusive = defaultdict(list), defaultdict(Counter)
    frames, records = [], []  # a frame is a function, its CFA and its call's site

    def touch(kind, address, name, flags=0):
        function = frames[-1][0] if frames else ""
        records.append(program.record(kind, address, name, flags=flags, function=function))
        site = program.site(kind, name, flags=flags, function=function)
        step = "load" if kind in (Kind.LOAD, Kind.RETURN) else "store"
        costs = model.access(0, 1, address, 8, step)
        for live in {frame[0] for frame in frames}:
            inclusive[live].update(costs)
        origin, offset = UNKNOWN, 0
        if owners := [frame for frame in frames if frame[1] > address]:
            owner, cfa, _ = owners[-1]
            origin = variable(program.function(owner), "")
            for symbol, (start, size) in variables.items():
                if 0 <= address - cfa - start < size:
                    origin, offset = variable(origin.function, symbol), address - cfa - start
        caller = frames[-1][2] if flags & SiteFlag.CHARGE_CALLER else 0
        offsets[0, site, caller, origin].append(offset)
        return site

    def call(function):
        address = frames[-1][1] - FRAME - 8 if frames else TOP - 64
        site = touch(Kind.CALL, address, rng.choice("12"))
        frames.append((function, address + 8, site))
        records.append((address, tag(Kind.ENTER, program.function(function))))

    for name in "fgh":
        number = program.function(name)
        extents = [Extent(*place, variable(number, symbol)) for symbol, place in variables.items()]
        program.layouts[name] = FrameLayout(extents)
        call(name)
        for _ in range(1100):  # enough to have its layout read
            touch(Kind.LOAD, frames[-1][1] - 48, "warm", SiteFlag.STACK_POINTER)

    for _ in range(600):
        action = rng.random()
        if action < 0.15:
            call(rng.choice("fgh"))
        elif action < 0.27 and len(frames) > 1:
            touch(Kind.RETURN, frames[-1][1] - 8, "", SiteFlag.STACK_POINTER)
            frames.pop()
        elif action < 0.29 and len(frames) > 2:
            # The landing function returns at once. Until then the model cannot know of the jump.
            landing = rng.randrange(1, len(frames) - 1)
            touch(Kind.RETURN, frames[landing][1] - 8, "after longjmp")
            del frames[landing:]
        else:
            flags = rng.choice([0, 0, SiteFlag.STACK_POINTER, SiteFlag.CHARGE_CALLER])
            frame = frames[-1] if flags == SiteFlag.STACK_POINTER else rng.choice(frames[-3:])
            address = frame[1] - rng.randrange(8, FRAME + 8, 8)
            touch(rng.choice([Kind.LOAD, Kind.STORE]), address, "", flags)
    program.run(records)

    assert program.thread.calls() == tuple(frame[2] for frame in reversed(frames))
    assert summaries(program) == {key: summary(seen) for key, seen in offsets.items()}
    names = {"llc_misses": "l2_misses", "tlb_misses": "tlb1_misses"}
    for column in "loads", "stores", "l1_misses", "llc_misses", "tlb_misses", "cycles":
        costs = {function: cost[names.get(column, column)] for function, cost in inclusive.items()}
        assert program.inclusive(column) == costs


@pytest.mark.parametrize("deepest", [3, 40, 400])
@pytest.mark.parametrize("scattered", [0.02, 0.9])
def test_callees_get_the_misses_that_wait_in_many_batches(deepest, scattered):
    rng = random.Random(deepest)
    caches = cache(4, 4), cache(64, 2, latency=9), cache(64, 4, latency=20)
    program = Program(*caches, tlbs=[Tlb(8, 4, 7), Tlb(16, 4, 11)])
    assert suits_express(program.simulator.machine)
    model = reference.Hierarchy(program.simulator.machine)
    program.thread.set_stack(TOP - (1 << 20), TOP)
    frames, records, inclusive = [], [], defaultdict(Counter)

    def touch(kind, address):
        records.append(program.record(kind, address))
        costs = model.access(0, 1, address, 8, "store" if kind == Kind.CALL else "load")
        for function in set(frames):
            inclusive[function].update(costs)

    for _ in range(2500):
        if len(frames) < deepest and (not frames or rng.random() < 0.6):
            touch(Kind.CALL, address := TOP - 8 * len(frames) - 16)
            frames.append(rng.choice("abcd") + str(len(frames) // 100))
            records.append((address, tag(Kind.ENTER, program.function(frames[-1]))))
        else:
            touch(Kind.RETURN, TOP - 8 * len(frames) - 8)
            frames.pop()
        touch(Kind.LOAD, BASE + 64 * rng.randrange(2048) * (rng.random() < scattered))
    program.run(records)

    names = {"llc_misses": "l3_misses", "tlb_misses": "tlb2_misses"}
    for column in "loads", "l1_misses", "llc_misses", "tlb_misses", "cycles":
        costs = {function: cost[names.get(column, column)] for function, cost in inclusive.items()}
        assert program.inclusive(column) == costs


@pytest.mark.parametrize("prefetching", [False, True])
@pytest.mark.parametrize("express", [False, True])
@settings(max_examples=100)
@given(seeds)
def test_a_loop_summary_counts_as_its_accesses(express, prefetching, seed):
    """Plain records are held to the reference model by the tests above."""
    rng = random.Random(seed)
    caches, rest = some_machine(rng, express, prefetching)
    summarised, spelled_out = Program(*caches, **rest), Program(*caches, **rest)
    bounds = sorted(BASE + rng.randrange(-4000, 20_000) for _ in range(4))
    for program in summarised, spelled_out:
        for name, start, end in zip("abc", bounds, bounds[1:], strict=False):
            program.space.place(Extent(start, end - start, Origin(Storage.STATIC, "file", name)))

    cores = rng.choice([1, 3])
    for _ in range(4 * cores):
        core, count = rng.randrange(cores), rng.choice([1, 2, 3, 5, 9, 32])
        strides = rng.choice([[8], [0, 1, 4, 8], [-8, 8, 3], [8, 24, 64, -136, 4096]])
        streams = [
            (
                rng.choice([Kind.LOAD, Kind.LOAD, Kind.STORE, Kind.MODIFY]),
                BASE + rng.randrange(16) * rng.choice([1, 8, 1024]),
                rng.choice(strides),
                rng.choice([1, 8, 8, 32]),
            )
            for _ in range(count)
        ]
        more = rng.randrange(300 * count // cores)
        for program in summarised, spelled_out:
            records = [
                program.record(kind, start + trip * stride, str(index), size=size)
                for trip in range(2 + math.ceil(more / count))
                for index, (kind, start, stride, size) in enumerate(streams)
            ][: 2 * count + more]
            if program is summarised:
                records[2 * count :] = [(more, tag(Kind.REPEAT, count))]
            program.simulator.move_thread(program.thread, core)
            program.run(records)

    def outcome(program):
        rows = {(row.pop("site"), row.pop("origin")): row for row in program.rows()}
        return rows, program.simulator.results().levels, program.thread.clock

    assert outcome(summarised) == outcome(spelled_out)
