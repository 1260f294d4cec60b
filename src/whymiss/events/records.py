"""Records: what a thread did, in program order.

A record is 12 packed bytes: a 64-bit value and a 32-bit tag. The tag's low bits hold its kind and
the rest its operand. Records that belong together are always delivered together.
"""

from enum import IntEnum

RECORD_SIZE = 12
TAG_OFFSET = 8
KIND_BITS = 4
DETAIL_BITS = 4
FROM_POOL = 1  # the operand of an ALLOCATE by one of the user's allocators
MAX_REPEATED = 32  # so a reader must keep twice this many records behind it
RECORD_FIELDS = [("value", "<u8"), ("tag", "<u4")]  # as a NumPy dtype


class Kind(IntEnum):
    # Accesses. The value is an address and the operand a site.
    LOAD = 0
    STORE = 1
    MODIFY = 2  # a load, then a store
    CALL = 3  # the store of a return address
    RETURN = 4  # the load of a return address
    STREAM = 5  # a non-temporal store
    PREFETCH = 6

    # Control reached a function's first instruction, by a call or a jump. The value is the stack
    # pointer and the operand the function.
    ENTER = 7

    # Prefixes, which qualify the accesses that follow.
    LANES = 8  # `operand` accesses follow; the nth happened only if bit n of the value is set
    MASKED = 9  # one follows, of `operand`-byte elements, cut to the first and last set bit
    PACKED = 10  # one follows, of as many `operand`-byte elements as it has bits set
    # `operand` accesses follow, each the start of a string. All move alike, up or down, and the
    # value is where the first one's pointer ended.
    STRING = 11

    ALLOCATE = 12  # the value is a heap block's address; an ARGUMENT with its size follows
    FREE = 13  # the value is a heap block's address; with an operand, it is a Detail instead
    # The `operand` accesses just before this go on in turn, `value` more in all. Each address
    # advances as it did from the `operand` accesses before those.
    REPEAT = 14
    CONTROL = 15  # for the pipeline, not the models; the operand is a Control


class Detail(IntEnum):
    """In the low bits of the operand of a FREE record. The rest of the operand is a number."""

    # These describe the next record that is no detail, or the group that it begins.
    LOADED = 1  # 8 bytes of the value, lowest first, or one lane's; the number is the site
    STORED = 2
    STACK_POINTER = 3  # before the instruction; the number is the site
    ARGUMENT = 4  # of an ENTER: rdi, rsi, rdx, rcx, r8, r9, then the low halves of xmm0 to xmm7
    RESULT = 5  # of a RETURN: rax, rdx, xmm0, xmm1

    # These rebuild the call stack from the outside in, where calls were not recorded.
    NO_FRAMES = 6
    CALLER = 7  # as CALL, but no access
    CALLEE = 8  # as ENTER, but no event

    POOL_FREE = 9  # the value is the address of a block that was allocated FROM_POOL

    # A system call has used so many 64-byte lines, from the address in the value on.
    BUFFER_READ = 10
    BUFFER_FILLED = 11

    # So many blocks from this call stack came and went in a gap of --fast, and have no records.
    # The value is how many of their bytes were live at this point.
    BRIEF_BLOCKS = 12


class Control(IntEnum):
    # The thread's stack pointer; arguments: its thread pointer, 1 + its creator's ring or else 0.
    START = 1
    END = 2  # of the thread
    MAP = 3  # address; arguments: size, protection, file offset, words of path, the path
    MAP_HEAP = 4  # an allocator's own mapping: address; argument: size
    UNMAP = 5  # address; argument: size
    REMAP = 6  # address; arguments: size, new address, new size
    BREAK = 7  # the new end of the brk heap
    ARGUMENT = 8  # a further value for the record before, of any kind
    WAIT = 9  # the thread may block before its next record
    RESUME = 10  # it has not, or no longer
    # The entry of a function that synchronises: the stack pointer; arguments: a Sync, the object's
    # address, the function's second argument.
    SYNC = 11
    SYNC_END = 12  # its return: the stack pointer; argument: its result
    AFFINITY = 13  # a thread's ring; arguments: words of mask, the mask
    BIND = 14  # address; arguments: size, whether to move pages, mode, words of mask, the mask
    POLICY = 15  # arguments: mode, words of mask, the mask
    ADVISE_HUGE = 16  # address; arguments: size, whether huge pages are wanted
    DISCARD = 17  # address; argument: size
    WORK = 18  # what the thread has computed in loops that touch no memory, since its last WORK
    UNMEASURED = 19  # the thread records no accesses, calls or locks until its next NO_FRAMES
    PHASE = 20  # arguments: words of label, the label
    NAME = 21  # address; arguments: size, words of name, the name
    THREAD_POINTER = 22  # its new value, as when a static program starts

    # Marks, which the pipeline adds to a recording.
    LEAVE = 32  # the thread left the race
    REJOIN = 33
    PACE = 34  # it had come this far when the journal says; unlike the rest, it holds nobody up
    FORK = 35


class Sync(IntEnum):
    # Each of these five takes a lock. The POSIX ones have failed unless they return 0.
    MUTEX = 0
    RWLOCK = 1
    SPINLOCK = 2
    OPENMP_LOCK = 3
    CRITICAL = 4
    CONDITION = 5  # its second argument is the mutex that it lets go of meanwhile
    SEMAPHORE = 6
    JOIN = 7
    TASKWAIT = 8
    BARRIER = 9
    REGION = 10  # runs an OpenMP parallel region
    RELEASE = 11  # of any lock; it has no SYNC_END
    SIGNAL = 12  # wakes other threads; it has no record
    OPENMP_TEST = 13  # takes an OpenMP lock, unless it returns 0
    ORDERED = 14  # waits for the iteration before


def tag(kind: Kind, operand: int = 0) -> int:
    return operand << KIND_BITS | kind


def detail_tag(detail: Detail, number: int = 0) -> int:
    return tag(Kind.FREE, number << DETAIL_BITS | detail)
