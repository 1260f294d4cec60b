cimport cython

from whymiss.simulate.containers cimport LEAF_CELLS, Sparse, peek
from whymiss.simulate.core cimport Core
from whymiss.simulate.directory cimport Directory
from whymiss.simulate.native cimport Context, Entry, Row, p_u16, p_u64, rarely, status, u64
from whymiss.simulate.prefetch.policy cimport Policy, Wishes
from whymiss.simulate.threads cimport Gap


cdef enum:  # results.PREFETCH_COSTS
    PREFETCHED, USEFUL

cdef enum:
    RECENT_LEAVES = 256


@cython.final
cdef class Unit:
    cdef Gap gap
    cdef Policy policies
    cdef Wishes wishes
    cdef Sparse unused
    cdef Entry leaves[RECENT_LEAVES]  # of it, by number: quicker than its own table
    cdef Row** rows
    cdef void* directory
    cdef u64 core, column, line_shift
    cdef bint follows_sites
    cdef void resume(self, Context* context) noexcept nogil
    cdef bint claim(self, Directory directory, u64 line) except -1 nogil
    cdef bint is_contested(self, Directory directory, p_u16 cell, u64 line) except -1 nogil


cdef inline u64 train(Unit unit, u64 address, u64 row_number, bint missed) noexcept nogil:
    # Returns the number of wishes. Software prefetches, which have row 0, lead to none.
    if unit.policies is None or rarely(not row_number):
        return 0
    cdef u64 site = unit.rows[0][row_number].site if unit.follows_sites else 0
    cdef void* policy = <void*>unit.policies
    unit.wishes.trigger, unit.wishes.count = address >> unit.line_shift << unit.line_shift, 0
    while policy != <void*>None:
        (<Policy>policy).train(address, site, missed)
        policy = <void*>(<Policy>policy).next
    return unit.wishes.count


cdef inline bint admits(Unit unit, u64 line) except -1 nogil:
    # Whether the running core may prefetch the line. If so, the directory now knows that it has.
    return unit.directory == NULL or unit.claim(<Directory>unit.directory, line)


cdef inline p_u64 word_of(Unit unit, u64 line) except NULL nogil:
    # In the record of unused lines.
    cdef u64 index = (line >> unit.line_shift) // 64
    cdef Entry* leaf = unit.leaves + index // LEAF_CELLS % RECENT_LEAVES
    if rarely(leaf.key != index // LEAF_CELLS):
        leaf.value = <u64>unit.unused.cell(index - index % LEAF_CELLS)
        leaf.key = index // LEAF_CELLS
    return <p_u64>leaf.value + index % LEAF_CELLS


cdef inline u64 bit_of(Unit unit, u64 line) noexcept nogil:
    return 1ULL << (line >> unit.line_shift) % 64


cdef inline status note_prefetch(Unit unit, u64 line, p_u64 row) except -1 nogil:
    cdef u64 bit = bit_of(unit, line)
    word_of(unit, line)[0] |= bit
    row[unit.column + PREFETCHED] += 1
    return 0


cdef inline bint note_use(Unit unit, u64 line, p_u64 row) except -1 nogil:
    # Says whether it is the first use of a prefetched line.
    cdef u64 bit = bit_of(unit, line)
    cdef p_u64 word = word_of(unit, line)
    if not word[0] & bit:
        return False
    word[0] -= bit
    row[unit.column + USEFUL] += 1
    return True


cdef inline status note_miss(Unit unit, u64 line) except -1 nogil:
    # If the line was prefetched, it was evicted before it was of use.
    cdef u64 bit = bit_of(unit, line)
    word_of(unit, line)[0] &= ~bit
    return 0


cdef inline bint is_unused(Unit unit, u64 line) noexcept nogil:
    if unit is None:
        return False
    cdef p_u64 word = <p_u64>peek(unit.unused, (line >> unit.line_shift) // 64)
    return word != NULL and word[0] & bit_of(unit, line) != 0
