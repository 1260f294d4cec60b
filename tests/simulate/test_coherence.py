"""Sharing between cores, and memory on several nodes, worked out by hand."""

import pytest
from simulate.harness import (
    MEMORY_LATENCY,
    REMOTE_LATENCY,
    Program,
    as_dicts,
    cache,
    feed,
    supply,
)

from whymiss.events.objects import Extent, Origin, Storage
from whymiss.events.records import Kind, tag
from whymiss.machine import Tlb
from whymiss.simulate import Race, SharingKind
from whymiss.simulate.express import suits_express

A = 0x4000_0000
HUGE_PAGE = 2 << 20
L1, L2, L3 = 4, 14, 40  # latencies
LOAD, STORE, MODIFY = Kind.LOAD, Kind.STORE, Kind.MODIFY


class Server(Program):
    """Two nodes of two cores, each pair with an L3. Thread n is on CPU n, and 4 is 0's sibling."""

    def __init__(self, replacement, **rest):
        last = cache(64, 16, latency=L3, shared_by=2, replacement=replacement)
        caches = cache(64, 2, latency=L1), cache(64, 4, latency=L2), last
        super().__init__(*caches, tlbs=[Tlb(4, 4, 0)], cores=4, nodes=2, threads_per_core=2, **rest)
        assert suits_express(self.simulator.machine) == (replacement == "lru")
        self.space.place(Extent(A, 1 << 24, Origin(Storage.STATIC, "file", "a")))
        self.threads = [self.thread]
        self.threads += [self.simulator.add_thread(self.space, 0, n, n) for n in range(1, 5)]

    def do(self, thread, kind, offset, **rest):
        """Returns the access's latency."""
        before = self.threads[thread].clock
        feed(self.threads[thread], [self.record(kind, A + offset, **rest)])
        return self.threads[thread].clock - before

    def race(self, trips, *loops):
        """Thread n runs the nth loop, a list of (kind, offset) or (kind, offset, stride)."""
        race, windows = Race(), []
        for thread, loop in zip(self.threads, loops, strict=False):
            records = [
                self.record(kind, A + offset + trip * sum(stride), str(n))
                for trip in range(2)
                for n, (kind, offset, *stride) in enumerate(loop)
            ]
            records.append(((trips - 2) * len(loop), tag(Kind.REPEAT, len(loop))))
            windows.append(supply(thread, records))
            race.enter(thread)
        while race:
            if leader := race.run(1 << 20):
                race.leave(leader)

    def misses(self):
        return self.total("false_sharing_misses"), self.total("true_sharing_misses")

    def users(self, *columns, kind=SharingKind.ACTUAL):
        users = as_dicts(self.simulator.results().sharing)
        return sorted(
            tuple(user[name] for name in columns) for user in users if user["kind"] == kind
        )


@pytest.fixture(params=["lru", "fifo"], ids=["express", "general"])
def replacement(request):
    return request.param


@pytest.fixture
def server(replacement):
    return Server(replacement)


def test_writers_of_neighbouring_words_share_falsely(server):
    for _ in range(10):
        server.do(0, STORE, 0)
        server.do(1, STORE, 8)
    assert server.misses() == (18, 0)  # the first miss of each is cold
    assert server.level(1, "misses", "cold", "coherence", "conflict") == (20, 2, 18, 0)
    assert (server.total("local_dram"), server.total("remote_dram")) == (1, 0)
    # The list starts with the write that caused the first sharing miss.
    columns = "thread", "address", "block_start", "offset", "stores", "false_sharing_misses"
    assert server.users(*columns) == [(0, A, A, 0, 9, 9), (1, A, A, 8, 10, 9)]


def test_a_reader_pays_for_a_neighbouring_writer(server):
    for _ in range(10):
        server.do(0, LOAD, 0)
        server.do(1, STORE, 8)
    assert server.misses() == (9, 0)
    assert server.users("thread", "loads", "stores", "false_sharing_misses") == [
        (0, 9, 0, 9),
        (1, 0, 10, 0),
    ]


def test_one_counter_is_truly_shared(server):
    for _ in range(10):
        server.do(0, MODIFY, 0)
        server.do(1, MODIFY, 0)
    assert server.misses() == (0, 18)


@pytest.mark.parametrize(
    ("offset", "misses"), [(7, (1, 0)), (8, (0, 1)), (15, (0, 1)), (16, (1, 0))]
)
def test_sharing_is_judged_by_bytes(server, offset, misses):
    server.do(0, LOAD, 0)
    server.do(1, STORE, 8)
    server.do(0, LOAD, offset, size=1)
    assert server.misses() == misses


def test_a_miss_turns_true_when_a_changed_byte_is_used(server):
    server.do(0, LOAD, 0)
    server.do(1, STORE, 8)
    server.do(0, LOAD, 0)
    assert server.misses() == (1, 0)
    assert server.do(0, LOAD, 8) == L1
    assert server.misses() == (0, 1)


