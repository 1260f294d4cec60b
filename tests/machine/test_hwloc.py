import re

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whymiss.errors import WhymissError
from whymiss.machine import Machine, Memory, load_machine
from whymiss.machine.checks import problems
from whymiss.machine.description import Inventory


def cpuset(cpus):
    bits = sum(1 << cpu for cpu in cpus)
    words = [bits >> shift & 0xFFFFFFFF for shift in range(0, bits.bit_length(), 32)] or [0]
    return ",".join([*(f"{word:#010x}" if word else "" for word in words[:0:-1]), hex(words[0])])


def tag(name, /, *children, **attributes):
    text = "".join(f' {key}="{value}"' for key, value in attributes.items())
    return f"<{name}{text}>{''.join(children)}</{name}>\n"


def part(kind, cpus, *children, **attributes):
    return tag("object", *children, type=kind, cpuset=cpuset(cpus), **attributes)


def core(*cpus):
    return part("Core", cpus, *(part("PU", [cpu]) for cpu in cpus))


def node(index, cpus, *children, **attributes):
    return part("NUMANode", cpus, *children, os_index=index, gp_index=100 + index, **attributes)


def cache(depth, kib, ways, cpus, *children, version=2, kind=0):
    name = "Cache" if version == 1 else f"L{depth}{'i' * (kind == 2)}Cache"
    figures = {"cache_size": kib << 10, "cache_linesize": 64, "cache_associativity": ways}
    return part(name, cpus, *children, depth=depth, cache_type=kind, **figures)


def topology(*children, after="", version=2, **attributes):
    root = tag("object", *children, type="Machine", **attributes)
    head = '<?xml version="1.0"?>\n<!DOCTYPE topology SYSTEM "hwloc2.dtd">\n'
    return head + tag(
        "topology", root, after, **({"version": f"{version}.0"} if version > 1 else {})
    )


def server(version=2, after=""):
    """Two packages of two cores with two threads. The other node is 2.1 times as far."""
    packages = []
    for index in range(2):
        cores = [(first, first + 64) for first in (2 * index, 2 * index + 1)]
        cpus, private = [*cores[0], *cores[1]], []
        for threads in cores:
            inner = cache(1, 64, 4, threads, core(*threads), version=version, kind=2)
            inner = cache(1, 48, 12, threads, inner, version=version, kind=1)
            private.append(cache(2, 512, 8, threads, inner, version=version))
        inside = [
            tag("info", name="CPUModel", value="Made-up CPU @ 2.00GHz"),
            cache(3, 11264, 11, cpus, *private, version=version),
        ]
        if version == 1:
            packages.append(node(index, cpus, part("Socket", cpus, *inside)))
        else:
            packages.append(part("Package", cpus, node(index, cpus), *inside))
    if version == 1:
        values = (tag("latency", value=value) for value in (1.0, 2.1, 2.1, 1.0))
        packages.append(tag("distances", *values, nbobjs=2, relative_depth=1, latency_base=10))
    else:
        rows = tag("indexes", "0 1 "), tag("u64values", "10 21 21 "), tag("u64values", "10 ")
        after = tag("distances2", *rows, type="NUMANode", kind=5, indexing="os") + after
    return topology(*packages, after=after, version=version)


def attribute(name, *values):
    rows = (
        tag(
            "memattr_value",
            target_obj_type="NUMANode",
            target_obj_gp_index=100 + target,
            initiator_cpuset=cpuset([cpu]),
            value=value,
        )
        for target, cpu, value in values
    )
    return tag("memattr", *rows, name=name)


