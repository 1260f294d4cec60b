"""The threaded examples show their faults, and their fixed builds do not."""

import pytest
from driver import query, totals
from parallel.sources import OPENMP, line_of
from toolchain import EXAMPLES

pytestmark = [
    pytest.mark.parametrize("one_core", [False, True], ids=["all cores", "one core"]),
    pytest.mark.parametrize("fixed", [False, True], ids=["faulty", "fixed"]),
]


def test_counters(build, profiled, fixed, one_core):
    program = build(EXAMPLES / "counters.c", *OPENMP, *["-DFIXED"] * fixed)
    profile, output = profiled([program], one_core=one_core)
    assert output == "10000000 20000\n"

    misses = totals(profile, "false_sharing_misses", "true_sharing_misses")
    false, true = misses["tallies"]
    assert false == 0 if fixed else false > 20_000_000 // 100
    assert true <= 2  # main reads a result
    false, true = misses["finished"]
    assert false == 0
    assert 20_000 // 4 < true <= 20_001
    if not fixed:
        sql = "SELECT DISTINCT field FROM costs WHERE object = 'tallies' AND false_sharing_misses"
        assert query(profile, sql) == [{"field": "seen"}]


def test_first_touch(build, profiled, fixed, one_core):
    source = EXAMPLES / "first_touch.c"
    program = build(source, *OPENMP, *["-DFIXED"] * fixed)
    profile, output = profiled([program], "--threads", 8, one_core=one_core)
    assert output == "29\n"

    rows = query(
        profile,
        f"""SELECT object, sum(local_dram)::BIGINT AS near, sum(remote_dram)::BIGINT AS far
            FROM costs WHERE line = {line_of(source, "round * c[i]")} AND object IN ('a', 'b', 'c')
            GROUP BY ALL""",
    )
    assert len(rows) == 3
    for row in rows:
        # An array has 2^20 lines, far more than the caches, and the triad runs ten times.
        assert row["near"] + row["far"] == pytest.approx(10 << 20, rel=0.02)
        assert row["far"] / (10 << 20) == pytest.approx(0 if fixed else 0.5, abs=0.02)

    sql = "SELECT thread, node, sum(bytes)::BIGINT AS size FROM first_touches WHERE object = 'b'"
    touches = query(profile, f"{sql} GROUP BY ALL ORDER BY thread")
    assert [row["node"] for row in touches] == ([0] * 4 + [1] * 4 if fixed else [0])
    for row in touches:
        assert row["size"] == pytest.approx((64 << 20) / len(touches), rel=0.01)
