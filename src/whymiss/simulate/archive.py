"""Keeps the counts of finished threads small, and in the end makes one table of them.

Each thread has a row for each instruction that it ran, so a run of thousands has millions of rows.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import zstandard

from whymiss.machine import Machine
from whymiss.simulate.results import ROW_DTYPE, Columns, Tally, gather_rows

BATCH_ROWS = 1 << 15  # no more are unpacked at once, unless they are one thread's


class Packed(NamedTuple):
    tally: Tally  # its rows and costs are compressed, being mostly zeros
    row_count: int


def pack(tally: Tally) -> Packed:
    # The compressor's own result keeps room for the worst case.
    rows, costs = (
        bytes(memoryview(zstandard.compress(table, 1))) for table in (tally.rows, tally.costs)
    )
    return Packed(tally._replace(rows=rows, costs=costs), len(tally.rows) // ROW_DTYPE.itemsize)


def gather_packed(
    threads: Sequence[Packed], machine: Machine, resolve: Callable[[Columns], Columns]
) -> Columns:
    """The threads are in order. `resolve` gets the rows of a few whole threads at a time."""
    batches = list(_batches(threads))
    tables = (resolve(gather_rows(list(map(_unpack, batch)), machine)) for batch in batches)
    if len(batches) == 1:
        return next(tables)
    room, end = sum(each.row_count for each in threads), 0
    columns: Columns = defaultdict(lambda: np.zeros(room, np.int64))
    for table in tables:
        start, end = end, end + len(table["site"])
        for name, part in table.items():
            column = columns[name]
            if part.any():  # zeros that are never written take no memory
                column[start:end] = part
    return {name: column[:end] for name, column in columns.items()}


def _unpack(packed: Packed) -> Tally:
    rows, costs = map(zstandard.decompress, (packed.tally.rows, packed.tally.costs))
    return packed.tally._replace(rows=rows, costs=costs)


def _batches(threads: Sequence[Packed]) -> Iterator[list[Packed]]:
    """At least one, if only an empty one."""
    batch: list[Packed] = []
    row_count = 0
    for _, group in itertools.groupby(threads, attrgetter("tally.process", "tally.thread")):
        own = list(group)
        more = sum(each.row_count for each in own)
        if batch and row_count + more > BATCH_ROWS:
            yield batch
            batch, row_count = [], 0
        batch += own
        row_count += more
    yield batch
