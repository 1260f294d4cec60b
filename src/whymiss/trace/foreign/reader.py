"""Reads the loads and stores of another tool's trace."""

from collections.abc import Iterator

from whymiss.errors import WhymissError
from whymiss.events.records import RECORD_SIZE
from whymiss.events.sites import CodeAddress, Sites
from whymiss.trace.foreign.source import Source


def no_accesses(path: object) -> WhymissError:
    return WhymissError(
        f"{path} is a trace of the memory bus, without the accesses that caches served; "
        "give it to a plain `whymiss replay`."
    )


class ForeignTrace:
    """One thread's loads and stores. `notes` is complete once `read` has returned 0."""

    def __init__(self, source: Source) -> None:
        assert source.format.parser, "a trace of the bus has no accesses"
        self._source, self.path, self.format = source, str(source.path), source.format.name
        self.sites = Sites()
        self._parser = source.format.parser(self._new_site)

    @property
    def notes(self) -> list[str]:
        return list(self._notes())

    def read(self, address: int, capacity: int) -> int:
        """Writes records to that address, and says how many: 0 at the end."""
        return self._source.read(self._parser, address, capacity, RECORD_SIZE)

    def _notes(self) -> Iterator[str]:
        parser = self._parser
        yield from self._source.notes(parser)
        if count := parser.fetches:
            yield f"Instruction fetches are not simulated; the trace has {count:,}."
        if count := parser.cache_commands:
            yield f"Copy-backs and invalidations are left out; the trace has {count:,}."
        if count := parser.wrapped:
            yield f"Addresses were cut to 48 bits; {count:,} had more."

    def _new_site(self, instruction: int, operand: int, size: int) -> int:
        return self.sites.site(CodeAddress(f"[{self.format}]", instruction), operand, size, 0, 0)
