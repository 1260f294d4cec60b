"""Which kernel runs over which memory to isolate each figure."""

import time
from bisect import bisect
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median, median_high

from whymiss.errors import WhymissError
from whymiss.machine.calibration import buffers, kernels
from whymiss.machine.calibration.buffers import HUGE_PAGE, LINE, PAGE, Buffer, Chain
from whymiss.machine.calibration.kernels import UNROLL, Kernel
from whymiss.machine.calibration.measurements import Measurements, Speed, Translation
from whymiss.machine.calibration.stopwatch import (
    Probe,
    peak_rate,
    pinned,
    seconds,
    together,
    trip_times,
)
from whymiss.machine.description import Machine, Tlb
from whymiss.machine.host import cpu_flags

ROUNDS = 7
_PATIENCE = 35  # seconds, after which no further round starts
_MIB = 1 << 20
_LEAST, _USUAL, _MOST = 128 * _MIB, 1024 * _MIB, 4096 * _MIB  # of the buffer that no cache holds
_FOOTPRINTS = [size * _MIB for size in (32, 128, 256, 512, 1024)]
_SCATTERED = 1 << 20  # lines in a footprint's chain: more than a round visits
_VISITS_A_PAGE = 2  # before a footprint is timed
_NEARBY = 2 * _MIB  # the pages of this much fit any second-level TLB
_CURSORS = 48  # more than the misses that a core keeps in flight
_WINDOWS = range(32, 1025, 8)
_COLUMN_STRIDE = 3 * PAGE + LINE  # too long for a next-page prefetcher, and through every set
_FAULTED = 8 * _MIB
# The footprints' chains have the first slots.
_SERIAL, _PARALLEL, _SWEEP = range(len(_FOOTPRINTS), len(_FOOTPRINTS) + 3)


def measure(
    host: Machine,
    nodes: Sequence[Sequence[int]],
    progress: Callable[[int], None],
    rounds: int = ROUNDS,
    size: int | None = None,
) -> Measurements:
    """`nodes` lists a CPU for each usable core. `size` is that of the largest buffer."""
    deadline = time.monotonic() + _PATIENCE
    with pinned(nodes[0][0]):  # which also puts the buffers on its node
        experiments = _Experiments(host, nodes, size or _affordable_size(host))
        for number in range(1, rounds + 1):
            progress(number)
            experiments.run_round()
            if time.monotonic() > deadline:
                break
    return experiments.results()


