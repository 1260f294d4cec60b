"""The kinds of advice that no example needs."""

from pathlib import Path

import pytest
from driver import TWO_LEVEL

from whymiss.advise.changes import parse_change

PROGRAMS = Path(__file__).with_name("programs")
FAULTS = {
    "arrays": ("conflict", "in_a", "Stagger them", "pad in_a by=64"),
    "passes": ("capacity", "samples", "tile the loops", None),
    "members": ("unused_bytes", "bodies", "an array for each member", "to-arrays bodies"),
    "cyclic": ("false_sharing", "cells", "Change the schedule", None),
    "columns": ("false_sharing", "cells", "Remap the work", None),
    "fields": ("false_sharing", "ring", "ring.head and ring.tail", None),
    "unnamed": ("false_sharing", "scores", "pad the struct of scores to 64", None),
    "neighbours": ("false_sharing", "right", "each of left and right", "align left to=64"),
    "counter": ("true_sharing", "total", "Remap the data", None),
    "queue": ("lock", "guard", "taken 160 times", None),
    "triangle": ("imbalance", None, "Thread 3 has more work", None),
    "read_by_all": ("remote", "table", "a copy", "replicate table"),
    "far_worker": ("remote", "table", "Node 1 is the only user", "bind table node=1"),
}


@pytest.fixture
def faults(build):
    return build(PROGRAMS / "faults.c", "-O2", "-g", "-fopenmp")


@pytest.mark.parametrize("case", FAULTS)
def test_fault(advise, faults, case):
    kind, variable, words, what_if = FAULTS[case]
    _, findings = advise([faults, case])
    [finding] = [row for row in findings if row["kind"] == kind]
    assert variable in finding["objects"] and words in finding["advice"]
    assert not what_if or what_if in finding["what_if"]
    assert all(parse_change(text).subject in finding["objects"] for text in finding["what_if"])


@pytest.mark.parametrize("case", ["arrays", "cyclic", "counter", "queue", "triangle"])
def test_cure(advise, faults, case):
    _, findings = advise([faults, case, "cured"])
    assert FAULTS[case][0] not in {row["kind"] for row in findings if not row["minor"]}


def test_the_gain_of_balance_is_the_most_work_over_the_mean(advise, faults):
    _, [finding] = advise([faults, "triangle"])
    most, mean = sum(range(192, 256)), sum(range(256)) / 4
    assert finding["gain_low"] <= most / mean <= finding["gain_high"]


def test_fortran_is_told_to_run_over_the_first_index(advise, build):
    _, [finding, *_] = advise([build(PROGRAMS / "rows.f90", "-O2", "-g")], [TWO_LEVEL])
    assert (finding["kind"], finding["objects"]) == ("stride", ["field"])
    assert "over the first index" in finding["advice"] and "8,800 bytes" in finding["advice"]


def test_a_program_that_does_nothing_gets_no_advice(advise):
    summary, findings = advise(["true"])
    assert findings == [] and "No change was found that is worth 5%." in summary
    assert "But advice" not in summary


def test_a_stripped_program_is_not_called_faultless(advise, build):
    summary, _ = advise([build(PROGRAMS / "faults.c", "-O2", "-s", "-fopenmp"), "arrays"])
    assert "But advice needs variables" in summary


def test_touching_each_page_once_is_not_scattered_use(advise, faults):
    _, findings = advise([faults, "rewritten"])
    assert not [row for row in findings if row["kind"] == "tlb"]


def test_data_that_is_written_again_is_not_to_be_copied(advise, faults):
    summary, findings = advise([faults, "rewritten"])
    assert "from another node" in summary or "are remote" in summary
    assert not [row for row in findings if "replicate table" in row["what_if"]]
