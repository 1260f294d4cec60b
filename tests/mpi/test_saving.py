"""Ranks that meet only in the file system."""

import errno
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from outcomes import rank

from whymiss.errors import WhymissError
from whymiss.profile import ranks
from whymiss.profile.layout import write_manifest
from whymiss.profile.ranks import RankDestination


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def begin(key, number, size=3, path="p", force=False):
    return RankDestination.checked("app", path and Path(path), force, rank=rank(number, size, key))


def finish(destination):
    def write(directory):
        write_manifest(directory, [], destination.rank.job)
        (run := directory / f"run-{destination.rank.number}").mkdir()
        (run / "runs.parquet").write_text(destination.rank.job.key)

    return destination.save(write)


def save(*arguments, **options):
    return finish(begin(*arguments, **options))


def jobs(path):
    """Which job each run is from."""
    return {int(run.name[4:]): (run / "runs.parquet").read_text() for run in Path(path).glob("r*")}


@pytest.mark.parametrize(("path", "force"), [("p", False), ("p", True), (None, False)])
def test_ranks_that_race_make_one_profile(path, force):
    def run(key, number):
        destination = begin(key, number, 16, path, force)
        saved = finish(destination)
        return saved, destination.is_first(saved), destination.is_last(saved)

    keys = [f"job{n}" for n in range(10 if force or not path else 1)]
    for key in keys:
        with ThreadPoolExecutor(16) as pool:
            paths, firsts, lasts = zip(*pool.map(run, [key] * 16, range(16)), strict=True)
        assert (len(set(paths)), sum(firsts), sum(lasts)) == (1, 1, 1)
        assert jobs(paths[0]) == dict.fromkeys(range(16), key)
    assert len(os.listdir()) == (1 if path else len(keys))


def test_jobs_that_run_together_get_a_number_each():
    pairs = [(key, number) for number in range(6) for key in "abc"]
    with ThreadPoolExecutor(8) as pool:
        paths = set(pool.map(lambda pair: save(*pair, 6, None), pairs))
    assert sorted("".join(jobs(path).values()) for path in paths) == [key * 6 for key in "abc"]


def test_an_earlier_job_is_kept_even_where_it_lacks_the_rank():
    save("old", 0)
    for number in range(3):
        with pytest.raises(WhymissError, match="--force"):
            begin("new", number)
    save("old", 0, path=None)
    assert save("new", 1, path=None) == Path("app.2.whymiss")


def test_force_leaves_nothing_of_the_earlier_job_but_only_once_a_rank_has_finished():
    save("old", 0), save("old", 2)
    destination = begin("new", 1, force=True)
    assert jobs("p") == {0: "old", 2: "old"}
    finish(destination)
    assert jobs("p") == {1: "new"}


def test_a_job_that_loses_its_place_stays_together():
    destinations = [begin("slow", number) for number in range(3)]
    save("fast", 1)
    [path] = set(map(finish, destinations))
    assert jobs(path) == dict.fromkeys(range(3), "slow") and jobs("p") == {1: "fast"}


def test_a_second_command_in_one_job_gets_its_own_profile():
    order = [0, 0, 1, 1]
    assert [save("a", number, 2, None).name[4] for number in order] == ["1", "2", "1", "2"]


def test_a_job_without_a_key_joins_only_a_fresh_profile():
    assert save("", 0, path=None) == save("", 1, path=None)
    os.utime("app.1.whymiss", (0, time.time() - 3600))
    assert save("", 2, path=None) == Path("app.2.whymiss")


def test_a_rank_that_died_in_its_turn_costs_no_other_its_result(monkeypatch):
    monkeypatch.setattr(ranks, "_LONGEST_TURN", 0.05)
    save("old", 0)
    os.mkdir(".whymiss-new.lock")
    assert jobs(save("new", 1, force=True)) == {1: "new"}
    assert jobs("p") == {0: "old"}


def test_a_rename_that_nfs_repeats_is_not_taken_for_a_failure(monkeypatch):
    def twice(self, target):
        os.rename(self, target)
        raise OSError(errno.ENOENT, "No such file or directory")

    monkeypatch.setattr(Path, "rename", twice)
    assert {save("a", number) for number in range(3)} == {Path("p")}
    assert len(jobs("p")) == 3
