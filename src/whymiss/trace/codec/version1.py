# cython: infer_types=True
"""Reads the batches of version 1, whose codes were a byte each and gave their operands' sizes."""

from __future__ import annotations

import cython
from cython import cast, sizeof
from cython.cimports.whymiss.simulate.native import p_u8, p_u64, u32, u64
from cython.cimports.whymiss.trace.codec.native import (
    NEW_STRIDE,
    NEW_TAG,
    SAME_OFFSET,
    load_bytes,
    unzigzag,
)

from whymiss.trace.codec.columns import Batch
from whymiss.trace.codec.damage import Damaged

COLUMNS = 2


def read_batch(codes: bytes, operands: bytes) -> Batch:
    count: u64 = len(codes)
    padded: bytes = operands + bytes(2 * sizeof(u64))
    batch = Batch(bytearray(codes), bytearray((min(2 * count, len(operands)) + 3) * sizeof(u64)))
    code: p_u8 = cast(p_u8, batch.codes)
    target: p_u64 = cast(p_u64, cast(p_u8, batch.operands))
    source: p_u8 = cast(p_u8, padded)
    end = source + len(operands)
    last = code + count
    with cython.nogil:
        while code != last and source <= end and code[0] // SAME_OFFSET <= 1 + sizeof(u64):
            size: u64 = max(code[0] // SAME_OFFSET, 1) - 1
            if code[0] & NEW_TAG:
                target[0] = load_bytes(source, sizeof(u32))
                source, target = source + sizeof(u32), target + 1
            target[0] = unzigzag(load_bytes(source, size))
            source, target = source + size, target + (size > 0)
            code[0] = NEW_STRIDE + code[0] % SAME_OFFSET if size else code[0]
            code += 1
    if not count or code != last or source != end:
        raise Damaged
    return batch
