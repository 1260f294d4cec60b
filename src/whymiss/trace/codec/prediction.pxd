cimport cython

from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.native cimport Record, p_u8, p_u64, status, u64
from whymiss.trace.codec.columns cimport Columns
from whymiss.trace.codec.native cimport History


@cython.final
cdef class Packer:
    cdef Columns columns
    cdef Buffer table, operands
    cdef History* latest
    cdef status pack(self, Record* record, u64 count) except -1 nogil
    cdef p_u64 predict(self, Record* record, u64 count, p_u8 code, p_u64 operand) noexcept nogil


@cython.final
cdef class Unpacker:
    cdef Buffer table
    cdef History* latest
    cdef object batch
    cdef p_u8 code, codes_end
    cdef p_u64 operand
    cdef status unpack(self, Record* record, u64 count) except -1 nogil
