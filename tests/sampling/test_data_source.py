"""The values are composed as arch/x86/events/intel/ds.c and amd/ibs.c compose them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from whymiss.sampling import Kind, Level, Snoop, Tlb, decode
from whymiss.sampling.data_source import explain

HIT, MISS, L1, LFB, L2, L3, RAM, REMOTE_RAM, REMOTE_CACHE = (
    2 << n for n in (0, 1, 2, 3, 4, 5, 6, 7, 9)
)


def value(op=2, flags=0, snoop=0, lock=0, tlb=0, number=0, remote=0, snoopx=0, hops=0):
    low = op | flags << 5 | snoop << 19 | lock << 24 | tlb << 26
    return low | number << 33 | remote << 37 | snoopx << 38 | hops << 43


@pytest.mark.parametrize(
    ("fields", "level", "is_remote"),
    [
        ({"flags": HIT | L1}, Level.L1, False),  # Linux 4.4 has no numbers
        ({"flags": HIT | LFB}, Level.FILL_BUFFER, False),
        ({"flags": HIT | RAM}, Level.DRAM, False),
        ({"flags": HIT | REMOTE_CACHE}, Level.OTHER_CACHE, True),
        ({"flags": MISS | L3, "number": 3}, Level.BEYOND_L3, False),  # Intel's source 0
        ({"flags": HIT | REMOTE_RAM, "number": 3, "remote": 1}, Level.DRAM, True),  # Haswell
        ({"flags": HIT, "number": 13, "remote": 1}, Level.DRAM, True),  # Skylake
        ({"flags": HIT, "number": 11, "remote": 1}, Level.OTHER_CACHE, True),
        ({"flags": HIT, "number": 14, "remote": 1}, Level.PERSISTENT, True),
        ({"op": 4, "flags": MISS | L1}, Level.BEYOND_L1, False),  # a store
        (
            {"flags": HIT | REMOTE_RAM, "number": 13, "remote": 1, "hops": 2},
            Level.DRAM,
            True,
        ),  # IBS
        ({"flags": HIT | 0x800, "number": 11, "remote": 1, "hops": 2}, Level.OTHER_CACHE, True),
        ({"flags": HIT | 0x400, "number": 11, "remote": 1, "hops": 1}, Level.OTHER_CACHE, False),
        ({"flags": HIT | 0x400 | L3, "number": 11, "hops": 1}, Level.OTHER_CACHE, False),
        ({"flags": HIT | 0x400 | L3}, Level.L3, False),
        ({"flags": HIT | L2, "number": 2}, Level.L2, False),
        ({"number": 9}, Level.CXL, False),
        ({"flags": 1, "number": 15}, Level.UNKNOWN, False),
    ],
)
def test_levels(fields, level, is_remote):
    found = decode([value(**fields), value(**fields) | 5 << 46])  # newer kernels add a region
    assert (found.level.tolist(), found.remote.tolist()) == ([level] * 2, [is_remote] * 2)


def test_kinds_snoops_tlbs_and_locks():
    kinds = decode([value(op) for op in (1, 2, 4, 8, 0x10)]).kind
    assert kinds.tolist() == [Kind.UNKNOWN, Kind.LOAD, Kind.STORE, Kind.PREFETCH, Kind.FETCH]
    snoops = [value(snoop=bits) for bits in (1, 2, 4, 8, 0x10)] + [value(snoopx=x) for x in (1, 2)]
    names = "UNKNOWN NONE HIT MISS MODIFIED FORWARDED PEER"
    assert " ".join(Snoop(each).name for each in decode(snoops).snoop) == names
    tlbs = decode([value(tlb=bits) for bits in (1, 0x1A, 0x0A, 0x12, 0x14, 0x1C, 0x0C)]).tlb
    assert (
        " ".join(Tlb(each).name for each in tlbs) == "UNKNOWN HIT L1_HIT L2_HIT MISS MISS UNKNOWN"
    )
    assert decode([value(lock=bits) for bits in (0, 1, 2)]).locked.tolist() == [False, False, True]


def test_an_operation_that_is_no_access_says_nothing():
    assert not any(explain(0x1E05080021))


@given(st.lists(st.integers(0, 2**64 - 1)))
def test_columns_equal_single_values(values):
    columns = vars(decode(values * 2)).values()
    assert list(zip(*columns, strict=True)) == [explain(each) for each in values * 2]
