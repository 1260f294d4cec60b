"""Who placed a variable's pages."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from typing import TypeVar

Line = TypeVar("Line", bound=Hashable)


def chief_touch(
    touches: Iterable[tuple[Line, int, Iterable[int]]],
) -> tuple[Line | None, tuple[int, ...]]:
    """The line that placed the most, and the threads that ran it. A touch has bytes and threads."""
    sizes: Counter[Line] = Counter()
    threads: defaultdict[Line | None, set[int]] = defaultdict(set)
    for line, size, own in touches:
        sizes[line] += size
        threads[line].update(own)
    chief = max(sizes, key=sizes.__getitem__, default=None)
    return chief, tuple(sorted(threads[chief]))
