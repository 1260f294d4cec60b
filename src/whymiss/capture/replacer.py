"""Finds, in one process, the functions that are to be replaced and their replacements."""

from whymiss.capture.choices import Choices
from whymiss.capture.hooks import Hook
from whymiss.capture.layout import ORIGINAL, Header, Reason
from whymiss.capture.memory import ProcessMemory
from whymiss.capture.x86.clobbers import shelter_for
from whymiss.errors import WhymissError
from whymiss.symbols.elf import Elf, SymbolKind

ORIGINAL_PREFIX = "original_"  # of the library's pointer to the original


class Replacer:
    def __init__(self, choices: Choices, header: Header, memory: ProcessMemory) -> None:
        self._choices = choices
        self._header = header
        self._memory = memory

    def hooks(self, elf: Elf, start: int) -> list[Hook]:
        """The loader may have bound calls to the replacement itself, so that is looked for too."""
        for index, (function, library, symbol) in enumerate(self._wanted):
            if str(elf.path) == library:
                if start == elf.lookup(symbol):
                    self._bind(index)
            elif start in self._choices.whole(function, elf) and self._bind(index) == (elf, start):
                return [Hook(Reason.REPLACED_ENTRY, index)]
        return []

    @property
    def _wanted(self) -> list[tuple[str, str, str]]:
        return [(r.function, r.library, r.symbol) for r in self._choices.controls.replacements]

    def _bind(self, index: int) -> tuple[Elf, int] | None:
        """Returns the original: that of the program itself, or else of the first library."""
        name, path, symbol = self._wanted[index]
        modules = self._memory.modules()
        library = next((elf for elf in modules if str(elf.path) == path), None)
        if not library:
            raise WhymissError(
                f"The loader did not load {path}; check it with `ldd -r`, and that the program is "
                "linked dynamically with glibc."
            )
        for elf, bias in modules.items():
            if elf is library or not (starts := self._choices.whole(name, elf)):
                continue
            if len(starts) > 1:
                symbols = ", ".join(sorted(set(starts.values()))[:8])
                raise WhymissError(
                    f"{elf.path} has {len(starts)} functions called {name} ({symbols}); "
                    "give --replace a symbol that only one has."
                )
            (start,) = starts
            self._header.replacements[index] = modules[library] + (library.lookup(symbol) or 0)
            self._header.shelters[index] = shelter_for(elf, start)
            for variable, address, _ in library.symbols(SymbolKind.OBJECT):
                if variable == ORIGINAL_PREFIX + symbol:
                    self._memory.write_word(modules[library] + address, ORIGINAL + bias + start)
            self._choices.replaced[name] = elf
            return elf, start
        return None
