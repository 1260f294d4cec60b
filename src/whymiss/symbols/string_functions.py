"""Finds memcpy and its kin, whose accesses belong to the line that called them."""

import re
from collections.abc import Iterator

from whymiss.symbols.elf import Elf

_PLAIN = """
    bcmp bcopy bzero explicit_bzero index rindex rawmemchr
    memccpy memchr memcmp memcmpeq memcpy memmem memmove mempcpy memrchr memset
    stpcpy stpncpy strcasecmp strcasecmp_l strcasestr strcat strchr strchrnul strcmp strcpy strcspn
    strlcat strlcpy strlen strncasecmp strncasecmp_l strncat strncmp strncpy strnlen strpbrk
    strrchr strspn strstr
    wcpcpy wcpncpy wcscat wcschr wcscmp wcscpy wcslen wcsncat wcsncmp wcsncpy wcsnlen wcsrchr
    wmemchr wmemcmp wmemcpy wmemmove wmempcpy wmemset
"""
NAMES = frozenset(
    spelling for name in _PLAIN.split() for spelling in (name, f"__{name}", f"__{name}_chk")
)

LOAD_ADDRESS = re.compile(rb"(?=[\x48\x4c]\x8d[\x05\x0d\x15\x1d\x25\x2d\x35\x3d](.{4}))", re.DOTALL)
LOAD_ADDRESS_SIZE = 7  # lea r64, [rip + disp32]
LONGEST_RESOLVER = 4096


def string_functions(elf: Elf) -> set[int]:
    """The entry addresses of the file's string functions, with every variant of each ifunc."""
    entries = {address for name in NAMES if (address := elf.lookup(name)) is not None}
    for name, resolver in elf.indirect_functions.items():
        if name in NAMES:
            entries.update(_variants(elf, resolver))
    return entries


def _variants(elf: Elf, resolver: int) -> Iterator[int]:
    """Stripping removes the variants' names, but the resolver takes the address of each."""
    size = (elf.function_end(resolver) or resolver + LONGEST_RESOLVER) - resolver
    for match in LOAD_ADDRESS.finditer(elf.read(resolver, min(size, LONGEST_RESOLVER))):
        displacement = int.from_bytes(match[1], "little", signed=True)
        target = resolver + match.start() + LOAD_ADDRESS_SIZE + displacement
        if elf.function_at(target) == target:
            yield target
