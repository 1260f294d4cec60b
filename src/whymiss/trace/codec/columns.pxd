cimport cython

from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.native cimport p_u8, p_u64, status, u64


@cython.final
cdef class Columns:
    cdef list folded
    cdef object folders
    cdef Buffer codes, heads, tails
    cdef u64 code_count, head_count, tail_size, folded_size
    cdef p_u8 add_codes(self, u64 count) except NULL nogil
    cdef status add_operands(self, p_u64 operand, u64 count) except -1 nogil
