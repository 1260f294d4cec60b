"""A plan as the library follows it, in memory that all processes of a command share.

The library knows no names. It asks whymiss once about each call stack, and about the static
variables of each program, over a socket. Its C header is made from this.
"""

from ctypes import Structure, c_char, c_int32, c_uint16, c_uint32, c_uint64
from enum import IntEnum

ORDERS_VARIABLE = "WHYMISS_PLAN"  # holds their path
MAX_POLICIES = 1000
MAX_NODES = 1024  # as in Linux; also the parts of a block distribution
MAX_COLOUR_BITS = 16
MAX_SEATS = 8192
CPU_WORDS = 8192 // 64
MAX_PATH = 4096
THREAD_WORDS = (1 << 22) // 64  # Linux has no more thread ids
COUNTED_BLOCKS = 100_000  # threads that went on counting would fight over the cache line


class Spread(IntEnum):
    NONE = 0
    BLOCK = 1  # equal parts, one for each of the nodes; so also all on one node
    INTERLEAVE = 2


class Step(IntEnum):
    """What the kernel may refuse."""

    MEMORY = 0
    NODES = 1
    HUGE_PAGES = 2
    ALIGNMENT = 3
    COLOURS = 4
    COUNT = 5


class Policy(Structure):
    _fields_ = (
        ("min_size", c_uint64),
        ("alignment", c_uint64),
        ("advice", c_uint32),  # for madvise, or 0
        ("spread", c_uint32),
        ("node_count", c_uint32),
        ("nodes", c_uint16 * MAX_NODES),
        ("colour_bits", c_uint32),
        ("colour_masks", c_uint64 * MAX_COLOUR_BITS),  # each gives a bit: the parity of an address
        ("colour_offset", c_uint64),  # subtracted from the address first
        ("colours", c_uint64 * ((1 << MAX_COLOUR_BITS) // 64)),  # a bit for each that is wanted
        # The library writes the rest.
        ("blocks", c_uint64),
        ("bytes", c_uint64),
        ("uncoloured", c_uint64),  # pages
        ("errors", c_int32 * Step.COUNT),  # an errno for each step
    )


class Orders(Structure):
    """The policies follow."""

    _fields_ = (
        ("size", c_uint64),  # of it all
        ("min_size", c_uint64),  # the least of any policy
        ("spare_memory", c_uint64),  # to look for frames of a colour in
        ("usable_cpus", c_uint64 * CPU_WORDS),
        ("seats", c_uint16 * MAX_SEATS),  # the CPUs that threads take, in order
        ("socket", c_char * 64),  # its abstract name
        ("uid", c_uint32),
        ("policy_count", c_uint32),
        ("seat_count", c_uint32),
        ("has_statics", c_uint32),
        # The library writes the rest.
        ("stocked", c_uint64),  # of the spare memory, at present
        ("programs", c_uint32),  # that loaded it
        ("unanswered", c_uint32),  # questions
        ("threads", c_uint32),  # that were bound
        ("own_bindings", c_uint32),  # threads that the program had bound already
        ("binding_error", c_int32),
        ("seated_cpus", c_uint64 * CPU_WORDS),  # that the plan has bound any thread to
        ("self_bound", c_uint64 * THREAD_WORDS),  # by id, threads whose mask is not the plan's
    )


class Mention(Structure):
    """A question is some of these: the frames of a stack, or else all modules."""

    _fields_ = (
        ("bias", c_uint64),
        ("address", c_uint64),  # a return address; 0 asks for the module's static variables
        ("depth", c_uint64),
        ("path", c_char * MAX_PATH),  # sent only as far as it goes; empty for the program
    )


class Answer(Structure):
    """One for a stack, and one for each static variable that has a policy."""

    _fields_ = (
        ("policy", c_uint32),  # counted from 1; 0 is none
        ("protection", c_uint32),
        ("start", c_uint64),
        ("size", c_uint64),
        ("from_file", c_uint64),  # the bytes at its start that are not anonymous memory
    )
