"""What the files of a program say about an allocation or a static variable."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from whymiss.capture.x86.stalls import call_before
from whymiss.events.objects import Origin, Storage
from whymiss.events.sites import CodeAddress, Sites
from whymiss.placement.plan.matching import LONGEST_INSTRUCTION, Frame
from whymiss.symbols.libraries import is_library_function
from whymiss.symbols.module import Modules
from whymiss.symbols.names import Location, Names
from whymiss.text import source_line

CALL_SIZE = 8  # the store of its return address


class Seen(NamedTuple):
    names: Sequence[str]  # the source's first
    places: Sequence[Location]  # the allocation or the declaration first, then each call
    folds_case: bool
    needs_debug_info: str | None

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def label(self) -> str:
        line = self.places and source_line(self.places[0]._asdict())
        return f"{self.name} at {line}" if line and line not in self.name else self.name


class Sources:
    def __init__(self) -> None:
        self._sites, self._modules = Sites(), Modules()
        self._names = Names(self._sites)

    def call_before(self, frame: Frame) -> int | None:
        module = self._modules[frame.path]
        return call_before(module.elf, frame.address) if module else None

    def is_library(self, frame: Frame) -> bool:
        module = self._modules[frame.path]
        return bool(module and is_library_function(module.locate(frame.address - 1).function))

    def has_call(self, call: CodeAddress, function: str, line: int | None) -> bool:
        """Whether a file still has a call where a profile saw one."""
        if not (module := self._modules[call.path]):
            return False
        place = module.locate(call.address)
        ends = range(call.address + 2, call.address + LONGEST_INSTRUCTION + 1)
        return (place.function, place.line) == (function, line) and any(
            call_before(module.elf, end) == call.address for end in ends
        )

    def allocation(self, frames: Sequence[Frame]) -> Seen:
        calls = [CodeAddress(each.path, self.call_before(each) or 0) for each in frames]
        sites = tuple(self._sites.site(call, 0, CALL_SIZE, 0, 0) for call in calls)
        places = [place for call in calls for place in self._places(call)]
        return self._seen(Origin(Storage.HEAP, calls=sites), places)

    def statics(
        self, path: str, least: int, words: Collection[str]
    ) -> Iterator[tuple[range, Seen]]:
        """Those of some size whose symbol, however mangled, holds one of some lower-case words."""
        for start, size, origin in self._names.module_extents(path, 0):
            if origin.symbol and size >= least and any(w in origin.symbol.lower() for w in words):
                yield range(start, start + size), self._seen(origin, [])

    def _places(self, call: CodeAddress) -> list[Location]:
        """With the functions that are inlined there."""
        module = self._modules[call.path]
        if not module or module.is_runtime:
            return []
        frames = module.frames_at(call.address)
        inlined = [module.location(each.function.name, *each.position[:2]) for each in frames]
        return inlined or [module.locate(call.address)]

    def _seen(self, origin: Origin, places: list[Location]) -> Seen:
        description = self._names.describe(origin)
        return Seen(
            list(filter(None, [description.name, origin.symbol])),
            [*filter(None, [description.where]), *places],
            self._names.shape(origin).language.startswith("Fortran"),
            description.needs_debug_info,
        )
