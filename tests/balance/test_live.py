"""What can be seen of `whymiss balance` with one node. tests/guest has the rest."""

import contextlib
import os
import signal
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from driver import TIMEOUT, WHYMISS, execute, started, whymiss
from sampling.support import unprivileged

from whymiss.events.records import RECORD_FIELDS, Kind, tag
from whymiss.placement.census import Speedometer
from whymiss.placement.observations import HUGE_PAGE, PAGE
from whymiss.placement.regions import Regions
from whymiss.placement.sources.blindness import has_blind_loops
from whymiss.placement.sources.sampled import Sampled, Timed
from whymiss.placement.sources.skimming import Skimmer
from whymiss.sampling.samples import Batch, Samples
from whymiss.sampling.sources import Source

LOOPS = Path(__file__).parent / "programs" / "loops.c"
CPUS = os.sched_getaffinity(0)
needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="one CPU leaves no choice")

# The real command line, on a computer where the program's CPU is slow until it is moved.
WITH_A_SLOW_CPU = """
import os, sys, whymiss.cli, whymiss.placement.census as census
slow, program = {}, int(sys.argv[sys.argv.index("--pid") + 1])
def speeds(self, ours):
    global slow
    if any(ours.values()) and os.sched_getaffinity(program) == os.sched_getaffinity(0):
        slow = {max(ours, key=ours.get): 0.3}
    return slow
census.Speedometer.speeds = speeds
whymiss.cli.main()
"""
# Spins, and starts a child whenever it reads a line.
SPINNER = """
import select, subprocess, sys
print(flush=True)
while True:
    if select.select([0], [], [], 0)[0] and sys.stdin.readline():
        print(subprocess.Popen(["sleep", "600"]).pid, flush=True)
"""


def eventually(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextlib.contextmanager
def pinned(*options):
    """A program, and a balancer that has just moved its thread."""
    with started([sys.executable, "-uc", SPINNER], text=True, bufsize=1) as program:
        program.stdout.readline()
        words = "balance", "--pid", program.pid, "--interval", 0.1, "--duration", TIMEOUT, *options
        with started([sys.executable, "-c", WITH_A_SLOW_CPU, *words], text=True) as balancer:
            line = next(line for line in balancer.stderr if f"thread {program.pid} " in line)
            assert "its CPU gave it 30% of the speed" in line
            yield program, balancer


@needs_two_cpus
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_affinities_come_back_however_it_ends(number):
    with pinned() as (program, balancer):
        assert os.sched_getaffinity(program.pid) < CPUS
        os.kill(balancer.pid, signal.SIGSTOP)  # so that it never sees the child
        print(file=program.stdin)
        child = int(program.stdout.readline())
        assert os.sched_getaffinity(child) < CPUS
        os.killpg(balancer.pid, number)
        os.killpg(balancer.pid, signal.SIGCONT)
        assert balancer.wait(TIMEOUT) == (-number if number == signal.SIGKILL else 0)
        eventually(lambda: os.sched_getaffinity(program.pid) == os.sched_getaffinity(child) == CPUS)
        assert program.poll() is None


@needs_two_cpus
def test_a_binding_that_the_user_makes_meanwhile_stays():
    with pinned() as (program, balancer):
        own = CPUS - os.sched_getaffinity(program.pid)
        os.sched_setaffinity(program.pid, own)
        balancer.terminate()
        assert "threads 1 time" in balancer.stderr.read()
        assert os.sched_getaffinity(program.pid) == own


@needs_two_cpus
def test_dry_run_moves_no_thread():
    with pinned("--dry-run") as (program, balancer):
        assert os.sched_getaffinity(program.pid) == CPUS
        balancer.terminate()
        assert "Would have moved threads" in balancer.stderr.read()


@pytest.mark.parametrize("source", ["auto", "timer", "bursts"])
def test_a_command_keeps_its_streams_status_and_real_cpus(source):
    script = "cat; grep Cpus_allowed_list /proc/self/status; exit 5"
    words = ["balance", "--source", source.upper(), "--", "taskset", "-c", max(CPUS), "sh", "-c"]
    result = whymiss(*words, script, input="in\n")
    assert result.stdout.split() == ["in", "Cpus_allowed_list:", str(max(CPUS))]
    assert result.returncode == 5 and "Moved nothing." in result.stderr


@pytest.mark.skipif(Path("/sys/devices/system/node/node1").exists(), reason="it has several")
def test_with_one_node_it_says_what_it_can_do_and_takes_several_processes():
    with started(["sleep", 600]) as one, started(["sleep", 600]) as other:
        result = whymiss("balance", "--pid", f"{one.pid}, {other.pid}", "--duration", 0.3)
        assert one.poll() is other.poll() is None
    assert "one node" in result.stderr and "off slow or busy cores" in result.stderr
    assert result.returncode == 0


@pytest.mark.skipif(os.geteuid(), reason="only root can start processes as two users")
def test_without_permission_it_says_what_it_can_do():
    with started(["sleep", 600]) as roots:
        words = [*unprivileged(), *WHYMISS, "balance", "--pid", roots.pid, "--duration", 0.1]
        refused, watched = execute(words), execute([*words, "--dry-run"])
    assert refused.returncode and "add --dry-run" in refused.stderr
    assert watched.returncode == 0 and "can only be watched" in watched.stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "Give one thing"),
        (["--pid", "999999999"], "There is no process"),
        (["--source", "bursts", "--pid", os.getpid()], "a program that whymiss starts"),
        (["--source", "psychic", "--", "true"], "choose from auto"),
        (["--interval", "0", "--", "true"], "--interval is 0"),
        (["--source", "bursts", "--", "/nonexistent"], "/nonexistent"),
    ],
)
def test_refusals(options, words):
    result = whymiss("balance", *options)
    assert result.returncode and words in result.stderr and "Traceback" not in result.stderr


