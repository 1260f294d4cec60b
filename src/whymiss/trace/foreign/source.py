"""Feeds a file to its format's parser, and puts what is wrong with it into words."""

import codecs
import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from itertools import chain
from typing import Protocol, Self

from whymiss.errors import WhymissError
from whymiss.trace.container import MAGIC
from whymiss.trace.foreign import compression, formats, parsers

MAX_LINE = 4 << 20  # Valgrind's banner repeats the whole command line
_HEAD = 1 << 16


class Parsing(Protocol):
    done: int

    def supply(self, data: bytes) -> None: ...
    def parse(self, address: int, capacity: int) -> int: ...


def open_source(path: str | os.PathLike[str], format: str | None = None) -> "Source":
    """Without a format, the content decides."""
    stated = None if format is None else formats.named(format)
    with explained(path):
        file = open(path, "rb")  # noqa: SIM115
    try:
        return Source(file, stated)
    except BaseException:
        file.close()
        raise


class Source:
    """It is read once, from start to end, so it may be a pipe."""

    def __init__(self, file: BufferedReader, stated: formats.Format | None) -> None:
        self._file, self.path = file, file.name
        self._is_cut_short = False
        self._items = 0
        pieces = self._pieces()
        head = bytearray()
        while len(head) < _HEAD and (piece := next(pieces, None)) is not None:
            head += piece
        text = bytes(head).removeprefix(codecs.BOM_UTF8)
        _refuse_own(self.path, text)
        self.format = stated or formats.recognised(text[:_HEAD]) or self._unrecognised(text)
        if self.format.pattern:
            self._blocks = self._whole_lines(chain([text], pieces))
        else:
            self._blocks = self._whole_records(chain([bytes(head)], pieces))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    def read(self, parser: Parsing, address: int, capacity: int, item_size: int) -> int:
        """Has the parser write to that address, and says how many items: 0 at the end."""
        count = 0
        try:
            while True:
                count += parser.parse(address + count * item_size, capacity - count)
                if count == capacity or (block := next(self._blocks, None)) is None:
                    break
                parser.supply(block)
        except parsers.BadInput as error:
            raise self._bad(parser.done + 1, *error.args) from None
        self._items += count
        if capacity and not self._items:
            items = "requests" if self.format.is_bus else "loads or stores"
            raise WhymissError(f"{self.path} holds no {items}; {self.format.remedy}.")
        return count

    def notes(self, parser: Parsing) -> Iterator[str]:
        if self._is_cut_short:
            yield f"{self.path} is cut short; it was read up to {self._unit} {parser.done:,}."
        if self.format.note:
            yield self.format.note

    @property
    def _unit(self) -> str:
        return "line" if self.format.pattern else "record"

    def _pieces(self) -> Iterator[bytes]:
        with explained(self.path):
            try:
                yield from compression.pieces(self._file)
            except EOFError:
                self._is_cut_short = True

    def _whole_lines(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        rest = b""
        for piece in pieces:
            data = rest + piece
            # A carriage return at the very end may be half of a CRLF.
            end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
            yield data[:end]
            rest = data[end:]
            if len(rest) > MAX_LINE:
                raise parsers.BadInput(f"is longer than {MAX_LINE >> 20} MiB", rest)
        if rest and not self._is_cut_short:
            yield rest + b"\n"

    def _whole_records(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        rest = b""
        for piece in pieces:
            data = rest + piece
            end = len(data) - len(data) % self.format.record_size
            yield data[:end]
            rest = data[end:]
        self._is_cut_short |= bool(rest)

    def _bad(self, number: int, problem: str, line: bytes | None) -> WhymissError:
        place = f"{self._unit.capitalize()} {number} of {self.path}"
        shown = "" if line is None else f" ({_excerpt(line)})"
        return WhymissError(
            f"{place}{shown}, read as {self.format.name}, {problem}; {self.format.remedy}."
        )

    def _unrecognised(self, head: bytes) -> formats.Format:
        if not head.strip():
            state = "is cut short at its start" if self._is_cut_short else "is empty"
            raise WhymissError(f"{self.path} {state}; name a trace that holds accesses.")
        raise WhymissError(
            f"{self.path}, which starts {_excerpt(head.lstrip().splitlines()[0])}, is no known "
            "trace; name one from `whymiss record`, or one in din, extended din, lackey, "
            "ChampSim, DRAMsim3, Ramulator or HMTT format."
        )


def _refuse_own(path: object, head: bytes) -> None:
    if head.startswith(MAGIC):
        raise WhymissError(
            f"{path} is whymiss's own kind of trace, which is read more than once; give it as a "
            "plain file, unpacked and with no --format."
        )


def _excerpt(line: bytes) -> str:
    return repr(line[:40].strip().decode("utf-8", "replace")) + "..." * (len(line) > 40)


@contextmanager
def explained(path: object) -> Iterator[None]:
    try:
        yield
    except (OSError, *compression.DAMAGE) as error:
        if reason := getattr(error, "strerror", None):
            raise WhymissError(f"Cannot read {path}: {reason}; name a trace file.") from None
        raise WhymissError(
            f"The compressed data of {path} is damaged ({error}); copy or make it again."
        ) from None
