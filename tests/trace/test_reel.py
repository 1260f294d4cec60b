"""How far a reel decodes ahead changes nothing that the simulator sees."""

import ctypes

import numpy as np
import pytest

from whymiss.events.records import RECORD_FIELDS, RECORD_SIZE, Kind, tag
from whymiss.trace.codec import Encoder
from whymiss.trace.reel import BEHIND, Reel


def windows(pieces, lead):
    reel, seen = Reel(0), []
    reel.lead = lead
    for piece in pieces:
        reel.supply(piece)
        while count := reel.available():
            behind = ctypes.string_at(reel.address - BEHIND * RECORD_SIZE, BEHIND * RECORD_SIZE)
            assert not seen or b"".join(seen[-BEHIND:]).endswith(behind)
            taken = max(count - 5, min(count, 5))
            seen.append(ctypes.string_at(reel.address, taken * RECORD_SIZE))
            reel.consume(taken)
    return seen


@pytest.mark.parametrize("lead", [1, 8])
def test_records_come_in_the_same_windows_whatever_the_lead(lead):
    records = np.zeros(900_000, RECORD_FIELDS)
    records["tag"] = tag(Kind.LOAD, 1)
    records["value"] = np.random.default_rng(1).integers(0, 1000, len(records))
    encoder, pieces = Encoder(), []
    for part in np.split(records, [400_000, 400_100]):
        encoder.feed(part.ctypes.data, len(part))
        pieces.append(encoder.flush())
    seen = windows(pieces, lead)
    assert b"".join(seen) == records.tobytes()
    assert list(map(len, seen)) == list(map(len, windows(pieces, lead=0)))
