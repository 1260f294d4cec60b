"""Reports on threads and ranks, against figures worked out from `outcomes.team`."""

from pathlib import Path
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st
from outcomes import GRID, SERVER, SOLVE_20, outcome, row, save, save_job, solver, team

from whymiss.cli.report import By
from whymiss.errors import WhymissError
from whymiss.pipeline.outcome import PhaseInfo, ThreadInfo
from whymiss.report.summary import print_report, print_summary
from whymiss.text import duration, spans

OLD = Path(__file__).parent.parent / "profile/data/before-threads"


@pytest.fixture(scope="module")
def threaded(tmp_path_factory):
    return save(tmp_path_factory.mktemp("team") / "p", team())


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Rank 2 is missing. Memory times are 4, 4 and 16 us."""
    big = outcome([row(SOLVE_20, GRID, 40_000)], machine=SERVER, exit_status=3)
    ranks = {0: team(), 1: solver(machine=SERVER), 3: big}
    return save_job(tmp_path_factory.mktemp("job") / "p", 4, ranks)


@pytest.fixture
def report(capsys):
    def printed(path, by, top=20, rank=None):
        print_report(path, by, top, rank)
        return capsys.readouterr().out

    return printed


def tables(text):
    """The rows after each table's headings, as words."""
    return [
        [" ".join(line.replace("█", "").replace("·", "").split()) for line in part.splitlines()[1:]]
        for part in text.split("\n\n")[1:-1]
    ]


EXPECTED = {
    "thread": [
        [
            "0 0 0 0 40.0% 50.0% 3500 62.9% 0.0% 0.0% 42.9% 0.0% 0.0% cells",
            "0 1 4 1 40.0% 50.0% 2500 88.0% 0.0% 0.0% 60.0% 4.0% 100.0% cells",
        ]
    ],
    "sharing": [
        ["cells 60.0% 3000 100 77.5% app.c:21"],
        [
            "0x5000 3000 100",
            "cells 0 mass 0 16 0 - 2000 0 1500 0 app.c:21",
            "cells 1 heat 24 16 1 - 2000 0 1500 100 app.c:21",
        ],
        ["grid with 128-byte lines 1 4096 0 1 30 app.c:20"],
    ],
    "numa": [["by node 0 250 0", "by node 1 300 0"], ["grid 40.0% 400 50.0% 0: 100.0% 0 app.c:10"]],
    "range": [["grid 1 0 0 0 4096", "1 1 1 4096 8192"]],
    "page": [
        [
            "0x9000 grid 4 KiB 0 0-1 300 100 75.0% 2 x 64 B 1 0 app.c:10",
            "0x8000 grid 4 KiB 0 0 100 50 0.0% - - 0 app.c:10",
        ]
    ],
    "locks": [
        ["cells.heat mutex 40 25.0% 4 ms 100 us 1 ms 100 us 250 us app.c:21"],
        ["- region 2 8 4 ms 500 us 2 ms 20.0% 1 app.c:20"],
    ],
    "phase": [["0 the start 1 2 ms 20.0% 150 0.0% 2", "1 app.c:20 4 8 ms 80.0% 400 75.0% 0"]],
}


@pytest.mark.parametrize("by", EXPECTED)
def test_tables(report, threaded, by):
    assert tables(report(threaded, by)) == EXPECTED[by]


@pytest.mark.parametrize("by", EXPECTED)
def test_one_rank_reads_as_if_it_were_alone(report, job, by):
    text = report(job, by, rank=0)
    assert tables(text) == EXPECTED[by]
    assert text.startswith("6000 accesses, 2 threads, rank 0,") and "lacks" not in text


def test_phases_of_one_line_are_one_row_and_unknown_traffic_is_not_zero(report, tmp_path):
    """At 2.5 GHz, and with one node."""
    phases = [PhaseInfo(0, 0, 0, 1, 2500), *(PhaseInfo(0, n, SOLVE_20, 1, 5000) for n in (1, 2))]
    path = save(tmp_path / "p", outcome([row(SOLVE_20, GRID, 1)], phases=phases))
    assert tables(report(path, "phase")) == [
        ["0 the start 1 1 us 20.0%", "1-2 app.c:20 2 4 us 80.0%"]
    ]


@pytest.mark.parametrize(("remote", "is_remarked"), [(3, False), (300, True)])
def test_a_few_remote_reads_get_no_remark(capsys, tmp_path, remote, is_remarked):
    """At 360 cycles each, they take 0.1% or 11% of the memory time."""
    rows = [row(SOLVE_20, GRID, 1_000_000, remote_dram=remote)]
    print_summary(save(tmp_path / "p", outcome(rows, machine=SERVER)))
    assert ("are from another node" in capsys.readouterr().err) == is_remarked


@pytest.mark.parametrize(("waited", "is_crowded"), [(0, True), (900, False)])
def test_threads_that_work_on_one_cpu_are_pointed_out(report, tmp_path, waited, is_crowded):
    threads = [ThreadInfo(0, 0, 0, 0, 0, 1000, waited), ThreadInfo(0, 1, 0, 0, 0, 1000)]
    path = save(tmp_path / "p", team(threads=threads))
    assert ("on one CPU at once" in report(path, "object")) == is_crowded


