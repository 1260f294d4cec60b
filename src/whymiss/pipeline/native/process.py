"""The modules, heap blocks and stacks of a process that runs natively."""

from __future__ import annotations

import contextlib
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whymiss.capture.memory import read_words
from whymiss.capture.x86.stalls import call_before
from whymiss.errors import WhymissError
from whymiss.events.objects import Extent, Origin, Storage
from whymiss.events.sites import CodeAddress
from whymiss.interpose.layout import EVENT_MASK, USUAL_CALLS, Event
from whymiss.interpose.log import Entries
from whymiss.interpose.preloads import is_allocator
from whymiss.kernel.files import read_mappings
from whymiss.kernel.pages import page_homes
from whymiss.pipeline.native.blocks import Blocks
from whymiss.pipeline.native.decoding import Clue, Decoder, Words
from whymiss.pipeline.native.registry import Registry
from whymiss.pipeline.native.stacks import Stacks
from whymiss.pipeline.native.thread_locals import LibraryLocals, ThreadLocals, ThreadPointers
from whymiss.pipeline.native.touches import Touches
from whymiss.sampling.samples import Mapping, Samples
from whymiss.symbols.elf import Elf, load_elf
from whymiss.symbols.elf_headers import PAGE_SIZE
from whymiss.symbols.libraries import (
    OWN_INTERPOSER,
    is_library_function,
    is_library_source,
    is_runtime,
)
from whymiss.symbols.snapshot import Snapshot

CALL_SIZE = 8  # the store of its return address


class _Module(NamedTuple):
    elf: Elf  # which outlasts its file
    bias: int
    span: range

    @property
    def path(self) -> str:
        return self.elf.path


