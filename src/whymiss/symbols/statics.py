"""Where globals, statics and thread-locals lie."""

from collections.abc import Iterable, Iterator

from whymiss.events.objects import Extent, Origin, Storage
from whymiss.symbols.elf import Elf, Symbol, SymbolKind, plainest
from whymiss.symbols.elf_headers import PAGE_SIZE
from whymiss.symbols.module import Module

# The sizes of struct pthread, which holds the stack protector's canary.
GLIBC_CONTROL_BLOCK, MUSL_CONTROL_BLOCK = 2304, 200
MUSL_FUNCTIONS = "__init_tp", "__dls2b"  # of a static program, and of the shared library


def static_extents(module: Module, bias: int) -> list[Extent]:
    """The segments, then the variables that cover parts of them."""
    rest = Origin(Storage.STATIC, module.path)
    extents = []
    for segment in module.elf.segments:  # in whole pages: the loader allocates from its last one
        start, end = segment.address & -PAGE_SIZE, segment.address + segment.memory_size
        extents.append(Extent(bias + start, end + -end % PAGE_SIZE - start, rest))
    symbols = _distinct(_symbol_file(module).symbols(SymbolKind.OBJECT))
    if module.debug_info:
        with module.reading():
            members = module.debug_info.common_members.items()
            symbols += [Symbol(v.name, address, v.type.size) for address, v in members]
    return extents + [
        Extent(bias + address, size, Origin(Storage.STATIC, module.path, name, address))
        for name, address, size in symbols
        if size
    ]


def thread_local_extents(modules: Iterable[Module]) -> list[Extent]:
    """Relative to the thread pointer."""
    modules = list(modules)
    is_musl = any(_symbol_file(each).lookup(name) for each in modules for name in MUSL_FUNCTIONS)
    size = MUSL_CONTROL_BLOCK if is_musl else GLIBC_CONTROL_BLOCK
    extents = [Extent(0, size, Origin(Storage.THREAD_LOCAL))]
    for module, start, size in thread_local_blocks(modules):
        extents.append(Extent(start, size, Origin(Storage.THREAD_LOCAL, module.path)))
        extents += [
            Extent(start + offset, size, Origin(Storage.THREAD_LOCAL, module.path, name, offset))
            for name, offset, size in _distinct(
                _symbol_file(module).symbols(SymbolKind.THREAD_LOCAL)
            )
        ]
    return extents


def thread_local_blocks(modules: Iterable[Module]) -> Iterator[tuple[Module, int, int]]:
    """The start and size of each block, for the modules that a program starts with.

    They lie below the thread pointer in load order, except that one may fill the gap that the
    alignment of another left. See _dl_determine_tlsoffset in glibc's elf/dl-tls.c.
    """
    depth = gap_top = gap_bottom = 0
    for module in modules:
        segment = module.elf.thread_local_segment
        if not segment or not (size := segment.memory_size):
            continue
        fitted = gap_top + size + -(gap_top + size + segment.address) % segment.alignment
        if fitted <= gap_bottom:
            gap_top = fitted
            yield module, -fitted, size
            continue
        padding = -(depth + size + segment.address) % segment.alignment
        if padding > gap_bottom - gap_top:
            gap_top, gap_bottom = depth, depth + padding
        depth += padding + size
        yield module, -depth, size


def _symbol_file(module: Module) -> Elf:
    """The private variables of run-time libraries are not worth their time at start-up."""
    return module.elf if module.is_runtime else module.symbol_file


def _distinct(symbols: list[Symbol]) -> list[Symbol]:
    """One of each set of aliases; the larger first, so that those within them stay in sight."""
    aliases: dict[tuple[int, int], list[str]] = {}
    for name, address, size in symbols:
        if size:
            aliases.setdefault((-size, address), []).append(name)
    return [
        Symbol(names[0] if len(names) == 1 else plainest(names), address, -size)
        for (size, address), names in sorted(aliases.items())
    ]
