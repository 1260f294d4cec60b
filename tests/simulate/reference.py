"""A slow, obvious model of what the simulator counts. It shares no code with it."""

from collections import Counter, defaultdict
from dataclasses import dataclass

GOLDEN = 0x9E3779B97F4A7C15
WORD = 1 << 64


def scramble(value):
    """The model's source of random victims."""
    for _ in range(2):
        value = (value ^ value >> 29) * GOLDEN % WORD
    return value ^ value >> 32


def physical(space, address, machine):
    """The model's choice of frames."""
    key = (space << 48) + address
    address = (key + ((key >> 40) * GOLDEN % WORD >> 50 << 28)) % (1 << 42)
    if machine.memory.frames == "identity":
        return address
    frame, offset = divmod(address, machine.page_size)
    for _ in range(2):
        frame = frame * GOLDEN % ((1 << 42) // machine.page_size)
        frame ^= frame >> 15
    return frame * machine.page_size + offset


class Set:
    def __init__(self, ways):
        self.lines = [None] * ways
        self.by_use = []  # ways, least recent first
        self.by_fill = []
        self.go_right = {}  # the bits of a PLRU tree, by the range of ways below each node

    def use(self, way):
        self.by_use = [other for other in self.by_use if other != way] + [way]
        low, high = 0, len(self.lines)
        while high - low > 1:
            middle = (low + high) // 2
            self.go_right[low, high] = way < middle
            low, high = (low, middle) if way < middle else (middle, high)

    def put(self, way, line):
        self.lines[way] = line
        self.by_fill = [other for other in self.by_fill if other != way] + [way]
        self.use(way)

    def victim(self, policy, draw):
        if None in self.lines:
            return self.lines.index(None)
        if policy == "lru" or len(self.lines) == 1:
            return self.by_use[0]
        if policy == "fifo":
            return self.by_fill[0]
        if policy == "random":
            return draw() * len(self.lines) >> 32
        low, high = 0, len(self.lines)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if self.go_right[low, high] else (low, middle)
        return low


class Cache:
    """Lines are (space, address) pairs. Spaces are numbered from 1."""

    def __init__(self, model, level, below):
        self.model, self.level, self.below = model, level, below
        self.spec = model.machine.caches[level - 1]
        self.counts = model.levels[level - 1]
        self.sets = defaultdict(lambda: Set(self.spec.ways))
        self.dirty, self.seen, self.above = set(), set(), []
        self.draws = 0
        self.through = self.spec.write == "through"
        self.is_victim = self.spec.inclusion == "victim"
        if below:
            below.above.append(self)

    def line_of(self, space, address):
        return space, address - address % self.spec.line

    def set_of(self, line):
        address = physical(*line, self.model.machine)
        return self.sets[address // self.spec.line % self.spec.sets]

    def holds(self, line):
        return line in self.set_of(line).lines

    def draw(self):
        self.draws += 1
        return scramble(self.draws * GOLDEN % WORD) >> 32

    def request(self, line, size, kind, costs):
        """Returns the latency of the level that had the line, and whether it comes up dirty."""
        line = self.line_of(*line)
        if self.level > 1 and kind != "prefetch":
            self.counts["loads" if kind == "load" else "stores"] += 1
        if self.holds(line):
            ways = self.set_of(line)
            ways.use(ways.lines.index(line))
            latency = self.spec.latency if kind == "load" else self.spec.store_latency
            if kind == "store" and self.through:
                self.pass_down(line, size, costs)
            elif kind == "store":
                self.dirty.add(line)
            elif self.is_victim:
                return latency, self.drop(line)
            return latency, False

        costs[f"l{self.level}_misses"] += 1
        costs[f"l{self.level}_cold"] += line not in self.seen
        self.seen.add(line)
        if kind == "store" and (self.through or self.is_victim):
            return self.pass_down(line, size, costs)
        self.counts["bytes_in"] += self.spec.line
        latency, dirty = self.model.machine.memory.latency, False
        if self.below:
            fetch = "fetch to store" if kind == "store" else kind
            latency, dirty = self.below.request(line, self.spec.line, fetch, costs)
        if self.is_victim:
            return latency, dirty
        self.fill(line, dirty or kind == "store")
        return latency, False

    def pass_down(self, line, size, costs):
        self.counts["bytes_out"] += size
        if self.below:
            return self.below.request(line, size, "store", costs)
        return self.model.machine.memory.latency, False

    def fill(self, line, dirty):
        ways = self.set_of(line)
        way = ways.victim(self.spec.replacement, self.draw)
        if old := ways.lines[way]:
            was_dirty = self.recall_above(old) | self.drop(old)
            if self.below and self.below.is_victim:
                self.counts["bytes_out"] += self.spec.line
                if self.below.holds(old):
                    was_dirty |= self.below.drop(old)
                self.below.fill(old, was_dirty)
            elif was_dirty:
                self.write_back(old, self.spec.line)
        ways.put(way, line)
        if dirty and self.through:
            self.write_back(line, self.spec.line)
        elif dirty:
            self.dirty.add(line)

    def drop(self, line):
        ways = self.set_of(line)
        ways.lines[ways.lines.index(line)] = None
        dirty = line in self.dirty
        self.dirty.discard(line)
        return dirty

    def write_back(self, line, size):
        self.counts["bytes_out"] += size
        if below := self.below:
            line = below.line_of(*line)
            if below.holds(line) and not below.through:
                below.dirty.add(line)
            else:
                below.write_back(line, size)

    def recall_above(self, line):
        return self.spec.inclusion == "inclusive" and self.empty_above(line)

    def empty_above(self, line):
        space, start = line
        any_dirty = False
        for cache in self.above:
            for address in range(start, start + self.spec.line, cache.spec.line):
                part = space, address
                if cache.empty_above(part) | (cache.holds(part) and cache.drop(part)):
                    cache.counts["bytes_out"] += cache.spec.line
                    any_dirty = True
        return any_dirty

    def bypass(self, line, size):
        line = self.line_of(*line)
        if self.holds(line) and self.recall_above(line) | self.drop(line):
            self.write_back(line, self.spec.line)
        self.counts["bytes_out"] += size
        if self.below:
            self.below.bypass(line, size)


class Hierarchy:
    def __init__(self, machine):
        self.machine = machine
        self.levels = [Counter() for _ in machine.caches]
        self.caches = {}
        self.tlb_sets = defaultdict(list)

    def cache(self, level, core):
        if level > len(self.machine.caches):
            return None
        key = level, core // self.machine.caches[level - 1].shared_by
        if key not in self.caches:
            self.caches[key] = Cache(self, level, self.cache(level + 1, core))
        return self.caches[key]

    def translate(self, core, space, address, costs):
        page = address // self.machine.page_size
        for level, tlb in enumerate(self.machine.tlbs, 1):
            pages = self.tlb_sets[core, level, page % (tlb.entries // tlb.ways)]
            hit = (space, page) in pages
            pages[:] = [*(other for other in pages if other != (space, page)), (space, page)]
            del pages[: -tlb.ways]
            if hit:
                return
            costs[f"tlb{level}_misses"] += 1
            costs["cycles"] += tlb.miss_latency

    def access(self, core, space, address, size, kind):
        """`kind` is load, store, stream or prefetch. Returns what the access adds to its row."""
        l1, costs, missed = self.cache(1, core), Counter(), False
        end = address + (1 if kind == "prefetch" else size)
        for start in range(l1.line_of(space, address)[1], end, l1.spec.line):
            part = min(end, start + l1.spec.line) - max(address, start)
            self.translate(core, space, start, costs)
            if kind == "stream":
                l1.bypass((space, start), part)
                continue
            hit = l1.holds((space, start))
            latency, _ = l1.request((space, start), part, kind, costs)
            if not hit:
                costs["cycles"] += latency
                missed = True
        if kind == "prefetch":
            return Counter(prefetches=1)
        column = "loads" if kind == "load" else "stores"
        costs[column] += 1
        if not missed:
            costs["cycles"] += l1.spec.latency if kind == "load" else l1.spec.store_latency
        if kind != "stream":
            l1.counts[column] += 1
            l1.counts["hits"] += not missed
        return costs


@dataclass
class Span:
    start: int
    end: int
    base: int
    origin: object


class Space:
    """Lists of extents and heap blocks, searched from the newest."""

    def __init__(self):
        self.extents, self.blocks = [], []

    def place(self, start, size, origin):
        self.extents.append(Span(start, start + size, start, origin))

    def remove(self, start, size):
        self.place(start, size, None)
        self.blocks = [
            block for block in self.blocks if block.end <= start or start + size <= block.start
        ]

    def allocate(self, start, size, origin):
        self.blocks.append(Span(start, start + size, start, origin))

    def free(self, start):
        self.blocks = [block for block in self.blocks if block.start != start]

    def find(self, address):
        """The origin and offset, or None."""
        for span in self.blocks + self.extents[::-1]:
            if span.start <= address < span.end:
                return span.origin and (span.origin, address - span.base)
        return None
