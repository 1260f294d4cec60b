"""The formats that can be read, and how to tell them apart by a file's first bytes."""

import re
import struct
from itertools import islice, pairwise
from typing import NamedTuple

from whymiss.errors import WhymissError
from whymiss.trace.foreign import parsers

_HEX = r"(0x)?[0-9a-f]+"
_VOTERS = 20  # lines; with several, a bad first line is still named as such
_CHAMPSIM = struct.Struct(f"<QBB{parsers.CHAMPSIM_SIZE - 10}x")


class Format(NamedTuple):
    name: str
    parser: type[parsers.Parser] | None  # None for the memory bus, which trace/bus/ parses
    pattern: str | None  # of the start of a line; None if it is binary
    remedy: str  # for a bad line or record
    note: str = ""
    record_size: int = 0  # if it is binary

    @property
    def is_bus(self) -> bool:
        return self.parser is None


DIN = Format(
    "din",
    parsers.Din,
    rf"[0-5]\s+{_HEX}(\s|$)",
    "write a label from 0 to 5 and a hexadecimal address, as in `0 7ffc10`",
    "din gives no sizes, so each access is an aligned word of 4 bytes, as in Dinero.",
)
EXTENDED_DIN = Format(
    "xdin",
    parsers.ExtendedDin,
    rf"[rwimcv]\s+{_HEX}\s+{_HEX}(\s|$)",
    "write r, w, i, m, c or v, then an address and a size in hexadecimal, as in `r 7ffc10 8`",
)
LACKEY = Format(
    "lackey",
    parsers.Lackey,
    rf"[ilsm]\s+{_HEX}\s*,|sb\s+{_HEX}|(==|--)[0-9:. ]+(==|--)",
    "trace with `valgrind --tool=lackey --trace-mem=yes --log-file=FILE`, "
    "which writes only lines like ` L 7ffc10,8`",
)
CHAMPSIM = Format(
    "champsim",
    parsers.ChampSim,
    None,
    "give an undamaged trace with ChampSim's standard 64-byte records",
    "ChampSim gives no sizes, so each access is of one byte and never straddles two lines.",
    parsers.CHAMPSIM_SIZE,
)
_UNTIMED = "The trace has no times, so each request is made as soon as there is room for it."
DRAMSIM3 = Format(
    "dramsim3",
    None,
    rf"{_HEX}\s+(read|write|ifetch|p_\w+|boff)\s+\d+(\s|$)",
    "write a hexadecimal address, READ or WRITE, and a cycle, as in `0x2000d5c0 READ 30`",
)
RAMULATOR = Format(
    "ramulator",
    None,
    rf"{_HEX}\s+[rw](\s|$)",
    "write a hexadecimal address, then R or W, as in `0x12345680 R`",
    _UNTIMED,
)
RAMULATOR_2 = Format(
    "ramulator2",
    None,
    rf"(ld|st)\s+{_HEX}(\s|$)|[rw]\s+\d+(\s*,\s*\d+){{4}}",
    "write LD or ST and an address, as in `LD 0x12345680`, or R or W and "
    "channel,rank,group,bank,row,column, as in `R 0,1,3,2,511,8`",
    _UNTIMED,
)
RAMULATOR_CPU = Format(
    "ramulator-cpu",
    None,
    r"\d+\s+\d+(\s+\d+)?$",
    "write the instructions since the last line, the address read and any that is written back, "
    "all in decimal, as in `3 20734016 140737488`",
    "The trace has no times, so its instructions run at the core's issue width and never wait.",
)
HMTT = Format("hmtt", None, None, "give an undamaged trace of 6-byte records", record_size=6)
FORMATS = (
    *(DIN, EXTENDED_DIN, LACKEY, CHAMPSIM),
    *(DRAMSIM3, RAMULATOR, RAMULATOR_2, RAMULATOR_CPU, HMTT),
)
_ALIASES = {"extendeddin": "xdin", "ramulator1": "ramulator", "ramulatorcpu": "ramulator-cpu"}


def named(name: str) -> Format:
    letters = re.sub(r"[\s_-]", "", name.lower())
    for each in FORMATS:
        if each.name == _ALIASES.get(letters, letters):
            return each
    names = ", ".join(each.name for each in FORMATS)
    raise WhymissError(f"There is no trace format called {name!r:.40}; choose from {names}.")


def recognised(head: bytes) -> Format | None:
    if _is_champsim(head):
        return CHAMPSIM
    stripped = (line.strip().lower().decode("latin-1") for line in head.splitlines())
    lines = list(islice((line for line in stripped if line and line[0] != "#"), _VOTERS))
    votes = {
        each: sum(bool(each.pattern and re.match(each.pattern, line)) for line in lines)
        for each in FORMATS
    }
    # `1 4096` fits both, and it takes more than one mistyped label to say that it is not din.
    votes[RAMULATOR_CPU] -= votes[DIN] > 0
    best = max(votes, key=votes.__getitem__)
    if votes[best] and 2 * votes[best] >= len(lines):
        return best
    return HMTT if _is_hmtt(head) else None


def _is_champsim(head: bytes) -> bool:
    """It has no magic number, but every instruction has an address and two flags."""
    whole = head[: len(head) - len(head) % _CHAMPSIM.size]
    return bool(whole) and all(
        address and address >> 48 in (0, 0xFFFF) and is_branch <= 1 and is_taken <= 1
        for address, is_branch, is_taken in islice(_CHAMPSIM.iter_unpack(whole), 256)
    )


def _is_hmtt(head: bytes) -> bool:
    """Each record ends with a sequence number, which jumps only where segments were joined."""
    numbers = head[HMTT.record_size - 1 :: HMTT.record_size][:256]
    steps = [(after - before) % 256 == 1 for before, after in pairwise(numbers)]
    return len(steps) > 1 and 4 * sum(steps) >= 3 * len(steps)
