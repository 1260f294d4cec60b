"""Applies the user's controls to the functions of each file that runs."""

from enum import IntFlag
from functools import cache

from whymiss.capture.hooks import Hook
from whymiss.capture.layout import Reason
from whymiss.capture.lookup import functions_named
from whymiss.events.controls import EVERY_FUNCTION, Controls
from whymiss.symbols.elf import Elf


class Extra(IntFlag):
    """What is recorded with each access."""

    VALUE = 1
    STACK_POINTER = 2


NO_EXTRAS = Extra(0)


class Choices:
    def __init__(self, controls: Controls) -> None:
        self.controls = controls
        self._named = cache(functions_named)

    def extras(self, elf: Elf | None, start: int | None) -> Extra:
        details = self.controls.details
        return Extra(
            Extra.VALUE * self._is_among(details.values, elf, start)
            | Extra.STACK_POINTER * self._is_among(details.stack_pointers, elf, start)
        )

    def hooks(self, elf: Elf, start: int) -> list[Hook]:
        if self._is_among(self.controls.details.calls, elf, start):
            return [Hook(Reason.DETAILED_ENTRY, 0)]
        return []

    def _is_among(self, names: tuple[str, ...], elf: Elf | None, start: int | None) -> bool:
        return EVERY_FUNCTION in names or bool(
            elf and any(start in self._named(name, elf) for name in names)
        )