class NativeProcess:
    def __init__(self, pid: int, registry: Registry, parent: NativeProcess | None = None) -> None:
        self.pid, self._registry = pid, registry
        self._blocks: Blocks = Blocks(registry.objects, parent._blocks if parent else None)
        self._modules: list[_Module] = list(parent._modules) if parent else []
        # Reading symbols takes a while, and most modules' variables are never sampled.
        self._unread: set[_Module] = set(parent._unread) if parent else set()
        self._discovered: list[Extent] = list(parent._discovered) if parent else []
        self.is_logged: bool = bool(parent and parent.is_logged)
        self._decoder = Decoder(self._code_at)
        self._stacks = Stacks(registry.sites, registry.names, registry.objects, self._code_at)
        self._thread_pointers = ThreadPointers(pid)
        self._library_locals: LibraryLocals | None = None  # until the modules change

    @cached_property
    def _thread_locals(self) -> ThreadLocals:
        """The program's own."""
        program = [(module.path, module.bias) for module in self._modules[:1]]
        extents = self._registry.names.thread_local_extents(program)
        return ThreadLocals(extents, self._registry.objects)

    def map(self, mapping: Mapping) -> None:
        start, size, path = mapping.start, mapping.size, mapping.path
        module = self._module_at(start)
        if not path.startswith("/") or path.startswith("//"):
            # The kernel reports the whole of what it merged with, so only a file is surely gone.
            self._blocks.remove(start, size, _is_file)
        elif not module or module.path != self._registry.names.latest(path):
            self._blocks.place([Extent(start, size, Origin(Storage.MAPPING, path))])
            if module:
                self._unload(module)
            if mapping.executable:
                self._load(mapping)

    def _load(self, mapping: Mapping) -> None:
        try:
            elf = load_elf(mapping.path)
        except WhymissError:  # the report says so
            return
        if image := self._registry.names.image(elf.path, mapping.offset):
            bias = mapping.start - image.mapped
            span = range(bias + image.low & -PAGE_SIZE, bias + image.high)
            self._modules.append(module := _Module(elf, bias, span))
            self._unread.add(module)
            self._decoder = Decoder(self._code_at)
            self._stacks.forget_code()
            self._library_locals = None

    def _unload(self, module: _Module) -> None:
        self._modules.remove(module)
        self._unread.discard(module)
        self._library_locals = None
        self._blocks.remove(module.span.start, len(module.span), _is_static)

    def _module_at(self, address: int) -> _Module | None:
        return next((module for module in self._modules if address in module.span), None)

    def _code_at(self, address: int) -> tuple[Elf, int] | None:
        """The log's own accesses are none of the program's."""
        module = self._module_at(address)
        if not module or OWN_INTERPOSER in module.path:
            return None
        return module.elf, module.bias

    def attribute(self, samples: Samples, is_timed: NDArray[np.bool_], entries: Entries) -> Touches:
        """Takes in the allocations that were made meanwhile. Both are in order of time."""
        self.is_logged |= len(entries) > 0
        touches = Touches.unknown(samples)
        assert samples.time is not None and samples.tid is not None
        pointers, inside = self._thread_pointers.of(samples.tid), touches.address
        if is_timed.any():
            inside = self._decode(samples, pointers, is_timed, touches)
        for module in [each for each in self._unread if _holds_any(each.span, inside)]:
            self._unread.remove(module)
            self._blocks.place(self._registry.names.module_extents(module.path, module.bias))
        times = np.ascontiguousarray(samples.time)
        objects, starts, doubts = self._blocks.follow(entries, self._origin_of, times, inside)
        is_exact = touches.address != 0
        touches.object[:] = objects
        touches.offset[:] = np.where(objects != 0, (inside - starts).view(np.int64), -1)
        if self._modules:
            self._attribute_thread_locals(pointers, inside, touches)
        if is_timed.any():
            self._stacks.attribute(samples, inside * is_timed, touches.object, touches.offset)
        for row, suspects in doubts.items():
            if not touches.object[row]:
                touches.doubt[row], touches.object[row] = self._registry.doubts.note(suspects)
        touches.offset[~is_exact] = -1
        if is_exact.any():
            with contextlib.suppress(OSError):  # it has ended, or the kernel has no NUMA
                homes = page_homes(self.pid, touches.address[is_exact])
                touches.home[is_exact] = np.maximum(homes, -1)
        return touches

    def _attribute_thread_locals(self, pointers: Words, addresses: Words, touches: Touches) -> None:
        if not self._library_locals:
            files, registry = [module.elf for module in self._modules], self._registry
            self._library_locals = LibraryLocals(self.pid, files, registry.names, registry.objects)
        for variables in self._thread_locals, self._library_locals:
            variables.attribute(pointers, addresses, touches.object, touches.offset)

    def _decode(
        self, samples: Samples, threads: Words, is_timed: NDArray[np.bool_], touches: Touches
    ) -> Words:
        """Fills in what the instructions tell. Gives an address in each sample's variable."""
        assert samples.registers is not None
        decoded = self._decoder.decode(
            touches.ip[is_timed], samples.registers[is_timed], threads[is_timed]
        )
        clue, value = decoded.clue, decoded.value
        touches.ip[is_timed], touches.size[is_timed] = decoded.ip, decoded.size
        touches.access[is_timed] = decoded.access
        touches.address[is_timed] = np.where(clue == Clue.ADDRESS, value, 0)
        places, rows = np.unique(value[clue == Clue.POINTER], return_inverse=True)
        pointers = [word or 0 for word in read_words(self.pid, places.tolist())]
        value[clue == Clue.POINTER] = np.array(pointers, np.uint64)[rows]
        inside = touches.address.copy()
        inside[is_timed] = value
        return inside

    def _origin_of(self, tag: int) -> Origin:
        storage = Storage.MAPPING if tag & EVENT_MASK == Event.MAP else Storage.HEAP
        sites, calls = self._registry.sites, []
        for address in self._registry.stacks.get(tag & ~EVENT_MASK, ()):
            if code := self._code_at(address):
                elf, bias = code
                call = CodeAddress(elf.path, call_before(elf, address - bias))
                calls.append(sites.site(call, 0, CALL_SIZE, 0, 0))
        if storage == Storage.MAPPING and calls and is_allocator(sites.addresses[calls[0]].path):
            return Origin(Storage.UNKNOWN)  # room for blocks, and no variable itself
        depth = USUAL_CALLS
        if len(calls) > depth:  # the program's own calls may lie beyond those of a container
            inner = len(list(takewhile(self._is_in_library, calls)))
            depth = max(depth, inner + USUAL_CALLS // 4)
        return Origin(storage, calls=tuple(calls[:depth]))

    def _is_in_library(self, site: int) -> bool:
        where = self._registry.names.locate(site)
        return (
            is_runtime(where.module)
            or is_library_source(where.file or "")
            or is_library_function(where.function)
        )

    def observe(self, threads: list[Snapshot]) -> None:
        """Names heap blocks by the variables that lead to them, and finds those of main."""
        names, origins = self._registry.names, self._registry.objects.origins
        modules = [(module.path, module.bias) for module in self._modules]
        for thread in threads:
            self._blocks.place(self._stacks.new_variables_of_main(self.pid, modules, thread))
            if self.is_logged:
                names.observe(self.pid, modules, thread, self._blocks, origins)
        if not self.is_logged:
            found = names.discover(self.pid, modules, threads, _anonymous_memory(self.pid))
            if not found:  # it may have just ended
                return
            for stale in set(self._discovered) - set(found):
                self._blocks.free(stale.start)
            for block in set(found) - set(self._discovered):
                self._blocks.allocate(block)
            self._discovered = found


def _anonymous_memory(pid: int) -> list[range]:
    return [range(m.start, m.end) for m in read_mappings(pid) if m.path in ("", "[heap]")]


def _holds_any(span: range, addresses: Words) -> bool:
    return bool(((addresses >= span.start) & (addresses < span.stop)).any())


def _is_file(origin: Origin) -> bool:
    return origin.storage == Storage.MAPPING and bool(origin.path)


def _is_static(origin: Origin) -> bool:
    return origin.storage == Storage.STATIC
