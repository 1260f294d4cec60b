"""Objects: the pieces of memory that accesses are charged to."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple


class Storage(StrEnum):
    STATIC = "static"
    THREAD_LOCAL = "thread-local"
    STACK = "stack"
    HEAP = "heap"
    MAPPING = "mapping"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Origin:
    """What an object is. Blocks of equal origin are one object, in every process."""

    storage: Storage
    path: str = ""  # static, thread-local: the ELF file; mapping: the mapped file
    symbol: str = ""  # the symbol or variable; empty for the rest of a file's data or of a frame
    address: int = 0  # static: its address in the file; thread-local: its offset in the segment
    function: int = 0  # stack: whose frame it is in
    calls: tuple[int, ...] = ()  # heap, anonymous mapping: the sites of the calls, innermost first


HEAP = Origin(Storage.MAPPING, "[heap]")  # what lies between blocks: the allocator's bookkeeping


class Extent(NamedTuple):
    start: int
    size: int
    origin: Origin


class FrameLayout(NamedTuple):
    """A function's variables. Their starts are signed offsets from (CFA - pushed) & -alignment.

    The CFA is the stack pointer at entry plus 8. Only a function that realigns its stack needs the
    other two figures.
    """

    variables: list[Extent]
    pushed: int = 0
    alignment: int = 1


class Offsets(NamedTuple):
    """Where in its blocks an instruction was seen to touch an object: low, low + step, ... high."""

    low: int
    high: int
    step: int  # the greatest common divisor of the differences; 0 if there were none
