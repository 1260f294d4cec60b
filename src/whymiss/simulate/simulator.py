"""Builds a machine's caches as threads come to need them."""

import copy
import itertools
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from whymiss.events.objects import FrameLayout, Origin
from whymiss.events.sites import Sites
from whymiss.machine import Machine
from whymiss.simulate.archive import Packed, gather_packed, pack
from whymiss.simulate.back import relay_for_misses
from whymiss.simulate.bus.arbiter import Arbiter, Listener
from whymiss.simulate.bus.interface import BusInterface
from whymiss.simulate.bus.source import Source
from whymiss.simulate.bus.usage import Usage
from whymiss.simulate.caches import Cache, GeneralCore, Tlb
from whymiss.simulate.coherence import Distances
from whymiss.simulate.containers import Buffer
from whymiss.simulate.core import Core
from whymiss.simulate.dram import Dram
from whymiss.simulate.express import ExpressCore, suits_express
from whymiss.simulate.frames import Frames
from whymiss.simulate.layouts import Layouts
from whymiss.simulate.numa import Memory
from whymiss.simulate.objects import Objects
from whymiss.simulate.page_stage import PageStage
from whymiss.simulate.patterns import Patterns
from whymiss.simulate.results import (
    PREFETCH_COSTS,
    Columns,
    Results,
    cost_names,
    gather_inclusive,
    gather_sharing,
    resolve_frames,
    split_misses,
)
from whymiss.simulate.sampler import Reservoir
from whymiss.simulate.shadow import thinning
from whymiss.simulate.sharing import Sharing
from whymiss.simulate.space import AddressSpace
from whymiss.simulate.stage import Stage
from whymiss.simulate.switchboard import Switchboard
from whymiss.simulate.thread import Thread
from whymiss.simulate.timeline import Timeline

Level = TypeVar("Level")
Maker = Callable[[int, Machine, Level | None, int], Level]  # level, machine, below, column
Palettes = Callable[[int, int], Collection[int] | None]  # a process's and thread's colours, or all


