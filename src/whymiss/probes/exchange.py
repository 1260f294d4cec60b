"""Connects the probes to one simulator."""

from collections.abc import Callable, Iterator, Sequence

from whymiss.probes.catalog import Catalog
from whymiss.probes.definition import Probe
from whymiss.probes.events import Events
from whymiss.probes.listener import Listener
from whymiss.probes.mistakes import unknown_names
from whymiss.probes.selector import ACCESSES
from whymiss.probes.words import SelectorError
from whymiss.simulate.switchboard import Batch, Place, Switchboard


class Exchange:
    def __init__(
        self, probes: Sequence[Probe], catalog: Catalog, call: Callable[[Probe, Events], None]
    ) -> None:
        self._catalog, self._call = catalog, call
        self._listeners = [Listener(probe, catalog) for probe in probes]
        wishes = [listener.wishes for listener in self._listeners]
        self.board = Switchboard(self, wishes, len(catalog.cost_names))

    def wants(self, object: int) -> bool:
        return any(listener.wants(object) for listener in self._listeners)

    def is_own(self, site: int) -> bool:
        return self._catalog.locate(site).line is not None

    def route(self, place: Place) -> tuple[int, int]:
        logs = sum(each.takes(place) << number for number, each in enumerate(self._listeners))
        return logs, self._catalog.number(place) if logs else 0

    def is_urgent(self) -> bool:
        return any(
            not matcher.variable or not matcher.variable.is_found
            for listener in self._listeners
            if listener.probe.selector.kinds & ACCESSES or listener.probe.selector.threshold
            for matcher in listener.matchers
        )

    def deliver(self, log: int, batch: Batch) -> None:
        self._listeners[log].add(Events(self._catalog, batch))
        self._release(self._listeners[log])

    def flush(self, is_last: bool) -> None:
        """Delivers even the batches that are not full."""
        for number, listener in enumerate(self._listeners):
            self.board.flush(number)
            for variable in listener.variables:
                listener.has_changed |= variable.recall()
            self._release(listener, is_last)

    def _release(self, listener: Listener, is_last: bool = False) -> None:
        for events in listener.release(is_last):
            self._call(listener.probe, events)
        if listener.has_changed:
            listener.has_changed = False
            self.board.review()

    def mistake(self) -> SelectorError | None:
        matchers = (matcher for listener in self._listeners for matcher in listener.matchers)
        return next(
            (error for each in matchers for error in unknown_names(each, self._catalog)), None
        )

    def notes(self) -> Iterator[str]:
        for listener in self._listeners:
            for variable in listener.variables:
                probe, name = listener.probe.name, variable.text
                if variable.was_late:
                    yield (
                        f"Probe {probe} may have missed the first events of {name}, which got that "
                        "name late; a replay of a recording gives it all of them."
                    )
                if variable.is_only_a_pointer:
                    yield (
                        f"Probe {probe} saw only the pointer {name}; what that points at goes by "
                        "another name, which `whymiss report` shows."
                    )
