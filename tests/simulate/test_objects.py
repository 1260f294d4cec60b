"""Which object an access is charged to."""

import resource

import numpy as np
import pytest
from simulate.harness import ARGUMENT, Program, feed

from whymiss.events.objects import Extent, FrameLayout, Origin, Storage
from whymiss.events.records import RECORD_FIELDS, Kind, tag
from whymiss.events.sites import SiteFlag

A = 0x5555_0000_0000
TOP = 0x7FFF_0000_0000
UNKNOWN = Origin(Storage.UNKNOWN)
DATA, GRID = Origin(Storage.STATIC, "file"), Origin(Storage.STATIC, "file", "grid")
FILE = Origin(Storage.MAPPING, "input")


@pytest.fixture
def program():
    program = Program()
    program.thread.set_stack(TOP - (8 << 20), TOP)
    return program


def usage(program, number):
    results = program.simulator.results()
    return results.peak_bytes[number], results.blocks[number]


def test_later_extents_cover_earlier_ones(program):
    program.space.place_all([Extent(A, 4096, DATA), Extent(A + 64, 96, GRID)])
    program.load(A, A + 64, A + 88, A + 136, A + 160, A + 4096)
    assert program.by_origin("loads") == {DATA: 2, GRID: 3, UNKNOWN: 1}
    [row] = [row for row in program.rows() if row["origin"] == GRID]
    assert (row["offset_low"], row["offset_high"], row["offset_step"]) == (0, 72, 24)
    assert usage(program, program.simulator.origins.index(DATA)) == (4000, 1)


def test_a_moved_mapping_is_the_same_block(program):
    program.space.place(Extent(A, 4096, FILE))
    program.load(A)
    program.space.move(A, 4096, A + (1 << 20), 8192)
    program.load(A, A + (1 << 20) + 5000)
    assert program.by_origin("loads") == {FILE: 2, UNKNOWN: 1}
    [number] = program.space.live_objects()
    assert usage(program, number) == (8192, 1)
    program.space.remove(A + (1 << 20), 8192)
    assert program.space.live_objects() == []


@pytest.mark.parametrize("size", [1, 8, 1023, 1024, 300_000, 1 << 27, 1 << 40])
def test_a_block_lies_over_its_extent_until_it_is_freed(program, size):
    program.space.place(Extent(A, 1 << 41, FILE))
    start = A + 32_760
    program.load(start)
    number = program.allocate(start, size)
    assert program.space.block_at(start + size - 1) == (start, size, number)
    program.load(start, start + size - 1, start + size, start - 1, start)
    program.free(start)
    program.load(start)
    assert program.by_origin("loads") == {FILE: 4, program.simulator.origins[number]: 3}


def test_what_one_site_found_is_not_shown_to_another_once_it_has_changed(program):
    start = 0x5000_0000
    first, second = (Origin(Storage.STATIC, "file", name) for name in "ab")
    program.space.place(Extent(start, 1 << 16, first))
    program.load(start, name="1")
    program.space.place(Extent(start, 1 << 16, second))
    program.load(start, name="2")
    block = program.allocate(start, 4096)
    program.load(start, name="3")
    program.load(start + 8, name="4")
    program.free(start)
    program.load(start, name="5")
    heap = program.simulator.results().origins[block]
    assert program.by_origin("loads") == {first: 1, second: 2, heap: 2}


def test_peak_and_blocks(program):
    number = program.allocate(A, 100)
    program.allocate(A + 112, 2000)
    program.free(A)
    program.allocate(A, 50)
    program.allocate(0, 1 << 20)  # a failed malloc
    assert usage(program, number) == (2100, 3)
    program.free(A)
    assert program.space.live_objects() == [number]
    program.free(A + 112)
    assert program.space.live_objects() == []


@pytest.mark.parametrize(("old", "new"), [(64, 64), (64, 5000), (5000, 64), (5000, 1 << 20)])
def test_a_block_replaces_one_whose_free_was_not_seen(program, old, new):
    program.call("malloc", TOP - 64, "first")
    program.allocate(A, old)
    program.call("malloc", TOP - 64, "second")
    number = program.allocate(A, new)
    assert program.space.live_objects() == [number]


def test_blocks_are_keyed_by_the_calls_that_led_to_them(program):
    numbers = []
    for index, line in enumerate(["one", "two", "one"]):
        outer = program.call("wrapper", TOP - 64, line)
        inner = program.call("malloc", TOP - 128)
        numbers.append(program.allocate(A + 64 * index, 64))
        assert program.simulator.origins[numbers[-1]] == Origin(Storage.HEAP, calls=(inner, outer))
    assert numbers[0] == numbers[2] != numbers[1]


def test_a_tree_built_by_recursion_is_one_object(program):
    numbers = set()

    def build(depth, side):
        program.call("build", TOP - 64 * depth, side)
        program.call("malloc", TOP - 64 * depth - 32)
        numbers.add(program.allocate(A, 24))
        if depth < 8:
            build(depth + 1, "left")
            build(depth + 1, "right")

    build(1, "root")
    assert len(numbers) == 1


