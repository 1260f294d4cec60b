"""Keeps a simulated address space in step with a process's modules, mappings and stacks."""

import mmap
from dataclasses import dataclass, field, replace

from whymiss.events.objects import HEAP, Extent, Origin, Storage
from whymiss.events.sites import CodeAddress
from whymiss.kernel.files import Mapping
from whymiss.simulate import AddressSpace
from whymiss.simulate.numa import Memory
from whymiss.symbols.naming import Naming

STACK = Origin(Storage.STACK)
MAX_STACK_SIZE = 1 << 36
MAX_ADDRESS = 1 << 47


def _whole_pages(size: int) -> int:
    return -(-size // mmap.PAGESIZE) * mmap.PAGESIZE


@dataclass
class Mappings:
    space: AddressSpace
    memory: Memory
    names: Naming
    _modules: dict[tuple[str, int], range] = field(default_factory=dict)  # by (path, bias)
    _thread_locals: list[Extent] = field(default_factory=list)
    _break: int = 0

    @property
    def modules(self) -> list[tuple[str, int]]:
        return list(self._modules)

    def code_at(self, address: int) -> CodeAddress | None:
        for (path, bias), span in self._modules.items():
            if address in span:
                return CodeAddress(path, address - bias)
        return None

    def fork(self, process: int, thread: int) -> "Mappings":
        space = self.space.fork()
        self.memory.add_space(space, process, self.space, thread)
        return replace(self, space=space, _modules=dict(self._modules))

    def close(self) -> None:
        self.memory.remove_space(self.space)
        self.space.close()

    def begin_phase(self, phase: int) -> None:
        self.space.begin_phase(phase)
        self.memory.begin_phase(self.space, phase)

    def load(self, mappings: list[Mapping], load_order: list[int]) -> None:
        """Takes in what the kernel and the loader mapped before the runtime had control."""
        previous_end = 0
        for start, end, _, _, path in mappings:
            if path == "[stack]":  # it may grow down to its neighbour
                start = max(previous_end, end - MAX_STACK_SIZE)
                self.space.place(Extent(start, end - start, STACK))
            else:
                self.space.place(
                    Extent(start, end - start, Origin(Storage.MAPPING, path or "[loader]"))
                )
            self.memory.map(self.space, start, end - start, not path.startswith("/"))
            if path == HEAP.path:
                self._break = end
            previous_end = end
        for mapping in mappings:
            if mapping.is_executable:
                self._add_module(mapping.path, mapping.start, mapping.offset)
        rank = {bias: index for index, bias in enumerate(load_order)}
        in_order = sorted(self._modules, key=lambda module: rank.get(module[1], len(rank)))
        self._modules = {module: self._modules[module] for module in in_order}
        self._thread_locals = self.names.thread_local_extents(in_order)

    def _add_module(self, path: str, start: int, offset: int) -> str | None:
        image = self.names.image(path, offset)
        if not image or (module := (image.path, bias := start - image.mapped)) in self._modules:
            return None
        low, high = image.low & -mmap.PAGESIZE, _whole_pages(image.high)
        self._modules[module] = range(bias + low, bias + high)
        self.space.place_all(self.names.module_extents(*module))
        return image.path

    def map(
        self, start: int, size: int, protection: int, offset: int, path: str, calls: tuple[int, ...]
    ) -> str | None:
        """Returns the path of the module that it brings in, if any."""
        self.memory.map(self.space, start, _whole_pages(size), not path)
        if any(start in span for span in self._modules.values()):
            return None  # the loader is filling in the module's other segments
        origin = Origin(Storage.MAPPING, path, calls=() if path else calls)
        self.space.place(Extent(start, _whole_pages(size), origin))
        if path and protection & mmap.PROT_EXEC:
            return self._add_module(self.names.latest(path), start, offset)
        return None

    def name(self, start: int, size: int, name: str) -> None:
        if name and size and start + size <= MAX_ADDRESS:
            self.space.name(Extent(start, size, Origin(Storage.HEAP, symbol=name)))

    def map_heap(self, start: int, size: int) -> None:
        self.space.place(Extent(start, _whole_pages(size), HEAP))
        self.memory.map(self.space, start, _whole_pages(size), True)

    def unmap(self, start: int, size: int) -> None:
        gone = range(start, start + _whole_pages(size))
        self.space.remove(start, len(gone))
        self.memory.unmap(self.space, start, len(gone))
        self._modules = {m: span for m, span in self._modules.items() if span.start not in gone}

    def remap(self, start: int, size: int, new_start: int, new_size: int) -> None:
        ranges = start, _whole_pages(size), new_start, _whole_pages(new_size)
        self.space.move(*ranges)
        self.memory.remap(self.space, *ranges)

    def set_break(self, end: int) -> None:
        end = _whole_pages(end)
        if 0 < self._break < end:
            self.map_heap(self._break, end - self._break)
        elif end < self._break:
            self.unmap(end, self._break - end)
        self._break = end

    def add_thread(self, stack_pointer: int, thread_pointer: int) -> tuple[int, int] | None:
        """Returns the bounds of its stack."""
        bounds = None
        if block := self.space.block_at(stack_pointer - 1):
            start, size, _ = block
            bounds = start, start + size
            self.space.place(Extent(start, size, STACK))
        self.place_thread_locals(thread_pointer)
        return bounds

    def place_thread_locals(self, thread_pointer: int) -> None:
        if 0 < thread_pointer < MAX_ADDRESS:
            self.space.place_all(
                [each._replace(start=thread_pointer + each.start) for each in self._thread_locals]
            )
