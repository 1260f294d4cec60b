"""`whymiss import`, on what perf records here, and on other projects' files if at hand."""

import csv
import gzip
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from driver import query, whymiss
from sampled.conftest import SOURCE
from sampled.scenes import ask, report
from sampling.files import attr, file_form, record, words
from sampling.support import real_file
from toolchain import need

from whymiss import WhymissError, import_samples

SKYLAKE = "perf/pebs-skylake-weight_struct"
PAGES = 2048 * 4  # that the program touches


@pytest.fixture
def imported(tmp_path):
    def run(file, **options):
        return import_samples(file, output=tmp_path / "p", force=True, **options).path

    return run


@pytest.fixture(scope="module")
def recorded(program, tmp_path_factory):
    """The page faults of a copy of the program, which is gone afterwards."""
    need("perf")
    folder = tmp_path_factory.mktemp("recorded")
    copy = shutil.copy(program.path, folder)
    options = "-q", "-N", "-e", "page-faults:u", "-c", "1", "-d", "--sample-cpu"
    if subprocess.run(["perf", "record", *options, "--", copy], cwd=folder).returncode:
        pytest.skip("perf_event is not allowed here")
    for name, fields in SCRIPTS.items():
        with (folder / name).open("w") as text:
            subprocess.run(["perf", "script", *fields], cwd=folder, stdout=text, check=True)
    Path(copy).unlink()
    return folder


SCRIPTS = {
    "mapped": ["--show-mmap-events", "--show-task-events", "--header", "-F", "+addr,+pid"],
    "bare": ["-F", "tid,event,addr,ip,sym,dso"],
    "bare with period": ["-F", "comm,tid,cpu,time,period,event,addr,ip,sym,symoff"],
}


def faults_on_grid(path):
    return ask(path, "SELECT sum(samples)::INT FROM costs WHERE object = 'grid' AND line > 0")[0][0]


def test_an_import_leaves_the_interpreters_switch_interval_alone(recorded, imported):
    usual = sys.getswitchinterval()
    imported(recorded / "perf.data")
    assert sys.getswitchinterval() == usual


@pytest.mark.parametrize("name", ["perf.data", *SCRIPTS])
def test_a_binary_names_code_and_variables(recorded, program, imported, name):
    assert faults_on_grid(imported(recorded / name, binary=program.path)) in (PAGES - 1, PAGES)


def test_another_build_is_never_read(recorded, build, imported):
    other = build(SOURCE, "-O0", "-g", "-fno-tree-vectorize", "-pie", "-fPIE")
    with pytest.raises(WhymissError, match=r"has build id \w+, but the arrays that was sampled"):
        imported(recorded / "perf.data", binary=other)
    with pytest.raises(WhymissError, match="do not fit"):
        imported(recorded / "bare", binary=shutil.which("perf"))
    in_its_place = Path(shutil.copy(other, recorded))
    path = imported(recorded / "perf.data")
    in_its_place.unlink()
    assert faults_on_grid(path) is None
    assert "arrays is another build than the one that ran" in report(path)


def test_the_pipe_form_comes_through_a_pipe(recorded, program, tmp_path):
    record = "perf", "record", "-q", "-N", "-e", "page-faults:u", "-c", "1", "-d", "-o", "-"
    data = subprocess.check_output([*record, "--", program.path])
    assert whymiss("import", "-", "-o", tmp_path / "p", input=data, text=False).returncode == 0
    assert faults_on_grid(tmp_path / "p") in (PAGES - 1, PAGES)


def test_the_command_line_reads_standard_input(recorded, program, tmp_path):
    text = gzip.compress((recorded / "mapped").read_bytes())
    result = whymiss("import", "-", "--binary", program.path, input=text, text=False, cwd=tmp_path)
    assert result.returncode == 0
    assert re.search(rb"\ngrid +32 MiB", result.stderr)
    assert b"whymiss report samples.1.whymiss" in result.stderr


