"""The columns of `costs` that the time model needs: the work of the core and of the kernel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from whymiss.machine.description import HUGE_PAGE
from whymiss.pipeline.outcome import Outcome
from whymiss.pipeline.tabulate.columns import charged_sites, distinct_numbers, distinct_rows
from whymiss.symbols.work import Work

Numbers = NDArray[Any]

# The code of a function is read only if it made this many accesses, and this share of all.
FEW_ACCESSES, SMALL_SHARE = 100_000, 3e-4


def work_columns(outcome: Outcome) -> dict[str, Numbers]:
    rows = outcome.results.rows
    accesses = rows["loads"] + rows["stores"] + rows["prefetches"]
    facts = outcome.sites.table[rows["site"]]
    functions = facts["function"]
    in_function = np.bincount(functions, accesses)
    matters = in_function[functions] >= max(FEW_ACCESSES, SMALL_SHARE * accesses.sum())
    sites, codes = distinct_numbers(np.where(matters, rows["site"], 0))
    works = [outcome.names.work(site) if site else Work() for site in sites]
    table = np.array(works, float).reshape(-1, len(Work._fields))
    work = dict(zip(Work._fields, table.T, strict=True))

    def total(name: str, counts: Numbers = accesses) -> Numbers:
        if not work[name].any():  # zeros that are never written take no memory
            return np.zeros(len(codes), np.int64)
        return _whole(work[name][codes] * counts)

    # Two files may have loops at one address.
    loops: dict[tuple[str, int], int] = {}
    places = [(outcome.sites.addresses[n].path, each) for n, each in zip(sites, works, strict=True)]
    numbers = [loops.setdefault((path, each.loop), len(loops)) for path, each in places]
    loop = np.array(numbers, np.int64)[codes]
    outers = [loops.get((path, each.outer), -1) if each.outer else -1 for path, each in places]
    instructions, calls = total("instructions"), total("calls", rows["stores"])
    # Which function a call reaches is not counted, so each gets the mean of those without loops.
    is_straight = (np.bincount(loop, total("iterations"), 1) == 0)[loop]
    return {
        "instructions": instructions,
        "called_instructions": _whole(
            calls * instructions[is_straight].sum() / max(calls.sum(), 1)
        ),
        "chains": _chains(loop, np.array(outers, np.int64)[codes], total("iterations")),
        "flops": total("flops"),
        "chain_cycles": total("chain"),
        "divider_cycles": total("divider"),
        "data_branches": total("guesses"),
        "dependent_loads": total("dependent", rows["loads"]),
        "atomics": total("atomic", rows["stores"]),
        "streamed_bytes": total("streaming", rows["stores"] * facts["size"]),
        "loop": loop,
    }


def _chains(loop: Numbers, outer: Numbers, iterations: Numbers) -> Numbers:
    """How often each loop began its chain afresh: once for each iteration of the loop round it."""
    in_loop = np.bincount(loop, iterations, 1)
    each_iteration = np.where(outer < 0, 0, in_loop[outer] / np.maximum(in_loop[loop], 1))
    return _whole(iterations * np.minimum(each_iteration, 1))


def fault_columns(outcome: Outcome) -> dict[str, Numbers]:
    """An estimate: the first touch of a page is both a page walk and a cold miss."""
    machine, results = outcome.machine, outcome.results
    rows, level = results.rows, len(machine.caches)
    objects, cold = rows["object"], rows[f"l{level}_cold"]
    touches = np.minimum(cold, rows.get(f"tlb{len(machine.tlbs)}_misses", cold))
    lines = cold + sum(rows.get(f"l{n + 1}_prefetched", 0) for n in range(level)) * (cold > 0)
    touched = np.bincount(objects, lines * machine.caches[-1].line, len(results.origins))
    touched = np.minimum(touched, results.peak_bytes)
    walks = np.maximum(np.bincount(objects, touches, len(results.origins)), 1)
    # Far more bytes than small pages would hold were reached with these walks.
    is_huge = (touched > 4 * machine.page_size * walks) & (touched >= HUGE_PAGE)
    is_huge &= machine.huge_pages != "never"
    pages = results.peak_bytes / np.where(is_huge, HUGE_PAGE, machine.page_size)
    if len(results.placement.first_touches["pages"]):
        # A page that one thread has faulted in is still cold in another node's caches.
        touches = np.minimum(touches, _placed_pages(outcome))
    walks = np.maximum(np.bincount(objects, touches, len(results.origins)), 1)
    faults = _whole(touches * np.minimum(pages / walks, 1)[objects])
    return {
        "page_faults": faults * ~is_huge[objects],
        "huge_page_faults": faults * is_huge[objects],
    }


def _placed_pages(outcome: Outcome) -> Numbers:
    """The pages that each row's thread and instruction were first to touch, of its object."""
    rows, placed = outcome.results.rows, outcome.results.placement.first_touches
    charged = rows | {"site": charged_sites(rows)}
    names = "process", "thread", "object", "site"
    _, keys = distinct_rows([np.concatenate([charged[name], placed[name]]) for name in names])
    own, placers = np.split(keys, [len(rows["site"])])
    return np.bincount(placers, placed["pages"], len(keys))[own]


def _whole(amounts: Numbers) -> Numbers:
    return np.asarray(np.rint(amounts.clip(max=2.0**62)), np.int64)
