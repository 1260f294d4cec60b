"""Holds events against a selector."""

import numpy as np

from whymiss.probes.catalog import Array, Catalog
from whymiss.probes.events import Events
from whymiss.probes.selector import CALLS, Selector, Verdict
from whymiss.probes.spelling import is_at, is_function, is_in_function, is_within
from whymiss.probes.variable import Variable
from whymiss.simulate.switchboard import Place


def meets(events: Events, verdict: Verdict) -> Array:
    column = "cold" if verdict.is_cold else "misses" if verdict.is_miss else "hits"
    return np.asarray(getattr(events, f"{verdict.level}_{column}") > 0)


class Matcher:
    def __init__(self, selector: Selector, catalog: Catalog) -> None:
        self.selector = selector
        self.variable = Variable(selector.variable.text, catalog) if selector.variable else None
        self._catalog, self._kinds = catalog, selector.kinds

    def wants(self, object: int) -> bool:
        return not self.variable or self.variable.wants(object)

    def admits(self, place: Place) -> bool:
        """By all but its object and outcome."""
        selector = self.selector
        return (
            place.event in self._kinds
            and selector.thread in (None, place.thread)
            and (not selector.function or self._is_in(selector.function.text, place))
            and (not selector.line or is_at(selector.line, self._catalog.locate(place.site)))
        )

    def _is_in(self, function: str, place: Place) -> bool:
        where = self._catalog.locate(place.site)
        if place.event in CALLS:
            return is_function(function, self._catalog.qualified_name(place.function), where)
        return is_in_function(function, self._catalog.functions_at(place.site), where)

    def select(self, events: Events) -> Array:
        places = self._catalog.places
        keep = events._by_place(lambda number: self.admits(places[number]), bool)
        if any(term.verdict for term in self.selector.terms):
            terms = [
                np.isin(events.kind, list(kinds)) & (meets(events, verdict) if verdict else True)
                for kinds, verdict in self.selector.terms
            ]
            keep &= np.logical_or.reduce(terms)
        if self.variable:
            for object, rows in events._each_object():
                if (meant := self.variable.field(object)) is None:
                    keep[rows] = False
                elif meant:
                    offsets, sizes = events.offset[rows], events.size[rows]
                    fields, codes = self._catalog.fields(object, offsets, sizes)
                    keep[rows] &= np.array([is_within(each, meant) for each in fields]).take(codes)
        return keep
