cimport cython

from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.native cimport Runner, i64, u64
from whymiss.simulate.thread cimport Thread


@cython.final
cdef class Race:
    cdef readonly u64 now, front
    cdef set threads
    cdef Buffer memory
    cdef Runner* runners
    cdef u64 count
    cdef i64 left
    cdef i64 advance(self, i64 budget) except -1 nogil
    cdef void close_slice(self) noexcept nogil
