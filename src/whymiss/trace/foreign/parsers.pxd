cimport cython

from whymiss.simulate.containers cimport Table
from whymiss.simulate.native cimport Record, p_u8, status, u64


cdef class Scanner:
    cdef bytes data
    cdef p_u8 at, end, start
    cdef readonly u64 done
    @cython.final
    cdef bint begin_line(self) noexcept
    @cython.final
    cdef void end_line(self) noexcept
    @cython.final
    cdef bint has_more(self) noexcept
    @cython.final
    cdef bint is_at_word_end(self) noexcept
    @cython.final
    cdef status separator(self) except -1
    @cython.final
    cdef u64 number(self, u64 base) except? 0xBAD
    @cython.final
    cdef status refuse(self, str problem=*) except -1


cdef class Parser(Scanner):
    cdef object new_site
    cdef Table instruction_numbers, sites
    cdef Record* record
    cdef u64 instruction, ordinal
    cdef readonly u64 fetches, cache_commands, wrapped
    cdef status step(self) except -1
    @cython.final
    cdef void fetch(self, u64 address) noexcept
    @cython.final
    cdef status access(self, u64 kind, u64 address, u64 size) except -1


@cython.final
cdef class ChampSim(Parser):
    cdef u64 operand


cdef class Lines(Parser):
    cdef status line(self, u64 letter) except -1
    @cython.final
    cdef u64 size(self, u64 base) except 0


cdef class Din(Lines):
    @cython.final
    cdef status reference(self, u64 label, u64 address, u64 size) except -1


@cython.final
cdef class ExtendedDin(Din):
    pass


@cython.final
cdef class Lackey(Lines):
    pass
