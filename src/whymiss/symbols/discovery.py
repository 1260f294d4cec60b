"""Finds heap blocks whose allocation was not seen, by following a program's own pointers."""

from bisect import bisect_right, insort
from collections.abc import Callable, Iterable, Iterator, Sequence

from whymiss.symbols.dwarf.ranges import RangeMap
from whymiss.symbols.elf_headers import PAGE_SIZE
from whymiss.symbols.owners import Ownership
from whymiss.symbols.pointers import Block, PointerWalk, Reference, Root
from whymiss.symbols.variables import Scope

BUDGET = 100_000  # pointers read
MOST_ELEMENTS = 16_384  # of one array of pointers
# glibc's malloc puts a word before each block: the chunk's size, with flags in its low bits.
HEADER, ALIGNMENT, SMALLEST_CHUNK = 8, 16, 32
PREVIOUS_IN_USE, IS_MAPPED, FLAGS = 1, 2, 7


class Finder:
    def __init__(self, word: Callable[[int], int | None], anonymous: Iterable[range]) -> None:
        self._word = word
        self._regions = RangeMap((each.start, each.stop, each) for each in anonymous)
        self._blocks: list[Block] = []  # by number
        self._sorted: list[Block] = []
        self._guessed: set[int] = set()

    def blocks(
        self, roots: Sequence[Root], running: set[Scope]
    ) -> Iterator[tuple[int, int, Reference]]:
        """The start and size of each, with the best way to it."""
        walk = PointerWalk(self._word, self._block_at, BUDGET, 1, MOST_ELEMENTS)
        ownerships: dict[int, Ownership] = {}
        for number, reference in walk.references(roots):
            ownerships.setdefault(number, Ownership(None)).consider(reference, running)
        for index, (start, size, number) in enumerate(self._sorted, 1):
            if index < len(self._sorted):
                size = min(size, self._sorted[index].start - start)
            if number in ownerships and (best := ownerships[number].best):
                yield start, size, best

    def _block_at(self, address: int) -> Block | None:
        index = bisect_right(self._sorted, address, key=lambda block: block.start)
        before = self._sorted[index - 1] if index else None
        around = before if before and address < before.start + before.size else None
        if around and (around.object not in self._guessed or around.start == address):
            return around
        if not (region := self._regions.get(address)):
            return None
        size = self._chunk_size(address, region)
        if not size and not around and address % PAGE_SIZE == 0:
            # Mapped by the program or another allocator. It may reach as far as the next block.
            size = region.stop - address
            self._guessed.add(len(self._blocks))
        if not size:
            return around
        self._blocks.append(block := Block(address, size, len(self._blocks)))
        insort(self._sorted, block)
        return block

    def _chunk_size(self, address: int, region: range) -> int:
        """0 unless one of glibc's blocks starts there; see malloc/malloc.c."""
        header = 0 if address % ALIGNMENT else self._word(address - HEADER) or 0
        size = header & ~FLAGS
        end = address - 2 * HEADER + size
        if size < SMALLEST_CHUNK or size % ALIGNMENT or end > region.stop:
            return 0
        if header & IS_MAPPED:
            return 0 if end % PAGE_SIZE else end - address
        return size - HEADER if (self._word(end + HEADER) or 0) & PREVIOUS_IN_USE else 0
