"""Writes what a sampler receives as a file that perf reads."""

import ctypes
import os
import struct
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from whymiss.errors import WhymissError
from whymiss.kernel.cpus import first_processor, node_cpus, online_cpus
from whymiss.sampling import system
from whymiss.sampling.abi import Attr, Record, pack_record, pack_text
from whymiss.sampling.perf_data.layout import FILE_HEADER, MAGIC, SECTION, Feature
from whymiss.sampling.plan import Planned
from whymiss.text import runs

ATTR_SIZE = ctypes.sizeof(Attr)
END_OF_ROUND = pack_record(Record.FINISHED_ROUND, 0, b"")  # lets perf sort in bounded memory


class Writer:
    """Until it is closed, the header gives the data no size: that marks a file cut short."""

    def __init__(
        self, path: Path, plan: Sequence[Planned], ids: Sequence[Sequence[int]], force: bool
    ) -> None:
        self._path, self._names = path, [each.spec.name for each in plan]
        self._attrs = [bytes(each.attr.but(size=ATTR_SIZE)) for each in plan]
        self._ids = [struct.pack(f"<{len(own)}Q", *own) for own in ids]
        self._entries_at = FILE_HEADER.size + sum(map(len, self._ids))
        sections = _sections(FILE_HEADER.size, self._ids)
        entries = b"".join(map(bytes.__add__, self._attrs, sections))
        self._data_at = self._entries_at + len(entries)
        with self._explained():
            # Registers and stacks can hold secrets, so the file is private, as perf's is.
            self._file = open(  # noqa: SIM115
                path, "wb" if force else "xb", opener=lambda p, flags: os.open(p, flags, 0o600)
            )
            self._file.write(self._header(0, 0) + b"".join(self._ids) + entries)

    def write(self, records: bytes) -> None:
        with self._explained():
            self._file.writelines((records, END_OF_ROUND))
            self._file.flush()

    def close(self) -> None:
        features = dict(sorted(self._features().items()))
        with self._explained(), self._file as file:
            end = file.tell()
            file.writelines(_sections(end + SECTION.size * len(features), [*features.values()]))
            file.writelines(features.values())
            file.seek(0)
            file.write(self._header(end - self._data_at, sum(1 << bit for bit in features)))

    def _header(self, data_size: int, features: int) -> bytes:
        entries = ATTR_SIZE + SECTION.size, self._entries_at, self._data_at - self._entries_at
        bits = features.to_bytes(32, "little")
        return FILE_HEADER.pack(MAGIC, FILE_HEADER.size, *entries, self._data_at, data_size, bits)

    def _features(self) -> dict[Feature, bytes]:
        cpus = online_cpus()
        events = (
            attr + _number(len(ids) // 8) + _string(name) + ids
            for attr, name, ids in zip(self._attrs, self._names, self._ids, strict=True)
        )
        nodes = [
            _number(node) + bytes(16) + _string(",".join(runs(own)))
            for node, own in node_cpus().items()
        ]
        return {
            Feature.OS_RELEASE: _string(os.uname().release),
            Feature.ARCH: _string(os.uname().machine),
            Feature.CPU_COUNT: _number(max(cpus) + 1) + _number(len(cpus)),
            Feature.CPU_DESCRIPTION: _string(first_processor().get("model name", "")),
            Feature.COMMAND_LINE: _list([_string(word) for word in sys.orig_argv]),
            Feature.EVENT_DESCRIPTIONS: struct.pack("<II", len(self._attrs), ATTR_SIZE)
            + b"".join(events),
            Feature.NUMA_TOPOLOGY: _list(nodes),
            Feature.PMU_MAPPINGS: _list([_number(p.type) + _string(p.name) for p in system.pmus()]),
        }

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except FileExistsError:
            raise WhymissError(f"{self._path} exists; choose another name, or force it.") from None
        except OSError as error:
            message = f"Cannot write {self._path} ({error.strerror}); choose another place."
            raise WhymissError(message) from None


def _sections(offset: int, parts: Sequence[bytes]) -> Iterator[bytes]:
    """Of parts that will follow one another from the offset on."""
    for part in parts:
        yield SECTION.pack(offset, len(part))
        offset += len(part)


def _number(value: int) -> bytes:
    return value.to_bytes(4, "little")


def _string(text: str) -> bytes:
    return _number(len(data := pack_text(text))) + data


def _list(items: Sequence[bytes]) -> bytes:
    return _number(len(items)) + b"".join(items)
