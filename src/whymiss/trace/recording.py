"""What the chunks of a trace hold."""

import contextlib
import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from whymiss.errors import WhymissError
from whymiss.events.controls import NO_CONTROLS, Controls
from whymiss.events.journal import Chunk, Ending, Entry, Piece
from whymiss.events.sites import Sites
from whymiss.mpi import Rank
from whymiss.symbols.elf import spell_successor
from whymiss.trace import container
from whymiss.trace.codec.damage import damage
from whymiss.trace.names import Glossary, StoredNames

NAMES, EVENTS = "names", "events"


class Beginning(Struct):
    command: list[str]
    threads: int | None = None  # as given to --threads
    rank: Rank | None = None
    controls: Controls = NO_CONTROLS


class Preface(Struct, omit_defaults=True):
    """The part of a chunk that is read before any is replayed."""

    glossary: Glossary
    beginning: Beginning | None = None  # in the first chunk
    ending: Ending | None = None  # in the last


class _Opening(Struct):
    """A preface, for a reader that has no use for its names."""

    beginning: Beginning | None = None


def sections(preface: Preface, chunk: Chunk) -> dict[str, bytes]:
    events = msgspec.msgpack.encode((_to_json(chunk.entries), chunk.pieces))
    return {NAMES: _to_json(preface), EVENTS: events}


class Recording:
    def __init__(self, path: Path) -> None:
        self.sites = Sites()
        self.names = StoredNames(self.sites)
        self.ending = Ending()
        self._reader = container.Reader(path)
        self._length = 0
        beginning = None
        for preface in _prefaces(self._reader):
            self.names.add(preface.glossary)
            beginning, self.ending = beginning or preface.beginning, preface.ending or self.ending
            self._length += 1
        if not beginning:
            raise WhymissError(f"{path} holds nothing to replay. {self._reader.ending or ''}")
        self.beginning = beginning
        if self._reader.ending:
            self.ending.notes.append(self._reader.ending)
            self.ending.partial = True

    def chunks(self) -> Iterator[Chunk]:
        """Only those whose names were read, should the file still be growing."""
        for chunk in itertools.islice(self._reader.chunks({EVENTS}), self._length):
            with suspecting_damage():
                journal, pieces = msgspec.msgpack.decode(
                    chunk[EVENTS], type=tuple[bytes, list[Piece]]
                )
                entries = msgspec.convert(json.loads(journal), list[Entry])
            yield Chunk(entries, pieces)


def _to_json(value: object) -> bytes:
    """Unlike msgspec's encoders, json keeps a file name that is not UTF-8."""
    plain = msgspec.to_builtins(value, enc_hook=spell_successor)
    return json.dumps(plain, separators=(",", ":")).encode()


@contextlib.contextmanager
def suspecting_damage() -> Iterator[None]:
    """Checksums let through what another program wrote wrongly."""
    try:
        yield
    except (LookupError, ValueError, OverflowError, RecursionError, msgspec.MsgspecError) as error:
        raise damage(f"a chunk makes no sense ({error})") from error


def ranks_of(paths: Sequence[Path]) -> list[Rank | None]:
    """Refuses traces that would not make one profile."""
    ranks = [_rank_of(path) for path in paths]
    if len({rank and rank.job for rank in ranks}) > 1:
        raise WhymissError("These traces are not of one MPI job; replay each job's apart.")
    traces = [
        rank.number if rank else path.resolve() for path, rank in zip(paths, ranks, strict=True)
    ]
    if len(set(traces)) < len(traces):
        raise WhymissError("A trace or a rank is given twice; give each once.")
    return ranks


def _rank_of(path: Path) -> Rank | None:
    for chunk in container.Reader(path).chunks({NAMES}) if container.is_trace(path) else ():
        with suspecting_damage():
            beginning = msgspec.convert(json.loads(chunk[NAMES]), _Opening).beginning
        return beginning.rank if beginning else None
    return None


def _prefaces(reader: container.Reader) -> Iterator[Preface]:
    for chunk in reader.chunks({NAMES}):
        with suspecting_damage():
            preface = msgspec.convert(json.loads(chunk[NAMES]), Preface)
        yield preface
