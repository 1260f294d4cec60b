cimport cython

from whymiss.capture.x86.steps cimport Step
from whymiss.capture.x86.writer cimport Writer


@cython.final
cdef class Run(Writer):
    cdef dict _computing
    cdef set _probes, _starts
    cdef list _guards

    @cython.locals(step=Step, steps=list, has_target=bint)
    cdef set _block_starts(self)
    @cython.locals(step=Step, block=list)
    cpdef lay_out(self)
    @cython.locals(first=Step, last=Step, pc=object, end_pc=object)
    cdef _emit_block(self, list steps)
    @cython.locals(step=Step, has_extras=bint)
    cdef _emit_steps(self, list steps)
    cdef _emit_before(self, Step step)


@cython.locals(step=Step)
cdef bint _flags_live(list steps) except -1
