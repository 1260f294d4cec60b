import contextlib
import os
from collections import Counter
from pathlib import Path

import pytest
from driver import execute

from whymiss.capture.preloading import preloadable_runtime
from whymiss.interpose import LIBRARY
from whymiss.interpose.layout import (
    BURST,
    CHUNK_ENTRIES,
    EVENT_MASK,
    LOG_VARIABLE,
    RARE,
    THINNING,
    USUAL_CALLS,
    Event,
    State,
)
from whymiss.interpose.log import AllocationLog

ALLOCATES = Path(__file__).parent / "programs/allocates.c"
FOREVER = 2**63


@pytest.fixture
def log():
    with contextlib.closing(AllocationLog()) as log:
        yield log


def logged(command, variables):
    with preloadable_runtime(LIBRARY) as library:
        result = execute(command, env=os.environ | variables | {"LD_PRELOAD": library})
    assert result.returncode == 0, result.stderr
    return result


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_each_block_has_the_stack_that_glibc_finds(build, log, level):
    lines = logged([build(ALLOCATES, level, "-pthread")], log.environment).stdout.splitlines()
    expected = {tuple(map(int, line.split())) for line in lines}
    assert len(lines) == 4 * 40 * 8
    found, freed = set(), set()
    for pid, entries in log.take(FOREVER).items():
        assert (entries["time"][1:] >= entries["time"][:-1]).all()
        for _, address, size, tag in entries.tolist():
            if tag & EVENT_MASK in (Event.ALLOCATE, Event.MAP):
                found.add((pid, address, size, *log.stacks[tag & ~EVENT_MASK][1:USUAL_CALLS]))
                freed.discard((pid, address))
            elif tag in (Event.FREE, Event.UNMAP):
                freed.add((pid, address))
    assert expected <= found
    assert len({each[:2] for each in expected} - freed) <= 8  # glibc's own, at the same places


def test_a_log_that_nobody_reads_drops_entries_and_counts_them(build, log):
    log._chunks["state"][1:] = State.OWNED
    logged([build(ALLOCATES, "-O2", "-pthread"), CHUNK_ENTRIES // 2 + 1000], log.environment)
    assert log.take(0) and 1000 <= log.lost < 1100


def test_of_a_flood_only_a_sample_is_logged_with_its_frees(build, log):
    flood = 2000 * THINNING
    logged([build(ALLOCATES, "-O2", "-pthread"), BURST + RARE + flood], log.environment)
    [entries] = log.take(FOREVER).values()
    counts = Counter((entries["tag"] & EVENT_MASK).tolist())
    assert log.is_thinned and counts[Event.ALLOCATE] == pytest.approx(BURST + RARE, abs=5)
    assert counts[Event.ALLOCATE_ONE_OF_MANY] == pytest.approx(2000, rel=0.05)
    made = counts[Event.ALLOCATE] + counts[Event.ALLOCATE_ONE_OF_MANY]
    assert counts[Event.FREE] == pytest.approx(made, abs=5)


def test_chunks_are_used_again_once_read(build, log):
    program = build(ALLOCATES, "-O2", "-pthread")
    for _ in range(2):
        logged([program, 10 * CHUNK_ENTRIES], log.environment)
        [(pid, entries)] = log.take(FOREVER).items()
        assert (entries["size"] == 24).sum() == 10 * CHUNK_ENTRIES
        assert not log.take(FOREVER, ended=[pid])
        assert not log._chunks["state"].any()


def test_a_path_that_leads_to_another_file_is_left_alone(build, tmp_path):
    (other := tmp_path / "other").write_text("mine")
    logged([build(ALLOCATES, "-O2", "-pthread"), 100], {LOG_VARIABLE: str(other)})
    assert other.read_text() == "mine"
