cimport cython

cdef object _new

@cython.locals(templates=dict, steps=list, encoding=bytes, size=long)
cpdef list decode_run(bytes code, pc, end, known, bint volatile, make=*)
@cython.locals(matches=bint)
cpdef list joined(list steps, template, targets)
