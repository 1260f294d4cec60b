"""Applies the user's controls to the functions of each file that runs."""

from enum import IntFlag
from functools import cache

from whymiss.capture.hooks import Hook, allocator_hook
from whymiss.capture.layout import Reason
from whymiss.capture.lookup import functions_named, is_variant
from whymiss.capture.signatures import complete
from whymiss.capture.witnesses import Witnesses
from whymiss.events.controls import EVERY_FUNCTION, Controls
from whymiss.symbols.elf import Elf

CATCH = "__cxa_begin_catch"


class Extra(IntFlag):
    """What is recorded with each access."""

    VALUE = 1
    STACK_POINTER = 2


NO_EXTRAS = Extra(0)


class Choices:
    def __init__(self, controls: Controls, witnesses: Witnesses | None = None) -> None:
        self.controls = controls
        self.witnesses = witnesses  # if bare code is to count
        self.files: dict[Elf, None] = {}  # that have run, in order
        self.replaced: dict[str, Elf] = {}  # the file of each original that was found
        self.named = cache(functions_named)

    def whole(self, name: str, elf: Elf) -> dict[int, str]:
        """Less the compiler's variants, whose parameters may differ."""
        return {
            at: symbol for at, symbol in self.named(name, elf).items() if not is_variant(symbol)
        }

    def extras(self, elf: Elf | None, start: int | None) -> Extra:
        details = self.controls.details
        return Extra(
            Extra.VALUE * self._is_among(details.values, elf, start)
            | Extra.STACK_POINTER * self._is_among(details.stack_pointers, elf, start)
        )

    def hooks(self, elf: Elf, start: int) -> list[Hook]:
        controls = self.controls
        self.files[elf] = None
        hooks = [
            allocator_hook(complete(allocator, elf, start), is_pool=True)
            for allocator in controls.allocators
            if start in self.whole(allocator.function, elf)
        ]
        if any(self._is_call_of(name, elf, start) for name in controls.only_in):
            hooks.append(Hook(Reason.SCOPE_ENTRY, 0))
        if self._is_among(controls.details.calls, elf, start):
            hooks.append(Hook(Reason.DETAILED_ENTRY, 0))
        if (controls.only_in or controls.details.calls) and start == elf.lookup(CATCH):
            hooks.append(Hook(Reason.CATCH_ENTRY, 0))
        return hooks

    def _is_call_of(self, name: str, elf: Elf, start: int) -> bool:
        """The body of an OpenMP region is none: it is measured with the call that opens it."""
        symbol = self.named(name, elf).get(start)
        return symbol is not None and (symbol == name or "._omp_fn" not in symbol)

    def _is_among(self, names: tuple[str, ...], elf: Elf | None, start: int | None) -> bool:
        return EVERY_FUNCTION in names or bool(
            elf and any(start in self.named(name, elf) for name in names)
        )
