"""Page placement and traffic, against cases worked by hand and a slow, obvious model."""

import itertools
from collections import Counter
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from simulate.harness import machine

from whymiss.errors import WhymissError
from whymiss.events.sites import Sites
from whymiss.simulate import Simulator
from whymiss.simulate.numa import Memory
from whymiss.simulate.placement import OTHER_PHASES, Limits

LINE, PAGE, HUGE = 64, 4096, 2 << 20
BASE = 1 << 32
DEFAULT, PREFERRED, BIND, INTERLEAVE, LOCAL, PREFERRED_MANY, WEIGHTED_INTERLEAVE = range(7)
STATIC_NODES, RELATIVE_NODES = 1 << 15, 1 << 14
TRAFFIC_KEY = "phase", "object", "node", "home", "address", "size"


class Process:
    """A Memory with one address space, whose methods are called without it."""

    def __init__(self, nodes=4, huge_pages="never", page_size=PAGE, **options):
        described = replace(machine(page_size=page_size), nodes=nodes, huge_pages=huge_pages)
        self.memory = Memory(described, **options)
        self.space, self.key = Simulator(described, Sites(), None).add_space(), 1 << 48
        self.memory.add_space(self.space, 0)
        self.map(BASE, 8 * HUGE, True)

    def __getattr__(self, name):
        return partial(getattr(self.memory, name), self.space)

    def read(self, address, node=0, thread=0, site=0, object=1):
        return self.memory.fetch(self.key + address, node, thread, site, object)

    def write_back(self, address, node=0):
        self.memory.write_back(self.key + address, node)

    def is_huge(self, address):
        return self.memory.is_huge(self.key + address)

    def rows(self, table, *names):
        columns = getattr(self.memory.results(), table)
        return sorted(zip(*(columns[name].tolist() for name in names), strict=True))

    def homes(self):
        return [home for _, home in self.rows("pages", "address", "home")]


def test_first_touch_and_all_that_is_kept():
    process = Process()
    assert not process.read(BASE + LINE, node=1, thread=5, site=70, object=3)
    assert not process.read(BASE + PAGE, node=1, thread=5, site=70, object=3)
    process.begin_phase(2)
    assert process.read(BASE + 2 * LINE, node=2, thread=6, site=80, object=3)
    process.write_back(BASE + 2 * LINE, node=2)

    assert process.rows("node_traffic", "phase", "from_node", "to_node", "reads", "writes") == [
        (0, 1, 1, 2, 0),
        (2, 2, 1, 1, 1),
    ]
    names = "address", "size", "home", "object", "first_thread", "first_site", "phase"
    assert process.rows("pages", *names) == [
        (BASE, PAGE, 1, 3, 5, 70, 0),
        (BASE + PAGE, PAGE, 1, 3, 5, 70, 0),
    ]
    assert process.rows("page_traffic", "address", "phase", "node", "reads", "writes") == [
        (BASE, 0, 1, 1, 0),
        (BASE, 2, 2, 1, 1),
        (BASE + PAGE, 0, 1, 1, 0),
    ]
    assert process.rows("ranges", "phase", "thread", "object", "low", "high") == [
        (0, 5, 3, BASE + LINE, BASE + PAGE + LINE),
        (2, 6, 3, BASE + 2 * LINE, BASE + 3 * LINE),
    ]
    names = "phase", "object", "thread", "site", "node", "pages", "bytes"
    assert process.rows("first_touches", *names) == [(0, 3, 5, 70, 1, 2, 2 * PAGE)]


@pytest.mark.parametrize(
    ("mode", "mask", "homes"),
    [
        (DEFAULT, 0, [3, 2, 1, 0]),
        (LOCAL, 0, [3, 2, 1, 0]),
        (PREFERRED, 0, [3, 2, 1, 0]),
        (PREFERRED, 0b0110, [1, 1, 1, 1]),
        (BIND, 0b0101, [0, 2, 2, 0]),
        (BIND | STATIC_NODES, 0b110010, [1, 1, 1, 1]),
        (BIND | RELATIVE_NODES, 1 << 6, [2, 2, 2, 2]),
        (PREFERRED_MANY, 0b1010, [3, 3, 1, 1]),
        (INTERLEAVE, 0b1010, [1, 3, 1, 3]),
        (INTERLEAVE, 2**1024 - 1, [0, 1, 2, 3]),
        (WEIGHTED_INTERLEAVE, 0b0011, [0, 1, 0, 1]),
    ],
    ids=lambda value: f"{value!s:.12}",
)
@pytest.mark.parametrize("call", ["mbind", "set_mempolicy"])
def test_policies(call, mode, mask, homes):
    process = Process()
    if call == "mbind":
        assert process.bind(BASE, 4 * PAGE, mode, mask, False)
    else:
        assert process.set_policy(0, mode, mask)
    for page in range(4):
        process.read(BASE + page * PAGE, node=3 - page)
    assert process.homes() == homes


