"""--dram through the command line, on programs whose traffic is known."""

from pathlib import Path

import pytest
from documented import run_examples
from driver import record, replay
from driver import whymiss as command

import whymiss
from whymiss.machine.dram_catalogue import MAPS
from whymiss.machine.toml import parse_toml

HERE = Path(__file__).parent
MACHINE = HERE / "one-channel.toml"
LINES = 8 * 8192  # that each array or row is read for


@pytest.fixture(scope="module")
def profiled(build, tmp_path_factory):
    def profile(name, *flags, dram=True):
        program = build(HERE / "programs" / f"{name}.c", "-O2", "-g", "-no-pie", *flags)
        output = tmp_path_factory.mktemp(name) / "p.whymiss"
        return whymiss.run([program], machine=MACHINE, dram=dram, output=output)

    return profile


@pytest.fixture(scope="module")
def rows(profiled):
    return profiled("rows")


@pytest.fixture(scope="module")
def plain(profiled):
    return profiled("rows", dram=False)


def by_object(profile, view="dram_by_object"):
    return {row["object"]: row for row in profile.query(f"FROM {view}")}


def bank_conflicts(profile):
    return profile.query("FROM findings WHERE kind = 'bank_conflict' ORDER BY object")


def test_arrays_in_one_bank_are_found(rows):
    for name in "left", "right":
        counts = by_object(rows)[name]
        assert (counts["reads"], counts["writes"], counts["thread_conflicts"]) == (LINES, 0, 0)
        assert counts["reopened"] > 0.9 * LINES
        assert counts["walk_reads"] >= 128 / 8  # pages, and entries in a line
    left, right = bank_conflicts(rows)
    assert (left["object"], right["object"], left["line"]) == ("left", "right", 17)
    assert "each other" in left["cause"]
    assert "8 KiB" in left["change"]


def test_the_advice_cures_them_by_what_it_promised(rows, profiled):
    cured = profiled("rows", "-DAPART=8192")
    assert not bank_conflicts(cured)
    assert by_object(cured)["left"]["row_hits"] > 0.9 * LINES
    before, after = (each.query("FROM dram_totals")[0] for each in (rows, cured))
    finding = bank_conflicts(rows)[0]
    assert finding["gain_low"] <= before["seconds"] / after["seconds"] <= finding["gain_high"]
    assert after["energy"] < before["energy"]


def test_threads_in_one_bank_are_found(profiled):
    profile = profiled("streams", "-fopenmp")
    threads = profile.query("FROM dram WHERE object = 'rows' AND cause = 'demand' ORDER BY thread")
    assert [row["requests"] for row in threads] == [LINES, LINES]
    assert all(row["thread_conflicts"] > 0.5 * LINES for row in threads)
    [finding] = bank_conflicts(profile)
    assert "another thread's data" in finding["cause"]
    assert finding["what_if"] == ["partition banks"]


def test_the_tables_agree_with_each_other_and_with_the_costs(rows):
    [sums] = rows.query("""
        SELECT (SELECT sum(requests) FROM dram) AS requests,
            (SELECT sum(bytes) / 64 FROM dram_timeline) AS over_time,
            (SELECT sum(requests) FROM dram_banks) AS by_bank,
            (SELECT sum(requests) FROM dram_by_thread) AS by_thread,
            (SELECT sum(row_hits + row_misses + row_conflicts) FROM dram) AS by_outcome
    """)
    assert len(set(sums.values())) == 1
    [reads] = rows.query("""
        SELECT (SELECT sum(reads) FROM dram_by_object) - (SELECT sum(local_dram) FROM costs) AS gap,
            (SELECT sum(reopened) FROM dram) - (SELECT sum(reopened) FROM dram_rivals) AS unblamed
    """)
    assert reads == {"gap": 0, "unblamed": 0}


def test_without_the_option_nothing_is_modelled_and_the_first_level_is_the_same(rows, plain):
    assert plain.query("FROM dram") == bank_conflicts(plain) == []
    sql = "SELECT sum(loads), sum(l1_misses), sum(tlb_misses) FROM costs WHERE object = 'left'"
    assert plain.query(sql) == rows.query(sql)
    assert "whymiss run --dram" in command("report", plain.path, "--by", "dram").stdout


def test_the_report(rows):
    text = command("report", rows.path, "--by", "dram").stdout
    assert "1 channel of DDR4-3200, with 1 rank of 16 banks and the custom address map" in text
    lines = [line.split() for line in text.splitlines()]
    assert next(line for line in lines if line[:1] == ["left"])[3:6] == ["65.5", "k", "0"]
    assert ["left", "right", "the", "same", "thread"] in [line[:5] for line in lines]
    assert "GB/s read" in text


def test_buffers_of_system_calls_are_io_live_and_replayed(build, tmp_path):
    program = build(HERE / "programs" / "io.c", "-O2", "-g")
    live = command("run", "--dram", "-o", tmp_path / "live", "--", program)
    assert live.returncode == 0
    assert "--by dram" in live.stderr
    assert record(tmp_path / "trace", [program]).returncode == 0
    replayed = replay(tmp_path / "trace", tmp_path / "again", "--dram", "--machine", "zen4-2socket")
    for path in tmp_path / "live", replayed:
        counts = by_object(whymiss.open(path))
        assert "refused" not in counts
        names = "filled", "emptied", "head", "tail", "sent", "got"
        assert [(counts[n]["io_reads"], counts[n]["io_writes"]) for n in names] == [
            *[(0, 16_384), (11, 0), (10, 10), (100, 10), (40, 0), (0, 2)]
        ]
        assert counts["filled"]["reads"] == counts["filled"]["writes"] == 0


def test_the_manual(build, tmp_path):
    (tmp_path / "solver").symlink_to(build(HERE / "programs" / "rows.c", "-O2", "-g", "-no-pie"))
    outputs = run_examples("dram.md", tmp_path, profile=tmp_path / "solver.whymiss")
    assert "6 channels of DDR4-2666" in outputs.of("--by dram")
    assert "left" in outputs.of("hit_rate")
    text = MACHINE.read_text().partition("[dram]")[0] + (tmp_path / "dram-table.toml").read_text()
    assert parse_toml(text.encode(), "manual").dram.map == MAPS["skylake"]
