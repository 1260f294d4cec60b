"""The same events come from a run, a run without a model, and a replay."""

import numpy as np
import pytest
from driver import TWO_LEVEL, UNSUPPORTED
from parallel.sources import line_of
from probes.collecting import PROGRAMS, Collector, Collectors

import whymiss
from whymiss import probes
from whymiss.probes import Event

CELLS, BODIES, LOCALS, PASSES = 100_000, 500, 40, 3
SOURCE = PROGRAMS / "known.c"
FIRST_STORES = f"accesses at programs/known.c:{line_of(SOURCE, 'first stores')}"
ONCE = "once mesh->cells passes 10% load misses in relax"
SELECTORS = (
    *("stores to mesh->cells", "loads of mesh->cells in relax", FIRST_STORES, "stores to bodies"),
    *("stores to bodies[].tag", "accesses to counter", "stores to buffer", "loads of original"),
    *(
        "prefetches",
        "entries and exits of descend",
        "exits from flee",
        "stores to rare by thread 1",
    ),
    "allocations and frees of mesh->cells",
)


@pytest.fixture(scope="module", params=["run", "alone", "replay"])
def seen(request, known, trace, tmp_path_factory):
    collectors, output = Collectors(*SELECTORS), tmp_path_factory.mktemp("events") / "profile"
    if request.param == "run":
        whymiss.run(known, machine=TWO_LEVEL, probes=collectors.probes, output=output)
    elif request.param == "alone":
        assert probes.run(known, collectors.probes) == 0
    else:
        del collectors["stores to buffer"]  # its frame has too few accesses
        probes.replay(trace, collectors.probes)
    return collectors


def test_a_block_that_is_named_late_has_all_its_stores(seen):
    stores = seen["stores to mesh->cells"]
    assert np.array_equal(stores.index, np.arange(CELLS))
    assert np.array_equal(stores.address - stores.address[0], stores.offset)
    assert set(zip(stores.variable, stores.storage, stores.function, stores.size, strict=True)) == {
        ("mesh->cells", "heap", "make", 8)
    }
    assert (set(stores.file), set(stores.line)) == ({str(SOURCE)}, {line_of(SOURCE, "first st")})
    assert np.array_equal(seen[FIRST_STORES].address, stores.address)


def test_a_summarised_loop_is_spelled_out(seen):
    loads = seen["loads of mesh->cells in relax"]
    assert np.array_equal(loads.index, np.tile(np.arange(0, CELLS, 2), PASSES))


def test_fields(seen):
    assert seen["stores to bodies"].field.tolist() == ["x", "tag.id"] * BODIES
    assert seen["stores to bodies[].tag"].offset.tolist() == [24 * i + 16 for i in range(BODIES)]


def test_a_modification_is_a_load_and_a_store(seen, known):
    accesses = seen["accesses to counter"]
    assert accesses.kind.tolist() == [Event.LOAD, Event.STORE] * BODIES
    [ip], [instruction], [module] = map(set, (accesses.ip, accesses.instruction, accesses.module))
    assert instruction.startswith("lock add")
    assert (module, known.read_bytes()[ip]) == (str(known), 0xF0)


def test_strings_prefetches_locals_and_threads(seen):
    assert seen["loads of original"].offset.tolist() == list(range(0, 4096, 64))
    assert seen["prefetches"].variable.tolist() == ["original"]
    assert not seen["stores to rare by thread 1"]
    if "stores to buffer" in seen:
        assert seen["stores to buffer"].index.tolist() == list(range(LOCALS))


def test_calls(seen):
    calls = seen["entries and exits of descend"]
    assert calls.kind.tolist() == [Event.ENTRY] * 5 + [Event.EXIT] * 5
    assert calls.line[:2].tolist() == [line_of(SOURCE, "descend(4)"), line_of(SOURCE, "depth - 1")]
    assert [text.split()[0] for text in calls.instruction] == ["call"] * 5 + ["ret"] * 5
    assert seen["exits from flee"].function.tolist() == ["flee"]


def test_blocks(seen):
    blocks = seen["allocations and frees of mesh->cells"]
    assert blocks.kind.tolist() == [Event.ALLOCATE, Event.FREE]
    assert blocks.line.tolist() == [line_of(SOURCE, "allocation"), line_of(SOURCE, "release")]
    assert blocks.batches[-1][-1].kind is Event.FREE
    assert blocks.size.tolist() == [8 * CELLS] * 2
    assert set(blocks.address) == {seen["stores to mesh->cells"].address[0]}


