"""Finds an OpenMP region's line from the function that the compiler has made of its body.

The call that starts a region will not do: GCC gives it the line of whatever came before, and at
the end of a function it is a jump, which leaves only the caller's call to be seen.
"""

from bisect import bisect_left
from collections.abc import Callable

from whymiss.events.sites import CodeAddress, Sites


class OutlinedFunctions:
    """One has no sites until it has run, so meanwhile a negative number stands for its first."""

    def __init__(self, sites: Sites, code_at: Callable[[int], CodeAddress | None]) -> None:
        self._sites, self._code_at = sites, code_at
        self._known: dict[CodeAddress, tuple[int, int]] = {}  # the stand-in, and a call

    def stand_in(self, address: int, call: int) -> int:
        """Older traces do not name the function, and so keep the call."""
        if not (entry := self._code_at(address)):
            return call
        return self._known.setdefault(entry, (~len(self._known), call))[0]

    def first_sites(self) -> dict[int, int]:
        """By stand-in. A function's prologue has the line of its directive."""
        paths = {entry.path for entry in self._known}
        ordered = sorted((at, n) for n, at in enumerate(self._sites.addresses) if at.path in paths)
        sites = {}
        for entry, (stand_in, call) in self._known.items():
            later = ordered[(index := bisect_left(ordered, (entry, 0))) : index + 1]
            sites[stand_in] = next((site for at, site in later if at.path == entry.path), call)
        return sites
