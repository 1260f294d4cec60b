"""The trace file: a header, then checksummed chunks of named, compressed sections.

Each checksum continues the one before, so a chunk is good only in its own place. The sections of
one name make one zstd stream, whose long window finds the rounds of an irregular program again.
"""

import contextlib
import io
import os
import stat
import zlib
from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from enum import IntEnum
from struct import Struct
from typing import Annotated, BinaryIO

import msgspec
import zstandard

from whymiss.errors import WhymissError

MAGIC = b"\x89whymiss trace\r\n\x1a\n"  # as in PNG, a transfer in text mode spoils it
VERSION = 2
MAX_CHUNK = 256 << 20  # bytes, compressed or not
MAX_STREAMS = 4
WINDOW_BITS = 27
LIGHT, THOROUGH = -200, 1  # levels of zstd; the first finds little but long repetitions

_WORD = Struct("<I")
_CHUNK = Struct("<BI")  # its type, and the size of its body
_HEADER = MAGIC + _WORD.pack(VERSION)
_END_SIZE = _CHUNK.size + _WORD.size
_Section = tuple[Annotated[int, msgspec.Meta(ge=0)], memoryview]  # its size, and it compressed
_decode_body = msgspec.msgpack.Decoder(dict[str, _Section]).decode

StrPath = str | os.PathLike[str]


class _Type(IntEnum):
    SECTIONS = 1
    # Each of the rest is empty, and ends the file.
    END = 2
    AT_LIMIT = 3
    UNWRITABLE = 4


_EARLY_ENDS: dict[int, str] = {
    _Type.AT_LIMIT: "the recording reached its size limit",
    _Type.UNWRITABLE: "the recording could write no more",
}
_CUT_SHORT = "the recording was killed or ran out of space, or the file was cut short"
_DAMAGED = "what follows is damaged"


class Full(Exception):
    """The trace takes no more chunks, and those before are good. The message says why."""


class _Compressor:
    def __init__(self) -> None:
        self._frame: zstandard.ZstdCompressionObj | None = None
        self._level = 0

    def compress(self, data: bytes, level: int) -> tuple[int, bytes]:
        """A new level takes a new frame, which cannot refer to those before."""
        parts = []
        if not self._frame or (data and level != self._level):
            parts += [self._frame.flush()] if self._frame else []
            self._frame, self._level = _begin_frame(level), level
        parts += self._frame.compress(data), self._frame.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
        return len(data), b"".join(parts)


def _begin_frame(level: int) -> "zstandard.ZstdCompressionObj":
    # Distant matches are worth having only if long, and a sparse search for those is cheap.
    parameters = zstandard.ZstdCompressionParameters.from_level(
        level,
        window_log=WINDOW_BITS,
        enable_ldm=True,
        ldm_min_match=256,
        ldm_hash_rate_log=10,
        ldm_hash_log=18,
    )
    return zstandard.ZstdCompressor(compression_params=parameters).compressobj()


class Writer:
    def __init__(self, file: BinaryIO, limit: int | None = None) -> None:
        """`file` is empty and unbuffered, and stays the caller's to close. `limit` is in bytes."""
        self.size = 0
        self.has_failed = False  # it stopped short of both its end and its limit
        self._file = file
        self._limit = limit
        self._checksum = 0
        self._refusal: str | None = None
        self._streams: defaultdict[str, _Compressor] = defaultdict(_Compressor)
        with contextlib.suppress(Full):  # the first write will say so
            self._append(_HEADER)

    def write(self, sections: dict[str, bytes], light: Container[str] = ()) -> None:
        """Adds a whole chunk, or raises Full from now on. It hurries over `light` sections."""
        if self._refusal:
            raise Full(self._refusal)
        if len({*self._streams, *sections}) > MAX_STREAMS:
            raise ValueError("the sections have too many names")
        compressed = {
            name: self._streams[name].compress(data, LIGHT if name in light else THOROUGH)
            for name, data in sections.items()
        }
        body = msgspec.msgpack.encode(compressed)
        if max(len(body), sum(map(len, sections.values()))) > MAX_CHUNK:
            raise self._give_up(_Type.UNWRITABLE, f"a chunk is larger than {MAX_CHUNK >> 20} MiB")
        self._append(_CHUNK.pack(_Type.SECTIONS, len(body)), body)

    def close(self) -> None:
        """Marks a clean end, unless a chunk was refused."""
        if not self._refusal:
            self._give_up(_Type.END, "the trace is closed")

    def _append(self, *parts: bytes) -> None:
        size = self.size + sum(map(len, parts)) + _WORD.size
        if self._limit is not None and size + _END_SIZE > self._limit:
            raise self._give_up(_Type.AT_LIMIT, f"it reached its limit of {self._limit:,} bytes")
        try:
            self._write_checked(*parts)
        except OSError as error:
            reason = f"it could not be written ({error.strerror})"
            raise self._give_up(_Type.UNWRITABLE, reason) from error

    def _give_up(self, end: _Type, reason: str) -> Full:
        self._refusal, self.has_failed = reason, end == _Type.UNWRITABLE
        if self.size:
            with contextlib.suppress(OSError):  # without its end, the file reads as cut short
                self._write_checked(_CHUNK.pack(end, 0))
        return Full(reason)

    def _write_checked(self, *parts: bytes) -> None:
        checksum = self._checksum
        for part in parts:
            checksum = zlib.crc32(part, checksum)
        try:
            for part in *parts, _WORD.pack(checksum):
                rest = memoryview(part)
                while rest:
                    rest = rest[self._file.write(rest) :]
        except OSError:
            with contextlib.suppress(OSError):  # a pipe cannot take anything back
                self._file.truncate(self.size)
                self._file.seek(self.size)
            raise
        self.size += sum(map(len, parts)) + _WORD.size
        self._checksum = checksum


