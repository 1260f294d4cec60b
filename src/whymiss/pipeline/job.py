"""What the processes of one command share: the simulator, its CPUs and their numbering."""

import itertools
from typing import NamedTuple

from whymiss.capture.process import Process
from whymiss.pipeline.outcome import ProcessInfo
from whymiss.simulate import AddressSpace, Simulator, Thread


class Running(NamedTuple):
    thread: Thread
    cpu: int


class Job:
    def __init__(self, simulator: Simulator, cpus: int) -> None:
        self.simulator = simulator
        self.processes: list[ProcessInfo] = []
        self._numbers = itertools.count()
        self._latest: dict[int, int] = {}  # each process id's current number
        self._threads_on = [0] * cpus

    def next_number(self) -> int:
        return next(self._numbers)

    def register(self, number: int, process: Process) -> None:
        """After an exec, the parent is the program that the same process ran before."""
        parent = self._latest.get(process.pid, self._latest.get(process.parent_pid))
        self._latest[process.pid] = number
        self.processes.append(ProcessInfo(number, process.pid, parent, process.executable))

    def start_thread(self, space: AddressSpace, process: int, thread: int) -> Running:
        """On the first of the CPUs that have the fewest threads."""
        cpu = self._threads_on.index(min(self._threads_on))
        self._threads_on[cpu] += 1
        return Running(self.simulator.add_thread(space, process, thread, cpu), cpu)

    def end_thread(self, running: Running) -> None:
        running.thread.finish()
        self._threads_on[running.cpu] -= 1
