"""Writes a trace's accesses in Dinero's formats, for other simulators."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from whymiss.events.objects import FrameLayout
from whymiss.events.sites import Sites
from whymiss.machine import Cache, Machine, Memory
from whymiss.pipeline.job import Progress
from whymiss.pipeline.model import Model
from whymiss.pipeline.outcome import Outcome
from whymiss.pipeline.replay import replay_trace
from whymiss.simulate import AddressSpace, Simulator, Thread
from whymiss.simulate.din import DinWriter
from whymiss.symbols.naming import Naming

# All that matters is the line size, by which string instructions are cut into accesses.
_LINE = Cache(size=64, ways=1, line=64, latency=1, store_latency=1)
_MACHINE = Machine("export", 1, 1, 1, (_LINE,), (), Memory(1, 1, 1e9, 1e9))


class Selection(NamedTuple):
    """None stands for all."""

    process: int | None = None
    thread: int | None = None

    def has(self, process: int, thread: int) -> bool:
        return self.process in (None, process) and self.thread in (None, thread)


class DinSimulator(Simulator):
    """All threads run on one core, as with several, coherence would cut accesses into lines."""

    def __init__(
        self,
        machine: Machine,
        sites: Sites,
        write: Callable[[bytes], object],
        is_extended: bool,
        selection: Selection,
    ) -> None:
        super().__init__(machine, sites, lambda function: FrameLayout([]))
        self._selection = selection
        has_one_space = selection.process is not None
        self._writer = DinWriter(
            machine, self._dram, self._clock, write, is_extended, has_one_space
        )

    def _core(self, cpu: int) -> DinWriter:
        return self._writer

    def add_thread(self, space: AddressSpace, process: int, thread: int, cpu: int) -> Thread:
        added = super().add_thread(space, process, thread, cpu)
        if not self._selection.has(process, thread):
            added.only_count()
        return added

    def finish(self) -> int:
        """Says how many lines there were in all."""
        self._writer.flush()
        return self._writer.lines


def export_din(
    trace: Path,
    write: Callable[[bytes], object],
    is_extended: bool,
    selection: Selection,
    progress: Progress | None = None,
) -> tuple[Outcome, int]:
    """Also returns how many accesses were written."""
    built: list[DinSimulator] = []

    def build(model: Model, sites: Sites, names: Naming) -> DinSimulator:
        built.append(DinSimulator(model.machine, sites, write, is_extended, selection))
        return built[-1]

    [outcome] = replay_trace(trace, [Model(_MACHINE, build=build)], progress)
    return outcome, built[-1].finish()
