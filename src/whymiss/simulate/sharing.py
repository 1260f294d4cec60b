# cython: infer_types=True
"""Lists who uses each contended line, and each pair of lines that nearly is one.

Lines that are only neighbours cause no misses to be noticed by. They are found from samples: the
last few accesses of a slice stand for all of it.
"""

from __future__ import annotations

import cython
from cython import cast, pointer, sizeof
from cython.cimports.whymiss.simulate.containers import look_up
from cython.cimports.whymiss.simulate.native import (
    ADDRESS_LIMIT,
    GOLDEN,
    LOAD,
    STORE,
    Sighting,
    Use,
    User,
    highest_bit,
    i64,
    lowest_bit,
    status,
    u64,
)
from cython.cimports.whymiss.simulate.sharing import IF_LONGER, IF_SHIFTED, bytes_of

from whymiss.simulate.containers import Buffer, Table

USERS_PER_MISS = cython.declare(cython.const[u64], 4096)
MOST_USERS = cython.declare(cython.const[u64], 1 << 18)
SIGHTING_BITS = cython.declare(cython.const[u64], 13)
FEWEST_ROUNDS = cython.declare(cython.const[u64], 2)  # a sweep passes a line within one
LONG_LINE = cython.declare(cython.const[u64], 128)
WORD = cython.declare(cython.const[u64], 8)  # blocks are shifted by multiples of this


class Sharing:
    """User 0 is nobody, and takes the counts that there is no room for."""

    def __init__(self, line_size: int) -> None:
        self.line_size: u64 = line_size
        self.numbers: Table = Table()
        self.user_memory: Buffer = Buffer()
        self.users: pointer[User] = cast(pointer[User], self.user_memory.data)
        self.count: u64 = 1
        self.sighting_memory: Buffer = Buffer(sizeof(Sighting) << SIGHTING_BITS)
        self.round: u64 = 0  # of samples

    def read(self) -> bytes:
        return self.user_memory.read(self.count * sizeof(User))[sizeof(User) :]

    def has_room_for(self, heat: u64) -> cython.bint:
        """The longer the list, the more misses a line needs to get on it."""
        return self.count < heat * USERS_PER_MISS

    def add(self, use: pointer[Use], line: u64, kind: u64, loads: u64, stores: u64) -> i64:
        """Returns the user's number."""
        key: u64 = mix(mix(use.key, line + kind), use.start)
        key = mix(mix(key, cast(u64, use.site) << 32 | use.object), use.thread) | 1
        number = look_up(self.numbers, key)
        if not number and self.count < MOST_USERS:
            number = self.count
            self.users = cast(pointer[User], self.user_memory.reserve((number + 1) * sizeof(User)))
            self.numbers.put(key, number)
            self.count += 1
            user = self.users + number
            user.process, user.thread, user.kind = use.process, use.thread, kind
            user.address, user.site, user.object = line % ADDRESS_LIMIT, use.site, use.object
            user.block_start, user.offset = use.start, use.key % ADDRESS_LIMIT - use.start
        self.users[number].loads += loads
        self.users[number].stores += stores
        return number

    def sighting(self, line: u64) -> pointer[Sighting]:
        index = line // WORD * GOLDEN >> 64 - SIGHTING_BITS
        return cast(pointer[Sighting], self.sighting_memory.data) + index

    def sample(
        self, use: pointer[Use], size: u64, kind: u64, weight: u64, core: u64, barriers: u64
    ) -> status:
        line = use.key & -self.line_size
        mine = self.sighting(line)
        if mine.line != line or mine.core != core:
            mine.line, mine.core, mine.rounds, mine.touched, mine.written = line, core, 0, 0, 0
        if mine.barriers != barriers:
            mine.barriers, mine.touched, mine.written = barriers, 0, 0
        mine.rounds += mine.round != self.round or not mine.rounds
        mine.round, mine.start = self.round, use.start
        touched = bytes_of(use.key, size, self.line_size)
        loads: u64 = 0 if kind == STORE else weight
        stores: u64 = 0 if kind == LOAD else weight
        mine.touched |= touched
        mine.written |= touched if stores else 0
        if mine.rounds >= FEWEST_ROUNDS:
            self.compare(use, mine, line - self.line_size, loads, stores)
            self.compare(use, mine, line + self.line_size, loads, stores)
        return 0

    def compare(
        self, use: pointer[Use], mine: pointer[Sighting], neighbour: u64, loads: u64, stores: u64
    ) -> status:
        other = self.sighting(neighbour)
        if other.line != neighbour or other.core == mine.core or other.barriers != mine.barriers:
            return 0
        rivals = other.touched if stores else other.written
        if other.rounds < FEWEST_ROUNDS or not rivals:
            return 0
        if neighbour // LONG_LINE == mine.line // LONG_LINE:
            self.add(use, neighbour & -LONG_LINE, IF_LONGER, loads, stores)
        bit: u64 = highest_bit(rivals) if neighbour < mine.line else lowest_bit(rivals)
        nearest = neighbour + bit * max(self.line_size // 64, 1)
        words = max(nearest, use.key) // WORD - min(nearest, use.key) // WORD
        if use.object and other.start == use.start and words < self.line_size // WORD:
            self.add(use, min(neighbour, mine.line), IF_SHIFTED, loads, stores)
        return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def mix(state: u64, value: u64) -> u64:
    state = (state * GOLDEN ^ value) * GOLDEN
    return state ^ state >> 32
