"""Turns a process's timer samples into the accesses that they stalled on."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from iced_x86 import Register
from numpy.typing import NDArray

from whymiss.capture.x86.stalls import BIAS, THREAD, stall_before
from whymiss.events.records import Kind
from whymiss.pipeline.sampled.inputs import Access
from whymiss.sampling.samples import REGISTERS
from whymiss.symbols.elf import Elf
from whymiss.symbols.x86.registers import WORD_MASK

Words = NDArray[np.uint64]

COLUMNS = {getattr(Register, name.upper(), None): index for index, name in enumerate(REGISTERS)}
COLUMNS[THREAD] = len(REGISTERS)
ACCESSES = {
    Kind.STORE: Access.STORE,
    Kind.STREAM: Access.STORE,
    Kind.MODIFY: Access.LOAD | Access.STORE,
}


class Clue(IntEnum):
    """What the sum of a sample's registers gives; see Stall."""

    NONE = 0
    ADDRESS = 1
    INSIDE = 2
    POINTER = 3


RECIPE = np.dtype(
    [
        ("ip", np.uint64),
        ("access", np.uint8),
        ("size", np.uint16),
        ("clue", np.uint8),
        ("constant", np.uint64),
        ("factors", np.uint64, len(REGISTERS) + 1),
    ]
)


class Decoded(NamedTuple):
    ip: Words  # of the instruction that stalled
    access: NDArray[np.uint8]
    size: NDArray[np.uint16]
    clue: NDArray[np.uint8]
    value: Words


class Decoder:
    def __init__(self, code_at: Callable[[int], tuple[Elf, int] | None]) -> None:
        """`code_at` gives the file at an address, with its bias."""
        self._code_at = code_at
        self._recipes: dict[int, bytes] = {}

    def decode(self, ips: Words, registers: Words, thread_pointers: Words | None = None) -> Decoded:
        """Where a thread pointer is 0 or not given, a value is only relative to it."""
        if thread_pointers is None:
            thread_pointers = np.zeros_like(ips)
        distinct, rows = np.unique(ips, return_inverse=True)
        packed = [self._recipes.get(ip) or self._learn(ip) for ip in distinct.tolist()]
        recipes = np.frombuffer(b"".join(packed), RECIPE)[rows]
        factors, clue = recipes["factors"], recipes["clue"]
        terms = factors * np.column_stack([registers, thread_pointers])
        is_relative = (factors[:, COLUMNS[THREAD]] != 0) & (thread_pointers == 0)
        clue[is_relative & (clue == Clue.ADDRESS)] = Clue.INSIDE
        value = terms.sum(axis=1) + recipes["constant"]
        return Decoded(recipes["ip"], recipes["access"], recipes["size"], clue, value)

    def _learn(self, ip: int) -> bytes:
        recipe: Any = np.zeros((), RECIPE)
        recipe["ip"] = ip
        elf, bias = self._code_at(ip) or (None, 0)
        if elf and (stall := stall_before(elf, ip - bias)):
            recipe["ip"], recipe["size"] = stall.instruction + bias, stall.access.size
            recipe["access"] = ACCESSES.get(stall.access.kind, Access.LOAD)
            for clue, known in enumerate(
                (stall.address, stall.inside, stall.pointer), Clue.ADDRESS
            ):
                if known:
                    terms = dict(known.terms)
                    constant = known.constant + terms.pop(BIAS, 0) * bias
                    recipe["clue"], recipe["constant"] = clue, constant & WORD_MASK
                    for register, factor in terms.items():
                        recipe["factors"][COLUMNS[register]] = factor & WORD_MASK
        return self._recipes.setdefault(ip, recipe.tobytes())
