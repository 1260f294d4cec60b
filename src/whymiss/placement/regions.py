"""Which of a process's mappings may be moved, and in pages of what size."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from whymiss.kernel.files import read_text
from whymiss.placement.observations import HUGE_PAGE, PAGE, Array

UNBOUND = "default", "local"  # the policies that name no node

_SMAPS = re.compile(
    r"^([0-9a-f]+)-([0-9a-f]+) .*?^KernelPageSize: *(\d+).*?^AnonHugePages: *(\d+)",
    re.MULTILINE | re.DOTALL,
)


class Regions:
    """Reading them walks the process's page tables."""

    def __init__(self, process: Path) -> None:
        """Of a directory such as /proc/412."""
        lines = [line.split() for line in read_text(process / "numa_maps").splitlines()]
        # The kernel escapes the spaces in a file's name.
        fixed = {
            int(start, 16)
            for start, policy, *facts in lines
            if policy not in UNBOUND or (_has(facts, "file=") and _has(facts, "mapmax="))
        }
        rows = [(0, 0, PAGE, False)]
        for start, end, kib, huge in _SMAPS.findall(read_text(process / "smaps")):
            if (low := int(start, 16)) < 1 << 63:
                size = HUGE_PAGE if int(huge) else int(kib) << 10
                rows.append((low, int(end, 16), size, low not in fixed))
        self._starts, self._ends, self._page_sizes, self._is_movable = np.array(rows, np.int64).T

    def describe(self, addresses: Array) -> tuple[Array, Array]:
        """The size of each one's page, and whether it may move. A new mapping is taken to."""
        rows = np.searchsorted(self._starts, addresses, "right") - 1
        is_new = addresses >= self._ends[rows]
        return np.where(is_new, PAGE, self._page_sizes[rows]), is_new | (self._is_movable[rows] > 0)

    def movable(self, wanted: range) -> Iterator[tuple[range, int]]:
        """The parts of a range that may move, each with the size of its pages."""
        overlaps = (self._starts < wanted.stop) & (self._ends > wanted.start)
        for row in np.flatnonzero(overlaps & (self._is_movable > 0)):
            low, high = max(self._starts[row], wanted.start), min(self._ends[row], wanted.stop)
            yield range(low, high), int(self._page_sizes[row])


def _has(facts: list[str], key: str) -> bool:
    return any(fact.startswith(key) for fact in facts)
