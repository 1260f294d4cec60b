"""Names the code and data at sampled addresses from the processes' mappings."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from whymiss.events.objects import Origin, Storage
from whymiss.events.sites import CodeAddress
from whymiss.pipeline.sampled.atlas import LAST_ADDRESS, Atlas, Range
from whymiss.pipeline.sampled.binaries import Binaries
from whymiss.pipeline.sampled.inputs import Numbers, Objects
from whymiss.pipeline.sampled.kernels import distinct
from whymiss.pipeline.sampled.spaces import Space, is_anonymous, is_file
from whymiss.sampling.samples import Mapping
from whymiss.symbols.naming import Naming

KERNEL = "[kernel]"
_KERNEL_START = 1 << 63
_PAGE = 4096
_GROWING = {"[heap]": Origin(Storage.HEAP), "[stack]": Origin(Storage.STACK)}


class Region(NamedTuple):
    """A mapping, or all the segments of an ELF file."""

    origin: Origin
    base: int = 0  # what its offsets are counted from: for an ELF file, the load bias
    size: int = 0  # 0 if it is no block, and has no offsets
    path: str = "[unknown]"  # of its code; in brackets if that cannot be read

    @property
    def is_image(self) -> bool:
        return not self.path.startswith("[")


class Blocks(NamedTuple):
    object: Numbers
    start: Numbers  # -1 for what has no offsets


class Regions:
    """Region 0 is the unknown one."""

    def __init__(
        self, spaces: Sequence[Space], names: Naming, binaries: Binaries, objects: Objects
    ) -> None:
        """The objects that it finds are numbered after those given."""
        self._names, self._binaries = names, binaries
        self._numbers = {Region(Origin(Storage.UNKNOWN)): 0}
        self._atlas = Atlas([self._ranges(space) for space in spaces])
        self._regions = list(self._numbers)
        self._objects = {origin: number for number, origin in enumerate(objects.origins)}
        self._origins = list(objects.origins)
        self._figures = np.column_stack(
            [np.asarray(c, np.uint64) for c in (objects.peak_bytes, objects.blocks, objects.starts)]
        ).tolist()

    @property
    def objects(self) -> Objects:
        figures = np.array(self._figures, np.uint64)
        sizes, blocks = figures[:, :2].clip(max=2**62).astype(np.int64).T
        return Objects(self._origins, sizes, blocks, figures[:, 2])

    def find(self, spaces: Numbers, addresses: Numbers, times: Numbers | None) -> Numbers:
        return self._atlas.find(spaces, addresses, times)

    def code(self, region: int, ip: int) -> CodeAddress:
        found = self._regions[region]
        return CodeAddress(found.path, (ip - found.base) & LAST_ADDRESS)

    def blocks(self, regions: Numbers, addresses: Numbers) -> tuple[Numbers, Blocks]:
        """The number of the variable or mapping that each address is in, and what those are."""
        used = np.zeros(len(self._regions), bool)
        used[regions[distinct(regions)[1]]] = True
        lists = []
        blocks: list[tuple[int, int]] = []
        for number, region in enumerate(self._regions):
            extents = []
            if used[number] and region.is_image:
                extents = self._names.module_extents(region.path, region.base)
            ranges = [Range(0, LAST_ADDRESS, 0, len(blocks))]
            blocks.append(self._block(region.origin, region.base, region.size))
            for start, size, origin in extents:
                if origin.symbol and 0 <= start <= LAST_ADDRESS:
                    ranges.append(Range(start, start + size, 0, len(blocks)))
                    blocks.append(self._block(origin, start, size))
            lists.append(ranges)
        columns = (np.array(column, np.int64) for column in zip(*blocks, strict=True))
        return Atlas(lists).find(regions, addresses), Blocks(*columns)

    def _block(self, origin: Origin, start: int, size: int) -> tuple[int, int]:
        start &= LAST_ADDRESS
        if origin not in self._objects:
            self._objects[origin] = len(self._origins)
            self._origins.append(origin)
            self._figures.append([size, 1, start] if size else [0, 0, 0])
        return self._objects[origin], start if size and start < _KERNEL_START else -1

    def _ranges(self, space: Space) -> list[Range]:
        """A file's segments come last, since its .bss is mapped later, as anonymous memory."""
        kernel = Region(Origin(Storage.MAPPING, KERNEL), path=KERNEL)
        ranges = [self._range(kernel, _KERNEL_START, LAST_ADDRESS, 0)]
        mappings = [each for each in space.mappings if each.start < _KERNEL_START]
        programs = {each.path for each in mappings if each.executable}
        images = []
        for each in mappings:
            region = _region(each, each.path in programs)
            ranges.append(self._range(region, each.start, each.start + each.size, each.time))
            path = each.executable and is_file(each) and self._binaries.path_of(each)
            if path and (image := self._names.image(path, each.offset)):
                bias = each.start - image.mapped
                region = Region(Origin(Storage.STATIC, image.path), bias, path=image.path)
                low, high = max(bias + image.low & -_PAGE, 0), max(bias + image.high, 0)
                images.append(self._range(region, low, high, each.time))
        return ranges + images

    def _range(self, region: Region, start: int, end: int, time: int) -> Range:
        return Range(start, end, time, self._numbers.setdefault(region, len(self._numbers)))


def unreadable(path: str) -> str:
    """A name for a file that keeps it from being opened."""
    return path if path.startswith("[") else f"[{os.path.basename(path)}]"


def _region(mapping: Mapping, has_code: bool) -> Region:
    if mapping.path in _GROWING:
        return Region(_GROWING[mapping.path])
    if is_anonymous(mapping):
        origin = Origin(Storage.MAPPING, symbol=f"mapping at {mapping.start:#x}")
        return Region(origin, mapping.start, mapping.size, "[anonymous]")
    path, base = unreadable(mapping.path), mapping.start - mapping.offset
    if has_code and is_file(mapping):
        return Region(Origin(Storage.STATIC, path), base, path=path)
    size = min(mapping.offset + mapping.size, LAST_ADDRESS)
    return Region(Origin(Storage.MAPPING, mapping.path), base, size, path)
