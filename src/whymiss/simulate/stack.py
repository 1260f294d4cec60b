# cython: infer_types=True
"""A thread's shadow call stack, and the cost of each function with its callees."""

from __future__ import annotations

import cython
from cython import NULL, cast, pointer, sizeof
from cython.cimports.whymiss.simulate.marks import Marks, accumulate, add_mark
from cython.cimports.whymiss.simulate.native import (
    CALL_GUARD,
    CHARGE_CALLER,
    FRAME_GUARD,
    FRAME_GUARDS,
    FRAME_POINTER,
    GOLDEN,
    STACK_POINTER,
    TOP_GUARD,
    Activity,
    Frame,
    Location,
    Site,
    Totals,
    p_u32,
    p_u64,
    rarely,
    status,
    u64,
)

from whymiss.simulate.containers import Buffer
from whymiss.simulate.layouts import Layouts


class CallStack:
    """Frames are never matched with returns: each event ends those that its stack pointer is above.

    That makes longjmp and exceptions ordinary. Stack pointers are compared as heights, their
    distance from the stack's end modulo 2^64. Any other stack, such as a coroutine's or a signal
    handler's, then lies below the thread's own and cannot end its frames. Frame 0 is a sentinel.

    An event needs `marks` unless the totals are up to date. It adds one for each frame at most.
    """

    def __init__(self, layouts: Layouts, guards: Buffer) -> None:
        self.layouts: Layouts = layouts
        self.guard_memory: Buffer = guards
        self.guards: p_u64 = cast(p_u64, guards.data)
        self.low: u64 = 0
        self.high: u64 = 0
        self.totals: Totals
        self.frame_memory: Buffer = Buffer()
        self.frames: pointer[Frame] = cast(pointer[Frame], self.frame_memory.data)
        self.frames.height = -1
        self.depth: u64 = 0
        self.capacity: u64 = 0
        self.activity_memory: Buffer = Buffer()
        self.activities: pointer[Activity] = NULL
        self.arrear_memory: Buffer = Buffer()
        self.arrears: pointer[Totals] = NULL
        self.functions: u64 = 0

    def resume(self, functions: u64) -> status:
        """Makes room for the functions translated since."""
        memory = self.activity_memory.reserve(functions * sizeof(Activity))
        self.activities, self.functions = cast(pointer[Activity], memory), functions
        self.arrears = cast(pointer[Totals], self.arrear_memory.reserve(functions * sizeof(Totals)))
        return 0

    def set_range(self, low: u64, high: u64) -> None:
        for index in range(1, self.depth + 1):
            self.frames[index].height += self.high - high
        self.low, self.high = low, high

    def copy_frames(self, parent: CallStack) -> None:
        self.resume(max(self.functions, parent.functions))
        while self.depth:
            self.pop(NULL)
        for index in range(1, parent.depth + 1):
            frame = parent.frames + index
            self.push(frame.height + parent.high - self.high, frame.site)
            self.activate(frame.function, NULL)

    def call(self, address: u64, site: u64, marks: pointer[Marks]) -> status:
        self.unwind(address, marks)
        self.push(address - self.high, site)
        self.publish()
        return 0

    def call_into(self, address: u64, site: u64, function: u64, marks: pointer[Marks]) -> status:
        """A call, and the entry that it leads straight to."""
        self.unwind(address, marks)
        self.push(address - self.high, site)
        self.activate(function, marks)
        self.publish()
        return 0

    def enter(self, address: u64, function: u64, marks: pointer[Marks]) -> status:
        height = address - self.high
        while self.frames[self.depth].height < height:
            self.pop(marks)
        index = self.depth
        if index and self.frames[index].height == height and not self.frames[index].function:
            self.activate(function, marks)
        else:
            # A jump. Its origin stays live, but a cycle of tail calls must not pile up frames.
            while index and self.frames[index].height == height:
                self.guards[FRAME_GUARD + index % FRAME_GUARDS] += GOLDEN
                if self.frames[index].function == function:
                    while self.depth > index:
                        self.pop(marks)
                    break
                index -= 1
            else:
                self.push(height, 0)
                self.activate(function, marks)
        self.publish()
        return 0

    def leave(self, address: u64, marks: pointer[Marks]) -> None:
        self.unwind(address, marks)
        self.publish()

    def unwind(self, address: u64, marks: pointer[Marks]) -> None:
        height = address - self.high
        while self.depth and self.frames[self.depth].height <= height:
            self.pop(marks)

    def push(self, height: u64, site: u64) -> status:
        if rarely(self.depth == self.capacity):
            memory = self.frame_memory.reserve((self.depth + 2) * sizeof(Frame))
            self.frames = cast(pointer[Frame], memory)
            self.capacity = self.frame_memory.size // sizeof(Frame) - 1
        self.depth += 1
        frame = self.frames + self.depth
        frame.height, frame.site, frame.function, frame.outermost = height, site, 0, self.depth
        return 0

    def activate(self, function: u64, marks: pointer[Marks]) -> None:
        """Only a function's outermost frame is timed, so that recursion counts once."""
        if not 0 < function < self.functions:
            return
        activity = self.activities + function
        if not activity.outermost:
            activity.outermost = self.depth
            accumulate(cython.address(activity.inclusive), cython.address(self.totals), -1)
            if marks != NULL:
                add_mark(marks, function, False)
        frame = self.frames + self.depth
        frame.function, frame.outermost = function, activity.outermost

    def pop(self, marks: pointer[Marks]) -> None:
        function = self.frames[self.depth].function
        activity = self.activities + function
        if activity.outermost == self.depth:
            activity.outermost = 0
            accumulate(cython.address(activity.inclusive), cython.address(self.totals), 1)
            if marks != NULL:
                add_mark(marks, function, True)
        self.guards[FRAME_GUARD + self.depth % FRAME_GUARDS] += GOLDEN
        self.depth -= 1

    def publish(self) -> None:
        """Ranges kept against TOP_GUARD hold again in any later frame of the same function."""
        frame = self.frames + self.depth
        self.guards[TOP_GUARD] = frame.height + self.high + frame.function * GOLDEN
        self.guards[CALL_GUARD] += GOLDEN

    def take_guards(self) -> None:
        """Called before each slice, as other threads have used the guards since."""
        self.publish()

    def path(self, calls: p_u32, limit: u64) -> u64:
        """Writes the innermost call sites, leaving out all between two frames of one function."""
        count: u64 = 0
        index = self.depth
        while index and count < limit:
            if rarely(self.frames[index].outermost != index):
                index = self.frames[index].outermost
                continue
            if self.frames[index].site:
                calls[count] = self.frames[index].site
                count += 1
            index -= 1
        return count

    def caller(self, sites: pointer[Site]) -> u64:
        """The innermost call from code that bears its own costs."""
        index = self.depth
        while index:
            site = self.frames[index].site
            if site and not sites[site].flags & CHARGE_CALLER:
                return site
            index -= 1
        return 0

    def claims(self, site: pointer[Site], address: u64) -> cython.bint:
        """Whether the access is to the innermost frame, be it a parameter or on another stack."""
        function = self.frames[self.depth].function
        if not function or site.function != function:
            return False
        if site.flags & STACK_POINTER:
            return True
        return site.flags & FRAME_POINTER != 0 and self.layouts.has_variable(
            function, self.cfa(self.depth), address
        )

    def owner(self, address: u64) -> u64:
        """The innermost frame whose CFA is above this address of the thread's stack, or 0."""
        height = address - self.high - 8
        low: u64 = 0
        count = self.depth + 1
        while count > 1:
            half = count // 2
            low += half if self.frames[low + half].height > height else 0
            count -= half
        return low

    def locate(
        self, index: u64, address: u64, running: cython.bint, found: pointer[Location]
    ) -> status:
        function = self.frames[index].function
        cfa = self.cfa(index)
        found.start = max(self.cfa(index + 1), self.low) if index < self.depth else address
        found.start, found.end = min(found.start, address), max(cfa, address + 1)
        self.layouts.locate(function, cfa, address, found)
        if running and index == self.depth and self.layouts.of(function).alignment == 1:
            found.guard = TOP_GUARD
        else:
            found.guard = FRAME_GUARD + index % FRAME_GUARDS
        return 0

    def cfa(self, index: u64) -> u64:
        return self.frames[index].height + self.high + 8

    def calls(self) -> tuple[int, ...]:
        sites = [self.frames[index].site for index in range(1, self.depth + 1)]
        return tuple([site for site in reversed(sites) if site])

    def inclusive(self) -> list[list[int]]:
        """Each function that cost anything, followed by its Totals."""
        rows: list[list[int]] = []
        for function in range(self.functions):
            cost = self.activities[function].inclusive
            accumulate(cython.address(cost), self.arrears + function, 1)
            if self.activities[function].outermost:
                accumulate(cython.address(cost), cython.address(self.totals), 1)
            if cost.loads or cost.stores:
                misses = [cost.l1_misses, cost.llc_misses, cost.tlb_misses]
                rows.append([function, cost.loads, cost.stores, *misses, cost.delay])
        return rows
