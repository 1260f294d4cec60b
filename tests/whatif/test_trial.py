"""Whole trials on a recorded program with threads and a child."""

import re
from pathlib import Path

import pytest
from driver import in_process
from simulate.harness import cache, machine

from whymiss.advise.changes import parse_change
from whymiss.errors import WhymissError
from whymiss.machine import Tlb
from whymiss.pipeline.model import Model
from whymiss.pipeline.replay import replay_trace
from whymiss.trace.recording import Recording
from whymiss.whatif.trial import try_changes
from whymiss.whatif.variables import Directory

SOURCE = Path(__file__).parent / "programs" / "shared.c"
CACHES = cache(16, 4), cache(32, 4)  # far smaller than a thread's share of the data
TWO_NODES = Model(machine(*CACHES, tlbs=[Tlb(8, 8, 30)], cores=4, nodes=2))
FOUR_NODES = Model(machine(*CACHES, cores=4, nodes=4))
ONE_NODE = Model(machine(*CACHES, cores=4))


@pytest.fixture
def trace(recorded):
    return recorded(SOURCE, threads=4)


@pytest.fixture
def tried(trace, saved):
    def try_them(*changes, models=(TWO_NODES,)):
        return saved(try_changes(trace, models, list(map(parse_change, changes))))

    return try_them


def remote_share(ask, name, table="costs", run=0):
    return ask(
        f"SELECT sum(remote_dram) / sum(local_dram + remote_dram) FROM {table} "
        f"WHERE object = '{name}' AND contains(function, 'look_up') AND run = {run}"
    )[0]


@pytest.mark.parametrize(
    ("name", "changes", "share"),
    [
        ("table", ["replicate table"], 0),
        ("table", ["interleave table"], 0.5),
        ("table", ["threads 0,1"], 0),
        ("table", ["threads 0,1", "bind table node=1"], 1),
        ("results", ["block results"], 0),
        ("results", ["block results", "threads spread"], 0.5),
        ("results", ["best-node results"], 0),
        ("results", ["first-touch results", "threads spread"], 0),
        ("results", ["first-touch results", "pad-elements results to=24", "pad table"], 0),
    ],
)
def test_remote_reads_follow_the_placement(name, changes, share, tried):
    _, ask = tried(*changes)
    assert remote_share(ask, name, "baseline_costs") == pytest.approx(0.5, abs=0.02)
    assert remote_share(ask, name) == pytest.approx(share, abs=0.02)


@pytest.mark.parametrize("change", ["best-node results", "pad-rows results row=4k"])
def test_the_baseline_is_a_plain_replay(change, trace, tried):
    rows = replay_trace(trace, [TWO_NODES])[0].results.rows
    columns = "loads", "stores", "l1_misses", "remote_dram"
    sums = ", ".join(f"sum({column})" for column in columns)
    totals = tried(change)[1](f"SELECT {sums} FROM baseline_costs")
    assert totals == tuple(rows[column].sum() for column in columns)


def test_each_machine_learns_for_itself(tried):
    _, ask = tried("first-touch results", models=[FOUR_NODES, ONE_NODE, TWO_NODES])
    assert remote_share(ask, "results", "baseline_costs") == pytest.approx(0.75, abs=0.02)
    assert max(remote_share(ask, "results", run=run) for run in (0, 2)) < 0.02
    assert ask("SELECT gain_low, gain_high FROM what_ifs WHERE run = 1") == pytest.approx((1, 1))


@pytest.mark.parametrize("verb", ["block", "cyclic"])
def test_block_is_shown_against_cyclic(verb, tried):
    shown = in_process("report", tried(f"{verb} results")[0], "--by", "what-if").stdout
    rows = re.findall(r"^results +(as recorded|block|cyclic) +([\d.]+)%", shown, re.MULTILINE)
    # Of 7 passes, the first is thread 0's alone, and the rest are divided in blocks.
    expected = {"as recorded": 100 * 3 / 7, "block": 100 * 0.5 / 7, "cyclic": 50}
    assert {name: float(share) for name, share in rows} == pytest.approx(expected, abs=2)
    assert re.search(r"^Gain: [\d.]+-[\d.]+x", shown, re.MULTILINE)


def test_a_change_that_did_nothing_or_needed_a_setting_is_noted(tried):
    _, ask = tried("transpose results row=1MiB", "huge-pages table")
    (notes,) = ask("SELECT string_agg(note) FROM notes")
    assert "No block of results holds two rows" in notes
    assert "set to madvise" in notes


@pytest.mark.parametrize(
    ("changes", "model", "words"),
    [
        (["pad reslts"], TWO_NODES, "did you mean 'results'"),
        (["interleave table"], ONE_NODE, "has one node"),
        (["bind table node=2"], TWO_NODES, "from 0 to 1"),
        (["threads 0-9"], TWO_NODES, "no CPU 9"),
        (["threads spread", "threads compact"], TWO_NODES, "only one way"),
        (["transpose table row=1k in=lookup"], TWO_NODES, "did you mean 'look_up'"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_simulated(changes, model, words, trace):
    def progress(accesses):
        pytest.fail("it began to simulate")

    with pytest.raises(WhymissError, match=words):
        try_changes(trace, [model], list(map(parse_change, changes)), progress)


def test_a_static_pointer_s_name_means_its_block(trace):
    recording = Recording(trace)
    directory = Directory(recording.sites, recording.names, recording.names.origins)
    for name, storage in [("results", "heap"), ("results (static)", "static")]:
        (origin,) = directory.origins(parse_change(f"pad {name}"))
        assert origin.storage == storage


def test_what_threads_write_is_not_replicated(tried):
    with pytest.raises(WhymissError, match=r"shared\.c:13\) goes on writing results"):
        tried("replicate results")
