"""What the processes of one command share: the simulator, its CPUs and their numbering."""

import itertools
from dataclasses import dataclass, replace

from whymiss.capture.process import Process
from whymiss.events.sites import Sites
from whymiss.pipeline.binding import Binding
from whymiss.pipeline.outcome import PhaseInfo, ProcessInfo, ThreadInfo, Waits
from whymiss.simulate import AddressSpace, Simulator, Thread


@dataclass
class Wishes:
    """What a process last asked for, which outlasts exec: so taskset and numactl work."""

    affinity: int = 0
    policy: tuple[int, int] | None = None  # mode and nodes


class Job:
    def __init__(self, simulator: Simulator, sites: Sites, binding: Binding) -> None:
        self.simulator = simulator
        self.sites = sites
        self.processes: list[ProcessInfo] = []
        self.threads: list[ThreadInfo] = []
        self.phases: list[PhaseInfo] = []
        self.waits: list[Waits] = []
        self.stalls = 0
        self.binding = binding
        self._numbers = itertools.count()
        self._wishes: dict[int | None, Wishes] = {None: Wishes()}  # by number
        self._latest: dict[int, int] = {}  # each process id's current number

    def next_number(self) -> int:
        return next(self._numbers)

    def register(self, number: int, process: Process) -> Wishes:
        """After an exec, the parent is the program that the same process ran before."""
        parent = self._latest.get(process.pid, self._latest.get(process.parent_pid))
        self._latest[process.pid] = number
        self.processes.append(ProcessInfo(number, process.pid, parent, process.executable))
        return self._wishes.setdefault(number, replace(self._wishes[parent]))

    def start_thread(
        self, space: AddressSpace, process: int, number: int, affinity: int
    ) -> tuple[Thread, ThreadInfo]:
        cpu = self.binding.take(affinity)
        info = ThreadInfo(process, number, cpu, self.simulator.machine.node_of(cpu), start=0)
        return self.simulator.add_thread(space, process, number, cpu), info

    def rebind(self, thread: Thread, info: ThreadInfo, affinity: int) -> None:
        self.binding.release(info.cpu)
        info.cpu = self.binding.take(affinity)
        info.node = self.simulator.machine.node_of(info.cpu)
        self.simulator.move_thread(thread, info.cpu)

    def end_thread(self, thread: Thread, info: ThreadInfo) -> None:
        info.end = thread.clock
        self.threads.append(info)
        self.binding.release(info.cpu)
        thread.finish()