@pytest.mark.parametrize(
    ("mode", "mask"), [(DEFAULT, 1), (LOCAL, 1), (BIND, 0), (BIND, 1 << 4), (99, 1), (-1, 1)]
)
def test_a_policy_that_linux_refuses_changes_nothing(mode, mask):
    process = Process()
    process.set_policy(0, BIND, 0b0100)
    assert not process.set_policy(0, mode, mask)
    assert not process.bind(BASE, PAGE, mode, mask, True)
    process.read(BASE)
    assert process.homes() == [2]


def test_a_range_overrides_a_thread_and_new_threads_inherit():
    process = Process()
    process.set_policy(0, BIND, 0b0010)
    process.inherit_policy(0, 1)
    process.set_policy(0, DEFAULT, 0)
    process.bind(BASE, 2 * PAGE, LOCAL, 0, False)
    process.bind(BASE + PAGE, PAGE, DEFAULT, 0, False)
    for page, thread in enumerate([1, 1, 0, 2]):
        process.read(BASE + page * PAGE, node=3, thread=thread)
    assert process.homes() == [3, 1, 3, 3]


def test_only_pages_outside_the_mask_move():
    process = Process()
    for node in range(4):
        process.read(BASE + node * PAGE, node)
    process.bind(BASE, 4 * PAGE, INTERLEAVE, 0b0110, False)
    assert process.homes() == [0, 1, 2, 3]
    process.bind(BASE, 4 * PAGE, INTERLEAVE, 0b0110, True)
    assert process.homes() == [1, 1, 2, 2]
    assert process.read(BASE, node=0)


def test_a_fork_keeps_policies_but_places_its_own_pages():
    process = Process()
    process.set_policy(7, BIND, 0b0100)
    process.bind(BASE, PAGE, BIND, 0b1000, False)
    process.read(BASE + PAGE)
    process.memory.add_space(process.space.fork(), 1, process.space, 7)
    for address in BASE, BASE + PAGE:
        process.memory.fetch((2 << 48) + address, 0, 0, 0, 1)
    assert process.rows("pages", "process", "address", "home") == [
        (0, BASE + PAGE, 0),
        (1, BASE, 3),
        (1, BASE + PAGE, 2),
    ]


def test_a_late_write_back_does_not_place_the_next_page():
    process = Process()
    process.read(BASE, node=1)
    process.map(BASE, PAGE, True)
    process.write_back(BASE, node=1)
    assert not process.read(BASE, node=2)
    assert process.rows("node_traffic", "from_node", "to_node", "writes") == [(1, 1, 1), (2, 2, 0)]


def test_a_process_that_has_ended_keeps_its_results():
    process = Process()
    process.read(BASE, node=1)
    process.remove_space()
    process.write_back(BASE, node=1)
    process.add_space(1)
    process.read(BASE, node=1)
    assert process.rows("pages", "process", "home") == [(0, 1), (1, 1)]
    assert process.rows("node_traffic", "process", "reads", "writes") == [(0, 1, 0), (1, 1, 0)]


def test_a_non_temporal_store_is_a_first_touch():
    process = Process()
    assert not process.memory.stream(process.key + BASE, 2, 4, 9, 1)
    assert process.rows("pages", "home", "first_thread", "first_site") == [(2, 4, 9)]
    assert process.rows("node_traffic", "reads", "writes") == [(0, 1)]


@pytest.mark.parametrize(
    ("setting", "expected"),
    [("always", [1, 1, 0]), ("madvise", [0, 1, 0]), ("never", [0, 0, 0])],
)
def test_huge_pages_follow_the_setting_and_advice(setting, expected):
    process = Process(huge_pages=setting)
    process.advise_huge(BASE + HUGE, HUGE, True)
    process.advise_huge(BASE + 2 * HUGE, HUGE, False)
    assert [process.is_huge(BASE + n * HUGE) for n in range(3)] == expected
    for n in range(3):
        process.read(BASE + n * HUGE, node=1)
    assert [process.read(BASE + n * HUGE + PAGE, node=0) for n in range(3)] == expected


