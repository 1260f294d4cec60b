cimport cython

from whymiss.simulate.containers cimport Buffer, Table
from whymiss.simulate.native cimport Sighting, Use, User, i64, status, u64


cdef enum:  # how a line is shared
    ACTUAL, IF_SHIFTED, IF_LONGER


cdef inline u64 bytes_of(u64 key, u64 size, u64 line_size) noexcept nogil:
    # The mask of an access within a line. A bit is a byte, or a 64th of a longer line.
    cdef u64 first = key & line_size - 1
    cdef u64 last = min(first + size, line_size) - 1
    if line_size > 64:
        first, last = first * 64 // line_size, last * 64 // line_size
    return ~0ULL << first & ~0ULL >> 63 - last


@cython.final
cdef class Sharing:
    cdef u64 line_size, count, round
    cdef Table numbers
    cdef Buffer user_memory, sighting_memory
    cdef User* users
    cdef bint has_room_for(self, u64 heat) noexcept nogil
    cdef i64 add(self, Use* use, u64 line, u64 kind, u64 loads, u64 stores) except -1 nogil
    cdef Sighting* sighting(self, u64 line) noexcept nogil
    cdef status sample(
        self, Use* use, u64 size, u64 kind, u64 weight, u64 core, u64 barriers
    ) except -1 nogil
    cdef status compare(
        self, Use* use, Sighting* mine, u64 neighbour, u64 loads, u64 stores
    ) except -1 nogil
