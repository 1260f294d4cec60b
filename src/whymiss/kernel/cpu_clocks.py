"""The CPU time of other processes."""

import time

CPUCLOCK_SCHED = 2


def cpu_seconds(pid: int) -> float:
    """Of all its threads; 0 once it has gone."""
    try:
        return time.clock_gettime(~pid << 3 | CPUCLOCK_SCHED)  # as clock_getcpuclockid
    except OSError:
        return 0
