"""What a text file gives: a recording, and the names that its tool found."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from numpy.typing import NDArray

from whymiss.sampling.samples import Recording

Numbers = NDArray[Any]
Key = TypeVar("Key", bound=Hashable)


class Place(NamedTuple):
    """An instruction. What the file does not say is empty or 0."""

    ip: int = 0
    function: str = ""
    module: str = ""
    file: str = ""
    line: int = 0
    bias: int = 0  # of the program, if the tool wrote it down


class Variable(NamedTuple):
    name: str = ""
    size: int = 0


class Numbering(dict[Key, int], Generic[Key]):
    """Numbers its keys as they are first looked up."""

    def __missing__(self, key: Key) -> int:
        self[key] = len(self)
        return self[key]


@dataclass(frozen=True)
class Listing:
    """Each array has a row for each sample. Place 0 and variable 0 are the unknown ones."""

    source: str
    recording: Recording
    places: list[Place]
    place: Numbers
    variables: list[Variable] = field(default_factory=lambda: [Variable()])
    variable: Numbers | None = None
    element: Numbers | None = None  # -1 if unknown, as is a home
    home: Numbers | None = None
    size: Numbers | None = None


Lines = Iterator[str]
