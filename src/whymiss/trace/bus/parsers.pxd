cimport cython

from whymiss.simulate.native cimport p_u64, status, u64
from whymiss.trace.foreign.parsers cimport Scanner


cdef class RequestParser(Scanner):
    cdef p_u64 words
    cdef u64 time
    cdef readonly u64 backward
    cdef status step(self) except -1
    @cython.final
    cdef status request(self, u64 address, u64 flags) except -1


cdef class RequestLines(RequestParser):
    cdef status line(self) except -1
    @cython.final
    cdef bint takes(self, char* word) noexcept
    @cython.final
    cdef u64 whole_number(self, u64 base) except? 0xBAD


@cython.final
cdef class Dramsim3(RequestLines):
    pass


@cython.final
cdef class Ramulator(RequestLines):
    pass


@cython.final
cdef class Ramulator2(RequestLines):
    cdef u64 coordinates(self) except? 0xBAD


@cython.final
cdef class RamulatorCpu(RequestLines):
    cdef bint has_read


@cython.final
cdef class Hmtt(RequestParser):
    pass
