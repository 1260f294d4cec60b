import numpy as np

from whymiss.events.objects import Origin, Storage
from whymiss.interpose.layout import EVENT_BITS, Event
from whymiss.interpose.log import ENTRY
from whymiss.pipeline.native.blocks import Blocks
from whymiss.simulate.objects import Objects

HEAP, GAP, MIB, SECOND = 1 << 32, 8192, 1 << 20, 10**9


def made(site, start, count):
    tag = site << EVENT_BITS | Event.ALLOCATE_ONE_OF_MANY
    return [(0, start + number * GAP, 32, tag) for number in range(count)]


def freed(entries):
    return [(0, address, 0, Event.FREE) for _, address, _, _ in entries]


def suspects(blocks, entries, addresses, time=SECOND):
    def origin_of(tag):
        return Origin(Storage.HEAP, calls=(tag >> EVENT_BITS,))

    times, addresses = np.full(len(addresses), time, np.uint64), np.array(addresses, np.uint64)
    doubts = blocks.follow(np.array(entries, ENTRY), origin_of, times, addresses)[2]
    return [set(doubts.get(row, ())) for row in range(len(addresses))]


def test_without_a_flood_no_address_has_suspects():
    many = [Blocks(Objects()) for _ in range(20)]
    assert not any(any(suspects(each, [], range(HEAP, HEAP + MIB, 1024))) for each in many)


def test_a_site_is_a_suspect_where_it_has_live_blocks_and_a_child_has_its_own():
    parent = Blocks(objects := Objects())
    second = made(2, HEAP + MIB + 64, 256)
    places = [HEAP + 1024 + halves * MIB // 2 for halves in (1, 3, 5, 9)]
    assert suspects(parent, made(1, HEAP, 256) + second, places) == [{1}, {1, 2}, {2}, set()]
    assert suspects(Blocks(objects, parent), freed(second), places) == [{1}, {1}, set(), set()]
    assert suspects(parent, [], places) == [{1}, {1, 2}, {2}, set()]


def test_sites_that_have_just_had_an_address_are_its_suspects():
    first, second, blocks = made(1, HEAP, 1), made(2, HEAP, 1), Blocks(Objects())
    assert suspects(blocks, first + freed(first), [HEAP + 8], time=1) == [{1}]
    assert suspects(blocks, second + freed(second), [HEAP + 8], time=1) == [{1, 2}]
    assert suspects(blocks, [], [HEAP + 8]) == [set()]
