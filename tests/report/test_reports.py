import itertools
import re

import outcomes
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from outcomes import SOLVE_20, outcome, row, save, solver

from whymiss.advise.findings import add_findings
from whymiss.errors import WhymissError
from whymiss.events.journal import Unfollowed
from whymiss.pipeline.tabulate import tabulate
from whymiss.profile.writer import write_profile
from whymiss.report.summary import print_report, print_summary
from whymiss.symbols.descriptions import Basis, Description, Location
from whymiss.text import count, percent, printable


@pytest.fixture
def report(tmp_path, capsys):
    numbers = itertools.count()

    def printed(*made, by="object", top=20):
        print_report(save(tmp_path / str(next(numbers)), *made), by, top)
        return capsys.readouterr().out

    return printed


def table(text):
    """The rows after the headings, as words."""
    return [" ".join(line.replace("█", "").split()) for line in text.split("\n\n")[1].splitlines()][
        1:
    ]


EXPECTED = {
    "object": [
        "grid 1 MiB 60.0% 2000 15.0% 2.5% 0.5% app.c:20",
        "cells 2 MiB 30.0% 200 0.0% 0.0% 0.0% app.c:21",
        ".mass 20.0% 100 0.0% 0.0% 0.0% app.c:21",
        ".heat 10.0% 100 0.0% 0.0% 0.0% app.c:21",
        "data of libc.so.6 3 MiB 10.0% 100 0.0% 0.0% 0.0% memcpy",
    ],
    "function": [
        "solve 80.0% 1200 20.8% 4.2% 0.8% app.c:20",
        "main 10.0% 1000 5.0% 0.0% 0.0% app.c:10",
        "memcpy 10.0% 100 0.0% 0.0% 0.0% memcpy",
    ],
    "inclusive": [
        "main 100.0% 2300 0.0% 0.0% 0.0% 10.0%",
        "solve 80.0% 1200 0.0% 0.0% 0.0% 80.0%",
    ],
    "function-object": [
        "solve 80.0% 1200 20.8% 4.2% 0.8% app.c:20",
        "grid 50.0% 1000 25.0% 5.0% 1.0% app.c:20",
        "cells 30.0% 200 0.0% 0.0% 0.0% app.c:21",
        "main 10.0% 1000 5.0% 0.0% 0.0% app.c:10",
        "grid 10.0% 1000 5.0% 0.0% 0.0% app.c:10",
        "memcpy 10.0% 100 0.0% 0.0% 0.0% memcpy",
        "data of libc.so.6 10.0% 100 0.0% 0.0% 0.0% memcpy",
    ],
    "line": [
        "app.c:20 solve 50.0% 1000 25.0% 5.0% 1.0% grid",
        "app.c:21 solve 30.0% 200 0.0% 0.0% 0.0% cells",
        "app.c:10 main 10.0% 1000 5.0% 0.0% 0.0% grid",
        "- memcpy 10.0% 100 0.0% 0.0% 0.0% data of libc.so.6",
    ],
    "thread": ["0 0 70.0% 2100 14.3% 2.4% 0.5% grid", "0 1 30.0% 200 0.0% 0.0% 0.0% cells"],
    "level": ["L1 70 30 90 10 5 3 2 0 640 128"],
}


@pytest.mark.parametrize("by", EXPECTED)
def test_tables_match_figures_worked_out_by_hand(report, by):
    assert table(report(solver(), by=by)) == EXPECTED[by]


def test_a_report_says_what_has_no_name_and_what_would_name_it(report):
    text = report(solver())
    assert text.startswith("2300 accesses, 2 threads, simulated on two-level.")
    assert "10.0% of memory time has no name." in text
    assert "Build" not in text and "partial" not in text  # nobody rebuilds the C library
    bare = Description("data of libfoo.so", Basis.REGION, needs_debug_info="/lib/libfoo.so")
    text = report(outcome([row(SOLVE_20, 1, 100)], objects=[bare]))
    assert re.search(r"Build libfoo\.so with -g.* 100\.0% of memory time", text)


def test_a_report_says_what_was_not_seen(report):
    children = [Unfollowed("/bin/go", "it is a Go program")] * 3
    notes = [f"Note {n}." for n in range(7)]
    text = report(solver(partial=True, exit_status=-11, unfollowed=children, notes=notes))
    assert "partial: the program was killed by SIGSEGV." in text
    assert "/bin/go (3 times): it is a Go program." in text
    assert "Note 0." in text and "`notes` has 2 more" in text


def test_rows_left_out_are_counted(report):
    text = report(solver(), top=1)
    assert table(text) == [EXPECTED["object"][0], "2 more rows; --top 0 shows all."]


@pytest.mark.parametrize("by", ["object", "function", "line", "thread"])
def test_a_large_profile_is_ranked_alike(report, monkeypatch, by):
    small = report(solver(), by=by, top=2)
    monkeypatch.setattr("whymiss.profile.reader._SMALL", 0)
    assert report(solver(), by=by, top=2) == small


def test_no_accesses_do_not_look_like_a_result(report):
    text = report(outcome([], partial=True, exit_status=-9))
    assert text.startswith("0 accesses") and "variable" not in text and "partial" in text


