import io
import os
import random
import re
import struct
import tracemalloc

import numpy as np
import pytest
from driver import execute
from hypothesis import given
from hypothesis import strategies as st
from sampling.files import BITS, attr, compressed, file_form, pipe_form, record, string, words
from sampling.support import real_file
from toolchain import need

from whymiss.errors import WhymissError
from whymiss.sampling import (
    Kind,
    Level,
    Snoop,
    Tlb,
    decode,
    is_perf_data,
    read_perf_data,
    require_memory_samples,
)
from whymiss.sampling.perf_data import reader

SKYLAKE = "perf/pebs-skylake-weight_struct"
WITHOUT_MEMORY = {
    "quipper-hybrid_topology": 7,
    "quipper-lost_samples-4.4": 191,
    "quipper-piped.header_features_aligned-6.12": 9,
    "quipper-branch-4.14": 13,
    "quipper-i686-3.4": 703,
    "sleep": 7,
    "sleep.compressed": 8,
    "sleep.compressed2.pipe": 7,
    "fibo.compressed2.pipe": 547,
}
LOAD, STORE, NO_ACCESS = 0x10268100142, 0x144, 0x1E05080021
MEMORY = ["identifier", "ip", "tid", "time", "addr", "weight", "data_src"]


def read(data):
    return read_perf_data(io.BytesIO(data))


def access(number, source=LOAD, id=7):
    return record(9, words(id, 0x1000, 5 << 32 | 4, number, 0x8000 + number, 90, source))


def trailer(time):
    return words(5 << 32 | 4, time, 7)


EVENTS = [(attr(MEMORY, config1=64), [7]), (attr(MEMORY, config=0x82D0), [8])]
RECORDS = b"".join(
    [
        record(3, struct.pack("<ii8s", 4, 4, b"solver") + trailer(1), misc=1 << 13),
        record(1, struct.pack("<iiQQQ16s", 4, 4, 0x1000, 0x2000, 0, b"/bin/solver") + trailer(2)),
        *(access(n, *((STORE, 8) if n % 3 == 0 else ())) for n in range(30)),
    ]
)
FEATURES = {
    2: record(0, struct.pack("<i20sI16s", -1, b"\xab" * 20, 20, b"/bin/solver"), misc=1 << 15),
    11: struct.pack("<I", 4) + b"".join(map(string, ["perf", "--", "./solver", "a b"])),
    14: struct.pack("<IIQQ", 2, 0, 0, 0)
    + string("0-1")
    + struct.pack("<IQQ", 8, 0, 0)
    + string("2"),
}
FORMS = {
    "file": file_form(EVENTS, RECORDS, FEATURES),
    "pipe": pipe_form(EVENTS, RECORDS, FEATURES),
    "compressed file": file_form(EVENTS, compressed(RECORDS, version=1), FEATURES),
    "compressed pipe": pipe_form(EVENTS, compressed(RECORDS), FEATURES),
}


