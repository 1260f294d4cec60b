"""`run --live` under MPI."""

import json
import os
import re

import pytest
from driver import WHYMISS, query, started
from monitor.runs import LINES, Run, live_run, sweeps
from mpi.test_jobs import OPEN_MPI, mpi  # noqa: F401


def test_one_server_shows_and_pauses_all_ranks_and_outlasts_its_own(steps, tmp_path):
    profile = tmp_path / "p"
    with live_run(steps, profile, rank=1) as second, live_run(steps, profile, rank=0) as first:
        first.do("f")
        second.do("ffag")
        first.until_swept(fixed=3, grown=1)
        assert sweeps(first.monitor.counters(rank=1))["fixed"] == 2
        assert os.listdir(tmp_path) == ["p"]
        assert {"link", "rank-0.json", "rank-1.json"} <= set(os.listdir(profile / ".live"))

        assert [rank.state for rank in first.monitor.pause().ranks] == ["paused"] * 2
        first.do("f")
        second.do("f")
        first.until(lambda reading: all(rank.left_out >= LINES for rank in reading.ranks))
        assert first.monitor.resume().state == "running"

        assert first.finish() == 0
        second.do("f")
        reading = first.until_swept(fixed=4)
        assert [rank.state for rank in reading.ranks] == ["ended", "running"]
        [scope] = json.loads(first.request("GET", f"{first.url.path}page.json")[2])["scopes"]
        assert scope["choices"]["rank"] == [0, 1]
        assert scope["totals"]["l1_misses"] == pytest.approx(reading.totals.l1_misses, abs=100)

        next(updates := first.monitor.updates())
        assert second.finish() == 0
        assert [*updates][-1].state == "ended"
    assert os.listdir(tmp_path) == ["p"]
    assert not (profile / ".live").exists()
    sql = "SELECT sum(stores) AS n FROM costs WHERE object = 'fixed' GROUP BY run ORDER BY run"
    assert query(profile, sql) == [{"n": LINES}, {"n": 3 * LINES}]
    assert len(query(profile, "FROM notes WHERE note LIKE 'Measuring was paused%'")) == 2


def test_a_launcher_ends_with_its_ranks(mpi, tmp_path):  # noqa: F811
    os.mkfifo(gate := tmp_path / "gate")
    command = [f"mpirun.{mpi}", "-n", 2, *WHYMISS, "run", "--live", "--", "head", "-c1", gate]
    with (
        gate.open("r+b", buffering=0) as opener,
        started(command, text=True, cwd=tmp_path, env=os.environ | OPEN_MPI) as process,
    ):
        live = Run(process).find_link()
        live.until(lambda reading: all(rank.state == "running" for rank in reading.ranks))
        next(updates := live.monitor.updates())
        opener.write(b"go")
        assert live.finish() == 0
    assert re.search(r"head\.1\.whymiss$", [*updates][-1].profile)
    assert sorted(os.listdir(tmp_path)) == ["gate", "head.1.whymiss"]
