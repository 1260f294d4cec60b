"""Builds HMTT's files from their description: its authors' README and their reader, trace.cpp."""

import struct

GIB = 1 << 30
SET, FREE, DUMP, END = range(4)  # kinds of tag
IDLE = (0, False, 0)  # 256 cycles


def bus_trace(requests, first=0):
    """Of (cycles since the last, is a read, the system's physical address)."""
    records = []
    for number, (cycles, is_read, address) in enumerate(requests, first):
        raw = address - 2 * GIB if address >= 4 * GIB else address
        word = number % 256 << 40 | cycles << 32 | is_read << 31 | raw >> 6
        records.append(word.to_bytes(6, "little"))
    return b"".join(records)


def tag(kind, turn=0, is_echo=False):
    megabytes = ((0x500000000 + (1 << 15)) >> 20) + 64 + 5248
    return 1, True, (megabytes + turn << 20) + kind * 4096 + is_echo * 2048


def plain_entries(entries):
    """Of (magic, pid, virtual page, frame), as the README has them."""
    return b"".join(struct.pack("<BIII", *entry) for entry in entries)


def marked_entries(dumped, changes):
    """As the reader wants them."""

    def packed(entries):
        return b"".join(struct.pack("<BIQ", m, pid, v << 24 | p) for m, pid, v, p in entries)

    early = packed([(0xEC, 1, 1, 1)])  # before the dump, and so of no account
    parts = b"@" * 16, early, b"#" * 16, packed(dumped), b"&" * 16, packed(changes), b"$" * 16
    return b"".join(parts)
