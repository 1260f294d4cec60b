"""Finds the run-time libraries that were linked into a file from their archives.

A linker keeps an archive's members together, so a library reaches from the first to the last
function that has one of its private names.
"""

import re
from functools import lru_cache

from whymiss.symbols.elf import Elf

START_MAIN = "__libc_start_main"
# Functions of which any use of the library brings one in, and its private names.
LIBRARIES = {
    "libc.a": ([START_MAIN], r"__(libc|pthread|stdio|init)_|_IO_|_dl_(?!relocate_static_pie)"),
    "libstdc++.a": (
        ["__gxx_personality_v0"],
        r"__gxx_personality|_ZN10__cxxabiv1|_ZSt\d+__throw_(logic|system)_error"
        r"|_ZNSt(6locale5_Impl|6thread4joinEv|18condition_variable4waitERSt11unique_lock)",
    ),
    "libgomp.a": (["gomp_malloc"], r"(GOMP|gomp)_"),
    "libomp.a": (["__kmpc_fork_call"], r"__kmpc?_"),
    "libgfortran.a": (["_gfortran_set_args"], r"_gfortrani?_"),
    "libjemalloc.a": (["je_arena_boot", "_rjem_je_arena_boot"], r"(_rjem_)?je_"),
    "libtcmalloc.a": (["tc_malloc"], r"_ZN8tcmalloc"),
    "libmimalloc.a": (["_mi_malloc_generic"], r"_mi_"),
}


@lru_cache(maxsize=512)
def linked_libraries(elf: Elf) -> dict[str, range]:
    """The code of each. Cold parts lie before the entry point, and special sections after .text."""
    found, text = {}, elf.sections.get(".text")
    ordinary = range(elf.entry, text.address + text.size if text else 2**63)
    for library, (witnesses, private) in LIBRARIES.items():
        if any(elf.lookup(name) is not None for name in witnesses):
            is_private = re.compile(private).match
            starts = [
                start
                for start, names in elf.functions.items()
                if start in ordinary and any(is_private(n) and ".cold" not in n for n in names)
            ]
            if starts:
                found[library] = range(min(starts), elf.function_end(max(starts)) or max(starts))
    return found


def library_at(elf: Elf, address: int) -> str | None:
    """The narrowest, since an allocator takes over some of the C library's names."""
    spans = [(len(span), name) for name, span in linked_libraries(elf).items() if address in span]
    return min(spans)[1] if spans else None
