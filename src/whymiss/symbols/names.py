"""Names a program's code and data from its files, and from its memory while it runs.

What reads debug info is imported where it is first needed, so a program without any does not wait.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, NamedTuple

from whymiss.errors import WhymissError
from whymiss.events.objects import Extent, FrameLayout, Origin, Storage
from whymiss.events.sites import CodeAddress, Sites
from whymiss.symbols import statics
from whymiss.symbols.demangle import demangle
from whymiss.symbols.descriptions import Basis, Description, Location
from whymiss.symbols.elf import load_elf
from whymiss.symbols.heap import Heap, Space
from whymiss.symbols.libraries import is_library_function, is_runtime
from whymiss.symbols.members import FlatMember
from whymiss.symbols.module import Module, Modules
from whymiss.symbols.naming import Image, Naming, Shape
from whymiss.symbols.source_files import SourceFile, examine
from whymiss.symbols.stripped import is_nameless
from whymiss.symbols.work import Work, work_at

if TYPE_CHECKING:
    from whymiss.symbols.datatypes import Type
    from whymiss.symbols.pointers import Reference
    from whymiss.symbols.snapshot import Snapshot
    from whymiss.symbols.variables import Variable

__all__ = ["Basis", "Description", "Location", "Names"]

UNKNOWN = "unknown"


class _Identity(NamedTuple):
    description: Description
    module: Module | None = None  # whose debug info the rest is from
    shape: Shape = Shape()


class Names(Naming):
    def __init__(self, sites: Sites) -> None:
        self._sites = sites
        self._modules = Modules()
        self._heap = Heap(sites, self._modules)
        self._layouts: dict[int, FrameLayout] = {}
        self._stack_variables: dict[Origin, list[Variable]] = {}
        self._identities: dict[Origin, _Identity] = {}

    # While the program runs

    def latest(self, path: str) -> str:
        try:
            return load_elf(path).path
        except WhymissError:
            return path

    def image(self, path: str, offset: int) -> Image | None:
        module = self._modules[path]
        if not module or not (segments := module.elf.segments):
            return None
        low = min(segment.address for segment in segments)
        high = max(segment.address + segment.memory_size for segment in segments)
        return Image(module.elf.path, -module.elf.bias(0, offset), low, high)

    def module_extents(self, path: str, bias: int) -> list[Extent]:
        module = self._modules[path]
        return statics.static_extents(module, bias) if module else []

    def thread_local_extents(self, modules: Sequence[tuple[str, int]]) -> list[Extent]:
        return statics.thread_local_extents(module for module, _ in self._loaded(modules))

    def frame_layout(self, function: int) -> FrameLayout:
        if function not in self._layouts:
            self._layouts[function] = self._read_frame(function)
        return self._layouts[function]

    def _read_frame(self, function: int) -> FrameLayout:
        path, start = self._sites.functions[function]
        module = self._modules[path]
        frames = module.frames_at(start) if module else []
        if not module or not frames or module.elf.is_fragment(start):
            return FrameLayout([])
        from whymiss.symbols.frames import frame_slots
        from whymiss.symbols.x86.prologue import read_prologue

        variables = []
        with module.reading():
            scope = frames[-1].function
            end = min(end for _, end in scope.ranges if end > start)
            prologue = read_prologue(module.elf, start, end)
            slots, aligned = frame_slots(scope, prologue)
            for slot in slots:
                origin = Origin(Storage.STACK, symbol=slot.name, function=function)
                self._stack_variables.setdefault(origin, []).extend(slot.variables)
                variables.append(Extent(slot.start, slot.size, origin))
            if aligned:
                return FrameLayout(variables, prologue.pushed, prologue.alignment)
        return FrameLayout(variables)

    def wants_pauses(self, path: str) -> bool:
        """Whether stopping a program that has loaded this file could name anything."""
        module = self._modules[path]
        return bool(module and module.debug_info)

    def observe(
        self,
        pid: int,
        modules: Sequence[tuple[str, int]],
        snapshot: Snapshot,
        space: Space,
        origins: Sequence[Origin],
    ) -> None:
        """Looks for the owners of heap objects among the variables of a stopped thread."""
        self._identities.clear()
        self._heap.observe(pid, self._loaded(modules), snapshot, space, origins)

    def discover(
        self,
        pid: int,
        modules: Sequence[tuple[str, int]],
        snapshots: Sequence[Snapshot],
        anonymous: Iterable[range],
    ) -> list[Extent]:
        """The blocks in anonymous memory that variables lead to, where no allocation was seen."""
        return self._heap.discover(pid, self._loaded(modules), snapshots, anonymous)

    def frame_of_main(
        self, pid: int, modules: Sequence[tuple[str, int]], snapshot: Snapshot
    ) -> tuple[CodeAddress, int] | None:
        """Its entry and its CFA, if it is on that thread's stack."""
        found = self._heap.frame_of_main(pid, self._loaded(modules), snapshot)
        return (CodeAddress(found[0].path, found[1]), found[2]) if found else None

    def _loaded(self, modules: Sequence[tuple[str, int]]) -> list[tuple[Module, int]]:
        return [(module, bias) for path, bias in modules if (module := self._modules[path])]

    # Afterwards

    def locate(self, site: int) -> Location:
        path, address = self._sites.addresses[site]
        module = self._modules[path]
        return module.locate(address) if module else Location(_brief(path), None, None, path)

    def fortran_modules(self, site: int) -> dict[str, str]:
        return self._fortran_modules_at(self._sites.addresses[site])

    def fortran_module(self, function: int) -> str | None:
        modules = self._fortran_modules_at(self._sites.functions[function])
        return modules.get(self.function_name(function)) if modules else None

    def _fortran_modules_at(self, at: CodeAddress) -> dict[str, str]:
        if (module := self._modules[at.path]) and module.debug_info:
            with module.reading():
                return module.debug_info.fortran_modules_at(at.address)
        return {}

    def work(self, site: int) -> Work:
        return work_at(*self._sites.addresses[site])

    def function_name(self, function: int) -> str:
        path, start = self._sites.functions[function]
        module = self._modules[path]
        return module.function_name(start) if module else _brief(path)

    def describe(self, origin: Origin) -> Description:
        return self._identity(origin).description

    def shape(self, origin: Origin) -> Shape:
        return self._identity(origin).shape

    def reading(self, origin: Origin) -> AbstractContextManager[object]:
        """Types are read as they are used, so damage may show only then."""
        module = self._identity(origin).module
        return module.reading() if module else nullcontext()

    def fields(self, origin: Origin, accesses: Sequence[Sequence[int]]) -> Sequence[str | None]:
        with self.reading(origin):
            return super().fields(origin, accesses)
        return [None] * len(accesses)

    def members(self, origin: Origin) -> Sequence[FlatMember]:
        with self.reading(origin):
            return super().members(origin)
        return ()

    def source_file(self, location: Location) -> SourceFile | None:
        return examine(location.file, location.module) if location.file else None

    def notes(self) -> list[str]:
        notes = [
            f"Some of the debug info of {module.path} could not be read, so names or lines may be "
            "missing; build it again with plain -g."
            for module in self._modules.values()
            if module and module.is_damaged
        ]
        notes += [
            f"{module.path} is static and stripped, and its C library is not among the archives "
            "here, so its heap blocks and locks were not seen; profile it with its symbols."
            for module in self._modules.values()
            if module and is_nameless(module.elf)
        ]
        if self._heap.was_denied:
            notes.append(
                "The program's memory could not be read, so some heap blocks may lack names; "
                "this needs kernel.yama.ptrace_scope below 2 and a program that stays dumpable."
            )
        return notes

    def _identity(self, origin: Origin) -> _Identity:
        if not (identity := self._identities.get(origin)):
            identity = self._identities[origin] = self._identify(origin)
        return identity

    def _identify(self, origin: Origin) -> _Identity:
        match origin.storage:
            case Storage.STATIC | Storage.THREAD_LOCAL:
                return self._static(origin)
            case Storage.STACK:
                return self._stack(origin)
            case Storage.MAPPING if origin.path:
                basis = Basis.REGION if origin.path.startswith("[") else Basis.FILE
                return _Identity(Description(_brief(origin.path), basis))
            case Storage.HEAP | Storage.MAPPING:
                return self._block(origin)
        return _Identity(Description(UNKNOWN, Basis.NONE))

    def _static(self, origin: Origin) -> _Identity:
        module = self._modules[origin.path]
        is_shared = origin.storage == Storage.STATIC
        if not origin.path:
            return _Identity(Description("thread control block", Basis.REGION))
        where = Location("", None, None, origin.path)
        hint = module.needs_debug_info if module else None
        if not origin.symbol:
            name = f"{'data' if is_shared else 'thread-locals'} of {_brief(origin.path)}"
            return _Identity(Description(name, Basis.REGION, where, needs_debug_info=hint))
        if module and module.debug_info:
            with module.reading():
                if variable := module.debug_info.static_at(origin.address, not is_shared):
                    return _declared(module, variable.name, [variable])
        name = demangle(origin.symbol)
        return _Identity(Description(name, Basis.SYMBOL, where, needs_debug_info=hint))

    def _stack(self, origin: Origin) -> _Identity:
        if not origin.function:
            return _Identity(Description("stack", Basis.REGION))
        path, start = self._sites.functions[origin.function]
        module = self._modules[path]
        if module and origin in self._stack_variables:
            with module.reading():
                return _declared(module, origin.symbol, self._stack_variables[origin])
        name = origin.symbol or f"stack of {self.function_name(origin.function)}"
        where, hint = (module.locate(start), module.needs_debug_info) if module else (None, None)
        return _Identity(Description(name, Basis.REGION, where, needs_debug_info=hint))

    def _block(self, origin: Origin) -> _Identity:
        if found := self._heap.discovered.get(origin):
            with found[0].reading():
                return _owned(*found, None)
        kind = origin.storage.value
        allocation = self._heap.allocation(origin)
        if not allocation and not origin.calls:
            basis = Basis.SOURCE if origin.symbol else Basis.REGION  # as by whymiss_name
            return _Identity(Description(origin.symbol or kind, basis))
        if not allocation:
            where = self.locate(origin.calls[0])
            return _Identity(Description(f"{kind} in {where.function}", Basis.CALL_SITE, where))
        (module, address), where, _, symbol = allocation
        if owner := self._heap.owner(origin):
            with module.reading():
                return _owned(module, owner, where)
        if library := self._allocating_runtime(origin):
            kind = f"{kind} of {library}"
        declared = None
        if symbol:
            name, basis, declared = symbol, Basis.SYMBOL, module.location("")
        elif where.file and where.line:
            name, basis = f"{kind} at {_brief(where.file)}:{where.line}", Basis.CALL_SITE
        else:
            name, basis = f"{kind} at {module.place(address)}", Basis.CALL_SITE
        hint = None if library else module.needs_debug_info
        return _Identity(Description(name, basis, where, needs_debug_info=hint, declared=declared))

    def _allocating_runtime(self, origin: Origin) -> str | None:
        """The run-time library that wanted a block, as for a stdio buffer or an OpenMP team."""
        where = self.locate(origin.calls[0])
        if is_runtime(where.module) and not is_library_function(where.function):
            return _brief(where.module)
        return None


