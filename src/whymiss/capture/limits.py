"""The resource limits that following programs needs."""

import resource

from whymiss.capture.layout import ARENA_SIZE
from whymiss.errors import WhymissError


def check_limits() -> None:
    """Arenas are sparse, but these limits count their whole size. whymiss maps several."""
    for limit, option, needed in (
        (resource.RLIMIT_AS, "-v", 3 * ARENA_SIZE),
        (resource.RLIMIT_FSIZE, "-f", ARENA_SIZE),
    ):
        if 0 <= resource.getrlimit(limit)[0] < needed:
            raise WhymissError(
                f"`ulimit {option}` leaves no room for whymiss's sparse shared memory; "
                f"raise it to {-(-needed >> 30)} GiB or more."
            )
