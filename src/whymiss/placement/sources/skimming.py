"""Draws addresses from the records of a burst, without simulating any cache."""

import numpy as np

from whymiss.events.records import KIND_BITS, Kind
from whymiss.events.tape import KIND_MASK
from whymiss.placement.observations import Array

LINE = 64
WORDS = 8  # in a line
ADDRESS_LIMIT = 1 << 47
DATA = Kind.LOAD, Kind.STORE, Kind.MODIFY, Kind.STREAM


class Skimmer:
    """Of one thread. Each line that it touched is as likely to be drawn, however often it was."""

    def __init__(self) -> None:
        self._lines: list[Array] = [np.zeros(0, np.int64)]
        self._sweeps: list[Array] = [np.zeros((0, 3), np.int64)]  # start, stride and count
        self._accesses = 0

    def add(self, records: Array) -> None:
        values, tags = records["value"].astype(np.int64), records["tag"].astype(np.int64)
        is_data = np.isin(tags & KIND_MASK, DATA)
        self._lines.append(values[is_data] // LINE)
        # One row for each access of each summarised loop, at its last recorded iteration.
        loops = np.flatnonzero(tags & KIND_MASK == Kind.REPEAT)
        loops = loops[loops >= 2 * (tags[loops] >> KIND_BITS)]
        widths = tags[loops] >> KIND_BITS
        ends, width = np.repeat(loops, widths), np.repeat(widths, widths)
        rows = ends - np.repeat(widths.cumsum(), widths) + np.arange(len(ends))
        sweeps = values[rows], values[rows] - values[rows - width], values[ends] // width
        self._sweeps.append(np.column_stack(sweeps)[is_data[rows]])
        self._accesses += int(is_data.sum() + self._sweeps[-1][:, 2].sum())

    def draw(self, count: int, random: np.random.Generator) -> tuple[Array, float]:
        """Also says how often it came to a new line, from 0 to 1 for as often as in a sweep."""
        singles = np.unique(np.concatenate(self._lines)) * LINE
        alone = np.column_stack([singles, np.zeros((len(singles), 2), np.int64)])
        sweeps = np.unique(np.concatenate(self._sweeps), axis=0)
        starts, strides, trips = np.concatenate([alone, sweeps]).T
        lines = np.maximum(trips * np.minimum(abs(strides), LINE) / LINE, 1)
        if not len(lines):
            return np.zeros(0, np.int64), 0
        rows = random.choice(len(lines), count, p=lines / lines.sum())
        drawn = starts[rows] + strides[rows] * random.integers(0, trips[rows], endpoint=True)
        novelty = min(WORDS * lines.sum() / self._accesses, 1)
        return drawn[(drawn > 0) & (drawn < ADDRESS_LIMIT)], novelty
