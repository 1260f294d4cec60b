"""Turns the outcome of the bursts into an estimate of the whole run."""

from dataclasses import replace

import numpy as np

from whymiss.capture.witnesses import Witnesses
from whymiss.pipeline.fast.books import Books, Owner, Role, count_names
from whymiss.pipeline.fast.causes import divide_misses
from whymiss.pipeline.fast.clocks import stretch_time
from whymiss.pipeline.fast.lending import lend_rates
from whymiss.pipeline.fast.scaling import scale_tables, with_simulated_sites
from whymiss.pipeline.fast.weights import (
    RESAMPLES,
    Floats,
    Scales,
    SiteIndex,
    Strata,
    ratio,
    trusts,
    whole,
)
from whymiss.pipeline.outcome import Burst, Estimation, Outcome
from whymiss.simulate import Simulator
from whymiss.simulate.results import TOTALS, Columns, Tally, gather_inclusive, gather_rows

UNSEEN_SHARE = 0.01  # of the run; less is not worth a note


def estimate(
    outcome: Outcome, books: Books, witnesses: Witnesses, index: SiteIndex, simulator: Simulator
) -> Outcome:
    if not any(book.gaps.growths for book in books.threads.values()):
        outcome.notes.append("The run was too short for --fast to skip any of it, so it is exact.")
        return outcome
    strata, raw = Strata(witnesses, outcome.sites, index), outcome.results
    scales = {
        key: Scales(book, gather_rows([book.tally], outcome.machine), strata, books.windows)
        for key, book in sorted(books.threads.items())
    }
    top_ups, unseen = _coverage(list(scales.values()))
    trust, *resampled = trusts(books.windows)

    parts, means = [], {}
    for key, each in scales.items():
        rows, weights = each.rows, each.weigh(trust, top_ups)
        part = rows | dict(zip(count_names(rows), whole(each.counts(weights)).T, strict=True))
        for number, other in enumerate(resampled):
            change = each.cycles * (each.weigh(other, top_ups) - weights)
            part[f"resample {number}"] = np.bincount(each.row, change, len(rows["site"]))
        parts.append(part | {"first": each.first_windows(), "warm": each.warm_accesses()})
        means[key] = each.by_window(weights)
    rows = simulator.resolve({name: np.concatenate([p[name] for p in parts]) for name in parts[0]})
    deviations = np.array([rows.pop(f"resample {number}") for number in range(RESAMPLES)], float)

    firsts, warm = rows.pop("first"), rows.pop("warm")
    rows, doubts = divide_misses(
        lend_rates(rows, warm), firsts, raw, outcome.machine, len(simulator.last_cache_flows())
    )
    later = [each for each in books.windows if each.burst > 0 and each.role != Role.GLIMPSES]
    staleness = np.mean([each.staleness for each in later] or [1])  # it may end in its first gap
    # Unlike the choice of bursts, this doubt moves all rows alike.
    deviations += np.outer(np.arange(RESAMPLES) // 2 % 2 - 0.5, doubts * staleness)
    placement = with_simulated_sites(raw.placement, index, outcome.sites)
    results = replace(raw, placement=placement, inclusive=_inclusive(books, means, outcome))
    cycles = {key: np.bincount(s.window, s.cycles, len(books.windows)) for key, s in scales.items()}
    results = stretch_time(outcome, scale_tables(results, rows), books, cycles, means)
    share = _accesses(raw.rows) / max(_accesses(rows), 1)
    if unseen >= UNSEEN_SHARE:
        outcome.notes.append(
            f"About {unseen:.0%} of the run was in code that no burst saw, and is left out."
        )
    estimation = Estimation(share, unseen, deviations, _bursts(books, cycles, means))
    return replace(outcome, results=results, estimation=estimation)


def _coverage(scales: list[Scales]) -> tuple[Floats, float]:
    """By witness, what makes up for threads that no burst saw there; and the share never seen."""
    total = np.sum([each.simulated + each.skipped for each in scales], axis=0)
    seen = np.sum([(each.simulated + each.skipped) * (each.simulated > 0) for each in scales], 0)
    return ratio(total, seen), float(total[seen == 0].sum() / max(total.sum(), 1))


def _inclusive(books: Books, means: dict[Owner, Floats], outcome: Outcome) -> Columns:
    """A function's callees are not known by window, so all of a window's cycles weigh alike."""
    tallies = []
    for key, mean in means.items():
        history = books.threads[key].functions
        window, cells, amounts = history.joined()
        totals = np.bincount(cells, amounts * mean[window], len(history.latest))
        table = whole(totals).reshape(-1, len(TOTALS))
        functions = np.flatnonzero(table.any(axis=1))
        tallies.append(
            Tally(*key, b"", b"", np.column_stack([functions, table[functions]]).tolist())
        )
    return gather_inclusive(tallies, outcome.machine)


def _bursts(books: Books, cycles: dict[Owner, Floats], means: dict[Owner, Floats]) -> list[Burst]:
    """The start of the run is burst 0."""
    numbers = np.array([window.burst for window in books.windows]).clip(0)
    simulated = np.bincount(numbers, np.sum(list(cycles.values()), axis=0))
    estimated = np.bincount(numbers, np.sum([cycles[key] * means[key] for key in cycles], axis=0))
    lasts = dict(zip(numbers.tolist(), books.windows, strict=True))
    return [
        Burst(number, window.ended, window.staleness, simulated[number], estimated[number])
        for number, window in lasts.items()
        if simulated[number]
    ]


def _accesses(rows: Columns) -> int:
    return int(rows["loads"].sum() + rows["stores"].sum())
