"""A simulator that carries out plans, each block's when it is first accessed."""

import functools
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from whymiss.advise.changes import Verb
from whymiss.errors import WhymissError
from whymiss.events.objects import Origin
from whymiss.events.sites import Sites
from whymiss.pipeline.model import Model
from whymiss.simulate import AddressSpace, Results, Simulator, Thread
from whymiss.simulate.remap import Remap, Shuffle
from whymiss.symbols.naming import Naming
from whymiss.whatif.homes import Homes, rulings
from whymiss.whatif.layout import Dimensions
from whymiss.whatif.plans import Plan, Plans
from whymiss.whatif.rooms import FIRST_ROOM, PAGE, Rooms, pages_of, whole_pages

MOST_SIZES = 4096  # of blocks, whose dimensions are kept at hand

Owner = tuple[Plan, int]  # a variable in a process


@dataclass
class Experiment:
    """The changes to one model, and what a pass with them found."""

    plans: Plans
    rooms: Rooms = field(default_factory=Rooms)
    learnt: dict[Owner, Homes] = field(default_factory=dict)
    pages: defaultdict[Owner, set[range]] = field(default_factory=lambda: defaultdict(set))
    most_rows: dict[Plan, int] = field(default_factory=dict)  # in a block; only if one was accessed

    def build(self, model: Model, sites: Sites, names: Naming) -> Simulator:
        return Planner(model, sites, names, self)

    def objects(self, origins: list[Origin], plan: Plan) -> list[int]:
        return [number for number, origin in enumerate(origins) if self.plans.get(origin) is plan]


class Settlement(NamedTuple):
    shuffle: Shuffle | None  # None if every byte stays where it is
    rooms: list[int]
    rows: int
    padded_row: int


class Planner(Simulator):
    def __init__(self, model: Model, sites: Sites, names: Naming, experiment: Experiment) -> None:
        super().__init__(model.machine, sites, names.frame_layout, model.section_size)
        self._names, self._experiment = names, experiment
        self._shuffles = {
            plan: plan.layout.shuffle(self._copies(plan))
            for plan in set(experiment.plans.values())
            if plan.moves or plan.layout.transposes
        }
        self._dimensions = functools.lru_cache(MOST_SIZES)(self._measure)
        # The pages that have been mapped and placed. Small blocks share theirs.
        self._prepared: defaultdict[AddressSpace, set[tuple[Plan, range]]] = defaultdict(set)
        self._pools: set[range] = set()

    def add_thread(self, space: AddressSpace, process: int, thread: int, cpu: int) -> Thread:
        space.remap = space.remap or Remap(space, self)
        return super().add_thread(space, process, thread, cpu)

    def concerns(self, object: int) -> bool:
        return self.origins[object] in self._experiment.plans

    def settle(self, space: AddressSpace, object: int, start: int, size: int) -> Settlement:
        experiment = self._experiment
        plan = experiment.plans[self.origins[object]]
        rows, padded_row, sizes = self._dimensions(plan, size)
        rooms = []
        for copy in range(self._copies(plan)):
            for part, part_size in enumerate(sizes):
                if plan.moves:
                    room = experiment.rooms.room(plan, start, part_size, part, copy)
                    pages = pages_of(room, part_size)
                else:
                    room, pages = start, whole_pages(start, size)
                rooms.append(room)
                if (plan, pages) not in self._prepared[space]:
                    self._prepared[space].add((plan, pages))
                    self.relay.catch_up()  # misses under way may be reading the page table
                    if plan.moves:
                        self._map(space, pages, whole_pages(start, size), part_size < PAGE)
                    self._place(space, plan, pages, copy)
        return Settlement(self._shuffles.get(plan), rooms, rows, padded_row)

    def forget(self, space: AddressSpace) -> None:
        """Some of the blocks were unmapped. Pools stay, as others may still be in them."""
        self._prepared[space] = {
            (plan, pages) for plan, pages in self._prepared[space] if pages in self._pools
        }

    def not_read_only(self, object: int, site: int) -> WhymissError:
        plan, place = self._experiment.plans[self.origins[object]], self._names.locate(site)
        line = f" ({place.file}:{place.line})" if place.file else ""
        return plan.changes[Verb.REPLICATE].refusal(
            f"{place.function}{line} goes on writing {plan.name} while several nodes use it; "
            "try first-touch or interleave."
        )

    def results(self) -> Results:
        """The sharing table gets the true starts of moved blocks: see Diverter.block_start."""
        results = super().results()
        sharing = results.sharing
        addresses, starts = (
            sharing["block_start"] + sharing["offset"],
            sharing["block_start"].copy(),
        )
        moved = addresses >= FIRST_ROOM
        starts[moved] = self._experiment.rooms.starts(addresses[moved].tolist())
        return replace(results, sharing=sharing | {"block_start": starts})

    def _copies(self, plan: Plan) -> int:
        return self.machine.nodes if Verb.REPLICATE in plan.changes else 1

    def _measure(self, plan: Plan, size: int) -> Dimensions:
        dimensions, most_rows = plan.layout.dimensions(size), self._experiment.most_rows
        most_rows[plan] = max(dimensions.rows, most_rows.get(plan, 0))
        return dimensions

    def _map(self, space: AddressSpace, pages: range, recorded: range, is_pool: bool) -> None:
        self.memory.imitate(space, pages, recorded)
        if is_pool:  # it would always be large enough for a huge page
            is_huge = self.memory.has_huge_page(space, recorded.start)
            self.memory.advise_huge(space, pages.start, len(pages), is_huge)
            self._pools.add(pages)

    def _place(self, space: AddressSpace, plan: Plan, pages: range, copy: int) -> None:
        if plan.wants_huge_pages:
            self.memory.make_huge(space, pages.start, len(pages))
        if (change := plan.placement) and self.machine.nodes > 1:
            owner = plan, self.memory.process_of(space)
            self._experiment.pages[owner].add(pages)
            learnt = self._experiment.learnt.get(owner)
            self.memory.overrule(space, rulings(change, pages, self.machine.nodes, learnt, copy))
