cimport cython

from whymiss.capture.x86.code_cache cimport CodeCache
from whymiss.capture.x86.steps cimport Step, Template


cdef class Writer:
    cdef public bytearray _code
    cdef public object _inner
    cdef readonly CodeCache _cache
    cdef readonly object _region, _function, _replaced, _sites
    cdef readonly list _steps
    cdef readonly dict _blocks
    cdef readonly long _origin
    cdef bytes _original
    cdef size_t _first_pc
    cdef bytearray _marks
    cdef list _exits

    cpdef bytes _bytes(self, size_t pc, size_t end_pc)
    @cython.locals(start=long, template=Template)
    cpdef _emit(self, Step step)
    @cython.locals(template=Template)
    cpdef _mark(self, Step step)
    @cython.locals(index=long)
    cdef _fill(self, long at, size_t value, long size)
    @cython.locals(offset=long, address=int, other=size_t)
    cpdef _fill_addresses(self, Step step, long start)
    cdef _fill_tags(self, Step step, long start)
    cdef size_t _site(self, at, hole) except? 0
    cpdef _emit_test(self, test, long destination)
    @cython.locals(cache=CodeCache)
    cpdef _begin_block(self, pc, long entry, check, start_pc, end_pc)
    cdef _jump_target(self, Step step)
    @cython.locals(start=long)
    cpdef long _emit_exit(self, bytes branch, pc) except -1
    @cython.locals(code=bytearray, into_word=long)
    cpdef long _emit_branch(self, bytes branch, bint will_change) except -1
    @cython.locals(distance=long)
    cpdef _set_displacement(self, long field, long destination)
    @cython.locals(cache=CodeCache, field=long)
    cpdef _install(self, dict labels)
