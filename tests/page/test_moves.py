"""The view of a policy's moves, held equal to SQL."""

from pathlib import Path

from driver import query, record, replay

BENCH = Path(__file__).parents[2] / "bench"


def test_every_move_is_listed_and_drawn(tab, page_of, build, tmp_path):
    program = build(BENCH / "programs" / "placements.c", "-O2", "-g", "-pthread")
    assert record(tmp_path / "trace", [program, "slow-core", 6, 30], "--threads", 8).returncode == 0
    options = "--machine", BENCH / "small-caches.toml", "--balance", "default", "--slow-cpu", 1
    profile = replay(tmp_path / "trace", tmp_path / "profile", *options)
    moves = query(profile, "SELECT * FROM moves ORDER BY time, process, thread, low")
    assert {move["kind"] for move in moves} == {"thread", "pages"}

    tab.open(page_of(profile)).view("Moves")
    assert "The default policy looked every" in tab.text()
    rows = tab.rows("moves")
    assert [row["why"] for row in rows] == [move["reason"] for move in moves][: len(rows)]
    assert rows[0]["moved"] == "thread 1" and rows[0]["where"].startswith("from CPU 1 to")
    pages, _ = tab.traces("history")
    assert pages["y"][-1] == sum(move["bytes"] or 0 for move in moves)
    assert "balance default" in tab.view("What if").text()
