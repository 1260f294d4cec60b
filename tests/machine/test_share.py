"""CPU numbers, and a rank's share of a machine."""

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from toolchain import EXAMPLES

from whymiss.machine import Machine, load_machine
from whymiss.machine.checks import problems

SERVER = load_machine(str(EXAMPLES / "machines/two-socket.toml"))


@st.composite
def machines(draw):
    cluster, clusters, slices, nodes, threads = (draw(st.integers(1, 4)) for _ in range(5))
    l1, l2, l3 = SERVER.caches
    return replace(
        SERVER,
        nodes=nodes,
        cores_per_node=cluster * clusters * slices,
        threads_per_core=threads,
        single_thread_cores=draw(st.integers(0, cluster * clusters * slices * nodes - 1)),
        caches=(l1, replace(l2, shared_by=cluster), replace(l3, shared_by=cluster * clusters)),
    )


def test_siblings_come_after_one_cpu_of_each_core():
    machine = replace(SERVER, threads_per_core=2)
    assert [machine.core_of(cpu) for cpu in range(16)] == [*range(8), *range(8)]
    assert [machine.node_of(cpu) for cpu in range(16)] == [0, 0, 0, 0, 1, 1, 1, 1] * 2
    with pytest.raises(ValueError, match="no CPU 16"):
        machine.node_of(16)


@given(machines())
def test_cpus_are_one_of_each_core_and_then_the_siblings(machine):
    threaded = range(machine.cores - machine.single_thread_cores)
    cores = [*range(machine.cores), *[*threaded] * (machine.threads_per_core - 1)]
    assert [machine.core_of(cpu) for cpu in range(machine.cpus)] == cores


@pytest.mark.parametrize(
    ("ranks", "cores", "part"), [(2, 4, 1), (3, 2, 2), (4, 2, 2), (8, 1, 4), (16, 1, 8)]
)
def test_ranks_divide_a_node(ranks, cores, part):
    share = SERVER.share(ranks)
    assert (share.nodes, share.cores, share.memory.bandwidth) == (1, cores, 40e9 / part)
    assert share.caches[:2] == SERVER.caches[:2]
    assert share.caches[2] == replace(SERVER.caches[2], size=(15 << 20) // part, shared_by=cores)
    assert f"one of {ranks} ranks" in share.sources[-1]


def test_one_rank_has_it_all():
    assert SERVER.share(1) == SERVER


def test_a_rank_with_whole_cache_slices_keeps_them_whole():
    zen4 = load_machine("zen4-2socket")
    assert (zen4.share(8).cores, zen4.share(8).caches) == (24, zen4.caches)


@given(machines(), st.integers(1, 300))
def test_shares_are_sound_and_add_up_to_no_more_than_the_whole(machine, ranks):
    def capacity(machine, level):
        cache = machine.caches[level]
        return cache.size * -(-machine.cores // cache.shared_by)

    share = machine.share(ranks)
    assert not any(problems(share))
    assert msgspec.json.decode(msgspec.json.encode(share), type=Machine) == share
    assert share.cores * ranks <= max(machine.cores, ranks)
    bandwidth = share.memory.bandwidth * share.nodes * ranks
    assert bandwidth <= machine.memory.bandwidth * machine.nodes * 1.000001
    for level, cache in enumerate(machine.caches):
        assert cache.shared_by == 1 or capacity(share, level) * ranks <= capacity(machine, level)


def test_a_core_draws_no_more_than_its_ranks_share():
    zen4 = load_machine("zen4")
    assert zen4.share(2).core == zen4.core
    assert zen4.share(96).core.bandwidth == 461e9 / 96
    assert zen4.share(96).prefetchers == zen4.prefetchers
