import bz2
import gzip
import lzma
import os
import re
import shutil
import struct
import subprocess
import threading
from collections import Counter

import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from whymiss.errors import WhymissError
from whymiss.events.records import KIND_BITS, RECORD_FIELDS, Kind
from whymiss.pipeline.replay import open_trace
from whymiss.trace.foreign import open_source

LOAD, STORE, MODIFY = Kind.LOAD, Kind.STORE, Kind.MODIFY
COMPRESSORS = [gzip.compress, lzma.compress, bz2.compress, zstandard.compress]
FETCHES = "Instruction fetches are not simulated; the trace has {}."


def accesses_of(trace, capacity=1000):
    """Each as its kind, address, size and instruction."""
    records, accesses = np.zeros(capacity + 1, RECORD_FIELDS), []
    while count := trace.read(records.ctypes.data, capacity):
        assert records[capacity].tolist() == (0, 0)
        for address, tag in records[:count].tolist():
            site, kind = divmod(tag, 1 << KIND_BITS)
            size = int(trace.sites.table["size"][site])
            accesses.append((kind, address, size, trace.sites.addresses[site].address))
    return accesses


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("foreign") / "trace"

    def from_content(content, format=None, capacity=1000):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        with open_trace(path, format) as trace:
            return accesses_of(trace, capacity), trace

    return from_content


def champsim(instruction, loads=(), stores=(), is_branch=0):
    operands = [*stores, 0, 0][:2] + [*loads, 0, 0, 0, 0][:4]
    return struct.pack("<QB7x6Q", instruction, is_branch, *operands)


def test_din(read):
    accesses, trace = read("0 1003\n2 401\n1 0x2004 a remark\n3 30\n4 0\n5 0")
    assert accesses == [(LOAD, 0x1000, 4, 0), (STORE, 0x2004, 4, 0x401), (LOAD, 0x30, 4, 0x401)]
    assert trace.format == "din" and FETCHES.format(1) in trace.notes
    assert "Copy-backs and invalidations are left out; the trace has 2." in trace.notes


def test_extended_din_has_hexadecimal_sizes(read):
    accesses, trace = read("r 1003 10\ni 400 3\nW 0X2A 1 remark\nm 8 2\nc 0 0\nv 40 40\n")
    assert accesses == [(LOAD, 0x1003, 16, 0), (STORE, 0x2A, 1, 0x400), (LOAD, 8, 2, 0x400)]
    assert trace.format == "xdin"


def test_lackey_has_decimal_sizes(read):
    text = (
        "==7== Lackey\n--7-- a warning\nSB 401\nI  0401,5\n L 10,16\n S 20,8\nI  0406,2\n M 30,4\n"
    )
    accesses, trace = read(text)
    assert accesses == [(LOAD, 0x10, 16, 0x401), (STORE, 0x20, 8, 0x401), (MODIFY, 0x30, 4, 0x406)]
    assert (trace.format, trace.sites.addresses[1].path) == ("lackey", "[lackey]")


@pytest.mark.parametrize("capacity", [1, 4, 1000])
def test_champsim_loads_before_it_stores(read, capacity):
    data = champsim(0x40, [1, 0, 3, 4], [5, 6]) + champsim(0x44, is_branch=1) + champsim(0x48, [7])
    accesses, trace = read(data, capacity=capacity)
    first = [(LOAD, 1), (LOAD, 3), (LOAD, 4), (STORE, 5), (STORE, 6)]
    assert accesses == [*((*each, 1, 0x40) for each in first), (LOAD, 7, 1, 0x48)]
    assert trace.format == "champsim" and FETCHES.format(3) in trace.notes


def test_each_operand_of_an_instruction_is_one_site(read):
    _, trace = read(champsim(0x40, [8, 16], [24]) * 50)
    assert len(trace.sites.addresses) == 1 + 3
    _, trace = read("0 10\n1 20\n" * 50)
    assert len(trace.sites.addresses) == 1 + 2


