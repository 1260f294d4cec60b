"""Finds the objects and the code that a change names."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from whymiss.advise.changes import Change
from whymiss.events.objects import Origin, Storage
from whymiss.events.sites import Sites
from whymiss.spelling import hint, matching
from whymiss.symbols.descriptions import Basis, Description, Location
from whymiss.symbols.naming import Naming

CHANGEABLE = Storage.HEAP, Storage.STATIC, Storage.MAPPING
_LINES = re.compile(r"[^,]+: ?\d+( ?,[^,]+: ?\d+)*")


class Directory:
    def __init__(self, sites: Sites, names: Naming, origins: Iterable[Origin]) -> None:
        self.names = names
        self._sites = sites
        self._origins: defaultdict[str, list[Origin]] = defaultdict(list)
        self._namesakes: defaultdict[str, list[Origin]] = defaultdict(list)
        # Those that a hint lists first come first.
        for origin in sorted(origins, key=self._obscurity):
            description = names.describe(origin)
            self._origins[description.name].append(origin)
            for trait in _traits(origin, description):
                self._namesakes[f"{description.name} ({trait})"].append(origin)

    def origins(self, change: Change) -> list[Origin]:
        """Of all variables of that name, unless it is qualified as reports qualify namesakes."""
        for known in self._origins, self._namesakes:
            if found := [o for name in matching(change.subject, known) for o in known[name]]:
                break
        else:
            advice = hint(change.subject, self._origins)
            raise change.refusal(f"the trace has no variable {change.subject!r}; {advice}")
        if not (changeable := list(filter(self._is_changeable, found))):
            raise change.refusal(
                f"{change.subject} is {self._nature(found[0])}; name a variable that is static, "
                "on the heap or mapped."
            )
        return self._without_owners(changeable)

    def sites(self, change: Change, code: str) -> list[int]:
        """Those of some source lines, or of a function and of what is inlined into it."""
        if _LINES.fullmatch(code):
            kind, known, parts = "access at", self._lines, code.split(",")
        else:
            kind, known, parts = "function", self._functions, [code]
        sites: set[int] = set()
        for part in parts:
            if not (names := matching(part, known)):
                raise change.refusal(f"the trace has no {kind} {part!r}; {hint(part, known)}")
            sites.update(site for name in names for site in known[name])
        return sorted(sites)

    @cached_property
    def _lines(self) -> dict[str, list[int]]:
        sites = defaultdict(list)
        for site in range(1, len(self._sites.addresses)):
            if line := _line(self.names.locate(site)):
                sites[line].append(site)
        return sites

    @cached_property
    def _functions(self) -> dict[str, list[int]]:
        sites = defaultdict(list)
        numbers = self._sites.table["function"][1 : len(self._sites.addresses)].tolist()
        for site, number in enumerate(numbers, 1):
            modules = self.names.fortran_modules(site)
            names = self.names.locate(site).function, self.names.function_name(number)
            for name in *names, *(f"{module}::{each}" for each, module in modules.items()):
                # gcc names a parallel region or a clone after its function: solve._omp_fn.0.
                for spelling in {name, re.split(r"[.(]", name)[0]}:
                    sites[spelling].append(site)
        return sites

    def _without_owners(self, origins: list[Origin]) -> list[Origin]:
        """A static pointer or container has the name of its blocks, which are what is meant."""
        declared = {origin: self.names.describe(origin).declared for origin in origins}
        owners = {place for origin, place in declared.items() if origin.storage != Storage.STATIC}
        owners.discard(None)
        return [
            origin
            for origin, place in declared.items()
            if origin.storage != Storage.STATIC or place not in owners
        ]

    def _is_changeable(self, origin: Origin) -> bool:
        is_region = self.names.describe(origin).basis in (Basis.REGION, Basis.NONE)
        return origin.storage in CHANGEABLE and not is_region

    def _nature(self, origin: Origin) -> str:
        natures = {Storage.STACK: "on the stack", Storage.THREAD_LOCAL: "thread-local"}
        return natures.get(origin.storage, "not one variable")

    def _obscurity(self, origin: Origin) -> tuple[bool, bool]:
        return not self._is_changeable(origin), self.names.describe(origin).basis != Basis.SOURCE


def _traits(origin: Origin, description: Description) -> set[str]:
    storage, where = origin.storage.value, description.where
    places = [place for place in (where.function, _line(where)) if place] if where else []
    return {storage, *places, *(f"{storage}, {place}" for place in places)}


def _line(location: Location) -> str | None:
    return location.file and f"{os.path.basename(location.file)}:{location.line}"
