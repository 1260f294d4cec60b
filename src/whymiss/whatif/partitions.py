"""Divides the DRAM's banks or the last cache by page colour."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

from whymiss.advise.changes import BANKS, Change
from whymiss.events.sites import Sites
from whymiss.machine import Machine
from whymiss.machine.colours import bank_colours, cache_colours
from whymiss.machine.units import format_size
from whymiss.pipeline.model import Model
from whymiss.simulate import Simulator
from whymiss.symbols.naming import Naming

Choice = Callable[[int, int], Sequence[int] | None]  # a process's and thread's colours


class Partition:
    def __init__(self, change: Change, machine: Machine) -> None:
        self.change, self.machine = change, machine
        last, dram = machine.caches[-1], machine.dram_or_default
        if change.subject == BANKS:
            self._masks, whole = bank_colours(machine), dram.channels * dram.ranks * dram.banks
            lack, self._offset = "no bank function", dram.map.offset
        else:
            self._masks, whole = cache_colours(machine), last.size
            lack, self._offset = "no bit of the last cache's set index", 0
            if last.shared_by == 1 and machine.cores > 1:
                raise change.refusal(
                    f"each core of {machine.name} has a last cache of its own; name a machine "
                    "that shares it with --machine."
                )
        if not self._masks:
            raise change.refusal(
                f"{lack} of {machine.name} lies wholly above the offset in a page of "
                f"{format_size(machine.page_size)}, so pages have no colours; name another with "
                "--machine."
            )
        self.colours = 1 << len(self._masks)
        self._colour_size = whole // self.colours

    def extent(self, colours: int) -> dict[str, int]:
        """What that many colours come to: banks of a node, or bytes of one last cache."""
        unit = "banks" if self.change.subject == BANKS else "cache_bytes"
        return {"colours": colours, unit: colours * self._colour_size}

    def divide(self, parties: int, noun: str) -> list[range]:
        """Each party's colours. `noun` says what the parties are."""
        change, shares = self.change, self.change.options["shares"] or [1] * parties
        if parties < 2:
            raise change.refusal(
                f"there are no two {noun} to divide between; replay several traces with "
                "--together, or one that has several threads."
            )
        if len(shares) != parties:
            raise change.refusal(f"there are {parties} {noun}; give a share for each.")
        if parties > self.colours:
            raise change.refusal(
                f"{self.machine.name} has {self.colours} colours for {parties} {noun}; "
                "name another with --machine."
            )
        ends = itertools.accumulate(apportion(self.colours, shares), initial=0)
        return list(itertools.starmap(range, itertools.pairwise(ends)))

    def colouring(self, model: Model, choose: Choice) -> Model:
        def build(given: Model, sites: Sites, names: Naming) -> Simulator:
            simulator = model.build(given, sites, names)
            simulator.colour_pages(self._masks, choose, self._offset)
            return simulator

        return replace(model, build=build)

    def confining(self, model: Model, colours: int) -> Model:
        return self.colouring(model, lambda process, thread: range(colours))


def apportion(total: int, shares: Sequence[int]) -> list[int]:
    """Everyone gets one, and each further one goes to whoever is furthest below their share."""
    counts, whole = [1] * len(shares), sum(shares)
    for _ in range(total - len(shares)):
        neediest = max(range(len(shares)), key=lambda n: shares[n] * total - counts[n] * whole)
        counts[neediest] += 1
    return counts
