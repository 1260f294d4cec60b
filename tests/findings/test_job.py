import pytest
from hypothesis import given
from hypothesis import strategies as st

from whymiss.advise.findings.job import job_findings, series_findings


def finding(rank, gain, kind="stride", objects=("grid",)):
    facts = {"mpi_rank": rank, "kind": kind, "objects": list(objects), "file": "a.c", "line": 1}
    return facts | {"gain_low": gain, "gain_high": gain, "certain": True}


def gains(findings, *seconds):
    rows = job_findings(findings, dict(enumerate(seconds)))
    return {row["kind"]: row["gain_high"] for row in rows}


def test_what_all_ranks_share_is_one_finding():
    [row] = job_findings([finding(0, 2), finding(1, 2, objects=["grid", "other"])], {0: 4, 1: 4})
    assert (sorted(row["ranks"]), row["gain_low"], row["minor"]) == ([0, 1], 2, False)


def test_a_gain_ends_where_another_rank_is_the_slowest():
    assert gains([finding(0, 5)], 10, 8)["stride"] == 10 / 8


def test_a_rank_that_waits_anyway_has_nothing_to_gain():
    assert gains([finding(1, 5)], 12, 4) == {"imbalance": 12 / 8}


def test_another_variable_is_another_finding():
    assert gains([finding(0, 2), finding(1, 2, objects=["other"])], 4, 4) == {}


@given(st.lists(st.tuples(st.floats(0.1, 100), st.floats(1.1, 9)), min_size=2, max_size=6))
def test_a_job_takes_as_long_as_its_slowest_rank(ranks):
    findings = [finding(rank, gain) for rank, (_, gain) in enumerate(ranks)]
    expected = max(time for time, _ in ranks) / max(time / gain for time, gain in ranks)
    assert gains(findings, *(time for time, _ in ranks))["stride"] == pytest.approx(expected)


def test_other_runs_count_one_after_another():
    found = [finding(None, 2), finding(None, 3), finding(None, 4, objects=["other"])]
    rows = series_findings([row | {"run": n} for n, row in enumerate(found)], {0: 2, 1: 6, 2: 4})
    assert [(row["objects"], row["gain_low"]) for row in rows] == [
        (["grid"], 12 / (1 + 2 + 4)),
        (["other"], 12 / (2 + 6 + 1)),
    ]
