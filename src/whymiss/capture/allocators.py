"""The entry points of the C library's allocator, and of those that take its place."""

from collections.abc import Iterator

from whymiss.capture.layout import ROLE_BITS
from whymiss.events.controls import Allocator
from whymiss.symbols.elf import Elf
from whymiss.symbols.linked_libraries import START_MAIN

SIZE_OF_TEXT = 2**ROLE_BITS - 1  # the number of no parameter: the block holds just a string
PREFIXES = "", "je_", "_rjem_", "tc_", "mi_"  # the third is that of Rust's crates for jemalloc
ALIGNED, NOTHROW = "St11align_val_t", "RKSt9nothrow_t"  # as C++ mangles these parameters


def _like(names: str, shift: int = 0, **roles: int) -> list[Allocator]:
    shifted = {role: parameter + shift for role, parameter in roles.items()}
    return [Allocator(name, **shifted) for name in names.split()]


STANDARD = (
    *_like("malloc valloc pvalloc", size=1),
    *_like("calloc", count=1, size=2),
    *_like("realloc", block=1, size=2),
    *_like("memalign aligned_alloc", size=2),
    *_like("posix_memalign", out=1, size=3),
    *_like("free", block=1),
)
EXTENSIONS = (
    *_like("mallocx", size=1),
    *_like("rallocx reallocf", block=1, size=2),
    *_like("reallocarray", block=1, count=2, size=3),
    *_like("dallocx sdallocx cfree vfree free_sized free_aligned_sized", block=1),
    *_like("strdup strndup", size=SIZE_OF_TEXT),
)


def _operators() -> Iterator[Allocator]:
    for more in "", NOTHROW, ALIGNED, ALIGNED + NOTHROW:
        yield from _like(f"_Znwm{more} _Znam{more}", size=1)
        yield from _like(f"_ZdlPv{more} _ZdaPv{more} _ZdlPvm{more} _ZdaPvm{more}", block=1)


def _tcmalloc() -> Iterator[Allocator]:
    yield from _like("tc_malloc_skip_new_handler", size=1)
    for more in "", "_nothrow", "_aligned", "_aligned_nothrow", "_sized", "_sized_aligned":
        yield from _like(f"tc_new{more} tc_newarray{more}", size=1)
        yield from _like(f"tc_delete{more} tc_deletearray{more}", block=1)


def _mimalloc() -> Iterator[Allocator]:
    for mi, shift in ("mi_", 0), ("mi_heap_", 1), ("mi_theap_", 1), ("mi_u", 0):
        for more in "", "_small", "_aligned", "_aligned_at":
            yield from _like(f"{mi}malloc{more} {mi}zalloc{more}", shift, size=1)
            yield from _like(f"{mi}calloc{more}", shift, count=1, size=2)
            yield from _like(f"{mi}realloc{more} {mi}rezalloc{more}", shift, block=1, size=2)
            yield from _like(f"{mi}recalloc{more}", shift, block=1, count=2, size=3)
        yield from _like(f"{mi}mallocn", shift, count=1, size=2)
        yield from _like(f"{mi}reallocn", shift, block=1, count=2, size=3)
    yield from _like("mi_heap_reallocf", block=2, size=3)
    yield from _like("mi_heap_strdup mi_heap_strndup", size=SIZE_OF_TEXT)
    yield from _like("mi_new mi_new_nothrow mi_new_aligned mi_new_aligned_nothrow", size=1)
    yield from _like("mi_new_n", count=1, size=2)
    yield from _like("mi_heap_alloc_new", size=2)
    yield from _like("mi_heap_alloc_new_n", count=2, size=3)
    yield from _like("mi_new_realloc mi_expand", block=1, size=2)
    yield from _like("mi_new_reallocn mi_aligned_recalloc", block=1, count=2, size=3)
    yield from _like("mi_free_size mi_free_aligned mi_free_size_aligned", block=1)
    yield from _like("mi_free_small mi_ufree", block=1)


def allocators_in(elf: Elf) -> dict[int, Allocator]:
    """By address. With the C library's allocator, all blocks pass the standard functions."""

    def defines(*names: str) -> bool:
        return any(elf.lookup(name) is not None for name in names)

    prefixes: tuple[str, ...] = ("",)
    plain, others = STANDARD + EXTENSIONS, [*_operators()]
    if defines("mallocx", "je_mallocx", "_rjem_mallocx", "tc_malloc", "mi_free"):
        prefixes, others = PREFIXES, [*others, *_tcmalloc(), *_mimalloc()]
    elif defines(START_MAIN) or not defines("malloc"):
        plain, others = STANDARD, []
    named = [(prefix + each.function, each) for each in plain for prefix in prefixes]
    named += [(each.function, each) for each in others]
    return {address: each for name, each in named if (address := elf.lookup(name)) is not None}
