cimport cython


@cython.final
cdef class Cursor:
    cdef readonly object data
    cdef const char *start
    cdef readonly long size
    cdef public long at
    cpdef long skip(self, long size) except -1
    cpdef bytes take(self, long size)
    cpdef unsigned char byte(self) except? 0xBD
    @cython.locals(value=size_t, byte=size_t, index=long)
    cpdef size_t fixed(self, long size) except? 0xBAD
    @cython.locals(value=size_t, byte=size_t, shift=int)
    cpdef size_t uleb(self) except? 0xBAD
    @cython.locals(value=long, unused=long)
    cpdef long sleb(self) except? 0xBAD
    cpdef str string(self)
    cpdef object value(self, unsigned char encoding)
    cdef void skip_value(self, unsigned char encoding) except *
    cdef size_t block_size(self, unsigned char encoding) except? 0xBAD
