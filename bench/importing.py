"""Imports and ranks memory samples, side by side with `perf report --stdio` on the same file.

No hardware is needed: the file is laid out as `perf mem record` would, for 16 threads that run the
32 loops of programs/sampled.c.
"""

import argparse
import ctypes
import shutil
import struct
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from measure import PROFILE, WHYMISS, Measurement, measure, median, print_table
from numpy.typing import NDArray
from workloads import SCRATCH, compiled

from whymiss.sampling.abi import Attr, Field, Record, pack_record, pack_text
from whymiss.sampling.foreign import encoding
from whymiss.sampling.perf_data.layout import FILE_HEADER, MAGIC, SECTION
from whymiss.symbols.elf import Elf, SymbolKind, load_elf
from whymiss.symbols.elf_headers import PAGE_SIZE, SegmentFlag
from whymiss.symbols.x86.effects import operations

RECORDING = SCRATCH / "memory.data"
PID, THREADS, BASE = 1000, 16, 0x5500_0000_0000
BURST = 2000  # samples that perf takes from one CPU's ring at a time
RAW, USER, MMAP_DATA, LOAD_LATENCY = 4, 2, 1 << 13, 0x1CD
SAMPLE = np.dtype(
    [("type", "u4"), ("misc", "u2"), ("size", "u2"), ("ip", "u8"), ("pid", "u4"), ("tid", "u4")]
    + [(name, "u8") for name in ("time", "address", "cpu", "period", "latency", "source")]
)
# Each level, its share of the samples and its least latency.
LEVELS = (encoding.FILL_BUFFER, 0.3, 30), (encoding.L3, 0.4, 50), (encoding.RAM, 0.3, 200)


def write_recording(samples: int) -> None:
    elf = load_elf(compiled("sampled", 0, 0)[0])
    fields = Field.IP | Field.TID | Field.TIME | Field.ADDR | Field.CPU | Field.PERIOD
    attr = Attr(type=RAW, size=ctypes.sizeof(Attr), config=LOAD_LATENCY, config1=30)
    attr = attr.but(sample_type=fields | Field.WEIGHT | Field.DATA_SRC, sample_period=4000)
    entry = bytes(attr.but(freq=1, precise_ip=2, sample_id_all=1)) + SECTION.pack(0, 0)
    with RECORDING.open("wb") as file:
        start = file.seek(FILE_HEADER.size + len(entry))
        file.writelines(_processes(elf))
        for part in _rounds(elf, samples):
            file.writelines([part.tobytes(), pack_record(Record.FINISHED_ROUND, 0, b"")])
        sections = FILE_HEADER.size, len(entry), start, file.tell() - start
        file.seek(0)
        file.write(FILE_HEADER.pack(MAGIC, FILE_HEADER.size, len(entry), *sections, b"") + entry)


def _processes(elf: Elf) -> Iterator[bytes]:
    ids = struct.pack("<II", PID, PID)
    trailer = ids + bytes(16)  # the time and the CPU
    yield pack_record(Record.COMM, 0, ids + pack_text("sampled") + trailer)
    for each in elf.segments:
        start, size = BASE + each.address & -PAGE_SIZE, each.memory_size + PAGE_SIZE & -PAGE_SIZE
        place = struct.pack("<QQQ", start, size, each.offset & -PAGE_SIZE)
        misc = USER if each.flags & SegmentFlag.EXECUTE else USER | MMAP_DATA
        yield pack_record(Record.MMAP, misc, ids + place + pack_text(elf.path) + trailer)
    for thread in range(PID + 1, PID + THREADS):
        yield pack_record(Record.FORK, 0, struct.pack("<IIIIQ", PID, PID, thread, PID, 0) + trailer)


def _rounds(elf: Elf, samples: int) -> Iterator[NDArray[Any]]:
    arrays = {each.name: each for each in elf.symbols(SymbolKind.OBJECT)}
    loads = np.array(
        [
            (op.address, arrays[name.replace("kernel", "left" if index % 2 else "right")].address)
            for name, start, size in elf.symbols(SymbolKind.FUNCTION)
            if name.startswith("kernel")
            for index, op in enumerate(operations(elf.read(start, size), start))
            if op.effects.loads
        ]
    )
    heat, part = 1 / np.arange(1, len(loads) + 1), arrays["left10"].size // 8 // THREADS
    sources, shares, least = map(np.array, zip(*LEVELS, strict=True))
    chance = np.random.default_rng(1)
    for first in range(0, samples, THREADS * BURST):
        rows = np.zeros(min(THREADS * BURST, samples - first), SAMPLE)
        thread, turn = np.divmod(np.arange(len(rows)), BURST)
        ip, array = loads[chance.choice(len(loads), len(rows), p=heat / heat.sum())].T + BASE
        level = chance.choice(len(LEVELS), len(rows), p=shares)
        rows["type"], rows["misc"], rows["size"] = Record.SAMPLE, USER, SAMPLE.itemsize
        rows["ip"], rows["pid"], rows["tid"], rows["cpu"] = ip, PID, PID + thread, thread
        rows["time"] = (first // THREADS + turn + 1) * 250_000 + thread
        rows["address"] = array + 8 * (thread * part + chance.integers(0, part, len(rows)))
        rows["period"] = chance.integers(9000, 11_000, len(rows))
        rows["latency"] = least[level] + chance.exponential(least[level] / 2)
        rows["source"] = sources[level] | encoding.LOAD | encoding.HIT | encoding.TLB_HIT
        yield rows


def imported() -> Measurement:
    """The import ends by printing its ranking."""
    shutil.rmtree(PROFILE, ignore_errors=True)
    return measure([*WHYMISS, "import", str(RECORDING), "-o", str(PROFILE)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if not shutil.which("perf"):
        sys.exit("This compares with perf; install linux-perf.")
    report = ["perf", "report", "--stdio", "-i", str(RECORDING)]
    tools = {
        "whymiss import": imported,
        "perf report --stdio": lambda: measure(report),
        "perf report --stdio --mem-mode --sort symbol,mem": lambda: measure(
            [*report, "--mem-mode", "--sort", "symbol,mem"]
        ),
    }
    try:
        write_recording(options.samples)
        rounds = [[tool() for tool in tools.values()] for _ in range(options.repeats)]
    finally:
        RECORDING.unlink(missing_ok=True)
        shutil.rmtree(PROFILE, ignore_errors=True)
    results = list(map(median, zip(*rounds, strict=True)))
    print_table(
        [f"{options.samples:,} samples", "seconds", "CPU seconds", "MiB", "vs. whymiss"],
        [
            [name, f"{wall:.2f}", f"{cpu:.2f}", f"{size:.0f}", f"{wall / results[0].wall:.1f}x"]
            for name, (wall, cpu, size, _) in zip(tools, results, strict=True)
        ],
    )


if __name__ == "__main__":
    main()
