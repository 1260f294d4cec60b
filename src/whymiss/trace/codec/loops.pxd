cimport cython

from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.native cimport Record, i64, status, u64
from whymiss.trace.codec.native cimport Progression
from whymiss.trace.codec.prediction cimport Packer


@cython.final
cdef class Loops:
    cdef Packer packer
    cdef Buffer memory
    cdef Progression* body
    cdef Record* spelling
    cdef Record* window
    cdef Record* start
    cdef Record* unwritten
    cdef Record* end
    cdef i64 width, first, length, absorbed, trip, index
    cdef status keep_last(self) except -1 nogil
    cdef void move_to(self, Record* start) noexcept nogil
    cdef status scan(self, Record* record) except -1 nogil
    cdef status write_until(self, Record* end) except -1 nogil
    cdef status open(self, Record* repeat) except -1 nogil
    cdef Record* absorb(self, Record* record) noexcept nogil
    cdef status close(self) except -1 nogil
    cdef inline u64 address(self) noexcept nogil
    cdef inline void step(self) noexcept nogil
    cdef inline void seek(self, i64 position) noexcept nogil
