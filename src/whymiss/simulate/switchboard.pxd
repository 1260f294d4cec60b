cimport cython

from whymiss.simulate.containers cimport Buffer, Table
from whymiss.simulate.effects cimport Effect, Effects
from whymiss.simulate.native cimport i64, p_u32, p_u64, status, u32, u64

ctypedef int* p_i32
ctypedef i64* p_i64

cdef enum:  # selector.Event
    ON_LOAD, ON_STORE, ON_PREFETCH, ON_ALLOCATE, ON_FREE, ON_ENTRY, ON_EXIT

cdef enum:
    MOST_LOGS = 64
    CAPACITY = 32768  # events: enough to repay a call into Python, yet a batch stays in the host's L2
    WORDS = 16  # of a value, arguments or a result; the last says how many there are

cdef struct Route:  # where the events of one place go
    u64 logs  # a bit for each
    u32 place
    u32 detail  # the kind that has their words, or 0

cdef struct Log:  # the columns of a Batch; those that were not asked for are NULL
    u64 count
    p_u32 places
    p_u64 addresses
    p_u64 sizes
    p_i64 offsets
    bint has_extras
    p_u64 stack_pointers
    p_u64 words
    p_i32 costs
    Effect* effects
    u64 effect_count


@cython.final
cdef class Switchboard:
    cdef object exchange
    cdef list wishes, batches
    cdef Log logs[MOST_LOGS]
    cdef u64 columns, generation, events, examining, missing
    cdef readonly Buffer effect_memory
    cdef Effects* effects
    cdef Table wanted, own
    cdef status renew(self, u64 number) except -1
    cpdef status flush(self, u64 number) except -1
    cdef bint wants(self, u64 object) except -1 nogil
    cdef bint is_own(self, u64 site) except -1 nogil