@pytest.mark.parametrize("by", ["range", "page"])
def test_one_node_is_given_as_the_reason_for_no_pages(report, tmp_path, by):
    path = save(tmp_path / "p", outcome([row(SOLVE_20, GRID, 1, local_dram=1)]))
    assert "only on a machine with several nodes" in report(path, by)


def test_sections_are_shared_only_within_a_phase_and_at_one_size(report, tmp_path):
    """Node 0 writes four sections in phase 0. In phase 1 it reads one, and node 1 all in pairs."""
    parts = [(0, 0, 64, n) for n in range(4)] + [(1, 0, 64, 1), (1, 1, 128, 0), (1, 1, 128, 1)]
    placement = {
        "page_traffic": [(0, 0x9000, 4096, 0, GRID, 1, node, 1, 0) for node in (0, 1)],
        "sections": [(0, 0x9000 + n * size, size, 0, GRID, *who, 1, 0) for *who, size, n in parts],
    }
    path = save(tmp_path / "p", outcome([row(SOLVE_20, GRID, 1)], placement=placement))
    assert tables(report(path, "page")) == [["0x9000 grid 4 KiB 0 0-1 2 0 50.0% 2 x 128 B 1 - -"]]


@pytest.mark.parametrize("by", ["object", *EXPECTED])
def test_a_narrow_terminal_drops_columns_before_it_breaks_names(report, threaded, by, monkeypatch):
    wide = report(threaded, by)
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("COLUMNS", "80")
    narrow = report(threaded, by)
    assert narrow.count("cells") == wide.count("cells") and narrow.count("grid") == wide.count(
        "grid"
    )
    assert by != "locks" or "also shows: peak hold" in narrow


def test_a_range_is_drawn(report, threaded):
    assert f"8192  {'·' * 16}{'█' * 16}\n" in report(threaded, "range")


def test_the_spread_between_ranks(report, job):
    text = report(job, "rank")
    ranks, spread = tables(text)
    assert [line.split()[:3] for line in ranks] == [
        ["3", "host3", "66.7%"],
        ["0", "host0", "16.7%"],
        ["1", "host1", "16.7%"],
    ]
    assert spread[:3] == [
        "all 4 us 8 us 16 us 2.00 3",
        "grid 1.6 us 6.67 us 16 us 2.40 3",
        "cells 0 s 1.2 us 2.4 us 2.00 0",
    ]
    assert "lacks rank 2" in text and "exited with status 3 on rank 3." in text


@pytest.mark.parametrize(("rank", "message"), [(2, "missing"), (4, "0 to 3"), (-1, "0 to 3")])
def test_a_rank_that_is_not_there(report, job, rank, message):
    with pytest.raises(WhymissError, match=message):
        report(job, "object", rank=rank)


@pytest.mark.parametrize("by", get_args(By))
def test_every_report_takes_every_kind_of_profile(report, threaded, job, tmp_path, by):
    for path in threaded, job, OLD, save(tmp_path / "p", solver()):
        assert ("whole run" if by == "machine" else "simulated on") in report(path, by, top=None)


@pytest.mark.parametrize("by", ["sharing", "numa", "range", "page", "locks", "phase"])
def test_an_older_profile_does_not_pass_for_a_clean_bill(report, by):
    assert "run the program again" in report(OLD, by)


def test_an_older_profile_reads_as_before(report, tmp_path):
    for by in "object", "inclusive", "thread":
        assert report(OLD, by) == report(save(tmp_path / by, solver()), by)
    # It has no count of coherence misses.
    assert "L1 70 30 90 10 5 3 2 - 640 128" in " ".join(report(OLD, "level").split())


def test_the_summary_points_out_what_matters(threaded, capsys):
    print_summary(threaded)
    summary = capsys.readouterr().err
    for words in (
        "cells, written by threads 0-1, has 75.0% of its L1 misses from false sharing.",
        "50.0% of the memory reads of grid, first touched by thread 0 at app.c:10, are from",
        "20.0% of their time waiting for cells.heat at app.c:21.",
        "20.0% of their time waiting at the end of the region at app.c:20; thread 1 waits least.",
        *(f"--by {by}\n" for by in ("sharing", "numa", "locks")),
    ):
        assert words in summary


def test_the_summary_is_silent_on_what_does_not(tmp_path, capsys):
    rows = [row(SOLVE_20, GRID, 1, l1_misses=10**6, false_sharing_misses=2000, local_dram=9)]
    print_summary(save(tmp_path / "p", outcome(rows)))
    summary = capsys.readouterr().err
    assert "false" not in summary and "remote" not in summary


def test_the_summary_names_a_rank_that_stands_out(job, capsys):
    print_summary(job)
    assert "Rank 3 has 2.00 times the mean" in capsys.readouterr().err


@given(st.sets(st.integers(0, 11), min_size=1))
def test_spans_read_back(numbers):
    pairs = [part.split("-") for part in spans(numbers).split(",")]
    assert {n for pair in pairs for n in range(int(pair[0]), int(pair[-1]) + 1)} == numbers


@given(st.floats(1e-11, 1e6))
def test_durations_are_right_to_three_digits(seconds):
    digits, unit = duration(seconds).split()
    scale = 1000.0 ** -["s", "ms", "us", "ns"].index(unit)
    assert "e" not in digits and float(digits) * scale == pytest.approx(seconds, rel=0.0051)
