"""The memory that whymiss shares with its runtime. The runtime's C header is made from this."""

from ctypes import Structure, c_char, c_int32, c_uint8, c_uint16, c_uint32, c_uint64
from enum import IntEnum

KIB, MIB = 1 << 10, 1 << 20

SESSION_VARIABLE = "WHYMISS_SESSION"
MAX_THREADS = 2048  # alive at once in one process
MAX_CODE_RANGES = 65536  # the kernel's usual limit on a process's mappings
MAX_CPUS = 8192
TABLE_ENTRIES = 1 << 16  # indexed by the low 16 bits of a branch target

# A thread publishes its records a chunk at a time. It checks for the chunk's end only between
# blocks, so it may run over by as much as one block writes.
CHUNK_SIZE = 64 * KIB
CHUNK_OVERRUN = 32 * KIB
RING_SIZE = 2 * MIB

# The arena is one shared file per process. It lies far from the heap, the libraries and the
# shadow memory of sanitizers, so that the program's own addresses stay as they would be.
ARENA = 0x2000_0000_0000
TABLE_OFFSET = 2 * MIB  # a multiple of the table's size, which the dispatch code relies on
CHANNELS_OFFSET = 3 * MIB
HOT_CODE_OFFSET = 4 * MIB
COLD_CODE_OFFSET = 768 * MIB
RINGS_OFFSET = 1024 * MIB
ARENA_SIZE = RINGS_OFFSET + MAX_THREADS * RING_SIZE


class Reason(IntEnum):
    """Why translated code enters the runtime."""

    FLUSH = 0  # the chunk is full, or a signal waits
    LINK = 1  # a direct branch has no translation to go to
    LOOKUP = 2  # nor has an indirect one
    STALE = 3  # the original code has changed
    SYSTEM_CALL = 4
    ALLOCATOR_ENTRY = 5
    WATCHED_RETURN = 6
    UNSUPPORTED = 7
    SYNC_ENTRY = 8  # the argument is a Sync, plus 256 times the number of the object's parameter
    ATOMIC = 9  # in a threading library
    SPIN_PROBE = 10
    GET_CPU_ENTRY = 11
    DETAILED_ENTRY = 12  # of a function whose arguments and result are wanted


class Request(IntEnum):
    """What a thread can ask of whymiss. The answers replace the arguments."""

    NONE = 0
    TRANSLATE = 1  # pc, whether the branch is indirect -> translation, or 0 if pc is not code
    FORGET = 2  # start, size
    RECOVER = 3  # address in the code cache -> the fields of a FaultPoint
    PAUSE = 4  # address of the thread's context, thread pointer
    FORK = 5  # -> the token for the child's hello
    CHILD = 6  # its process id
    EXECUTE = 7  # process id, directory descriptor, addresses of path and mask -> whether to follow
    EXECUTE_FAILED = 8  # process id
    GIVE_UP = 9  # pc
    OPEN = 10  # address of a path -> a process id, its descriptor and a tree in that, or 0
    CPU = 11  # -> the number by which the program knows the thread's simulated CPU
    CRASHED = 12  # the id of a child that was waited for, the signal that ended it
    # These two are answered by the consumer, when the thread's time comes.
    TURN = 13
    SPIN = 14  # address and count of Polled -> 0 if one has changed, or else spins to go on for


class Allocator(IntEnum):
    """The shapes of allocator functions."""

    MALLOC = 0  # (size)
    CALLOC = 1  # (count, size)
    REALLOC = 2  # (block, size)
    MEMALIGN = 3  # (alignment, size)
    POSIX_MEMALIGN = 4  # (&block, alignment, size)
    FREE = 5  # (block)


class Ticket(Structure):
    """The value of the session variable. Its length is fixed, so that stack addresses repeat."""

    _fields_ = (("socket", c_char * 24), ("secret", c_char * 32), ("user", c_char * 8))


class Hello(Structure):
    """What a process sends to be followed. It gets the arena and the doorbell, or nothing."""

    _fields_ = (("secret", c_char * 32), ("fork_token", c_uint64), ("link_map", c_uint64))


class Doorbell(Structure):
    """One page for all processes, so that one futex wakes whymiss."""

    _fields_ = (
        ("lifeline", c_uint32 * 16),  # a robust mutex, held for as long as whymiss serves
        ("rings", c_uint32),
        ("asleep", c_uint32),
    )


class Header(Structure):
    """The start of the arena."""

    _fields_ = (
        ("channel_count", c_uint32),  # the most that were ever in use
        ("code_range_count", c_uint32),
        ("cpus", c_uint32),  # how many the program is shown; 0 for the host's own
        ("nodes", c_uint32),  # how many it is shown with them
        ("wants_pauses", c_uint16),
        ("is_root", c_uint16),
        ("arrivals", c_int32),  # threads that were woken or started and have yet to say so
        ("calls", c_char * MAX_THREADS),  # set for a channel with a request for the session
        ("stirs", c_char * MAX_THREADS),  # set for one with news after its thread was away
        ("affinity", c_uint8 * (MAX_CPUS // 8)),  # the mask that the program inherits by exec
        ("code_ranges", c_uint64 * (2 * MAX_CODE_RANGES)),  # start and end of known code
    )


class Channel(Structure):
    """A thread's ring and mailbox. A position is laps * RING_SIZE + offset."""

    _fields_ = (
        ("head", c_uint64),  # records are complete up to here
        ("lap_ends", c_uint64 * 2),  # where the last even and the last odd lap stopped
        ("arguments", c_uint64 * 4),
        ("request", c_uint32),
        ("wakeups", c_uint32),  # the futex that the thread sleeps on
        ("tail", c_uint64),  # starts a cache line, since whymiss writes it
        ("wanted_tail", c_uint64),  # nonzero while the thread waits for room
        ("padding", c_uint64 * 6),
    )


class Context(Structure):
    """The part of a thread's private state that translated code reaches through gs."""

    _fields_ = (
        ("zero", c_uint64),  # stands in for the limit in blocks that must not run again
        ("limit", c_uint64),  # a block that starts with the cursor at or past this flushes
        ("cursor", c_uint64),
        ("target", c_uint64),  # of the indirect branch being dispatched
        ("minus_watched_sp", c_uint64),  # negated stack pointer of the next watched return
        ("loop_end", c_uint64),  # the cursor at which a strided loop has recorded enough
        ("computed", c_uint64),  # cycles in loops without accesses, not yet reported
        ("enter", c_uint64),  # the runtime's entry point
        ("next", c_uint64),  # where the runtime resumes
        ("stack", c_uint64),  # the top of the runtime's own
        ("self", c_uint64),
        ("deferred", c_uint64),  # signals held back until the next safe point
        ("pc", c_uint64),
        ("flags", c_uint64),
        ("registers", c_uint64 * 16),  # the program's, while spilled; in encoding order
        ("lanes", c_uint64 * 8),  # the indices of a gather or scatter
    )


class Polled(Structure):
    """A word that a spinning thread waits on."""

    _fields_ = (("address", c_uint64), ("value", c_uint64))


class Gate(Structure):
    """Lies in the code cache and tells the runtime why it was entered."""

    _fields_ = (
        ("pc", c_uint64),
        ("resume", c_int32),  # relative to the gate
        ("reason", c_uint16),
        ("argument", c_uint16),
    )
