"""What the user asks of capture: what to measure, what to add to the records, what to replace.

Traces store these structs, so fields may only be added, with defaults.
"""

from msgspec import Struct

EVERY_FUNCTION = "*"
IN_REGISTERS = 6  # of a call's integer parameters; an allocator's others cannot be read
MEASURED_ONLY = "Measured only"  # begins the note of a run that the controls cut down


class Details(Struct, frozen=True, omit_defaults=True):
    """For each kind of detail, the names of the functions that record it."""

    values: tuple[str, ...] = ()
    stack_pointers: tuple[str, ...] = ()
    calls: tuple[str, ...] = ()  # arguments and results


class Allocator(Struct, frozen=True, omit_defaults=True):
    """A function that allocates or frees. Parameters are counted from 1, and 0 means none."""

    function: str
    size: int = 0
    count: int = 0  # of elements of that size
    block: int = 0  # that it frees
    out: int = 0  # where it stores the new block, if it does not return it


class Replacement(Struct, frozen=True):
    function: str
    library: str  # its real path
    symbol: str


class Controls(Struct, frozen=True, omit_defaults=True):
    only_in: tuple[str, ...] = ()
    skip_calls: int = 0  # of those functions
    skip_seconds: float = 0
    start_paused: bool = False  # until the program calls whymiss_start
    allocators: tuple[Allocator, ...] = ()
    replacements: tuple[Replacement, ...] = ()
    details: Details = Details()


NO_CONTROLS = Controls()
