"""What comes out of the codec must mean what went in, and regular programs must cost little."""

import contextlib
import itertools
import random
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whymiss.errors import WhymissError
from whymiss.events.records import KIND_BITS, MAX_REPEATED, RECORD_FIELDS, Kind, tag
from whymiss.trace.codec import Decoder, Encoder
from whymiss.trace.codec.nests import Folder, unfold

WORD = 2**64
KINDS = 1 << KIND_BITS
GUARD = 8  # records past a decoder's capacity, which it must leave alone
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def feed(encoder, records):
    array = np.array(records, RECORD_FIELDS)
    encoder.feed(array.ctypes.data, len(array))


def encode(records):
    encoder = Encoder()
    feed(encoder, records)
    return encoder.flush()


def pieces_read(decoder, capacity):
    array = np.zeros(capacity + GUARD, RECORD_FIELDS)
    while count := decoder.read(array.ctypes.data, capacity):
        assert count <= capacity and not any(array[capacity:].tobytes())
        yield array[:count]


def drain(decoder, capacity=4099):
    return [record for piece in pieces_read(decoder, capacity) for record in piece.tolist()]


def decode(data):
    decoder = Decoder()
    decoder.supply(data)
    return drain(decoder)


def meaning(records):
    """With every REPEAT spelled out from the records just before it, as the simulator does."""
    spelled = []
    for at, (value, tag_) in enumerate(records):
        if tag_ % KINDS != Kind.REPEAT:
            spelled.append((value, tag_))
            continue
        width = tag_ // KINDS
        assert at >= 2 * width
        earlier, latest = records[at - 2 * width : at - width], records[at - width : at]
        for step in range(value):
            trip, index = divmod(step, width)
            address, access = latest[index]
            spelled.append(((address + (trip + 1) * (address - earlier[index][0])) % WORD, access))
    return spelled


def loop(body, pieces):
    """`body` has each access's tag, start and stride; `pieces` how many are written and counted."""
    records, position = [], 0
    for written, counted in pieces:
        for step in range(position, position + written):
            trip, index = divmod(step, len(body))
            access, start, stride = body[index]
            records.append(((start + trip * stride) % WORD, access))
        if counted is not None:
            records.append((counted, tag(Kind.REPEAT, len(body))))
        position += written + (counted or 0)
    return records


values = st.integers(0, 3) | st.integers(0, 70_000) | st.integers(0, WORD - 1)
sites = st.integers(0, 6) | st.integers(0, 2**28 - 1)
other_tags = st.builds(tag, st.sampled_from(sorted(set(Kind) - {Kind.REPEAT})), sites)
access_tags = st.builds(tag, st.sampled_from([Kind.LOAD, Kind.STORE]), st.integers(1, 2))
others = st.lists(st.tuples(values, other_tags), max_size=30)


@st.composite
def loops(draw):
    """Few tags and small values, so that neighbours often seem to continue one another."""
    width = draw(st.integers(1, 3) | st.integers(1, MAX_REPEATED))
    accesses = st.tuples(access_tags, values, values | st.integers(-9, 0))
    body = draw(st.lists(accesses, min_size=width, max_size=width))
    piece = st.tuples(st.integers(2 * width, 2 * width + 120), st.integers(0, 200))
    pieces = draw(st.lists(piece, min_size=1, max_size=4))
    return loop(body, [*pieces, (draw(st.integers(0, 70)), None)])


streams = st.lists(others | loops(), max_size=10).map(
    lambda parts: [record for part in parts for record in part]
)


@seeded
@given(streams, st.integers(), st.integers(1, 3000))
def test_any_stream_cut_and_flushed_anywhere_keeps_its_meaning(records, seed, capacity):
    chance, encoder, decoder = random.Random(seed), Encoder(), Decoder()
    fed, decoded = 0, []
    while fed < len(records):
        piece = records[fed : fed + chance.choice([1, 5, 70, 1500])]
        feed(encoder, piece)
        fed += len(piece)
        if chance.random() < 0.3 or fed == len(records):
            pending, data = encoder.pending, encoder.flush()
            assert (pending or not data) and not encoder.pending
            decoder.supply(data)
            decoded += drain(decoder, capacity)
            assert meaning(decoded) == meaning(records[:fed])


