"""How each kind of record is counted."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulate.harness import MEMORY_LATENCY, Program, cache, feed

from whymiss.events.objects import Extent, Origin, Storage
from whymiss.events.records import Kind, tag

A = 0x10000
ARRAY = Origin(Storage.STATIC, "file", "array")


@pytest.fixture
def program():
    program = Program()
    program.space.place(Extent(A, 1 << 16, ARRAY))
    return program


def totals(program, *columns):
    return tuple(program.total(column) for column in columns)


def test_modify_is_a_load_and_a_store(program):
    program.access(Kind.MODIFY, A)
    assert totals(program, "loads", "stores", "l1_misses") == (1, 1, 1)


def test_a_straddle_is_one_access_that_can_miss_twice(program):
    program.load(A + 60, A + 60, A + 124)
    assert totals(program, "loads", "l1_misses", "cycles") == (3, 3, 3 * MEMORY_LATENCY + 4)


def test_a_non_temporal_store_bypasses_and_evicts(program):
    program.load(A)
    program.access(Kind.STREAM, A, A + 64, size=32)
    program.load(A, A + 64)
    assert totals(program, "stores", "l1_misses") == (2, 3)
    assert program.level(1, "stores", "bytes_out") == (0, 64)


def test_a_prefetch_fills_and_is_counted_apart(program):
    program.access(Kind.PREFETCH, A)
    program.load(A)
    assert totals(program, "prefetches", "loads", "l1_misses", "cycles") == (1, 1, 0, 4)
    assert program.level(1, "bytes_in") == (64,)


def test_a_gather_is_one_access_for_each_active_lane(program):
    lanes = [program.record(Kind.LOAD, A + 64 * lane) for lane in range(4)]
    program.run([(0b1111_1010, tag(Kind.LANES, 4)), *lanes])
    assert totals(program, "loads", "l1_misses", "offset_low", "offset_high") == (2, 2, 64, 192)


@pytest.mark.parametrize(
    ("kind", "mask", "expected"),
    [
        (Kind.MASKED, 0, (0, 0, 0)),
        (Kind.MASKED, 0xFF00, (0, 0, 0)),  # bits beyond the eight lanes
        (Kind.MASKED, 0b0000_1110, (1, 1, 40)),
        (Kind.MASKED, 0b1011_0000, (1, 1, 64)),
        (Kind.MASKED, 0b0001_1000, (1, 2, 56)),
        (Kind.PACKED, 0b1100_0011, (1, 1, 32)),
        (Kind.PACKED, 0b1101_0011, (1, 2, 32)),
    ],
)
def test_masks(program, kind, mask, expected):
    program.run([(mask, tag(kind, 8)), program.record(Kind.LOAD, A + 32, size=64)])
    assert totals(program, "loads", "l1_misses", "offset_low") == expected


@pytest.mark.parametrize(
    ("source", "end", "target", "expected"),
    [
        (0, 0, 4096, (0, 0)),
        (0, 256, 4096, (4, 4)),
        (0, 256, 4104, (4, 5)),
        (248, -8, 4096 + 248, (4, 4)),  # downwards, over the same bytes as the second
        (256, 0, 4096 + 248, (5, 4)),
    ],
)
def test_a_string_is_one_access_for_each_line(program, source, end, target, expected):
    strings = [program.record(Kind.LOAD, A + source), program.record(Kind.STORE, A + target)]
    program.run([(A + end, tag(Kind.STRING, 2)), *strings])
    assert totals(program, "loads", "stores") == expected
    assert program.total("l1_misses") == sum(expected)


def test_run_stops_before_a_control_record_or_half_a_group(program):
    load = program.record(Kind.LOAD, A)
    assert feed(program.thread, [load, load, (0, tag(Kind.CONTROL)), load]) == 2
    assert feed(program.thread, [load, (3, tag(Kind.LANES, 2)), load]) == 1
    assert feed(program.thread, []) == 0
    assert program.simulator.accesses == 3


def test_finishing_keeps_the_counts(program):
    program.load(A)
    program.thread.finish()
    program.space.close()
    assert program.by_origin("loads") == {ARRAY: 1}
    assert program.thread.clock == MEMORY_LATENCY
    with pytest.raises(ValueError, match="finished"):
        program.load(A)


def test_no_records_give_empty_tables():
    results = Program(cache(1, 1), cache(1, 1)).simulator.results()
    assert {len(column) for column in (results.rows | results.inclusive).values()} == {0}
    assert [level["misses"] for level in results.levels] == [0, 0]


values = st.integers(0, (1 << 64) - 1) | st.integers(A, A + 4096) | st.integers(0, 64)
kinds = st.sampled_from([kind for kind in Kind if kind not in (Kind.STRING, Kind.CONTROL)])
tags = st.builds(tag, kinds, st.integers(1, 3) | st.integers(0, (1 << 28) - 1))


@given(st.lists(st.tuples(values, tags), max_size=40))
def test_a_ring_that_the_program_scribbled_on_does_not_crash_the_simulator(records):
    program = Program()
    program.thread.set_stack(A, A + 4096)
    for name in "abc":
        program.site(Kind.LOAD, name, function=name)
    for start in range(len(records)):
        with contextlib.suppress(ValueError):
            feed(program.thread, records[start:])
    program.simulator.results()
