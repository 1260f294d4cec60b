cimport cython

from whymiss.capture.x86.steps cimport Step, Template


@cython.locals(templates=dict, steps=list, encoding=bytes, size=long, template=Template)
@cython.locals(next_pc=size_t)
cpdef list decode_run(bytes code, size_t pc, size_t end, known, bint volatile, make=*, shared=*)
cdef Step _step(size_t pc, size_t next_pc, size_t operand, Template template)
@cython.locals(matches=bint, step=Step, start=size_t)
cpdef list joined(list steps, Template template, targets)
@cython.locals(step=Step)
cpdef list remarkable(list steps)
