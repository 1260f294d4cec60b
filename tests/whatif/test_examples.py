"""Each example's what-if comes out as its really fixed build does."""

import pytest
from driver import TWO_SOCKET
from toolchain import EXAMPLES

from whymiss.advise.changes import parse_change
from whymiss.machine import load_machine
from whymiss.pipeline.model import Model
from whymiss.pipeline.replay import replay_trace
from whymiss.pipeline.tabulate import tabulate
from whymiss.whatif.trial import try_changes

# The changes, the count that they aim at, a piece of the hot function's name, and what shortens the
# program while its data still outgrows the caches and TLBs.
CASES = {
    "channels.c": (["pad-rows channel"], "l1_misses", "mix_down", ("= 1500", "= 20")),
    "columns.c": (
        ["transpose grid row=12000"],
        "l1_misses",
        "add_columns",
        ("N = 3000, ROUNDS = 6", "N = 1500, ROUNDS = 1"),
    ),
    "lookup.c": (
        ["huge-pages table"],
        "tlb_misses",
        "main",
        ("1 << 26, LOOKUPS = 4000000", "1 << 22, LOOKUPS = 200000"),
    ),
    "particles.cpp": (
        ["split world.particles hot=position,velocity"],
        "l1_misses",
        "advance",
        ("2'000'000, steps = 25", "100'000, steps = 5"),
    ),
    "counters.c": (
        ["pad-elements tallies to=128"],
        "false_sharing_misses",
        "count",
        ("10000000", "100000"),
    ),
    "first_touch.c": (
        ["first-touch a", "first-touch b", "first-touch c"],
        "remote_dram",
        "_omp_fn",
        ("8 << 20, ROUNDS = 10", "2 << 20, ROUNDS = 2"),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_count_aimed_at_is_within_a_tenth_of_the_fixed_build_s(name, recorded, saved, tmp_path):
    changes, column, function, (long, short) = CASES[name]
    text = (EXAMPLES / name).read_text()
    assert long in text
    source = tmp_path / name
    source.write_text(text.replace(long, short))
    models = [Model(load_machine(str(TWO_SOCKET)))]

    _, tried = saved(try_changes(recorded(source), models, list(map(parse_change, changes))))
    _, real = saved(list(map(tabulate, replay_trace(recorded(source, "-DFIXED"), models))))
    sql = f"SELECT sum({column}) FROM {{}} WHERE contains(outer_function, '{function}')"
    (unfixed,), (changed,) = tried(sql.format("baseline_costs")), tried(sql.format("costs"))
    (fixed,) = real(sql.format("costs"))
    assert fixed < unfixed / 2
    assert abs(changed - fixed) < unfixed / 10
