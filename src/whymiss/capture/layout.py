"""The memory that whymiss shares with its runtime. The runtime's C header is made from this."""

from ctypes import Structure, c_char, c_int16, c_int32, c_uint8, c_uint16, c_uint32, c_uint64
from enum import IntEnum

KIB, MIB = 1 << 10, 1 << 20

SESSION_VARIABLE = "WHYMISS_SESSION"
PROGRAM_VARIABLE = "WHYMISS_PROGRAM"
MAX_THREADS = 2048  # alive at once in one process
MAX_CODE_RANGES = 65536  # the kernel's usual limit on a process's mappings
MAX_CPUS = 8192
TABLE_ENTRIES = 1 << 16  # indexed by the low 16 bits of a branch target
RULE_ENTRIES = 1 << 16
MAX_REPLACEMENTS = 256
MAX_LABEL = 256  # bytes
ORIGINAL = 1 << 62  # added to the address of a replaced function, it leads to the function itself
HINT_SIGNATURE = int.from_bytes(b"whymiss1", "little")
ROLE_BITS = 3

# A thread publishes its records a chunk at a time. It checks for the chunk's end only between
# blocks, so it may run over by as much as one block writes.
CHUNK_SIZE = 64 * KIB
CHUNK_OVERRUN = 32 * KIB
RING_SIZE = 2 * MIB

# The arena is one shared file per process. It lies far from the heap, the libraries and the
# shadow memory of sanitizers, so that the program's own addresses stay as they would be.
ARENA = 0x2000_0000_0000
# Each table lies at a multiple of its size, which the dispatch code relies on.
QUICK_TABLE_OFFSET = 1536 * KIB  # for branches of bare code that need not keep the flags
TABLE_OFFSET = 2048 * KIB
BARE_TABLE_OFFSET = 2560 * KIB
CHANNELS_OFFSET = 3072 * KIB
WATCH_TABLE_OFFSET = 3584 * KIB  # for its returns while one is watched
HOT_CODE_OFFSET = 4 * MIB
COLD_CODE_OFFSET = 768 * MIB
BARE_CODE_OFFSET = 1024 * MIB
BARE_COLD_CODE_OFFSET = 1216 * MIB
BACKLOG_OFFSET = 1262 * MIB  # this and the next are the runtime's own
STACKS_OFFSET = 1264 * MIB
RULES_OFFSET = 1278 * MIB
RINGS_OFFSET = 1280 * MIB
ARENA_SIZE = RINGS_OFFSET + MAX_THREADS * RING_SIZE

# Each thread's private state, which starts with its Context.
PRIVATE_AREA = ARENA + ARENA_SIZE + MIB
COUNTERS_OFFSET = 2 * MIB  # in a slot; only --fast maps them, one for each witness
MAX_WITNESSES = 1 << 17
DEADLINES_OFFSET = COUNTERS_OFFSET + 8 * MAX_WITNESSES  # the counts at which glimpses are due
SLOT_SIZE = DEADLINES_OFFSET + 8 * MAX_WITNESSES
PRIVATE_END = PRIVATE_AREA + MAX_THREADS * SLOT_SIZE


class Reason(IntEnum):
    """Why translated code enters the runtime."""

    FLUSH = 0  # the chunk is full, a signal waits, or measuring is to start or stop
    LINK = 1  # a direct branch has no translation to go to
    LOOKUP = 2  # nor has an indirect one
    STALE = 3  # the original code has changed
    SYSTEM_CALL = 4
    ALLOCATOR_ENTRY = 5  # the argument has ROLE_BITS for each Role
    WATCHED_RETURN = 6
    UNSUPPORTED = 7
    SYNC_ENTRY = 8  # the argument is a Sync, plus 256 times the number of the object's parameter
    ATOMIC = 9  # in a threading library
    SPIN_PROBE = 10
    GET_CPU_ENTRY = 11
    DETAILED_ENTRY = 12  # of a function whose arguments and result are wanted
    SCOPE_ENTRY = 13  # of a function that alone is measured
    REPLACED_ENTRY = 14  # the argument is the replacement's index
    CATCH_ENTRY = 15  # an exception has been caught
    BARE_RETURN = 16  # bare code has made a watched return
    DEADLINE = 17  # a counter has reached its own; the context's target holds the witness


class Request(IntEnum):
    """What a thread can ask of whymiss. The answers replace the arguments."""

    NONE = 0
    TRANSLATE = 1  # pc, whether indirect, whether bare -> translation, or 0 if pc is not code
    FORGET = 2  # start, size
    RECOVER = 3  # address in the code cache -> the fields of a FaultPoint
    PAUSE = 4  # address of the thread's context, thread pointer
    FORK = 5  # -> the token for the child's hello
    CHILD = 6  # its process id
    EXECUTE = 7  # process id, directory descriptor, addresses of path and mask -> a Start
    EXECUTE_FAILED = 8  # process id
    GIVE_UP = 9  # pc
    OPEN = 10  # address of a path -> a process id, its descriptor and a tree in that, or 0
    CPU = 11  # -> the number by which the program knows the thread's simulated CPU
    CRASHED = 12  # the id of a child that was waited for, the signal that ended it
    RULE = 13  # pc -> the index of its Rule
    # These two are answered by the consumer, when the thread's time comes.
    TURN = 14  # the bits of News
    SPIN = 15  # address and count of Polled -> 0 if one has changed, or else spins to go on for


