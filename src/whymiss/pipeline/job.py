"""What the processes of one command share on one model: its simulator, CPUs and numbering."""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from whymiss.events.journal import Birth, Ending
from whymiss.events.sites import Sites
from whymiss.pipeline.binding import Binding
from whymiss.pipeline.mappings import Mappings
from whymiss.pipeline.model import Model
from whymiss.pipeline.outcome import Outcome, PhaseInfo, ProcessInfo, ThreadInfo, Waits
from whymiss.simulate import AddressSpace, Thread
from whymiss.symbols.naming import Naming

if TYPE_CHECKING:  # it imports this module
    from whymiss.pipeline.feed import Feed

Progress = Callable[[int], None]  # is given the running count of accesses some times a second


@dataclass
class Wishes:
    """What a process last asked for, which outlasts exec: so taskset and numactl work."""

    affinity: int = 0
    policy: tuple[int, int] | None = None  # mode and nodes


class Job:
    def __init__(self, model: Model, sites: Sites, names: Naming, threads: int | None) -> None:
        """`threads` is how many CPUs the program is shown, if not all."""
        self.binding = Binding(model.machine, model.bind, threads)
        self.simulator = model.build(model, sites, names)
        if model.dram:
            self.simulator.model_dram()
        self.sites = sites
        self.names = names
        self.processes: list[ProcessInfo] = []
        self.threads: list[ThreadInfo] = []
        self.phases: list[PhaseInfo] = []
        self.waits: list[Waits] = []
        self.stalls = 0
        self.feeds: set[Feed[Any]] = set()  # of the processes that have not ended
        self.running: set[Thread] = set()
        self.on_thread_end: Callable[[Thread], None] = lambda thread: None
        self.is_paused = False
        self._pauses: list[float] = []  # when each began and ended
        self._left_out = 0  # by threads that have ended
        self._notes = model.notes
        self._started = time.monotonic()
        self._numbers = itertools.count()
        self._wishes: dict[int | None, Wishes] = {None: Wishes()}  # by number
        self._latest: dict[int, int] = {}  # each process id's current number
        self.steerings = [make(self) for make in model.steerings]

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def left_out(self) -> int:
        """The accesses that were made during pauses."""
        return self._left_out + sum(thread.left_out for thread in self.running)

    def set_paused(self, paused: bool) -> None:
        """In a pause, calls, allocations and mappings are followed, but no access is simulated."""
        if paused != self.is_paused:
            self.is_paused = paused
            self._pauses.append(self.seconds)
            for thread in self.running:
                (thread.pause if paused else thread.resume)()

    def next_number(self) -> int:
        return next(self._numbers)

    def load(self, birth: Birth) -> Mappings:
        """The address space of a program that was executed."""
        space, memory = self.simulator.add_space(), self.simulator.memory
        memory.add_space(space, birth.process)
        mappings = Mappings(space, memory, self.names)
        mappings.load(birth.mappings, birth.load_order)
        return mappings

    def register(self, birth: Birth) -> Wishes:
        """After an exec, the parent is the program that the same process ran before."""
        parent = self._latest.get(birth.pid, self._latest.get(birth.parent_pid))
        self._latest[birth.pid] = birth.process
        self.processes.append(ProcessInfo(birth.process, birth.pid, parent, birth.executable))
        return self._wishes.setdefault(birth.process, replace(self._wishes[parent]))

    def start_thread(
        self, space: AddressSpace, process: int, number: int, affinity: int
    ) -> tuple[Thread, ThreadInfo]:
        cpu = self.binding.take(affinity)
        info = ThreadInfo(process, number, cpu, self.simulator.machine.node_of(cpu), start=0)
        self.running.add(thread := self.simulator.add_thread(space, process, number, cpu))
        if self.is_paused:
            thread.pause()
        return thread, info

    def rebind(self, thread: Thread, info: ThreadInfo, affinity: int) -> None:
        self.binding.release(info.cpu)
        self.move(thread, info, self.binding.take(affinity))

    def move(self, thread: Thread, info: ThreadInfo, cpu: int) -> None:
        info.cpu, info.node = cpu, self.simulator.machine.node_of(cpu)
        self.simulator.move_thread(thread, cpu)

    def end_thread(self, thread: Thread, info: ThreadInfo) -> None:
        info.end = thread.clock
        self.threads.append(info)
        self.binding.release(info.cpu)
        self.running.remove(thread)
        self._left_out += thread.left_out
        self.on_thread_end(thread)
        thread.finish()

    def outcome(self, command: list[str], ending: Ending) -> Outcome:
        return Outcome(
            command,
            self.simulator.machine,
            self.sites,
            self.names,
            self.simulator.results(),
            ending.exit_status,
            partial=ending.partial,
            processes=sorted(self.processes, key=lambda process: process.number),
            unfollowed=ending.unfollowed,
            notes=[*self._notes, *self._pause_notes(), *ending.notes],
            seconds=self.seconds,
            threads=sorted(self.threads, key=lambda info: (info.process, info.thread)),
            phases=self.phases,
            waits=self.waits,
        )

    def _pause_notes(self) -> list[str]:
        if not self.left_out:
            return []
        starts, ends = self._pauses[::2], [*self._pauses[1::2], self.seconds]
        length = sum(end - start for start, end in zip(starts, ends, strict=False))
        times = "once" if len(starts) == 1 else f"{len(starts):,} times"
        return [
            f"Measuring was paused {times}, for {length:,.1f} s, starting {starts[0]:,.1f} s in: "
            f"{self.left_out:,} of {self.simulator.accesses:,} accesses are left out, "
            "with the misses and first touches that they made."
        ]
