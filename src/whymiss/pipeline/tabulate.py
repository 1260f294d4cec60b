"""Turns an outcome's numbers into a profile's tables, asking for each name only once."""

import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from whymiss.events.objects import Offsets, Origin
from whymiss.pipeline.outcome import Outcome
from whymiss.profile.writer import Coded, Column, Run, Table
from whymiss.symbols.descriptions import Description

_CAUSES = ("misses", "cold", "capacity", "conflict")
_PER_LEVEL = re.compile(r"(l|tlb)\d+_\w+")


def tabulate(outcome: Outcome) -> Run:
    rows = outcome.results.rows
    ids, object_codes = np.unique(rows["object"], return_inverse=True)
    objects = _objects(outcome, ids.tolist())
    typed = [name is not None for name in objects["element_type"]]
    levels = outcome.results.levels
    tables: dict[str, Table] = {
        "costs": {
            "process": rows["process"],
            "thread": rows["thread"],
            **_places(outcome),
            "object": Coded(objects["object"], object_codes),
            "object_id": rows["object"],
            "field": _fields(outcome, np.array(typed, bool)[object_codes]),
            **_counts(outcome),
        },
        "objects": objects,
        "functions": _functions(outcome),
        "levels": {column: [level[column] for level in levels] for column in levels[0]},
        "processes": {
            "process": [process.number for process in outcome.processes],
            **_attributes(outcome.processes, "pid", "parent", "executable"),
        },
        "unfollowed": _attributes(outcome.unfollowed, "executable", "reason"),
        # After the names, since damaged debug info shows only when it is read.
        "notes": {"note": [*outcome.notes, *outcome.names.notes()]},
        "runs": {
            "source": ["simulation"],
            **_attributes([outcome], "command", "exit_status", "partial", "seconds"),
            "machine_json": [msgspec.json.encode(outcome.machine).decode()],
        },
    }
    return Run(outcome.machine.name, tables)


def _places(outcome: Outcome) -> Table:
    rows, sites = outcome.results.rows, outcome.sites
    charged = np.where(rows["caller"] != 0, rows["caller"], rows["site"])
    numbers, codes = np.unique(charged, return_inverse=True)
    locations = outcome.names.locate_all(numbers.tolist())
    columns = _attributes(locations, "function", "file", "line", "module")
    columns["address"] = [sites.addresses[site].address for site in numbers.tolist()]
    # Code without a line has nothing inlined, and may be in no function at all, as a PLT is.
    functions = sites.table["function"][numbers].tolist()
    columns["outer_function"] = [
        outcome.names.function_name(function) if function and location.line else location.function
        for location, function in zip(locations, functions, strict=True)
    ]
    return {name: Coded(values, codes) for name, values in columns.items()}


def _fields(outcome: Outcome, is_typed: NDArray[np.bool_]) -> Coded:
    """Only rows whose object has a known type can have one."""
    rows, origins = outcome.results.rows, outcome.results.origins
    columns = [rows[name] for name in ("object", "offset_low", "offset_high", "offset_step")]
    columns.append(outcome.sites.table["size"][rows["site"]])
    accesses, typed_codes = _distinct([column[is_typed] for column in columns])
    fields = [
        outcome.names.field(object, origins[object], Offsets(low, high, step), size)
        for object, low, high, step, size in accesses
    ]
    codes = np.full(len(is_typed), len(fields))
    codes[is_typed] = typed_codes
    return Coded([*fields, None], codes)


def _distinct(columns: list[NDArray[Any]]) -> tuple[Iterator[tuple[int, ...]], NDArray[np.intp]]:
    """The distinct rows, and each row's index among them. np.unique(axis=0) is far slower."""
    order = np.lexsort(columns)
    columns = [column[order] for column in columns]
    is_first = np.ones(len(order), bool)
    is_first[1:] = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    codes = np.empty_like(order)
    codes[order] = np.cumsum(is_first) - 1
    return zip(*(column[is_first].tolist() for column in columns), strict=True), codes


def _counts(outcome: Outcome) -> Table:
    rows, machine = outcome.results.rows, outcome.machine
    columns: dict[str, Column] = {name: rows[name] for name in ("loads", "stores", "prefetches")}
    columns |= {name: rows[name] for name in rows if _PER_LEVEL.fullmatch(name)}
    columns |= {f"llc_{cause}": rows[f"l{len(machine.caches)}_{cause}"] for cause in _CAUSES}
    if machine.tlbs:
        columns["tlb_misses"] = rows[f"tlb{len(machine.tlbs)}_misses"]
    return columns | _memtime(outcome, rows)


def _objects(outcome: Outcome, ids: list[int]) -> dict[str, Sequence[object]]:
    results = outcome.results
    origins = [results.origins[number] for number in ids]
    descriptions = list(map(outcome.names.describe, ids, origins))
    places = [description.where for description in descriptions]
    return {
        "object_id": ids,
        "object": [description.name for description in descriptions],
        "variable_id": list(map(_variable_id, origins, descriptions)),
        "storage": [origin.storage.value for origin in origins],
        "basis": [description.basis.value for description in descriptions],
        **_attributes(descriptions, "named", "needs_debug_info", "element_type", "element_size"),
        **_attributes(places, "function", "file", "line"),
        # What was never placed or allocated has an unknown size, not a size of zero.
        "peak_bytes": [size or None for size in results.peak_bytes[ids].tolist()],
        "blocks": [number or None for number in results.blocks[ids].tolist()],
    }


def _variable_id(origin: Origin, description: Description) -> int:
    """Tells namesakes apart. One variable has one, whichever call stack or run it is seen in."""
    where = description.where
    place = description.declared or (where and where._replace(line=None))
    identity = description.name, origin.storage.value, origin.path, origin.address, *(place or ())
    return zlib.crc32(ascii(identity).encode())


def _functions(outcome: Outcome) -> Table:
    inclusive = outcome.results.inclusive
    counts = ["process", "thread", "loads", "stores", "l1_misses", "llc_misses"]
    if outcome.machine.tlbs:
        counts.append("tlb_misses")
    return {
        "function": _function_names(outcome, inclusive["function"]),
        "module": Coded([entry.path for entry in outcome.sites.functions], inclusive["function"]),
        **{name: inclusive[name] for name in counts},
        **_memtime(outcome, inclusive),
    }


def _function_names(outcome: Outcome, functions: NDArray[Any]) -> Coded:
    numbers, codes = np.unique(functions, return_inverse=True)
    name = outcome.names.function_name
    return Coded([name(number) if number else None for number in numbers.tolist()], codes)


def _memtime(outcome: Outcome, rows: Mapping[str, NDArray[Any]]) -> dict[str, Column]:
    return {"memtime": rows["cycles"] / (outcome.machine.ghz * 1e9)}


def _attributes(items: Sequence[object], *names: str) -> dict[str, Sequence[object]]:
    """A column for each attribute. An item of None is a row of NULLs."""
    return {name: [item and getattr(item, name) for item in items] for name in names}
