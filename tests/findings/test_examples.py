"""Each example gets its finding first, and loses it once it is fixed."""

import os
import shlex

import pytest
from driver import TWO_LEVEL, TWO_SOCKET, WHYMISS, execute, query
from shortened import shortened

from whymiss.machine import load_machine

FAULTS = {
    "channels.c": ("conflict", ["channel"], 18, "from 4096 elements to 4104"),
    "columns.c": ("stride", ["grid"], 19, f"steps of {1800 * 8:,} bytes"),
    "lookup.c": ("tlb", ["table"], 16, "MADV_HUGEPAGE"),
    "particles.cpp": ("unused_bytes", ["world.particles"], 23, "16 of the 128 bytes"),
    "counters.c": ("false_sharing", ["tallies"], 22, "tallies[0].seen and tallies[1].seen"),
    "first_touch.c": ("remote", ["a", "b", "c"], 17, "by thread 0 at first_touch.c:14"),
}
MACHINES = TWO_SOCKET, TWO_LEVEL, "host"


@pytest.fixture
def example(build, tmp_path):
    return lambda name, *flags: build(shortened(name, tmp_path), "-O2", "-g", "-fopenmp", *flags)


def can_have(kind):
    """The machines on which that can go wrong."""
    host = load_machine("host")
    return {
        "false_sharing": ["two-socket", *["host"] * (host.cores > 1)],
        "remote": ["two-socket"],
        "tlb": ["two-socket", "two-level", *["host"] * (host.huge_pages == "madvise")],
    }.get(kind, ["two-socket", "two-level", "host"])


@pytest.mark.parametrize("name", FAULTS)
def test_the_fault_comes_first(advise, example, name):
    kind, objects, line, words = FAULTS[name]
    summary, findings = advise([example(name)], MACHINES)
    first = {row["machine"]: row for row in findings if row["rank"] == 1}
    for machine in can_have(kind):
        row = first[machine]
        assert (row["kind"], sorted(row["objects"]), row["line"]) == (kind, objects, line), machine
        assert row["file"].endswith(name) and words in row["advice"]
        assert 1 <= row["gain_low"] <= row["gain_high"] <= 2 * row["gain_low"]
        assert not row["minor"] or name == "channels.c"
    assert words in summary and first["two-socket"]["replay_command"] in summary


@pytest.mark.parametrize("name", FAULTS)
def test_the_fix_removes_it(advise, example, name):
    _, findings = advise([example(name, "-DFIXED")], MACHINES)
    kind = FAULTS[name][0]
    assert not [row for row in findings if row["kind"] == kind and row["machine"] in can_have(kind)]


def test_a_sound_program_is_promised_nothing(advise, example):
    summary, findings = advise([example("shallow.f90")], MACHINES)
    assert {(row["kind"], row["gain_low"]) for row in findings} <= {("capacity", 1)}
    assert "worth 5%" in summary


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("columns.c", "l1_misses"),
        ("counters.c", "false_sharing_misses"),
    ],
)
def test_the_commands_can_be_pasted_and_bear_the_finding_out(
    advise, example, tmp_path, name, count
):
    program = tmp_path / "it's $here" / "a b"
    program.parent.mkdir()
    os.link(example(name), program)
    _, [finding, *_] = advise([program, "; false"])
    script = f"""
        whymiss() {{ {shlex.join(WHYMISS)} "$@"; }}
        {finding["record_command"]} && {finding["replay_command"]} -o changed
    """
    result = execute(["sh", "-c", script], cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    sql = f"SELECT (SELECT sum({count}) FROM costs) / sum({count}) AS left FROM baseline_costs"
    assert query(tmp_path / "changed", sql)[0]["left"] < 0.5
    assert "What if, on two-socket" in result.stderr
