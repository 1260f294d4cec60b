"""Names the samples that touch a stack, from their registers alone."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from whymiss.events.objects import Extent, FrameLayout, Origin, Storage
from whymiss.events.sites import CodeAddress, Sites
from whymiss.sampling.samples import REGISTERS, Samples
from whymiss.simulate.objects import Objects
from whymiss.symbols.dwarf.unwind import frame_rule
from whymiss.symbols.elf import Elf
from whymiss.symbols.names import Names
from whymiss.symbols.snapshot import Snapshot
from whymiss.symbols.x86.registers import NAMES

RED_ZONE = 128
USUAL_STACK = 8 << 20
STACK_POINTER = REGISTERS.index("rsp")


class _Frame(NamedTuple):
    """Of the running function. Its CFA is a register plus an offset."""

    function: int
    column: int
    offset: int


class Stacks:
    def __init__(
        self,
        sites: Sites,
        names: Names,
        objects: Objects,
        code_at: Callable[[int], tuple[Elf, int] | None],
    ) -> None:
        self._sites, self._names, self._objects, self._code_at = sites, names, objects, code_at
        self._frames: dict[int, _Frame | None] = {}
        self._has_main = False

    def forget_code(self) -> None:
        self._frames.clear()

    def new_variables_of_main(
        self, pid: int, modules: Sequence[tuple[str, int]], thread: Snapshot
    ) -> list[Extent]:
        """Of the outer frames, only this one is sure to be there between snapshots."""
        if self._has_main or not (found := self._names.frame_of_main(pid, modules, thread)):
            return []
        self._has_main = True
        entry, cfa = found
        layout = self._names.frame_layout(self._sites.function(entry))
        return [each._replace(start=each.start + _base(layout, cfa)) for each in layout.variables]

    def attribute(
        self,
        samples: Samples,
        addresses: NDArray[np.uint64],
        objects: NDArray[np.int32],
        offsets: NDArray[np.int64],
    ) -> None:
        """Fills in those that have no object yet."""
        assert samples.registers is not None and samples.ip is not None
        lowest = samples.registers[:, STACK_POINTER] - RED_ZONE
        rows = np.flatnonzero(
            (objects == 0) & (addresses - lowest < USUAL_STACK) & (addresses != 0)
        )
        objects[rows] = self._objects.number(Origin(Storage.STACK)) if len(rows) else 0
        ips = samples.ip[rows]
        for ip in np.unique(ips).tolist():
            if ip not in self._frames:
                self._frames[ip] = self._frame_at(ip)
            if not (frame := self._frames[ip]):
                continue
            own = rows[ips == ip]
            cfa = samples.registers[own, frame.column].view(np.int64) + frame.offset
            touched = addresses[own].view(np.int64)
            rest = Origin(Storage.STACK, function=frame.function)
            objects[own[touched < cfa]] = self._objects.number(rest)
            layout = self._names.frame_layout(frame.function)
            touched = touched - _base(layout, cfa)
            for start, size, origin in layout.variables:
                if (hits := (start <= touched) & (touched < start + size)).any():
                    objects[own[hits]] = self._objects.number(origin)
                    offsets[own[hits]] = touched[hits] - start

    def _frame_at(self, ip: int) -> _Frame | None:
        if not (code := self._code_at(ip)):
            return None
        elf, bias = code
        start, rule = elf.function_at(ip - bias), frame_rule(elf, ip - bias)
        if start is None or not rule:
            return None
        function = self._sites.function(CodeAddress(elf.path, start))
        return _Frame(function, REGISTERS.index(NAMES[rule[0]]), rule[1])


def _base(layout: FrameLayout, cfa: Any) -> Any:
    return (cfa - layout.pushed) & -layout.alignment
