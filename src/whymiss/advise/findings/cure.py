"""The counts that a change would leave."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from whymiss.advise.findings.evidence import Evidence
from whymiss.advise.findings.uses import Numbers, Use
from whymiss.machine.description import HUGE_PAGE

if TYPE_CHECKING:
    from whymiss.advise.timing import Workload

_CAUSES = "cold", "capacity", "conflict", "coherence"
_MISSES_TO_START_A_STREAM = 1  # in each page, where prefetchers stop


class Cure:
    """Starts from the counts of some rows of `costs`. Its methods change them, row for row."""

    def __init__(self, evidence: Evidence, rows: Numbers) -> None:
        self._evidence, self._machine, self._rows = evidence, evidence.machine, rows
        self._before = {name: each[rows].astype(float) for name, each in evidence.counts.items()}
        self._after = dict(self._before)
        self._waits = 0.0

    @classmethod
    def of(cls, evidence: Evidence, uses: Sequence[Use]) -> Cure:
        return cls(evidence, evidence.rows_of(uses))

    @classmethod
    def of_waits(cls, evidence: Evidence, seconds: float) -> Cure:
        """The run is that much shorter by the threads' clocks."""
        cure = cls(evidence, np.zeros(0, np.intp))
        cure._waits = seconds
        return cure

    def __getitem__(self, column: str) -> Numbers:
        return self._after[column] if column in self._after else np.zeros(len(self._rows))

    def by_row(self, uses: Sequence[Use], value: Callable[[Use], float], other: float) -> Numbers:
        """For each row, the value of its use if that is one of these."""
        values = np.full(int(self._evidence.use_of_row.max()) + 2, float(other))
        values[[use.number for use in uses]] = [value(use) for use in uses]
        return values.take(self._evidence.use_of_row[self._rows])

    def fetched(self, level: int) -> Numbers:
        return self[f"l{level}_misses"] + self[f"l{level}_prefetched"]

    def keep(self, level: int, share: Numbers | float) -> None:
        """Only that share of the lines is fetched into a cache."""
        for name in "misses", "prefetched", "useful", *_CAUSES:
            self._scale(f"l{level}_{name}", share)
        if level == len(self._machine.caches):
            self._scale("local_dram", share)
            self._scale("remote_dram", share)

    def remove(self, level: int, cause: str, share: Numbers | float = 1) -> None:
        """Misses of one cause become hits, and so do as many of those that prefetchers hid."""
        name = f"l{level}_{cause}"
        causes = {each: self[f"l{level}_{each}"] for each in _CAUSES}
        causes[cause] = self[name] * (1 - share)
        self.keep(level, 1 - _ratio(self[name] * share, self[f"l{level}_misses"]))
        self._after |= {f"l{level}_{each}": column for each, column in causes.items()}
        for lower in self._evidence.levels[level:]:
            self.keep(lower, _share_within(self[f"l{lower}_misses"], self.fetched(lower - 1)))

    def shrink(self, footprint: int, share: Numbers) -> None:
        """Data that is used in no order takes only that share of its lines and pages.

        To it, each cache and TLB seems that much larger. Its misses in those that the machine has
        give the curve to read that from, which ends where all of the data fits.
        """
        levels, machine = self._evidence.levels, self._machine
        sizes = [self._evidence.room(level) for level in levels]
        misses = [self[f"l{n}_capacity"] + self[f"l{n}_conflict"] for n in levels]
        for level, kept in enumerate(_kept_along_curve(sizes, misses, footprint, share), 1):
            gone = misses[level - 1] * (1 - kept)
            self.keep(level, 1 - _ratio(gone, self[f"l{level}_misses"]))
        sizes = [tlb.entries * machine.page_size for tlb in machine.tlbs]
        names = [f"tlb{level}_misses" for level in range(1, len(sizes) + 1)]
        kept_by_tlb = _kept_along_curve(sizes, [self[name] for name in names], footprint, share)
        for name, kept in zip(names, kept_by_tlb, strict=True):
            self._scale(name, kept)

    def unshare(self, column: str) -> None:
        """The coherence misses that a column counts become L1 hits."""
        for level in self._evidence.levels:
            gone = np.minimum(self[column], self[f"l{level}_coherence"])
            for name in f"l{level}_misses", f"l{level}_coherence":
                self._after[name] = self[name] - gone
        self._scale(column, 0)

    def stream(self, advance: Numbers) -> None:
        """Each access is that many bytes after the last, and uses all that it passes.

        An advance that is infinite stands for scattered accesses, which stay as they are.
        """
        machine = self._machine
        passed = np.maximum(np.maximum(self["loads"], self["stores"]), 1) * advance
        for level, cache in enumerate(machine.caches, 1):
            self.keep(level, _share_within(self.fetched(level), passed / cache.line))
            if any(prefetcher.level == level for prefetcher in machine.prefetchers):
                self._hide(level, _MISSES_TO_START_A_STREAM * passed / machine.page_size)
        self._after["stride"] = np.where(np.isinf(advance), 0, advance)
        for level in range(1, len(machine.tlbs) + 1):
            name = f"tlb{level}_misses"
            self._after[name] = np.minimum(self[name], passed / machine.page_size)

    def _hide(self, level: int, most_misses: Numbers) -> None:
        share = _share_within(self[f"l{level}_misses"], most_misses)
        hidden = self[f"l{level}_misses"] * (1 - share)
        for name in "misses", *_CAUSES:
            self._scale(f"l{level}_{name}", share)
        for name in f"l{level}_prefetched", f"l{level}_useful":
            self._after[name] = self[name] + hidden

    def use_huge_pages(self, footprint: int, is_scattered: Numbers) -> None:
        """Scattered accesses still miss in so far as the footprint is beyond a TLB's reach."""
        small_page = self._machine.page_size
        for level, tlb in enumerate(self._machine.tlbs, 1):
            before, after = (1 - tlb.entries * page / footprint for page in (small_page, HUGE_PAGE))
            share = after / before if after > 0 else 0
            self._scale(f"tlb{level}_misses", np.where(is_scattered, share, small_page / HUGE_PAGE))
        faults = self["page_faults"] * small_page / HUGE_PAGE
        self._after["huge_page_faults"] = self["huge_page_faults"] + faults
        self._after["huge_pages"] = np.ones(len(self._rows))
        self._scale("page_faults", 0)

    def move_pages(self, remote_share: Numbers | float) -> None:
        reads = self["local_dram"] + self["remote_dram"]
        self._after["remote_dram"] = reads * remote_share
        self._after["local_dram"] = reads * (1 - remote_share)

    @property
    def saving(self) -> float:
        """In seconds as memory time counts them: a quick measure, to pick what is worth rating."""
        return float(self._saved_memtime().sum()) + self._waits

    @property
    def is_worth_rating(self) -> bool:
        return bool(self._waits) or self._evidence.matters(self.saving)

    def applied_to(self, workload: Workload) -> Workload:
        changed = {
            name: column
            for name, column in self._after.items()
            if not np.array_equal(column, self._before.get(name, ()))
        }
        changed["memtime"] = np.maximum(self["memtime"] - self._saved_memtime(), 0)
        columns = {name: workload.column(name).astype(float) for name in changed}
        for name, column in columns.items():
            column[self._rows] = changed[name]
        return workload.changed(**columns).cured(waits=self._waits)

    def _saved_memtime(self) -> Numbers:
        machine, memory = self._machine, self._machine.memory
        latencies = [*(cache.latency for cache in machine.caches), memory.latency]
        prices = {"remote_dram": memory.remote_latency - memory.latency}
        for level in self._evidence.levels:
            prices[f"l{level}_misses"] = latencies[level] - latencies[level - 1]
            prices[f"l{level}_prefetched"] = prices[f"l{level}_misses"] // 4  # moving is not free
        prices |= {f"tlb{n}_misses": tlb.miss_latency for n, tlb in enumerate(machine.tlbs, 1)}
        cycles = np.zeros(len(self._rows))
        for name in prices.keys() & self._before.keys():
            cycles += (self._before[name] - self[name]) * prices[name]
        return cycles / machine.hertz

    def _scale(self, column: str, share: Numbers | float) -> None:
        if column in self._after:
            self._after[column] = self[column] * share


def _kept_along_curve(
    sizes: Sequence[int], misses: Sequence[Numbers], footprint: int, share: Numbers
) -> list[Numbers]:
    """For caches of those sizes, the share of their misses that stay if they grow by 1 / share.

    Misses fall in proportion to size if all data is used alike, and to its logarithm in a search.
    The root lies between.
    """
    points = sorted({size: row for row, size in enumerate(sizes) if size < footprint}.items())
    roots = np.sqrt([*(size for size, _ in points), footprint])
    kept = []
    for size, own in zip(sizes, misses, strict=True):
        larger, left = np.sqrt(size / share), np.zeros(len(own))
        for (_, row), weights in zip(points, np.eye(len(roots)), strict=False):
            left += misses[row] * np.interp(larger, roots, weights)
        kept.append(np.where(share < 1, _share_within(own, left), 1))
    return kept


def _ratio(part: Numbers, whole: Numbers) -> Numbers:
    return part / np.where(whole > 0, whole, 1)


def _share_within(counts: Numbers, most: Numbers) -> Numbers:
    return np.where(counts > most, _ratio(most, counts), 1)