class Simulator:
    """`frame_layout` gives a function's variables. It is asked once, and only for busy frames."""

    def __init__(
        self,
        machine: Machine,
        sites: Sites,
        frame_layout: Callable[[int], FrameLayout],
        section_size: int = 64,
    ) -> None:
        self.machine = machine
        self.memory = Memory(machine, section_size)
        self._columns = cost_names(machine)
        self._frames = Frames(machine, self.memory)
        self._dram = Dram(machine, self.memory, self._frames)
        self._distances = Distances(machine, self._columns.index("l1_misses"))
        self._clock = Buffer()  # one word, from which all ways take their stamps
        self.relay = relay_for_misses()
        self._is_express = suits_express(machine)
        self._caches: dict[tuple[int, int], Cache] = {}  # by level and group of cores
        self._stages: dict[tuple[int, int], Stage] = {}  # their express counterparts
        self._cores: dict[int, Core] = {}
        self._space_numbers = itertools.count()
        self._board: Switchboard | None = None
        self._effects: Buffer | None = None
        self._has_caches = True
        self._palettes: Palettes = lambda process, thread: None
        self._open_books(sites, frame_layout)

    def _open_books(self, sites: Sites, frame_layout: Callable[[int], FrameLayout]) -> None:
        """All that belongs to the program, and not to the machine."""
        self.reservoir, self.timeline = Reservoir(), Timeline(self.machine)
        self._sites = sites
        self._archive: Reservoir | None = None  # of the samples that have been taken
        self._patterns = Patterns(self.memory)
        self._objects = Objects()
        self._layouts = Layouts(self._objects, frame_layout)
        self._sharing = Sharing(max(cache.line for cache in self.machine.caches))
        self._running: set[Thread] = set()
        self._finished: list[Packed] = []
        self._finished_accesses = self._finished_clock = 0

    def beside(self, sites: Sites, frame_layout: Callable[[int], FrameLayout]) -> "Simulator":
        """One for another program, with the same cores, caches and memory."""
        other = copy.copy(self)
        other._open_books(sites, frame_layout)
        return other

    def connect(self, board: Switchboard, has_caches: bool) -> None:
        """Before any thread is added. Without caches, accesses are only named and counted."""
        self._board, self._has_caches = board, has_caches
        self._layouts.is_urgent = board.is_urgent
        if board.wants_effects:  # of which express caches keep no account
            self._effects, self._is_express = board.effect_memory, False

    def model_dram(self, listener: Listener | None = None) -> Arbiter:
        """Before any thread is added."""
        bus = BusInterface(self.machine, self.memory, self._frames, listener)
        self._dram.attach(bus)
        return bus.arbiter

    def colour_pages(self, masks: Sequence[int], palettes: Palettes, offset: int = 0) -> None:
        """Before any thread is added. Masks and offset are as in an AddressMap."""
        self._dram.colour(self.machine, masks, offset)
        self._palettes = palettes

    @property
    def origins(self) -> list[Origin]:
        return self._objects.origins

    @property
    def accesses(self) -> int:
        return self._finished_accesses + sum(thread.accesses for thread in self._running)

    def add_space(self) -> AddressSpace:
        return AddressSpace(self._objects, self._space_numbers, self._frames.region_memory)

    def add_thread(self, space: AddressSpace, process: int, thread: int, cpu: int) -> Thread:
        added = Thread(
            process,
            thread,
            space,
            self._core(cpu),
            self._sites,
            self._layouts,
            len(self._columns),
            self._sharing,
            self._distances,
            self._retire,
        )
        added.patterns = self._patterns
        if self._board:
            added.connect(self._board, self._has_caches)
        if self._dram.bus:
            added.join_bus(self._dram.bus, Source(self.machine, space, process, thread))
        if (colours := self._palettes(process, thread)) is not None:
            self._frames.colouring.restrict(space, thread, colours)
        self._keep_history(added, cpu)
        self._running.add(added)
        return added

    def move_thread(self, thread: Thread, cpu: int) -> None:
        thread.move_to(self._core(cpu))
        self._keep_history(thread, cpu)

    def _keep_history(self, thread: Thread, cpu: int) -> None:
        # An observer has no levels.
        if self._has_caches and isinstance(self._core(cpu), ExpressCore | GeneralCore):
            thread.keep_history(self.reservoir, self.timeline, cpu)

    def take_samples(self, odds: int) -> Columns:
        """Those since the last call, for an onlooker. The next are drawn at about these odds."""
        self._archive = self._archive or Reservoir()
        return self.reservoir.hand_over(self._archive, odds)

    def _retire(self, thread: Thread) -> None:
        self._running.remove(thread)
        self._finished.append(pack(thread.tally()))
        self._finished_accesses += thread.accesses
        self._finished_clock = max(self._finished_clock, thread.clock)

    def _dram_usage(self) -> Usage | None:
        if not self._dram.bus:
            return None
        clock = max([self._finished_clock, *(thread.clock for thread in self._running)])
        until = clock * self.machine.dram_or_default.hertz / self.machine.hertz
        return self._dram.bus.arbiter.usage(int(until))

    def last_cache_flows(self) -> list[tuple[float, float]]:
        """For each instance: what it has taken in and what it has passed up, in its own sizes."""
        made, specs = self._stages if self._is_express else self._caches, self.machine.caches
        last, passed = specs[-1], Counter[int]()
        for (level, group), cache in made.items():
            if level == len(specs) - 1:
                passed[group * specs[-2].shared_by // last.shared_by] += cache.bytes_in
        return [
            (cache.bytes_in / last.size, passed[group] / last.size)
            for (level, group), cache in made.items()
            if level == len(specs)
        ]

    def resolve(self, rows: Columns) -> Columns:
        """Makes the rows of results from those that were gathered. Any further column is summed."""
        return resolve_frames(rows, self.origins, self._layouts.variable)

    def _all_threads(self) -> list[Packed]:
        running = sorted(self._running, key=lambda thread: (thread.process, thread.number))
        return sorted([*self._finished, *(pack(thread.tally()) for thread in running)])

    def results(self) -> Results:
        threads = self._all_threads()
        rows = gather_packed(threads, self.machine, self.resolve)
        for level, spec in enumerate(self.machine.caches, 1):
            split_misses(rows, level, watches_all=thinning(spec.sets * spec.ways) == 1)
        if self._archive:
            self.take_samples(0)
        usage = np.frombuffer(self._objects.usage.read(16 * len(self.origins)), np.int64)
        return Results(
            origins=list(self.origins),
            peak_bytes=usage[0::2].copy(),
            blocks=usage[1::2].copy(),
            starts=np.frombuffer(self._objects.starts.read(8 * len(self.origins)), np.int64),
            rows=rows,
            levels=self.levels(rows),
            inclusive=gather_inclusive([each.tally for each in threads], self.machine),
            sharing=gather_sharing(self._sharing.read()),
            placement=self.memory.results(),
            patterns=self._patterns.read(len(self._sites.addresses)),
            samples=(self._archive or self.reservoir).read(),
            timeline=self.timeline.read(),
            dram=self._dram_usage(),
        )

    def levels(self, rows: Columns) -> list[dict[str, int]]:
        """`rows` are those of all the programs that use the caches."""
        return [self._level(level, rows) for level in range(1, len(self.machine.caches) + 1)]

    def _level(self, level: int, rows: Columns) -> dict[str, int]:
        made = self._stages if self._is_express else self._caches
        caches = [cache for key, cache in made.items() if key[0] == level]
        cores = self._cores.values()
        kinds = "misses", "cold", "coherence", "capacity", "conflict"
        misses = {kind: int(rows[f"l{level}_{kind}"].sum()) for kind in kinds}
        prefetched, useful = (int(rows[f"l{level}_{kind}"].sum()) for kind in PREFETCH_COSTS)
        if level == 1:
            loads = int(rows["loads"].sum())
            stores = int(rows["stores"].sum()) - sum(core.streamed for core in cores)
            missed = sum(core.missed for core in cores)
        else:
            loads = sum(cache.loads for cache in caches)
            stores = sum(cache.stores for cache in caches)
            missed = misses["misses"]
        return {
            "level": level,
            "loads": loads,
            "stores": stores,
            "hits": loads + stores - missed,
            **misses,
            "prefetched": prefetched,
            "useful": useful,
            "useless": prefetched - useful,
            "bytes_in": sum(cache.bytes_in for cache in caches),
            "bytes_out": sum(cache.bytes_out for cache in caches),
        }

    def _core(self, cpu: int) -> Core:
        """CPUs beyond the machine's wrap around."""
        number = self.machine.core_of(cpu % self.machine.cpus)
        if number not in self._cores:
            machine, clock = self.machine, self._clock
            core: Core
            if self._is_express:
                stage = self._cache(1, number, self._stages, partial(Stage, dram=self._dram))
                core = ExpressCore(
                    machine, number, stage, self._tlb(1, PageStage), self.relay, clock
                )
            else:
                make = partial(Cache, dram=self._dram, clock=clock, effects=self._effects)
                cache = self._cache(1, number, self._caches, make)
                tlb = self._tlb(1, partial(Tlb, clock=clock)) if machine.tlbs else None
                core = GeneralCore(machine, number, cache, tlb, clock)
            self._cores[number] = core
        return self._cores[number]

    def _cache(
        self, level: int, core: int, made: dict[tuple[int, int], Level], make: Maker[Level]
    ) -> Level:
        """The level's instance that serves the core, with those below it."""
        key = level, core // self.machine.caches[level - 1].shared_by
        if key not in made:
            is_last = level == len(self.machine.caches)
            below = None if is_last else self._cache(level + 1, core, made, make)
            made[key] = make(level, self.machine, below, self._columns.index(f"l{level}_misses"))
        return made[key]

    def _tlb(self, level: int, make: Maker[Level]) -> Level:
        below = None if level == len(self.machine.tlbs) else self._tlb(level + 1, make)
        return make(level, self.machine, below, self._columns.index(f"tlb{level}_misses"))
