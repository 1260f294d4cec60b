cimport cython

from whymiss.symbols.dwarf.cursor cimport Cursor


@cython.final
cdef class Abbreviation:
    cdef readonly str tag
    cdef readonly dict forms
    cdef dict constants
    cdef list stored
    cdef bytes encodings
    cdef bint has_children, is_wanted


@cython.final
cdef class Tree:
    cdef object unit
    cdef bytes data
    cdef long first
    cdef Cursor table
    cdef dict abbreviations, entries, ends
    cdef list shapes
    cdef readonly object offsets
    cdef object parents
    cdef Abbreviation abbreviation(self, size_t code)
    @cython.locals(encoding="unsigned char", end=long, parent=object, shapes=list, offsets=list, parents=list)
    cpdef scan(self)
    cpdef Entry entry_at(self, offset)
    cdef Entry entry(self, long index)


@cython.final
cdef class Entry:
    cdef readonly object unit
    cdef readonly str tag
    cdef readonly dict forms, values
    cdef Tree tree
    cdef long index
    cpdef Entry holder(self, str attribute)
    cpdef str text(self, str attribute)
    cdef Entry follow(self, str attribute)
    cdef Entry origin(self)
