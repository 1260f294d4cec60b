import gzip

import pytest
from bus import hmtt
from driver import whymiss as command

import whymiss
from whymiss.errors import WhymissError

LINES = 4096 * 1024 // 64  # of the array in `stream`


def one(profile, sql):
    [row] = profile.query(sql)
    return row


@pytest.fixture(scope="module")
def exported(traces, machine_file, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "bus.gz"
    words = "--format", "dramsim3", "--machine", machine_file(), "--variables", "-o", path
    result = command("export", traces["stream"], *words)
    assert result.returncode == 0, result.stderr
    return path


def test_an_export_has_each_line_that_leaves_the_cache(exported):
    rows = [line.split(None, 5) for line in gzip.decompress(exported.read_bytes()).splitlines()]
    times = [int(row[2]) for row in rows]
    assert times == sorted(times)
    own = [(op, int(bus, 16), int(at, 16)) for bus, op, _, _, at, name in rows if name == b"lines"]
    own = [row for row in own if row[2]]  # less its page walks
    start = min(virtual for _, _, virtual in own)
    read = [virtual - start for op, _, virtual in own if op == b"READ"]
    assert read == [*range(0, LINES * 64, 64)] * 2
    # All were dirty, and at most a cache's worth stayed there.
    assert 2 * LINES - (1 << 14) <= len(own) - len(read) <= 2 * LINES
    assert all(physical % 4096 == virtual % 4096 for _, physical, virtual in own)
    frames = {(physical >> 12, virtual >> 12) for _, physical, virtual in own}
    assert len(frames) == len(dict(frames)) == 1024


def test_an_export_replays_as_the_program_did(exported, traces, machine_file, tmp_path):
    machine = machine_file()
    sql = "SELECT sum(reads), sum(writes), sum(row_hits), sum(row_conflicts) FROM dram"
    direct = whymiss.replay(traces["stream"], machine=machine, dram=True, output=tmp_path / "a")
    again = whymiss.replay(exported, machine=machine, output=tmp_path / "b")
    assert one(again, sql) == one(direct, sql)


def test_an_export_never_overwrites(exported, traces):
    before = exported.read_bytes()
    result = command("export", traces["stream"], "--format", "ramulator", "-o", exported)
    assert "add --force" in result.stderr
    assert exported.read_bytes() == before


def test_a_bus_trace_goes_straight_to_the_controller(machine_file, tmp_path):
    """No cache absorbs the second read. Bit 20 changes the row, and no bank function."""
    text = "0x0 R\n0x0 R\n0x100000 R\n0x4000 W\n"
    words = "--machine", machine_file(), "-o", tmp_path / "p"
    result = command("replay", "/dev/stdin", *words, input=text)
    assert "4 requests" in result.stderr
    sql = "SELECT sum(writes), sum(row_hits), sum(row_misses), sum(row_conflicts) FROM dram"
    assert tuple(one(whymiss.open(tmp_path / "p"), sql).values()) == (1, 1, 2, 1)
    assert command("report", tmp_path / "p", "--html", tmp_path / "p.html").returncode == 0


def test_an_hmtt_trace_maps_back_to_its_virtual_addresses(machine_file, tmp_path):
    (trace := tmp_path / "a.trace").write_bytes(
        hmtt.bus_trace(
            [
                *(hmtt.tag(hmtt.DUMP), (9, True, 0x5040), (5, False, 0x5080), (1, True, 0x7000)),
                *(hmtt.tag(hmtt.FREE), hmtt.tag(hmtt.SET), hmtt.IDLE, (2, True, 0x5000)),
            ]
        )
    )
    (table := tmp_path / "a.kt").write_bytes(
        hmtt.marked_entries(
            [(0xEC, 300, 0x7F1234567, 5)], [(0xFC, 300, 0x7F1234567, 5), (0xEC, 20, 0x400, 5)]
        )
    )
    options = "--page-table", table, "--machine", machine_file()
    result = command("export", trace, *options, "--format", "dramsim3", "--variables", "-o", "-")
    assert result.stdout.splitlines() == [
        "0x5040 READ 10 2 0x7f1234567040 -",
        "0x5080 WRITE 15 2 0x7f1234567080 -",
        "0x7000 READ 16 0 0x0 -",
        "0x5000 READ 276 1 0x400000 -",
    ]
    assert command("replay", trace, *options, "-o", tmp_path / "p").returncode == 0
    profile = whymiss.open(tmp_path / "p")
    sql = "SELECT pid, address, physical, reads, writes FROM bus_pages ORDER BY pid"
    assert [tuple(row.values()) for row in profile.query(sql)] == [
        (20, 0x400000, 0x5000, 1, 0),
        (300, 0x7F1234567000, 0x5000, 1, 1),
    ]
    sql = "SELECT sum(requests) AS n FROM dram JOIN processes USING (run, process) WHERE pid = 300"
    assert one(profile, sql) == {"n": 2}
    lines = command("report", tmp_path / "p", "--by", "page").stdout.splitlines()
    assert ["300", "0x7f1234567000", "0x5000", "1", "1"] in [line.split() for line in lines]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"page_table": "x.kt"}, "goes with an HMTT trace"),
        ({"reuse": True}, "trace of the memory bus"),
        ({"what_if": "partition banks"}, "not a trace with names"),
    ],
)
def test_what_a_bus_trace_cannot_do(tmp_path, options, message):
    (trace := tmp_path / "trace").write_text("LD 64\n")
    with pytest.raises(WhymissError, match=message):
        whymiss.replay(trace, output=tmp_path / "p", **options)
