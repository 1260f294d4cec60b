"""Data that lies on another node than the threads that use it."""

from collections.abc import Iterator, Sequence

import numpy as np

from whymiss.advise.findings.sampled.clues import Clues, Lead
from whymiss.advise.findings.uses import Place, Use, Variable, hottest_place, total
from whymiss.advise.findings.wording import names, share, what_ifs
from whymiss.text import numbered

_OFTEN_REMOTE = 0.2  # of a variable's memory time
_PARTS = 16
_ONE_USER = 0.8  # of the time on each part of a variable


def detect(clues: Clues, uses: Sequence[Use]) -> Iterator[Lead]:
    memory = clues.machine.memory
    slowdown = max(memory.remote_latency / max(memory.latency, 1), 1.2)
    for variable, own in clues.chief(uses).items():
        if (remote := total(own, "remote_memtime")) < _OFTEN_REMOTE * total(own):
            continue
        place, has_owners = hottest_place(own), _has_owners(clues, variable)
        yield Lead(
            "remote",
            [variable],
            place,
            f"{share(remote, total(own))} of the time on {names([variable])} at {place} is on "
            f"another node's memory.{_first_touch(clues, variable)}",
            f"Initialise it in a parallel loop that divides it among the threads as the loop at "
            f"{place} does, and pin the threads."
            if has_owners
            else "If the algorithm allows, give each node its own part or a copy; or else spread "
            "it over the nodes with numactl --interleave=all.",
            own,
            (slowdown**0.5, 2 * slowdown),  # the home's bandwidth may be the limit too
            what_ifs("first-touch" if has_owners else "interleave", [variable]),
            is_certain=has_owners,
            memtime=remote,
        )


def _has_owners(clues: Clues, variable: Variable) -> bool:
    """Whether each part has one node as its user. A page has too few samples to tell."""
    rows = clues.rows_in("page_traffic", variable)
    if not len(rows):
        return False
    address, node, memtime = (
        clues.column("page_traffic", name)[rows] for name in ("address", "node", "memtime")
    )
    place = (address - address.min()).astype(np.float64)
    node = np.unique(node, return_inverse=True)[1]
    parts = min(_PARTS * (node.max() + 1), len(rows) // _PARTS + 1)
    times = np.zeros((parts, node.max() + 1))
    np.add.at(
        times, (np.minimum(place / (place.max() + 1) * parts, parts - 1).astype(int), node), memtime
    )
    return bool(times.max(axis=1).sum() >= _ONE_USER * times.sum())


def _first_touch(clues: Clues, variable: Variable) -> str:
    rows = clues.rows_in("first_touches", variable)
    if not len(rows):
        return ""
    sizes, threads = (clues.column("first_touches", name)[rows] for name in ("bytes", "thread"))
    place = Place.at(clues.tables["first_touches"], int(rows[sizes.argmax()]))
    chief = threads[sizes >= sizes.max() / _PARTS].tolist()
    return f" It is first touched by {numbered('thread', chief)} at {place}."
