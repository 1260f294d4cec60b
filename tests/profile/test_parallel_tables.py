"""The views of sharing, placement and waits, against figures worked out from `outcomes.team`."""

import os
import re
from pathlib import Path

import pytest
from outcomes import CELLS, SOLVE_21, outcome, save, team

from whymiss.errors import WhymissError
from whymiss.profile.reader import open_profile
from whymiss.profile.schema import TABLES
from whymiss.profile.views import VIEWS
from whymiss.symbols.descriptions import Basis, Description

OLD = Path(__file__).parent / "data/before-threads"  # written before these tables existed


def ask(path, sql):
    with open_profile(path) as profile:
        return list(profile.stream(sql)[1])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return save(tmp_path_factory.mktemp("team") / "p", team())


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        (
            "thread, object, element, field, line, alignment FROM sharing WHERE kind = 'actual'",
            [(0, "cells", 0, "mass", 21, 16), (1, "cells", 1, "heat", 21, 16)],
        ),
        (
            "kind, fields, writers, readers, false_sharing_misses FROM contended_lines",
            [("128-byte lines", [], [0], [1], 0), ("actual", ["heat", "mass"], [0, 1], [], 3000)],
        ),
        ("from_node, to_node, reads, writes FROM node_matrix", [(0, 0, 200, 50), (1, 0, 200, 100)]),
        ("DISTINCT object, home, first_thread, line FROM pages", [("grid", 0, 0, 10)]),
        ("object, thread, line, bytes FROM first_touches", [("grid", 0, 10, 8192)]),
        ("phase, line, count, seconds FROM phases", [(0, None, 1, 0.002), (1, 20, 4, 0.008)]),
        ("cpu, node, ended, waited FROM threads", [(0, 0, 0.01, 0.004), (4, 1, 0.01, 0.004)]),
        (
            "object, field, acquisitions, contended, mean_wait, peak_hold FROM locks",
            [("cells", "heat", 40, 10, 0.0001, 0.00025)],
        ),
        ("object, arrivals, imbalance, slowest_thread FROM barriers", [(None, 8, 0.2, 1)]),
        ("DISTINCT object_id, block_offset, hold FROM waits WHERE line = 20", [(None,) * 3]),
    ],
)
def test_views(path, sql, rows):
    assert ask(path, f"SELECT {sql} ORDER BY ALL") == rows


def test_an_object_that_only_these_tables_have_is_described(tmp_path):
    made = outcome([], sharing=[(0, 64, 0, 0, SOLVE_21, CELLS, 64, 0, 0, 1, 1, 0)])
    sql = "SELECT element_size FROM sharing JOIN objects USING (object_id)"
    assert ask(save(tmp_path / "p", made), sql) == [(16,)]


def test_a_long_table_keeps_its_order_and_its_names(tmp_path):
    pages = [(0, n << 12, 4096, 0, 1 + n % 2, 0, SOLVE_21 * (n % 2), 0) for n in range(5000)]
    objects = [Description(name, Basis.FILE) for name in ("it's", os.fsdecode(b"\xff"))]
    path = save(tmp_path / "p", outcome([], objects=objects, placement={"pages": pages}))
    assert ask(path, "SELECT object, line FROM pages") == [("it's", None), (r"\xff", 21)] * 2500


def test_a_lost_table_does_not_pass_for_one_that_was_empty(tmp_path):
    os.remove(save(tmp_path / "p", team()) / "run-0/waits.parquet")
    with pytest.raises(WhymissError, match=r"damaged.*waits\.parquet"):
        ask(tmp_path / "p", "SELECT 1")


def test_an_older_profile_opens_whole():
    counts = {view: ask(OLD, f"SELECT count(*) FROM {view}")[0][0] for view in [*TABLES, *VIEWS]}
    filled = {"costs": 5, "objects": 3, "functions": 3, "levels": 1, "processes": 1, "runs": 1}
    assert {view: count for view, count in counts.items() if count} == filled
    sql = "SELECT DISTINCT false_sharing_misses, remote_dram, mpi_rank FROM costs"
    assert ask(OLD, sql) == [(None,) * 3]


def test_every_view_and_column_is_documented(path):
    pages = "profiles.md", "dram.md", "co-runs.md", "bus-traces.md"
    text = "".join((Path(__file__).parents[2] / "docs" / page).read_text() for page in pages)
    words = set(re.findall(r"`(\w+)`|## (\w+)", text))
    documented = {word for pair in words for word in pair}
    for view in [*TABLES, *VIEWS]:
        columns = {column[0] for column in ask(path, f"DESCRIBE FROM {view}")}
        assert {
            name for name in {view, *columns} - documented if not re.match(r"l(lc|\d)_", name)
        } == set()
