"""Gives a stripped static program back the symbols of its allocator and its locks.

It exports none. They come from its debug file, or else from the archives on this computer whose
code it holds byte for byte.
"""

import contextlib
import glob
import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from whymiss.symbols.archives import Code, code_defining
from whymiss.symbols.debug_files import debug_file
from whymiss.symbols.elf import Elf, Symbol, SymbolKind
from whymiss.symbols.elf_headers import SegmentFlag

DIRECTORIES = (
    *("/usr/lib/x86_64-linux-*", "/usr/lib64", "/usr/lib", "/usr/lib/musl/lib", "/usr/local/lib"),
    "/usr/lib/gcc/x86_64*/*",
)
# A name from a member that every use of the library brings in, and the names that are sought.
ARCHIVES = {
    "libc.a": (
        rb"__libc_start_main$",
        rb"(__libc_)?(m|c|re|aligned_)alloc|(__libc_)?free$|posix_memalign|sched_getcpu"
        rb"|(__)?(pthread|mtx|cnd|thrd|sem)_|__init_tp|__libc_start_main|_dl_(allocate_tls|iterate_phdr)",
    ),
    "libgomp.a": (rb"gomp_team_start$", rb"GOMP_|gomp_|omp_(un)?set_"),
    "libjemalloc.a": (rb"(je_)?mallocx$", rb"(je_)?mallocx$|_Znwm$"),
    "libtcmalloc*.a": (rb"tc_malloc$", rb"tc_malloc$"),
    "libmimalloc.a": (rb"mi_free$", rb"mi_"),
}
# The public functions only jump to these, and are too short to be recognised.
PUBLIC_NAMES = {
    "__libc_malloc_impl": "malloc",
    "__libc_free": "free",
    "__libc_realloc": "realloc",
    "__pthread_clockjoin_ex": "pthread_join",
    "__pthread_timedjoin_np": "pthread_join",
}
FEWEST_BYTES = 16  # that a match may rest on
REACH = 4 << 20  # how far apart the members of one library may lie


def is_nameless(elf: Elf) -> bool:
    """Whether it is static, and has no symbols of its own or given back."""
    is_static = not (elf.interpreter or elf.linked_names.strip(b"\0"))
    return is_static and not elf.has_section(".symtab") and not elf.functions


@lru_cache(maxsize=512)
def with_symbols(elf: Elf) -> Elf:
    """Any other file is returned as it is."""
    if not is_nameless(elf):
        return elf
    with contextlib.suppress(ValueError):
        if debug := debug_file(elf):
            return elf.with_functions(debug.symbols(SymbolKind.FUNCTION))
    found = [
        symbol
        for segment in elf.segments
        if segment.flags & SegmentFlag.EXECUTE
        for symbol in _recognise(elf.read(segment.address, segment.file_size), segment.address)
    ]
    aliases = [
        each._replace(name=PUBLIC_NAMES[each.name]) for each in found if each.name in PUBLIC_NAMES
    ]
    return elf.with_functions(found + aliases)


def _recognise(text: bytes, address: int) -> Iterator[Symbol]:
    for pattern, (witness, sought) in ARCHIVES.items():
        for archive in _archives(pattern):
            places = (_find(code, text) for code in code_defining(archive, re.compile(witness)))
            if (near := max((at for at in places if at is not None), default=None)) is None:
                continue
            start = max(0, near - REACH)
            around = text[start : near + REACH]
            for code in code_defining(archive, re.compile(sought)):
                if (at := _find(code, around)) is not None:
                    base = address + start + at
                    yield from (f._replace(address=base + f.address) for f in code.functions)


def _archives(pattern: str) -> Iterator[bytes]:
    own = map(glob.escape, filter(None, os.environ.get("LIBRARY_PATH", "").split(":")))
    for directory in *own, *DIRECTORIES:
        for path in filter(os.path.isfile, sorted(glob.glob(f"{directory}/{pattern}"))):
            with contextlib.suppress(OSError):
                yield Path(path).read_bytes()


def _find(code: Code, text: bytes) -> int | None:
    """Its offset, if it is there just once."""
    if sum(len(piece) for _, piece in code.pieces) < FEWEST_BYTES:
        return None
    offset, anchor = max(code.pieces, key=lambda piece: len(piece[1]))
    places: list[int] = []
    at = offset - 1
    while len(places) < 2 and (at := text.find(anchor, at + 1)) >= 0:
        if all(text.startswith(piece, at - offset + start) for start, piece in code.pieces):
            places.append(at - offset)
    return places[0] if len(places) == 1 else None
