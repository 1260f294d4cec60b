"""How many times over each simulated access must count, to stand for the gaps too.

Bare code has counted how often each witness ran in each gap. Those executions are dealt to the
windows that saw the same thread run the same witness, most of them to the nearest in time.

That is done twice. Glimpses are many, so they tell best which objects the code used. Bursts are
warm, so they tell what an access to each costs.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from whymiss.capture.witnesses import Witnesses
from whymiss.events.sites import CodeAddress, Sites
from whymiss.pipeline.fast.books import Role, ThreadBook, Window, count_names
from whymiss.simulate.results import Column, Columns

Floats = NDArray[Any]

RESAMPLES = 16
ENOUGH = 10_000  # executions in a window, past which more make it no better a guide
LAST_RESORT = 1e-3  # the trust in a warm-up, and in the bursts that a resample leaves out
GLIMPSED = 1000  # executions in glimpses, which tell as much of the objects as a whole burst does
NEAREST = 0.35  # the distance of a gap from its own glimpses, where one from a burst is 0.5
PRIOR = 4  # executions that each witness is lent from the thread's others
NOT_IN_GAPS = -1  # as a site's witness


class SiteIndex:
    """The first site of each instruction, which runs once whenever that does."""

    def __init__(self, sites: Sites) -> None:
        self._sites = sites
        self._first: dict[CodeAddress, int] = {}
        self._known = 1

    def of(self, addresses: Sequence[CodeAddress]) -> Column:
        """0 for one that has never been simulated."""
        sites, known = self._sites, len(self._sites.addresses)
        # One of no size only stands for a page fault.
        for site in (
            self._known + np.flatnonzero(sites.table["size"][self._known : known])
        ).tolist():
            self._first.setdefault(sites.addresses[site], site)
        self._known = known
        return np.array([self._first.get(each, 0) for each in addresses], np.int64)


class Strata:
    """Sites are grouped by their witnesses."""

    def __init__(self, witnesses: Witnesses, sites: Sites, index: SiteIndex) -> None:
        self.count = len(witnesses)
        self.units = np.array(witnesses.units)
        self.own_site = index.of(witnesses.addresses)
        self.of_site = np.array(
            [witnesses.of[path].get(address, NOT_IN_GAPS) for path, address in sites.addresses]
        )


class Trust(NamedTuple):
    """In each window."""

    objects: Floats
    costs: Floats


def trusts(windows: Sequence[Window]) -> list[Trust]:
    """First for the estimate, and then for each resample.

    A resample keeps one of each two neighbouring bursts, and so strays from the estimate about as
    far as that does from the truth. Some also trust the warm-ups that were cut short, which shows
    how much an out-of-date cache matters.
    """
    bursts, roles, staleness, _ = map(np.array, zip(*windows, strict=True))
    chance, places = np.random.default_rng(0), bursts - bursts.min()
    sides = np.tile(np.arange(RESAMPLES) % 2, (places.max() // 2 + 1, 1))
    is_kept = places % 2 == chance.permuted(sides, axis=1)[places // 2].T
    objects = np.vstack([np.ones(len(windows)), np.where(is_kept, 1, LAST_RESORT**3)])
    doubts = np.outer(np.arange(RESAMPLES + 1) % 2, staleness).clip(LAST_RESORT)
    costs = objects * np.choose(roles, [LAST_RESORT**2, doubts, 1])
    return list(map(Trust, objects, costs))


class Scales:
    """One thread's. A visit is one of its rows in a window in which that row ran."""

    def __init__(
        self, book: ThreadBook, rows: Columns, strata: Strata, windows: Sequence[Window]
    ) -> None:
        self.rows = rows  # as simulated
        names, self._width = count_names(rows), len(windows)
        window, self._cells, self._amounts = book.costs.joined()
        row, column = np.divmod(self._cells, len(names))
        visits, self._visit = np.unique(row * self._width + window, return_inverse=True)
        self.row, self.window = np.divmod(visits, self._width)
        self._shape = len(rows["site"]), len(names)

        def by_visit(name: str) -> Floats:
            amounts = self._amounts * (column == names.index(name))
            return np.bincount(self._visit, amounts, len(visits))

        self.cycles = by_visit("cycles")
        site = rows["site"][self.row]
        witness = self._witness = strata.of_site[site]
        runs = np.maximum(by_visit("loads"), by_visit("stores"))
        self._accesses = runs + by_visit("prefetches")
        runs *= (witness > 0) & (strata.own_site[witness] == site)
        gap, counted, counts = book.gaps.joined()
        counts = counts / strata.units[counted]
        # These two are by witness.
        self.simulated = np.bincount(witness.clip(0), runs, strata.count)
        self.skipped = np.bincount(counted, counts, strata.count)

        is_dealt = (self.simulated > 0) & (self.skipped > 0)
        places: Column = np.where(is_dealt, np.cumsum(is_dealt), 0)
        bursts = np.array([window.burst for window in windows])
        gaps = np.arange(max(bursts.max(), gap.max(initial=0)) + 1)
        self._place = places[witness.clip(0)]  # 0 is a row for all that get nothing
        self._runs = _table(self._place, self.window, runs, places.max() + 1, self._width)
        self._gaps = _table(places[counted], gap, counts, places.max() + 1, len(gaps))
        self._runs[0], self._gaps[0] = 0, 0
        # A jump from other code may pass a witness by. One that is hardly seen is then no guide.
        self._own_runs = self._runs.copy()
        prior = PRIOR / max(self._runs.sum(), 1)
        self._runs += prior * self._runs.sum(axis=0)
        self._gaps += prior * self._gaps.sum(axis=0)
        self._runs[0], self._gaps[0] = 1, 0
        self._due = self._own_runs.sum(axis=1) * self._gaps.sum(axis=1) / self._runs.sum(axis=1)
        self._is_glimpses = np.array([window.role == Role.GLIMPSES for window in windows])
        self._nearness = nearness(gaps[:, None] - bursts - 0.5 * ~self._is_glimpses)
        self._is_unwitnessed = (witness == 0) | ((witness > 0) & (self.simulated[witness] == 0))

    def weigh(self, trust: Trust, top_ups: Floats) -> Floats:
        """For each visit. `top_ups` are by witness, for the threads that were never seen there."""
        crowds = self._runs + ENOUGH
        counting = self._deal(
            trust.objects / np.where(self._is_glimpses, GLIMPSED, crowds), top_ups
        )
        costing = self._deal(trust.costs / crowds, top_ups)
        wanted, found = (np.bincount(self.row, self._accesses * w) for w in (counting, costing))
        weights: Floats = costing * ratio(wanted, found)[self.row]
        return weights

    def _deal(self, pull: Floats, top_ups: Floats) -> Floats:
        """`pull` is that of one execution in each window."""
        shares = self._gaps / ((pull * self._runs) @ self._nearness.T)
        dealt = pull * (shares @ self._nearness)
        # Lent executions near a gap take much of it, which real ones further off must make up.
        shortfall = ratio(self._due, (dealt * self._own_runs).sum(axis=1))
        dealt *= np.where(self._own_runs > 0, shortfall[:, None], 1)
        weights: Floats = (1 + dealt)[self._place, self.window]
        weights *= top_ups[self._witness.clip(0)]
        # Code that has no witness goes with the rest of its window.
        is_witnessed = (self._witness > 0) & ~self._is_unwitnessed
        means = self.by_window(weights, is_witnessed)
        weights[self._is_unwitnessed] = means[self.window[self._is_unwitnessed]]
        return weights

    def by_window(self, weights: Floats, among: Floats | bool = True) -> Floats:
        """The mean weight of a cycle."""
        cycles = self.cycles * among
        raw, scaled = (np.bincount(self.window, c, self._width) for c in (cycles, cycles * weights))
        return ratio(scaled, raw)

    def warm_accesses(self) -> Column:
        """By row: those that were simulated in bursts."""
        accesses = self._accesses * ~self._is_glimpses[self.window]
        return whole(np.bincount(self.row, accesses, self._shape[0]))

    def first_windows(self) -> Column:
        """By row."""
        firsts = np.full(self._shape[0], self._width)
        np.minimum.at(firsts, self.row, self.window)
        return firsts

    def counts(self, weights: Floats) -> Floats:
        """By row and name of count."""
        rows, names = self._shape
        amounts = self._amounts * weights[self._visit]
        return np.bincount(self._cells, amounts, rows * names).reshape(rows, names)


def nearness(distances: Floats) -> Floats:
    """They count bursts."""
    near: Floats = np.maximum(np.abs(distances), NEAREST) ** -3
    return near


def ratio(estimated: Floats, simulated: Floats) -> Floats:
    """1 where nothing was simulated."""
    ones: Floats = np.ones(len(simulated))
    np.divide(estimated, simulated, out=ones, where=simulated > 0)
    return ones


def whole(amounts: Floats) -> Column:
    return np.rint(amounts).astype(np.int64)


def _table(rows: Column, columns: Column, amounts: Floats, height: int, width: int) -> Floats:
    cells = np.bincount(rows * width + columns, amounts, height * width)
    return cells.reshape(height, width).astype(float)
