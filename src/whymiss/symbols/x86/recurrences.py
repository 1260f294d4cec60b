"""The chains of instructions by which each iteration of a loop waits for the one before."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from whymiss.symbols.x86.effects import LOAD_LATENCY, Operation, Place

Location = int | Place  # a register, or memory at an address that the loop never changes
LONGEST_BODY = 2000  # instructions; in a longer loop no chain is likely to be the limit


class Link(NamedTuple):
    """An instruction on a chain. The chain's start has no `previous`."""

    finish: int  # cycles from the start of the iteration
    address: int
    previous: Link | None
    is_chase: bool = False  # a load whose address is the previous link's result


class Recurrence(NamedTuple):
    carrier: Location
    latencies: dict[int, int]  # by address, of its instructions
    # The accesses whose addresses come from the chain, if it runs through a load's address. Any of
    # them may be the one that misses on the line which the chain needs.
    chased: frozenset[int]

    @property
    def cycles(self) -> int:
        return sum(self.latencies.values())


class _Node(NamedTuple):
    operation: Operation
    reads: tuple[Location, ...]
    writes: tuple[Location, ...]
    involved: frozenset[Location]  # those, and the registers of its address


def recurrences(body: list[Operation], only_in_memory: bool = False) -> list[Recurrence]:
    """`body` is taken as straight code, so both arms of a branch may lie on one chain."""
    if len(body) > LONGEST_BODY:
        return []
    nodes = list(_nodes(body))
    read_first: dict[Location, None] = {}
    written: set[Location] = set()
    for operation, reads, writes, _ in nodes:
        inputs = *reads, *operation.effects.address
        for each in inputs:
            if each not in written:
                read_first[each] = None
        written.update(writes)
    carriers = [each for each in read_first if isinstance(each, tuple) or not only_in_memory]
    found = (_follow(carrier, nodes) for carrier in carriers if carrier in written)
    return [recurrence for recurrence in found if recurrence]


def written_by(body: list[Operation]) -> set[Location]:
    return {location for node in _nodes(body) for location in node.writes}


def _nodes(body: list[Operation]) -> Iterator[_Node]:
    changing = {register for operation in body for register in operation.effects.writes}
    for operation in body:
        effects = operation.effects
        is_fixed = operation.place and changing.isdisjoint(effects.address) and not effects.atomic
        place = (operation.place,) if is_fixed else ()
        reads = effects.reads + place * effects.loads
        writes = effects.writes + place * effects.stores
        yield _Node(operation, reads, writes, frozenset(reads + writes + effects.address))


def _follow(carrier: Location, nodes: list[_Node]) -> Recurrence | None:
    """The slowest way from the carrier's value at the start of an iteration to that at its end."""
    producers: dict[Location, Link] = {carrier: Link(0, 0, None)}
    pointers: dict[int, int] = {}  # for each access, the instruction that made its address
    for operation, reads, writes, involved in nodes:
        if involved.isdisjoint(producers):
            continue
        effects, address = operation.effects, operation.address
        links = []
        for location in reads:
            if source := producers.get(location):
                cycles = effects.latency + LOAD_LATENCY * isinstance(location, tuple)
                links.append(Link(source.finish + cycles, address, source) if cycles else source)
        for register in effects.address:
            if source := producers.get(register):
                pointers[address] = source.address
                if effects.loads:
                    finish = source.finish + LOAD_LATENCY + effects.latency
                    links.append(Link(finish, address, source, is_chase=True))
        slowest = max(links, key=lambda link: link.finish) if links else None
        for location in writes:
            if slowest:
                producers[location] = slowest
            else:
                producers.pop(location, None)
        if not producers:
            return None
    latencies, has_chase = {}, False
    link = producers.get(carrier)
    while link and link.previous:
        latencies[link.address] = link.finish - link.previous.finish
        has_chase |= link.is_chase
        link = link.previous
    chased = (at for at, maker in pointers.items() if not maker or maker in latencies)
    return Recurrence(carrier, latencies, frozenset(chased if has_chase else ())) if link else None
