import gzip
import lzma

import numpy as np
import pytest
import zstandard
from bus import hmtt
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from sampling.support import real_file

from whymiss.errors import WhymissError
from whymiss.machine import load_machine
from whymiss.machine.dram_catalogue import MAPS
from whymiss.pipeline.model import Model
from whymiss.pipeline.replay import replay_trace
from whymiss.simulate.bus.requests import REQUEST
from whymiss.trace.bus.reader import BusTrace
from whymiss.trace.bus.writer import spell
from whymiss.trace.foreign import open_source

MACHINE = load_machine("skylake-sp")
BUS_FORMATS = "dramsim3", "ramulator", "ramulator2", "ramulator-cpu", "hmtt"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """read(content) gives the trace, and its requests."""
    directory = tmp_path_factory.mktemp("bus")

    def read_all(content, format=None, page_table=None, machine=MACHINE):
        path, table = directory / "trace", page_table and directory / "trace.kt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        if table:
            table.write_bytes(page_table)
        with open_source(path, format) as source:
            trace = BusTrace(source, table or None)
            return trace, np.concatenate([batch.on(machine) for batch in trace.batches()])

    return read_all


def rows(requests, *names):
    return requests[list(names or ("time", "physical", "cause"))].tolist()


@pytest.mark.parametrize(
    ("format", "text", "expected"),
    [
        (
            "dramsim3",
            "0x2000D5C0 READ  30\n1FF96FC0 P_MEM_WR 160\n0x40 IFETCH 161\n0x80 BOFF 170\n",
            [(30, 0x2000D5C0, 0), (160, 0x1FF96FC0, 1), (161, 0x40, 0), (170, 0x80, 1)],
        ),
        ("ramulator", "0x12345680 R\n0x4cbd56c0 W\n", [(0, 0x12345680, 0), (0, 0x4CBD56C0, 1)]),
        ("ramulator2", "LD 4096\nST 0x1000\n", [(0, 4096, 0), (0, 4096, 1)]),
    ],
)
@pytest.mark.parametrize(
    "rewrite",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        lambda text: f"# by hand\n\n{text}".replace(" ", " \t").rstrip().encode(),
        lambda text: text.lower().encode(),
        lambda text: gzip.compress(text.upper().encode()),
        lambda text: lzma.compress(text.encode()),
        lambda text: zstandard.compress(text.encode()),
    ],
)
def test_a_format_is_recognised_however_it_is_saved(read, format, text, expected, rewrite):
    trace, requests = read(rewrite(text))
    assert (trace.format, rows(requests)) == (format, expected)


def test_a_cpu_trace_is_timed_by_its_instructions(read):
    trace, requests = read("3 4096\n11 8192 64\n39983 128\n")
    assert trace.format == "ramulator-cpu"
    assert rows(requests, "physical", "cause") == [(4096, 0), (8192, 0), (64, 1), (128, 0)]
    seconds = 40_000 / MACHINE.core.issue_width / MACHINE.hertz
    assert requests["time"][-1] == pytest.approx(seconds * MACHINE.dram_or_default.hertz, abs=1)


def test_real_examples(read):
    _, requests = read(real_file("dram/dramsim3-example.trace").read_bytes())
    assert np.bincount(requests["cause"]).tolist() == [5_365, 33_009]
    _, requests = read(real_file("dram/ramulator-dram.trace").read_bytes())
    assert requests["cause"].tolist() == [0, 1, 0, 1, 0]


@pytest.mark.parametrize("name", MAPS)
def test_coordinates_lead_to_their_bank_and_row(read, name):

    layout, random = MAPS[name], np.random.default_rng(0)
    dram = replace(MACHINE.dram_or_default, map=layout, channels=1 << len(layout.channel))
    limits = [1 << len(each) for each in (layout.channel, layout.rank, layout.bank_group)]
    wanted = random.integers([*limits, banks := 1 << len(layout.bank), 4096, 128], size=(50, 6))
    text = "".join(f"R {','.join(map(str, each))}\n" for each in wanted)
    _, requests = read(text, machine=replace(MACHINE, dram=dram))
    channel, rank, group, bank, row, _ = wanted.T
    assert np.array_equal(
        dram.locate(requests["physical"]), [channel, rank, group * banks + bank, row]
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0x40 READ 1\n\r\n0x80 RAED 2\n0xc0 READ 3\n", r"Line 3 of .*'0x80 RAED 2'.* dramsim3"),
        ("0x40 READ 1\n0x80 READ\n", "Line 2 of"),
        ("0x40 READ 1\n0x80 READ 1.5\n", "Line 2 of"),
        (f"0x40 READ 1\n0x80 READ {10**16}\n", "Line 2 of .* beyond 2"),
        ("0x40 R\n0x8g W\n", "Line 2 of .* ramulator,"),
        (f"0x40 R\n0x{'f' * 17} W\n", "Line 2 of .* too large"),
        ("LD 64\nLD ff\n", "Line 2 of .* ramulator2"),
        ("R 0,0,0,0,0,0\nR 0,0,0,0,0,0,0\n", "Line 2 of"),
        ("R 0,0,0,0,0,0\nR 0,99,0,0,0,0\n", "Line 2 of .* too large a rank"),
        ("R 63,0,0,0,0,0\n", "uses channel 63"),
        ("30 64\n30 64 x\n30 64\n", "Line 2 of .* ramulator-cpu"),
    ],
)
def test_a_bad_line_is_named(read, text, message):
    with pytest.raises(WhymissError, match=message):
        read(text)


def test_time_never_runs_backwards(read):
    trace, requests = read("0x0 READ 9\n0x40 READ 3\n0x80 READ 10\n")
    assert requests["time"].tolist() == [9, 9, 10]
    assert "the trace has 1." in trace.notes[0]