def test_a_threshold_opens_where_it_is_passed(trace):
    """A line holds four of the loads, and the array is far larger than L1."""
    never = "stores to bodies once mesh->cells passes 26% load misses"
    later = "stores to bodies once mesh->cells passes 24% load misses"
    seen = Collectors(ONCE, never, later)
    probes.replay(trace, seen.probes, machine=TWO_LEVEL)
    assert [len(each) for each in seen.values()] == [PASSES * CELLS // 2 - 999, 0, 2 * BODIES]


def test_a_name_that_comes_too_late_is_owned_up_to(known, monkeypatch):
    monkeypatch.setattr("whymiss.probes.listener.MOST_HELD_BYTES", 0)
    stores, said = Collector("stores to mesh->cells"), []
    observer = whymiss.Observer()
    observer.say = said.append
    probes.run(known, stores.probe, observer=observer)
    assert len(stores) < CELLS
    assert "may have missed the first events of mesh->cells" in said[0]


def test_details(known):
    cells = Collector("stores to mesh->cells", values=True)
    counter = Collector("accesses to counter", values=True)
    strings = Collector("stores to copy", values=True)
    local = Collector("entries and stores in local", stack_pointer=True)
    relax = Collector("entries and exits of relax", arguments=True)
    descend = Collector("exits from descend", arguments=True)
    flee = Collector("exits from flee", arguments=True)
    probes.run(
        known, [each.probe for each in (cells, counter, strings, local, relax, descend, flee)]
    )

    _, positions, values = np.hstack([events.elements(float) for events in cells.batches])
    assert np.array_equal(positions, np.arange(CELLS))
    assert np.array_equal(values, positions / 2)
    assert counter.value.tolist() == [i + stored for i in range(BODIES) for stored in (0, 1)]
    assert not strings.has_value.any()
    [entry] = local.stack_pointer[local.kind == Event.ENTRY]
    assert all(0 <= entry - each < 256 for each in local.stack_pointer)
    assert relax.arguments[::2, 0].astype(np.int32).tolist() == list(range(PASSES))
    assert relax.float_arguments[::2, 0].tolist() == [1.5] * PASSES
    assert relax.float_result[1::2].tolist() == [1.5 * each for each in range(PASSES)]
    assert descend.result.tolist() == [0, 1, 3, 6, 10]
    assert flee.has_value.tolist() == [False]


def test_fortran_names_in_any_case_and_openmp_regions(build):
    program = build(PROGRAMS / "tide.f90", "-O1", "-g", "-fopenmp")
    seen = Collectors("stores to MESH%Depth in Flood", "stores to mesh%depth by thread 1")
    probes.run(program, seen.probes, machine="zen4", threads=2)
    everywhere, second = seen.values()
    assert sorted(everywhere.index) == list(range(1000))
    assert second.index.tolist() == list(range(500, 1000))


def test_fortran_modules_tell_namesakes_apart(build, tmp_path):
    """One is called and has an OpenMP region, and the other is inlined."""
    program = build(PROGRAMS / "namesakes.f90", "-O2", "-g", "-fopenmp", "-fno-tree-vectorize")
    trace = whymiss.record(program, threads=2, output=tmp_path / "trace")
    stores = [f"stores to depth in {name}" for name in ("Sea::Fill", "lake::fill", "fill")]
    seen = Collectors(*stores, "entries to sea::fill")
    probes.replay(trace, seen.probes)
    assert list(map(len, seen.values())) == [1000, 30, 1030, 1]


def test_vectors_are_taken_apart(build):
    program = build(PROGRAMS / "vectors.c", "-O2", "-g", "-mavx2")
    seen = Collectors("loads of table", "stores to picked", values=True, outcomes=True)
    if probes.run(program, seen.probes, machine=TWO_LEVEL) == UNSUPPORTED:
        pytest.skip("this CPU lacks the instructions")
    gathered, streamed = seen.values()
    assert (gathered.index.tolist(), gathered.value.tolist()) == ([9, 7, 2], [109, 107, 102])
    _, positions, values = streamed.batches[0].elements("int32")
    assert (positions.tolist(), values.tolist()) == (list(range(8)), [109, 8, 107, 6, 5, 4, 3, 102])
    assert (streamed.l1_hits.tolist(), streamed.l1_misses.tolist()) == ([0], [0])


def test_another_tools_trace(tmp_path):
    (tmp_path / "three.din").write_text("0 1000\n1 1008\n0 2000\n")
    misses = Collector("misses")
    probes.replay(tmp_path / "three.din", misses.probe, machine=TWO_LEVEL)
    assert (misses.address.tolist(), set(misses.instruction)) == ([0x1000, 0x2000], {""})
