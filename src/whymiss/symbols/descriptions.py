"""What is said about code and objects."""

from enum import StrEnum
from typing import NamedTuple

ANONYMOUS = "(anonymous)"  # the name of a type that has none


class Location(NamedTuple):
    function: str  # the function that the line is in, which may have been inlined
    file: str | None  # None without debug info, and so is the line
    line: int | None
    module: str  # the ELF file


class Basis(StrEnum):
    """What a name rests on."""

    SOURCE = "source"  # it is spelled as in the source: world.particles
    SYMBOL = "symbol"  # a symbol of a file without debug info
    FILE = "file"  # the name of a mapped file
    # The rest are fallbacks.
    CALL_SITE = "call site"  # heap at setup (grid.c:12)
    REGION = "region"  # stack of solve; data of libc.so.6
    NONE = "none"


class Description(NamedTuple):
    name: str
    basis: Basis
    where: Location | None = None  # the allocation or the declaration
    element_type: str | None = None
    element_size: int | None = None
    needs_debug_info: str | None = None  # the ELF file that -g would get a name or fields from
    declared: Location | None = None  # of the variable that the name starts with

    @property
    def named(self) -> bool:
        """False for a fallback, which counts towards the share that has no name."""
        return self.basis in (Basis.SOURCE, Basis.SYMBOL, Basis.FILE)