def test_a_bus_trace_has_no_accesses_for_caches(tmp_path):
    (path := tmp_path / "trace").write_text("0x40 R\n")
    with pytest.raises(WhymissError, match="trace of the memory bus"):
        replay_trace(path, [Model(MACHINE)])


@given(
    st.sampled_from(BUS_FORMATS[:3]),
    st.lists(st.tuples(st.integers(0, 2**30), st.integers(0, 2**64 - 1), st.integers(0, 6))),
    st.booleans(),
)
@settings(max_examples=40)
def test_what_is_written_reads_back(read, format, drawn, has_variables):
    requests = np.zeros(len(drawn) + 1, REQUEST)
    requests[["time", "physical", "cause"]][1:] = sorted(drawn) or 0
    trace, found = read(spell(requests, format, (lambda _: "a\nb") if has_variables else None))
    requests["cause"] &= 1
    requests["time"] *= trace.has_times
    assert (trace.format, rows(found)) == (format, rows(requests))


WORDS = st.sampled_from(
    [b"0x", b"40", b"9" * 20, b"R", b"w", b"READ", b"LD", b",", b" ", b"\n", b"\r", b"\0", b"#"]
)
JUNK = st.one_of(st.binary(), st.lists(WORDS).map(b"".join))


@given(st.sampled_from(BUS_FORMATS), JUNK)
@settings(max_examples=300)
def test_junk_is_read_or_refused(read, format, junk):
    try:
        _, requests = read(junk, format)
    except WhymissError as error:
        assert "\n" not in str(error)
    else:
        assert 0 < len(requests) <= len(junk)
        assert (np.diff(requests["time"].astype(np.int64)) >= 0).all()


def test_hmtt_records(read):
    high = 5 * hmtt.GIB + 64
    records = [(7, True, 0x1040), hmtt.IDLE, hmtt.IDLE, (255, False, high), (0, True, 0x80)]
    trace, requests = read(gzip.compress(hmtt.bus_trace(records, first=254) + b"\1\2"))
    assert trace.format == "hmtt"
    assert rows(requests) == [(7, 0x1040, 0), (774, high, 1), (774, 0x80, 0)]
    assert "cut short; it was read up to record 5" in trace.notes[0]


def owners(trace, requests):
    pids = trace.owners.pids
    return [(pids[process], address) for process, address in rows(requests, "process", "virtual")]


def test_hmtt_entries_as_the_readme_has_them(read):
    entries = [(0xEC, 42, 0x7F000, 5), (0xEC, 7, 0x400, 0x140000), (0xFC, 42, 0x7F000, 5)]
    entries += [(0xEC, 7, 1, 9), (0x22, 7, 1, 9), (0xEC, 42, 2, 9)]  # who had it when?
    records = [(1, True, address) for address in (0x5FC0, 5 * hmtt.GIB + 64, 0x6000, 0x9000)]
    trace, requests = read(hmtt.bus_trace(records), None, hmtt.plain_entries(entries))
    assert owners(trace, requests) == [(42, 0x7F000FC0), (7, 0x400040), (None, 0), (None, 0)]
    assert "frames that several pages had" in trace.notes[-1]


def test_tags_time_the_changes_of_a_page_table(read):
    use, stack = (1, True, 0x9040), 0x7FFFFFFDE
    changes = [(0x33, 7, 1, 9), (0xED, 7, 0, 0), (0xEC, 42, stack, 9), (0xFC, 42, stack, 9)]
    table = hmtt.marked_entries([(0xEC, 7, 1, 9)], changes)
    free, put = hmtt.tag(hmtt.FREE, 1), hmtt.tag(hmtt.SET, 63)
    echo = hmtt.tag(hmtt.FREE, is_echo=True)
    records = [free, hmtt.tag(hmtt.DUMP), use, echo, use, free, use, free, put, use]
    trace, requests = read(hmtt.bus_trace(records), None, table)
    assert owners(trace, requests) == [(7, 0x1040)] * 2 + [(None, 0), (42, stack << 12 | 0x40)]
    assert "ends before 1 of the changes" in trace.notes[-1]

    with pytest.raises(WhymissError, match="name the kernel trace that was recorded with it"):
        read(hmtt.bus_trace([hmtt.tag(hmtt.DUMP), put, use]), None, table)


def test_a_bad_entry_is_named(read):
    table = hmtt.plain_entries([(0xEC, 1, 2, 3), (0x99, 1, 2, 3)])
    records = hmtt.bus_trace([(1, True, 64)] * 3)
    with pytest.raises(WhymissError, match=r"byte 13 of .* neither maps nor frees"):
        read(records, None, table)
    with pytest.raises(WhymissError, match=r"byte 13 of .* cut short"):
        read(records, None, table[:20])


ENTRY = st.tuples(st.sampled_from([0xEC, 0xFC]), *[st.integers(0, 3)] * 3)
PART = st.one_of(
    st.sampled_from([mark * 16 for mark in (b"@", b"#", b"&", b"$")]),
    st.lists(ENTRY).map(hmtt.plain_entries),
    st.binary(max_size=14),
)


@given(st.lists(PART, min_size=1).map(b"".join).filter(bool))
def test_a_junk_page_table_is_read_or_refused(read, table):
    tags = [hmtt.tag(kind) for kind in (hmtt.DUMP, hmtt.FREE, hmtt.FREE)]
    try:
        _, requests = read(hmtt.bus_trace([*tags, (1, True, 0x1040)]), None, table)
    except WhymissError as error:
        assert "trace.kt" in str(error)
    else:
        assert requests["physical"][-1] == 0x1040
        assert requests["virtual"][-1] % 4096 == (0x40 if requests["process"][-1] else 0)
