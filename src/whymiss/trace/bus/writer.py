"""Spells requests out as the lines of other simulators' traces."""

from collections.abc import Callable
from typing import Any, NamedTuple

from numpy.typing import NDArray


class Layout(NamedTuple):
    line: str  # of a direction, an address and a time
    directions: tuple[str, str]  # read, write


LAYOUTS = {
    "dramsim3": Layout("0x{1:X} {0} {2}", ("READ", "WRITE")),
    "ramulator": Layout("0x{1:x} {0}", ("R", "W")),
    "ramulator2": Layout("{0} 0x{1:x}", ("LD", "ST")),
}
NO_NAME = "-"


def spell(
    requests: NDArray[Any], format: str, name_of: Callable[[int], str | None] | None = None
) -> bytes:
    """With `name_of`, each line goes on with the process, the virtual address and the variable."""
    line, directions = LAYOUTS[format]
    columns: list[Any] = [map(directions.__getitem__, (requests["cause"] & 1).tolist())]
    columns += [requests[name].tolist() for name in ("physical", "time")]
    if name_of:
        line += " {3} 0x{4:x} {5}"
        objects = requests["object"].tolist()
        names = {each: " ".join((name_of(each) or NO_NAME).split()) for each in set(objects)}
        columns += [requests[name].tolist() for name in ("process", "virtual")]
        columns.append(map(names.__getitem__, objects))
    return "".join(map(f"{line}\n".format, *columns)).encode(errors="surrogateescape")
