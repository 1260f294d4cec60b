cimport cython


@cython.final
@cython.no_gc
cdef class Template:
    cdef public bytes code
    cdef public list address_holes, tag_holes, detail_holes
    cdef public int flow, spilled, lent_from
    cdef public bint has_target, stores, is_plain, is_atomic, spoils, is_unfinished
    cdef public object flags_live
    cdef public str unseen
    cdef public frozenset needs
    @cython.locals(start=long)
    cpdef Template with_instruction(self, long size, bytes original, flags_live)


@cython.final
@cython.no_gc
cdef class Step:
    cdef readonly size_t pc, next_pc, operand
    cdef readonly Template template
    cdef readonly int counted_ahead
