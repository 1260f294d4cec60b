"""Only what was chosen is measured, and it has the names that it would have had."""

from pathlib import Path

import pytest
from driver import TWO_LEVEL, TWO_SOCKET, execute, in_process, record
from driver import whymiss as command

import whymiss

N, STEPS = 4096, 5
IN_STEP = "in_callee", "in_region", "in_thread", "field", "mapped"
OUTSIDE = "before", "after", "in_other_region", "in_child"


def stores(profile):
    rows = profile.query("SELECT object, sum(stores)::BIGINT AS n FROM costs GROUP BY ALL")
    return {row["object"]: row["n"] for row in rows}


def notes(profile):
    return " ".join(row["note"] for row in profile.query("SELECT note FROM notes"))


def assert_steps(profile, steps):
    seen = stores(profile)
    expected = dict.fromkeys(IN_STEP, steps * N) | dict.fromkeys(OUTSIDE) | {"scratch": steps * 512}
    assert {name: seen.get(name) for name in expected} == expected


@pytest.fixture
def run(tmp_path):
    def profiled(words, machine=TWO_LEVEL, **options):
        profile = whymiss.run(words, machine=machine, output=tmp_path / "p", force=True, **options)
        assert profile.exit_status == 0
        return profile

    return profiled


@pytest.fixture
def regions(program):
    return program("regions.c", "-fopenmp")


def test_only_in_a_function_after_a_warm_up(regions, tmp_path):
    options = "--machine", TWO_SOCKET, "--threads", 4, "--only-in", " step ", "--skip", 2
    result = command("run", *options, "-o", tmp_path / "p", "--", regions)
    assert (result.returncode, result.stdout) == (0, f"{N - 1 + 7}\n")
    assert "Measured only in step (3 of 5 calls, after the first 2)" in " ".join(
        result.stderr.split()
    )
    profile = whymiss.open(tmp_path / "p")
    assert_steps(profile, STEPS - 2)
    shares = profile.query(
        "SELECT sum(stores) n FROM costs WHERE object = 'in_region' GROUP BY thread"
    )
    assert [row["n"] for row in shares] == [3 * N // 4] * 4


def test_a_functions_own_openmp_region_is_no_call_of_it(program, run):
    profile = run(program("team.c", "-fopenmp"), TWO_SOCKET, threads=4, only_in="sweep", skip=1)
    assert stores(profile)["cells"] == 2 * 512
    assert "2 of 3 calls" in notes(profile)


def test_start_and_stop_survive_a_recording(regions, tmp_path):
    assert execute([regions, "marked"]).stdout == f"{N - 1 + 7}\n"
    assert (
        record(tmp_path / "t", [regions, "marked"], "--start-paused", "--threads", 3).returncode
        == 0
    )
    profile = whymiss.replay(tmp_path / "t", machine=TWO_SOCKET, output=tmp_path / "p")
    assert_steps(profile, STEPS)
    assert "Measured only where whymiss_start and whymiss_stop allowed" in notes(profile)
    labelled = profile.query(
        "SELECT label, count FROM phases WHERE label NOTNULL AND function ISNULL"
    )
    assert {row["label"]: row["count"] for row in labelled} == {"even": 3, "odd": 2}
    assert "odd: " in in_process("report", profile.path, "--by", "phase").stdout


def test_a_start_without_a_pause_is_pointed_out(regions, run):
    profile = run([regions, "marked"])
    assert stores(profile)["before"] == N
    assert "after" not in stores(profile)
    assert "--start-paused leaves it out" in notes(profile)


def test_recursion_and_exceptions(program, run):
    profile = run(program("leaving.cpp"), only_in="descend", skip=1)
    assert (stores(profile)["inside"], stores(profile).get("outside")) == (3 * 10, None)
    assert "3 of 4 calls" in notes(profile)


def test_a_warm_up_ends_in_the_middle_of_a_loop(program, run):
    profile = run(program("endless.c"), skip="0.9 S", only_in="main")
    seen = stores(profile)
    assert "early" not in seen
    assert seen["tally"] == seen["counter"] > 0
    assert "after the first 0.9 s" in notes(profile)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"only_in": "stpe"}, "no function called stpe (--only-in); did you mean step?"),
        ({"only_in": "step", "skip": 5}, "--skip passed over all 5 calls"),
        ({"skip": "1h"}, "ended within the 3600 s"),
        ({"start_paused": True}, "never called whymiss_start"),
    ],
)
def test_measuring_nothing_is_explained(regions, run, options, expected):
    profile = run(regions, **options)
    assert not stores(profile)
    assert "Nothing was measured" in notes(profile)
    assert expected in notes(profile)


POOLED = {"small": 16 + 2, "large": N + 2, "again": 300 + 2}  # the pointers are stored twice too
NAMED = {"[b]pressure": N, "work": 5 * N + 2, "later": 3 * N + 1, "first half": N, "arena": N}


def test_pools_and_named_ranges(program, run):
    seen = stores(run(program("pools.c"), allocator=["pool_take", "pool_release"]))
    assert {name: seen.get(name) for name in POOLED | NAMED} == POOLED | NAMED


def test_pools_survive_a_recording_and_unmeasured_code(program, tmp_path):
    options = "--allocator", "pool_take(_, SIZE)", "--allocator", "pool_release(_,block)"
    assert (
        record(tmp_path / "t", [program("pools.c")], *options, "--only-in", "fill").returncode == 0
    )
    seen = stores(whymiss.replay(tmp_path / "t", machine=TWO_LEVEL, output=tmp_path / "p"))
    expected = {"small": 16, "large": N, "again": 300, **NAMED, "work": 5 * N, "later": 3 * N}
    assert {name: seen.get(name) for name in expected} == expected


def test_fortran(build, run):
    module = Path(in_process("include").stdout.strip(), "whymiss.f90")
    marked = build(module, Path(__file__).parent / "programs" / "marked.f90", "-g", "-std=f2018")
    assert execute([marked]).returncode == 0
    profile = run(marked, start_paused=True)
    assert (stores(profile)["pressure"], stores(profile)["work"]) == (500, 1000)
    assert profile.query("SELECT count FROM phases WHERE label = 'solve'") == [{"count": 1}]
    assert stores(run(marked, only_in="Relax"))["pressure"] == 1000 + 500


def test_each_thread_is_measured_in_its_own_calls(program, run):
    profile = run(program("handoff.c", "-fopenmp"), TWO_SOCKET, threads=4, only_in="fill")
    assert {name: n for name, n in stores(profile).items() if n} == {"buffer": 200 * 512}
    assert "200 of 200 calls" in notes(profile)


@pytest.mark.parametrize("frames", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_blocks_that_outlive_unmeasured_code_keep_their_callers(program, run, frames):
    profile = run(program("survivors.c", frames), only_in="touch")
    rows = profile.query("SELECT object, blocks, peak_bytes FROM objects WHERE storage = 'heap'")
    heap = {row["object"]: (row["blocks"], row["peak_bytes"]) for row in rows}
    assert heap["left[]"] == heap["right[]"] == (80_000, 8 * 80_000)
    assert heap["brief[]"][0] < 1000  # the rest came and went unseen
    seen = stores(profile)
    assert (seen["left[]"], seen["right[]"], seen["brief[]"]) == (80_000, 0, 7)
