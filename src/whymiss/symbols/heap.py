"""Names heap objects from their allocations and from what the stopped program shows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Protocol

from whymiss.events.objects import Extent, Origin, Storage
from whymiss.events.sites import Sites
from whymiss.symbols.allocations import Allocation, find_allocation
from whymiss.symbols.module import DAMAGE, Module, Modules

if TYPE_CHECKING:
    from whymiss.symbols.owners import Ownership
    from whymiss.symbols.pointers import Reference
    from whymiss.symbols.process import StoppedThread
    from whymiss.symbols.snapshot import Snapshot

# Pointers read, at a few microseconds each. They are counted, not timed, so that names repeat.
WALK_BUDGET = 50_000
RUN_BUDGET = 200_000
STATICS_PER_POINTER = 4  # a glance at a static's value counts too, though for less
# A long walk sits out the next pauses, or else the budget would be gone before main has begun.
LONG_WALK = 8192
POINTERS_PER_REST = 512


class Space(Protocol):
    def block_at(self, address: int, /) -> tuple[int, int, int] | None: ...
    def live_objects(self) -> Iterable[int]: ...


class Heap:
    def __init__(self, sites: Sites, modules: Modules) -> None:
        self._sites = sites
        self._modules = modules
        self._allocations: dict[tuple[int, ...], Allocation | None] = {}
        self._ownerships: dict[Origin, Ownership] = {}
        self.discovered: dict[Origin, tuple[Module, Reference]] = {}
        self._budget = RUN_BUDGET
        self._rests = 0  # pauses to sit out
        self.was_denied = False  # the program's memory could not be read

    def allocation(self, origin: Origin) -> Allocation | None:
        if origin.calls not in self._allocations:
            places = (self._sites.addresses[site] for site in origin.calls)
            calls = ((module, at) for path, at in places if (module := self._modules[path]))
            self._allocations[origin.calls] = find_allocation(calls)
        return self._allocations[origin.calls]

    def owner(self, origin: Origin) -> Reference | None:
        if origin in self._ownerships:
            return self._ownerships[origin].best
        allocation = self.allocation(origin)
        return allocation.assigned if allocation else None

    def observe(
        self,
        pid: int,
        modules: Sequence[tuple[Module, int]],
        snapshot: Snapshot,
        space: Space,
        origins: Sequence[Origin],
    ) -> None:
        self._rests -= 1
        if self._rests >= 0 or self._budget <= 0 or not any(m.debug_info for m, _ in modules):
            return
        from whymiss.symbols.pointers import Block, PointerWalk

        live = set(space.live_objects())
        sought = self._unsettled(live, origins)
        if not sought:
            return

        def block_at(address: int) -> Block | None:
            block = space.block_at(address)
            return Block(*block) if block and block[2] in live else None

        with self._denial(), _reading(pid, modules, [snapshot]) as [thread]:
            walk = PointerWalk(thread.word, block_at, WALK_BUDGET, detours=1)
            for object, reference in walk.references(thread.roots):
                if object in sought:
                    sought[object].consider(reference, thread.functions)
            spent = WALK_BUDGET - walk.budget + len(thread.roots)
            spent += thread.statics_inspected // STATICS_PER_POINTER
            self._budget -= spent
            self._rests = (spent - LONG_WALK) // POINTERS_PER_REST
        for ownership in sought.values():
            ownership.searches += 1

    def discover(
        self,
        pid: int,
        modules: Sequence[tuple[Module, int]],
        snapshots: Sequence[Snapshot],
        anonymous: Iterable[range],
    ) -> list[Extent]:
        """The blocks that variables lead to. Those that go by one name are one object."""
        from whymiss.symbols.discovery import Finder

        found = []
        with self._denial(), _reading(pid, modules, snapshots) as threads:
            roots = {root.variable: root for each in threads for root in each.roots}
            homes = {variable: home for each in threads for variable, home in each.modules.items()}
            running = {function for each in threads for function in each.functions}
            finder = Finder(threads[0].word, anonymous)
            for start, size, reference in finder.blocks(list(roots.values()), running):
                root = reference.root
                origin = Origin(Storage.HEAP, homes[root].path, reference.name, root.declared[1])
                self.discovered.setdefault(origin, (homes[root], reference))
                found.append(Extent(start, size, origin))
        return found

    def frame_of_main(
        self, pid: int, modules: Sequence[tuple[Module, int]], snapshot: Snapshot
    ) -> tuple[Module, int, int] | None:
        with self._denial(), _reading(pid, modules, [snapshot]) as [thread]:
            return thread.main
        return None

    @contextmanager
    def _denial(self) -> Iterator[None]:
        try:
            yield
        except PermissionError:
            self.was_denied = True
        except (OSError, *DAMAGE):  # the process has gone, or a type is damaged
            pass

    def _unsettled(self, live: set[int], origins: Sequence[Origin]) -> dict[int, Ownership]:
        from whymiss.symbols.owners import Ownership

        unsettled = {}
        for object in live:
            origin = origins[object]
            ownership = self._ownerships.get(origin)
            # One with a path is named after its file.
            if not ownership and not origin.path and (allocation := self.allocation(origin)):
                ownership = self._ownerships[origin] = Ownership(allocation.assigned)
            if ownership and not ownership.is_settled:
                unsettled[object] = ownership
        return unsettled


@contextmanager
def _reading(
    pid: int, modules: Sequence[tuple[Module, int]], snapshots: Sequence[Snapshot]
) -> Iterator[list[StoppedThread]]:
    from whymiss.symbols.process import Memory, StoppedThread

    with Memory(pid) as memory:
        yield [StoppedThread(memory, modules, snapshot) for snapshot in snapshots]
