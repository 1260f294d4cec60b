"""Columns of names for columns of numbers."""

import functools
import itertools
import zlib
from collections.abc import Sequence
from operator import itemgetter
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from whymiss.events.objects import Origin
from whymiss.events.sites import Sites
from whymiss.pipeline.tabulate.columns import attributes, distinct_numbers, distinct_rows
from whymiss.profile.writer import Coded, Table
from whymiss.symbols.descriptions import Description
from whymiss.symbols.members import FlatMember
from whymiss.symbols.naming import Naming

Numbers = NDArray[Any]

_MOST_CALLS = 2_000_000
_MOST_FIELDS = 200_000  # a compiler reaches the same struct along thousands of call paths


class Inventory(Protocol):
    """The objects, by number. A figure of 0 is unknown."""

    @property
    def origins(self) -> Sequence[Origin]: ...
    @property
    def peak_bytes(self) -> Numbers: ...
    @property
    def blocks(self) -> Numbers: ...
    @property
    def starts(self) -> Numbers: ...


class Labels:
    def __init__(self, names: Naming, results: Inventory) -> None:
        self._names, self._results = names, results
        self._origins = results.origins
        self._described: dict[int, Description] = {}
        self.locate = functools.cache(lambda site: names.locate(site) if site else None)

    def places(self, sites: Numbers) -> Table:
        numbers, codes = distinct_numbers(sites)
        columns = attributes(list(map(self.locate, numbers)), "function", "file", "line")
        return {name: Coded(values, codes) for name, values in columns.items()}

    def objects(self, objects: Numbers) -> Table:
        numbers, codes = distinct_numbers(objects)
        names = [self._describe(number).name for number in numbers]
        return {"object": Coded(names, codes), "object_id": objects}

    def fields(
        self, objects: Numbers, low: Numbers, high: Numbers, step: Numbers, sizes: Numbers
    ) -> Coded:
        """Only rows whose object has a known type can have one."""
        numbers, object_codes = distinct_numbers(objects)
        typed = [self._describe(number).element_type is not None for number in numbers]
        is_typed = np.array(typed, bool)[object_codes]
        accesses, typed_codes = distinct_rows(
            [column[is_typed] for column in (low, high, step, sizes, objects)]
        )
        fields: list[str | None] = []
        for object, own in itertools.groupby(accesses, key=itemgetter(-1)):
            fields += self._names.fields(self._origins[object], [each[:-1] for each in own])
        codes = np.full(len(is_typed), len(fields), np.int32)
        codes[is_typed] = typed_codes
        return Coded([*fields, None], codes)

    def members(self, objects: Numbers, offsets: Numbers, sizes: Numbers) -> Table:
        """The object, element and field at each offset into a block."""
        places, codes = distinct_rows([objects, offsets])
        return {
            **self.objects(objects),
            "element": Coded([self._element(*place) for place in places], codes),
            "field": self.fields(objects, offsets, offsets, np.zeros_like(offsets), sizes),
            "block_offset": offsets,
        }

    def objects_table(self) -> Table:
        """Of all the objects that were named so far."""
        ids = sorted(self._described)
        origins = [self._origins[number] for number in ids]
        descriptions = [self._described[number] for number in ids]
        places = [description.where for description in descriptions]
        return {
            "object_id": ids,
            "object": [description.name for description in descriptions],
            "variable_id": list(map(_variable_id, origins, descriptions)),
            "storage": [origin.storage.value for origin in origins],
            "basis": [description.basis.value for description in descriptions],
            **attributes(descriptions, "named", "needs_debug_info", "element_type", "element_size"),
            "row_size": [self._names.shape(origin).row or None for origin in origins],
            **attributes(places, "function", "file", "line"),
            # What was never placed or allocated has an unknown size, not a size of zero.
            "peak_bytes": [size or None for size in self._results.peak_bytes[ids].tolist()],
            "blocks": [number or None for number in self._results.blocks[ids].tolist()],
            "address": [start or None for start in self._results.starts[ids].tolist()],
        }

    def fields_table(self) -> Table:
        """The layout of those objects that are structs or arrays of them."""
        ids: list[int] = []
        members: list[FlatMember] = []
        for number, description in sorted(self._described.items()):
            if description.element_type and len(members) < _MOST_FIELDS:
                members += self._names.members(self._origins[number])
                ids += [number] * (len(members) - len(ids))
        return {
            **self.objects(np.array(ids, np.int64)),
            **attributes(members, "field", "type", "block_offset", "size"),
        }

    def allocation_stacks_table(self, sites: Sites) -> Table:
        """The calls that allocated each of those objects."""
        calls = (
            (number, depth, site)
            for number in sorted(self._described)
            for depth, site in enumerate(self._origins[number].calls)
        )
        ids, depths, own = np.fromiter(itertools.islice(calls, _MOST_CALLS), (np.int64, 3)).T
        numbers, codes = distinct_numbers(own)
        addresses = [sites.addresses[number] for number in numbers]
        return {
            **self.objects(ids),
            "depth": depths,
            **self.places(own),
            "module": Coded([each.path for each in addresses], codes),
            "address": np.array([each.address for each in addresses], np.uint64)[codes],
        }

    def source_files_table(self, sites: Numbers) -> Table:
        """The files of some sites and of the objects, as they were when the program ran."""
        places = list(map(self.locate, distinct_numbers(sites)[0]))
        places += [description.where for description in self._described.values()]
        by_file = {place.file: place for place in places if place}
        files = list(filter(None, map(self._names.source_file, by_file.values())))
        return attributes(files, "file", "sha256", "after_build")

    def _describe(self, object: int) -> Description:
        if object not in self._described:
            self._described[object] = self._names.describe(self._origins[object])
        return self._described[object]

    def _element(self, object: int, offset: int) -> int | None:
        """None unless the object has room for several."""
        size = self._describe(object).element_size
        if not size or self._results.peak_bytes[object] < 2 * size:
            return None
        return self._names.element(self._origins[object], offset)


def _variable_id(origin: Origin, description: Description) -> int:
    """Tells namesakes apart. One variable has one, whichever call stack or run it is seen in."""
    where = description.where
    place = description.declared or (where and where._replace(line=None))
    identity = description.name, origin.storage.value, origin.path, origin.address, *(place or ())
    return zlib.crc32(ascii(identity).encode())
