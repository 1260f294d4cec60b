"""Pages that lie on another node than the threads that use them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np

from whymiss.advise.findings.cure import Cure
from whymiss.advise.findings.evidence import Evidence
from whymiss.advise.findings.finding import Finding
from whymiss.advise.findings.uses import (
    Numbers,
    Place,
    Use,
    Variable,
    hottest_place,
    numbers,
    total,
)
from whymiss.advise.findings.wording import (
    Language,
    agreeing,
    language_of,
    names,
    share,
    what_ifs,
)
from whymiss.advise.first_touch import chief_touch
from whymiss.text import numbered

_OFTEN_REMOTE = 0.2  # of a variable's reads from memory
_SELDOM_SHARED = 0.25  # the traffic that stays remote with each page on its best node
_ONE_NODE = 0.9
_WRITTEN_ONCE = 1.5  # bytes written, over the size


class Remedy(Enum):
    FIRST_TOUCH = "first-touch"
    BIND = "bind"
    REPLICATE = "replicate"
    INTERLEAVE = "interleave"


class _Cause(NamedTuple):
    remedy: Remedy
    placed_at: Place
    placers: tuple[int, ...]  # threads
    homes: tuple[int, ...]
    user: int | None  # the node, if there is only one


def detect(evidence: Evidence, uses: Sequence[Use]) -> Iterator[Finding]:
    if not total(uses, "remote_dram"):
        return
    alike: defaultdict[_Cause, dict[Variable, float]] = defaultdict(dict)
    chief = evidence.chief([use for use in uses if use["remote_dram"]])
    for variable, own in chief.items():
        if total(own, "remote_dram") >= _OFTEN_REMOTE * _reads(own):
            for cause, remote_share in _diagnose(evidence, variable):
                alike[cause][variable] = remote_share
    for cause, shares in alike.items():
        yield _finding(evidence, cause, shares, [use for use in uses if use.variable in shares])


def _reads(uses: Sequence[Use]) -> float:
    return total(uses, "local_dram") + total(uses, "remote_dram")


def _diagnose(evidence: Evidence, variable: Variable) -> Iterator[tuple[_Cause, float]]:
    """What would help, if anything, and the share of traffic that it would leave remote."""
    traffic, rows = evidence.tables["page_traffic"], evidence.rows_in("page_traffic", [variable])
    if not len(rows):
        return
    nodes, touches = evidence.machine.nodes, evidence.rows_in("first_touches", [variable])
    node, home, address, reads, writes = (
        numbers(traffic, name)[rows].astype(np.int64)
        for name in ("node", "home", "address", "reads", "writes")
    )
    # The traffic of a phase that only sets the data up would go wherever the pages went.
    placing = numbers(evidence.tables["first_touches"], "phase")[touches]
    later = reads * ~np.isin(numbers(traffic, "phase")[rows], placing)
    lines = later if 2 * later[node != home].sum() > reads[node != home].sum() else reads
    lines = lines / max(lines.sum(), 1)
    page = np.unique(address, return_inverse=True)[1]
    pairs, pair = np.unique(page * nodes + node, return_inverse=True)
    firsts = np.flatnonzero(np.diff(pairs // nodes, prepend=-1))
    left = 1 - np.maximum.reduceat(np.bincount(pair, lines), firsts).sum()
    users, homes = np.bincount(node, lines), np.bincount(home, lines)
    user = int(users.argmax()) if users.max() >= _ONE_NODE else None
    if left <= min(_SELDOM_SHARED, lines[node != home].sum() / 2):
        remedy = Remedy.FIRST_TOUCH if user is None else Remedy.BIND
    elif _is_written_once(evidence, variable, int(writes.sum())):
        remedy, left = Remedy.REPLICATE, 0
    elif homes.max() >= 1.5 / nodes:
        remedy, left = Remedy.INTERLEAVE, 1 - 1 / nodes
    else:
        return
    chief_homes = tuple(np.flatnonzero(homes >= 0.1 / nodes).tolist())
    yield _Cause(remedy, *_first_touch(evidence, touches), chief_homes, user), float(left)


def _is_written_once(evidence: Evidence, variable: Variable, write_backs: int) -> bool:
    """Write-backs miss what stays in a cache, and uses miss what libraries store."""
    stored = sum(use["stores"] * use.size for use in evidence.uses if use.variable is variable)
    written_back = write_backs * evidence.machine.caches[-1].line
    return max(stored, written_back) <= _WRITTEN_ONCE * variable.size


def _first_touch(evidence: Evidence, rows: Numbers) -> tuple[Place, tuple[int, ...]]:
    touches = evidence.tables["first_touches"]
    sizes, threads = (numbers(touches, name) for name in ("bytes", "thread"))
    place, touchers = chief_touch(
        (Place.at(touches, row), int(sizes[row]), [int(threads[row])]) for row in rows.tolist()
    )
    return place or Place(None, None, None), touchers


def _finding(
    evidence: Evidence, cause: _Cause, shares: dict[Variable, float], uses: list[Use]
) -> Finding:
    variables, place = list(shares), hottest_place(uses)
    cure = Cure.of(evidence, uses)
    cure.move_pages(cure.by_row(uses, lambda use: shares[use.variable], 0))
    it, are = agreeing(variables, "it", "them"), agreeing(variables, "is", "are")
    placed = f"{are} first touched by {numbered('thread', cause.placers)} at {cause.placed_at}, so"
    lie = agreeing(variables, "lies", "lie")
    placed = f"{placed} {agreeing(variables, 'it', 'they')} {lie}" if cause.placers else lie
    language = language_of(place, variables)
    directive = {Language.FORTRAN: "!$omp parallel do", Language.RUST: "par_iter_mut"}
    changes = {
        Remedy.FIRST_TOUCH: f"Initialise {it} in a parallel loop "
        f"({directive.get(language, '#pragma omp parallel for')}) that divides {it} among the "
        f"threads as the loop at {place} does, and pin the threads.",
        Remedy.BIND: f"Node {cause.user} is the only user, so let a thread there initialise {it}.",
        Remedy.REPLICATE: f"All nodes read {it} and none writes again, so give each node a copy.",
        Remedy.INTERLEAVE: f"All nodes use the same pages, so spread {it} over the nodes' memories "
        "with numa_alloc_interleaved, or run under numactl --interleave=all.",
    }
    return Finding(
        "remote",
        variables,
        place,
        f"{names(variables)} {placed} on {numbered('node', cause.homes)}: "
        f"{share(total(uses, 'remote_dram'), _reads(uses))} of the reads from memory are remote.",
        changes[cause.remedy],
        cure,
        uses,
        what_ifs(
            cause.remedy.value, variables, f"node={cause.user}" * (cause.remedy == Remedy.BIND)
        ),
    )
