"""whymiss export, on a program whose accesses are known."""

import bz2
import gzip
import io
import lzma
import resource

import pytest
import zstandard
from driver import TWO_LEVEL, query, whymiss

from whymiss.errors import WhymissError
from whymiss.report.output import new_file

# Kind, offset and size.
THREAD = [("r", 60, 8), ("r", 128, 4), ("w", 128, 4), ("w", 192, 8)]
THREAD += [("w", 544, 32), ("w", 576, 64), ("w", 640, 32)]
THREAD += [("w", offset, 4) for offset in range(2048, 4096, 4)]


@pytest.fixture(scope="module")
def kinds(record):
    trace, printed = record("kinds.c")
    return trace, int(printed, 16)


def exported(trace, *options):
    result = whymiss("export", trace, "-o", "-", *options)
    assert result.returncode == 0, result.stderr
    return [line.split() for line in result.stdout.splitlines()]


def within(lines, area):
    accesses = [(kind, int(address, 16) - area, int(size, 16)) for kind, address, size in lines]
    return [access for access in accesses if 0 <= access[1] < 4096]


def test_each_access_is_one_line_and_processes_stay_apart(kinds):
    trace, area = kinds
    lines = exported(trace, "--format", "xdin")
    assert within(lines, area) == THREAD
    assert within(lines, area + (1 << 48)) == [("r", 0, 1)]
    assert exported(trace) == [[str("rw".index(kind)), address] for kind, address, _ in lines]


def test_one_thread_or_process(kinds):
    trace, area = kinds
    assert within(exported(trace, "--format", "xdin", "--process", 1), area) == [("r", 0, 1)]
    assert within(exported(trace, "--format", "xdin", "--thread", 1), area) == THREAD
    assert within(exported(trace, "--format", "xdin", "--thread", 0), area) == []


def test_an_exported_trace_replays_to_the_same_counts(record, tmp_path):
    trace, _ = record("passes.c")
    assert whymiss("export", trace, "-o", tmp_path / "t.xdin.zst").returncode == 0
    counts = []
    for number, source in enumerate([trace, tmp_path / "t.xdin.zst"]):
        result = whymiss("replay", source, "--machine", TWO_LEVEL, "-o", tmp_path / str(number))
        assert result.returncode == 0, result.stderr
        sums = "sum(loads), sum(stores), sum(l1_misses), sum(tlb_misses)"
        counts.append(query(tmp_path / str(number), f"SELECT {sums} FROM costs"))
    assert counts[0] == counts[1]


def test_a_low_limit_on_memory_is_refused_before_a_library_meets_it(kinds):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (300 << 20, 300 << 20))

    result = whymiss("export", kinds[0], "-o", "-", preexec_fn=limit)
    assert result.returncode == 2 and "`ulimit -v` is too low" in result.stderr


def test_a_refused_export_leaves_what_was_there(kinds, tmp_path):
    trace, old = kinds[0], tmp_path / "old.din"
    old.write_text("kept")
    for arguments, complaint in [
        ([trace, "-o", old], "add --force"),
        ([old, "-o", old, "--force"], "the trace itself"),
        ([trace, "-o", old, "--force", "--thread", 9], "no such thread"),
        ([tmp_path / "absent", "-o", old, "--force"], "absent"),
    ]:
        result = whymiss("export", *arguments)
        assert result.returncode == 2 and complaint in result.stderr
    assert list(tmp_path.iterdir()) == [old] and old.read_text() == "kept"


@pytest.mark.parametrize(
    ("name", "decompress"),
    [
        ("t.din", bytes),
        ("t.GZ", gzip.decompress),
        ("t.bz2", bz2.decompress),
        ("t.xz", lzma.decompress),
        ("t.zst", lambda data: zstandard.open(io.BytesIO(data)).read()),
    ],
)
def test_the_suffix_chooses_the_compression(tmp_path, name, decompress):
    (tmp_path / name).write_text("old")
    with new_file(tmp_path / name, force=True) as write:
        write(b"0 10\n")
        write(b"1 20\n")
    assert decompress((tmp_path / name).read_bytes()) == b"0 10\n1 20\n"


@pytest.mark.parametrize("place", ["/dev/full", ".", "absent/t.din"])
def test_a_place_that_cannot_be_written(tmp_path, place):
    with (
        pytest.raises(WhymissError, match="Cannot write"),
        new_file(tmp_path / place, False) as write,
    ):
        write(b"0 10\n")
