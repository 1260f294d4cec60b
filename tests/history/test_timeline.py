"""Intervals hold what a thread did in them, and stay few however long it runs."""

import itertools

import numpy as np
import pytest
from history.test_samples import BASE, ENGINES, L1, loop, program_for
from simulate.harness import MEMORY_LATENCY, as_dicts, feed

from whymiss.events.records import Kind
from whymiss.simulate.placement import OTHER_PHASES
from whymiss.simulate.timeline import Limits, Timeline


def intervals(program):
    return as_dicts(program.simulator.results().timeline.intervals)


def total(rows, column):
    return sum(row[column] for row in rows)


@ENGINES
def test_each_interval_has_its_own_traffic(express):
    """Stores to 8 MiB, of which the last cache keeps 256 KiB, and then loads that all hit."""
    program, lines, hits = program_for(express), 1 << 17, 4_000_000
    program.run(loop(program, lines, (Kind.STORE, BASE, 64)))
    streamed = program.thread.clock
    program.run(loop(program, hits, (Kind.LOAD, BASE + 64 * (lines - 1), 0)))

    rows = intervals(program)
    assert Limits().slots // 2 <= len(rows) <= Limits().slots
    assert [row["start"] for row in rows] == [0, *(row["end"] for row in rows[:-1])]
    assert rows[-1]["end"] == total(rows, "cycles") == streamed + hits * L1
    assert (total(rows, "stores"), total(rows, "loads")) == (lines, hits)
    assert total(rows, "written_bytes") == pytest.approx(64 * lines - (256 << 10), abs=32 << 10)
    for row in rows:
        assert row["read_bytes"] == 64 * row["stores"] == 64 * row["llc_misses"]
        assert row["l1_misses"] == row["stores"]
        assert row["remote_bytes"] == 0
        if row["start"] >= streamed:
            assert (row["cycles"], row["written_bytes"]) == (L1 * row["loads"], 0)
        elif row["end"] <= streamed and not express:
            assert row["cycles"] == MEMORY_LATENCY * row["stores"]


def test_activities_say_which_site_made_an_intervals_accesses():
    program = program_for(True)
    for kind in Kind.LOAD, Kind.STORE, Kind.LOAD:
        program.run(loop(program, 1_000_000, (kind, BASE, 0)))
    counted, activities = program.simulator.results().timeline
    for kind, column in (Kind.LOAD, "loads"), (Kind.STORE, "stores"):
        counts = activities["count"] * (activities["site"] == program.site(kind, "0"))
        assert np.bincount(activities["interval"], counts).tolist() == counted[column].tolist()


@ENGINES
@pytest.mark.parametrize("oldest", [Kind.LOAD, Kind.MODIFY, Kind.PREFETCH])
def test_a_site_that_was_long_idle_is_found_in_its_own_interval(express, oldest):
    program, rounds = program_for(express), {1: 3, 2: 0, 3: 5}
    for phase, count in rounds.items():
        program.space.begin_phase(phase)
        records = [program.record(oldest, BASE, "oldest")] * count
        program.run(records + [program.record(Kind.MODIFY, BASE, "newer")] * 10)
    counted, activities = program.simulator.results().timeline
    assert counted["phase"].tolist() == [*rounds]
    counts = activities["count"] * (activities["site"] == program.site(oldest, "oldest"))
    assert np.bincount(activities["interval"], counts).tolist() == [*rounds.values()]


def test_waits_lie_between_intervals_and_phases_begin_new_ones():
    program, trips = program_for(True), 1_000_000
    work = loop(program, trips, (Kind.LOAD, BASE, 0))
    program.run(work)
    stopped = program.thread.clock
    program.thread.wait_until(2 * stopped)
    for phase in 1, 2:
        program.space.begin_phase(phase)
        program.run(work)

    rows = intervals(program)
    assert not [row for row in rows if row["start"] < 2 * stopped and row["end"] > stopped]
    by_phase = itertools.groupby(rows, lambda row: row["phase"])
    loads = {phase: total(own, "loads") for phase, own in by_phase}
    assert loads == {0: trips, 1: trips, 2: trips}


