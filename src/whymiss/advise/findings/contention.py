"""Who used the contended lines of a variable, for the two detectors of sharing."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from whymiss.advise.findings.evidence import Evidence
from whymiss.advise.findings.uses import Numbers, Use, Variable, by_variable, cell, numbers, total
from whymiss.advise.findings.wording import Language
from whymiss.profile.schema import SHARING_KINDS
from whymiss.text import short

_MOSTLY_SHARING = 0.2  # of an instruction's L1 misses


class User(NamedTuple):
    """One thread's accesses from one instruction to one place in a line."""

    variable: Variable
    thread: int
    block: int | None
    offset: int
    element: int | None
    field: str | None

    def spelled(self, language: Language) -> str:
        """Fortran's lower bounds are unknown, so its elements go by their count."""
        name, dot = short(self.variable.name), "%" if language == Language.FORTRAN else "."
        if self.element is None and not self.field and self.variable.size > 16:
            return f"byte {self.offset} of {name}"
        if self.element is not None and self.variable.row_size:
            length = self.variable.row_size // (self.variable.element_size or 1)
            row, column = divmod(self.element, length)
            if language == Language.FORTRAN:
                return f"element {column + 1} in column {row + 1} of {name}"
            return f"element {column} in row {row} of {name}"
        if self.element is not None and language == Language.FORTRAN:
            member = f"{self.field} in " * bool(self.field)
            return f"{member}element {self.element + 1} of {name}"
        index = "" if self.element is None else f"[{self.element}]"
        return f"{name}{index}{dot}{self.field}" if self.field else name + index


class Contention:
    """The rows of `sharing` for the lines on which a variable has misses of one kind."""

    def __init__(self, evidence: Evidence, variable: Variable, column: str) -> None:
        self._evidence, self._table = evidence, evidence.tables["sharing"]
        table = self._table
        is_actual = numbers(table, "kind") == SHARING_KINDS.index("actual")
        is_own = np.isin(numbers(table, "object_id"), variable.objects)
        lines = numbers(table, "cache_line")
        missed = lines[is_actual & is_own & (numbers(table, column) > 0)]
        self._rows = np.flatnonzero(is_actual & np.isin(lines, missed))
        self.is_own = is_own[self._rows]

    def __bool__(self) -> bool:
        return bool(len(self._rows))

    def __getitem__(self, column: str) -> Numbers:
        return numbers(self._table, column)[self._rows].astype(np.int64)

    def user(self, index: int) -> User:
        row = self._rows[index]
        columns = "object_id", "thread", "block_start", "block_offset", "element", "field"
        number, *rest = (cell(self._table, name, row) for name in columns)
        return User(self._evidence.variables[number], *rest)

    def threads(self, column: str) -> set[int]:
        """Those that make loads, or stores, to the variable itself."""
        return set(self["thread"][self.is_own & (self[column] > 0)].tolist())


def victims(
    evidence: Evidence, uses: Sequence[Use], column: str
) -> Iterator[tuple[Variable, list[Use]]]:
    """The variables, with their uses, that lose time to misses of one kind."""
    suffering = (use for use in uses if use[column] > _MOSTLY_SHARING * use["l1_misses"])
    for variable, own in by_variable(suffering).items():
        if evidence.matters(total(own)):
            yield variable, own
