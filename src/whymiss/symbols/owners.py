"""Chooses among the names for a heap object: a block can have dozens of pointers to it."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import IntEnum

from whymiss.symbols.paths import members
from whymiss.symbols.pointers import Reference
from whymiss.symbols.variables import Scope

MOST_SEARCHES = 64  # for one object's owner, before what is known has to do


class Claim(IntEnum):
    """How good a name is. The best comes first."""

    OWNER = 0  # leads to the member that the block was assigned to: mesh.cells for m->cells
    HEIR = 1  # has the block now that the variable that it was assigned to has gone
    ASSIGNED = 2
    HOLDER = 3  # some other variable, or a member of one
    ALIAS = 4  # a parameter, a reference, or a pointer into the middle


Rank = tuple[Claim, bool, bool, bool, int, bool]


@dataclass
class Ownership:
    """What is known so far about the name of one heap object."""

    assigned: Reference | None
    seen: Reference | None = None  # the best way to it in the running program
    rank: Rank | None = None
    searches: int = 0

    @property
    def is_settled(self) -> bool:
        if self.searches >= MOST_SEARCHES or (self.assigned and _is_permanent(self.assigned)):
            return True
        good_enough = Claim.HEIR if self.assigned else Claim.HOLDER
        return bool(self.seen and self.rank and self.rank[0] <= good_enough) and _is_permanent(
            self.seen
        )

    @property
    def best(self) -> Reference | None:
        if not self.assigned or not self.seen or not self.rank:
            return self.assigned or self.seen
        winner, loser = self.assigned, self.seen
        if self.rank[0] < Claim.ASSIGNED:
            winner, loser = loser, winner
        if not winner.element:  # a void pointer
            return winner._replace(element=loser.element, skew=loser.skew)
        return winner

    def consider(self, reference: Reference, running: Collection[Scope]) -> None:
        """`running` holds the functions that have not returned."""
        rank = (
            self._claim(reference, running),
            reference.is_borrowed,
            reference.skew > 0,
            not _is_permanent(reference),  # or the name would depend on where a pause fell
            len(members(reference.steps)),
            reference.element is None,
        )
        if self.rank is None or rank < self.rank:
            self.seen, self.rank = reference, rank

    def _claim(self, reference: Reference, running: Collection[Scope]) -> Claim:
        assigned = self.assigned
        if not assigned:
            return Claim.ALIAS if reference.is_borrowed or reference.skew else Claim.HOLDER
        if reference.is_member and assigned.is_member and reference.leaf == assigned.leaf:
            return Claim.OWNER if assigned.is_borrowed or not reference.is_borrowed else Claim.ALIAS
        if reference.is_borrowed and not reference.is_member:
            return Claim.ALIAS
        if reference.skew and not assigned.skew:
            return Claim.ALIAS
        # Another thread's stack does not show whether the allocating function has returned.
        is_telling = not reference.function or any(function.is_main for function in running)
        has_gone = assigned.function and assigned.function not in running and is_telling
        was_lent = assigned.is_borrowed and not reference.is_borrowed
        return Claim.HEIR if has_gone or was_lent else Claim.HOLDER


def _is_permanent(reference: Reference | None) -> bool:
    """Whether its root is a global or a variable of main, which nothing outlives."""
    if not reference or reference.is_borrowed:
        return False
    function = reference.function
    return not function or function.is_main
