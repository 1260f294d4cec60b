"""Reads perf.data in its file, pipe and directory forms, compressed or not."""

import os
import shlex
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import zstandard

from whymiss.errors import WhymissError
from whymiss.sampling.abi import HEADER, Attr, Record, unpack_text
from whymiss.sampling.decoder import Damage
from whymiss.sampling.perf_data import roles
from whymiss.sampling.perf_data.features import Cursor, Features
from whymiss.sampling.perf_data.layout import FILE_HEADER, MAGIC, PIPE_HEADER, SECTION, Feature
from whymiss.sampling.records import Collector, which_are_kept
from whymiss.sampling.samples import Recording, Samples

CHUNK = 1 << 16  # stays in the cache, and malloc does not hand it back to the kernel each time
COMPRESSED_CHUNK = 1 << 10  # so little, because zstd can make 32,768 times as much of it
MOST_EXPECTED = 1 << 30  # bytes; room for more is made when it is needed
LONGEST_STRETCH = 1 << 28  # bytes that are read without a look at signals
MOST_EVENTS = 1 << 14
RECORDS_PER_BYTE = 2  # no two true records have the same time, so none compresses to nothing
SMALLEST_ATTR = 64
HIGHEST_TYPE = 255  # far above any in use
UPDATE_NAME = 2  # a kind of EVENT_UPDATE
FEATURES = frozenset(Feature)


def is_perf_data(first_bytes: bytes) -> bool:
    """Also true of the variants that `read_perf_data` can only explain."""
    return first_bytes.startswith((MAGIC, MAGIC[::-1], b"PERFFILE"))


def read_perf_data(source: str | os.PathLike[str] | BinaryIO) -> Recording:
    """Reads a path, or a binary stream from its start. Only the pipe form needs no seeking."""
    return _read(source, packs=False)


def read_packed(source: str | os.PathLike[str] | BinaryIO) -> Recording:
    """Likewise, but the recording may have `details`."""
    return _read(source, packs=True)


def _read(source: str | os.PathLike[str] | BinaryIO, packs: bool) -> Recording:
    name = str(source if isinstance(source, str | os.PathLike) else getattr(source, "name", "It"))
    try:
        if not isinstance(source, str | os.PathLike):
            return _Reader(source, name, None, packs).read()
        path = Path(source, "data") if os.path.isdir(source) else Path(source)
        with path.open("rb") as file:
            return _Reader(file, name, path, packs).read()
    except OSError as error:
        raise WhymissError(f"Cannot read {name} ({error.strerror}); check the path.") from None
    except (Damage, zstandard.ZstdError) as damage:
        cause = damage if isinstance(damage, Damage) else "its compressed records do not unpack"
        raise WhymissError(f"{name} is damaged: {cause}; copy or record it again.") from None


def require_memory_samples(recording: Recording, name: str) -> None:
    """Raises an error that says how to record some."""
    if recording.having("loads", "stores", "accesses", "faults").any():
        return
    events = [event.name for event in recording.events if event.fields]
    if any(event.startswith("arm_spe") for event in events):
        from whymiss.sampling.foreign.perf_script import FIELDS

        raise WhymissError(
            f"{name} holds Arm SPE packets, which only perf can decode; import the output of "
            f"`perf script --itrace=M -F {FIELDS}`."
        )
    count = len(recording.details or recording.samples)
    listed = ", ".join(events[:3]) + " and others" * (len(events) > 3) or "no event"
    raise WhymissError(
        f"{name} has no memory samples, only {count:,} of {listed}; "
        f"record some with `perf mem record -- {_program(recording.command)}`."
    )


def _program(command: tuple[str, ...]) -> str:
    """Without a `--`, only perf knows where its own options end."""
    return shlex.join(command[command.index("--") + 1 :]) if "--" in command[:-1] else "COMMAND"


