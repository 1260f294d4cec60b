"""The allocation log, which all processes of a command share. Its C header is made from this.

Each thread owns one chunk of entries at a time, so it never waits for another or for whymiss.
"""

from ctypes import Structure, c_uint32, c_uint64
from enum import IntEnum

LOG_VARIABLE = "WHYMISS_ALLOCATION_LOG"  # holds the log's path
USUAL_CALLS = 16  # in a call stack; as many as a simulated run tells apart
MAX_CALLS = 48  # without recursion; at -O0, a C++ container alone can take up the usual number
CHUNKS = 4096
CHUNK_ENTRIES = 2048
EVENT_BITS = 3
EVENT_MASK = (1 << EVENT_BITS) - 1

# A thread logs all its small blocks until it is a burst ahead of its ration for each tick. In such
# a flood it logs the first few of each site, and a sample of the rest.
BURST, RATION = 1 << 16, 2500
RARE = 255  # counted in a byte
THINNING = 256


class Event(IntEnum):
    ALLOCATE = 0
    MAP = 1  # anonymous memory that the program maps itself
    FREE = 2
    UNMAP = 3
    CALL = 4  # spells out a stack before its first use: a return address, and its depth as size
    ALLOCATE_ONE_OF_MANY = 5  # a block of the sample


class Entry(Structure):
    _fields_ = (
        ("time", c_uint64),  # CLOCK_MONOTONIC in nanoseconds, as samples have it
        ("address", c_uint64),
        ("size", c_uint64),
        ("tag", c_uint64),  # a hash of the call stack, with an Event in its low bits
    )


class State(IntEnum):
    FREE = 0
    OWNED = 1
    FULL = 2


class Chunk(Structure):
    _fields_ = (
        ("state", c_uint32),
        ("count", c_uint32),  # of the entries that are complete
        ("pid", c_uint32),
        ("tid", c_uint32),
        ("padding", c_uint64 * 6),  # to a cache line
    )


class Summary(Structure):
    _fields_ = (
        ("lost", c_uint64),  # entries that found no free chunk
        ("is_closed", c_uint64),  # nobody reads it any more
        ("tick", c_uint64),  # how often it has been read
    )


CHUNKS_OFFSET = 4096
ENTRIES_OFFSET = CHUNKS_OFFSET + CHUNKS * 64
LOG_SIZE = ENTRIES_OFFSET + CHUNKS * CHUNK_ENTRIES * 32
