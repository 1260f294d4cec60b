"""What the numbers in a batch of events stand for."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whymiss.errors import WhymissError
from whymiss.events.objects import Offsets, Origin
from whymiss.events.sites import CodeAddress, Sites
from whymiss.kernel.processor import IS_X86
from whymiss.machine import Machine
from whymiss.probes.selector import CALLS
from whymiss.probes.spelling import is_member, part_of
from whymiss.simulate.results import cost_names
from whymiss.simulate.switchboard import Place
from whymiss.symbols.descriptions import Basis, Description, Location
from whymiss.symbols.elf import load_elf
from whymiss.symbols.naming import Naming
from whymiss.trace.names import StoredNames

Array = NDArray[Any]

_NOWHERE = Location("", None, None, "")
_POINTER = re.compile(r"(vector|unique_ptr|shared_ptr)<.*|.*(\*|\(:\))")  # a type's name
_UNOWNED = re.compile(r"\w+ at ")  # and not: heap of libc.so.6 at main.c:3


def look_up(keys: Array, value_of: Callable[[int], object], dtype: type = object) -> Array:
    """Asks once for each distinct key."""
    counts = np.bincount(keys)
    numbers = np.flatnonzero(counts)
    table: Array = np.empty(len(counts), dtype)
    table[numbers] = [value_of(number) for number in numbers.tolist()]
    return table.take(keys)


class Catalog:
    def __init__(
        self, machine: Machine, sites: Sites, names: Naming, origins: list[Origin], rank: int | None
    ) -> None:
        self.machine, self.sites, self.names, self.rank = machine, sites, names, rank
        self.origins = origins  # the simulator's own list, which grows
        self.is_live = not isinstance(names, StoredNames)
        self.cost_names = cost_names(machine)
        self.locate = cache(lambda site: names.locate(site) if site else _NOWHERE)
        self._fortran_modules = cache(lambda site: names.fortran_modules(site) if site else {})
        self._fortran_module = cache(names.fortran_module)
        self.instruction = cache(lambda site: _disassemble(sites.addresses[site]))
        self.places: list[Place] = []
        self._numbers: dict[Place, int] = {}
        self._table = np.zeros((len(Place._fields), 0), np.int64)
        self._tabled = 0

    def number(self, place: Place) -> int:
        number = self._numbers.setdefault(place, len(self.places))
        if number == len(self.places):
            self.places.append(place)
        return number

    def column(self, name: str) -> Array:
        """One field of every place."""
        count = len(self.places)
        if count > self._tabled:
            if count > self._table.shape[1]:
                self._table = np.pad(self._table, ((0, 0), (0, count)))
            self._table[:, self._tabled : count] = np.array(self.places[self._tabled :]).T
            self._tabled = count
        column: Array = self._table[Place._fields.index(name)]
        return column

    def function(self, place: Place) -> str:
        if place.event in CALLS:
            return self.names.function_name(place.function)
        return self.locate(place.site).function

    def functions_at(self, site: int) -> list[str]:
        """The site's own, and the one that this may have been inlined into."""
        outer = int(self.sites.table["function"][site])
        own = self.locate(site).function
        own = _qualified(own, self._fortran_modules(site).get(own))
        return [own, *([self.qualified_name(outer)] if outer else [])]

    def qualified_name(self, function: int) -> str:
        return _qualified(self.names.function_name(function), self._fortran_module(function))

    @property
    def all_origins(self) -> list[Origin]:
        """A trace lists even those that its replay has not come to."""
        return self.names.origins if isinstance(self.names, StoredNames) else self.origins

    def field_meant(self, text: str, origin: Origin) -> str | None:
        """Empty if the text names the whole object, and None if it names no part of it."""
        field = part_of(text, self.names.describe(origin))
        return field if not field or is_member(field, self.names.members(origin)) else None

    def describe(self, object: int) -> Description:
        return self.names.describe(self.origins[object])

    def is_final(self, object: int) -> bool:
        """Whether the object has the name that it will have in the profile."""
        if not self.is_live or not self.origins[object].calls:
            return True
        found = self.describe(object)
        if found.basis == Basis.SOURCE:  # nothing outlives a global, or a variable of main
            return bool(found.declared and found.declared.function in ("", "main"))
        # Only a block that the user's own code wanted, with debug info, may yet find an owner.
        return not _UNOWNED.match(found.name) or bool(found.needs_debug_info)

    def may_hold_pointers(self, object: int) -> bool:
        element = self.names.shape(self.origins[object]).element
        if not element:  # without debug info, a pointer lends its symbol to its block
            return bool(self.describe(object).needs_debug_info)
        return element.is_record or self.is_pointer(object, "")

    def is_pointer(self, object: int, field: str) -> bool:
        origin = self.origins[object]
        types = {member.field: member.type for member in self.names.members(origin)}
        if element := self.names.shape(origin).element:
            types[""] = element.name
        return bool(_POINTER.fullmatch(types.get(field, "")))

    def indices(self, object: int, offsets: Array) -> Array:
        size, skew = self.describe(object).element_size, self.names.shape(self.origins[object]).skew
        if not size:
            return np.full_like(offsets, -1)
        return np.where(offsets >= skew, (offsets - skew) // size, -1)

    def fields(self, object: int, offsets: Array, sizes: Array) -> tuple[list[str], Array]:
        """The names that occur, and an index into them for each access."""
        origin = self.origins[object]
        element, skew, _, _ = self.names.shape(origin)
        if not element or not element.is_record or not element.stride:
            return [""], np.zeros_like(offsets)
        folded = np.where(offsets >= skew, (offsets - skew) % element.stride + skew, -1)
        shapes, codes = np.unique(folded << 16 | np.minimum(sizes, 0xFFFF), return_inverse=True)
        starts = (divmod(shape, 1 << 16) for shape in shapes.tolist())
        fields = [self.names.field(origin, Offsets(at, at, 0), size) or "" for at, size in starts]
        return fields, codes


def _qualified(function: str, module: str | None) -> str:
    """A profile's names leave out Fortran's modules."""
    return f"{module}::{function}" if module else function


def _disassemble(at: CodeAddress) -> str:
    if not IS_X86:
        return ""
    from whymiss.symbols.x86.decode import instruction_at

    try:
        instruction = instruction_at(load_elf(at.path), at.address)
    except WhymissError:
        return ""
    return "" if instruction.is_invalid else format(instruction, "ixsB")
