"""Gathers the changes to each variable, and refuses those that cannot be made."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from whymiss.advise.changes import PLACEMENTS, Change, Verb
from whymiss.errors import WhymissError
from whymiss.events.objects import Origin
from whymiss.whatif.layout import Changes, Layout, lay_out
from whymiss.whatif.variables import Directory

RELOCATIONS = Verb.PAD, Verb.ALIGN, Verb.REPLICATE


@dataclass(frozen=True, eq=False)
class Plan:
    """For the objects of a variable that have one type."""

    name: str
    changes: Changes
    layout: Layout

    @cached_property
    def placement(self) -> Change | None:
        return next((self.changes[verb] for verb in PLACEMENTS if verb in self.changes), None)

    @cached_property
    def moves(self) -> bool:
        return not self.layout.fits_in_place or any(verb in self.changes for verb in RELOCATIONS)

    @cached_property
    def wants_huge_pages(self) -> bool:
        return Verb.HUGE_PAGES in self.changes

    @cached_property
    def alignment(self) -> int:
        return self.option(Verb.ALIGN, "to") or 1

    @cached_property
    def padding(self) -> int:
        return self.option(Verb.PAD, "by")

    def option(self, verb: Verb, name: str) -> int:
        """0 without that change."""
        return (self.changes[verb].options[name] or 0) if verb in self.changes else 0


Plans = dict[Origin, Plan]


def make_plans(changes: Sequence[Change], directory: Directory) -> tuple[Plans, list[str]]:
    """Also returns a note on each namesake that had to be left as it is."""
    gathered: defaultdict[Origin, dict[Verb, Change]] = defaultdict(dict)
    subjects = [(change, directory.origins(change)) for change in changes]
    for change, origins in subjects:
        for origin in origins:
            _add(gathered[origin], change)

    plans: Plans = {}
    alike: dict[object, Plan] = {}
    refusals: dict[Origin, WhymissError] = {}
    for origin, own in gathered.items():
        name, shape = directory.names.describe(origin).name, directory.names.shape(origin)
        key = name, shape, *(change.text for change in own.values())
        try:
            if key not in alike:
                alike[key] = Plan(name, own, lay_out(own, shape, _sites(own, directory)))
            plans[origin] = alike[key]
        except WhymissError as refusal:
            refusals[origin] = refusal
    for _, origins in subjects:
        if not any(origin in plans for origin in origins):
            raise refusals[origins[0]]
    notes = {f"Some blocks were left as they are. {refusal}" for refusal in refusals.values()}
    return plans, sorted(notes)


def _add(changes: dict[Verb, Change], change: Change) -> None:
    for other in changes.values():
        if change.undoes(other):
            raise change.refusal(f"it undoes {other.text!r}; try each in its own replay.")
    changes[change.verb] = change


def _sites(changes: Changes, directory: Directory) -> list[int] | None:
    change = changes.get(Verb.TRANSPOSE)
    if change and change.options["in"]:
        return directory.sites(change, change.options["in"])
    return None