def _owned(module: Module, owner: Reference, allocated: Location | None) -> _Identity:
    declared = _declaration(module, owner.root)
    description = Description(owner.name, Basis.SOURCE, allocated or declared, declared=declared)
    shape = Shape(owner.element, owner.skew, owner.root.language)
    return _Identity(_typed(description, owner.element), module, shape)


def _declared(module: Module, name: str, variables: list[Variable]) -> _Identity:
    """Variables that share a name or a slot have fields only if they agree on the type."""
    first = variables[0]
    where = _declaration(module, first)
    agree = all(variable.type is first.type for variable in variables)
    element = first.type.element if agree else None
    row = first.type.row if agree else 0
    description = _typed(Description(name, Basis.SOURCE, where, declared=where), element)
    return _Identity(description, module, Shape(element, 0, first.language, row))


def _declaration(module: Module, variable: Variable) -> Location:
    if variable.name == "this" and variable.type.target:  # a member is the same in every method
        return module.location(variable.type.target.name)
    return module.location(variable.function, *variable.declared[:2])


def _typed(description: Description, element: Type | None) -> Description:
    if not element:
        return description
    return description._replace(element_type=element.name, element_size=element.size or None)


def _brief(path: str) -> str:
    return os.path.basename(path) or UNKNOWN
