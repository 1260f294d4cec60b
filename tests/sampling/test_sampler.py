"""The real rings of this kernel, fed by software events."""

import mmap
import os
import resource
import sys
import threading
import time

import numpy as np
import pytest
from driver import execute, started
from sampling.files import record
from sampling.support import PAGE, Toucher, unprivileged
from toolchain import need

from whymiss.errors import WhymissError
from whymiss.sampling import (
    REGISTERS,
    Batch,
    Sampler,
    page_faults,
    read_perf_data,
    split_records,
    targets,
    timer,
)
from whymiss.sampling import sampler as sampler_module
from whymiss.sampling.system import setting
from whymiss.sampling.tap import Tap

pytestmark = pytest.mark.usefixtures("perf_events")
STRAY = 4  # faults that a process may take besides, as when the kernel moves a page
MARK = 0x1234ABCD  # in r12 while the toucher spins


def test_samples_old_threads_new_threads_and_children_exactly_once(toucher):
    before = time.monotonic_ns()
    with Sampler(page_faults(), pids=toucher.pid) as sampler:
        touches = [toucher.ask(letter, 300) for letter in "monf"]
    batch = sampler.drain()
    assert len({each.tid for each in touches}) == 4
    for each, pid in zip(touches, [toucher.pid] * 3 + [touches[3].tid], strict=True):
        samples = each.among(batch.samples)
        assert samples.address.tolist() == each.addresses
        assert set(zip(samples.pid, samples.tid, strict=True)) == {(pid, each.tid)}
    samples = batch.samples
    assert before < samples.time[0] <= samples.time[-1] < time.monotonic_ns()
    assert (np.diff(samples.time.astype(np.int64)) >= 0).all()
    assert set(samples.period) == {1}
    assert samples.latency is samples.data_source is samples.registers is samples.physical is None
    assert (batch.lost, batch.throttled) == (0, 0)
    tasks = {(each.kind, each.tid) for each in batch.tasks}
    assert {("comm", touches[1].tid), ("fork", touches[2].tid), ("fork", touches[3].tid)} <= tasks


def test_each_sample_has_its_cpu(toucher):
    cpus, touches = sorted(os.sched_getaffinity(0))[:4], []
    with Sampler(page_faults(), pids=[toucher.pid]) as sampler:
        for cpu in cpus:
            os.sched_setaffinity(toucher.pid, {cpu})
            touches.append(toucher.ask("m", 10))
    samples = sampler.drain().samples
    assert [each.among(samples).cpu.tolist() for each in touches] == [[cpu] * 10 for cpu in cpus]


def test_attaching_reports_what_was_mapped_already(toucher, toucher_path):
    with Sampler(page_faults(), pids=toucher.pid) as sampler:
        mappings = sampler.drain().mappings
    assert any(each.path == str(toucher_path) and each.executable for each in mappings)
    [region] = [m for m in mappings if m.start <= toucher.region < m.start + m.size]
    assert (region.path, region.executable, region.time) == ("//anon", False, 0)


def test_a_thread_born_while_attaching_is_sampled_exactly_once(monkeypatch):
    """It inherits from a thread that is already open, and also turns up in /proc."""
    go, real_open, memory = threading.Event(), targets.Targets.open, []

    def touch():
        go.wait()
        memory.append(region := mmap.mmap(-1, 50 * PAGE))
        region[8::PAGE] = bytes(50)

    late = threading.Thread(target=touch)

    def open_then_start(self, *arguments):
        descriptor = real_open(self, *arguments)
        if late.ident is None:
            late.start()
        return descriptor

    monkeypatch.setattr(targets.Targets, "open", open_then_start)
    with Sampler(page_faults()) as sampler:
        go.set()
        late.join()
    samples, start = sampler.drain().samples, np.frombuffer(memory[0], np.uint8).ctypes.data
    inside = samples[(samples.address >= start) & (samples.address < start + 50 * PAGE)]
    assert inside.tid.tolist() == [late.native_id] * 50


def test_attaches_to_a_process_that_never_stops_starting_threads(toucher):
    toucher.ask("c", 0)
    with Sampler(page_faults(), pids=toucher.pid) as sampler:
        touched = toucher.ask("o", 20)
    assert touched.among(sampler.drain().samples).address.tolist() == touched.addresses


def once_ready(process):
    process.stdout.readline()
    return process.pid


def test_begins_at_exec_and_ends_with_the_process(toucher_path):
    need("readelf")
    with (
        started(
            ["sh", "-c", f"echo; read go; exec {toucher_path}"], text=True, bufsize=1
        ) as process,
        Sampler(page_faults(), pids=once_ready(process), on_exec=True) as sampler,
    ):
        process.stdin.write("\n")
        toucher = Toucher(process)
        touched = toucher.ask("n", 100)
        toucher.end()
        batch = Batch.join(list(sampler))
        assert not sampler.is_running and not sampler.wait()
    assert touched.among(batch.samples).address.tolist() == touched.addresses
    assert (batch.tasks[0].kind, batch.tasks[0].name) == ("exec", "toucher")
    assert batch.tasks[-1].kind == "exit"
    assert any(m.start <= toucher.region < m.start + m.size for m in batch.mappings)
    notes = execute(["readelf", "-n", toucher_path]).stdout
    assert all(m.build_id in notes for m in batch.mappings if m.path == str(toucher_path))


