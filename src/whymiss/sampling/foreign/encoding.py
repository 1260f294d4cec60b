"""Writes what a text says of an access as a perf_mem_data_src, so that one decoder serves all."""

from whymiss.sampling.data_source import LOAD, STORE

HIT, MISS = 2 << 5, 4 << 5
L1, FILL_BUFFER, L2, L3, RAM, REMOTE_RAM = (flag << 5 for flag in (8, 16, 32, 64, 0x80, 0x100))
REMOTE_CACHE, IO, UNCACHED = (flag << 5 for flag in (0x400, 0x1000, 0x2000))
SNOOP_NONE, SNOOP_HIT, SNOOP_MISS, SNOOP_MODIFIED = (flag << 19 for flag in (2, 4, 8, 0x10))
LOCKED = 2 << 24
TLB_HIT, TLB_MISS = 2 << 26, 4 << 26

# By the low four bits of a PEBS record's source, as in Linux's arch/x86/events/intel/ds.c.
_PEBS = (
    L3 | MISS,
    *(level | HIT | SNOOP_NONE for level in (L1, FILL_BUFFER, L2)),
    *(L3 | HIT | snoop for snoop in (SNOOP_NONE, SNOOP_MISS, SNOOP_HIT, SNOOP_MODIFIED)),
    *(REMOTE_CACHE | HIT | snoop for snoop in (SNOOP_HIT, SNOOP_MODIFIED)),
    *(level | HIT for level in (RAM, REMOTE_RAM, RAM, REMOTE_RAM, IO, UNCACHED)),
)
_PEBS_TLB_MISS, _PEBS_LOCKED = 0x10, 0x20

# The first phrase that a cell holds counts.
WORDS = {
    "level": {
        "l1": L1,
        "lfb": FILL_BUFFER,
        "l2": L2,
        "l3": L3,
        "remote ram": REMOTE_RAM,
        "ram": RAM,
        "remote cache": REMOTE_CACHE,
        "i/o": IO,
        "uncached": UNCACHED,
    },
    "hit_type": {"hit": HIT, "miss": MISS},
    "op_type": {"load": LOAD, "store": STORE},
    "snoop_mode": {
        "modified": SNOOP_MODIFIED,
        "hitm": SNOOP_MODIFIED,
        "hit": SNOOP_HIT,
        "miss": SNOOP_MISS,
        "none": SNOOP_NONE,
    },
    "tlb_access": {"miss": TLB_MISS, "hit": TLB_HIT},
}


def of_pebs_load(source: int) -> int:
    tlb = TLB_MISS if source & _PEBS_TLB_MISS else TLB_HIT
    return LOAD | _PEBS[source & 0xF] | tlb | LOCKED * bool(source & _PEBS_LOCKED)


def of_words(column: str, cell: str) -> int:
    text = " ".join(cell.lower().split())
    return next((bits for phrase, bits in WORDS[column].items() if phrase in text), 0)