@pytest.fixture
def two_machines(tmp_path):
    other = solver(machine=replace(outcomes.MACHINE, name="Big Iron"))
    return save(tmp_path / "two", solver(), other)


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        (None, "two-level"),
        ("Big Iron", "Big Iron"),
        (" big  IRON ", "Big Iron"),
        ("machines/two-level.toml", "two-level"),
    ],
)
def test_a_report_is_of_one_machine(two_machines, capsys, typed, shown):
    print_report(two_machines, "object", 20, machine=typed)
    text = capsys.readouterr().out
    assert re.findall(r"(\d+) accesses.* on (.+)\.", text) == [("2300", shown)]
    assert "--by machine compares" in text


def test_a_machine_that_is_not_there(two_machines):
    with pytest.raises(WhymissError, match="choose from two-level, Big Iron"):
        print_report(two_machines, "object", 20, machine="zen4")


def test_a_summary_compares_machines_and_never_adds_them_up(two_machines, capsys):
    print_summary(two_machines)
    text = capsys.readouterr().err
    assert re.search(r"accesses +2300 +2300", text) and "4600" not in text
    assert "--machine 'Big Iron'\n" in text


def test_a_foreign_trace_is_not_told_to_rebuild(tmp_path, capsys):
    made = solver(source="din")
    run = tabulate(made)
    add_findings(run, made.machine, "a.din")
    write_profile(tmp_path, [run])
    print_summary(tmp_path)
    text = capsys.readouterr().err
    assert "a din trace does not name" in text and "capacity" in text
    assert "memory time has" not in text and "worth 5%" not in text


def test_a_profile_without_findings_is_no_clean_bill(report):
    assert "worth 5%" not in report(solver())
    assert "run the program again" in report(solver(), by="finding")


def test_prefetches_are_shown_by_level(report):
    made = solver()
    assert "prefetched" not in report(made, by="level")
    made.results.levels[0] |= {"prefetched": 40, "useful": 30, "useless": 10}
    assert re.search(r"L1 +40 +30 +10 +75.0% +75.0%", report(made, by="level"))


def test_a_job_on_two_machines(tmp_path, capsys):
    machines = outcomes.MACHINE, replace(outcomes.MACHINE, name="other")
    runs = [tabulate(solver(machine=m), outcomes.rank(n, 3)) for n in (0, 2) for m in machines]
    write_profile(tmp_path, runs)
    print_report(tmp_path, "object", 20, machine="other")
    print_report(tmp_path, "object", 20, rank=2, machine="other")
    text = capsys.readouterr().out
    assert "4600 accesses, 4 threads, 2 ranks, simulated on other" in text
    assert "2300 accesses, 2 threads, rank 2, simulated on other" in text
    assert text.count("lacks rank 1") == 1


def test_one_variable_is_one_row_but_namesakes_stay_apart(report):
    objects = [
        Description("buffer", Basis.SOURCE, Location(function, "app.c", line, outcomes.APP))
        for function, line in [("load", 1), ("store", 2), ("load", 3)]
    ]
    rows = [row(SOLVE_20, number, 100) for number in (1, 2, 3)]
    lines = [line for line in table(report(outcome(rows, objects=objects))) if line[0] != "."]
    assert [line.split("%")[0] for line in lines] == [
        "buffer (load) 4 MiB 66.7",
        "buffer (store) 2 MiB 33.3",
    ]


def test_names_are_text_not_markup_or_escapes(report):
    objects = [Description("a[red]b[/i]:smile:\x1b[2J\n", Basis.FILE)]
    assert r"a[red]b[/i]:smile:\x1b[2J\n" in report(outcome([row(1, 1, 1)], objects=objects))


def test_a_narrow_terminal_wraps_names_and_keeps_figures(report, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("COLUMNS", "80")
    text = report(outcome([row(1, 1, 1)], objects=[Description("Z" * 90, Basis.SOURCE)]))
    assert text.count("Z") == 90 and "100.0%" in text
    assert all(len(line) <= 80 for line in text.splitlines() if "Z" in line)


def test_the_summary_goes_to_stderr_and_ends_with_a_command(tmp_path, capsys):
    print_summary(save(tmp_path / "my run", solver()))
    out, err = capsys.readouterr()
    assert not out
    report = f"Next: whymiss report '{tmp_path}/my run'"
    assert err.endswith(f"{report} --by line\n{report} --html '{tmp_path}/my run.html'\n")


def test_the_summary_leaves_out_what_costs_next_to_nothing(tmp_path, capsys):
    print_summary(save(tmp_path / "p", outcome([row(1, 1, 10**6), row(1, 2, 1)])))
    summary = capsys.readouterr().err
    assert "grid" in summary and "cells" not in summary


@given(st.integers(0, 1 << 64))
def test_counts_are_short_and_right_to_three_digits(number):
    digits, _, prefix = count(number).partition(" ")
    scale = 1000 ** ("kMGTPE".index(prefix) + 1) if prefix else 1
    assert len(digits) <= 4
    assert float(digits) * scale == pytest.approx(number, rel=0.0051)


def test_percentages_keep_none_some_and_unknown_apart():
    shown = [percent(part, 10**6) for part in (None, 0, 1, 10**6 - 1, 10**6)]
    assert shown == ["-", "0.0%", "<0.1%", ">99.9%", "100.0%"]


@given(st.text(st.characters()))
def test_any_text_can_be_printed(text):
    assert printable(text).isprintable()
