"""Real programs give the output and status that they give natively, and are seen throughout."""

import sys
from pathlib import Path

import pytest
from driver import execute, run, run_like_native, totals
from toolchain import need

TEXT = "".join(f"{n * n % 9973} line {n}\n" for n in range(20_000)).encode()
SQL = """
    CREATE TABLE squares AS
    WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 20000)
    SELECT n, n * n % 97 AS residue FROM numbers;
    CREATE INDEX by_residue ON squares (residue);
    SELECT residue, count(*), avg(n) FROM squares GROUP BY residue;
"""
PERL = r'$seen{$1}++ if /^(\d\d)/; END { print "$_ $seen{$_}\n" for sort keys %seen; $? = 3 }'
# Whole numbers, so that the product does not depend on how many threads share it.
NUMPY = """
import numpy as np
a = np.arange(300 * 300, dtype=float).reshape(300, 300) % 13
print((a @ a.T).sum())
"""
CPP = """
#include <utility>
template <int... n> int sum(std::integer_sequence<int, n...>, int x) { return ((n * x) + ...); }
int triangle(int x) { return sum(std::make_integer_sequence<int, 20>(), x); }
"""


@pytest.fixture
def profile(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "out.whymiss"


@pytest.mark.parametrize(
    ("command", "status"),
    [
        pytest.param(["xz"], 0, id="xz"),
        pytest.param(["xz", "-1", "--threads=3", "--block-size=65536"], 0, id="xz-threads"),
        pytest.param(["gzip", "--no-name"], 0, id="gzip"),
        pytest.param(["sqlite3", ":memory:", SQL], 0, id="sqlite3"),
        pytest.param(["perl", "-ne", PERL], 3, id="perl"),
        pytest.param([sys.executable, "-c", NUMPY], 0, id="python3"),
    ],
)
def test_same_output_and_status(profile, command, status):
    need(command[0])
    result = run_like_native(profile, command, input=TEXT, text=False)
    assert result.returncode == status, result.stderr
    assert result.stdout
    [(loads,)] = totals(profile, "loads", by="machine").values()
    assert loads > 1_000_000


def test_compiler_makes_the_same_object_file(profile):
    need("g++")
    Path("triangle.cpp").write_text(CPP)
    command = ["g++", "-std=c++17", "-O1", "-c", "triangle.cpp", "-o"]
    assert execute([*command, "native.o"]).returncode == 0
    result = run(profile, [*command, "profiled.o"])
    assert result.returncode == 0, result.stderr
    assert Path("profiled.o").read_bytes() == Path("native.o").read_bytes()

    loads = totals(profile, "loads", by="process")
    assert len(loads) >= 3  # the driver, the compiler proper and the assembler
    assert max(loads.values()) > (5_000_000,)
