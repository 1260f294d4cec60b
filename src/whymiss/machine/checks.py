"""Finds figures that are each in range but cannot describe a machine together."""

from collections.abc import Iterator
from itertools import pairwise

from whymiss.machine.description import MAX_CPUS, MAX_LEVELS, MAX_PREFETCHERS, Cache, Machine


def problems(machine: Machine) -> Iterator[str]:
    """Each is a cause and a remedy."""
    if machine.cpus > MAX_CPUS:
        yield f"it has {machine.cpus:,} CPUs; describe at most {MAX_CPUS:,}"
    if machine.single_thread_cores >= machine.cores:
        yield f"single_thread_cores is too high; make it less than the {machine.cores} cores in all"
    if not 1 <= len(machine.caches) <= MAX_LEVELS:
        yield f"it has {len(machine.caches)} [[cache]] tables; give 1 to {MAX_LEVELS}"
    if len(machine.tlbs) > MAX_LEVELS:
        yield f"it has {len(machine.tlbs)} [[tlb]] tables; give at most {MAX_LEVELS}"
    if machine.page_size.bit_count() != 1:
        yield f"page_size is {machine.page_size}; make it a power of two"
    for index, cache in enumerate(machine.caches):
        inner = machine.caches[index - 1] if index else None
        for problem in _cache_problems(cache, inner, machine):
            yield f"cache {index + 1} {problem}"
    for level, tlb in enumerate(machine.tlbs, 1):
        if tlb.entries % tlb.ways:
            yield f"tlb {level} has {tlb.entries} entries; make that a multiple of {tlb.ways} ways"
    if any(one.footprint >= other.footprint for one, other in pairwise(machine.walks)):
        yield "its [[walk]] tables are out of order; list them by rising footprint"
    if machine.dram:
        yield from (f"dram {problem}" for problem in machine.dram.problems())
    if (count := len(machine.prefetchers)) > MAX_PREFETCHERS:
        yield f"it has {count} [[prefetcher]] tables; give at most {MAX_PREFETCHERS}"
    for number, prefetcher in enumerate(machine.prefetchers, 1):
        if prefetcher.level > len(machine.caches):
            yield (
                f"prefetcher {number} is at level {prefetcher.level}; "
                f"make that one of the {len(machine.caches)} cache levels"
            )


def _cache_problems(cache: Cache, inner: Cache | None, machine: Machine) -> Iterator[str]:
    if cache.line.bit_count() != 1 or cache.line > machine.page_size:
        yield f"has lines of {cache.line} bytes; make that a power of two no larger than a page"
    if cache.size % (cache.ways * cache.line):
        yield (
            f"holds {cache.size} bytes, which is not a whole number of sets; "
            f"make size a multiple of ways x line ({cache.ways * cache.line})"
        )
    if cache.shared_by > machine.cores:
        yield f"is shared by {cache.shared_by} cores; make that at most the {machine.cores} in all"
    if inner is None:
        if cache.inclusion == "victim":
            yield "is a victim cache with no level before it; remove its inclusion"
        return
    if cache.line < inner.line:
        yield "has shorter lines than the level before it; list the caches from L1 outwards"
    if cache.inclusion == "victim" and cache.line != inner.line:
        yield f"is a victim cache; give it the line size of the level before it ({inner.line})"
    if cache.shared_by % inner.shared_by:
        yield (
            f"is shared by {cache.shared_by} cores; "
            f"make that a multiple of the {inner.shared_by} that share the level before it"
        )
