"""GCC's and LLVM's OpenMP behave as they would on the simulated machine."""

import pytest
from driver import execute, query, totals
from parallel.sources import OPENMP, PROGRAMS
from toolchain import MISSING, need

SOURCE = PROGRAMS / "openmp.c"
PIECES, STEPS = 320, 5000
COUNTS = (
    *("loads", "stores", "l1_misses", "llc_misses", "tlb_misses"),
    *("false_sharing_misses", "true_sharing_misses", "local_dram", "remote_dram"),
)


def with_openmp(build, source, compiler):
    need(compiler)
    probe = [compiler, "-fopenmp", "-fsyntax-only", "-xc", "-"]
    if execute(probe, input="#include <omp.h>\n").returncode:
        pytest.skip(f"{MISSING}: OpenMP for {compiler}")
    return build(source, *OPENMP, compiler=compiler)


@pytest.fixture(scope="module", params=["gcc", "clang"])
def program(request, build):
    return with_openmp(build, SOURCE, request.param)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_region_has_the_line_of_its_directive(compiler, build, profiled):
    source = PROGRAMS / "regions.c"
    profile, _ = profiled([with_openmp(build, source, compiler)], "--threads", 2)
    lines = [n for n, text in enumerate(source.read_text().splitlines(), 1) if "#pragma" in text]
    phases = query(profile, "SELECT line FROM phases WHERE phase > 0 AND NOT after ORDER BY phase")
    waits = query(profile, "SELECT DISTINCT line FROM waits WHERE kind = 'region' ORDER BY line")
    assert phases == waits == [{"line": line} for line in lines]


def pieces_by_thread(profile):
    sql = "SELECT sum(stores)::BIGINT AS pieces FROM costs WHERE object = 'done' GROUP BY thread"
    return sorted(row["pieces"] for row in query(profile, sql))


def duration(profile):
    return query(profile, "SELECT max(ended) AS seconds FROM threads")[0]["seconds"]


@pytest.fixture(scope="module")
def five_runs(build, profiled):
    command = [build(PROGRAMS / "jacobi.c", *OPENMP)]
    return [
        totals(profiled(command, "--threads", 8, one_core=run == 4)[0], *COUNTS) for run in range(5)
    ]


@pytest.mark.fresh
@pytest.mark.parametrize("name", ["even", "odd", "weights"])
def test_static_schedules_repeat(five_runs, name):
    for column, *counts in zip(COUNTS, *(run[name] for run in five_runs), strict=True):
        assert max(counts) <= 1.01 * min(counts), (column, counts)


@pytest.mark.parametrize("one_core", [False, True], ids=["all cores", "one core"])
def test_a_dynamic_schedule_spreads_evenly(profiled, program, one_core):
    profile, _ = profiled([program, "dynamic"], "--threads", 16, machine="zen4", one_core=one_core)
    assert pieces_by_thread(profile) == pytest.approx([PIECES / 16] * 16, abs=2)


def test_a_dynamic_schedule_spares_a_busy_thread(profiled, program):
    profile, _ = profiled([program, "lopsided"], "--threads", 8)
    assert pieces_by_thread(profile) == pytest.approx([1, *[(PIECES - 1) / 7] * 7], abs=2)


def test_tasks_spread_evenly(profiled, program):
    profile, _ = profiled([program, "tasks"], "--threads", 8)
    assert pieces_by_thread(profile) == pytest.approx([PIECES / 2 / 8] * 8, abs=2)


@pytest.fixture(scope="module")
def serial_time(profiled, program):
    return duration(profiled([program, "barriers"], "--threads", 1)[0])


@pytest.mark.parametrize(
    ("construct", "kind", "count"),
    [
        ("critical", "critical", PIECES),
        ("lock", None, PIECES),
        ("barriers", "barrier", 4 * PIECES),
        ("regions", "region", 4 * PIECES),
    ],
)
def test_threads_take_turns(profiled, program, serial_time, construct, kind, count):
    profile, _ = profiled([program, construct], "--threads", 4, OMP_WAIT_POLICY="active")
    assert pieces_by_thread(profile) == [PIECES // 4] * 4
    assert 0.9 < duration(profile) / serial_time < 1.5

    sql = "SELECT sum(loads + stores)::BIGINT AS accesses FROM costs WHERE thread > 0"
    assert query(profile, sql)[0]["accesses"] < 1.25 * 2 * STEPS * PIECES * 3 / 4

    sql = "SELECT kind, file, sum(count)::BIGINT AS count FROM waits GROUP BY ALL"
    longest = query(profile, f"{sql} ORDER BY sum(wait) DESC")[0]
    assert (longest["kind"], longest["count"]) == (kind or longest["kind"], count)
    assert longest["file"].endswith(SOURCE.name)
    assert len(query(profile, "FROM phases")) < 10


def test_ordered_blocks_and_tested_locks(profiled, program):
    profile, _ = profiled([program, "tries"], "--threads", 4)
    locks = {row["kind"]: row for row in query(profile, "FROM locks")}
    assert locks["ordered"]["acquisitions"] == locks["mutex"]["acquisitions"] == PIECES
    assert locks["mutex"]["contended"] == 0
    assert 2 < locks["ordered"]["mean_wait"] / locks["mutex"]["mean_hold"] < 4  # for three others


@pytest.mark.parametrize("waiting", ["active", "passive"])
def test_256_threads(profiled, program, waiting):
    profile, output = profiled([program, "crowd"], "--threads", 256, OMP_WAIT_POLICY=waiting)
    assert output == f"{256 * 5}\n"
    assert pieces_by_thread(profile) == [5] * 256
