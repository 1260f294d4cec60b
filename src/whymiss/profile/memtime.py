"""The memtime of a whole run, as it would add to wall time."""

from pathlib import Path

from whymiss.errors import WhymissError
from whymiss.profile.reader import open_profile

# Threads and ranks run side by side, and a thread's clock counts its waits for the others.
_LONGEST_PATH = """
    SELECT machine, max(memtime) AS memtime FROM (
        SELECT machine, run, sum(memtime) AS memtime FROM costs
        GROUP BY machine, run, process, thread
        UNION ALL SELECT machine, run, ended FROM threads
    ) GROUP BY machine HAVING max(memtime) > 0 ORDER BY min(run)
"""


def memtimes(path: Path) -> dict[str, float]:
    """By machine, in the profile's order."""
    with open_profile(path) as profile:
        if profile.is_partial():
            raise WhymissError(f"{path} covers only part of a run; profile it again to its end.")
        rows = profile.rows(_LONGEST_PATH)
    if not rows:
        raise WhymissError(f"{path} has no memtime; name a profile from `run` or `replay`.")
    return {row["machine"]: row["memtime"] for row in rows}
