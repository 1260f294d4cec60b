"""Adds up a job's counts in surveys, each spread over as many short spells as it needs."""

import time
from collections.abc import Iterator

import numpy as np

from whymiss.monitor.readings import Counts, Traffic, Variable, top_variables
from whymiss.pipeline.job import Job
from whymiss.simulate import Thread
from whymiss.simulate.results import cost_names
from whymiss.simulate.survey import Table, add_rows, add_traffic
from whymiss.text import printable

SPELL = 0.002  # seconds of CPU time
NAMED_OBJECTS = 200  # the costliest; a variable is one object for each call path that allocates it


class Gauge:
    """Its public attributes are those of the last survey."""

    def __init__(self, job: Job) -> None:
        self.totals = Counts()
        self.variables: list[Variable] = []
        self.traffic: list[Traffic] = []
        self._job = job
        self._machine = machine = job.simulator.machine
        # In the order of Counts. Without a TLB, any column can hold its place.
        walks = f"tlb{len(machine.tlbs)}_misses" if machine.tlbs else "delay"
        names = (
            *("l1_misses", f"l{len(machine.caches)}_misses", walks),
            *("false_sharing_misses", "true_sharing_misses", "local_dram", "remote_dram", "delay"),
        )
        self._columns = list(map(cost_names(machine).index, names))
        self._of_ended_threads = np.zeros((0, 2 + len(names)), np.int64)
        self._matrix = np.zeros((machine.nodes, machine.nodes, 2), np.int64)
        self._survey: Iterator[None] | None = None
        job.on_thread_end = self._add_ended

    @property
    def is_surveying(self) -> bool:
        return self._survey is not None

    def begin(self) -> None:
        self._survey = self._steps()

    def advance(self, seconds: float = SPELL) -> bool:
        """Says whether it completed a survey."""
        if not self._survey:
            return False
        deadline = time.thread_time() + seconds
        for _ in self._survey:
            if time.thread_time() > deadline:
                return False
        self._survey = None
        return True

    def _add_ended(self, thread: Thread) -> None:
        for _ in add_rows(thread, self._columns, self._with_all_objects()):
            pass

    def _with_all_objects(self) -> Table:
        objects, room = len(self._job.simulator.origins), len(self._of_ended_threads)
        if room < objects:
            self._of_ended_threads = np.pad(self._of_ended_threads, ((0, objects), (0, 0)))
        return self._of_ended_threads[:objects]

    def _steps(self) -> Iterator[None]:
        job, sums = self._job, self._with_all_objects().copy()
        for thread in list(job.running):
            yield from add_rows(thread, self._columns, sums)
        matrix = np.zeros_like(self._matrix)
        yield from add_traffic(job.simulator.memory, matrix)
        self._matrix = np.maximum(self._matrix, matrix)  # a survey in spells can fall short

        l1 = self._machine.caches[0]
        sums[:, -1] += sums[:, 0] * l1.latency + sums[:, 1] * l1.store_latency
        variables = []
        for number in np.argsort(-sums[:, -1])[:NAMED_OBJECTS].tolist():
            if sums[number, -1]:
                name = job.names.describe(job.simulator.origins[number]).name
                variables.append(Variable(printable(name), self._counts(sums[number])))
                yield
        self.totals, self.variables = self._counts(sums.sum(axis=0)), top_variables(variables)
        self.traffic = [
            Traffic(node, home, *self._matrix[node, home].tolist())
            for node, home in np.argwhere(self._matrix.any(axis=2)).tolist()
        ]

    def _counts(self, sums: Table) -> Counts:
        *counts, cycles = sums.tolist()
        named = dict(zip(Counts.__struct_fields__, counts, strict=False))
        if not self._machine.tlbs:
            del named["tlb_misses"]
        return Counts(**named, memtime=cycles / self._machine.hertz)
