"""Boils a run's rows, which may be millions, down to the few uses of variables that cost time."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from whymiss.profile.writer import Coded, Table
from whymiss.symbols.libraries import MPI_FILE, is_library_source, is_runtime
from whymiss.text import where

Numbers = NDArray[Any]
Key = TypeVar("Key", bound=Hashable)

_TRAITS = "storage", "file", "element_type", "element_size", "row_size", "named"
_MOST_USES = 3000
_LEAST_SHARE = 1e-5  # of memory time


class Place(NamedTuple):
    function: str | None
    file: str | None
    line: int | None

    @classmethod
    def at(cls, table: Table, row: int) -> "Place":
        return cls(*(cell(table, name, row) for name in cls._fields))

    def __str__(self) -> str:
        return where(self._asdict())


@dataclass(eq=False)
class Variable:
    name: str
    variable_id: int
    storage: str
    file: str | None
    element_type: str | None
    element_size: int | None
    row_size: int | None
    named: bool
    is_data: bool  # the programmer's to change, unlike a whole stack or a library's buffers
    size: int = 0
    blocks: int = 0
    objects: list[int] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Use:
    """What one instruction did to one variable, in all threads."""

    number: int
    variable: Variable
    place: Place
    function: str | None  # the compiled one
    field: str | None
    size: int  # of an access
    low: int  # it touched only the offsets low, low + step, ... high
    high: int
    step: int
    stride: int | None  # of most of its moves; 0 if they are irregular, and None if unknown
    in_huge_pages: bool
    counts: Mapping[str, float]

    def __getitem__(self, column: str) -> float:
        return self.counts.get(column, 0)

    @property
    def accesses(self) -> float:
        """A read-modify-write is one."""
        return max(self["loads"], self["stores"])

    def fetched(self, level: int) -> float:
        """The lines that it needed brought into a cache, whether or not a prefetcher hid that."""
        return self[f"l{level}_misses"] + self[f"l{level}_useful"]

    def is_mostly(self, level: int, *causes: str) -> bool:
        misses = sum(self[f"l{level}_{cause}"] for cause in causes)
        return 2 * misses > self[f"l{level}_misses"]


def cell(table: Table, name: str, row: int) -> Any:
    column = table[name]
    value = column.values[column.codes[row]] if isinstance(column, Coded) else column[row]
    if value is np.ma.masked:
        return None
    return value.item() if isinstance(value, np.generic) else value


def numbers(table: Table, name: str) -> Numbers:
    """A coded column gives its codes."""
    column = table[name]
    return column.codes if isinstance(column, Coded) else np.asarray(column)


def variables_by_object(objects: Table) -> dict[int, Variable]:
    variables: dict[tuple[str, int], Variable] = {}
    by_object = {}
    columns: list[Any] = list(objects.values())
    for values in zip(*columns, strict=True):
        row = dict(zip(objects, values, strict=True))
        key = row["object"], row["variable_id"]
        if key not in variables:
            traits = {name: row[name] for name in _TRAITS}
            is_data = row["basis"] not in ("region", "none")
            variables[key] = Variable(*key, **traits, is_data=is_data)
        variable = by_object[row["object_id"]] = variables[key]
        variable.size += row["peak_bytes"] or 0
        variable.blocks += row["blocks"] or 0
        variable.objects.append(row["object_id"])
    return by_object


def gather_uses(
    costs: Table, counts: Mapping[str, Numbers], variables: Mapping[int, Variable]
) -> tuple[list[Use], Numbers]:
    """The uses, the costliest first, and each row's number among them or else -1."""
    first_object = np.zeros(max(variables, default=0) + 1, np.int64)
    first_object[list(variables)] = [each.objects[0] for each in variables.values()]
    keys = numbers(costs, "line").astype(np.int64) << 32 | first_object[numbers(costs, "object_id")]
    codes = np.unique(keys, return_inverse=True)[1]
    memtime = np.bincount(codes, counts["memtime"])
    kept = np.argsort(-memtime, kind="stable")[:_MOST_USES]
    kept = kept[memtime[kept] > _LEAST_SHARE * memtime.sum()]
    renumbered = np.full(len(memtime), -1)
    renumbered[kept] = np.arange(len(kept))
    use_of_row = renumbered[codes]
    if not len(kept):
        return [], use_of_row

    rows = np.flatnonzero(use_of_row >= 0)
    rows = rows[np.argsort(use_of_row[rows].astype(np.uint16), kind="stable")]
    starts = np.searchsorted(use_of_row[rows], np.arange(len(kept)))
    sums = {name: np.add.reduceat(each[rows], starts).tolist() for name, each in counts.items()}
    grids = _grids(costs, rows, starts, use_of_row[rows])
    uses = []
    for number, (own, grid) in enumerate(zip(np.split(rows, starts[1:]), grids, strict=True)):
        row = int(own[counts["memtime"][own].argmax()])
        variable = variables[cell(costs, "object_id", row)]
        if variable.is_data and not _is_installed(cell(costs, "module", row) or ""):
            use = Use(
                number,
                variable,
                Place.at(costs, row),
                cell(costs, "outer_function", row),
                cell(costs, "field", row),
                cell(costs, "access_size", row) or 1,
                *grid,
                cell(costs, "stride", row),
                bool(cell(costs, "huge_pages", row)),
                {name: column[number] for name, column in sums.items()},
            )
            uses.append(use)
    return uses, use_of_row


def _grids(
    costs: Table, rows: Numbers, starts: Numbers, uses: Numbers
) -> Iterable[tuple[int, int, int]]:
    low, high, step = (numbers(costs, f"offset_{name}")[rows] for name in ("low", "high", "step"))
    lowest = np.minimum.reduceat(low, starts)
    steps = np.gcd.reduceat(np.gcd(step, low - lowest[uses]), starts)
    highest = np.maximum.reduceat(high, starts)
    return zip(lowest.tolist(), highest.tolist(), steps.tolist(), strict=True)


def _is_installed(module: str) -> bool:
    return is_runtime(module) or bool(re.search(MPI_FILE, module))


def total(uses: Iterable[Use], column: str = "memtime") -> float:
    return sum(use[column] for use in uses)


def footprint(uses: Iterable[Use]) -> int:
    """The bytes that they range over, which can be far fewer than were declared."""
    return sum(
        min(
            (max(use.high + use.size for use in own) - min(use.low for use in own))
            * (variable.blocks or 1),
            variable.size,
        )
        for variable, own in by_variable(uses).items()
    )


def grouped(uses: Iterable[Use], key: Callable[[Use], Key]) -> dict[Key, list[Use]]:
    """The costliest group first."""
    groups = defaultdict(list)
    for use in uses:
        groups[key(use)].append(use)
    return dict(sorted(groups.items(), key=lambda group: -total(group[1])))


def by_variable(uses: Iterable[Use]) -> dict[Variable, list[Use]]:
    return grouped(uses, lambda use: use.variable)


def by_function(uses: Iterable[Use]) -> list[list[Use]]:
    return list(grouped(uses, lambda use: use.function).values())


def hottest_place(uses: Iterable[Use]) -> Place:
    """One of the programmer's own lines, if there is any."""
    places = grouped(uses, lambda use: use.place)
    return min(places, key=lambda place: is_library_source(place.file or ""))
