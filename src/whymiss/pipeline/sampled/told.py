"""Names that came with the samples, in another tool's file."""

import os
from collections.abc import Iterator, Sequence

import numpy as np

from whymiss.errors import WhymissError
from whymiss.events.objects import Origin, Storage
from whymiss.events.sites import CodeAddress, Sites
from whymiss.pipeline.sampled.inputs import Attribution, Numbers, Objects
from whymiss.pipeline.sampled.regions import unreadable
from whymiss.pipeline.sampled.spaces import ANY_PROCESS
from whymiss.sampling.foreign.listing import Listing, Place
from whymiss.sampling.samples import Mapping
from whymiss.symbols.descriptions import Basis, Description, Location
from whymiss.symbols.elf import load_elf
from whymiss.symbols.elf_headers import PAGE_SIZE, Segment, SegmentFlag
from whymiss.symbols.module import Module
from whymiss.symbols.names import Names

_ANCHORS = 30
_MOST_BIASES = 1 << 14  # 64 MiB of code


class ToldNames(Names):
    def __init__(self, sites: Sites, locations: dict[int, Location]) -> None:
        super().__init__(sites)
        self._locations = locations

    def locate(self, site: int) -> Location:
        return self._locations.get(site) or super().locate(site)

    def describe(self, origin: Origin) -> Description:
        if origin.storage == Storage.UNKNOWN and origin.symbol:
            return Description(origin.symbol, Basis.SOURCE)
        return super().describe(origin)


def attribution_of(listing: Listing) -> Attribution:
    sites, locations, numbers = Sites(), {}, []
    for place in listing.places:
        if not (place.function or place.module or place.file):
            numbers.append(0)
            continue
        module = unreadable(place.module or "unknown")
        numbers.append(sites.add(CodeAddress(module, place.ip), 0, 0, 0))
        function = place.function or os.path.basename(place.file) or module
        locations[numbers[-1]] = Location(function, place.file or None, place.line or None, module)
    sizes: dict[str, int] = {}
    for name, size in listing.variables:
        sizes[name] = max(sizes.get(name, 0), size)
    index = {name: number for number, name in enumerate(sizes)}
    nothing = np.zeros(len(sizes), np.int64)
    origins = [Origin(Storage.UNKNOWN, symbol=name) for name in sizes]
    objects = np.array([index[each.name] for each in listing.variables], np.int32)
    return Attribution(
        sites,
        ToldNames(sites, locations),
        Objects(origins, np.array([*sizes.values()]), nothing, nothing),
        objects[np.zeros_like(listing.place) if listing.variable is None else listing.variable],
        size=listing.size,
        home=listing.home,
        site=np.array(numbers, np.int32)[listing.place],
        element=listing.element,
    )


def guessed_mappings(listing: Listing, binary: str) -> list[Mapping]:
    """Where each process had a file, for a text that lists no mappings.

    That is the one place at which the file's functions and lines agree with those of the text.
    """
    module, pids = Module(binary, load_elf(binary)), listing.recording.samples.pid
    if pids is None:
        pids = np.full(len(listing.place), ANY_PROCESS)
    mappings = [
        Mapping(pid, 0, bias + code.address, code.memory_size, code.offset, os.path.abspath(binary))
        for pid in np.unique(pids).tolist()
        if (bias := _bias(module, list(_anchors(listing, listing.place[pids == pid], module))))
        is not None
        for code in _code(module)
    ]
    if not mappings:
        raise WhymissError(
            f"The samples do not fit {binary} at any one address; give --binary the build that "
            "ran, or import a file that lists mappings (`perf script --show-mmap-events`)."
        )
    return mappings


def _anchors(listing: Listing, place: Numbers, module: Module) -> Iterator[Place]:
    """The most sampled instructions that may be in the file."""
    counts = np.bincount(place)
    for number in np.argsort(-counts)[: np.count_nonzero(counts)].tolist():
        each = listing.places[number]
        if each.ip and os.path.basename(each.module) in ("", module.name):
            yield each


def _bias(module: Module, places: list[Place]) -> int | None:
    named = [each for each in places if each.function or each.line][:_ANCHORS]
    if module.elf.segments and module.elf.segments[0].address:  # it is not position-independent
        candidates = {0}
    else:
        candidates = {each.bias for each in places if each.bias}
        candidates = candidates or {bias for each in named[:3] for bias in _fits(module, each)}
    candidates = {bias for bias in candidates if any(_holds(module, p.ip - bias) for p in places)}
    scores = {}
    for bias in candidates:
        inside = [each for each in named if _holds(module, each.ip - bias)]
        if (score := sum(_agrees(module, each, bias) for each in inside)) >= 0.8 * len(inside):
            scores[bias] = score
    best = [bias for bias in scores if scores[bias] == max(scores.values())]
    return best[0] if len(best) == 1 else None


def _fits(module: Module, place: Place) -> Iterator[int]:
    for code in _code(module):
        first = code.address + (place.ip - code.address) % PAGE_SIZE
        addresses = range(first, code.address + code.memory_size, PAGE_SIZE)[:_MOST_BIASES]
        biases = (place.ip - address for address in addresses if address <= place.ip)
        yield from (bias for bias in biases if _agrees(module, place, bias))


def _agrees(module: Module, place: Place, bias: int) -> bool:
    """perf names the compiled function, where ours may be one that was inlined into it."""
    address = place.ip - bias
    if not place.function:
        own = module.locate(address)
        return (os.path.basename(own.file or ""), own.line) == (
            os.path.basename(place.file),
            place.line,
        )
    start = module.elf.function_at(address) or 0
    names = [*module.elf.names_at(start), module.function_name(start)]
    return any(name.partition("(")[0] == place.function.partition("(")[0] for name in names)


def _holds(module: Module, address: int) -> bool:
    return any(0 <= address - code.address < code.memory_size for code in _code(module))


def _code(module: Module) -> Sequence[Segment]:
    return [each for each in module.elf.segments if each.flags & SegmentFlag.EXECUTE]
