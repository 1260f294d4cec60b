"""A trace file gives back whole chunks or nothing, and says when it stops early."""

import errno
import io
import os
import random
import struct
import zlib

import msgspec
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from whymiss.errors import WhymissError
from whymiss.trace.container import MAGIC, Full, Reader, Writer, is_trace

CHUNKS = [
    {"names": b"grid" * 30, "events": random.Random(1).randbytes(90)},
    {},
    {"events": b""},
    {"events": random.Random(2).randbytes(60)},
]
END = struct.pack("<BI", 2, 0)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("container") / "trace"


def written(chunks):
    """The file's bytes, and where each chunk ends."""
    file, ends = io.BytesIO(), []
    writer = Writer(file, None)
    for chunk in chunks:
        writer.write(chunk)
        ends.append(file.tell())
    writer.close()
    return file.getvalue(), ends


def read(path, data, only=None):
    path.write_bytes(data)
    reader = Reader(path)
    return list(reader.chunks(only)), reader.ending


def forged(*parts, version=1):
    """A file with good checksums, whatever it holds."""
    data = covered = b""
    for part in MAGIC + struct.pack("<I", version), *parts:
        covered += part
        data += part + struct.pack("<I", zlib.crc32(covered))
    return data


def chunk(body):
    return struct.pack("<BI", 1, len(body)) + body


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(
    st.lists(
        st.dictionaries(st.sampled_from(["names", "events", "", "ü"]), st.binary()), max_size=4
    )
)
def test_chunks_come_back(path, chunks):
    assert read(path, written(chunks)[0]) == (chunks, None)


def test_a_pass_may_pick_sections_and_be_repeated(path):
    chunks = [*CHUNKS, {"events": bytes(range(256)) * 4000}]
    data, _ = written(chunks)
    assert read(path, data, {"names"}) == ([{"names": b"grid" * 30}, {}, {}, {}, {}], None)
    reader = Reader(path)
    assert list(reader.chunks()) == list(reader.chunks()) == chunks


def test_what_recurs_megabytes_later_is_stored_once(path):
    noise = random.Random(4).randbytes(6 << 20)
    chunks = [{"events": noise[: 1 << 20]}, {"events": noise[1 << 20 :]}, {"events": noise[7:]}]
    data, _ = written(chunks)
    assert read(path, data) == (chunks, None)
    reader = Reader(path)
    assert not any(reader.chunks(only=set()))
    assert len(noise) < reader.stored["events"] < len(data) < 1.02 * len(noise)


def test_a_section_may_change_between_light_and_thorough_compression(path):
    digits = bytes(random.Random(3).choices(b"0123", k=3 << 18))
    chunks = [{"events": digits[at::3]} for at in range(3)] + [{"events": b""}, {"events": b"."}]
    file = io.BytesIO()
    writer, sizes = Writer(file), []
    for chunk, light in zip(chunks, [{"events"}, (), {"events"}, (), ()], strict=True):
        before = writer.size
        writer.write(chunk, light)
        sizes.append(writer.size - before)
    writer.close()
    assert read(path, file.getvalue()) == (chunks, None)
    assert sizes[1] < 0.4 * 2**18 < 0.8 * 2**18 < min(sizes[0], sizes[2])  # two bits a digit


def test_passes_agree_on_a_file_that_grows(path):
    data, ends = written(CHUNKS)
    path.write_bytes(data[: ends[1]])
    reader = Reader(path)
    path.write_bytes(data)
    assert list(reader.chunks()) == CHUNKS[:2] and reader.ending


def test_a_cut_anywhere_leaves_the_chunks_before_it(path):
    data, ends = written(CHUNKS)
    for size in range(len(data)):
        chunks, ending = read(path, data[:size])
        assert chunks == CHUNKS[: sum(end <= size for end in ends)]
        assert "cut short" in ending