def test_records_wrap_around_a_small_ring_whole(toucher):
    with Sampler(page_faults(), pids=toucher.pid, ring_size=PAGE) as sampler:
        for _ in range(40):  # 56-byte samples, so that some straddle the end
            touched = toucher.ask("m", 37)
            assert touched.among(sampler.drain().samples).address.tolist() == touched.addresses
    assert sampler.lost == 0


@pytest.mark.parametrize("more_follows", [True, False])
def test_overflow_is_counted(toucher, tmp_path, more_follows):
    """The kernel tells of a loss with the next record; if none follows, it must be asked."""
    os.sched_setaffinity(toucher.pid, {min(os.sched_getaffinity(0))})
    first = toucher.ask("m", 1).addresses[0]  # so that its own code causes no more faults
    batches, is_held, go = [], threading.Event(), threading.Event()

    def handler(batch):
        batches.append(batch)
        is_held.set()
        go.wait()

    options = {"ring_size": PAGE, "handler": handler, "output": tmp_path / "out"}
    with Sampler(page_faults(), pids=toucher.pid, **options) as sampler:
        try:
            is_held.wait()
            toucher.ask("m", 1000)
            if more_follows:
                batches.append(sampler.drain())
                toucher.ask("m", 5)
        finally:
            go.set()
    batch = Batch.join(batches)
    kept = ((batch.samples.address - first) <= 1005 * PAGE).sum()
    assert 900 < batch.lost == sampler.lost
    assert 0 <= batch.lost + kept - (1000 + 5 * more_follows) <= STRAY
    assert read_perf_data(tmp_path / "out").lost == batch.lost


def test_what_nobody_drains_is_bounded_and_counted(toucher, monkeypatch):
    monkeypatch.setattr(sampler_module, "BACKLOG", 1)
    with Sampler(page_faults(), pids=toucher.pid) as sampler:
        toucher.ask("m", 500)
    batch = sampler.drain()
    assert len(batch.samples) == 0 and batch.lost >= 500


def test_a_period_takes_every_nth_event(toucher):
    os.sched_setaffinity(toucher.pid, {min(os.sched_getaffinity(0))})
    with Sampler(" Minor-Faults ", pids=toucher.pid, period=10, fields=["Address", "period"]) as s:
        touched = toucher.ask("m", 1000)
    samples = touched.among(s.drain().samples)
    assert np.median(np.diff(samples.address)) == 10 * PAGE and set(samples.period) == {10}
    assert abs(len(samples) - 100) <= STRAY and samples.ip is None


def test_timer_samples_hold_registers_and_stacks(toucher):
    events = [timer(), timer(frequency=200, stack_size=256)]
    with Sampler(events, pids=toucher.pid, period=500_000) as sampler:
        toucher.ask("s", 100)
    samples = sampler.drain().samples
    registers = dict(zip(REGISTERS, samples.registers.T, strict=True))
    assert (registers["rip"] == samples.ip).all() and not samples.in_kernel.any()
    assert (registers["r12"] == MARK).mean() > 0.8
    assert set(samples.period[samples.event == 0]) == {500_000}
    assert set(map(len, samples.stacks[samples.event == 0])) == {0}
    spinning = samples[(samples.event == 1) & (registers["r12"] == MARK)]
    with open(f"/proc/{toucher.pid}/mem", "rb", buffering=0) as memory:
        memory.seek(int(spinning.registers[0, REGISTERS.index("rsp")]))
        assert spinning.stacks[0][-32:] == memory.read(256)[-32:]  # beyond main's frame


def test_throttling_is_counted(monkeypatch):
    """Only a system-wide setting could make the kernel throttle, so its record is slipped in."""
    throttles, read = iter([record(5, bytes(56))] * 3), Tap.read
    monkeypatch.setattr(Tap, "read", lambda tap: read(tap) + b"".join(throttles))
    with Sampler(page_faults()) as sampler:
        pass
    assert sampler.drain().throttled == sampler.throttled == 3


def test_raw_records_are_the_kernels(toucher):
    with Sampler(page_faults(), pids=toucher.pid, raw=True, fields=["address"]) as sampler:
        touched = toucher.ask("m", 5)
    bodies = [body for type, _, body in split_records(sampler.drain().raw) if type == 9]
    addresses = {int.from_bytes(body[24:32], "little") for body in bodies}  # after id, tid, time
    assert addresses >= set(touched.addresses)