ATTRIBUTES = attribute("Latency", (0, 0, 80), (1, 2, 100), (0, 2, 150)) + attribute(
    "Bandwidth", (0, 0, 4096), (1, 0, 1024), (7, 0, 5)
)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("hwloc") / "topo"

    def from_text(text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_machine(str(path))

    return from_text


def shapes(machine):
    return [(cache.size >> 10, cache.ways, cache.shared_by) for cache in machine.caches]


def says(machine, words):
    return any(words in source for source in machine.sources)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_each_version_gives_the_same_server(load, version):
    machine = load(server(version))
    assert machine.inventory == Inventory(packages=2, nodes=2, l3_caches=2, cores=4, cpus=8)
    assert (machine.nodes, machine.cores, machine.cpus, machine.ghz) == (2, 4, 8, 2.0)
    assert shapes(machine) == [(48, 12, 1), (512, 8, 1), (11264, 11, 2)]
    assert machine.memory == Memory(200, 420, 50e9, 25e9)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(load, encoding):
    assert load(server().replace("\n", "\r\n").encode(encoding)) == load(server())


def test_memory_attributes_beat_distances(load):
    assert load(server(after=ATTRIBUTES)).memory == Memory(180, 300, 4 << 30, 1 << 30)


def test_nodes_that_are_only_memory_are_left_out(load):
    nodes = [
        node(0, [0, 1], subtype="HBM"),
        node(1, [0, 1]),
        part("MemCache", [2, 3], node(8, [2, 3]), depth=1, cache_size=1 << 36),
        node(2, range(4)),
        node(250, []),
    ]
    bandwidths = attribute("Bandwidth", (0, 0, 9000), (1, 0, 1024))
    machine = load(topology(*nodes, *map(core, range(4)), after=bandwidths))
    assert (machine.inventory.nodes, machine.nodes, machine.memory.bandwidth) == (5, 2, 1 << 30)
    assert says(machine, "3 of the 5 nodes") and says(machine, "memory-side")


def test_a_hybrid_has_its_own_counts_and_the_fast_caches(load):
    small = cache(1, 32, 8, [0], core(0)), cache(1, 32, 8, [1], core(1))
    machine = load(topology(*small, cache(1, 48, 12, [2, 3], core(2, 3))))
    assert [machine.core_of(cpu) for cpu in range(machine.cpus)] == [0, 1, 2, 0]
    assert shapes(machine) == [(48, 12, 1)] and says(machine, "The cores differ")


def test_cpu_kinds_tell_the_fast_core_and_its_clock(load):
    clock = tag("info", name="FrequencyBaseMHz", value=3200)
    kinds = tag("cpukind", cpuset="0x1", forced_efficiency=0)
    kinds += tag("cpukind", clock, cpuset="0x2", forced_efficiency=1)
    cores = cache(1, 32, 8, [0], core(0)), cache(1, 64, 4, [1], core(1))
    machine = load(topology(*cores, after=kinds))
    assert (shapes(machine), machine.ghz) == ([(64, 4, 1)], 3.2)


def test_uneven_nodes_are_evened_out(load):
    machine = load(topology(node(0, [0, 1]), node(1, [2]), *map(core, range(3))))
    assert (machine.inventory.cores, machine.cores) == (3, 4) and says(machine, "Evened out")


def test_disallowed_cpus(load):
    machine = load(topology(core(0), core(1), allowed_cpuset="0x1", complete_cpuset="0xf...f"))
    assert machine.cpus == 2
    assert says(machine, "simulated too") and says(machine, "does not describe")


def test_bare_cpus_get_the_defaults(load):
    machine = load(topology(part("PU", [0]), part("PU", [1]), version=1))
    assert shapes(machine) == [(32, 8, 1), (1024, 16, 1), (32768, 16, 2)]
    assert (machine.nodes, machine.ghz, machine.huge_pages) == (1, 2.5, "madvise")
    assert says(machine, "Default: all caches")


def test_gaps_in_the_caches(load):
    machine = load(topology(cache(3, 4096, 0, [0], cache(2, 128, -1, [0], core(0)))))
    assert shapes(machine) == [(32, 8, 1), (128, 2048, 1), (4096, 16, 1)]
    assert says(machine, "Default: L1") and says(machine, "Default: the ways of L3")


def test_inclusion_page_size_and_a_known_core(load):
    known = {"CPUVendor": "AuthenticAMD", "CPUFamilyNumber": 25, "CPUModelNumber": 17}
    infos = (tag("info", name=name, value=value) for name, value in known.items())
    l2 = cache(2, 512, 8, [0], tag("info", name="Inclusive", value=1), core(0))
    pages = tag("page_type", size=2 << 20), tag("page_type", size=65536)
    machine = load(topology(*infos, node(0, [0], *pages), l2))
    assert (machine.caches[1].inclusion, machine.page_size) == ("inclusive", 65536)
    assert machine.tlbs == load_machine("zen4").tlbs


MISTAKES = {
    "not valid XML .*line": server()[:-40],
    "not valid XML .*encoding": '<?xml version="1.0" encoding="none"?><topology/>',
    "no hwloc topology": "<html/>",
    "version is '4.0'": server(4),
    "DOCTYPE holds declarations": '<!DOCTYPE t [<!ENTITY a "b">]><topology>&a;</topology>',
    "no PU objects": topology(),
    "a CPU twice": topology(core(0), core(0)),
    "no set of CPUs": server().replace('"0x1"', '"0-3"'),
    "cache_size is '48K'": server().replace("49152", "48K"),
    "3 distances for 2 nodes": server().replace("10 21 21", "10 21"),
    "threads_per_core out of range": topology(core(*range(17))),
    "8,193 CPUs": topology(part("PU", [0]) * 8193),
    "1,025 nodes": topology(core(0), node(0, [0]) * 1025),
    "over 500,000 elements": topology("<a>" * 500_000),
    "larger than 32 MiB": "<" + " " * (32 << 20),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_gets_one_sentence(load, message):
    with pytest.raises(WhymissError, match=f"^Bad machine file .*topo: .*{message}.*; .*\\.$"):
        load(MISTAKES[message])


def sound_or_refused(load, data):
    try:
        machine = load(data)
    except WhymissError as error:
        assert "\n" not in str(error) and "; " in str(error)
    else:
        assert not any(problems(machine))
        assert msgspec.json.decode(msgspec.json.encode(machine), type=Machine) == machine


SAMPLES = st.sampled_from([server(1), server(3, ATTRIBUTES)])
VALUES = st.one_of(
    st.sampled_from(["", "0", "-1", "nan", "0x0", "0xf...f", "0x3,,", "PU", "Core", "NUMANode"]),
    st.integers().map(str),
    st.text("019.,-xf ", max_size=8),
)


@given(SAMPLES, st.lists(st.tuples(st.integers(0, 999), VALUES), min_size=1, max_size=6))
def test_any_values_give_a_sound_machine_or_a_sentence(load, sample, edits):
    pieces = sample.split('"')
    for index, value in edits:
        pieces[index % (len(pieces) // 2) * 2 + 1] = value
    sound_or_refused(load, '"'.join(pieces))


@given(SAMPLES, st.sets(st.sampled_from(sorted(set(re.findall(r"(\w+)=", server(3, ATTRIBUTES)))))))
def test_any_attributes_may_be_missing(load, sample, names):
    for name in names:
        sample = re.sub(f' {name}="[^"]*"', "", sample)
    sound_or_refused(load, sample)


@given(SAMPLES, st.integers(1, 5000), st.integers(0, 200), st.binary(max_size=8))
def test_any_damage_gives_a_sound_machine_or_a_sentence(load, sample, start, length, noise):
    data = sample.encode()
    sound_or_refused(load, data[:start] + noise + data[start + length :])