class _Reader:
    def __init__(self, file: BinaryIO, name: str, path: Path | None, packs: bool) -> None:
        self._file, self._name, self._path = file, name, path
        self._size = 0
        if file.seekable():
            self._size = file.seek(0, os.SEEK_END)
            file.seek(0)
        self._collector = Collector(min(self._size, MOST_EXPECTED), packs)
        self._features = Features()
        self._warnings: dict[str, None] = {}
        self._bytes_read = 0

    def read(self) -> Recording:
        start = self._file.read(PIPE_HEADER.size)
        if not start.startswith(MAGIC):
            raise WhymissError(f"{self._name} {_not_readable(start)}.")
        if Cursor(start[len(MAGIC) :]).number(8) == PIPE_HEADER.size:
            self._read_records(self._file, None)
        elif self._file.seekable():
            self._read_file()
        else:
            raise WhymissError(
                f"{self._name} is a perf.data file, which cannot be read through a pipe; "
                "give its path, or record with `-o -`."
            )
        if not self._collector.attrs:
            raise Damage("it describes no event")
        return self._recording()

    def _read_file(self) -> None:
        header = FILE_HEADER.unpack(self._section(0, FILE_HEADER.size))
        _, _, entry_size, entries_at, entries_size, data_at, data_size, bits = header
        if entry_size < SMALLEST_ATTR + SECTION.size:
            raise Damage("its events have an impossible size")
        entries, ids_size = Cursor(self._section(entries_at, entries_size)), 0
        while entries:
            attr = entries.take(entry_size - SECTION.size)
            ids = self._section(*SECTION.unpack(entries.take(SECTION.size)))
            if (ids_size := ids_size + len(ids)) > self._size:
                raise Damage("its events' ids overlap")
            self._add_event(attr, ids)

        self._section(data_at, 0)
        is_whole = 0 < data_size <= self._size - data_at
        self._read_records(self._file, data_size if is_whole else None)
        if not is_whole:
            self._warn(
                "was cut short, as when perf is killed; the samples before the cut were read"
            )
            return
        present = [bit for bit in range(256) if int.from_bytes(bits, "little") >> bit & 1]
        for place, feature in enumerate(present):
            if feature in FEATURES:
                with self._dispensable():
                    entry = self._section(data_at + data_size + place * SECTION.size, SECTION.size)
                    self._features.read(feature, self._section(*SECTION.unpack(entry)))
        if Feature.DIRECTORY in present and self._path:  # from `perf record --threads`
            for path in sorted(self._path.parent.glob("data.[0-9]*")):
                with path.open("rb") as part:
                    self._read_records(part, None)

    @contextmanager
    def _dispensable(self) -> Iterator[None]:
        try:
            yield
        except Damage:
            self._warn("has a damaged header; event names, build ids or nodes may be missing")

    def _section(self, offset: int, size: int) -> bytes:
        if offset + size > self._size:
            raise Damage("its header points past its end")
        self._file.seek(offset)
        return self._file.read(size)

    def _read_records(self, file: BinaryIO, size: int | None) -> None:
        """Of a size that the header gave, or else up to the end."""
        outer, inner = _Stream(self._collector), _Stream(self._collector)
        unpacker = zstandard.ZstdDecompressor().decompressobj(read_across_frames=True)
        left = sys.maxsize if size is None else size
        while not outer.is_broken and (chunk := file.read(min(CHUNK, left))):
            left -= len(chunk)
            self._bytes_read += len(chunk)
            for type, misc, body in outer.feed(chunk):
                if type not in (Record.COMPRESSED, Record.COMPRESSED2):
                    self._note(type, misc, body)
                    continue
                if type == Record.COMPRESSED2:  # is padded, and so gives its true size
                    cursor = Cursor(body)
                    body = cursor.take(cursor.number(8))
                for at in range(0, len(body), COMPRESSED_CHUNK):
                    self._read_unpacked(inner, unpacker.decompress(body[at:][:COMPRESSED_CHUNK]))
            if self._path and self._size:
                skipped = outer.feed_directly(file, min(left, LONGEST_STRETCH))
                left -= skipped
                self._bytes_read += skipped
        if size is not None and outer.rest:
            raise Damage(f"there is no record at byte {outer.offset:,} of its data")
        # With `2>&1`, perf's last words end up in the pipe.
        if (outer.rest and not outer.rest.startswith(b"[ perf ")) or inner.rest:
            self._warn("ends in what is not a whole record; the samples before that were read")

    def _read_unpacked(self, stream: "_Stream", data: bytes) -> None:
        for at in range(0, len(data), CHUNK):
            for record in stream.feed(data[at : at + CHUNK]):
                self._note(*record)
            if stream.is_broken:
                raise Damage("what it has compressed are not records")
            if self._collector.decoder.records > CHUNK + RECORDS_PER_BYTE * self._bytes_read:
                raise Damage("it unpacks to more records than so small a file can hold")

    def _note(self, type: int, misc: int, body: bytes) -> None:
        """One of perf's own records. In the pipe form these stand in for the header."""
        cursor = Cursor(body)
        match type:
            case Record.ATTR:
                size = max(Attr.parse(body).size, SMALLEST_ATTR)
                self._add_event(cursor.take(size), body[size:])
            case Record.FEATURE:
                with self._dispensable():
                    self._features.read(cursor.number(8), body[8:])
            case Record.BUILD_ID:
                self._features.read_build_id(misc, body)
            case Record.EVENT_UPDATE if cursor.number(8) == UPDATE_NAME:
                if (index := self._collector.index_of_id.get(cursor.number(8))) is not None:
                    self._features.event_names[index] = unpack_text(body[16:])

    def _add_event(self, data: bytes, ids: bytes) -> None:
        if len(self._collector.attrs) == MOST_EVENTS:
            raise Damage(f"it describes more than {MOST_EVENTS:,} events")
        attr = Attr.parse(data)
        own = struct.unpack_from(f"<{len(ids) // 8}Q", ids)
        self._collector.add_event(attr, own, roles.columns_of(attr))

    def _warn(self, predicate: str) -> None:
        self._warnings[f"{self._name} {predicate}."] = None

    def _recording(self) -> Recording:
        details = self._collector.decoder.take_details()
        batch, features = self._collector.take(()), self._features
        if strays := self._collector.decoder.strays:
            self._warn(f"has samples of events that it does not describe ({strays:,})")
        events = tuple(
            roles.describe(index, attr, features, self._collector.decoder.events[index].bits_seen())
            for index, attr in enumerate(self._collector.attrs)
        )
        known = {"event"}.union(*(event.fields for event in events))
        samples = Samples(**{n: c for n, c in batch.samples.columns().items() if n in known})
        if details is not None:
            unknown: dict[str, Any] = dict.fromkeys(vars(details).keys() - known - {"context"})
            details = replace(details, **unknown)
        if (is_kept := which_are_kept(samples, events)) is not None:
            samples, details = samples[is_kept], details and details.in_contexts(is_kept)
        mappings = tuple(
            replace(each, build_id=features.build_ids[each.path])
            if each.path in features.build_ids and not each.build_id
            else each
            for each in batch.mappings
        )
        return Recording(
            samples,
            events,
            mappings,
            batch.tasks,
            batch.lost,
            batch.throttled,
            command=features.command,
            node_of_cpu=features.node_of_cpu,
            cpus=features.cpus,
            processor=features.processor,
            architecture=features.architecture,
            build_ids={each.path: each.build_id for each in mappings if each.build_id}
            | features.build_ids,
            warnings=tuple(self._warnings),
            details=details,
        )


