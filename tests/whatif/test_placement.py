"""Pages go where a change says, and are as large as it says."""

import numpy as np
import pytest
from simulate.harness import cache
from whatif.trials import HEAP, Trial, static

from whymiss.advise.changes import Verb
from whymiss.errors import WhymissError
from whymiss.machine import Tlb
from whymiss.simulate.mempolicy import Mode
from whymiss.whatif.homes import learn

PAGE, HUGE = 4096, 1 << 21
START = 8 * HUGE
SHAPES = {static("a"): None, static("b"): None, HEAP: None}
TLBS = [Tlb(4, 4, 7)]


def on_nodes(changes, nodes=2, **rest):
    return Trial(changes, SHAPES, cache(1, 2), cores=nodes, nodes=nodes, **rest)


@pytest.mark.parametrize(
    ("changes", "homes"),
    [
        (["interleave a"], [1, 2, 0, 1, 2, 0, 1]),  # its first page is number 4096
        (["bind a node=2"], [2] * 7),
        (["block a"], [0, 0, 0, 1, 1, 1, 2]),
        (["cyclic a"], [0, 1, 2, 0, 1, 2, 0]),
        (["cyclic a size=8KiB"], [0, 0, 1, 1, 2, 2, 0]),
        (["block a", "align a to=4096"], [0, 0, 0, 1, 1, 1, 2]),
        (["bind b node=1"], [0] * 7),
    ],
)
def test_pages_are_dealt_to_nodes(changes, homes):
    trial = on_nodes(changes, nodes=3)
    trial.place("a", START, 7 * PAGE)
    trial.load(*range(START, START + 7 * PAGE, PAGE))
    assert trial.homes() == homes
    assert trial.total("remote_dram") == 7 - homes.count(0)


def test_a_page_that_the_allocator_has_touched_moves_too():
    trial = on_nodes(["bind blocks node=1"])
    trial.store(START + 8)
    trial.allocate(START + 16, 2 * PAGE)
    trial.load(START + 1024, START + PAGE)
    assert trial.homes() == [1, 1]


def test_a_placement_ends_with_its_mapping_and_comes_back_with_the_variable():
    trial = on_nodes(["bind a node=1"])
    for turn, (name, home) in enumerate([("a", 1), ("b", 0), ("a", 1)]):
        trial.place(name, START, PAGE)
        trial.load(START + 64 * turn)
        assert trial.homes() == [home]
        trial.space.remove(START, PAGE)
        trial.simulator.memory.unmap(trial.space, START, PAGE)


def test_a_moved_block_keeps_the_program_s_own_policy():
    trial = on_nodes(["pad-elements a to=16 element=8"])
    trial.place("a", START, 2 * PAGE)
    trial.simulator.memory.bind(trial.space, START + PAGE, PAGE, Mode.BIND, 0b10, False)
    trial.load(*range(START, START + 2 * PAGE, PAGE // 2))
    assert trial.homes() == [0, 0, 1, 1]


@pytest.mark.parametrize("nodes", [1, 2])
@pytest.mark.parametrize(
    ("changes", "advised", "walks"),
    [
        (["align a"], False, 128),
        (["align a"], True, 4),
        (["huge-pages a"], False, 4),
        (["huge-pages a", "pad-elements a to=16 element=8"], False, 8),
    ],
)
def test_huge_pages_are_given_or_kept(changes, advised, walks, nodes):
    trial = on_nodes(changes, nodes, tlbs=TLBS, huge_pages="madvise")
    trial.place("a", START, 4 * HUGE)
    if advised:
        trial.simulator.memory.advise_huge(trial.space, START, 4 * HUGE, True)
    trial.load(*range(START, START + 4 * HUGE, HUGE // 32))
    assert trial.total("tlb1_misses") == walks


def test_each_node_reads_its_own_copy():
    trial = on_nodes(["replicate a"])
    trial.place("a", START, 2 * PAGE)
    lines = range(START, START + 2 * PAGE, 64)
    trial.store(*lines)
    assert (trial.total("stores"), trial.total("remote_dram")) == (256, 128)
    trial.load(0, 64)  # pushes the last stores out
    for cpu in 0, 1:
        trial.on(cpu).load(*lines)
    assert (trial.total("local_dram"), trial.total("remote_dram")) == (128 + 2 + 256, 128)


def test_what_nodes_go_on_writing_cannot_be_replicated():
    trial = on_nodes(["replicate blocks"])
    for _ in range(3):  # a new block may be initialised anew, and by one node at any length
        trial.allocate(START, 64)
        trial.on(0).store(*[START] * 100)
        trial.on(1).store(*range(START, START + 64, 8))
    with pytest.raises(WhymissError, match="goes on writing blocks"):
        trial.store(*[START] * 9)


def traffic(*rows):
    """Each row is a page's number, a phase, a node and its reads."""
    page, phase, node, reads = np.array(rows).T
    sizes = np.full_like(page, PAGE)
    return {"address": page * PAGE, "size": sizes, "phase": phase, "node": node, "reads": reads} | {
        "writes": 0 * reads
    }


@pytest.mark.parametrize(
    ("verb", "stretches"),
    [
        (Verb.BEST_NODE, [(0, 3, 0), (5, 6, 1)]),
        (Verb.FIRST_TOUCH, [(0, 1, 0), (1, 2, 1), (2, 3, 0), (5, 6, 1)]),
    ],
)
def test_first_touch_follows_the_busiest_loop_and_best_node_all(verb, stretches):
    initialising = [(page, 0, 0, 500) for page in range(3)]
    table = traffic(*initialising, (0, 1, 0, 64), (1, 1, 1, 64), (1, 2, 0, 70), (5, 2, 1, 9))
    homes = learn(verb, table, first_phases=np.array([0]))
    found = [(start // PAGE, end // PAGE, node) for start, end, node in homes.within(range(HUGE))]
    assert found == stretches


def test_evenly_shared_pages_are_spread():
    table = traffic(*((page, 1, node, 64) for page in range(4) for node in range(2)))
    assert learn(Verb.BEST_NODE, table, np.array([0])).nodes.tolist() == [0, 1, 0, 1]
