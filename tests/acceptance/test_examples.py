"""The examples run, and the variables behind their misses are named."""

import pytest
from driver import TWO_LEVEL, TWO_SOCKET, query, run_like_native, totals, whymiss
from toolchain import EXAMPLES

# The least number of accesses that the source makes to each variable, counting 16 bytes as one.
NAMED = {
    "channels.c": {"channel": 24 * 4096 * 1500 // 2},
    "columns.c": {"grid": 3000 * 3000 * 6 // 2, "sums": 3000 * 6 // 2},
    "lookup.c": {"table": 2**26 // 2 + 4_000_000},
    "particles.cpp": {"world.particles": 2_000_000 * 25},
    "shallow.f90": dict.fromkeys(["u", "v", "pressure", "mesh%depth"], 998 * 998),
    "counters.c": {"tallies": 2 * 2 * 10_000_000, "finished": 2 * 2 * 10_000},
    "first_touch.c": dict.fromkeys("abc", 2**23 * 10 // 2),
}
FIELDS = {
    "particles.cpp": {("world.particles", "position"), ("world.particles", "velocity")},
    "counters.c": {("tallies", "seen")},
}
THREADED = {"counters.c", "first_touch.c"}


@pytest.mark.parametrize("example", NAMED)
def test_example(build, tmp_path, example):
    profile = tmp_path / "out.whymiss"
    program = build(EXAMPLES / example, "-O2", "-g", "-fopenmp")
    result = run_like_native(profile, [program], TWO_SOCKET if example in THREADED else TWO_LEVEL)
    assert result.returncode == 0, result.stderr

    accesses = totals(profile, "loads", "stores")
    for name, least in NAMED[example].items():
        assert sum(accesses[name]) >= least, name
    if example in FIELDS:
        rows = query(profile, "SELECT DISTINCT object, field FROM costs")
        assert FIELDS[example] <= {(row["object"], row["field"]) for row in rows}
    assert next(iter(NAMED[example])) in whymiss("report", profile).stdout