@pytest.mark.parametrize("limits", [Limits(), Limits(intervals=1)])
def test_short_phases_keep_their_own_accesses(limits):
    program, rounds, trips = program_for(True), 300, {1: 20_000, 2: 7, 3: 100}
    program.simulator.timeline = Timeline(program.simulator.machine, limits)
    thread = program.simulator.add_thread(program.space, 0, 1, 0)
    for phase in [*trips] * rounds:
        program.space.begin_phase(phase)
        feed(thread, loop(program, trips[phase], (Kind.LOAD, BASE, 0)))
    rows = intervals(program)
    assert len(rows) <= len(trips) * Limits().slots
    for phase, each in trips.items():
        assert total([row for row in rows if row["phase"] == phase], "loads") == rounds * each


def test_an_interval_that_is_too_dear_to_cut_claims_no_phase():
    program, sites = program_for(True), 60_000
    program.run([program.record(Kind.LOAD, BASE, f"s{n}") for n in range(sites)])
    for phase in [1, 2] * 150:
        program.space.begin_phase(phase)
        program.run(loop(program, 10, (Kind.LOAD if phase == 1 else Kind.STORE, BASE, 0)))
    rows = intervals(program)
    assert not any(row["stores"] for row in rows if row["phase"] == 1)
    assert not any(row["loads"] for row in rows if row["phase"] == 2)
    assert 0 < total([row for row in rows if row["phase"] == OTHER_PHASES], "stores") < 1500


def test_a_short_run_has_a_course_after_a_start_up_of_many_sites():
    """As in an MPI job. Its work is 100 accesses a site, of which an interval needs 4."""
    program, sites = program_for(True), 10_000
    program.run([program.record(Kind.LOAD, BASE, f"s{n}") for n in range(sites)])
    program.run(loop(program, 100 * sites, (Kind.STORE, BASE, 0)))
    assert 100 / 8 <= len([row for row in intervals(program) if row["stores"]]) <= 100 / 4 + 1


def test_remote_traffic_is_that_of_the_thread_that_causes_it():
    program, lines = program_for(True, cores=2, nodes=2), 1 << 16
    program.run(loop(program, lines, (Kind.LOAD, BASE, 64)))
    reader = program.simulator.add_thread(program.space, 0, 1, 1)
    feed(reader, loop(program, lines // 2, (Kind.LOAD, BASE, 64)))
    rows = intervals(program)
    first, second = ([row for row in rows if row["thread"] == number] for number in (0, 1))
    assert (total(first, "read_bytes"), total(first, "remote_bytes")) == (64 * lines, 0)
    assert total(second, "read_bytes") == total(second, "remote_bytes") == 32 * lines


@pytest.mark.parametrize("limits", [Limits(intervals=200), Limits(activities=600)])
def test_the_limits_hold_over_all_threads(limits):
    program, trips = program_for(True, cores=16), 200_000
    simulator = program.simulator
    simulator.timeline = Timeline(simulator.machine, limits)
    for number in range(1, 17):
        thread = simulator.add_thread(program.space, 0, number, number)
        feed(thread, loop(program, trips, *[(Kind.LOAD, BASE + 64 * n, 0) for n in range(3)]))
        thread.finish()
    counted, activities = simulator.results().timeline
    assert 64 < len(counted["start"]) <= 250
    assert len(activities["site"]) == 3 * len(counted["start"])
    assert np.bincount(counted["thread"], counted["loads"]).tolist() == [0] + [3 * trips] * 16
    assert activities["count"].sum() == 16 * 3 * trips


def test_a_thread_that_does_nothing_has_no_interval():
    assert intervals(program_for(True)) == []
