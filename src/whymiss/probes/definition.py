"""A function, and the events that it is to be called with."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from whymiss.errors import WhymissError
from whymiss.probes.selector import ACCESSES, CALLS, LOADS_AND_STORES, Selector, parse

if TYPE_CHECKING:
    from whymiss.probes.events import Events

Handler = Callable[["Events"], object]
Finisher = Callable[[], object]


@dataclass(eq=False)
class Probe:
    name: str
    handler: Handler
    selector: Selector
    values: bool = False
    stack_pointer: bool = False
    arguments: bool = False
    outcomes: bool = False
    evictions: bool = False
    finishers: list[Finisher] = field(default_factory=list)

    def __post_init__(self) -> None:
        kinds = self.selector.kinds
        for option, wanted in (
            ("values", LOADS_AND_STORES),
            ("arguments", CALLS),
            ("outcomes", ACCESSES),
            ("evictions", ACCESSES),
        ):
            if getattr(self, option) and not kinds & wanted:
                raise WhymissError(
                    f"The events of probe {self.name} have no {option}; leave that option out."
                )
        self.outcomes |= self.evictions or bool(self.selector.verdicts)

    def __call__(self, events: "Events") -> object:
        return self.handler(events)

    def at_end(self, finisher: Finisher) -> Finisher:
        """Decorates a function that is called once, after the last events."""
        self.finishers.append(finisher)
        return finisher


def probe(
    selector: str,
    *,
    values: bool = False,
    stack_pointer: bool = False,
    arguments: bool = False,
    outcomes: bool = False,
    evictions: bool = False,
) -> Callable[[Handler], Probe]:
    """Decorates a function that takes Events. Each option adds columns to them, at some cost."""
    if not isinstance(selector, str):
        raise WhymissError('A probe needs a selector; write, say, @probe("stores to grid").')
    parsed = parse(selector)

    def decorate(handler: Handler) -> Probe:
        name = getattr(handler, "__name__", type(handler).__name__)
        return Probe(name, handler, parsed, values, stack_pointer, arguments, outcomes, evictions)

    return decorate
