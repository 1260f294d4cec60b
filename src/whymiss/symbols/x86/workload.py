"""Shares out a function's instructions among its accesses, whose counts say how often they ran."""

from collections import defaultdict
from functools import cache, lru_cache

from whymiss.errors import WhymissError
from whymiss.symbols.elf import Elf, load_elf
from whymiss.symbols.work import Work
from whymiss.symbols.x86.computing import LONGEST_LOOP, path_without_accesses
from whymiss.symbols.x86.control_flow import Block, Loop, flow_graph
from whymiss.symbols.x86.decode import function_code
from whymiss.symbols.x86.effects import FLAGS, Operation, operations
from whymiss.symbols.x86.recurrences import recurrences, written_by

Amounts = tuple[float, ...]  # the first five fields of a Work
NOTHING: Amounts = (0,) * 5


def work_in(path: str, address: int) -> Work:
    elf = _elf(path)
    if not elf or elf.is_in_plt(address) or (start := elf.function_at(address)) is None:
        return Work()
    return _function_work(elf, start).get(address) or Work()


@lru_cache(maxsize=512)
def _elf(path: str) -> Elf | None:
    """A path is one version of a file: a later one at the same place compares unequal."""
    try:
        return load_elf(path)
    except WhymissError:
        return None


@lru_cache(maxsize=1 << 14)
def _function_work(elf: Elf, start: int) -> dict[int, Work]:
    return work_of(function_code(elf, start), start)


def work_of(code: bytes, start: int) -> dict[int, Work]:
    """By the address of each instruction that touches memory."""
    return _Function(code, start).works()


class _Function:
    def __init__(self, code: bytes, start: int) -> None:
        self._start = start
        everything = list(operations(code, start))
        self._blocks = flow_graph(everything)
        self._counted = _counted_as_they_run(everything, code, start)
        self._latencies: dict[int, int] = {}  # by address, as are the next two
        self._dependent: dict[int, float] = {}
        self._guesses: set[int] = set()
        self._restarted: set[Loop] = set()
        self._chained = cache(self._chained_in_nest)

        bodies: defaultdict[Loop | None, list[Operation]] = defaultdict(list)
        for block in self._blocks:
            bodies[block.loop] += block.operations
        for loop, body in bodies.items():
            self._guesses |= _branches_on_data(body, in_loop=bool(loop))
            if loop:
                self._find_chains(loop, body, bodies.get(loop.outer, []))
            elif len(bodies) == 1:
                self._find_chain_between_calls(body)

    def _find_chain_between_calls(self, body: list[Operation]) -> None:
        """State that a function updates in memory is taken to be the same on its next call."""
        if in_memory := recurrences(body, only_in_memory=True):
            self._latencies |= max(in_memory, key=lambda each: each.cycles).latencies

    def _find_chains(self, loop: Loop, body: list[Operation], around: list[Operation]) -> None:
        if not (found := recurrences(body)):
            return
        longest = max(found, key=lambda each: (bool(each.chased), each.cycles))
        self._latencies |= longest.latencies
        chases: list[frozenset[int]] = []
        for each in found:
            if each.chased and all(map(each.chased.isdisjoint, chases)):
                chases.append(each.chased)
        self._dependent |= {address: 1 / len(chases) for each in found for address in each.chased}
        # The outer loop sets the carrier anew, and not from what the chain has left in it.
        if (
            loop.outer
            and longest.carrier in written_by(around)
            and longest.latencies.keys().isdisjoint(self._chained(loop.outer))
        ):
            self._restarted.add(loop)

    def _chained_in_nest(self, outer: Loop) -> set[int]:
        nest = [op for each in self._blocks if outer.holds(each) for op in each.operations]
        return {address for each in recurrences(nest) for address in each.latencies}

    def works(self) -> dict[int, Work]:
        amounts = {block: self._amounts(block) for block in self._blocks}
        accesses = {
            block: sum(operation.effects.accesses for operation in block.operations)
            for block in self._blocks
        }
        for block in reversed(self._blocks):
            if not accesses[block] and block.address not in self._counted:
                _hand_back(block, amounts)
        # A loop's header is the one block whose work goes back to a later block, its latch.
        for block in reversed(self._blocks):
            if not accesses[block] and block.loop and block is not block.loop.header:
                _hand_back(block, amounts)

        works: dict[int, Work] = {}
        timed: set[Loop | None] = {None}
        for block in self._blocks:
            if not accesses[block]:
                continue
            loop, share = block.loop, 1 / accesses[block]
            instructions, flops, chain, divider, guesses = (n * share for n in amounts[block])
            iterations = 0 if loop in timed else share
            timed.add(loop)
            outer = loop.outer if loop and loop in self._restarted else None
            for address, *_, effects in block.operations:
                if effects.accesses:
                    works[address] = Work(
                        *(instructions, flops, chain, divider, guesses),
                        self._dependent.get(address, 0),
                        int(effects.atomic),
                        int(effects.streaming),
                        loop.header.address if loop else self._start,
                        iterations,
                        outer.header.address if outer else 0,
                        int(effects.calls),
                    )
        return works

    def _amounts(self, block: Block) -> Amounts:
        instructions = flops = chain = divider = 0
        for address, _, _, _, effects in block.operations:
            if address not in self._counted:
                instructions += 1
                flops += effects.flops
                divider += effects.divider
                chain += self._latencies.get(address, 0)
        return instructions, flops, chain, divider, block.operations[-1].address in self._guesses


def _hand_back(block: Block, amounts: dict[Block, Amounts]) -> None:
    """Moves a block's work to those that lead to it, as if each branch went either way as often."""
    moved, amounts[block] = amounts[block], NOTHING
    for source in block.predecessors:
        staying = [each for each in source.successors if not source.loop or source.loop.holds(each)]
        if block in staying:  # a loop is left too seldom to count
            pairs = zip(amounts[source], moved, strict=True)
            amounts[source] = tuple(own + more / len(staying) for own, more in pairs)


def _counted_as_they_run(everything: list[Operation], code: bytes, start: int) -> set[int]:
    return {
        operation.address
        for _, end, target, _, _ in everything
        if max(start, end - LONGEST_LOOP) <= target < end
        for operation in path_without_accesses(code[target - start : end - start], target)
    }


def _branches_on_data(body: list[Operation], in_loop: bool) -> set[int]:
    """A load from an address that the loop never changes is taken to give the same each time."""
    changing = {register for operation in body for register in operation.effects.writes}
    loaded: set[int] = set()
    branches = set()
    for address, _, target, _, effects in body:
        if target and FLAGS in loaded and FLAGS in effects.reads:
            branches.add(address)
        varies = effects.loads and (not in_loop or not changing.isdisjoint(effects.address))
        if varies or not loaded.isdisjoint(effects.reads):
            loaded.update(effects.writes)
        else:
            loaded.difference_update(effects.writes)
    return branches