def test_a_huge_page_needs_an_aligned_anonymous_untouched_range():
    process, start = Process(huge_pages="always"), 2 * BASE
    process.map(start + PAGE, 2 * HUGE, True)
    assert [process.is_huge(start + n * HUGE + PAGE) for n in range(3)] == [0, 1, 0]
    process.read(start + PAGE)
    process.map(start, PAGE, True)
    process.map(start + 2 * HUGE + PAGE, HUGE, True)
    assert [process.is_huge(start + n * HUGE) for n in range(3)] == [0, 1, 1]
    process.map(start, HUGE, False)
    assert not process.is_huge(start)


def test_a_machine_with_larger_pages():
    process = Process(page_size=16 * PAGE)
    assert [process.read(BASE + n * 8 * PAGE, node=n) for n in range(3)] == [0, 1, 0]
    assert process.rows("pages", "address", "size") == [(BASE + n, 16 * PAGE) for n in (0, 65536)]


def test_terabytes_that_are_only_reserved_cost_nothing():
    process = Process()
    process.read(BASE)
    process.map(1 << 40, 1 << 46, True)
    process.bind(1 << 40, 1 << 63, BIND, 1, True)
    process.unmap(0, 1 << 63)
    assert not process.read(BASE, node=1)


def test_sections_include_what_the_first_user_did_last():
    process = Process(section_size=1024)
    for _, line in itertools.product(range(3), range(32)):
        process.read(BASE + line * LINE, node=0, object=1)
    process.read(BASE + PAGE, node=0)
    process.read(BASE + PAGE - LINE, node=1, object=2)
    process.write_back(BASE + PAGE - LINE, node=1)
    assert process.rows("sections", "address", "size", "object", "node", "reads", "writes") == [
        (BASE, 1024, 1, 0, 48, 0),
        (BASE + 1024, 1024, 1, 0, 48, 0),
        (BASE + 3072, 1024, 2, 1, 1, 1),
    ]


@pytest.mark.parametrize("size", [0, -64, 100, 1 << 31])
def test_a_bad_section_size(size):
    with pytest.raises(WhymissError, match="power of two"):
        Process(section_size=size)


def test_a_large_variable_is_folded_and_a_small_one_is_not():
    process = Process(limits=Limits(page_traffic=100, sections=100))
    for node, line in itertools.product(range(2), range(0, 1024 * 64, 16)):
        process.read(BASE + line * LINE, node, object=1 if line < 2 * 64 else 2)
    for table, small, count in ("page_traffic", PAGE, 4), ("sections", LINE, 16):
        rows = process.rows(table, "object", "size", "reads")
        assert len(rows) <= 100 + 4
        assert [size for number, size, _ in rows if number == 1] == [small] * count
        assert sum(reads for _, _, reads in rows) == 2 * 1024 * 4


def test_phases_past_the_limit_are_folded():
    process = Process(limits=Limits(rows=10))
    for phase in [*range(1000), 0, 1 << 20]:
        process.begin_phase(phase)
        process.read(BASE)
    expected = [(OTHER_PHASES, 991), (0, 2), *((phase, 1) for phase in range(1, 10))]
    assert process.rows("node_traffic", "phase", "reads") == expected
    assert process.rows("page_traffic", "phase", "reads") == expected
    assert len(process.rows("ranges", "phase")) == 11


def test_ranges_of_many_threads_and_objects():
    process, pairs = Process(), list(itertools.product(range(40), range(40)))
    for thread, number in pairs:
        process.read(BASE + thread * PAGE, thread=thread, object=number)
        process.read(BASE + (40 * thread + number) * PAGE, thread=99)
    rows = process.rows("ranges", "thread", "object", "low", "high")
    assert rows[:-1] == [(t, n, BASE + t * PAGE, BASE + t * PAGE + LINE) for t, n in pairs]
    assert rows[-1] == (99, 1, BASE, BASE + 1599 * PAGE + LINE)