@pytest.mark.parametrize("only", [None, {"absent"}])
def test_damage_anywhere_leaves_the_chunks_before_it(path, only):
    data, ends = written(CHUNKS)
    for at in range(len(MAGIC), len(data)):
        for bits in 1, 0x80, 0xFF:
            chunks, ending = read(path, data[:at] + bytes([data[at] ^ bits]) + data[at + 1 :], only)
            whole = sum(end <= at for end in ends)
            assert chunks == ([{}] * whole if only else CHUNKS[:whole])
            assert f"at byte {ends[whole - 1]}:" in ending if whole else "before any" in ending


def test_chunks_that_were_dropped_repeated_or_added_are_noticed(path):
    data, ends = written(CHUNKS)
    for spliced, whole in [
        (data[: ends[0]] + data[ends[1] :], 1),
        (data[: ends[1]] + data[ends[0] :], 2),
        (data + data, 4),
    ]:
        chunks, ending = read(path, spliced)
        assert chunks == CHUNKS[:whole] and "damaged" in ending


class SmallDisk(io.BytesIO):
    """Takes a few bytes at a time, until it is full."""

    def __init__(self, room):
        super().__init__()
        self.room = room

    def write(self, data):
        if self.tell() == self.room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return super().write(data[: min(50, self.room - self.tell())])


@pytest.mark.parametrize("is_limit", [True, False])
def test_a_limit_or_a_full_disk_leaves_a_good_file(path, is_limit):
    _, ends = written(CHUNKS)
    for room in range(ends[-1]):
        file = io.BytesIO() if is_limit else SmallDisk(room)
        writer, accepted = Writer(file, room if is_limit else None), []
        with pytest.raises(Full, match="limit" if is_limit else "No space"):
            for each in CHUNKS:
                writer.write(each)
                accepted.append(each)
        with pytest.raises(Full):
            writer.write({})
        writer.close()
        chunks, ending = read(path, file.getvalue())
        assert len(file.getvalue()) <= room
        assert chunks == accepted and len(chunks) >= sum(end + 9 <= room for end in ends)
        assert "size limit" in ending if is_limit and chunks else ending


def test_other_files_and_versions_are_refused(path):
    with pytest.raises(WhymissError, match="version 3"):
        read(path, forged(END, version=3))
    assert is_trace(path)
    with pytest.raises(WhymissError, match="not a whymiss trace"):
        read(path, b"0 1000\n")
    pipe = path.with_name("pipe")
    os.mkfifo(pipe)
    for other in path, path.parent, path.with_name("absent"), pipe:
        assert not is_trace(other)
        with pytest.raises(WhymissError):
            Reader(other)


def test_a_chunk_cannot_ask_for_unbounded_memory(path):
    wide = b"\x28\xb5\x2f\xfd\0" + bytes([(31 - 10) << 3]) + b"\x08\0\0x"  # a 2 GiB window
    small = zstandard.compress(b"x")
    for sections in [(1, wide)], [(2**40, small)], [(-1, small)], [(2, small)], [(1, small)] * 5:
        body = msgspec.msgpack.encode({str(n): each for n, each in enumerate(sections)})
        chunks, ending = read(path, forged(chunk(body), END))
        assert not chunks and "damaged" in ending


def test_mutated_chunks_with_good_checksums_are_read_or_refused(path):
    chance, refused = random.Random(3), 0
    sections = {name: (len(data), zstandard.compress(data)) for name, data in CHUNKS[0].items()}
    good = msgspec.msgpack.encode(sections)
    assert read(path, forged(chunk(good), END)) == (CHUNKS[:1], None)
    for _ in range(800):
        body, at = bytearray(good), chance.randrange(60)
        body[at : at + chance.randint(0, 2)] = chance.randbytes(chance.randint(0, 2))
        chunks, ending = read(path, forged(chunk(body), END))
        assert len(chunks) == (ending is None)
        refused += ending is not None
    assert 0 < refused < 800