@pytest.mark.parametrize("ending", [".data", ".script.txt", ".script-default.txt"])
def test_skylake_equals_perfs_decoding(imported, ending):
    pattern = (
        r"(\d+)/(\d+) +\[(\d+)\] (\d+)\.(\d+): +(\w+) +(\w+) \|OP (\w+)\|LVL (\S+).*\|SNP (\w+)"
    )
    pattern += r"\|TLB (.*)\|LCK (\w+)\|BLK +N/A +(\d+) +(\w+)"
    expected = [
        (
            *(int(tid), int(cpu), int(seconds + ns) // 1000, int(address, 16), int(source, 16)),
            *(op.lower(), level.replace("LFB/MAB", "fill buffer"), snoop.lower(), tlb.split()[-1]),
            *(lock == "Yes", int(weight), int(ip, 16)),
        )
        for _, tid, cpu, seconds, ns, address, source, op, level, snoop, tlb, lock, weight, ip in (
            re.findall(pattern, real_file(f"{SKYLAKE}.script.txt").read_text())
        )
    ]
    columns = "address, data_source, kind, level, snoop, tlb, locked, latency, ip"
    sql = f"SELECT thread, cpu, timestamp // 1000, {columns} FROM samples ORDER BY time"
    assert len(expected) == 14
    assert ask(imported(real_file(SKYLAKE + ending)), sql) == expected


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("quipper-hybrid_topology", 7),
        ("quipper-lost_samples-4.4", 191),
        ("quipper-piped.header_features_aligned-6.12", 9),
        ("quipper-branch-4.14", 13),
        ("quipper-i686-3.4", 703),
        ("sleep", 7),
        ("sleep.compressed", 8),
        ("sleep.compressed2.pipe", 7),
        ("fibo.compressed2.pipe", 547),
    ],
)
def test_a_file_without_memory_samples_says_how_to_make_one(imported, tmp_path, name, count):
    with pytest.raises(
        WhymissError, match=f"no memory samples, only {count} of .*`perf mem record"
    ):
        imported(real_file(f"perf/{name}.data"))
    assert not list(tmp_path.iterdir())


def test_lulesh(imported):
    file = real_file("memaxes/lulesh_inorder.csv")
    cycles = Counter()
    for row in csv.DictReader(file.read_text().splitlines()):
        cycles[row["variable"], int(row["line"]) or None] += int(row["latency"])
    path = imported(file, machine=real_file("memaxes/hardware-hwloc-v1.xml"))
    found = ask(path, "SELECT object, line, sum(latency)::INT FROM samples GROUP BY ALL")
    assert {(name, line): total for name, line, total in found} == cycles
    sql = "SELECT count(*), count(DISTINCT cpu), count(address), count(thread) FROM samples"
    assert ask(path, sql) == [(16_360, 32, 0, 0)]
    nodes = ask(path, "SELECT DISTINCT cpu, node FROM samples ORDER BY 1")
    assert nodes == [(cpu, 0xFF00FF00 >> cpu & 1) for cpu in range(32)]
    assert ask(path, "SELECT count(*) FROM samples WHERE level LIKE '%DRAM'") == [(0,)]


def test_mitos(imported):
    path = imported(real_file("memaxes/mitos-heat.csv"))
    sql = "SELECT count(*), count(address), count(DISTINCT thread), count(level) FROM samples"
    assert ask(path, sql) == [(7062, 7062, 1, 0)]
    assert ask(path, "SELECT sum(l1_misses) FROM costs") == [(None,)]


@pytest.mark.parametrize("last_ip", [0x1000, 0x1008])
def test_samples_on_both_sides_of_an_exec_have_their_own_mappings(imported, tmp_path, last_ip):
    """Whether or not they share an instruction, and so a context."""
    ids, fields = 5 << 32 | 5, ["ip", "tid", "time", "addr", "weight", "data_src"]

    def mapped(time, name):
        return record(1, words(ids, 0x8000, 4096, 0) + name + words(ids, time), misc=2 | 1 << 13)

    def load(time, ip):
        return record(9, words(ip, ids, time, 0x8010, 90, 0x10268100142))

    executed = record(3, words(ids) + b"next\0\0\0\0" + words(ids, 4), misc=2 | 1 << 13)
    records = [mapped(1, b"/before\0"), load(2, 0x1000), load(3, 0x1000), executed]
    records += [mapped(5, b"/after\0\0"), load(6, last_ip)]
    (file := tmp_path / "data").write_bytes(file_form([(attr(fields), [7])], b"".join(records)))
    rows = query(imported(file), "SELECT object FROM samples ORDER BY time")
    assert [row["object"] for row in rows] == ["before", "before", "after"]
