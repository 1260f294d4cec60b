# cython: infer_types=True
"""Single passes over millions of samples, where NumPy would sort them or make many copies."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import NULL, cast, pointer
from cython.cimports.whymiss.pipeline.sampled.kernels import Stretch, Tally
from cython.cimports.whymiss.simulate.containers import look_up
from cython.cimports.whymiss.simulate.native import GOLDEN, i64, p_u8, p_u16, p_u32, p_u64, u64
from numpy.typing import NDArray

from whymiss.simulate.containers import Table

Numbers = NDArray[Any]

BLOCK = cython.declare(cython.const[u64], 2048)  # rows whose hashes stay in L1
MEMO_BITS = cython.declare(cython.const[u64], 15)
NEIGHBOURHOOD_BITS = cython.declare(cython.const[u64], 18)
STRETCH = np.dtype([("start", "u8"), ("since", "u8"), ("label", "u8")])
TALLY = np.dtype(
    [(name, "f8") for name in ("weight", "cycles", "squares", "burden", "untimed")]
    + [(name, "i8") for name in ("samples", "timed", "low", "high", "step")]
    + [(name, "u8") for name in ("started", "ended")]
)


def distinct(*columns: Numbers) -> tuple[Numbers, Numbers]:
    """Numbers the distinct rows as they appear. Returns each row's number, and each's first row.

    Rows are told apart by a 63-bit hash, which a million distinct ones share once in 10^7 times.
    """
    length: u64 = len(columns[0])
    arrays = [np.ascontiguousarray(each) for each in columns if not _is_long_and_constant(each)]
    if not arrays:
        return np.zeros(length, np.int32), np.zeros(1, np.intp)
    width: u64 = len(arrays)
    places = np.array([(_data(array), array.itemsize) for array in arrays], np.uint64)
    numbers, firsts = np.empty(length, np.int32), np.empty(length, np.intp)
    scratch = np.empty(BLOCK, np.uint64)
    codes, first = cast(p_u32, _data(numbers)), cast(p_u64, _data(firsts))
    hashes, sources = cast(p_u64, _data(scratch)), cast(p_u64, _data(places))
    seen: Table = Table()
    start: u64 = 0
    with cython.nogil:
        while start < length:
            count: u64 = min(BLOCK, length - start)
            for row in range(count):
                hashes[row] = 1
            for column in range(width):
                size: u64 = sources[2 * column + 1]
                _mix(hashes, sources[2 * column] + start * size, size, count)
            for row in range(count):
                code: u64 = look_up(seen, hashes[row] | 1)
                if not code:
                    first[seen.count] = start + row
                    code = seen.count + 1
                    seen.put(hashes[row] | 1, code)
                codes[start + row] = code - 1
            start += count
    return numbers, firsts[: seen.count].copy()


def _is_long_and_constant(column: Numbers) -> bool:
    """Finding that out takes a fraction of the time of hashing it."""
    parts = column[:: len(column) // BLOCK or 1], column
    return len(column) > 16 * BLOCK and all(part.min() == part.max() for part in parts)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _mix(hashes: p_u64, data: u64, width: u64, count: u64) -> cython.void:
    value: u64
    for row in range(count):
        if width == 4:
            value = cast(p_u32, data)[row]
        elif width == 8:
            value = cast(p_u64, data)[row]
        else:
            value = cast(p_u16, data)[row] if width == 2 else cast(p_u8, data)[row]
        value = (hashes[row] ^ value) * GOLDEN
        hashes[row] = (value ^ value >> 32) * GOLDEN


def label(
    stretches: Numbers, firsts: Numbers, lists: Numbers, values: Numbers, times: Numbers | None
) -> Numbers:
    """For each value, the label of the last STRETCH in its row's list that starts at or below it.

    List n is stretches[firsts[n] : firsts[n + 1]]. Each rises from 0. A row whose time is before
    that of its stretch gets the complement of the stretch's index instead.
    """
    labels = np.empty(len(values), np.int32)
    held = _held((firsts, np.uint64), (lists, np.int32), (values, np.uint64), (times, np.uint64))
    every, first = cast(pointer[Stretch], _data(stretches)), cast(p_u64, _data(held[0]))
    chosen, wanted = cast(p_u32, _data(held[1])), cast(p_u64, _data(held[2]))
    when, found = cast(p_u64, _data(held[3])), cast(p_u32, _data(labels))
    length: u64 = len(values)
    memo = np.zeros(1 << MEMO_BITS, np.uint32)  # the stretch last found in each neighbourhood
    hints = cast(p_u32, _data(memo))
    with cython.nogil:
        for row in range(length):
            value, start, end = wanted[row], first[chosen[row]], first[chosen[row] + 1]
            hint = hints + (((value >> NEIGHBOURHOOD_BITS) + start) * GOLDEN >> 64 - MEMO_BITS)
            low: u64 = hint[0]
            if not (start <= low < end and every[low].start <= value) or (
                low + 1 < end and every[low + 1].start <= value
            ):
                low, count = start, end - start
                while count > 1:
                    half: u64 = count >> 1
                    low += half if every[low + half].start <= value else 0
                    count -= half
                hint[0] = low
            is_early: cython.bint = when != NULL and when[row] < every[low].since
            found[row] = ~low if is_early else every[low].label
    return labels


def tally(
    groups: Numbers,
    count: int,
    period: Numbers | None,
    latency: Numbers | None,
    offset: Numbers | None,
    time: Numbers | None,
) -> Numbers:
    """A TALLY for each group. A period of 0 counts as 1; the grid is that of known offsets.

    `cycles` and `squares` add up the latencies of the `timed` samples, and `burden` weighs them
    by their periods. `untimed` is the weight of the others.
    """
    result = np.zeros(count, TALLY)
    result["low"], result["high"], result["started"] = -1, -1, 2**64 - 1
    types = np.int32, np.uint64, np.uint32, np.int64, np.uint64
    held = _held(*zip((groups, period, latency, offset, time), types, strict=True))
    group, periods = cast(p_u32, _data(held[0])), cast(p_u64, _data(held[1]))
    latencies, offsets = cast(p_u32, _data(held[2])), cast(p_u64, _data(held[3]))
    times, tallies = cast(p_u64, _data(held[4])), cast(pointer[Tally], _data(result))
    length: u64 = len(groups)
    with cython.nogil:
        for row in range(length):
            own = tallies + group[row]
            weight: float = max(periods[row], 1) if periods != NULL else 1
            cycles: float = latencies[row] if latencies != NULL else 0
            own.samples += 1
            own.timed += cycles > 0
            own.weight += weight
            own.untimed += 0 if cycles else weight
            own.cycles += cycles
            own.squares += cycles * cycles
            own.burden += cycles * weight
            if times != NULL:
                own.started, own.ended = min(own.started, times[row]), max(own.ended, times[row])
            if offsets != NULL and (offset_in_block := cast(i64, offsets[row])) >= 0:
                _widen(own, offset_in_block)
    return result


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _widen(own: pointer[Tally], offset: i64) -> cython.void:
    if own.low < 0:
        own.low = own.high = offset
    step, rest = own.step, offset - own.low
    if not step or rest & (step - 1) or step & (step - 1):  # most are powers of 2: no division
        rest = max(rest, -rest)
        while step:
            rest, step = step, rest % step
        own.step = rest
    own.low, own.high = min(own.low, offset), max(own.high, offset)


def _held(*columns: tuple[Numbers | None, type]) -> list[Numbers | None]:
    """Contiguous and of those types. The caller keeps them for as long as it has pointers."""
    return [None if each is None else np.ascontiguousarray(each, dtype) for each, dtype in columns]


@cython.cfunc
def _data(array: Numbers | None) -> u64:
    return 0 if array is None else array.ctypes.data
