"""PEBS and IBS are set up against stand-ins, and for real where the hardware exists."""

import os

import numpy as np
import pytest
from sampling.hardware import AUX, DATA_SRC, FIRST, LAST, WEIGHT

from whymiss.errors import WhymissError
from whymiss.sampling import Kind, Level, Sampler, best_source, decode, named, page_faults
from whymiss.sampling.plan import Wishes, plan


def attrs(computer, **wishes):
    planned = plan(best_source(root=computer.root), Wishes(**wishes), computer.root)
    return [each.attr for each in planned[:-1]]


@pytest.mark.parametrize(
    ("processor", "precision", "expected"),  # type, config, config1, precise_ip
    [
        ("nehalem", 2, [(4, 0x100B, 30, 2)]),
        ("skylake", 3, [(4, 0x01CD, 30, 3), (4, 0x82D0, 0, 3)]),
        ("skylake", 1, [(4, 0x01CD, 30, 1), (4, 0x82D0, 0, 1)]),
        ("sapphire", 3, [(4, AUX, 0, 3), (4, 0x01CD, 30, 2), (4, 0x02CD, 0, 3)]),
    ],
)
def test_pebs_encodings(computer, processor, precision, expected):
    found = attrs(computer(processor, precision=precision))
    assert [(a.type, a.config, a.config1, a.precise_ip) for a in found] == expected
    [loads] = [attr for attr in found if attr.config1]
    assert loads.sample_type & (DATA_SRC | WEIGHT | 8) == DATA_SRC | WEIGHT | 8


def test_a_threshold_replaces_that_of_sysfs(computer):
    skylake = computer("skylake")
    assert [attr.config1 for attr in attrs(skylake, latency_threshold=64)] == [64, 0]
    with pytest.raises(WhymissError, match="0 to 65535"):
        attrs(skylake, latency_threshold=1 << 16)


def test_hybrid_cores_each_get_their_own_events(computer, toucher):
    if FIRST == LAST:
        pytest.skip("needs two CPUs")
    alder = computer("alder")
    sampler = Sampler(best_source(root=alder.root), pids=toucher.pid, period=1)
    alder.log.clear()
    touches = []
    with sampler:
        for cpu in (FIRST, LAST):
            os.sched_setaffinity(toucher.pid, {cpu})
            touches.append(toucher.ask("n", 10))
    opened = {
        (attr.type, attr.config, cpu, attr.disabled, leader and leader.config)
        for attr, cpu, leader in alder.log
        if attr.type != 1
    }
    assert opened == {
        *((4, AUX, FIRST, 1, None), (4, 0x01CD, FIRST, 0, AUX), (4, 0x02CD, FIRST, 1, None)),
        *((10, 0x05D0, LAST, 1, None), (10, 0x06D0, LAST, 1, None)),
    }
    batch = sampler.drain()
    for touched, pmu in zip(touches, ("cpu_core", "cpu_atom"), strict=True):
        events = [batch.events[index] for index in touched.among(batch.samples).event]
        assert len(events) == 20
        assert {(each.name, each.role, each.latency_threshold) for each in events} == {
            (f"{pmu}/mem-loads/", "loads", 30),
            (f"{pmu}/mem-stores/", "stores", 0),
        }


def test_ibs_filters_the_kernel_only_where_it_can(computer):
    [attr] = attrs(computer("zen", paranoid=1), period=10_007, latency_threshold=200)
    assert (attr.type, attr.config, attr.config1, attr.config2) == (11, 1 << 19, 0, 0)
    assert (attr.sample_period, attr.exclude_kernel, attr.precise_ip) == (10_000, 0, 0)


def test_ibs_on_a_new_kernel_needs_no_privileges(computer):
    zen = computer("zen, new kernel")
    [attr] = attrs(zen)
    assert (attr.config1, attr.config2, attr.exclude_kernel) == (0, 1, 1)
    thresholds = [attrs(zen, latency_threshold=each)[0].config1 for each in (30, 300, 9999)]
    assert thresholds == [0, 256, 2048]


def test_a_refused_source_gives_way_to_the_timer_and_says_why(computer):
    source = best_source(root=computer("zen").root)
    assert [each.role for each in source] == ["timer", "faults"]
    [reason] = source.passed_over
    assert "AMD IBS" in reason and "sudo sysctl kernel.perf_event_paranoid=1" in reason


@pytest.mark.parametrize("processor", ["virtual", "arm"])
def test_without_memory_events_the_timer_is_best(computer, processor):
    source = best_source(root=computer(processor).root)
    assert ([each.role for each in source], source.passed_over) == (["timer", "faults"], ())


def test_an_old_kernel_gives_what_it_can(computer, toucher):
    old = computer("virtual")
    old.refuses = lambda attr: attr.read_format or attr.build_id or attr.sample_type >> 22
    with Sampler(page_faults(), pids=toucher.pid) as sampler:
        touched = toucher.ask("m", 10)
    samples = touched.among(sampler.drain().samples)
    assert samples.address.tolist() == touched.addresses and samples.page_size is None


def test_names_are_encoded_by_the_format_in_sysfs(computer):
    root = computer("zen").root
    assert [(e.type, e.config) for e in named(" Cycles", root)] == [(4, 0x3C)]
    assert named("cpu/event=0x1c7, umask=3/", root)[0].config == 0x1_0000_03C7
    for name, words in ("cpu/evnt=1/", "no event or term"), ("cpu/event=x/", "no number"):
        with pytest.raises(WhymissError, match=words):
            named(name, root)


def test_real_hardware_sees_loads_from_memory(perf_events):
    source = best_source()
    if source.events[0].role == "timer":
        pytest.skip("this computer has neither PEBS nor IBS")
    table = np.ones(1 << 26)
    places = np.random.default_rng(1).integers(len(table), size=1 << 22)
    with Sampler(source) as sampler:
        for _ in range(5):
            table.take(places)
    samples, start = sampler.drain().samples, table.ctypes.data
    samples = samples[(samples.address >= start) & (samples.address < start + table.nbytes)]
    sources = decode(samples.data_source)
    assert len(samples) > 20 and (sources.kind == Kind.LOAD).all()
    assert (sources.level >= Level.L3).any() and np.median(samples.latency) > 30
