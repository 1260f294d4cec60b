"""Findings that depend on how data is used, and not on its misses alone."""

from pathlib import Path
from unittest.mock import Mock

import pytest
from driver import TWO_SOCKET, query, record, whymiss

from whymiss.report.findings import verdict


@pytest.fixture(scope="module")
def program(build):
    return build(Path(__file__).parent / "programs/habits.c", "-O2", "-g", "-lm")


@pytest.mark.parametrize(
    ("habit", "kind", "words"),
    [
        ("ragged", "stride", "from each row's block to the next"),
        ("calls", "stride", "miss the TLB"),
        ("forest", "unused_bytes", "4 of the 64 bytes"),  # 1.2 MB are left, for an L2 of 1 MiB
        ("scale", "capacity", "tile"),
    ],
)
def test_the_cause_is_found(advise, program, habit, kind, words):
    _, [first, *_] = advise([program, habit])
    assert first["kind"] == kind and words in first["advice"]
    assert not first["minor"] or habit == "calls"


def test_advice_that_the_algorithm_may_forbid_promises_nothing(advise, program):
    summary, [finding] = advise([program, "scale"])
    assert not finding["certain"] and "Gain: none, or " in summary
    assert summary.index("sure to be worth") < summary.index("Unsure") < summary.index("tile")


def test_arrays_that_are_not_swept_in_step_are_not_to_be_tiled(advise, program):
    summary, _ = advise([program, "add_rows"])
    assert "tile" not in summary


def test_several_traces_gain_as_one_after_another(program, tmp_path):
    traces = [tmp_path / "first", tmp_path / "second"]
    for trace, habit in zip(traces, ["forest", "scale"], strict=True):
        record(trace, [program, habit])
    result = whymiss("replay", *traces, "--machine", TWO_SOCKET, "-o", tmp_path / "p")
    own, other = query(tmp_path / "p", "SELECT model_seconds AS s FROM runs ORDER BY run")
    [alone] = query(tmp_path / "p", "SELECT gain_low FROM findings WHERE kind = 'unused_bytes'")
    together = (own["s"] + other["s"]) / (own["s"] / alone["gain_low"] + other["s"])
    assert any(f"Gain: {together:.{digits}f}-" in result.stderr for digits in (1, 2))


@pytest.mark.parametrize(("high", "words"), [(1.04, "is worth 5%"), (1.07, "is sure to be worth")])
def test_the_verdict_agrees_with_a_minor_finding_s_range(high, words):
    extract = Mock(foreign_format=None, sampler=None, has_changes=False, totals={"memtime": 1})
    extract.rows.return_value = [{"memtime": 0}]
    assert words in verdict(extract, [{"minor": True, "certain": True, "gain_high": high}])
