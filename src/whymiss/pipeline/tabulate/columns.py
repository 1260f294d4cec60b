"""Operations on columns that may have millions of rows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whymiss.profile.writer import Coded, Column

_WIDEST_ALIGNMENT = 4096  # any more is chance: the loader and mmap promise only pages


def attributes(items: Sequence[object], *names: str) -> dict[str, Sequence[object]]:
    """A column for each attribute. An item of None is a row of NULLs."""
    return {name: [item and getattr(item, name) for item in items] for name in names}


def integers(items: Sequence[object], name: str) -> NDArray[np.int64]:
    return np.array([getattr(item, name) for item in items], np.int64)


def charged_sites(rows: Mapping[str, NDArray[Any]]) -> NDArray[Any]:
    """The accesses of memcpy and its kin belong to their caller."""
    return np.where(rows["caller"] != 0, rows["caller"], rows["site"])


def taken(column: Column, rows: NDArray[np.intp]) -> Column:
    if isinstance(column, Coded):
        return Coded(column.values, column.codes[rows])
    return np.asanyarray(column)[rows]


def alignments(starts: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The largest power of two that divides each address."""
    bounded = starts | np.uint64(_WIDEST_ALIGNMENT)
    return bounded & -bounded


def distinct_numbers(column: NDArray[Any]) -> tuple[list[int], NDArray[np.int32]]:
    """The numbers of sites or objects that occur, and each row's index among them, unsorted."""
    occurs = np.zeros(int(column.max(initial=0)) + 1, bool)
    occurs[column] = True
    return np.flatnonzero(occurs).tolist(), (np.cumsum(occurs, dtype=np.int32) - 1)[column]


def distinct_rows(
    columns: list[NDArray[Any]],
) -> tuple[Iterator[tuple[int, ...]], NDArray[np.intp]]:
    """The distinct rows, and each row's index among them. np.unique(axis=0) is far slower."""
    order = np.lexsort(columns)
    columns = [column[order] for column in columns]
    is_first = np.ones(len(order), bool)
    is_first[1:] = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    codes = np.empty_like(order)
    codes[order] = np.cumsum(is_first) - 1
    return zip(*(column[is_first].tolist() for column in columns), strict=True), codes
