"""Measures locks and barriers in simulated time."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from whymiss.capture.hooks import is_threading_library
from whymiss.events.records import Sync
from whymiss.events.sites import Sites
from whymiss.pipeline.lane import Lane
from whymiss.pipeline.mappings import Mappings
from whymiss.pipeline.outcome import PhaseInfo, Waits
from whymiss.pipeline.outlined import OutlinedFunctions
from whymiss.pipeline.phases import Phases
from whymiss.pipeline.roster import Roster
from whymiss.symbols.libraries import is_runtime

POSIX_LOCKS = Sync.MUTEX, Sync.RWLOCK, Sync.SPINLOCK
OPENMP_LOCKS = Sync.OPENMP_LOCK, Sync.OPENMP_TEST
LOCKS = *POSIX_LOCKS, *OPENMP_LOCKS, Sync.CRITICAL
MEETINGS = Sync.BARRIER, Sync.REGION, Sync.JOIN, Sync.TASKWAIT

_is_runtime = cache(is_runtime)


class Call(NamedTuple):
    sync: Sync
    address: int
    mutex: int  # of a condition
    holder: Waits | None  # the call that had taken that mutex, whose hold goes on afterwards
    waits: Waits
    clock: int
    waited: int
    absences: int


class Hold(NamedTuple):
    waits: Waits
    since: int


@dataclass
class Lock:
    holds: dict[Lane[Any], list[Hold]] = field(default_factory=dict)  # readers are several
    queue: list[tuple[Lane[Any], Call]] = field(default_factory=list)


class WaitBook:
    def __init__(self, process: int, roster: Roster[Any], mappings: Mappings, sites: Sites) -> None:
        self._process = process
        self._roster = roster
        self._space = mappings.space
        self._sites, self._names = sites, mappings.names
        self._modules: dict[int, str] = {}  # by site
        self._waits: dict[tuple[int, Sync, int, int, int], Waits] = {}
        self._calls: defaultdict[Lane[Any], dict[int, Call]] = defaultdict(dict)  # by stack pointer
        self._locks: dict[int, Lock] = {}  # those that are held, by address
        self._phases = Phases(process, mappings.begin_phase)
        self._outlined = OutlinedFunctions(sites, mappings.code_at)
        self._regions = 0  # under way
        self._region_site = 0  # of the latest
        roster.on_leave = self._let_waiters_go

    def results(self) -> tuple[list[Waits], list[PhaseInfo]]:
        used = [waits for waits in self._waits.values() if waits.count]
        phases, first_sites = self._phases.results(self._roster.now), self._outlined.first_sites()
        placed: list[Waits | PhaseInfo] = [*used, *phases]
        for each in placed:
            each.site = first_sites.get(each.site, each.site)
        return used, phases

    def begin(
        self, lane: Lane[Any], stack_pointer: int, sync: Sync, address: int, second: int
    ) -> None:
        if sync == Sync.RELEASE:
            self._release(lane, address)
            return
        calls = lane.thread.calls()
        site = next((site for site in calls if not _is_runtime(self._module_of(site))), 0)
        open_calls = self._calls[lane]
        if calls and is_threading_library(self._module_of(calls[0])):
            # It is part of another call, unless a region's code has jumped to its last barrier.
            if sync != Sync.BARRIER or any(call.sync == sync for call in open_calls.values()):
                return
            site = self._region_site
        elif stack_pointer in open_calls:
            return
        if sync == Sync.REGION:
            site, address = self._outlined.stand_in(address, site), 0
        waits = self._waits_for(lane, sync, address, site)
        holder = self._release(lane, second) if sync == Sync.CONDITION else None
        open_calls[stack_pointer] = Call(
            sync, address, second, holder, waits, lane.thread.clock, lane.info.waited, lane.absences
        )
        if sync == Sync.REGION:
            self._regions += 1
            self._region_site = site
            if self._regions == 1:
                self._phases.begin(self._roster.now, site, after=False)

    def end(self, lane: Lane[Any], stack_pointer: int, result: int) -> None:
        call = self._calls[lane].pop(stack_pointer, None)
        if not call or _has_failed(call.sync, result):
            return
        if call.sync in MEETINGS and lane.thread.clock < self._roster.now:
            # It came last when it was recorded, but not on this machine.
            self._roster.leave(lane)
            self._roster.rejoin(lane)
        if call.sync in LOCKS:
            self._acquire(lane, call)
        elif call.sync == Sync.REGION:
            self._end_region(lane, call)
        else:
            self._count(lane, call)
            if call.sync == Sync.CONDITION:
                holder = call.holder or self._waits_for(lane, Sync.MUTEX, call.mutex, 0)
                self._hold(lane, call.mutex, holder)
            elif call.sync == Sync.BARRIER and call.clock >= self._phases.start:
                # It is the first thread to leave the barrier.
                self._phases.begin(self._roster.now, call.waits.site, after=True)

    def forget(self, lane: Lane[Any]) -> None:
        self._calls.pop(lane, None)

    def lose_sight(self, lane: Lane[Any]) -> None:
        """The thread is no longer measured, so the ends of its calls and holds will not be seen."""
        self._regions -= sum(
            call.sync == Sync.REGION for call in self._calls.pop(lane, {}).values()
        )
        for address, lock in list(self._locks.items()):
            while lane in lock.holds:
                self._release(lane, address)

    def label_phase(self, label: str) -> None:
        self._phases.label(self._roster.now, label)

    def _module_of(self, site: int) -> str:
        """A file of the program's may have a library linked into it."""
        if site not in self._modules:
            path = self._sites.addresses[site].path
            self._modules[site] = path if _is_runtime(path) else self._names.locate(site).module
        return self._modules[site]

    def _waits_for(self, lane: Lane[Any], sync: Sync, address: int, site: int) -> Waits:
        start, _, number = self._space.block_at(address) or (address, 0, 0)
        key = lane.info.thread, sync, number, address - start, site
        if key not in self._waits:
            kind = (Sync.MUTEX if sync in OPENMP_LOCKS else sync).name.lower()
            self._waits[key] = Waits(self._process, lane.info.thread, kind, *key[2:])
        return self._waits[key]

    def _count(self, lane: Lane[Any], call: Call) -> None:
        _add_wait(call.waits, lane.info.waited - call.waited, lane.absences > call.absences)

    def _acquire(self, lane: Lane[Any], call: Call) -> None:
        """A thread that let its turn pass may really have had the lock at another time."""
        lock = self._locks.get(call.address)
        others = [holder for holder in lock.holds if holder is not lane] if lock else []
        if lock and call.sync != Sync.RWLOCK and any(holder.is_racing for holder in others):
            lock.queue.append((lane, call))
            lane.is_held = True
            self._roster.leave(lane)
        else:
            self._count(lane, call)
            self._hold(lane, call.address, call.waits)

    def _hold(self, lane: Lane[Any], address: int, waits: Waits) -> None:
        holds = self._locks.setdefault(address, Lock()).holds
        holds.setdefault(lane, []).append(Hold(waits, lane.thread.clock))

    def _release(self, lane: Lane[Any], address: int) -> Waits | None:
        """Returns the call that took the lock, if that was seen."""
        lock = self._locks.get(address)
        if not lock or lane not in lock.holds:
            return None
        waits, since = lock.holds[lane].pop()
        waits.hold += lane.thread.clock - since
        waits.peak_hold = max(waits.peak_hold, lane.thread.clock - since)
        if not lock.holds[lane]:
            del lock.holds[lane]
            if lock.queue:
                self._admit(*lock.queue.pop(0))
        if not lock.holds:
            del self._locks[address]
        return waits

    def _admit(self, lane: Lane[Any], call: Call) -> None:
        lane.is_held = False
        self._roster.rejoin(lane)
        self._count(lane, call)
        self._hold(lane, call.address, call.waits)

    def _let_waiters_go(self, holder: Lane[Any]) -> None:
        """The holder might be waiting for one of them, who really had the lock first."""
        for lock in [lock for lock in self._locks.values() if holder in lock.holds]:
            while lock.queue:
                self._admit(*lock.queue.pop(0))

    def _end_region(self, master: Lane[Any], call: Call) -> None:
        """Its last barrier is inside the runtime. A thread has waited there since it idled."""
        now = master.thread.clock
        for lane in self._roster.lanes.values():
            if lane is master or lane.thread.clock > call.clock:
                is_idle = lane.has_been_idle and lane.idle_since > call.clock
                wait = now - lane.idle_since if is_idle else 0
                _add_wait(self._waits_for(lane, Sync.REGION, 0, call.waits.site), wait, is_idle)
        self._regions -= 1
        if not self._regions:
            self._phases.begin(self._roster.now, call.waits.site, after=True)


def _has_failed(sync: Sync, result: int) -> bool:
    return not result if sync == Sync.OPENMP_TEST else sync in POSIX_LOCKS and bool(result)


def _add_wait(waits: Waits, wait: int, is_contended: bool) -> None:
    waits.count += 1
    waits.contended += is_contended
    waits.wait += wait
    waits.peak_wait = max(waits.peak_wait, wait)
