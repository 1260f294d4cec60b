"""The policies alone, in a toy world where what is best can be worked out by hand."""

from dataclasses import dataclass, field

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whymiss.placement.moves import PageMove, ThreadMove
from whymiss.placement.observations import HUGE_PAGE, PAGE, USE, Layout, Observation, Task
from whymiss.placement.policies import POLICIES

CPUS = frozenset(range(4))  # two on each node
BASE, PART = 1 << 30, 1024  # pages


@dataclass
class World:
    """Thread n is on `cpus[n]` and uses the pages `parts[n]`. All are on node 0 at first."""

    cpus: list
    parts: list
    policy: str = "default"
    masks: dict = field(default_factory=dict)
    speeds: dict = field(default_factory=dict)
    secrets: dict = field(default_factory=dict)  # CPUs' latencies that no speed foretells
    memories: frozenset = frozenset({0, 1})
    byte_cost: float = 1e-9
    page_size: int = PAGE
    samples: dict = field(default_factory=dict)  # of each thread at each look, if not 100
    dozing: frozenset = frozenset()  # threads that make a few accesses, which all hit
    seed: int = 0
    is_movable: bool = True

    def __post_init__(self):
        nodes = {cpu: cpu // 2 for cpu in CPUS}
        layout = Layout(nodes, {cpu: cpu for cpu in CPUS}, 1.6, self.byte_cost, 1e-4, crowd=4)
        self.decide = POLICIES[self.policy](layout).decide
        self.homes, self.random = np.zeros(64 * PART, int), np.random.default_rng(self.seed)
        self.log, self.changes = [], np.zeros_like(self.homes)

    def run(self, looks):
        for _ in range(looks):
            for move in self.decide(self.observe()):
                self.log.append(move)
                if isinstance(move, ThreadMove):
                    self.cpus[move.thread] = move.target
                for span in getattr(move, "ranges", ()):
                    pages = np.arange(span.start - BASE, span.stop - BASE, PAGE) // PAGE
                    pages = pages[(pages >= 0) & (pages < len(self.homes))]
                    homes = np.take(move.nodes, pages % len(move.nodes))
                    self.changes[pages] += self.homes[pages] != homes
                    self.homes[pages] = homes
        return self

    def observe(self):
        tasks, uses = [], []
        for thread, (cpu, part) in enumerate(zip(self.cpus, self.parts, strict=True)):
            pages = self.random.choice(part, self.samples.get(thread, 100))
            distance = 1 + 0.6 * (self.homes[part] != cpu // 2).mean()
            latency = distance * self.secrets.get(cpu, 1) / self.speeds.get(cpu, 1)
            mask = self.masks.get(thread, CPUS)
            if thread in self.dozing:
                tasks.append(Task(7, thread, cpu, mask, self.memories, 0.001, 0.02))
                continue
            tasks.append(Task(7, thread, cpu, mask, self.memories, 1.0, latency))
            rest = 0.5 / max(len(pages), 1), self.is_movable
            uses += [
                (7, thread, BASE + p * PAGE, self.page_size, self.homes[p], *rest) for p in pages
            ]
        return Observation(1.0, tasks, np.array(uses, USE), self.speeds)

    def local(self, thread):
        return (self.homes[self.parts[thread]] == self.cpus[thread] // 2).mean()

    def moves(self, kind):
        return [move for move in self.log if isinstance(move, kind)]


def own_parts(count=4):
    return [np.arange(n * PART, (n + 1) * PART) for n in range(count)]


@pytest.mark.parametrize("policy", ["default", "pages"])
def test_pages_go_to_their_users(policy):
    world = World([0, 1, 2, 3], own_parts(), policy).run(12)
    assert min(map(world.local, range(4))) > 0.98
    assert not world.moves(ThreadMove)


@pytest.mark.parametrize("policy", POLICIES)
def test_nothing_moves_when_all_is_local(policy):
    world = World([0, 1, 2, 3], [part + 37 for part in own_parts()], policy)
    world.homes[2 * PART + 37 :] = 1
    assert world.run(40).log == []


BOUND = {0: frozenset({0}), 1: frozenset({2})}


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("is_good", [True, False])
def test_however_unevenly_threads_are_sampled_no_page_moves_twice_or_wrongly(seed, is_good):
    """Their parts alternate, and meet at any page. For looks on end, either gives few or none."""
    random = np.random.default_rng(seed)
    pieces = np.split(np.arange(8 * PART), np.arange(1, 4) * 2 * PART + random.integers(999))
    parts = [np.concatenate(pieces[thread::2]) for thread in (0, 1)]
    world = World([0, 2], parts, masks=BOUND, seed=seed)
    world.homes[parts[1]] = is_good
    for _ in range(8):
        world.samples = dict(enumerate(random.choice([0, 2, 10, 100], 2)))
        world.run(random.integers(1, 10))
    world.samples = {}
    world.run(8)
    assert not world.changes[parts[0]].any() and world.changes.max() == (not is_good)
    assert world.local(1) > 0.95


def test_a_thread_that_gives_no_samples_keeps_data_in_the_midst_of_anothers():
    island = np.arange(PART, PART + 8)
    world = World([0, 2], [island, np.setdiff1d(np.arange(2 * PART), island)], masks=BOUND)
    for world.samples in {1: 0}, {0: 0, 1: 0}, {0: 0}:
        world.run(20)
    assert world.local(0) == 1 and world.local(1) > 0.95


def test_a_page_that_costs_next_to_nothing_stays():
    """Being remote, it takes 1.7% of its thread's time, or 0.03%."""
    for copies, is_moved in (60, True), (1, False):
        own = np.r_[np.arange(PART, 2 * PART), [40 * PART] * copies]
        world = World([0, 2], [np.arange(PART), own], masks=BOUND, samples={1: 400})
        world.homes[PART : 2 * PART] = 1
        assert bool(world.run(64).log) == is_moved


def test_only_the_default_weighs_the_cost_of_a_move():
    # Moving a part would take 42 s, and saves 0.3 s a look.
    default, pages = (
        World([0, 1, 2, 3], own_parts(), policy, byte_cost=1e-5).run(12)
        for policy in ("default", "pages")
    )
    assert default.log == [] and pages.local(3) > 0.9


def test_data_that_is_passed_over_once_stays():
    world = World([2], [None], masks={0: frozenset({2})})
    for part in own_parts(40):
        world.parts = [part]
        world.run(1)
    assert world.log == []


def test_widely_shared_pages_are_spread_by_the_default_alone():
    default, pages = (
        World([0, 1, 2, 3], [np.arange(PART)] * 4, policy).run(20)
        for policy in ("default", "pages")
    )
    assert 0.4 < default.homes[:PART].mean() < 0.6
    assert default.log[0].nodes == (0, 1)
    assert pages.homes[:PART].mean() < 0.1


@pytest.mark.parametrize(("pages", "is_prompt"), [(3, False), (16, True)])
def test_a_few_pages_move_only_after_long_use(pages, is_prompt):
    world = World([2], [np.arange(pages)], masks={0: frozenset({2})})
    assert world.run(19).local(0) == is_prompt
    assert world.run(20).local(0) == 1


def test_a_thread_goes_to_its_data_if_a_core_is_free_there():
    world = World([2], own_parts(1), is_movable=False).run(12)
    assert world.cpus[0] in (0, 1)
    assert [move.reason for move in world.log] == ["more of its data is on node 0"]


def test_threads_that_share_data_are_brought_together():
    one, other = own_parts(2)
    world = World([0, 2, 1, 3], [one, one, other, other]).run(30)
    nodes = [cpu // 2 for cpu in world.cpus]
    assert nodes[0] == nodes[1] != nodes[2] == nodes[3]
    assert min(map(world.local, range(4))) > 0.95


def test_a_thread_leaves_a_slow_core_for_the_free_one_near_its_data():
    world = World([0], own_parts(1), speeds={0: 0.5}).run(20)
    assert world.log == [ThreadMove(7, 0, 0, 1, "its CPU gave it 50% of the speed")]


def test_a_thread_move_that_hurts_is_taken_back_and_not_soon_repeated():
    masks = {0: frozenset({0, 1})}
    world = World([0], own_parts(1), speeds={0: 0.8}, secrets={1: 2}, masks=masks).run(30)
    assert [(move.source, move.target) for move in world.log] == [(0, 1), (1, 0)]
    assert world.log[1].reason == "takes back a move that raised latency by 60%"  # 2 / (1 / 0.8)


def test_a_swap_is_not_blamed_for_the_latency_of_a_thread_that_wakes():
    masks = {1: frozenset({1}), 3: frozenset({3})}
    world = World([0, 1, 2, 3], own_parts(), masks=masks, is_movable=False, dozing=frozenset({0}))
    world.homes[:PART] = 1
    assert world.run(8).cpus == [2, 1, 0, 3]
    world.dozing = frozenset()
    assert len(world.run(20).moves(ThreadMove)) == 2  # though 1 + 1 exceeds 1.6 + 0.02


def test_pages_that_nodes_use_in_turn_do_not_bounce_for_ever():
    masks = {0: frozenset({0}), 1: frozenset({2})}
    default, pages = (World([0, 2], [], policy, masks) for policy in ("default", "pages"))
    for world in default, pages:
        for phase in range(16):
            if phase == 8:
                world.early, world.log = world.log, []
            world.parts = own_parts(2)[:: -1 if phase % 2 else 1]
            world.run(7)
    assert any(move.reason.startswith("takes back") for move in default.early)
    late = [sum(len(r) for m in world.log for r in m.ranges) for world in (default, pages)]
    assert late[0] < late[1] / 3


def test_baseline_moves_the_worst_thread_to_a_free_core_or_swaps_it_with_the_best():
    assert World([0, 2], own_parts(2), "baseline").run(1).cpus == [0, 1]
    full = World([0, 1, 2, 3], own_parts(), "baseline")
    full.homes[PART : 3 * PART : 2] = 1  # threads 1 and 2 are half remote, and 3 wholly
    assert full.run(1).cpus == [3, 1, 2, 0]
    assert not full.run(10).moves(PageMove)


def test_a_huge_page_is_not_divided():
    world = World([0, 1, 2, 3], own_parts(), page_size=HUGE_PAGE).run(8)
    spans = [span for move in world.log for span in move.ranges]
    assert spans and all(span.start % HUGE_PAGE == span.stop % HUGE_PAGE == 0 for span in spans)


@settings(max_examples=25)
@given(
    st.sampled_from(sorted(POLICIES)),
    st.lists(
        st.tuples(st.frozensets(st.sampled_from(sorted(CPUS)), min_size=1), st.integers(0, 2)),
        min_size=1,
        max_size=6,
    ),
    st.frozensets(st.integers(0, 1), min_size=1),
    st.dictionaries(st.integers(0, 3), st.floats(0.1, 1)),
    st.booleans(),
)
def test_bindings_and_cpusets_hold(policy, threads, memories, speeds, is_movable):
    masks = {number: mask for number, (mask, _) in enumerate(threads)}
    cpus, parts = [max(mask) for mask in masks.values()], [own_parts()[n] for _, n in threads]
    world = World(cpus, parts, policy, masks, speeds, memories=memories, is_movable=is_movable)
    world.run(14)
    assert all(move.target in masks[move.thread] for move in world.moves(ThreadMove))
    assert all(is_movable and {*move.nodes} <= memories for move in world.moves(PageMove))


@pytest.mark.parametrize("policy", POLICIES)
def test_idle_programs_and_ended_threads_are_no_trouble(policy):
    world = World([], [], policy).run(5)
    world.cpus, world.parts = [0], own_parts(1)
    world.run(5)
    world.cpus, world.parts = [], []
    assert world.run(70).log == []