def test_perf_script_reads_the_file_alike(toucher, tmp_path):
    need("perf")
    path = tmp_path / "perf.data"
    with Sampler([page_faults(), timer()], pids=toucher.pid, output=path) as sampler:
        toucher.ask("n", 200)
        toucher.ask("s", 20)
    live, read = sampler.drain(), read_perf_data(path)
    samples = live.samples
    for name, column in read.samples.in_time_order().columns().items():
        assert (column == getattr(samples, name)).all(), name
    assert read.events == live.events + read.events[-1:]
    assert (read.mappings, read.tasks, read.warnings) == (live.mappings, live.tasks, ())
    assert path.stat().st_mode & 0o077 == 0

    script = execute(["perf", "script", "-i", path, "--ns", "-F", "comm,tid,time,event,ip,sym"])
    rows = [line.split() for line in script.stdout.splitlines()]
    assert [(int(r[1]), int(r[2].replace(".", "")[:-1]), r[3], int(r[4], 16)) for r in rows] == [
        (tid, time, f"{live.events[event].name}:", ip)
        for tid, time, event, ip in zip(
            samples.tid, samples.time, samples.event, samples.ip, strict=True
        )
    ], script.stderr
    assert {row[0] for row in rows} == {"toucher"}
    assert sum(row[5] == "touch" for row in rows) >= 200


def test_a_file_is_replaced_only_by_force(tmp_path):
    (path := tmp_path / "perf.data").write_text("earlier")
    descriptors = os.listdir("/proc/self/fd")
    with pytest.raises(WhymissError, match="exists"):
        Sampler(page_faults(), output=path).start()
    assert path.read_text() == "earlier"
    with Sampler(page_faults(), output=path, force=True):
        pass
    assert read_perf_data(path).events[0].role == "faults"
    assert os.listdir("/proc/self/fd") == descriptors


def test_a_full_disk_is_an_error_and_leaves_nothing_open():
    descriptors = os.listdir("/proc/self/fd")
    with pytest.raises(WhymissError, match="No space"):
        Sampler(page_faults(), output="/dev/full", force=True).start()
    assert os.listdir("/proc/self/fd") == descriptors


def test_a_handler_may_stop_the_sampler_and_its_failure_is_not_lost():
    sampler = Sampler(page_faults(), handler=lambda batch: sampler.stop())
    with sampler:
        while sampler.wait():
            pass
    with pytest.raises(ZeroDivisionError), Sampler(page_faults(), handler=lambda batch: 1 / 0):
        pass


def test_takes_more_descriptors_than_the_soft_limit_and_puts_it_back(toucher):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    low = len(os.listdir("/proc/self/fd")) + 8
    resource.setrlimit(resource.RLIMIT_NOFILE, (low, hard))
    try:
        with Sampler([page_faults()] * 8, pids=toucher.pid) as sampler:
            touched = toucher.ask("m", 3)
        assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] == low
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    assert len(touched.among(sampler.drain().samples)) == 8 * 3


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"source": "mem-lods"}, "no event `mem-lods`"),
        ({"source": []}, "No event"),
        ({"fields": ["adress"]}, "no field `adress`"),
        ({"period": 0}, "period is 0"),
        ({"period": 1, "frequency": 1}, "one of them"),
        ({"latency_threshold": -1}, "negative"),
        ({"ring_size": 5000}, "power of two"),
        ({"interval": 0}, "positive"),
        ({"pids": []}, "at least one pid"),
        ({"pids": 1 << 23}, "no process"),
        ({"pids": 1, "system_wide": True}, "one or the other"),
    ],
)
def test_bad_settings_are_explained(options, words):
    with pytest.raises(WhymissError, match=words):
        Sampler(**options).start()


UNPRIVILEGED = """
import resource, sys
from whymiss.errors import WhymissError
from whymiss.sampling import Sampler, timer_source
resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))
with Sampler(timer_source()) as sampler:
    bytearray(1 << 22), sum(range(2_000_000))
batch = sampler.drain()
print(batch.having("timer").any(), batch.having("faults").any())
other = int(sys.argv[1])
for options in {"kernel": True}, {"fields": ["physical"]}, {"ring_size": 1 << 30}, {"pids": other}:
    try:
        Sampler(timer_source(), **options).start()
    except WhymissError as error:
        print(error)
"""


def test_an_unprivileged_user_samples_and_is_told_how_to_get_more(toucher):
    if setting("kernel.perf_event_paranoid") != 2 or os.geteuid():
        pytest.skip("needs root, and the usual perf_event_paranoid")
    result = execute([*unprivileged(), sys.executable, "-c", UNPRIVILEGED, toucher.pid])
    works, kernel, physical, ring, other = result.stdout.splitlines()
    assert works == "True True"
    assert "`sudo sysctl kernel.perf_event_paranoid=1`" in kernel
    assert "physical addresses" in physical
    assert "perf_event_mlock_kb" in ring
    assert "another user" in other