class _Stream:
    """Records that arrive in pieces. The kernel's go to the collector, and perf's come back."""

    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self._payload = 0  # bytes to pass over
        self.rest = b""
        self.offset = 0  # of the rest
        self.is_broken = False

    def feed(self, piece: bytes) -> Iterator[tuple[int, int, bytes]]:
        data, at = self.rest + piece, 0
        while True:
            skipped = min(self._payload, len(data) - at)
            self._payload -= skipped
            at = self._collector.feed(data, at + skipped)
            if len(data) - at < HEADER.size:
                break
            type, misc, size = HEADER.unpack_from(data, at)
            self.is_broken = size < HEADER.size or type > HIGHEST_TYPE
            if self.is_broken or at + size > len(data):
                break
            body = data[at + HEADER.size : at + size]
            at += size
            if type in (Record.AUXTRACE, Record.TRACING_DATA):  # their size leaves out their data
                self._payload = Cursor(body).number(8 if type == Record.AUXTRACE else 4)
            yield type, misc, body
        self.rest = data[at:]
        self.offset += at

    def feed_directly(self, file: BinaryIO, most: int) -> int:
        """Reads on as far as the records are the kernel's, and says how many bytes that took."""
        here = file.tell()
        start = here - len(self.rest)
        if self._payload or self.is_broken:
            return 0
        end = self._collector.feed_file(file.fileno(), start, here + most)
        if end == start:
            return 0
        self.rest, self.offset = b"", self.offset + end - start
        return file.seek(end) - here


def _not_readable(start: bytes) -> str:
    if not start:
        return "is empty; record again with `perf mem record -- COMMAND`"
    if is_perf_data(start):
        origin = "a big-endian computer" if start.startswith(MAGIC[::-1]) else "a perf before 2012"
        return f"comes from {origin}; import the output of `perf script` instead"
    return "is not perf.data; record one with `perf mem record -- COMMAND`"
