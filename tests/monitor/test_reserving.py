"""A watched job's profile is there from its start, and that costs no earlier result."""

import os
from dataclasses import replace

from driver import whymiss

from whymiss.mpi import Job, Rank
from whymiss.profile.layout import LIVE, write_manifest
from whymiss.profile.ranks import RankDestination, release


def destination(number, key="job", path=None, force=False):
    return RankDestination.checked(
        "solver", path, force, rank=Rank(job=Job(key, 2), number=number, on_host=1, host="")
    )


def test_the_ranks_of_a_job_reserve_one_profile_and_save_in_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ranks = [destination(1), destination(0, "other"), destination(0)]
    ours, theirs, again = (each.reserve() for each in ranks)
    assert ours == again != theirs
    assert ranks[0].save(lambda new: (new / "run-1").mkdir()) == ours
    release(ours)
    release(theirs)
    assert os.listdir() == [ours.name]
    assert sorted(os.listdir(ours)) == ["profile.json", "run-1"]


def test_a_killed_job_s_profile_says_so_and_can_be_replaced(tmp_path):
    profile = destination(0, path=tmp_path / "p").reserve()
    (profile / LIVE / "orders").mkdir(parents=True)
    result = whymiss("report", profile)
    assert result.returncode and "still running or was killed" in result.stderr
    destination(0, "next", profile, force=True).save(lambda new: (new / "run-0").mkdir())
    assert os.listdir(profile) == ["run-0"]


def test_nothing_is_replaced_before_there_is_a_result(tmp_path):
    (earlier := tmp_path / "p").mkdir()
    (earlier / "run-0").mkdir()
    write_manifest(earlier, ["runs"])
    forced = destination(0, path=earlier, force=True)
    assert forced.reserve() is None
    assert replace(destination(0, key=""), path=tmp_path / "q").reserve() is None
    assert [os.listdir(tmp_path), len(os.listdir(earlier))] == [["p"], 2]
