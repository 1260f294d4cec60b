# cython: infer_types=True
"""Which object lies at each address of a process that runs natively."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import cython
import numpy as np
from cython import cast, pointer, sizeof
from cython.cimports.whymiss.simulate.containers import look_up
from cython.cimports.whymiss.simulate.native import ADDRESS_LIMIT, GUARDS, Block, p_u64, u64
from numpy.typing import NDArray

from whymiss.events.objects import Extent, Origin, Storage
from whymiss.interpose.layout import EVENT_MASK, Event
from whymiss.pipeline.native.unlogged import Unlogged
from whymiss.simulate.containers import Buffer, Table
from whymiss.simulate.extents import ExtentMap, gap, whole
from whymiss.simulate.heap import Heap
from whymiss.simulate.objects import Census, Objects

Words = NDArray[np.uint64]

EVENT_BITS = cython.declare(u64, EVENT_MASK)
ALLOCATE = cython.declare(u64, Event.ALLOCATE)
ONE_OF_MANY = cython.declare(u64, Event.ALLOCATE_ONE_OF_MANY)
MAP = cython.declare(u64, Event.MAP)
FREE = cython.declare(u64, Event.FREE)
UNMAP = cython.declare(u64, Event.UNMAP)
PAGE = cython.declare(cython.const[u64], 4096)


class Blocks:
    """Heap blocks lie over extents."""

    def __init__(self, objects: Objects, parent: Blocks | None = None) -> None:
        self.objects: Objects = objects
        self.census: Census = Census(objects, None if parent is None else parent.census)
        self.heap: Heap = Heap(self.census, None if parent is None else parent.heap)
        self.guards: Buffer = Buffer(GUARDS * sizeof(u64))  # which only a simulation reads
        self.heap.guards = cast(p_u64, self.guards.data)
        self.extents: ExtentMap = ExtentMap(self.census, None if parent is None else parent.extents)
        self.unlogged: Unlogged = Unlogged(self.census, None if parent is None else parent.unlogged)
        self.by_tag: Table = Table()

    def place(self, extents: Iterable[Extent]) -> None:
        layers = []
        for start, size, origin in extents:
            number = self.objects.number(origin)
            self.objects.note_block(number, start % ADDRESS_LIMIT)
            layers.append(whole(start, size, number))
        self.extents.cover(layers)

    def remove(self, start: int, size: int, is_gone: Callable[[Origin], bool]) -> None:
        for low, high, _, _, number in self.extents.between(start, start + size):
            if number and is_gone(self.objects.origins[number]):
                low = max(low, start)
                self.extents.cover([gap(low, min(high, start + size) - low)])

    def allocate(self, block: Extent) -> None:
        self.heap.allocate(block.start, block.size, self.objects.number(block.origin))

    def free(self, start: int) -> None:
        self.heap.free(start)

    def block_at(self, address: int) -> tuple[int, int, int] | None:
        """The start, size and object of the heap block or else the extent at this address."""
        block = cython.declare(Block)
        self.find(address if 0 <= address < ADDRESS_LIMIT else 0, cython.address(block))
        return (block.start, block.size, block.object) if block.object else None

    def find(self, address: u64, found: pointer[Block]) -> None:
        if address >= ADDRESS_LIMIT:
            found.start = found.object = 0
        elif not (self.heap.find_small(address, found) or self.heap.find_large(address, found)):
            piece = self.extents.at(address)
            found.start, found.size, found.object = piece.base, piece.size, piece.object

    def live_objects(self) -> list[int]:
        origins, dynamic = self.objects.origins, (Storage.HEAP, Storage.MAPPING)
        return [number for number in self.census.living() if origins[number].storage in dynamic]

    def follow(
        self,
        entries: NDArray[Any],
        origin_of: Callable[[int], Origin],
        times: Words,
        addresses: Words,
    ) -> tuple[Words, Words, dict[int, tuple[int, ...]]]:
        """Applies entries of the allocation log, and looks up each address at its time.

        Both are contiguous and in order. Gives the objects, the starts of their blocks, and by
        row the suspects, where an address without an object may be in a block that was not logged.
        """
        objects, starts = np.zeros((2, len(times)), np.uint64)
        doubts = {}
        entry, time, address = words_of(entries), words_of(times), words_of(addresses)
        object, start = words_of(objects), words_of(starts)
        end = entry + 4 * cast(u64, len(entries))
        count: u64 = len(times)
        block = cython.declare(Block)
        for row in range(count + 1):
            while entry < end and (row == count or entry[0] <= time[row]):
                self.apply(entry[0], entry[1], entry[2], entry[3], origin_of)
                entry += 4
            if row < count:
                self.find(address[row], cython.address(block))
                object[row], start[row] = block.object, block.start
                if not block.object and (some := self.unlogged.suspects(address[row], time[row])):
                    doubts[row] = some
        return objects, starts, doubts

    def apply(
        self, time: u64, address: u64, size: u64, tag: u64, origin_of: Callable[[int], Origin]
    ) -> None:
        if address >= ADDRESS_LIMIT or size >= ADDRESS_LIMIT - address:
            return  # the program has written over the log
        event = tag & EVENT_BITS
        if event == ALLOCATE:
            self.heap.allocate(address, size, self.object_of(tag, origin_of))
        elif event == ONE_OF_MANY:
            self.heap.allocate(address, size, self.object_of(tag, origin_of))
            self.unlogged.allocate(address, size, self.object_of(tag, origin_of), time)
        elif event == FREE:
            self.unlogged.free(address)
            self.heap.free(address)
        elif event == MAP:
            if number := self.object_of(tag, origin_of):
                self.place([Extent(address, size + -size % PAGE, self.objects.origins[number])])
        elif event == UNMAP:
            self.extents.cover([gap(address, size + -size % PAGE)])

    def object_of(self, tag: u64, origin_of: Callable[[int], Origin]) -> u64:
        number: u64 = look_up(self.by_tag, tag + 1)  # no key may be 0
        if not number and (number := self.objects.number(origin_of(tag))):
            self.by_tag.put(tag + 1, number)
        return number


@cython.cfunc
def words_of(array: NDArray[Any]) -> p_u64:
    return cast(p_u64, cast(u64, array.ctypes.data))