class Start(IntEnum):
    """How the runtime gets into a program."""

    NATIVE = 0  # it does not
    PRELOADED = 1
    LOADING = 2  # it is executed in the program's place, and loads that


class News(IntEnum):
    """What --fast is to take note of, before the thread goes on."""

    FAULTS = 1
    COUNTS = 2  # its own
    ALL_COUNTS = 4  # those of all threads


class Role(IntEnum):
    """Of an allocator's parameters."""

    SIZE = 0
    COUNT = 1
    BLOCK = 2
    OUT = 3
    IS_POOL = 4  # no parameter, but 1 for one of the user's allocators


class Result(IntEnum):
    """The bits of a shelter, set for each register that the replaced function never writes."""

    RAX = 0
    RDX = 1
    XMM0 = 2
    XMM1 = 3
    OTHERS = 4


class Base(IntEnum):
    """What a frame's address is found from."""

    NONE = 0
    SP = 1
    BP = 2
    BP_INDIRECT = 3  # it is stored there, as in a function that realigns its stack
    BX = 4  # as in the loader's lazy binding; the climb ends there, as it does not follow rbx


class Verb(IntEnum):
    START = 1
    STOP = 2
    PHASE = 3
    NAME = 4


class Hint(Structure):
    """What whymiss.h and whymiss.f90 pass. Programs have it built in, so it must not change."""

    _fields_ = tuple(
        (name, c_uint64) for name in ("magic", "verb", "address", "size", "text", "length")
    )


class Rule(Structure):
    """How to leave the frame of the instruction that ends at `pc`, or has its byte before it."""

    _fields_ = (
        ("pc", c_uint64),
        ("offset", c_int32),  # of the frame's address from the base
        ("saved_bp", c_int16),  # from the frame's address, or 0 if rbp is unchanged
        ("base", c_uint16),
        ("site", c_uint32),  # if the instruction is a call
        ("function", c_uint32),
    )


class Ticket(Structure):
    """The value of the session variable. Its length is fixed, so that stack addresses repeat."""

    _fields_ = (("socket", c_char * 24), ("secret", c_char * 32), ("user", c_char * 8))


class Hello(Structure):
    """What a process sends to be followed. It gets the arena and the doorbell, or nothing."""

    _fields_ = (
        ("secret", c_char * 32),
        ("fork_token", c_uint64),
        ("link_map", c_uint64),
        ("program", c_uint64),  # the address of its path, which is empty if the kernel knows it
    )


class Doorbell(Structure):
    """One page for all processes, so that one futex wakes whymiss."""

    _fields_ = (
        ("lifeline", c_uint32 * 16),  # a robust mutex, held for as long as whymiss serves
        ("rings", c_uint32),
        ("asleep", c_uint32),
        ("padding", c_uint32 * 14),
        ("is_held", c_uint32),  # whymiss wants nothing measured for now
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
        ("host_cpus", c_uint32),
        ("has_bare_code", c_uint8),
        ("has_scopes", c_uint8),
        ("starts_paused", c_uint8),
        ("started_needlessly", c_uint8),  # the program's first start found it measured already
        ("is_fast", c_uint16),
        ("wants_faults", c_uint16),
        ("is_stopped", c_uint32),  # by the program, for whymiss to read
        ("glimpse_period", c_uint64),  # executions of a witness; 0 for no glimpses
        ("calls_to_skip", c_uint64),
        ("replacements", c_uint64 * MAX_REPLACEMENTS),
        ("shelters", c_uint8 * MAX_REPLACEMENTS),  # bits of Result, or 0 if none is needed
        *((name, c_uint64) for name in ("scope_calls", "measured_calls", "starts", "stops")),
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
        ("thread_id", c_uint64),  # the kernel's
        ("padding", c_uint64 * 5),
    )


class Context(Structure):
    """The part of a thread's private state that translated code reaches through gs."""

    _fields_ = (
        ("zero", c_uint64),  # stands in for the limit in blocks that must not run again
        ("limit", c_uint64),  # a block that starts with the cursor at or past this flushes
        ("poll", c_uint64),  # bare code flushes when this is 0 instead of all ones
        ("returns", c_uint64),  # the address of the table that bare code returns through, over 8
        ("cursor", c_uint64),
        ("target", c_uint64),  # of the indirect branch being dispatched
        ("minus_watched_sp", c_uint64),  # negated stack pointer of the next watched return
        ("loop_end", c_uint64),  # the cursor at which a strided loop has recorded enough
        ("computed", c_uint64),  # cycles in loops without accesses, not yet reported
        ("requested", c_uint64),  # the size, if bare code itself has begun to watch a malloc
        ("freed", c_uint64),  # a block that it has yet to report; all ones if it may leave one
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
