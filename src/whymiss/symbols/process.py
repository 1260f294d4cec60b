"""The variables of a thread that is standing still, or of a snapshot of it."""

import os
import struct
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Self

from whymiss.symbols.dwarf.entries import Entry
from whymiss.symbols.dwarf.expressions import Context, Piece, evaluate
from whymiss.symbols.dwarf.ranges import RangeMap
from whymiss.symbols.dwarf.unwind import caller_registers
from whymiss.symbols.elf_headers import PAGE_SIZE, SegmentFlag
from whymiss.symbols.module import Module
from whymiss.symbols.pointers import Root, can_reach_heap, enter_frame
from whymiss.symbols.snapshot import Snapshot
from whymiss.symbols.statics import thread_local_blocks
from whymiss.symbols.variables import Scope, Variable, variable
from whymiss.symbols.x86.registers import NAMES, RIP, RSP

WORD = struct.Struct("<Q")
MOST_FRAMES = 256
LARGEST_INSPECTED = 2048  # bytes; of a larger static, the type tells sooner whether it has pointers
END_OF_USER_SPACE = 1 << 57


class Memory:
    """Another process's, a page at a time. Raises OSError if it may not be read."""

    def __init__(self, pid: int) -> None:
        self._descriptor = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
        self._pages: dict[int, bytes] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)

    def word(self, address: int) -> int | None:
        page, offset = divmod(address, PAGE_SIZE)
        data = self._pages.get(page) or self._page(page)
        if data and offset > PAGE_SIZE - WORD.size:
            data += self._page(page + 1)
        return WORD.unpack_from(data, offset)[0] if offset + WORD.size <= len(data) else None

    def words(self, address: int, size: int) -> Sequence[int]:
        """The aligned words that overlap a range of less than a page."""
        page, offset = divmod(address, PAGE_SIZE)
        data = self._page(page)
        if offset + size > PAGE_SIZE:
            data += self._page(page + 1)
        return memoryview(data).cast("Q")[offset // WORD.size : -(-(offset + size) // WORD.size)]

    def _page(self, page: int) -> bytes:
        if page not in self._pages and 0 < page * PAGE_SIZE < END_OF_USER_SPACE:
            try:
                self._pages[page] = os.pread(self._descriptor, PAGE_SIZE, page * PAGE_SIZE)
            except OSError:
                self._pages[page] = b""
        return self._pages.get(page, b"")


class StoppedThread:
    def __init__(
        self, memory: Memory, modules: Sequence[tuple[Module, int]], snapshot: Snapshot
    ) -> None:
        registers, self._stack = snapshot
        self._stack_pointer = registers.get("rsp", 0)
        self.modules: dict[Variable, Module] = {}  # of the roots
        self.main: tuple[Module, int, int] | None = None  # its entry in the file, and its CFA
        self.roots: list[Root] = []
        self.functions: set[Scope] = set()  # those that have not returned
        self.statics_inspected = 0
        self._memory = memory
        self._add_statics(modules, registers.get("fs_base"))
        numbered = {n: registers[name] for n, name in enumerate(NAMES) if name in registers}
        local_roots = [self._locals(*frame) for frame in self._unwind(modules, numbered)]
        # Outer frames first: where two ways are as good, theirs is more likely the owner's.
        self.roots += [root for roots in reversed(local_roots) for root in roots]

    def word(self, address: int) -> int | None:
        offset = address - self._stack_pointer
        if 0 <= offset <= len(self._stack) - WORD.size:
            return int(WORD.unpack_from(self._stack, offset)[0])
        return self._memory.word(address)

    def _add_statics(
        self, modules: Sequence[tuple[Module, int]], thread_pointer: int | None
    ) -> None:
        blocks = {module: start for module, start, _ in thread_local_blocks(m for m, _ in modules)}
        for module, bias in modules:
            if not module.debug_info:
                continue
            with module.reading():
                found = self._statics_in_use(module, bias)
                if thread_pointer and module in blocks:
                    start = thread_pointer + blocks[module]
                    private = module.debug_info.statics.thread_locals
                    found += [(start + offset, entry) for offset, entry in private.items()]
                for address, entry in found:
                    if (static := variable(entry)) and static.type.pointers:
                        self.modules[static] = module
                        self.roots.append(Root(static, [Piece(None, address)]))

    def _statics_in_use(self, module: Module, bias: int) -> list[tuple[int, Entry]]:
        """Those that hold what may be an address. The types of the others are never read.

        One that points only at its file's constants or initialised data is no shorter way to a
        block than the variable that it points at.
        """
        segments, statics = module.elf.segments, _writable_statics(module)
        self.statics_inspected += len(statics)
        low = bias + min(segment.address for segment in segments)
        high = bias + max(segment.address + segment.file_size for segment in segments)
        return [
            (bias + address, entry)
            for address, size, entry in statics
            if size > LARGEST_INSPECTED
            or any(
                word >= PAGE_SIZE and not low <= word < high
                for word in self._memory.words(bias + address, size)
            )
        ]

    def _unwind(
        self, modules: Sequence[tuple[Module, int]], registers: dict[int, int]
    ) -> Iterator[tuple[Module, int, Context]]:
        by_address = RangeMap(
            (bias + segment.address, bias + segment.address + segment.memory_size, (module, bias))
            for module, bias in modules
            for segment in module.elf.segments
        )
        for depth in range(MOST_FRAMES):
            if RIP not in registers or not (found := by_address.get(registers[RIP])):
                return
            module, bias = found
            address = registers[RIP] - bias - (depth > 0)  # in the call, not after it
            context = Context(self.word, registers, bias)
            registers = {}
            with module.reading():
                function = module.debug_info.function_at(address) if module.debug_info else None
                enter_frame(module, function, address, context)
                if function and function.is_main and context.cfa:
                    self.main = module, module.elf.function_at(address) or 0, context.cfa
                registers = caller_registers(module.elf, address, context)
            yield module, address, context
            if registers.get(RSP) == context.registers.get(RSP):
                return

    def _locals(self, module: Module, address: int, context: Context) -> list[Root]:
        roots = []
        with module.reading():
            for frame in reversed(module.frames_at(address)):
                self.functions.add(frame.function)
                for local in () if frame.is_library else frame.variables:
                    if (where := local.location_at(address)) and can_reach_heap(local):
                        pieces = evaluate(where, context, local.entry.unit)
                        roots.append(Root(local, pieces, frame.function))
                        self.modules[local] = module
        return roots


@lru_cache(maxsize=256)
def _writable_statics(module: Module) -> list[tuple[int, int, Entry]]:
    """Each with its address, and the distance to the next or to the end of its segment."""
    statics = module.debug_info.statics.by_address if module.debug_info else {}
    sizes: dict[int, int] = {}
    for segment in module.elf.segments:
        if segment.flags & SegmentFlag.WRITE:
            end = segment.address + segment.memory_size
            starts = sorted(start for start in statics if segment.address <= start < end)
            sizes |= {start: after - start for start, after in pairwise([*starts, end])}
    return [(start, sizes[start], entry) for start, entry in statics.items() if start in sizes]
