from functools import partial

import numpy as np
import pytest
from driver import whymiss as command
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

import whymiss
from whymiss.errors import WhymissError
from whymiss.machine import load_machine
from whymiss.machine.colours import bank_colours, cache_colours
from whymiss.machine.dram import AddressMap, apply_masks
from whymiss.pipeline.together.baton import Baton
from whymiss.whatif.partitions import apportion


def stages(profile):
    rows = profile.query("FROM co_runs")
    return {(row["program"], row["arrangement"]): row for row in rows}


@pytest.fixture(scope="module")
def divided_banks(traces, machine_file, tmp_path_factory):
    path = tmp_path_factory.mktemp("banks") / "p"
    words = "--together", "--machine", machine_file(), "--what-if", " Partition  BANKS", "-o", path
    result = command("replay", traces["stream"], traces["stream"], *words)
    assert result.returncode == 0, result.stderr
    return whymiss.open(path), result.stderr


def test_partitioning_removes_all_bank_conflicts_between_two_programs(divided_banks):
    profile, _ = divided_banks
    rows = stages(profile)
    for program in "stream", "stream (2)":
        assert rows[program, "alone"]["process_conflicts"] == 0
        assert rows[program, "shared"]["process_conflicts"] > 1000
        assert rows[program, "partitioned"]["process_conflicts"] == 0
    assert profile.query("SELECT sum(process_conflicts) AS n FROM dram") == [{"n": 0}]
    parts = profile.query("SELECT first_colour, colours, banks FROM partitions ORDER BY 1")
    assert [tuple(row.values()) for row in parts] == [(0, 4, 8), (4, 4, 8)]


def test_the_totals_follow_from_the_times(divided_banks):
    profile, summary = divided_banks
    rows, names = stages(profile), ["stream", "stream (2)"]
    for total in profile.query("FROM co_run_totals WHERE arrangement != 'alone'"):
        own = [rows[name, total["arrangement"]] for name in names]
        speeds = [rows[row["program"], "alone"]["seconds"] / row["seconds"] for row in own]
        assert 1 < sum(speeds) < 2
        assert total["throughput"] == pytest.approx(sum(speeds))
        assert total["worst_slowdown"] == pytest.approx(1 / min(speeds))
        assert total["energy"] == pytest.approx(sum(row["energy"] for row in own))
        assert f"{sum(speeds):.3f} of 2" in summary
    assert "stream (2) has 8 banks" in summary


def test_time_depends_on_the_number_of_banks(divided_banks):
    profile, summary = divided_banks
    curve = profile.query("FROM colour_curves WHERE program = 'stream' ORDER BY banks")
    assert [point["banks"] for point in curve] == [2, 4, 8, 16]
    assert curve[0]["seconds"] > curve[-1]["seconds"]
    assert curve[0]["row_conflicts"] > curve[-1]["row_conflicts"]
    assert curve[-1]["slowdown"] == pytest.approx(1, abs=0.02)
    assert "time alone with" in summary


def test_each_program_keeps_its_names_and_counts(divided_banks):
    profile, _ = divided_banks
    sql = "SELECT run, process, sum(stores) FROM costs WHERE object = 'lines' GROUP BY ALL"
    found = sorted(tuple(row.values()) for row in profile.query(sql))
    assert found == [(0, 0, 2 * 65536), (1, 1, 2 * 65536)]
    for table in "pages", "dram":
        assert profile.query(f"FROM {table} WHERE process != run") == []
    [cpus] = profile.query("SELECT list(cpu ORDER BY run) AS cpus FROM threads")
    assert cpus == {"cpus": [0, 1]}
    counted = (
        profile.query(f"SELECT sum(loads) FROM {table}")
        for table in ("costs", "levels WHERE level = 1")
    )
    assert next(counted) == next(counted)


def test_a_part_of_the_cache_shields_a_program_from_a_stream(traces, machine_file, tmp_path):
    replay = partial(
        whymiss.replay, [traces["fits"], traces["stream"]], machine=machine_file(), together=True
    )
    change = "partition cache shares=15,1 sweep=no"
    rows = stages(replay(what_if=change, output=tmp_path / "a"))
    alone, shared, partitioned = (rows["fits", each] for each in ("alone", "shared", "partitioned"))
    for each in alone, partitioned:  # each line misses once, and a few of the libraries'
        assert each["llc_misses"] == pytest.approx(512 * 1024 / 64, rel=0.1)
    assert shared["llc_misses"] > 1.5 * alone["llc_misses"]
    assert shared["slowdown"] > partitioned["slowdown"] + 0.05

    plain = stages(replay(output=tmp_path / "b"))
    assert plain == {key: row for key, row in rows.items() if key[1] != "partitioned"}


