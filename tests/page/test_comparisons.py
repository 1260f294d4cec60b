"""The views of machines, what-ifs, miss curves and reuse, on a real trace and held equal to SQL."""

import outcomes
import pytest
from driver import query, record, replay, totals, whymiss
from page.small_machines import PLACES, machine_file

from whymiss.symbols.descriptions import Basis, Description
from whymiss.text import count

N = 1 << 17  # the elements of the program's arrays


@pytest.fixture(scope="module")
def directory(build, tmp_path_factory):
    directory = tmp_path_factory.mktemp("comparisons")
    result = record(directory / "trace", [build(PLACES, "-O2", "-g", "-fopenmp")], "--threads", 4)
    assert result.returncode == 0, result.stderr
    return directory


@pytest.fixture(scope="module")
def recorded(directory):
    machines = [word for n in (2, 4) for word in ("--machine", machine_file(directory, n, 4 // n))]
    return replay(directory / "trace", directory / "recorded", *machines, "--reuse")


@pytest.fixture(scope="module")
def changed(directory):
    changes = "--what-if", "pad-elements tallies", "--what-if", "interleave misplaced"
    machine = machine_file(directory, 2, 2)
    return replay(directory / "trace", directory / "changed", "--machine", machine, *changes)


def test_machines_and_profiles_stand_side_by_side(tab, page_of, recorded, changed):
    sql = "SELECT sum(remote_dram)::BIGINT AS n FROM costs WHERE object = 'misplaced' "
    sql += "GROUP BY run ORDER BY run"
    remote = [row["n"] for profile in (recorded, changed) for row in query(profile, sql)]
    tab.open(page_of(recorded, "--compare", changed)).click("Side by side →")
    tab.choose("show", "remote reads")
    sides = {trace["name"]: trace["x"][0] for trace in tab.traces("parts")}
    names = "recorded on 2 nodes", "recorded on 4 nodes", "changed on 2 nodes"
    assert sides == dict(zip(names, remote, strict=True))
    row = next(
        row for row in tab.click("misplaced").rows("totals") if row["measure"] == "remote reads"
    )
    assert row[names[1]] == f"{count(remote[1])} {remote[1] / remote[0]:.2f}\u00d7"
    assert tab.choose("by", "line").rows("parts")[0]["line"] == "places.c:22"


def test_a_block_whose_line_moved_keeps_its_row(tab, page_of, tmp_path):
    def build(line, cycles):
        block = Description(f"heap at app.c:{line}", Basis.CALL_SITE)
        made = outcomes.outcome([outcomes.row(1, 1, cycles)], objects=[block])
        return outcomes.save(tmp_path / f"at{line}", made)

    tab.open(page_of(build(5, 1000), "--compare", build(9, 3000)), view="compare")
    [row] = tab.rows("parts")
    assert row["variable"] == "heap at app.c:5" and row["at9"].endswith("3.00\u00d7")


def test_a_what_if_shows_before_and_after(tab, page_of, changed):
    trial = query(changed, "FROM what_ifs")[0]
    assert f"Gain: {trial['gain_low']:.2f}" in tab.open(page_of(changed)).text()
    tab.click("What if →")
    assert f"Gain: {trial['gain_low']:.2f}" in tab.text() and "pad-elements tallies" in tab.text()
    sql = "SELECT sum(l1_misses)::BIGINT AS n FROM baseline_costs WHERE object = 'tallies'"
    [before], (after,) = query(changed, sql), totals(changed, "l1_misses")["tallies"]
    first = tab.choose("show", "L1 misses").rows("parts")[0]
    assert (first["variable"], first["as recorded"]) == ("tallies", count(before["n"]))
    assert first["changed"].startswith(f"{count(after)} ")
    [traffic] = query(changed, "SELECT sum(reads + writes)::BIGINT AS n FROM node_matrix")
    assert tab.rows("placements")[1]["lines read and written"] == count(traffic["n"])


def test_reuse_distances_give_the_misses_of_any_cache(tab, page_of, recorded):
    tab.open(page_of(recorded), view="reuse").click("placed")
    _, curve = tab.traces("reuse")
    rows = query(recorded, "SELECT distance, accesses FROM reuse WHERE object = 'placed'")
    accesses = sum(row["accesses"] for row in rows)
    misses = [
        sum(row["accesses"] for row in rows if not 0 < (row["distance"] or 0) <= size)
        for size in curve["x"]
    ]
    assert curve["y"] == pytest.approx([each / accesses for each in misses])
    placed = next(row for row in tab.rows("sets") if row["variable"] == "placed")
    assert placed["touched"] == "1 MiB"


def test_miss_curves_follow_the_sweep(tab, page_of, directory):
    profile, machine = directory / "swept", machine_file(directory, 4, 1)
    varied = "--vary", "l2.size=64K,2M", "--vary", "l1.ways=1,8"
    result = whymiss("sweep", directory / "trace", "-o", profile, "--machine", machine, *varied)
    assert result.returncode == 0, result.stderr
    assert "A sweep makes no findings" in tab.open(page_of(profile)).text()
    tab.click("Miss curves →").choose("vary", "l2.size").choose("show", "misses")
    sql = "SELECT sum(misses)::BIGINT AS n FROM curves WHERE parameter = 'l2.size' "
    sql += "GROUP BY value ORDER BY value"
    whole, placed = tab.click("placed").traces("curves")
    assert whole["y"] == [row["n"] for row in query(profile, sql)]
    assert placed["y"] == pytest.approx([4 * N / 8, N / 8], rel=0.01)  # four passes, then the first
    assert (
        next(row for row in tab.rows("curves") if row["variable"] == "placed")["fits from"]
        == "2 MiB"
    )
