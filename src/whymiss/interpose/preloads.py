"""What has to be preloaded for the library to see all of a program's allocations."""

import os
import re

from whymiss.errors import WhymissError
from whymiss.symbols.elf_headers import ElfHeaders

_SANITIZER = re.compile(rb"\0(lib[alt]san\.so|__[almt]san_init)")
_ALLOCATOR = re.compile(rb"lib(je|tc|mi)malloc")
_CXX_LIBRARY = re.compile(rb"\0(libstdc\+\+\.so\.\d+|libc\+\+\.so\.\d+)\0")


def preloads(library: str, program: str) -> str | None:
    """A sanitizer must come first among a program's libraries, so it gets none.

    Some allocators have an operator new that does not call malloc. That of the C++ library does,
    so it is put before theirs.
    """
    if not (elf := _headers(program)):
        return library
    names = elf.linked_names
    if _SANITIZER.search(names):
        return None
    cxx = _CXX_LIBRARY.search(names)
    has_own_new = _ALLOCATOR.search(names + os.environb.get(b"LD_PRELOAD", b""))
    return f"{library}:{cxx[1].decode()}" if cxx and has_own_new else library


def is_allocator(path: str) -> bool:
    return bool(_ALLOCATOR.match(os.fsencode(os.path.basename(path))))


def why_unlogged(program: str) -> str:
    """The likely cause, should the library see none of a command's allocations."""
    if elf := _headers(program):
        if not elf.interpreter:
            return (
                "the program is linked statically (link it without -static, or use `whymiss run`)"
            )
        if "ld-musl" in elf.interpreter:
            return "the program is linked with musl"
        if _SANITIZER.search(elf.linked_names):
            return "the program was built with a sanitizer"
    return (
        "a process is static, is on musl, has a malloc of its own or was started without LD_PRELOAD"
    )


def _headers(program: str) -> ElfHeaders | None:
    try:
        return ElfHeaders.from_file(program, os.path.getsize(program))
    except (WhymissError, OSError):  # a script, or it may only be executed
        return None