class Model:
    """Keeps everything by small page. A huge page is one dictionary that 512 of them share."""

    def __init__(self, huge_pages):
        self.setting, self.phase = huge_pages, 0
        self.areas, self.pages, self.gone, self.policies = {}, {}, {}, {}
        self.traffic, self.sections, self.touches, self.ranges = Counter(), Counter(), Counter(), {}
        self.map(BASE, 8 * HUGE, True)

    def begin_phase(self, phase):
        self.phase = phase

    def map(self, start, size, anonymous):
        self.discard(start, size)
        self.areas |= dict.fromkeys(range(start, start + size, PAGE), (anonymous, None, None))

    def unmap(self, start, size):
        self.map(start, size, False)

    def split(self, address):
        start = address - address % HUGE
        if address != start and self.pages.get(address, {}).get("size") == HUGE:
            for each in range(start, start + HUGE, PAGE):
                self.pages[each] = self.pages[each] | {"size": PAGE}

    def discard(self, start, size):
        self.split(start)
        self.split(start + size)
        for address in range(start, start + size, PAGE):
            if address in self.pages:
                self.gone[address] = self.pages.pop(address)

    def remap(self, start, size, new_start, new_size):
        area, kept = self.areas[start], min(size, new_size)
        if new_start == start:
            self.unmap(start + kept, max(size, new_size) - kept)
        else:
            self.discard(new_start, new_size)
            self.split(start)
            self.split(start + kept)
            for offset in range(0, kept, PAGE):
                if page := self.pages.get(start + offset):
                    is_aligned = (new_start - start) % HUGE == 0
                    moved = page | ({} if is_aligned else {"size": PAGE})
                    head = new_start + offset - (new_start + offset) % moved["size"]
                    self.pages[new_start + offset] = self.pages.get(head, moved)
            self.unmap(start, size)
        self.areas |= dict.fromkeys(range(new_start, new_start + new_size, PAGE), area)

    def advise_huge(self, start, size, wanted):
        for address in range(start, start + size, PAGE):
            anonymous, _, policy = self.areas[address]
            self.areas[address] = anonymous, wanted, policy

    def set_policy(self, thread, mode, mask):
        self.policies[thread] = None if mode == DEFAULT else (mode, mask)

    def inherit_policy(self, parent, thread):
        self.policies[thread] = self.policies.get(parent)

    def bind(self, start, size, mode, mask, move):
        for address in range(start, start + size, PAGE):
            self.areas[address] = *self.areas[address][:2], (mode, mask) if mode else None
        for address in range(start, start + size, PAGE):
            page = self.pages.get(address)
            if move and page and not mask >> page["home"] & 1:
                page["home"] = self.home(address, page["size"], 0, 0)

    def home(self, address, size, node, thread):
        mode, mask = self.areas[address][2] or self.policies.get(thread) or (LOCAL, 0)
        nodes = [each for each in range(4) if mask >> each & 1]
        if mode == INTERLEAVE:
            return nodes[address // size % len(nodes)]
        if mode == BIND:
            return min(nodes, key=lambda each: (each - node) % 4)
        return nodes[0] if mode == PREFERRED else node

    def is_huge(self, address):
        if page := self.pages.get(address - address % PAGE):
            return page["size"] == HUGE
        covered = range(address - address % HUGE, address - address % HUGE + HUGE, PAGE)
        anonymous, advice, _ = area = self.areas[covered[0]]
        allowed = {"always": advice is not False, "madvise": advice is True, "never": False}
        is_free = all(self.areas[each] == area and each not in self.pages for each in covered)
        return anonymous and allowed[self.setting] and is_free

    def use(self, address, node, thread, site, direction):
        small = address - address % PAGE
        if small not in self.pages:
            size = HUGE if self.is_huge(address) else PAGE
            page = {"size": size, "home": self.home(small, size, node, thread), "users": set()}
            start = address - address % size
            self.pages |= dict.fromkeys(range(start, start + size, PAGE), page)
            self.touches[self.phase, thread, site, page["home"]] += size
        page = self.pages[small]
        page["users"] = page["users"] | {node}
        self.count(page, address, node, direction)
        return page["home"] != node

    def count(self, page, address, node, direction):
        key = self.phase, node, page["home"]
        self.traffic[*key, address - address % page["size"], page["size"], direction] += 1
        if len(page["users"]) > 1:
            self.sections[*key, address, LINE, direction] += 1

    def read(self, address, node, thread, site, number):
        low, high = self.ranges.get((self.phase, thread, number), (address, 0))
        self.ranges[self.phase, thread, number] = min(low, address), max(high, address + LINE)
        return self.use(address, node, thread, site, "reads")

    def write_back(self, address, node):
        small = address - address % PAGE
        if small in self.gone and small not in self.pages:
            self.count(self.gone[small], address, node, "writes")
        else:
            self.use(address, node, 0, 0, "writes")


def by_address(process, table):
    counts = Counter()
    for direction in "reads", "writes":
        names = "phase", "node", "home", "address", "size", direction
        for *key, count in process.rows(table, *names):
            counts[*key, direction] += count
    return +counts


def call(name, *arguments):
    return st.tuples(st.just(name), st.tuples(*arguments))


few = st.integers(0, 3)
starts = st.sampled_from([BASE + n * HUGE + m * PAGE for n in range(2) for m in (0, 1, 511)])
sizes = st.sampled_from([PAGE, 2 * PAGE, HUGE, 2 * HUGE])
lines = st.builds(lambda start, line: start + line * LINE, starts, st.sampled_from([0, 1, 63]))
policies = st.sampled_from([(DEFAULT, 0), (LOCAL, 0)]) | st.tuples(
    st.sampled_from([PREFERRED, BIND, INTERLEAVE]), st.integers(1, 15)
)
uses = call("read", lines, few, few, few, few) | call("write_back", lines, few)
changes = st.one_of(
    call("begin_phase", few),
    call("is_huge", lines),
    call("map", starts, sizes, st.booleans()),
    call("unmap", starts, sizes),
    call("discard", starts, sizes),
    call("advise_huge", starts, sizes, st.booleans()),
    call("inherit_policy", few, few),
    st.builds(lambda thread, policy: ("set_policy", (thread, *policy)), few, policies),
    st.builds(lambda a, n, p, m: ("bind", (a, n, *p, m)), starts, sizes, policies, st.booleans()),
    st.builds(lambda a, n, m: ("remap", (a, n, a, m)), starts, sizes, sizes),
    st.builds(lambda a, n, b, m: ("remap", (a + 4 * HUGE, n, b, m)), starts, sizes, starts, sizes),
    st.builds(lambda a, n, b, m: ("remap", (a, n, b + 4 * HUGE, m)), starts, sizes, starts, sizes),
)
steps = st.lists(st.tuples(changes, st.lists(uses, max_size=8)), min_size=4, max_size=16)


@settings(max_examples=200)
@given(st.sampled_from(["always", "madvise", "never"]), steps)
def test_against_the_model(huge_pages, steps):
    process, model = Process(huge_pages=huge_pages), Model(huge_pages)
    for change, accesses in steps:
        for name, arguments in change, *accesses:
            actual, expected = (getattr(each, name)(*arguments) for each in (process, model))
            assert expected is None or actual == expected, (name, arguments)

    assert by_address(process, "page_traffic") == model.traffic
    assert by_address(process, "sections") >= model.sections
    matrix, touches = Counter(), Counter()
    for (phase, node, home, *_), count in model.traffic.items():
        matrix[phase, node, home] += count
    rows = process.rows("node_traffic", "phase", "from_node", "to_node", "reads", "writes")
    assert {row[:3]: row[3] + row[4] for row in rows} == matrix
    for *key, size in process.rows("first_touches", "phase", "thread", "site", "node", "bytes"):
        touches[*key] += size
    assert touches == model.touches
    rows = process.rows("ranges", "phase", "thread", "object", "low", "high")
    assert {row[:3]: row[3:] for row in rows} == model.ranges


@given(st.lists(uses | call("begin_phase", few), max_size=60), st.integers(0, 30))
def test_sections_of_shared_pages_are_exact_and_folding_keeps_them_in_place(calls, limit):
    whole, folded, model = Process(), Process(limits=Limits(sections=limit)), Model("never")
    pages = {arguments[0] // PAGE * PAGE for name, arguments in calls if name != "begin_phase"}
    sharing = [("read", (page, node, 0, 0, 1)) for page in pages for node in (0, 1)]
    for name, arguments in sharing + calls:
        for each in whole, folded, model:
            getattr(each, name)(*arguments)
    model.sections.update((0, 0, 0, page, LINE, "reads") for page in pages)
    assert by_address(whole, "sections") == model.sections

    fine = whole.rows("sections", *TRAFFIC_KEY, "reads", "writes")
    coarse = folded.rows("sections", *TRAFFIC_KEY, "reads", "writes")
    for *series, start, size, reads, writes in coarse:
        inside = [row for row in fine if list(row[:4]) == series and 0 <= row[4] - start < size]
        assert (reads, writes) == (sum(row[6] for row in inside), sum(row[7] for row in inside))
    assert sum(sum(row[6:]) for row in coarse) == model.sections.total()