def _affordable_size(host: Machine) -> int:
    last = host.caches[-1]
    on_node = last.size * -(-host.cores_per_node // last.shared_by)
    wanted = min(max(_USUAL, 4 * on_node), _MOST)
    size = min(wanted, (buffers.free_memory() or 4 * wanted) // 4)
    if size < _LEAST:
        raise WhymissError(
            f"Calibration needs {4 * _LEAST // _MIB} MiB of free memory; free some and try again."
        )
    return size - size % HUGE_PAGE


class _Experiments:
    def __init__(self, host: Machine, nodes: Sequence[Sequence[int]], size: int) -> None:
        self._host, self._cores = host, nodes[0]
        self._probes: list[Probe] = []  # a round runs them in this order
        self._vectors = kernels.usable_vectors(cpu_flags())
        self._chase, self._chases = kernels.chase(), kernels.chases(_CURSORS)
        before = buffers.bytes_in_huge_pages()
        self._large = Buffer(size, huge=True).touched()
        self._has_huge_pages = buffers.bytes_in_huge_pages() - before > 0.9 * size
        self._small_pages = Buffer(min(size, _FOOTPRINTS[-1]), huge=False).touched()
        self._windows: list[int] = []
        self._running = self._elapsed = 0.0
        self._plan_core()
        self._plan_caches()
        self._plan_memory(nodes[1] if nodes[1:] else None)
        self._plan_paging()

    def run_round(self) -> None:
        for probe in self._probes:
            probe.run()
        running, start = time.thread_time(), time.perf_counter()
        self._windows.append(self._window())
        self._running += time.thread_time() - running
        self._elapsed += time.perf_counter() - start

    def results(self) -> Measurements:
        # Even in huge pages, if a hypervisor backs them with small ones.
        detour = max(0, self._large_tlb_miss())
        reach = self._host.tlbs[0].entries * PAGE
        latency = self._latency.typical - detour
        window = median_high(self._windows)
        remote = None
        if self._remote:
            remote = Speed(self._remote[0].typical - detour, 1 / self._remote[1].best)
        return Measurements(
            cycle=self._cycle.best,
            instruction_rate=1 / self._instruction.best,
            flop_rate=1 / min(probe.best for probe in self._flops),
            window=window if _WINDOWS[0] < window < _WINDOWS[-1] else None,
            caches=[
                Speed(load.best - detour * max(0, 1 - reach / size), 1 / byte.best)
                for size, load, byte in self._caches
            ],
            memory=Speed(latency, 1 / self._byte.typical),
            overlapped_miss=self._overlapped.typical,
            last_level=[(size, probe.typical) for size, probe in self._sweep],
            node_bandwidth=1 / self._node_byte.best,
            cores=len(self._cores),
            remote=remote,
            tlb_misses=[miss() for miss in self._tlb_misses],
            translations=[
                Translation(size, small.typical - latency, huge.typical - latency if huge else None)
                for size, small, huge in self._translations
            ],
            walk_interval=self._walk.best,
            page_fault=self._fault.typical,
            huge_page_fault=self._huge_fault.typical if self._huge_fault else None,
            cpu_share=self._running / self._elapsed,
        )

    def _plan_core(self) -> None:
        self._cycle = self._probe(partial(trip_times, kernels.dependent_additions()), UNROLL)
        self._instruction = self._probe(
            partial(trip_times, kernels.independent_instructions()), UNROLL
        )
        self._zeros = Buffer(PAGE, huge=False).touched()
        self._flops = [
            self._probe(
                partial(trip_times, kernels.arithmetic(vectors), self._zeros.address),
                UNROLL * vectors.flops,
            )
            for vectors in self._vectors
        ]

    def _plan_caches(self) -> None:
        """Each level is probed with data that just overflows the level before."""
        self._caches = []
        inner = self._host.caches[0].size
        for cache in self._host.caches:
            size = _whole_blocks(min(cache.size // 2, inner * 5 // 2, self._large.size // 8))
            buffer = Buffer(size, huge=True).touched()
            chain = Chain(buffer, buffers.nearby_lines(size, _NEARBY))
            read = partial(trip_times, self._reads(size), buffer.address)
            self._caches.append((size, self._loads(chain, 4 * chain.lap), self._probe(read, size)))
            inner = cache.size
        # Independent loads, since neighbours evict a line in the time that a lone chase takes to
        # come back to it.
        self._sweep = []
        while len(self._caches) > 1 and size < min(inner, self._large.size // 2):
            self._sweep.append((size, self._probe(partial(self._sweep_times, size), _CURSORS)))
            size = _whole_blocks(size * 7 // 5 + kernels.READ_BLOCK)

    def _plan_memory(self, other_node: Sequence[int] | None) -> None:
        """The reads come first, and leave the chains in no cache."""
        size, start, read = self._large.size, self._large.address, self._reads(HUGE_PAGE)
        self._node_byte = self._streams(self._cores)
        self._byte = self._probe(
            lambda: [seconds(read, 1, at) for at in range(start, start + size, HUGE_PAGE)],
            HUGE_PAGE,
        )
        uncached = min(size, max(_LEAST, 3 * self._host.caches[-1].size))
        lines = buffers.nearby_lines(uncached, _NEARBY)
        # The window needs two cursors. Two of the many would soon have all their lines cached.
        serial = self._pair = Chain(self._large, lines, 2, _SERIAL)
        parallel = Chain(self._large, lines, _CURSORS, _PARALLEL)
        self._latency = self._loads(serial)
        self._overlapped = self._probe(lambda: trip_times(self._chases, parallel.address), _CURSORS)
        self._remote = None
        if other_node:

            def from_afar() -> list[float]:
                with pinned(other_node[0]):
                    return trip_times(self._chase, serial.address)

            self._remote = self._probe(from_afar), self._streams(other_node)

    def _plan_paging(self) -> None:
        self._translations = []
        for slot, size in enumerate(_FOOTPRINTS):
            if size <= self._small_pages.size:
                lines = buffers.scattered_lines(size, _SCATTERED)
                # Other probes have evicted the page tables, which a program keeps in its caches.
                warm_up = _VISITS_A_PAGE * size // PAGE
                small = self._loads(Chain(self._small_pages, lines, slot=slot), warm_up)
                huge = None
                if self._has_huge_pages:
                    huge = self._loads(Chain(self._large, lines, slot=slot), warm_up)
                self._translations.append((size, small, huge))
        self._tlb_misses = [self._tlb_miss(tlb, huge=False) for tlb in self._host.tlbs]
        self._large_tlb_miss = self._tlb_miss(self._host.tlbs[0], huge=True)
        steps = min(2 * self._host.tlbs[-1].entries, self._small_pages.size // _COLUMN_STRIDE)
        column = kernels.strided_reads(_COLUMN_STRIDE, steps)
        self._walk = self._probe(partial(trip_times, column, self._small_pages.address, 2), steps)
        self._fault = self._faults(PAGE)
        self._huge_fault = self._faults(HUGE_PAGE) if self._has_huge_pages else None

    def _tlb_miss(self, tlb: Tlb, *, huge: bool) -> Callable[[], float]:
        """Lines on too many pages for the TLB, against as many lines side by side."""
        count = 4 * tlb.entries
        spread = Chain(Buffer(count * PAGE, huge=huge), buffers.a_line_of_each_page(count))
        packed = Chain(Buffer(count * LINE, huge=True), buffers.nearby_lines(count * LINE, _NEARBY))
        missing, hitting = self._loads(spread, 2 * count), self._loads(packed, 2 * count)
        return lambda: missing.best - hitting.best

    def _faults(self, page: int) -> Probe:
        touches, pages = kernels.touches(page), _FAULTED // page

        def first_touches() -> list[float]:
            # Linux reuses these frames. A hypervisor faults too on any that its guest never used.
            Buffer(2 * _FAULTED, huge=page == HUGE_PAGE).touched()
            buffer = Buffer(_FAULTED, huge=page == HUGE_PAGE)
            step = max(1, pages // 32)
            return [
                seconds(touches, step, buffer.address + first * page) / step
                for first in range(0, pages, step)
            ]

        return self._probe(first_touches)

    def _streams(self, cpus: Sequence[int]) -> Probe:
        """Each reads its own part, in pieces large enough that few wait for the GIL at once."""
        part = _whole_blocks(self._large.size // len(cpus))
        piece = min(part, max(4 * _MIB, len(cpus) * _MIB // 4))
        read, laps = self._reads(piece), -(-len(cpus) // 4)
        offsets = laps * [*range(0, part - piece + 1, piece)]
        addresses = {
            cpu: [self._large.address + index * part + offset for offset in offsets]
            for index, cpu in enumerate(cpus)
        }
        return self._probe(lambda: [1 / peak_rate(together(read, addresses))], piece)

    def _window(self) -> int:
        """Two misses overlap until the instructions between them fill the window."""

        def trip(apart: int) -> float:
            return median(trip_times(kernels.chases(2, apart), self._pair.address))

        overlapping = trip(0)
        index = bisect(_WINDOWS, False, key=lambda apart: trip(apart) > 1.65 * overlapping)
        return _WINDOWS[min(index, len(_WINDOWS) - 1)]

    def _sweep_times(self, size: int) -> list[float]:
        chain = Chain(self._large, buffers.nearby_lines(size, _NEARBY), _CURSORS, _SWEEP)
        return trip_times(self._chases, chain.address, 2 * chain.lap)

    def _loads(self, chain: Chain, warm_up: int = 0) -> Probe:
        return self._probe(lambda: trip_times(self._chase, chain.address, warm_up))

    def _reads(self, size: int) -> Kernel:
        return kernels.reads(self._vectors[-1], size)

    def _probe(self, samples: Callable[[], list[float]], units: float = 1) -> Probe:
        self._probes.append(Probe(samples, units))
        return self._probes[-1]


def _whole_blocks(size: int) -> int:
    return max(1, size // kernels.READ_BLOCK) * kernels.READ_BLOCK
