"""What each task's misses cost. A miss pays, at each level, what the next one adds."""

import numpy as np

from whymiss.advise.timing.shape import Floats
from whymiss.advise.timing.translation import page_walks
from whymiss.advise.timing.workload import Workload
from whymiss.machine import Machine

PAGE_WALKERS = 2
# Beside a read of the line, as nothing waits for it. A cache takes it by a path of its own.
WRITE_BACK_TO_MEMORY, WRITE_BACK_TO_CACHE = 0.4, 0.1
FASTEST_LINE = 2  # cycles, from a cache whose bandwidth is not known
TRANSFERS_AT_ONCE = 16
STORE_BUFFER = 0.2  # of the window
FOUGHT_OVER = 0.05  # a loop that loses a line on this share of its accesses queues for it
MOST_RIVALS = 8  # the words of a line


class Memory:
    def __init__(self, workload: Workload) -> None:
        self._workload, self._machine = workload, workload.machine
        self._counts, self._by_task = workload.counts, workload.shape.by_task
        counts, total = workload.counts, workload.total
        instructions = total("instructions") + total("called_instructions")
        self._window = workload.machine.core.window / np.maximum(instructions, 1)
        accesses = np.maximum(counts("loads") + counts("stores"), 1)
        waiting = counts("dependent_loads") + 2 * counts("atomics")
        self._waits = np.minimum(waiting / accesses, 1)
        self._guards = np.minimum(counts("data_branches") / accesses, 1 - self._waits)
        remote = total("remote_dram")
        self.remote_share = remote / np.maximum(remote + total("local_dram"), 1)

        self.stalls = np.zeros(len(remote))  # cycles that misses add to the loop's chain
        self.exposed = np.zeros(len(remote))  # and would add, were all their branches mispredicted
        self.misses = np.zeros(len(remote))  # of misses that are off the chain, as they overlap
        self.walks = np.zeros(len(remote))  # and of their page walks
        self.moving = np.zeros(len(remote))  # of all lines, prefetched too, at full bandwidth
        self._wait_for_other_cores()
        self._wait_for_lines()
        self._wait_for_stores()
        self._wait_for_translations()
        self.bytes = self._move_lines()  # to and from main memory

    def _wait_for_other_cores(self) -> None:
        workload, loop = self._workload, self._workload.shape.task_loop
        transfers = np.minimum(self._counts("l1_coherence"), self._counts("l1_misses"))
        accesses = workload.total("loads") + workload.total("stores")
        fights = self._by_task(transfers) > FOUGHT_OVER * accesses
        # A line is in one place at a time, so it comes back once it has been round all rivals.
        rivals = np.clip(np.bincount(loop, fights)[loop] * fights, 1, MOST_RIVALS)
        latency = rivals * (_transfer_latency(self._machine) - self._machine.caches[0].latency)
        # The simulator passes it on every few accesses. A real writer goes on until its store
        # buffer is full, so that one transfer serves many such turns.
        is_buffered = fights[workload.shape.task] * (workload.shape.dirtied > 0)
        buffered = transfers * is_buffered * (1 - self._waits)
        fills = workload.total("stores") / (STORE_BUFFER * self._machine.core.window)
        self.moving += np.minimum(self._by_task(buffered), fills) * latency
        self.stalls += self._by_task(transfers * is_buffered - buffered) * latency
        self.moving += self._wait(transfers * ~is_buffered, latency, TRANSFERS_AT_ONCE)

    def _wait_for_stores(self) -> None:
        """Stores are written in order, so all wait while one fetches its line from L2.

        A load that comes first has fetched it, unless later ones crowd it out of its set again.
        """
        caches, counts = self._machine.caches, self._counts
        if caches[1:]:
            unloaded = np.maximum(counts("l1_misses") - counts("l1_coherence"), 0)
            crowded_out = counts("l1_conflict") * self._workload.shape.dirtied
            misses = self._by_task(np.where(counts("loads"), crowded_out, unloaded))
            self.moving += misses * max(caches[1].latency - caches[0].latency, 0)

    def _wait_for_lines(self) -> None:
        machine, counts = self._machine, self._counts
        latency: Floats | float = machine.caches[0].latency
        misses = counts("l1_misses")
        beyond: list[Floats | float] = [cache.latency for cache in machine.caches[1:]]
        beyond.append(self._memory_latency())
        for level, further in enumerate(beyond, 1):
            misses = np.clip(counts(f"l{level}_misses") - counts(f"l{level}_coherence"), 0, misses)
            if level == len(beyond):  # another core may have had the line
                misses = np.minimum(misses, counts("local_dram") + counts("remote_dram"))
            self.misses += self._wait(misses, further - latency, machine.core.outstanding_misses)
            latency = further

    def _wait_for_translations(self) -> None:
        machine = self._machine
        for level, tlb in enumerate(machine.tlbs[:-1], 1):
            misses = self._counts(f"tlb{level}_misses")
            self.misses += self._wait(misses, tlb.miss_latency, machine.core.outstanding_misses)
        if machine.tlbs:
            walks, cycles = page_walks(self._workload)
            latency = self._by_task(cycles) / np.maximum(self._by_task(walks), 1)
            starting = self._by_task(walks * (1 - self._waits)) * machine.core.walk_interval
            self.walks = np.maximum(self._wait(walks, latency, PAGE_WALKERS), starting)

    def _wait(self, misses: Floats, latency: Floats | float, most_at_once: float) -> Floats:
        """Adds the cycles of dependent misses to `stalls`, and returns those of the rest.

        These overlap as far as they fall within one window of instructions.
        """
        latency = np.maximum(latency, 0)
        dependent = self._by_task(misses * self._waits)
        self.stalls += dependent * latency
        self.exposed += self._by_task(misses * self._guards) * latency
        free = self._by_task(misses) - dependent
        cycles: Floats = free * latency / np.clip(free * self._window, 1, most_at_once)
        return cycles

    def _move_lines(self) -> Floats:
        machine, counts = self._machine, self._counts
        written = self._workload.shape.dirtied
        weight = 1 + WRITE_BACK_TO_CACHE * written
        nearer = 0.0
        for level, cache in enumerate(machine.caches[1:], 1):
            fetched = counts(f"l{level}_misses") + counts(f"l{level}_prefetched")
            lines = np.maximum(fetched - counts(f"l{level}_coherence"), 0)
            if cache.bandwidth:
                cycles = machine.hertz / cache.bandwidth
            else:
                line_cycles = cache.latency / machine.core.outstanding_misses
                cycles = max(line_cycles, FASTEST_LINE) / machine.caches[level - 1].line
            moved = self._by_task(lines * weight) * machine.caches[level - 1].line
            self.moving += moved * max(cycles - nearer, 0)
            nearer = max(cycles, nearer)

        line, reads = machine.caches[-1].line, counts("local_dram") + counts("remote_dram")
        skipped, streamed = (
            self._by_task(self._skipped(reads)),
            self._workload.total("streamed_bytes"),
        )
        # A core's bandwidth is its misses in flight over their latency, so distance lowers it.
        slowdown = self._memory_latency() / max(machine.memory.latency, 1)
        cycles = machine.hertz / machine.core.bandwidth
        moved = self._by_task(reads * (1 + WRITE_BACK_TO_MEMORY * written)) * line
        self.moving += np.maximum(
            moved * cycles * slowdown - self._by_task(reads * weight) * line * nearer, 0
        )
        self.moving += (skipped * line + streamed * WRITE_BACK_TO_MEMORY) * cycles * slowdown
        traffic: Floats = (self._by_task(reads * (1 + written)) + skipped) * line + streamed
        return traffic

    def _skipped(self, reads: Floats) -> Floats:
        """The lines that a sweep steps over, and an adjacent-line prefetcher fetches all the same.

        The simulated one acts on demand misses alone, a real one also on L1's prefetches.
        """
        machine, counts = self._machine, self._counts
        if all(prefetcher.kind != "adjacent-line" for prefetcher in machine.prefetchers):
            return self._workload.shape.zeros
        ahead = counts("l1_prefetched")
        each_access = np.minimum(ahead / np.maximum(counts("loads"), counts("stores")).clip(1), 1)
        skips = np.abs(counts("stride")) >= 2 * machine.caches[0].line
        skipped: Floats = np.minimum(ahead, reads) * (skips & (each_access > 0.5))
        return skipped

    def _memory_latency(self) -> Floats:
        memory = self._machine.memory
        return np.asarray(
            memory.latency + self.remote_share * (memory.remote_latency - memory.latency)
        )


def _transfer_latency(machine: Machine) -> float:
    """From another core's cache: there and back through the first level that they share."""
    shared = (2 * cache.latency for cache in machine.caches if cache.shared_by > 1)
    return min(next(shared, machine.memory.latency), machine.memory.latency)
