"""Says what was measured, and which of the user's controls came to nothing."""

from collections import Counter
from collections.abc import Iterable, Iterator

from whymiss.capture.choices import Choices
from whymiss.capture.layout import Header
from whymiss.capture.lookup import is_variant, nearest_name
from whymiss.events.controls import EVERY_FUNCTION, MEASURED_ONLY
from whymiss.symbols.elf import Elf
from whymiss.symbols.libraries import is_runtime

COUNTERS = "scope_calls", "measured_calls", "starts", "stops", "started_needlessly"
NOINLINE = "__attribute__((noipa)), or clang's noinline"


class Account:
    def __init__(self, choices: Choices) -> None:
        self._choices = choices
        self._controls = controls = choices.controls
        self._counts: Counter[str] = Counter()
        details = controls.details
        self._names = {
            "--only-in": controls.only_in,
            "--allocator": [allocator.function for allocator in controls.allocators],
            "--replace": [replacement.function for replacement in controls.replacements],
            "recorded details": {*details.values, *details.stack_pointers, *details.calls},
        }

    def open(self, header: Header) -> None:
        """For a process that has yet to run."""
        header.has_scopes = bool(self._controls.only_in)
        header.starts_paused = self._controls.start_paused
        header.calls_to_skip = self._controls.skip_calls
        for name in COUNTERS:
            setattr(header, name, 0)

    def close(self, header: Header) -> None:
        self._counts.update({name: getattr(header, name) for name in COUNTERS})

    @property
    def has_names(self) -> bool:
        return any(self._names.values())

    def misspellings(self, files: Iterable[Elf]) -> Iterator[str]:
        """Worth telling at once, though a library that is loaded later might have the name."""
        for option, name, nearest in self._missing(list(files)):
            if nearest:
                yield f"No function is called {name} so far ({option}); did you mean {nearest}?"

    def notes(self, is_held: bool) -> Iterator[str]:
        yield from self._what_was_measured(is_held)
        choices = self._choices
        for option, name, nearest in self._missing(list(choices.files)):
            remedy = (
                f"did you mean {nearest}?" if nearest else f"if it was inlined, use {NOINLINE}."
            )
            yield f"The program has no function called {name} ({option}); {remedy}"
        for replacement in self._controls.replacements:
            if replacement.function in choices.replaced:
                yield (
                    f"{replacement.function} was replaced by {replacement.symbol} "
                    f"of {replacement.library}."
                )
        for option in "--allocator", "--replace":
            for name in self._names[option]:
                symbols = [s for elf in choices.files for s in choices.named(name, elf).values()]
                if copies := [s for s in symbols if is_variant(s) and ".cold" not in s]:
                    yield (
                        f"Calls of {copies[0]}, the compiler's copy of {name}, escape {option}; "
                        f"prevent it with {NOINLINE}."
                    )

    def _missing(self, files: list[Elf]) -> Iterator[tuple[str, str, str | None]]:
        libraries = {replacement.library for replacement in self._controls.replacements}
        for option, names in self._names.items():
            among = [e for e in files if option != "--replace" or str(e.path) not in libraries]
            for name in sorted({*names} - {EVERY_FUNCTION}):
                if not any(self._choices.named(name, elf) for elf in among):
                    own = (elf for elf in among if not is_runtime(elf.path))
                    yield option, name, nearest_name(name, own)

    def _what_was_measured(self, is_held: bool) -> Iterator[str]:
        controls, counts = self._controls, self._counts
        functions, seconds = " and ".join(controls.only_in), controls.skip_seconds
        calls, measured = counts["scope_calls"], counts["measured_calls"]
        if is_held and seconds:
            yield f"Nothing was measured: the program ended within the {seconds:g} s of --skip."
        elif controls.start_paused and not counts["starts"]:
            yield "Nothing was measured: the program never called whymiss_start (--start-paused)."
        elif functions and not calls:
            yield f"Nothing was measured: {functions} was never called, unless inlined."
        elif functions and not measured and controls.skip_calls:
            yield f"Nothing was measured: --skip passed over all {calls:,} calls of {functions}."
        else:
            limits = []
            if functions:
                skipped = f", after the first {controls.skip_calls:,}" * bool(controls.skip_calls)
                limits.append(f"in {functions} ({measured:,} of {calls:,} calls{skipped})")
            if seconds:
                limits.append(f"after the first {seconds:g} s")
            if controls.start_paused or counts["stops"]:
                limits.append("where whymiss_start and whymiss_stop allowed")
            if limits:
                part = ", and only ".join(limits)
                yield f"{MEASURED_ONLY} {part}; all figures are of that part."
        if counts["started_needlessly"]:
            yield "What came before whymiss_start was measured too; --start-paused leaves it out."
