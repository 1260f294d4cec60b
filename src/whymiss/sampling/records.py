"""Turns a stream of the kernel's records into batches."""

import struct
from collections.abc import Iterable
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from whymiss.sampling import abi, data_source
from whymiss.sampling.abi import HEADER, Attr, Field, Record
from whymiss.sampling.data_source import Kind
from whymiss.sampling.decoder import Damage, Decoder
from whymiss.sampling.samples import Batch, Event, Mapping, Samples, Task

MMAP = struct.Struct("<iiQQQ")  # pid, tid, start, size, offset
MMAP2 = struct.Struct("<B3x20sII")  # then: a build id, or the file's inode; protection, flags
COMM = struct.Struct("<ii")  # pid, tid
FORK = struct.Struct("<iiiiQ")  # pid, parent's pid, tid, parent's tid, time
LOST = struct.Struct("<QQ")  # id, count
WORD = struct.Struct("<Q")
LONGEST_PATH = 4096
PROT_EXEC = 4
# What may end a record that is no sample, in this order.
TRAILER = (Field.TID, Field.TIME, Field.ID, Field.STREAM_ID, Field.CPU, Field.IDENTIFIER)


class Collector:
    """Feed it records, and take what they said."""

    def __init__(self, expected_bytes: int = 0, packs: bool = False) -> None:
        self.decoder = Decoder(expected_bytes, packs)
        self.attrs: list[Attr] = []
        self.index_of_id: dict[int, int] = {}
        self._trailers: list[list[Field]] = []
        self._start_batch()

    def add_event(self, attr: Attr, ids: Iterable[int], columns: Iterable[str]) -> None:
        own = dict.fromkeys(ids, len(self.attrs))
        self.decoder.add_event(attr, own, columns)
        self.index_of_id.update(own)
        self.attrs.append(attr)
        fields = attr.sample_type if attr.sample_id_all else 0
        self._trailers.append([field for field in TRAILER if fields & field])

    def feed(self, data: bytes, start: int = 0) -> int:
        """Returns where it stopped, as `Decoder.decode` does."""
        end = self.decoder.decode(data, start)
        self._note_others()
        return end

    def feed_file(self, file: int, start: int, end: int) -> int:
        end = self.decoder.decode_file(file, start, end)
        self._note_others()
        return end

    def _note_others(self) -> None:
        for record in self.decoder.take_others():
            try:
                self._note(record)
            except struct.error:
                raise Damage("a record is too short for its type") from None

    def take(self, events: tuple[Event, ...]) -> Batch:
        batch = Batch(
            self.decoder.take_samples(),
            events,
            tuple(sorted(self._mappings, key=attrgetter("time"))),
            tuple(sorted(self._tasks, key=attrgetter("time"))),
            max(self._overflowed, self._summary) + self._dropped,
            self._throttled,
        )
        self._start_batch()
        return batch

    def _start_batch(self) -> None:
        self._mappings: list[Mapping] = []
        self._tasks: list[Task] = []
        self._overflowed = self._summary = self._dropped = self._throttled = 0

    def _note(self, record: bytes) -> None:
        type, misc, _ = HEADER.unpack_from(record)
        body = record[HEADER.size :]
        match type:
            case Record.MMAP | Record.MMAP2:
                self._mappings.append(self._mapping(type, misc, body))
            case Record.COMM:
                pid, tid = COMM.unpack_from(body)
                name = abi.unpack_text(body[COMM.size :][:LONGEST_PATH])
                is_exec = misc & abi.COMM_EXEC
                task = Task("exec" if is_exec else "comm", pid, tid, self._time(body), name)
                self._tasks.append(task)
            case Record.FORK | Record.EXIT:
                pid, parent_pid, tid, parent_tid, time = FORK.unpack_from(body)
                is_fork = type == Record.FORK
                task = Task(
                    "fork" if is_fork else "exit", pid, tid, time, None, parent_pid, parent_tid
                )
                self._tasks.append(task)
            case Record.THROTTLE:
                self._throttled += 1
            case Record.LOST:
                self._overflowed += LOST.unpack_from(body)[1]
            case Record.LOST_SAMPLES if not misc & abi.FILTERED_BY_BPF:
                # The hardware's losses have a time. perf ends a file with totals that have none,
                # and that count again what the LOST records said.
                if self._time(body):
                    self._dropped += WORD.unpack_from(body)[0]
                else:
                    self._summary += WORD.unpack_from(body)[0]

    def _mapping(self, type: int, misc: int, body: bytes) -> Mapping:
        pid, _, start, size, offset = MMAP.unpack_from(body)
        rest, build_id, executable = body[MMAP.size :], None, not misc & abi.MMAP_DATA
        if type == Record.MMAP2:
            length, identity, protection, _ = MMAP2.unpack_from(rest)
            rest, executable = rest[MMAP2.size :], bool(protection & PROT_EXEC)
            if misc & abi.MMAP_BUILD_ID:
                build_id = identity[:length].hex() or None
        path = abi.unpack_text(rest[:LONGEST_PATH])
        return Mapping(pid, self._time(body), start, size, offset, path, build_id, executable)

    def _time(self, body: bytes) -> int:
        def read(trailer: list[Field], field: Field) -> int:
            if field not in trailer:
                return 0
            return int(WORD.unpack_from(body, 8 * (trailer.index(field) - len(trailer)))[0])

        if not self._trailers:
            return 0
        first = self._trailers[0]
        id = read(first, Field.IDENTIFIER) or read(first, Field.ID)
        return read(self._trailers[self.index_of_id.get(id, 0)], Field.TIME)


def which_are_kept(samples: Samples, events: tuple[Event, ...]) -> NDArray[np.bool_] | None:
    """AMD IBS samples every kind of operation, and only loads and stores are kept. None is all."""
    mixed = np.array([e.role == "accesses" and "data_source" in e.fields for e in events], bool)
    if samples.data_source is None or not mixed.any():
        return None
    kinds = data_source.decode(samples.data_source).kind
    return np.where(mixed[samples.event], np.isin(kinds, (Kind.LOAD, Kind.STORE)), True)


def only_accesses(samples: Samples, events: tuple[Event, ...]) -> Samples:
    is_kept = which_are_kept(samples, events)
    return samples if is_kept is None else samples[is_kept]
