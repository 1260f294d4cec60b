import contextlib
import os
import sys

import pytest
from driver import started

from whymiss.placement.census import family
from whymiss.placement.pins import Pins

SPAWNER = """
import sys, threading
for line in sys.stdin:
    (thread := threading.Thread(target=threading.Event().wait, daemon=True)).start()
    print(thread.native_id, flush=True)
"""
CPUS = os.sched_getaffinity(0)


@pytest.mark.skipif(len(CPUS) < 2, reason="one CPU")
def test_a_thread_that_starts_in_mid_move_is_not_left_on_one_cpu(monkeypatch):
    set_affinity, heirs = os.sched_setaffinity, []
    with (
        contextlib.closing(Pins()) as pins,
        started([sys.executable, "-S", "-c", SPAWNER], text=True) as process,
    ):

        def set_and_spawn(thread, mask):
            set_affinity(thread, mask)
            print(file=process.stdin, flush=True)
            heirs.append(int(process.stdout.readline()))

        pins.follow(family([process.pid]))
        with monkeypatch.context() as patch:
            patch.setattr(os, "sched_setaffinity", set_and_spawn)
            pins.move(process.pid, process.pid, min(CPUS), CPUS)
        assert os.sched_getaffinity(heirs[0]) == {min(CPUS)}
        pins.follow(family([process.pid]))
        assert [os.sched_getaffinity(heir) for heir in heirs] == [CPUS, CPUS]