@seeded
@given(streams, st.integers(1, 200))
def test_the_bytes_do_not_depend_on_how_the_stream_is_cut(records, step):
    encoder = Encoder()
    for at in range(0, len(records), step):
        feed(encoder, records[at : at + step])
    assert encoder.flush() == encode(records)


@pytest.mark.parametrize(
    "pieces",
    [
        [(48, 952)],
        [(48, 0), (48, 904)],
        [(48, 500), (48, 400), (4, None)],
        [(48, 920), (32, None)],
    ],
)
def test_a_loop_has_one_spelling_wherever_the_runtime_split_it(pieces):
    body = [(tag(Kind.LOAD, 1), 4096, 8), (tag(Kind.STORE, 2), 1 << 40, -24)]
    assert decode(encode(loop(body, pieces))) == loop(body, [(4, 996)])


def test_a_loop_of_ten_billion_accesses_stays_a_few_repeats():
    records = decode(encode(loop([(tag(Kind.LOAD, 1), 0, 8)], [(2, 10**10 - 2)])))
    position = 0
    for value, tag_ in records:
        assert tag_ == tag(Kind.REPEAT, 1) or value == 8 * position
        position += value if tag_ == tag(Kind.REPEAT, 1) else 1
    assert position == 10**10 and len(records) < 10_000


def round_trip(array):
    """The encoded size of records without REPEATs, which must come back exactly."""
    encoder, decoder = Encoder(), Decoder()
    encoder.feed(array.ctypes.data, len(array))
    data = encoder.flush()
    decoder.supply(data)
    assert b"".join(piece.tobytes() for piece in pieces_read(decoder, 50_000)) == array.tobytes()
    return len(data)


def test_a_nest_of_short_loops_costs_next_to_nothing():
    jj, kk, i, j, k = np.indices((12, 12, 96, 8, 8)).reshape(5, -1)
    j, k = 8 * jj + j, 8 * kk + k
    array = np.zeros((len(i), 3), RECORD_FIELDS)
    array["tag"] = tag(Kind.LOAD, 1), tag(Kind.LOAD, 2), tag(Kind.MODIFY, 3)
    array["value"] = 8 * np.stack([96 * i + k, 10**6 + 96 * k + j, 10**7 + 96 * i + j], axis=1)
    assert round_trip(array.ravel()) < 5 * array.size / 2000


def test_noise_comes_back_exactly_and_hardly_grows():
    array = np.frombuffer(random.Random(1).randbytes(12 * 400_000), RECORD_FIELDS).copy()
    array["tag"][array["tag"] % KINDS == Kind.REPEAT] = 0
    assert round_trip(array) < (0.5 + 1 + 5 + 1 + 8) * len(array)


def test_flushes_are_small_and_may_be_joined():
    encoder, records = Encoder(), [(8 * n, tag(Kind.LOAD, 5)) for n in range(30_000)]
    assert encoder.flush() == b""
    flushes = []
    for at in range(0, len(records), 10_000):
        feed(encoder, records[at : at + 10_000])
        flushes.append(encoder.flush())
    assert max(map(len, flushes)) < 80
    assert decode(b"".join(flushes)) == records


@pytest.mark.parametrize(
    ("before", "repeat"),
    [
        ([Kind.LOAD] * 70, (1, 0)),
        ([Kind.LOAD] * 70, (1, MAX_REPEATED + 1)),
        ([Kind.LOAD] * 3, (1, 2)),
        ([Kind.LOAD] * 2, (2**63, 1)),
        ([Kind.FREE] * 2, (1, 1)),
        ([Kind.LOAD, Kind.STORE], (1, 1)),
    ],
)
def test_a_repeat_that_means_nothing_is_refused(before, repeat):
    with pytest.raises(ValueError, match="a record repeats"):
        encode([*((0, tag(kind)) for kind in before), (repeat[0], tag(Kind.REPEAT, repeat[1]))])


patterns = st.recursive(
    st.binary(max_size=40),
    lambda inner: st.builds(
        lambda parts, times: (b"".join(parts) * times)[:300_000],
        st.lists(inner, max_size=3),
        st.integers(1, 60),
    ),
)


