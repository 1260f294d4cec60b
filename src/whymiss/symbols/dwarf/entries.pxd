cimport cython

from whymiss.symbols.dwarf.cursor cimport Cursor


@cython.final
cdef class Abbreviation:
    cdef readonly str tag
    cdef readonly dict forms
    cdef dict constants
    cdef list stored
    cdef bytes encodings, strides
    cdef object asked_by
    cdef bint has_children, is_wanted


@cython.final
cdef class Tree:
    cdef object unit
    cdef object data
    cdef long first, start, end, branch_count
    cdef Cursor table
    cdef list abbreviations
    cdef dict entries
    cdef bytearray memory
    cdef int *branches
    cdef bint is_indexed
    cdef Abbreviation abbreviation(self, size_t code)
    @cython.locals(table=Cursor, code=size_t, start=long)
    cdef read_abbreviation(self)
    @cython.locals(encoding="unsigned char", parent=long, code=size_t, start=long, is_first=bint)
    cpdef list find(self, wanted)
    cdef long add_branch(self, long start, long parent) except -1
    @cython.locals(low=long, high=long, middle=long)
    cdef long last_branch(self, long offset) except -2
    @cython.locals(index=long)
    cdef Entry parent_of(self, long offset)
    @cython.locals(encoding="unsigned char", code=size_t, start=long, index=long)
    cdef list children_of(self, long offset, tuple tags)
    cpdef Entry entry_at(self, offset)
    cpdef Entry glimpse(self, long offset)


@cython.final
cdef class Entry:
    cdef readonly object unit
    cdef readonly str tag
    cdef readonly dict forms, values
    cdef Tree tree
    cdef readonly long offset
    cpdef Entry holder(self, str attribute)
    cpdef number(self, str attribute)
    cpdef str text(self, str attribute)
    cdef Entry follow(self, str attribute)
    cdef Entry origin(self)
