cimport cython

from whymiss.simulate.containers cimport peek
from whymiss.simulate.core cimport Core, Port
from whymiss.simulate.directory cimport SHARED, TRACKED, Directory
from whymiss.simulate.front cimport LINE, fetch_line, has_room, translate
from whymiss.simulate.ledger cimport Ledger
from whymiss.simulate.native cimport (
    ANY_PAGES, MAX_LEVELS, SEVERAL_CORES, SMALL_PAGES, Front, Line, Loss, Use, i64, p_u16, rarely,
    status, u64,
)
from whymiss.simulate.sharing cimport Sharing


@cython.final
cdef class Distances:
    cdef u64 line_size, levels, column
    cdef u64[MAX_LEVELS + 1] loads, stores, transfers
    cdef u64 remote


cdef class Agent(Port):
    cdef Directory directory
    cdef Ledger ledger
    cdef Sharing sharing
    cdef Distances distances
    cdef Core core
    cdef u64 process, thread, number, bit, last_row, last_user, transfers
    cdef Use last_use
    cdef bint is_contended
    cdef status run(self, u64 key, u64 size, u64 kind, u64 row) except -1 nogil
    cdef bint visit(self, u64 key, u64 size, u64 kind, u64 row, bint has_missed) except -1 nogil
    cdef status stream(self, u64 key, u64 size, u64 row) except -1 nogil
    cdef bint negotiate(
        self, p_u16 cell, u64 key, u64 size, u64 kind, u64 row, bint has_missed
    ) except -1 nogil
    cdef bint take_over(self, u64 key, u64 stores) except -1 nogil
    cdef u64 holder(self, u64 number, u64 key) noexcept nogil
    cdef status share(self, p_u16 cell, u64 key) except -1 nogil
    cdef status claim(self, p_u16 cell, u64 key, u64 size, u64 row) except -1 nogil
    cdef status invalidate(self, p_u16 cell, u64 key, u64 number) except -1 nogil
    cdef bint refetch(
        self, u64 key, u64 size, u64 kind, u64 row, bint has_missed, u64 supplier, bint was_lost
    ) except -1 nogil
    cdef status judge(self, Line* line, u64 key, u64 size, u64 kind, u64 row) except -1 nogil
    cdef status count_miss(self, Line* line, Loss* loss, u64 key, u64 row) except -1 nogil
    cdef i64 enlist(self, u64 key, u64 row) except -1 nogil
    cdef void count(self, Loss* loss, u64 column, i64 change) noexcept nogil
    cdef status set_traps(self, p_u16 cell, u64 key) except -1 nogil
    cdef void describe(self, u64 key, u64 row, Use* use) noexcept nogil
    cdef u64 block_start(self, u64 row) noexcept nogil
    cdef status sample(self, u64 key, u64 size, u64 kind, u64 row, u64 weight) except -1 nogil


cdef inline bint is_trapped(Front* front, u64 way, u64 stores, u64 key, u64 fit) noexcept nogil:
    # Whether an access that hits must go through the agent all the same.
    cdef u64 traps = front.traps[2 * way + stores]
    return rarely(traps != 0) and traps >> key % 64 << (fit - 1) % 64 != 0


cdef inline u64 mode_of(Agent agent) noexcept nogil:
    if agent.directory.is_active:
        return SEVERAL_CORES
    return ANY_PAGES if agent.core.frames.has_huge else SMALL_PAGES


cdef inline i64 try_fetch(
    Agent agent, Front* front, u64 key, u64 kind, u64 stores, u64 row, u64 now, u64 mode
) noexcept nogil:
    # As fetch(), if the queues have room and no other core need hear of it. Else -1.
    return try_fetch_in(agent, front, key, kind, stores, row, now, -1, mode)


cdef inline i64 try_fetch_in(
    Agent agent, Front* front, u64 key, u64 kind, u64 stores, u64 row, u64 now, i64 page_way, u64 mode
) noexcept nogil:
    # The same. Given a page's way, it leaves the TLB to the caller.
    if rarely(not has_room(front)):
        return -1
    cdef i64 way, traps = 0
    if mode == SEVERAL_CORES:
        traps = try_join(agent, key, stores)
        if rarely(traps < 0):
            return -1
    if page_way < 0:
        page_way = translate(front, key, row, now, mode)
        if rarely(page_way < 0):
            return -1
    way = fetch_line(front, key, kind, row, now, page_way)
    if mode == SEVERAL_CORES:
        front.traps[2 * way], front.traps[2 * way + 1] = 0, -traps
    return way


cdef inline i64 try_join(Agent agent, u64 key, u64 stores) noexcept nogil:
    # Makes the core a user of the line, and says whether there are others. -1 if they must hear of it.
    cdef p_u16 cell = <p_u16>peek(agent.directory.cells, key // LINE)
    if rarely(cell == NULL):
        return -1
    if cell[0] == agent.number or not cell[0]:
        cell[0] = agent.number
        return 0
    if stores or cell[0] & (SHARED | TRACKED) != SHARED:
        return -1
    cell[0] |= agent.bit
    return 1
