"""Turns one probe's log into the events that it selected, in order."""

import time
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from whymiss.probes.catalog import Array, Catalog
from whymiss.probes.definition import Probe
from whymiss.probes.events import Events
from whymiss.probes.matching import Matcher, meets
from whymiss.simulate.switchboard import Place, Wishes

FEWEST_COUNTED = 1000  # before a threshold is judged: the first access always misses
# How long events wait for a suspect's name. A likely one is only held to the last of these.
SUSPECT_EVENTS = 1 << 20
SUSPECT_SECONDS = 10
MOST_HELD_BYTES = 256 << 20


class _Held(NamedTuple):
    events: Events
    objects: set[int]  # that were suspects when it came
    since: float
    size: int


class Listener:
    def __init__(self, probe: Probe, catalog: Catalog) -> None:
        self.probe = probe
        self.has_changed = False  # its mind on what it wants
        self._threshold = threshold = probe.selector.threshold  # None once it has been passed
        self._selected = Matcher(probe.selector, catalog)
        counted = [Matcher(threshold.counted, catalog)] if threshold else []
        self.matchers = [self._selected, *counted]
        self.variables = [each.variable for each in self.matchers if each.variable]
        self._active = list(self.matchers)
        self._is_exact = not (self.variables or probe.selector.verdicts)  # takes() says it all
        self._counted = self._met = 0
        self._held: deque[_Held] = deque()
        self._held_bytes = 0

    @property
    def wishes(self) -> Wishes:
        probe, selector = self.probe, self.probe.selector
        kinds = selector.kinds | (self._threshold.counted.kinds if self._threshold else set())
        only_misses = all(term.verdict and term.verdict.is_miss for term in selector.terms)
        return Wishes(
            sum(1 << kind for kind in kinds),
            stack_pointers=probe.stack_pointer,
            words=probe.values or probe.arguments,
            costs=probe.outcomes,
            effects=probe.evictions,
            only_misses=only_misses and not self._threshold,
        )

    def wants(self, object: int) -> bool:
        return sum(each.wants(object) for each in self._active) > 0  # each must hear of it

    def takes(self, place: Place) -> bool:
        return any(each.admits(place) and each.wants(place.object) for each in self._active)

    def add(self, events: Events) -> None:
        suspects: set[int] = set()
        for variable in self.variables:
            for object, rows in events._each_object() if variable.suspects else ():
                if object in variable.suspects:
                    variable.suspects[object] += len(rows)
                    suspects.add(object)
        size = sum(column.nbytes for column in events._batch.values())
        # A fresh one, so that no column is kept that was worked out under the old names.
        fresh = Events(events._catalog, events._batch)
        self._held.append(_Held(fresh, suspects, time.monotonic(), size))
        self._held_bytes += size

    def release(self, is_last: bool = False) -> Iterator[Events]:
        """The events that need wait no longer."""
        for variable in self.variables:
            self.has_changed |= variable.reconsider()
        while self._held and (is_last or not self._must_wait()):
            held = self._held.popleft()
            self._held_bytes -= held.size
            if self._is_exact:
                yield held.events
                continue
            keep = self._selected.select(held.events)
            if self._threshold:
                keep[: self._crossing(held.events)] = False
            if keep.all():
                yield held.events
            elif keep.any():
                yield held.events[keep]

    def _must_wait(self) -> bool:
        first, latest = self._held[0], self._held[-1]
        is_old = time.monotonic() - first.since > SUSPECT_SECONDS
        is_full = self._held_bytes > MOST_HELD_BYTES
        for variable in self.variables:
            for object in (first.objects | latest.objects) & variable.suspects.keys():
                is_first = object in first.objects
                is_dear = variable.suspects[object] > SUSPECT_EVENTS or (is_first and is_old)
                if (is_first and is_full) or (is_dear and not variable.is_likely(object)):
                    variable.dismiss(object)
                    self.has_changed = True
        return any(first.objects & variable.suspects.keys() for variable in self.variables)

    def _crossing(self, events: Events) -> int:
        """The row at which the threshold is passed, or the number of rows."""
        assert self._threshold
        counted = self._active[1].select(events)
        total: Array = self._counted + np.cumsum(counted)
        met: Array = self._met + np.cumsum(counted & meets(events, self._threshold.verdict))
        self._counted, self._met = int(total[-1]), int(met[-1])
        has_passed = (total >= FEWEST_COUNTED) & (met > self._threshold.share * total)
        if not has_passed.any():
            return len(events)
        self._threshold, self._active, self.has_changed = None, [self._selected], True
        return int(has_passed.argmax())