def test_readers_siblings_and_other_lines_are_not_contended(server):
    for _ in range(10):
        for thread in range(4):
            server.do(thread, LOAD, 8 * thread)
        server.do(0, STORE, 64)
        server.do(4, STORE, 72)
        server.do(1, STORE, 128)
    assert server.misses() == (0, 0)
    assert server.total("l1_misses") == 4 + 2


def test_a_barrier_makes_neighbours_harmless(server):
    for _ in range(10):
        for thread in 0, 1:
            server.do(thread, STORE, 8 * thread)
            server.space.begin_phase(1)
    assert server.misses() == (0, 0)
    assert server.level(1, "coherence") == (18,)
    assert server.users("thread") == []


def test_latencies(server):
    assert server.do(0, STORE, 0) == MEMORY_LATENCY
    assert server.do(1, STORE, 8) == 2 * L3
    assert server.do(2, LOAD, 8) == REMOTE_LATENCY
    assert server.do(3, LOAD, 8) == L3
    assert server.total("remote_dram") == 0
    assert server.do(2, LOAD, 64) == REMOTE_LATENCY
    assert server.do(2, LOAD, 4096) == MEMORY_LATENCY
    assert (server.total("local_dram"), server.total("remote_dram")) == (2, 1)


def test_a_race_shortens_its_slices_for_a_contended_line(server):
    server.race(20_000, [(MODIFY, 0)], [(MODIFY, 8)])
    false, true = server.misses()
    assert false > 40_000 / 8 and true == 0


@pytest.mark.parametrize(
    ("first", "second", "shifted", "longer"),
    [
        ((STORE, 56), (STORE, 64), True, True),
        ((STORE, 120), (LOAD, 128), True, False),
        ((STORE, 0), (STORE, 64), False, True),
        ((STORE, 0), (STORE, 128), False, False),
        ((LOAD, 56), (LOAD, 64), False, False),
        ((STORE, 0, 8), (STORE, 800_000, 8), False, False),
    ],
)
def test_lines_that_nearly_are_shared(server, first, second, shifted, longer):
    server.race(100_000, [first], [second])
    assert server.misses() == (0, 0)
    both = [(0, first[1]), (1, second[1])]
    assert server.users("thread", "offset", kind=SharingKind.IF_SHIFTED) == both * shifted
    assert server.users("thread", "offset", kind=SharingKind.IF_LONGER) == both * longer


def test_dirty_lines_go_back_to_their_home(server):
    lines = 8192  # the caches of a core keep at most 128 + 256 + 1024
    for line in range(0, lines, 64):
        server.do(0, LOAD, 64 * line + 4032)
    feed(server.threads[2], [server.record(STORE, A + 64 * n) for n in range(lines) if n % 64 < 63])
    traffic = as_dicts(server.simulator.results().placement.node_traffic)
    (remote,) = (row for row in traffic if row["from_node"] == 1)
    assert (remote["to_node"], remote["reads"]) == (0, lines * 63 // 64)
    assert remote["reads"] - 1408 <= remote["writes"] < remote["reads"]


@pytest.mark.parametrize(("setting", "misses"), [("never", 1024), ("madvise", 513), ("always", 2)])
def test_a_huge_page_takes_one_entry(replacement, setting, misses):
    server = Server(replacement, huge_pages=setting)
    memory = server.simulator.memory
    memory.map(server.space, A, 2 * HUGE_PAGE, True)
    memory.advise_huge(server.space, A, HUGE_PAGE, True)
    server.load(*range(A, A + 2 * HUGE_PAGE, 4096))
    assert server.total("tlb1_misses") == misses


def test_a_new_mapping_can_have_another_page_size(replacement):
    server = Server(replacement, huge_pages="always")
    for anonymous in False, True:
        server.space.remove(A, HUGE_PAGE)
        server.simulator.memory.map(server.space, A, HUGE_PAGE, anonymous)
        server.load(*range(A, A + HUGE_PAGE, 4096))
    assert server.total("tlb1_misses") == 512 + 1


def test_a_line_is_listed_only_while_it_is_contended(server):
    for thread in 0, 1, 0:
        server.do(thread, STORE, 8 * thread)
    server.store(*[A] * 1000)
    assert server.users("thread", "stores") == [(0, 256), (1, 1)]


def test_more_cores_than_the_directory_has_bits():
    program = Program(cores=64)
    threads = [program.simulator.add_thread(program.space, 0, n + 1, n) for n in range(64)]
    for _ in range(3):
        for thread in threads[1::3]:
            feed(thread, [program.record(LOAD, A)])
        feed(threads[0], [program.record(STORE, A + 8)])
    assert program.total("false_sharing_misses") == 2 * 21
