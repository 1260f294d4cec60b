"""The questions that the rest of whymiss asks about a program's code and data.

names.py answers them from the program's files, and a trace from what it has stored.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple, Protocol

from whymiss.events.objects import Extent, FrameLayout, Offsets, Origin
from whymiss.symbols.descriptions import Description, Location
from whymiss.symbols.fields import field_name
from whymiss.symbols.members import FlatMember, flat_members
from whymiss.symbols.source_files import SourceFile
from whymiss.symbols.work import Work


class Field(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def offset(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def type(self) -> Type: ...


class Type(Protocol):
    """As much of datatypes.Type as a trace keeps."""

    def __hash__(self) -> int: ...
    @property
    def name(self) -> str: ...
    @property
    def size(self) -> int: ...
    @property
    def stride(self) -> int: ...
    @property
    def is_record(self) -> bool: ...
    @property
    def is_array(self) -> bool: ...
    @property
    def element(self) -> Type: ...
    @property
    def visible_members(self) -> Sequence[Field]: ...
    @property
    def reaches(self) -> list[float]: ...


def reaches_of(members: Sequence[Field]) -> list[float]:
    """For each member, the furthest that it or one before it extends."""
    return list(accumulate((m.offset + m.size if m.size else math.inf for m in members), max))


class Shape(NamedTuple):
    element: Type | None = None  # what the object is one or an array of
    skew: int = 0  # the offset of the first element
    language: str = ""
    row: int = 0  # bytes in the fastest dimension of an array that was declared with several


class Image(NamedTuple):
    """An ELF file as the loader maps it. Addresses are the file's own."""

    path: str
    mapped: int  # the address of the mapping that was asked about
    low: int
    high: int


class Naming(ABC):
    def latest(self, path: str) -> str:
        """A path that stands for the file as it is now, should it be rebuilt during the run."""
        return path

    @abstractmethod
    def image(self, path: str, offset: int) -> Image | None:
        """For an executable mapping at that offset in a file. None if it is not a module."""

    @abstractmethod
    def module_extents(self, path: str, bias: int) -> list[Extent]:
        """A file's segments, then its variables, which are to be placed over them."""

    @abstractmethod
    def thread_local_extents(self, modules: Sequence[tuple[str, int]]) -> list[Extent]:
        """Relative to the thread pointer. `modules` are (path, bias), in load order."""

    @abstractmethod
    def frame_layout(self, function: int) -> FrameLayout: ...

    @abstractmethod
    def locate(self, site: int) -> Location: ...

    @abstractmethod
    def fortran_modules(self, site: int) -> dict[str, str]:
        """The module of each procedure that a site is in; inlining makes several."""

    @abstractmethod
    def work(self, site: int) -> Work: ...

    @abstractmethod
    def function_name(self, function: int) -> str: ...

    @abstractmethod
    def fortran_module(self, function: int) -> str | None: ...

    @abstractmethod
    def describe(self, origin: Origin) -> Description: ...

    @abstractmethod
    def shape(self, origin: Origin) -> Shape: ...

    @abstractmethod
    def source_file(self, location: Location) -> SourceFile | None:
        """The state of a location's file when the program ran. None if it could not be read."""

    @abstractmethod
    def notes(self) -> list[str]:
        """Sentences on what kept names from being found."""

    def field(self, origin: Origin, offsets: Offsets, size: int) -> str | None:
        """The member that accesses of `size` bytes touched, if one can be told."""
        return self.fields(origin, [(*offsets, size)])[0]

    def fields(self, origin: Origin, accesses: Sequence[Sequence[int]]) -> Sequence[str | None]:
        """The same for many, each given as its Offsets and then its size."""
        element, skew, language, _ = self.shape(origin)
        return [
            field_name(element, low - skew, high - skew, step, size, language) if element else None
            for low, high, step, size in accesses
        ]

    def members(self, origin: Origin) -> Sequence[FlatMember]:
        """Those of the first element, at their offsets in the block."""
        element, skew, language, _ = self.shape(origin)
        return flat_members(element, skew, language) if element and element.is_record else ()

    def element(self, origin: Origin, offset: int) -> int | None:
        """Which element is at an offset, counted from 0 across all dimensions."""
        size, skew = self.describe(origin).element_size, self.shape(origin).skew
        return (offset - skew) // size if size and offset >= skew else None