def test_the_timer_finds_the_pages_of_a_sweep(build):
    with started([build(LOOPS, "-O1")], text=True) as program:
        start, size = map(int, program.stdout.readline().split())
        with contextlib.closing(Timed([program.pid], False, pytest.fail)) as source:
            seen = []
            eventually(lambda: seen.extend(source.take().tolist()) or len(seen) > 50)
    inside = [a for _, thread, a, *_ in seen if thread == program.pid and 0 <= a - start < size]
    assert len(inside) > 0.9 * len(seen)
    assert len({address // PAGE for address in inside}) > 25


def test_hardware_samples_count_by_their_latency(monkeypatch):
    columns = {"pid": [7] * 4, "tid": [7, 7, 7, 8], "latency": [20, 180, 600, 300]}
    columns["address"] = [0x1000, 0x2000, 0x3000, 0x4000]
    samples = Samples(np.zeros(4), **{name: np.array(each) for name, each in columns.items()})
    sampler = mock.Mock(**{"drain.return_value": Batch(samples, ())})
    monkeypatch.setattr("whymiss.placement.sources.sampled.Sampler", lambda *_, **__: sampler)
    seen = Sampled(Source("stand-in", ()), [7], False).take()
    assert seen["address"].tolist() == [0x2000, 0x3000, 0x4000]  # the first was a hit
    assert seen["share"] == pytest.approx([0.5 * 180 / 800, 0.5 * 600 / 800, 0.5])


def test_loops_that_hide_their_addresses_are_found(build):
    assert has_blind_loops(build(LOOPS, "-O1", "-DCHASE"))
    assert not has_blind_loops(build(LOOPS, "-O1"))


def test_a_summarised_loop_counts_for_all_its_lines():
    """1,000 lines in a loop of stride 16, against one line that is read 1,000 times."""
    load, start, hot = tag(Kind.LOAD, 1), 1 << 20, 1 << 30
    loop = [(start, load), (start + 16, load), (3998, tag(Kind.REPEAT, 1))]
    skimmer = Skimmer()
    skimmer.add(np.array([*loop, (5, tag(Kind.FREE)), *[(hot, load)] * 1000], RECORD_FIELDS))
    drawn, novelty = skimmer.draw(2000, np.random.default_rng(0))
    assert novelty == 1
    swept = drawn[drawn != hot]
    assert len(swept) > 1980
    assert start <= swept.min() < start + 1000 and start + 63_000 < swept.max() < start + 64_000


def test_a_thread_that_keeps_to_a_few_lines_hardly_waits_for_them():
    skimmer = Skimmer()
    skimmer.add(np.array([(PAGE, tag(Kind.LOAD, 1))] * 1000, RECORD_FIELDS))
    assert skimmer.draw(10, np.random.default_rng(0))[1] == 8 / 1000


def test_only_unbound_private_memory_may_move(tmp_path):
    policies = {
        0x200000: "default anon=3 N0=3",
        0x400000: "bind:0 anon=3",
        0x600000: "prefer (many):0-1 anon=3",
        0x800000: "default file=/a\\040mapmax=b mapped=2 N0=2",
        0xA00000: "default file=/lib.so mapped=2 mapmax=9",
        0xC00000: "local anon=512",
    }
    (tmp_path / "numa_maps").write_text("".join(f"{a:08x} {p}\n" for a, p in policies.items()))
    entry = "{:08x}-{:08x} rw-p 0 0:0 0\nKernelPageSize:  4 kB\nAnonHugePages:  {} kB\n"
    entries = (entry.format(a, a + 0x100000, 2048 * (a == 0xC00000)) for a in policies)
    (tmp_path / "smaps").write_text("".join(entries))
    assert list(Regions(tmp_path).movable(range(0x280000, 1 << 30))) == [
        (range(0x280000, 0x300000), PAGE),
        (range(0x800000, 0x900000), PAGE),
        (range(0xC00000, 0xD00000), HUGE_PAGE),
    ]


def test_a_cpu_is_slow_by_its_kind_or_by_other_work(tmp_path):
    for cpu, capacity in enumerate([1024, 512, 1024, 1024, 1000]):
        directory = tmp_path / f"sys/devices/system/cpu/cpu{cpu}"
        directory.mkdir(parents=True)
        (directory / "cpu_capacity").write_text(f"{capacity}\n")
    (tmp_path / "proc").mkdir()

    def pass_time(ticks, busy):
        lines = (
            f"cpu{n} {ticks * b} 0 0 {ticks * (1 - b)} 0 0 0 0 0 0\n" for n, b in enumerate(busy)
        )
        (tmp_path / "proc/stat").write_text("".join(lines))

    pass_time(0, [0] * 5)
    speedometer = Speedometer(range(5), tmp_path)
    pass_time(100 * os.sysconf("SC_CLK_TCK"), [1, 0, 1, 1, 0])
    speeds = speedometer.speeds({0: 100, 2: 25})
    assert speeds == pytest.approx({1: 0.5, 2: 0.25, 3: 0.5}, abs=0.01)
