"""`whymiss balance` on a real kernel with two nodes. The program asks it where its pages are."""

import json
import re
import shutil
import signal
from pathlib import Path

import pytest
from guest.boot import CHECKOUT

HALF = (16 << 20) // 4096 // 2  # of the program's pages
PROGRAMS = Path(__file__).parent / "programs"


def scenario(directory, build):
    shutil.copy(build(CHECKOUT / "bench/programs/misplaced.c", "-O2", "-pthread"), directory)
    shutil.copy(PROGRAMS / "balancing.py", directory)
    shutil.copy(build(PROGRAMS / "wanderer.c", "-O2"), directory)
    return """
        ./misplaced 16 1 bad > control
        mount -t cgroup2 cgroup /sys/fs/cgroup
        mount -t tracefs trace /sys/kernel/tracing
        echo 1 > /sys/kernel/tracing/events/migrate/mm_migrate_pages/enable
        python balancing.py > /dev/console
    """


@pytest.fixture(scope="module")
def runs(guest):
    return json.loads((guest / "results.json").read_text())


def test_the_emulated_processor_can_be_trusted(runs):
    assert runs["sorts"]


def test_without_balance_half_the_pages_stay_remote(guest):
    *_, local, state = (guest / "control").read_text().split()
    assert float(local) < 0.6 and state == "intact"


@pytest.mark.parametrize("kind", ["bad", "huge"])
def test_pages_come_to_their_threads(runs, kind):
    local, state = runs[kind]["ending"]
    assert float(local) >= 0.9 and state == "intact"
    assert runs[kind]["migrated"] >= 0.8 * HALF


def test_the_log_gives_reasons_and_the_source(runs):
    log = runs["program killed"]["log"]  # of all the rounds before it too
    assert re.search(r"moved .* to node 1: node 1 makes \d+% of their accesses", log)
    assert "Sample source: translated bursts." in log


def test_bound_pages_stay(runs):
    assert runs["bound"]["ending"] == ["0.500", "intact"]
    assert runs["bound"]["migrated"] == 0


def test_nothing_moves_that_is_well_placed(runs):
    assert runs["good"]["ending"] == ["1.000", "intact"]
    assert runs["good"]["migrated"] == 0


@pytest.mark.parametrize("kind", ["bad", "huge"])
def test_pages_move_only_once(runs, kind):
    assert runs[kind]["migrated"] <= HALF


def test_dry_run_only_tells(runs):
    assert "to node 1" in runs["dry"]["seen"]
    assert runs["dry"]["ending"] == ["0.500", "intact"]
    assert runs["dry"]["migrated"] == 0


def test_program_outlives_a_balancer_that_is_killed_in_mid_move(runs):
    run = runs["balancer killed"]
    assert run["status"] == -signal.SIGKILL and run["seen"]
    assert run["ending"][1] == "intact"


def test_balancer_outlives_a_program_that_is_killed_in_mid_move(runs):
    run = runs["program killed"]
    assert run["status"] == 128 + signal.SIGKILL and run["seen"]
    assert "Sample source" in run["log"] and "Cannot" not in run["log"]


def test_a_thread_goes_to_data_that_its_cpuset_keeps_away_and_gets_its_mask_back(runs):
    run = runs["cpuset"]
    assert re.search(r"moved thread .* from CPU 3 to CPU 1 on node 0", run["seen"])
    assert (run["pinned"], run["restored"]) == ([1], [1, 3])