@seeded
@given(patterns, st.lists(st.floats(0, 1), max_size=4), st.binary(max_size=5))
def test_unfolding_undoes_folding(text, cuts, rest):
    folder, before = Folder(), b""
    for start, end in itertools.pairwise([0, *sorted(cuts), 1]):
        column = text[int(start * len(text)) : int(end * len(text))]
        assert unfold(memoryview(b"".join([*folder.fold(column), rest])), before) == (column, rest)
        before = column


def test_a_pattern_is_not_stored_again_in_each_column():
    text, folder = random.Random(5).randbytes(1000) * 500, Folder()
    sizes = [len(folder.fold(text[at : at + 100_003])[1]) for at in range(0, len(text), 100_003)]
    assert sizes[0] < 1100 and max(sizes[1:]) < 100


def column(data, passes=0):
    return struct.pack("<BI", passes, len(data)) + data


def folded(literals, period, length):
    return column(struct.pack("<III", len(literals), period, length) + literals, passes=1)


def one_record(value, tag_):
    return column(bytes([9 * 8 + 4])) + column(struct.pack("<IQ", tag_, 2 * value))


def batch(pairs, heads=b"", tails=b""):
    return b"\x82" + column(bytes(pairs)) + column(bytes(heads)) + column(tails)


def test_bytes_put_together_from_the_manual_decode():
    load, store = tag(Kind.LOAD, 1), tag(Kind.STORE, 2)
    first = batch(
        [14 + 16 * 14, 9 + 16 * 15], [2 * load, 249, 2 * load, 15, 2 * store], b"\x40\x06"
    )
    addresses = 800, 792, 792, 784, 776, 768, 760
    tags = load, load, store, load, load, load, load
    second = batch([4 + 16 * 1, 1 + 16 * 6], [2 * load])
    assert decode(first + second) == list(zip(addresses, tags, strict=True))


def test_a_batch_of_version_1_decodes():
    load = tag(Kind.LOAD, 9)
    again = column(bytes([2 * 8 + 4])) + column(struct.pack("<IB", load, 2 * 8 - 1))
    data = one_record(800, load) + again + folded(b"\0", 1, 2) + column(b"")
    assert decode(data) == [(address, load) for address in (800, 792, 784, 776, 768)]


@pytest.mark.parametrize(
    "data",
    [
        b"\0",
        column(b"\0"),
        column(b"") + column(b""),
        column(b"\0") + column(b"left over"),
        column(bytes([9 * 8]) * 100_000) + column(b""),
        column(bytes([10 * 8])) + column(bytes(9)),
        column(b"\0", passes=200) + column(b""),
        folded(b"\0", 1, 2**32 - 1) + column(b""),
        folded(b"\0", 2, 5) + column(b""),
        folded(b"\0", 0, 5) + column(b""),
        one_record(2**60, tag(Kind.REPEAT, 1)),
        one_record(1, tag(Kind.REPEAT, MAX_REPEATED + 1)),
        batch([]),
        batch([0], [1]),
        batch([10]),
        batch([4]),
        batch([15, 0]),
        batch([0xFF]),
        batch([10], [255], bytes(7)),
        batch([10], [247], b"left over"),
        batch([0xAA] * 50_000, [255] * 100_000),
        batch([0xF0 + 14], [2 * tag(Kind.REPEAT, 1), 255], struct.pack("<Q", 2**60)),
    ],
    ids=lambda data: data[:20].hex(),
)
def test_what_no_encoder_wrote_is_refused(data):
    with pytest.raises(WhymissError, match="damaged"):
        decode(data)


def test_mutated_bytes_are_refused_or_decode_within_bounds():
    chance = random.Random(2)
    body = [(tag(Kind.LOAD, 1), 0, 8), (tag(Kind.STORE, 2), 999, 16)]
    noise = [(chance.getrandbits(bits), tag(Kind.LOAD, bits % 9)) for bits in range(64)]
    good = encode((loop(body, [(48, 100)]) * 40 + noise[:3]) * 40) + encode(noise)
    survivors = 0
    for _ in range(3000):
        data, decoder = bytearray(good), Decoder()
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(data))
            data[at : at + chance.choice([0, 1, 1, 1, 4])] = chance.randbytes(1)
        decoder.supply(bytes(data))
        with contextlib.suppress(WhymissError):
            assert sum(map(len, pieces_read(decoder, 3000))) <= 2 * 2**21
            survivors += 1
    assert 0 < survivors < 3000
