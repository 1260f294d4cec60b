"""The journal of a recording: its processes, and the order of their threads' CONTROL records.

Traces store these structs, so fields may only be added, at the end and with defaults.
"""

from typing import NamedTuple

from msgspec import Struct

from whymiss.kernel.files import Mapping


class Birth(Struct, array_like=True, tag=0):
    """A program began, by exec or by fork. Only the first kind has mappings and a load order."""

    process: int
    pid: int
    parent_pid: int
    executable: str
    mappings: list[Mapping] = []
    load_order: list[int] = []  # each module's bias


class Turns(Struct, array_like=True, tag=1):
    """The next CONTROL record of each of these rings was acted on, in this order."""

    process: int
    rings: list[int]


class Death(Struct, array_like=True, tag=2):
    process: int


class Piece(Struct, array_like=True):
    """The next records of a ring, compressed."""

    process: int
    ring: int
    records: bytes


Entry = Birth | Turns | Death


class Chunk(NamedTuple):
    """Its pieces hold just the CONTROL records that its entries put in order."""

    entries: list[Entry]
    pieces: list[Piece]


class Unfollowed(NamedTuple):
    """A program that ran natively, so that none of its accesses were seen."""

    executable: str
    reason: str


class Ending(Struct):
    exit_status: int | None = None  # the negative signal number if the program was killed
    partial: bool = True  # the program did not run to its end, or was not followed to it
    unfollowed: list[Unfollowed] = []
    notes: list[str] = []  # a sentence for anything else that was not seen
