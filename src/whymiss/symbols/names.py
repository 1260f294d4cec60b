"""The questions that the rest of whymiss asks about a program's code and data."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from whymiss.events.objects import Extent, FrameLayout, Offsets, Origin
from whymiss.events.sites import Sites
from whymiss.symbols.descriptions import Basis, Description, Location

__all__ = ["Basis", "Description", "Location", "Names"]


class Space(Protocol):
    def block_at(self, address: int, /) -> tuple[int, int, int] | None: ...
    def live_objects(self) -> Iterable[int]: ...


class Names:
    """Knows only addresses so far."""

    def __init__(self, sites: Sites) -> None:
        self._sites = sites

    def module_extents(self, path: str, bias: int) -> list[Extent]:
        return []

    def thread_local_extents(self, modules: Sequence[tuple[str, int]]) -> list[Extent]:
        return []

    def frame_layout(self, function: int) -> FrameLayout:
        return FrameLayout([])

    def wants_pauses(self, path: str) -> bool:
        return False

    def observe(
        self,
        pid: int,
        modules: Sequence[tuple[str, int]],
        registers: Mapping[str, int],
        space: Space,
        origins: Sequence[Origin],
    ) -> None:
        return

    def locate(self, site: int) -> Location:
        function = self.function_name(int(self._sites.table[site]["function"]))
        return Location(function, None, None, self._sites.addresses[site].path)

    def locate_all(self, sites: Iterable[int]) -> list[Location]:
        return [self.locate(site) for site in sites]

    def function_name(self, function: int) -> str:
        path, address = self._sites.functions[function]
        return f"{os.path.basename(path)}+{address:#x}"

    def describe(self, object: int, origin: Origin) -> Description:
        return Description(origin.symbol or origin.storage.value, Basis.NONE)

    def field(self, object: int, origin: Origin, offsets: Offsets, size: int) -> str | None:
        """The member that accesses of `size` bytes touched; None if no one member can be told."""
        return None