def test_banks_can_be_divided_between_threads(traces, machine_file, tmp_path):
    replay = partial(whymiss.replay, traces["pair"], machine=machine_file(), output=tmp_path / "p")
    with pytest.raises(WhymissError, match=r"pair gets huge pages .* add pages=small"):
        replay(what_if="partition banks")
    profile = replay(what_if="partition banks pages=small sweep=no")
    shared, partitioned = (stages(profile)["pair", each] for each in ("shared", "partitioned"))
    # What is left is on the pages that both use, such as the libraries' and the page tables.
    assert shared["thread_conflicts"] > max(1000, 10 * partitioned["thread_conflicts"])
    assert profile.query("SELECT thread, banks FROM partitions") == [
        {"thread": thread, "banks": 8} for thread in (0, 1)
    ]


@pytest.mark.parametrize(
    ("machine", "count", "options", "message"),
    [
        ({"banks": ["6^13", "7^14"]}, 2, {"what_if": "partition banks"}, "no bank function"),
        ({"size": "64 KiB"}, 2, {"what_if": "partition cache"}, "no bit of the last cache's"),
        ({"size": "128 KiB"}, 3, {"what_if": "partition cache"}, "2 colours for 3 programs"),
        ({}, 2, {"what_if": "partition banks shares=1"}, "give a share for each"),
        ({}, 2, {"what_if": "partition banks shares=1,0"}, "positive whole numbers"),
        ({}, 2, {"what_if": "partition rows"}, "follow partition with banks or cache"),
        ({}, 2, {"what_if": "pad lines"}, "a replay of its own"),
        ({}, 2, {"what_if": "partition banks", "together": False}, "add --together"),
        ({}, 2, {"reuse": True}, "leave out --reuse"),
        ({}, 1, {"what_if": "partition banks", "together": False}, "no two threads"),
        ({}, 1, {}, "two traces or more"),
    ],
)
def test_a_refusal_says_why(traces, machine_file, tmp_path, machine, count, options, message):
    options = {"machine": machine_file(**machine), "together": True, **options}
    with pytest.raises(WhymissError, match=message):
        whymiss.replay([traces["fits"]] * count, output=tmp_path / "p", **options)


@given(st.lists(st.integers(1, 255).map(lambda bits: bits << 10), max_size=5))
def test_the_colours_are_all_that_pages_can_keep_apart(masks):
    """By brute force: two pages can share a bank if and only if they have the same colour."""
    machine = load_machine("skylake-sp")
    dram = replace(machine.dram_or_default, channels=1, map=AddressMap(18, bank=tuple(masks)))
    addresses = np.arange(256, dtype=np.uint64) << np.uint64(10)
    banks = [set(page) for page in dram.locate(addresses).bank.reshape(64, 4).tolist()]
    colouring = bank_colours(replace(machine, dram=dram))
    colours = apply_masks(colouring, addresses[::4])
    assert len(set(colours)) == 1 << len(colouring)
    for one, own in zip(colours, banks, strict=True):
        assert (colours == one).tolist() == [bool(own & other) for other in banks]


def test_sets_that_are_no_power_of_two_have_colours_too(machine_file):
    assert cache_colours(load_machine(str(machine_file(size="768 KiB")))) == (1 << 12, 1 << 13)


def test_shares():
    assert apportion(16, [3, 1]) == [12, 4]
    assert apportion(8, [1, 1, 1]) == [3, 3, 2]
    assert apportion(4, [1000, 1, 1]) == [2, 1, 1]


@given(st.lists(st.lists(st.integers(0, 20)).map(sorted), min_size=1, max_size=4))
def test_the_earliest_runs_next(clocks):
    seen = []

    def run(own, reach):
        for clock in own:
            reach(clock)
            seen.append(clock)

    Baton([partial(run, own) for own in clocks]).run()
    assert seen == sorted(clock for own in clocks for clock in own)


def test_a_failure_ends_the_other_runners():
    def endless(reach):
        while True:
            reach(0)

    with pytest.raises(ZeroDivisionError):
        Baton([endless, lambda reach: reach(1 // 0)]).run()


def test_time_alone_is_taken_on_the_same_cpus(traces, machine_file, tmp_path):
    """On one core, the second program's threads share a first cache."""
    options = {"machine": machine_file(), "bind": "0,1,1"}
    together = whymiss.replay(
        [traces["fits"], traces["pair"]], together=True, output=tmp_path / "a", **options
    )
    options["bind"] = "1"
    apart = whymiss.replay(traces["pair"], dram=True, output=tmp_path / "b", **options)
    [ended] = apart.query("SELECT max(ended) AS seconds FROM threads")
    assert stages(together)["pair", "alone"]["seconds"] == ended["seconds"]
