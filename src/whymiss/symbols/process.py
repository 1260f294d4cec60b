"""The variables of a thread that is standing still, or of a snapshot of it."""

import os
import struct
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Self

from whymiss.symbols.dwarf.expressions import Context, Piece, evaluate
from whymiss.symbols.dwarf.ranges import RangeMap
from whymiss.symbols.dwarf.unwind import caller_registers
from whymiss.symbols.elf import PAGE_SIZE
from whymiss.symbols.module import Module
from whymiss.symbols.pointers import Root, can_reach_heap, enter_frame
from whymiss.symbols.snapshot import Snapshot
from whymiss.symbols.statics import thread_local_blocks
from whymiss.symbols.variables import Scope, Variable
from whymiss.symbols.x86.registers import NAMES, RIP, RSP

WORD = struct.Struct("<Q")
MOST_FRAMES = 256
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
            with module.reading():
                shared, private = _statics_with_pointers(module)
                self.modules |= {variable: module for _, variable in shared + private}
                self.roots += [Root(v, [Piece(None, bias + address)]) for address, v in shared]
                if thread_pointer and module in blocks:
                    start = thread_pointer + blocks[module]
                    self.roots += [Root(v, [Piece(None, start + offset)]) for offset, v in private]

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
                for variable in () if frame.is_library else frame.variables:
                    if (where := variable.location_at(address)) and can_reach_heap(variable):
                        pieces = evaluate(where, context, variable.entry.unit)
                        roots.append(Root(variable, pieces, frame.function))
                        self.modules[variable] = module
        return roots


@lru_cache(maxsize=256)
def _statics_with_pointers(module: Module) -> list[list[tuple[int, Variable]]]:
    """The globals and the thread-locals that hold pointers."""
    if not module.debug_info:
        return [[], []]
    return [
        [(address, variable) for address, variable in table.items() if variable.type.pointers]
        for table in module.debug_info.statics
    ]