def test_skylake_equals_perfs_decoding_field_by_field():
    recording = read_perf_data(real_file(f"{SKYLAKE}.data"))
    require_memory_samples(recording, "it")
    s = recording.samples.in_time_order()
    sources = decode(s.data_source)
    levels = {Level.FILL_BUFFER: "LFB/MAB", Level.L1: "L1", Level.L2: "L2", Level.L3: "L3"}
    tlbs = {Tlb.HIT: "L1 or L2 hit", Tlb.MISS: "L2 miss"}
    expected = real_file(f"{SKYLAKE}.script.txt").read_text().splitlines()
    assert len(s) == len(expected) == 14
    for n, line in enumerate(expected):
        level = levels[sources.level[n]]
        assert " ".join(line.split()) == (
            f"{s.pid[n]}/{s.tid[n]} [{s.cpu[n]:03}] {s.time[n] // 10**9}.{s.time[n] % 10**9:09}: "
            f"{s.address[n]:x} {s.data_source[n]:x} |OP {Kind(sources.kind[n]).name}"
            f"|LVL {level} or {level} hit|SNP {Snoop(sources.snoop[n]).name.title()}"
            f"|TLB {tlbs[sources.tlb[n]]}|LCK {'Yes' if sources.locked[n] else 'No'}|BLK N/A "
            f"{s.latency[n]} {s.ip[n]:x}"
        )
    assert not sources.remote.any()

    event, names = recording.events[0], {0: "swapper"}
    assert (event.role, event.latency_threshold) == ("loads", 64)
    names |= {task.tid: task.name for task in recording.tasks if task.name and not task.time}
    for n, line in enumerate(real_file(f"{SKYLAKE}.script-default.txt").read_text().splitlines()):
        name, _, _, _, period, event_name, *_, path = line.split()
        assert (name, int(period), event_name) == (names[s.tid[n]], s.period[n], f"{event.name}:")
        assert s.in_kernel[n] == (path == "([kernel.kallsyms])")
        assert s.in_kernel[n] or path[1:-1] in [
            each.path
            for each in recording.mappings
            if each.pid == s.pid[n] and 0 <= int(s.ip[n]) - each.start < each.size
        ]
    assert recording.cpus == 112 and "8173M" in recording.processor
    assert recording.node_of_cpu == {cpu: cpu // 28 % 2 for cpu in range(112)}


@pytest.mark.parametrize(("name", "count"), WITHOUT_MEMORY.items())
def test_real_files_without_memory_samples_say_so(name, count):
    recording = read_perf_data(real_file(f"perf/{name}.data"))
    assert (len(recording.samples), recording.warnings) == (count, ())
    assert recording.samples.address is recording.samples.data_source is None
    assert recording.lost == (2 if "lost" in name else 0)
    with pytest.raises(WhymissError, match=rf"only {count} of .*`perf mem record -- \w+"):
        require_memory_samples(recording, name)


@pytest.mark.parametrize(
    "options",
    [
        ["-e", "minor-faults,cpu-clock", "--call-graph", "dwarf,256", "-z", "--buildid-mmap"],
        ["-e", "{minor-faults,page-faults}", "-g", "-R", "-s", "-Iax,bx", "--data-page-size"],
        ["-e", "minor-faults", "--threads"],
        ["-e", "minor-faults", "-o", "-"],
    ],
)
def test_what_the_installed_perf_records(toucher_path, tmp_path, options):
    need("perf", "readelf")
    path = tmp_path / "perf.data"
    command = ["perf", "record", "-qNd", "--all-user", "-c", "50", "-o", path, *options]
    with open(tmp_path / "stdout", "wb") as stdout:
        shell = f"echo m 2000 n 2000 | {toucher_path} >/dev/null"
        made = execute([*command, "--", "sh", "-c", shell], stdout=stdout)
    assert made.returncode == 0, made.stderr
    path = tmp_path / "stdout" if "-" in options else path
    recording = read_perf_data(path)
    script = execute(["perf", "script", "-G", "--ns", "-i", path, "-F", "tid,time,addr,ip,period"])
    s = recording.samples
    found = zip(s.tid, s.time, s.period, s.address, s.ip, strict=True)
    rows = [re.sub("[.:]", "", line).split() for line in script.stdout.splitlines()]
    expected = [(*map(int, row[:3]), int(row[3], 16), int(row[4], 16)) for row in rows]
    assert sorted(found) == sorted(expected) and len(expected) >= 70
    if "--buildid-mmap" in options:
        assert (
            recording.build_ids[str(toucher_path)]
            in execute(["readelf", "-n", toucher_path]).stdout
        )


@pytest.mark.parametrize("chunk", [7, 1 << 18])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same(form, chunk, monkeypatch):
    monkeypatch.setattr(reader, "CHUNK", chunk)
    assert is_perf_data(FORMS[form][:8])
    recording = read(FORMS[form])
    samples = recording.samples
    assert samples.address.tolist() == list(range(0x8000, 0x8000 + 30))
    assert samples.event.tolist() == [1, 0, 0] * 10
    assert set(zip(samples.pid, samples.tid, samples.period, strict=True)) == {(4, 5, 1000)}
    assert samples.cpu is None
    assert [(e.role, e.latency_threshold) for e in recording.events] == [
        ("loads", 64),
        ("stores", 0),
    ]
    [mapping], [task] = recording.mappings, recording.tasks
    assert (mapping.time, mapping.path, mapping.build_id) == (2, "/bin/solver", "ab" * 20)
    assert (task.kind, task.time, task.name) == ("exec", 1, "solver")
    assert recording.node_of_cpu == {0: 0, 1: 0, 2: 8} and recording.warnings == ()


def test_a_real_pipe_takes_only_the_pipe_form():
    def through_pipe(data):
        reading, writing = os.pipe()
        os.write(writing, data)
        os.close(writing)
        with open(reading, "rb") as pipe:
            return read_perf_data(pipe)

    assert len(through_pipe(FORMS["compressed pipe"]).samples) == 30
    with pytest.raises(WhymissError, match="give its path"):
        through_pipe(FORMS["file"])


@given(
    chosen=st.sets(st.sampled_from(sorted(set(BITS) - {"data_src"}))),
    reads=st.integers(0, 31),
    count=st.integers(0, 3),
    branches=st.sampled_from([0, 1 << 17, 1 << 19]),
)
def test_any_choice_of_fields_is_decoded(chosen, reads, count, branches):
    chosen = chosen - ({"weight"} if "weight_struct" in chosen else set()) | {"data_src"}
    times, member = [9] * (reads & 3).bit_count(), [9] * (1 + (reads & 20).bit_count())
    parts = {  # in the order of perf_output_sample()
        "identifier": words(7),
        "ip": words(11),
        "tid": words(13 << 32 | 12),
        "time": words(14),
        "addr": words(15),
        "id": words(7),
        "stream_id": words(9),
        "cpu": words(16),
        "period": words(17),
        "read": words(count, *times, *member * count) if reads & 8 else words(*times, *member),
        "callchain": words(count, *[9] * count),
        "raw": struct.pack("<I", 4 + 8 * count) + b"\xff" * (4 + 8 * count),
        "branch_stack": words(
            count, *[9] * (branches == 1 << 17), *[9] * count * (3 + (branches >> 19))
        ),
        "regs_user": words(2, *range(100, 120)) if count else words(0),
        "stack_user": words(8 * count, *[9] * count, 8) if count else words(0),
        "weight": words(18),
        "weight_struct": words(9 << 32 | 18),
        "data_src": words(LOAD),
        "transaction": words(9),
        "regs_intr": words(2, 9, 9) if count else words(0),
        "phys_addr": words(19),
        "cgroup": words(9),
        "data_page_size": words(20),
        "code_page_size": words(9),
        "aux": words(8, 9),
    }
    sample = record(9, b"".join(part for name, part in parts.items() if name in chosen))
    event = attr(chosen, reads=reads, branches=branches, user=0xFF0FFF, intr=5)
    columns = read(pipe_form([(event, [7])], sample * 2)).samples.columns()
    registers = [*range(100, 110), *range(112, 120)] if count else [0] * 18
    sources = {
        "ip": {"ip": 11},
        "tid": {"pid": 12, "tid": 13},
        "time": {"time": 14},
        "addr": {"address": 15},
        "cpu": {"cpu": 16},
        "period": {"period": 17},
        "regs_user": {"registers": registers},
        "weight": {"latency": 18},
        "weight_struct": {"latency": 18},
        "phys_addr": {"physical": 19},
        "data_page_size": {"page_size": 20},
    }
    expected = {"event": 0, "in_kernel": False, "period": 1000, "data_source": LOAD}
    for name in chosen:
        expected |= sources.get(name, {})
    assert {name: column[1].tolist() for name, column in columns.items()} == expected


def test_columns_grow_past_what_was_expected():
    records = b"".join(access(n) for n in range(5000))
    recording = read(pipe_form(EVENTS, compressed(records, piece=5000)))
    assert (recording.samples.time == np.arange(5000)).all()


def test_ibs_keeps_only_loads_and_stores():
    records = b"".join(access(n, source) for n, source in enumerate([NO_ACCESS, LOAD, STORE] * 2))
    pmus = {16: struct.pack("<II", 1, 11) + string("ibs_op")}
    recording = read(file_form([(attr(MEMORY, type=11, config=0), [7])], records, pmus))
    assert recording.samples.time.tolist() == [1, 2, 4, 5]
    assert recording.events[0].role == "accesses" and "IBS" in recording.events[0].limits


def test_losses_are_counted_once_and_throttles_too():
    records = [
        record(2, words(7, 10) + trailer(5)),
        record(13, words(3) + trailer(6)),  # the hardware's
        record(13, words(12) + trailer(0)),  # perf's total of the rings'
        record(13, words(99) + trailer(0), misc=1 << 15),  # filtered on purpose
        *(record(type, words(5, 7, 7) + trailer(5)) for type in (5, 6, 5, 6)),
    ]
    recording = read(pipe_form(EVENTS, b"".join(records)))
    assert (recording.lost, recording.throttled) == (15, 2)


def test_unknown_records_and_payloads_are_passed_over():
    payload = record(71, words(24, 0, 0, 0, 0)) + b"\xff" * 24
    records = access(1) + record(40, bytes(16)) + record(99, bytes(3)) + payload + access(2)
    recording = read(file_form(EVENTS, records + access(3, id=55)))
    assert recording.samples.time.tolist() == [1, 2]
    assert "events that it does not describe (1)" in recording.warnings[0]


def test_the_remedy_repeats_the_recorded_command_or_knows_arm():
    cycles = [(attr(["ip"], type=0, config=0), [7])]
    with pytest.raises(WhymissError, match=r"`perf mem record -- \./solver 'a b'`"):
        require_memory_samples(read(pipe_form(cycles, b"", FEATURES)), "it")
    named = record(78, words(2, 7) + b"arm_spe_0/load_filter=1/".ljust(32, b"\0"))
    with pytest.raises(WhymissError, match="perf script"):
        require_memory_samples(read(pipe_form(cycles, named)), "it")


def test_a_file_cut_short_keeps_its_samples():
    whole = file_form(EVENTS, RECORDS)
    killed = whole[:48] + words(0) + whole[56:]  # perf writes the data's size last
    for data, count in (whole[:-10], 29), (killed, 30), (FORMS["pipe"][:-10], 29):
        recording = read(data)
        assert len(recording.samples) == count and recording.warnings
    recording = read(FORMS["file"][:-10])
    assert len(recording.samples) == 30 and "damaged header" in recording.warnings[0]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "is empty"),
        (b"pid,address\n", "not perf.data"),
        (b"2ELIFREP" + bytes(96), "big-endian"),
        (FORMS["file"][:60], "past its end"),
        (pipe_form([], b""), "no event"),
        (pipe_form(EVENTS, record(9, bytes(16))), "shorter than its event says"),
        (file_form(EVENTS, access(1) + bytes(8) + access(2)), "no record at byte 64"),
        (pipe_form(EVENTS, record(81, b"not zstd at all!")), "do not unpack"),
        (pipe_form(EVENTS, compressed(access(1) * 400_000, 9999)), "more records than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_explained(data, words):
    with pytest.raises(WhymissError, match=words):
        read(data)


def test_a_missing_file_is_explained(tmp_path):
    with pytest.raises(WhymissError, match="Cannot read"):
        read_perf_data(tmp_path / "perf.data")


def mutate(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        # Most of the structure is at the two ends.
        at = rng.choice([rng.randrange(len(data)), rng.randrange(600), -rng.randrange(3000)])
        at %= len(data)
        match rng.randrange(5):
            case 0:
                data[at] ^= 1 << rng.randrange(8)
            case 1:
                value = rng.choice([0, 1, 8, 2**16 - 1, 2**31, 2**32 - 1, 2**63, 2**64 - 1])
                data[at & ~7 : (at & ~7) + 8] = words(value)
            case 2:
                data[at : at + 4] = rng.randbytes(4)
            case 3:
                data[at:at] = data[rng.randrange(len(data)) :][: rng.randrange(64)]
            case 4:
                del data[at + 1 : at + rng.choice([8, len(data)])]
    return bytes(data)


@pytest.mark.parametrize("seed", [*FORMS, "sleep.compressed", "quipper-hybrid_topology"])
def test_fuzzing_gives_only_clear_errors_in_bounded_memory(seed):
    original = FORMS.get(seed) or real_file(f"perf/{seed}.data").read_bytes()
    rng, errors = random.Random(seed), 0
    rounds = int(os.environ.get("WHYMISS_FUZZ_ROUNDS", 150))
    tracemalloc.start()
    try:
        for _ in range(rounds):
            try:
                recording = read(mutate(original, rng))
            except WhymissError as error:
                errors += 1
                assert "; " in str(error) and "\n" not in str(error)
            else:
                lengths = set(map(len, recording.samples.columns().values()))
                assert lengths == {len(recording.having("loads"))}
        assert tracemalloc.get_traced_memory()[1] < 64 << 20
    finally:
        tracemalloc.stop()
    assert 0 < errors < rounds


@pytest.mark.parametrize("kinds", [3, 100_000])
def test_a_packed_file_on_disk_has_the_samples_of_a_stream(tmp_path, kinds):
    """Over several pieces, with events that lack each other's fields and records in between."""
    chance, bare = random.Random(kinds), ["identifier", "time", "addr"]
    events = [(attr(MEMORY), [7, 7 + 4096]), (attr(bare, type=1, config=2), [8])]
    makers = [
        lambda n, pick: record(9, words(7, 0x1000 + pick, 5 << 32 | 4, n, n, 90, LOAD)),
        lambda n, pick: record(9, words(7 + 4096, 0x1000, pick << 32 | 4, n, n, 9, STORE)),
        lambda n, pick: record(9, words(8, n, n)),
        lambda n, pick: record(9, words(9, n, n)),
        lambda n, pick: record(2, words(7, 1) + trailer(n)),
        lambda n, pick: record(71, words(16, 0, 0, 0, 0)) + words(2**64 - 1, 0),
    ]
    chosen = chance.choices(makers, [400, 400, 400, 5, 5, 0.3], k=12_000)
    records = b"".join(make(n + 1, chance.randrange(kinds)) for n, make in enumerate(chosen))
    (path := tmp_path / "data").write_bytes(file_form(events, records))
    with open(path, "rb") as stream:
        expected, packed = read_perf_data(stream), reader.read_packed(path)
    assert len(expected.samples) == sum(make in makers[:3] for make in chosen)
    assert (packed.lost, packed.warnings) == (chosen.count(makers[4]), expected.warnings)
    assert len(packed.samples) <= 2 * kinds + 1
    found = packed.details.with_contexts(packed.samples).columns()
    np.testing.assert_equal(found, expected.samples.columns())