def test_paths_beyond_the_limit_are_shortened(program):
    for path in range(200**2):
        first, second = (program.record(Kind.CALL, 0, str(n))[1] for n in divmod(path, 200))
        calls = [(TOP - 64, first), (TOP - 128, second)]
        calls += [program.record(Kind.CALL, TOP - 64 * depth) for depth in (3, 4)]
        program.run([*calls, (A, tag(Kind.ALLOCATE)), (8, ARGUMENT)])
    lengths = [len(o.calls) for o in program.simulator.origins if o.storage == Storage.HEAP]
    assert (lengths.count(4), lengths.count(2)) == (1 << 15, 1)


def test_short_lived_blocks_take_no_memory(program):
    starts = A + np.arange(10_000) % 100 * 64
    records = np.zeros((len(starts), 4), RECORD_FIELDS)
    records["value"] = starts[:, None]
    records["value"][:, 1] = 48
    store = program.record(Kind.STORE, 0)[1]
    records["tag"] = tag(Kind.ALLOCATE), ARGUMENT, store, tag(Kind.FREE)
    faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(200):
        program.run(records.ravel())
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - faults < 500
    [row] = program.rows()
    assert (row["stores"], *usage(program, row["object"])) == (2_000_000, 48, 2_000_000)


def test_memcpy_is_charged_to_each_caller(program):
    program.space.place(Extent(A, 4096, GRID))
    expected = {}
    for line, times in ("one", 2), ("two", 3):
        expected[program.call("memcpy", TOP - 64, line)] = times
        program.load(*[A] * times, flags=SiteFlag.CHARGE_CALLER)
    assert {row["caller"]: row["loads"] for row in program.rows() if row["loads"]} == expected


def frame_with(program, function, start, size, **rest):
    origin = Origin(Storage.STACK, symbol="buffer", function=program.function(function))
    program.layouts[function] = FrameLayout([Extent(start, size, origin)], **rest)
    return origin


def test_only_busy_frames_are_asked_for_and_lose_nothing_by_the_wait(program):
    origin = frame_with(program, "busy", -16_016, 16_000)
    program.call("idle", TOP - 64)
    program.store(TOP - 80)
    program.call("busy", TOP - 128)
    program.store(*range(TOP - 120 - 16_016, TOP - 120 - 16, 8), name="fill")
    assert program.asked == ["busy"]
    [row] = [row for row in program.rows() if row["origin"] == origin]
    assert (row["stores"], row["offset_low"], row["offset_high"]) == (2000, 0, 15_992)
    assert usage(program, row["object"]) == (16_000, 1)


def test_a_realigned_frame(program):
    origin = frame_with(program, "f", -64, 64, pushed=16, alignment=64)
    program.call("f", TOP - 4096)
    program.load(*[TOP - 4096] * 2000, name="warm", function="f", flags=SiteFlag.STACK_POINTER)
    for stack_pointer in range(TOP - 1016, TOP - 888, 16):
        program.call("f", stack_pointer)
        anchor = (stack_pointer + 8 - 16) & -64
        program.load(anchor - 64, anchor - 72, function="f", flags=SiteFlag.STACK_POINTER)
    assert program.by_origin("loads")[origin] == 8


def test_a_thread_reads_a_variable_on_the_stack_of_another(program):
    origin = frame_with(program, "main", -80, 64)
    program.call("main", TOP - 64)
    worker = program.simulator.add_thread(program.space, 0, 1, 0)
    feed(worker, [program.record(Kind.LOAD, TOP - 128)] * 2000)
    program.thread.finish()
    feed(worker, [program.record(Kind.LOAD, TOP - 128)])
    assert program.by_origin("loads") == {origin: 2000, UNKNOWN: 1}


def test_thread_local_storage_above_the_frames(program):
    origin = Origin(Storage.THREAD_LOCAL, "file", "errno")
    program.space.place(Extent(TOP - 32, 4, origin))
    program.call("start", TOP - 4096)
    program.load(TOP - 32)
    assert program.by_origin("loads") == {origin: 1}


def test_a_walk_over_nodes_keeps_their_objects_and_offsets_apart(program):
    nodes = {}
    for index in range(300):
        program.call("malloc", TOP - 64, "leaf" if index % 3 else "branch")
        nodes[A + 48 * index] = program.allocate(A + 48 * index, 40)
    order = [A + 48 * (index * 7 % 300) for index in range(300)]
    program.load(*(node + offset for node in order for offset in (8, 24, 40)))
    rows = {row["object"]: row for row in program.rows() if row["loads"]}
    assert {
        n: (row["loads"], row["offset_low"], row["offset_high"]) for n, row in rows.items()
    } == {
        nodes[A]: (200, 8, 24),
        nodes[A + 48]: (400, 8, 24),
        0: (300, 0, 0),
    }