class _Stop(Exception):
    """The file goes no further. The message says why."""


class _Cursor:
    """Reads the first `size` bytes of a file, and keeps their checksum."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self.left = size
        self._file = file
        self._checksum = 0

    def take(self, size: int) -> bytes:
        data = self._read(size)
        self._checksum = zlib.crc32(data, self._checksum)
        return data

    def verify(self) -> None:
        if self._read(_WORD.size) != _WORD.pack(self._checksum):
            raise _Stop(_DAMAGED)

    def _read(self, size: int) -> bytes:
        try:
            data = self._file.read(min(size, self.left))
        except OSError as error:
            raise _Stop(f"what follows cannot be read ({error.strerror})") from error
        if len(data) < size:
            raise _Stop(_CUT_SHORT)
        self.left -= size
        return data


class _Decompressor:
    def __init__(self) -> None:
        self._source = io.BytesIO()
        context = zstandard.ZstdDecompressor(max_window_size=1 << WINDOW_BITS)
        self._stream = context.stream_reader(self._source, read_across_frames=True)

    def decompress(self, size: int, compressed: memoryview) -> bytes:
        """Only a stream reader can be told how much to give."""
        self._source.seek(0)
        self._source.truncate(self._source.write(compressed))
        self._source.seek(0)
        data = self._stream.read(size)
        if len(data) < size or self._source.read(1):
            raise _Stop(_DAMAGED)
        return data


class Reader:
    def __init__(self, path: StrPath) -> None:
        self.ending: str | None = None  # after a pass: where and why it stopped, unless at the end
        self.stored: Counter[str] = Counter()  # after a pass: compressed bytes, by section name
        self._path = path
        with self._open() as file:
            # Fixed now, so that all passes agree on a file that is still being recorded.
            self._size = os.fstat(file.fileno()).st_size
            with contextlib.suppress(_Stop):  # a pass will say so
                self._check_header(_Cursor(file, self._size))

    def chunks(self, only: set[str] | None = None) -> Iterator[dict[str, bytes]]:
        """The whole chunks before any damage, with all their sections or `only` those named."""
        self.ending, self.stored, count, good = None, Counter(), 0, 0
        streams: defaultdict[str, _Decompressor] = defaultdict(_Decompressor)
        with self._open() as file:
            cursor = _Cursor(file, self._size)
            try:
                self._check_header(cursor)
                while (body := _next_body(cursor)) is not None:
                    yield self._sections(body, only, streams)
                    count, good = count + 1, self._size - cursor.left
            except _Stop as stop:
                place = f"after chunk {count:,}, at byte {good:,}" if count else "before any chunk"
                self.ending = f"The trace stops {place}: {stop}."

    def _sections(
        self, body: bytes, only: set[str] | None, streams: dict[str, _Decompressor]
    ) -> dict[str, bytes]:
        try:
            sections = _decode_body(body)
            total = sum(size for size, _ in sections.values())
            if total > MAX_CHUNK or len({*self.stored, *sections}) > MAX_STREAMS:
                raise _Stop(_DAMAGED)
            self.stored.update({name: len(data) for name, (_, data) in sections.items()})
            names = [name for name in sections if only is None or name in only]
            return {name: streams[name].decompress(*sections[name]) for name in names}
        except (msgspec.DecodeError, UnicodeDecodeError, zstandard.ZstdError) as error:
            raise _Stop(_DAMAGED) from error

    def _open(self) -> BinaryIO:
        try:
            if stat.S_ISREG(os.stat(self._path).st_mode):
                return open(self._path, "rb")
        except OSError as error:
            raise WhymissError(
                f"Cannot read {self._path} ({error.strerror}); check the path."
            ) from error
        raise WhymissError(f"{self._path} is not a regular file; name the trace's file.")

    def _check_header(self, cursor: _Cursor) -> None:
        if not MAGIC.startswith(cursor.take(min(len(MAGIC), self._size))):
            raise WhymissError(
                f"{self._path} is not a whymiss trace, or its first bytes are damaged; "
                "make one with `whymiss record`."
            )
        [version] = _WORD.unpack(cursor.take(_WORD.size))
        cursor.verify()
        if not 1 <= version <= VERSION:
            raise WhymissError(
                f"{self._path} is a trace of version {version} and this whymiss reads up to "
                f"{VERSION}; replay it with the whymiss that recorded it, or record it again."
            )


def is_trace(path: StrPath) -> bool:
    """Never opens a pipe, which would lose its first bytes."""
    with contextlib.suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return file.read(len(MAGIC)) == MAGIC
    return False


def _next_body(cursor: _Cursor) -> bytes | None:
    """None at a clean end."""
    type_, size = _CHUNK.unpack(cursor.take(_CHUNK.size))
    if size > MAX_CHUNK:
        raise _Stop(_DAMAGED)
    body = cursor.take(size)
    cursor.verify()
    if type_ == _Type.SECTIONS:
        return body
    if type_ == _Type.END and not cursor.left:
        return None
    raise _Stop(_EARLY_ENDS.get(type_, _DAMAGED))
