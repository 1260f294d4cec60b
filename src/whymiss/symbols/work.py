"""What the processor has to do, besides reaching memory, for each access that a site makes."""

from typing import NamedTuple


class Work(NamedTuple):
    """A site's share of the code round it. The defaults stand for code that was not read."""

    instructions: float = 3.0
    flops: float = 0.0
    chain: float = 0.0  # cycles on the longest chain from one iteration of its loop to the next
    divider: float = 0.0  # cycles for which divisions and roots keep their unit busy
    guesses: float = 0.0  # branches on loaded data, which the processor may mispredict
    dependent: float = 0.0  # 1 if the next iteration's address waits for it; 1/n among n chains
    atomic: int = 0
    streaming: int = 0  # 1 for a non-temporal store
    loop: int = 0  # the address of its innermost loop, or else of its function
    iterations: float = 0.0  # of that loop
    outer: int = 0  # the loop round that one, if the chain starts afresh in each of its iterations
    calls: int = 0  # 1 for the store of a return address


def work_at(elf_path: str, address: int) -> Work:
    """The first call for a function reads all of it, and the others only look up."""
    from whymiss.symbols.x86.workload import work_in

    return work_in(elf_path, address)