def test_addresses_are_cut_to_48_bits(read):
    accesses, trace = read("r ffffffffff600000 8\n")
    assert accesses == [(LOAD, 0xFFFF_FF60_0000, 8, 0)]
    assert trace.notes == ["Addresses were cut to 48 bits; 1 had more."]


ACCESSES = st.lists(
    st.tuples(st.sampled_from([LOAD, STORE]), st.integers(0, 2**48 - 1), st.integers(1, 65535)),
    min_size=1,
)
BLANKS = st.text(" \t", max_size=2)
ENDS = st.sampled_from(["\n", "\r\n", "\r", "\n\n", "\r\n \r\n", "\n# a remark\n"])


@given(ACCESSES, st.sampled_from(["din", "xdin", "lackey"]), st.integers(1, 9), st.data())
def test_spelling_changes_nothing(read, accesses, format, capacity, data):
    text = data.draw(st.sampled_from(["", "\ufeff", "\n"]))
    for kind, address, size in accesses:
        number = data.draw(st.sampled_from([f"{address:x}", f"{address:#x}", f"{address:020x}"]))
        fields = {
            "din": [str(int(kind)), number],
            "xdin": ["rw"[kind], number, f"{size:x}"],
            "lackey": ["ls"[kind], f"{number},{size}"],
        }[format]
        line = data.draw(BLANKS) + f" {data.draw(BLANKS)}".join(fields) + data.draw(BLANKS)
        text += (line.upper() if data.draw(st.booleans()) else line) + data.draw(ENDS)
    if format == "din":
        accesses = [(kind, address & -4, 4) for kind, address, _ in accesses]
    assert read(text, capacity=capacity)[0] == [(*access, 0) for access in accesses]


@pytest.mark.parametrize(
    ("good", "bad", "problem"),
    [
        *(("0 10", bad, "does not fit") for bad in ["6 10", "0", "010", "0 1g", "0 0x", "0 1,4"]),
        *(("r 10 4", bad, "does not fit") for bad in ["x 10 4", "r 10", "r -1 4", "r 10 4.0"]),
        *((" L 10,4", bad, "does not fit") for bad in ["hello", " L 10", " X 1,4", " L 1,4f"]),
        ("0 10", "0 10000000000000000", "has too large a number"),
        ("r 10 4", "r 10 0", "has a size outside 1 to 65,535"),
        (" L 10,4", " L 10,65536", "has a size outside"),
    ],
)
@pytest.mark.parametrize("before", [0, 3])
def test_a_bad_line_is_named(read, good, bad, problem, before):
    text = f"{good}\r\n\r\n" * before + f"{bad}\r\n{good}\r\n"
    message = rf"^Line {2 * before + 1} of .* \('{re.escape(bad.strip())}'\), .*{problem}.*; .*\.$"
    with pytest.raises(WhymissError, match=message):
        read(text)


@pytest.mark.parametrize("shift", range(6))
def test_lines_are_counted_across_pieces_of_the_file(read, shift):
    with pytest.raises(WhymissError, match="Line 400001 of"):
        read(" " * shift + "2 10\r\n" * 400_000 + "?")


def test_a_line_without_end_is_refused(read):
    with pytest.raises(WhymissError, match=r"Line 2 of .* longer than 4 MiB"):
        read("0 10\n0 20 " + "x" * (6 << 20))


def test_a_bad_champsim_record_is_named(read):
    with pytest.raises(WhymissError, match=r"Record 301 of .* neither 0 nor 1"):
        read(champsim(0x40, [8]) * 300 + champsim(0x40, is_branch=9))


def test_champsim_that_stops_inside_a_record(read):
    accesses, trace = read((champsim(0x40, [8]) * 3)[:-1])
    assert len(accesses) == 2
    assert trace.notes[0].endswith("is cut short; it was read up to record 2.")


