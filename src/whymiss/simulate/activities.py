# cython: infer_types=True
"""Adds up the activities of intervals that are joined. Sorting them would be far slower."""

from __future__ import annotations

import cython
from cython import cast, pointer, sizeof
from cython.cimports.whymiss.simulate.native import p_u64, u64
from cython.cimports.whymiss.simulate.timekeeper import Activity


def add_up(packed: bytearray, plan: bytes, sites: u64) -> tuple[bytearray, list[int]]:
    """Gives the activities of the new intervals, and how many each has.

    `plan` has three words for each old interval, in the order of the new: whether it begins one,
    its first activity, and the one past its last.
    """
    result, scratch = bytearray(len(packed)), bytearray(sites * sizeof(u64))
    old = cast(pointer[Activity], cast(cython.p_char, packed))
    new = cast(pointer[Activity], cast(cython.p_char, result))
    ends = cast(p_u64, cast(cython.p_char, scratch))  # by site: one past its latest in `new`
    words = cast(p_u64, cast(cython.p_char, plan))
    lengths: list[int] = []
    begun: u64 = 0
    count: u64 = 0
    for _ in range(len(plan) // (3 * sizeof(u64))):
        if words[0]:
            begun = count
            lengths.append(0)
        for index in range(words[1], words[2]):
            activity = old + index
            if ends[activity.site] <= begun:
                new[count].site = activity.site
                count += 1
                ends[activity.site] = count
            total = new + ends[activity.site] - 1
            total.count += activity.count
            total.burden += activity.burden
            total.cold += activity.cold
        lengths[len(lengths) - 1] = count - begun
        words += 3
    del result[count * sizeof(Activity) :]
    return result, lengths
