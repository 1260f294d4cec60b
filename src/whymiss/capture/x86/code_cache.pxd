cimport cython


cdef class CodeCache:
    cdef readonly long hot_end
    cdef readonly dict blocks
    cdef readonly object _bytes
    cdef object _areas, _words, _table, _pages, _unlinked
    cdef readonly long next_stub
    cdef dict _link_stubs, _forwarders
    cdef set _guarded
    cdef bytearray _marks

    @cython.locals(start=long)
    cpdef long add_stub(self, bytes code) except -1
    cdef add_code(self, bytearray code, bytearray marks)
    cdef _write(self, long start, code, long limit)
    cpdef long link(self, long field, pc) except -1
    @cython.locals(start_pc=size_t, end_pc=size_t, page=size_t)
    cdef add_block(self, pc, block)
    @cython.locals(index=long, shift=long, bits=size_t, mask=size_t, word=size_t)
    cpdef _retarget(self, long field, long destination)