ADDRESSES = np.random.default_rng(1).integers(1 << 40, size=40_000).tolist()
LONG = "".join(f"r {address:x} 8\n" for address in ADDRESSES).encode()
IN_LONG = [(LOAD, address, 8, 0) for address in ADDRESSES]


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_compressed_in_several_members(read, compress):
    accesses, trace = read(compress(LONG[:1001]) + compress(LONG[1001:]))
    assert (accesses, trace.notes) == (IN_LONG, [])


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_compressed_and_cut_short(read, compress):
    accesses, trace = read(compress(LONG[:300_003]) + compress(LONG[300_003:])[:5000])
    assert LONG[:300_003].count(b"\n") <= len(accesses) < len(IN_LONG)
    assert accesses == IN_LONG[: len(accesses)]
    assert trace.notes[0].endswith(f"is cut short; it was read up to line {len(accesses):,}.")


@pytest.mark.parametrize(
    "compress", [*COMPRESSORS[:3], zstandard.ZstdCompressor(write_checksum=True).compress]
)
def test_compressed_and_damaged(read, compress):
    data = bytearray(compress(LONG))
    data[len(data) // 2] ^= 0x10
    with pytest.raises(WhymissError, match=r"damaged|^Line"):
        read(bytes(data))


def test_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=pipe.write_bytes, args=[gzip.compress(LONG, 1)])
    writer.start()
    with open_trace(pipe) as trace:
        assert accesses_of(trace) == IN_LONG
    writer.join()


@pytest.mark.parametrize(
    ("content", "format", "message"),
    [
        (" \n", None, "is empty"),
        ("int main() {}\n", None, r"starts 'int main\(\) {}', is no known trace"),
        (bytes(640), None, "is no known trace"),
        ("0 10\n".encode("utf-16") * 50, None, "is no known trace"),
        ("==1== Lackey\n==1== Exit code: 0\n", None, "no loads or stores; .*--trace-mem=yes"),
        ("0 10\n", " Extended-DIN", "Line 1 of .* read as xdin"),
        ("0 10\n", "pin", "choose from din, xdin, lackey, champsim"),
    ],
)
def test_what_is_no_trace(read, content, format, message):
    with pytest.raises(WhymissError, match=message):
        read(content, format)


def test_what_is_no_file(tmp_path):
    for path, reason in (tmp_path, "Is a directory"), (tmp_path / "absent", "No such file"):
        with pytest.raises(WhymissError, match=f"Cannot read .*{reason}"):
            open_source(path)


SEEDS = [b"0 10\n2 40\n", b"r 10 8\nc 0 0\n", b"I  40,3\n M 10,8\n", champsim(0x40, [8]) * 2]


@given(
    st.sampled_from([*SEEDS, *(compress(SEEDS[0]) for compress in COMPRESSORS)]),
    st.lists(st.tuples(st.integers(0, 127), st.integers(0, 3), st.binary(max_size=4)), max_size=4),
    st.sampled_from([None, "din", "xdin", "lackey", "champsim"]),
)
def test_any_edit_gives_sound_accesses_or_a_sentence(read, seed, edits, format):
    data = bytearray(seed)
    for at, removed, inserted in edits:
        at %= len(data) + 1
        data[at : at + removed] = inserted
    try:
        accesses, _ = read(bytes(data), format, capacity=2)
    except WhymissError as error:
        assert "\n" not in str(error)
    else:
        assert all(kind <= MODIFY and at < 2**48 and size for kind, at, size, _ in accesses)


@pytest.mark.skipif(not shutil.which("valgrind"), reason="Valgrind is not installed")
def test_a_real_lackey_trace(tmp_path):
    log = tmp_path / "log"
    command = ["valgrind", "--tool=lackey", "--trace-mem=yes", f"--log-file={log}", "true"]
    subprocess.run(command, check=True)
    text = log.read_text()
    with open_trace(log) as trace:
        kinds = Counter(kind for kind, *_ in accesses_of(trace))
    assert kinds == {kind: text.count(f"\n {kind.name[0]} ") for kind in (LOAD, STORE, MODIFY)}
    assert FETCHES.format(re.search(r"guest instrs: +(\S+)", text)[1]) in trace.notes
