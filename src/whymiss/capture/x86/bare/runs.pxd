cimport cython

from whymiss.capture.x86.steps cimport Step, Template
from whymiss.capture.x86.writer cimport Writer


@cython.final
cdef class BareRun(Writer):
    cdef object _bare, _before_last, _within, _extent, _free, _inlets, _read
    cdef dict _counters, _labels, _needs, _tight
    cdef list _calls, _held
    cdef set _loops, _starts
    cdef bytes _reload
    cdef bint _shares_calls

    @cython.locals(step=Step, first=Step, last=Step)
    cpdef lay_out(self)
    cdef _emit_guard(self, pc)
    cdef _need(self, pc)
    cdef _emit_start(self, pc)
    cdef _emit_count(self, pc)
    @cython.locals(template=Template, code=bytearray)
    cdef _emit_step(self, Step step)


@cython.locals(step=Step)
cdef list _branches(list steps)
