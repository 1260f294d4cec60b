# cython: infer_types=True
"""An address space: which object lies at each address."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, MutableMapping
from functools import partial
from typing import Any

import cython
from cython import NULL, cast, pointer, sizeof
from cython.cimports.whymiss.simulate.containers import look_up, peek
from cython.cimports.whymiss.simulate.heap import find_small
from cython.cimports.whymiss.simulate.landmarks import recall
from cython.cimports.whymiss.simulate.native import (
    ADDRESS_LIMIT,
    CALL_GUARD,
    FRAME_POINTER,
    FROM_NOTHING,
    FROM_OBJECT,
    GOLDEN,
    GUARDS,
    MAP_GUARD,
    PATH_LENGTH,
    REGION_SHIFT,
    REGIONS,
    STACK_POINTER,
    Block,
    Location,
    Path,
    Piece,
    Site,
    block_guard,
    p_u64,
    region_of,
    status,
    u64,
)

from whymiss.events.objects import HEAP, Extent, Storage
from whymiss.simulate.containers import Buffer, Sparse, Table
from whymiss.simulate.extents import ExtentMap, Layer, gap, whole
from whymiss.simulate.heap import Heap
from whymiss.simulate.landmarks import Landmarks
from whymiss.simulate.objects import Census, Objects
from whymiss.simulate.stack import CallStack

ARENA_STEP = cython.declare(cython.const[u64], 1 << 20)
# Guards make a range stale by moving it at random, which is safe only for a narrow one.
WINDOW = cython.declare(cython.const[u64], 1 << 30)
HAS_NAMES = cython.declare(cython.const[u64], 1 << 63)  # added to the size of a pool


class AddressSpace:
    """Stack frames lie over heap blocks, and those over placed extents.

    `arenas` marks where heap blocks have been. Elsewhere, a site may keep an extent's range
    without watching for allocations.

    Blocks cannot nest. So one that the program divides up, a pool, leaves the heap for `pools`,
    where it is kept only so that its parts end when it is freed.
    """

    def __init__(
        self,
        objects: Objects,
        numbers: Iterator[int],
        regions: Buffer,
        parent: AddressSpace | None = None,
    ) -> None:
        self.objects: Objects = objects
        self.numbers: Iterator[int] = numbers
        # Added to addresses, it keeps processes apart in the caches and leaves tag 0 for no line.
        self.key: u64 = (next(numbers) % 0xFFFF + 1) * ADDRESS_LIMIT
        self.guard_memory: Buffer = Buffer(GUARDS * sizeof(u64))
        self.guards: p_u64 = cast(p_u64, self.guard_memory.data)
        self.region_memory: Buffer = regions  # see Frames
        self.barriers: u64 = 0  # passed so far
        self.phase: u64 = 0
        self.pooled: Table = Table() if parent is None else parent.pooled  # objects from pools
        self._start(parent)

    def _start(self, parent: AddressSpace | None) -> None:
        self.census: Census = Census(self.objects, None if parent is None else parent.census)
        self.heap: Heap = Heap(self.census, None if parent is None else parent.heap)
        self.heap.guards = self.guards
        self.extents: ExtentMap = ExtentMap(self.census, None if parent is None else parent.extents)
        self.arenas: ExtentMap = ExtentMap(None, None if parent is None else parent.arenas)
        self.pools: Sparse = Sparse(sizeof(u64)) if parent is None else parent.pools.copy()
        self.has_pools: cython.bint = parent is not None and parent.has_pools
        self.landmarks: Landmarks = Landmarks(self.guard_memory)
        self.directory: Any = None  # a Directory, from its first thread on
        self.remap: Any = None  # a Remap, if variables are being changed
        self.stacks: ExtentMap = ExtentMap()  # the objects of its pieces are CallStack addresses
        self.call_stacks: list[CallStack] = []
        # By cache: a bit for each line that it was ever asked for.
        self.seen: MutableMapping[object, Sparse] = defaultdict(partial(Sparse, sizeof(u64)))

    def place(self, extent: Extent) -> None:
        self.place_all([extent])

    def place_all(self, extents: Iterable[Extent]) -> None:
        """Later extents cover earlier ones."""
        layers = []
        for start, size, origin in extents:
            number = self.objects.number(origin)
            self.objects.note_block(number, start % ADDRESS_LIMIT)
            layers.append(whole(start, size, number))
        self._cover(self.extents, layers)

    def name(self, extent: Extent) -> None:
        """The rest of a heap block that it overlaps goes on as an extent."""
        block = cython.declare(Block)
        found = cython.address(block)
        for address in extent.start, extent.start + extent.size - 1:
            if self.heap.find_small(address, found) or self.heap.find_large(address, found):
                self.add_pool(found, HAS_NAMES)
                self.heap.free(block.start)
                self._cover(self.arenas, [gap(block.start, block.size)])
                self._cover(self.extents, [whole(block.start, block.size, block.object)])
        self.place(extent)

    def remove(self, start: int, size: int) -> None:
        """Heap blocks in the range go with it."""
        for low, high, _, _, is_arena in self.arenas.between(start, start + size):
            if is_arena:
                self.heap.clear(max(low, start), min(high, start + size))
        self._cover(self.arenas, [gap(start, size)])
        self._cover(self.extents, [gap(start, size)])
        start, size = start % ADDRESS_LIMIT, min(size, ADDRESS_LIMIT)
        self.forget_page_sizes(start, size)
        if self.remap is not None:
            self.remap.forget(start, size)

    def forget_page_sizes(self, start: u64, size: u64) -> None:
        regions = cast(p_u64, self.region_memory.data)
        for index in range(min((size >> REGION_SHIFT) + 2, cast(u64, REGIONS))):
            key = self.key + min(start + (index << REGION_SHIFT), start + size - 1)
            regions[region_of(key)] = 0

    def move(self, start: int, size: int, new_start: int, new_size: int) -> None:
        """As mremap does: the extent at `start` continues at the new place."""
        piece = self.extents.at(start)[0]
        self.remove(start, size)
        self.remove(new_start, new_size)
        if piece.object:
            self._cover(self.extents, [whole(new_start, new_size, piece.object)])

    def begin_phase(self, phase: int) -> None:
        """A barrier was passed. Coherence tells even the repeats of one phase apart."""
        self.barriers += 1
        self.phase = phase

    def fork(self) -> AddressSpace:
        return AddressSpace(self.objects, self.numbers, self.region_memory, self)

    def close(self) -> None:
        self._start(None)
        self._forget_ranges()

    def _forget_ranges(self) -> None:
        for guard in range(GUARDS):
            self.guards[guard] += GOLDEN

    def block_at(self, address: int) -> tuple[int, int, int] | None:
        """The start, size and object of the heap block or else the extent at this address."""
        if not 0 <= address < ADDRESS_LIMIT:
            return None
        block = cython.declare(Block)
        self.find_block(address, cython.address(block))
        return (block.start, block.size, block.object) if block.object else None

    def find_block(self, address: u64, found: pointer[Block]) -> None:
        if not (self.heap.find_small(address, found) or self.heap.find_large(address, found)):
            piece = self.extents.at(address)
            found.start, found.size, found.object = piece.base, piece.size, piece.object

    def live_objects(self) -> list[int]:
        origins, dynamic = self.objects.origins, (Storage.HEAP, Storage.MAPPING)
        return [number for number in self.census.living() if origins[number].storage in dynamic]

    def add_stack(self, stack: CallStack) -> None:
        self.call_stacks.append(stack)
        self._show_stack(stack)
        self._forget_ranges()  # it may lie in a heap block

    def remove_stack(self, stack: CallStack) -> None:
        if stack not in self.call_stacks:
            return
        self.call_stacks.remove(stack)
        self._cover(self.stacks, [gap(stack.low, stack.high - stack.low)])
        self._forget_ranges()
        other: CallStack
        for other in self.call_stacks:  # a vfork child borrows its parent's stack
            if other.low < stack.high and stack.low < other.high:
                self._show_stack(other)

    def _show_stack(self, stack: CallStack) -> None:
        owner = cast(u64, cast(cython.p_void, stack))
        self._cover(self.stacks, [whole(stack.low, stack.high - stack.low, owner)])

    def _cover(self, extents: ExtentMap, layers: list[Layer]) -> None:
        extents.cover(layers)
        self.guards[MAP_GUARD] += GOLDEN
        self.guards[CALL_GUARD] += GOLDEN

    def allocate(self, start: u64, size: u64, stack: CallStack, from_pool: cython.bint) -> status:
        if not 0 < start < ADDRESS_LIMIT or size >= ADDRESS_LIMIT - start:
            return 0  # the allocator failed
        arena = self.arenas.at(start)
        if not arena.object or arena.end < start + size:
            self.add_arena(start, start + (size or 1))
        path = cython.declare(Path)
        count = stack.path(path.calls, PATH_LENGTH)
        number: u64 = self.objects.allocated_by(path.calls, count)
        if from_pool:
            self.carve(start, size or 1)
            self.pooled.put(number, 1)
        return self.heap.allocate(start, size, number)

    def count_brief_blocks(self, stack: CallStack, blocks: u64, live: u64) -> None:
        """No access to them is simulated. `live` of their bytes are allocated at this point."""
        path = cython.declare(Path)
        count = stack.path(path.calls, PATH_LENGTH)
        number: u64 = self.objects.allocated_by(path.calls, count)
        self.objects.note(number, self.census.of(number).bytes + live % ADDRESS_LIMIT, blocks)

    def carve(self, start: u64, size: u64) -> status:
        """Makes room in a pool, which may have been reset without a word."""
        block = cython.declare(Block)
        found = cython.address(block)
        is_found = self.heap.find_small(start, found) or self.heap.find_large(start, found)
        if is_found and not look_up(self.pooled, block.object):
            self.add_pool(found, 0)
        return self.heap.clear(start, start + size)

    def add_pool(self, block: pointer[Block], flags: u64) -> status:
        index = pool_index(block.start, look_up(self.pooled, block.object))
        cast(p_u64, self.pools.cell(index))[0] = block.size | flags
        self.has_pools = True
        return 0

    def free(self, start: u64, from_pool: cython.bint) -> status:
        self.heap.free(start)
        if self.has_pools:
            pool = cast(p_u64, peek(self.pools, pool_index(start, from_pool)))
            if pool != NULL and pool[0]:
                self.heap.clear(start, start + pool[0] % HAS_NAMES)
                if pool[0] & HAS_NAMES:
                    self.drop_names(start, pool[0] % HAS_NAMES)
                pool[0] = 0
        return 0

    def drop_names(self, start: u64, size: u64) -> status:
        self._cover(self.extents, [whole(start, size, self.objects.number(HEAP))])
        return 0

    def add_arena(self, start: u64, end: u64) -> status:
        """Takes more than was asked, so as to be called rarely, but not from other extents."""
        low = max(start - start % ARENA_STEP, self.extents.at(start).start)
        high = min(end + -end % ARENA_STEP, self.extents.at(end - 1).end)
        self._cover(self.arenas, [(low, high, 0, 0, 1)])
        return 0

    def locate(
        self, address: u64, site: pointer[Site], stack: CallStack, found: pointer[Location]
    ) -> status:
        if site.flags & (STACK_POINTER | FRAME_POINTER) and stack.claims(site, address):
            return stack.locate(stack.depth, address, True, found)
        block = cython.declare(Block)
        if find_small(self.heap, address, cython.address(block)):
            describe(cython.address(block), found)
            return 0
        return 0 if recall(self.landmarks, address, found) else self.search(address, stack, found)

    def search(self, address: u64, stack: CallStack, found: pointer[Location]) -> status:
        region = self.stacks.at(address)
        start, end = region.start, region.end
        if region.object:
            owner = cast(cython.p_void, region.object)
            index: u64 = cast(CallStack, owner).owner(address)
            if index:
                running: cython.bint = owner == cast(cython.p_void, stack)
                return cast(CallStack, owner).locate(index, address, running, found)
            # Arguments, the environment and thread-local storage lie above the outermost frame.
            if cast(CallStack, owner).depth:
                start = max(start, cast(CallStack, owner).cfa(1))
            else:
                start = end = address
        self.locate_beyond_frames(address, found)
        found.start = max(found.start, start, address - min(address, WINDOW))
        found.end = min(found.end, end, address + WINDOW)
        if not region.object and found.start < found.end:
            self.landmarks.remember(address, found)
        return 0

    def locate_beyond_frames(self, address: u64, found: pointer[Location]) -> status:
        arena: pointer[Piece] = self.arenas.at(address)
        block = cython.declare(Block)
        if arena.object and self.heap.find_large(address, cython.address(block)):
            describe(cython.address(block), found)
            return 0
        piece = self.extents.at(address)
        found.object, found.base, found.guard = piece.object, piece.base, MAP_GUARD
        found.offsets = FROM_OBJECT if piece.object else FROM_NOTHING
        if arena.object:
            found.start = found.end = address
        else:
            found.start, found.end = max(piece.start, arena.start), min(piece.end, arena.end)
        return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def pool_index(start: u64, is_from_pool: u64) -> u64:
    """The first part of a pool starts where the pool does, and may be divided in turn."""
    return start // 8 * 2 + is_from_pool


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def describe(block: pointer[Block], found: pointer[Location]) -> cython.void:
    found.start = found.base = block.start
    found.end = block.start + block.size
    found.object, found.offsets, found.guard = block.object, FROM_OBJECT, block_guard(block.start)
