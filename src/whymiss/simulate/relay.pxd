cimport cython

from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.native cimport i64, status, u64
from whymiss.simulate.threads cimport Gap, Mutex


cdef class Server:
    cdef status serve(self, void* batch) except -1 nogil
    cdef void copy(self, void* batch, void* place) noexcept nogil


@cython.final
cdef class Relay:
    cdef Buffer memory
    cdef void* batch
    cdef u64 batch_size
    cdef i64 saving
    cdef void* server
    cdef u64 helper
    cdef public bint has_cpus
    cdef Gap sender_gap
    cdef public i64 balance
    cdef readonly u64 handed
    cdef u64 confirmed, grace
    cdef Gap shared_gap
    cdef u64 ready
    cdef Gap helper_gap
    cdef u64 served
    cdef Mutex mutex
    cdef bint has_failed
    cdef Gap last_gap
    cdef status submit(self, Server server) except -1 nogil
    cdef status finish(self, Server server) except -1 nogil
    cdef status wait(self) except -1 nogil
    cdef inline void* slot(self, u64 number) noexcept nogil
    cdef status hand_over(self, Server server) except -1 nogil
    cdef status wait_for(self, u64 count) except -1 nogil
    cdef status serve_up_to(self, u64 count) except -1 nogil
    cdef status start_helper(self) except -1
    cdef status serve_while_busy(self) except -1 nogil
