cimport cython

from whymiss.simulate.back cimport Back, Batch
from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.native cimport i64, status, u64
from whymiss.simulate.threads cimport Gap, Mutex


@cython.final
cdef class Relay:
    cdef Buffer memory
    cdef Batch* batch
    cdef Batch* ring
    cdef void* back
    cdef u64 helper
    cdef public bint has_cpus
    cdef Gap front_gap
    cdef public i64 balance
    cdef readonly u64 handed
    cdef u64 confirmed, grace
    cdef Gap shared_gap
    cdef u64 ready
    cdef Gap back_gap
    cdef u64 served
    cdef Mutex mutex
    cdef bint has_failed
    cdef Gap last_gap
    cdef status submit(self, Back back) except -1 nogil
    cdef status finish(self, Back back) except -1 nogil
    cdef status hand_over(self, Back back) except -1 nogil
    cdef status wait_for(self, u64 count) except -1 nogil
    cdef status serve_up_to(self, u64 count) except -1 nogil
    cdef status start_helper(self) except -1
    cdef status serve_while_busy(self) except -1 nogil
