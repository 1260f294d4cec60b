"""The readers of text, on lines written as their tools print them."""

import contextlib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from whymiss import WhymissError
from whymiss.pipeline.sampled import sampled_run
from whymiss.pipeline.sampled.importing import read_samples
from whymiss.sampling import Level, Snoop, Tlb, decode

SOURCE = (
    "     10268100142 |OP LOAD|LVL L1 or L1 hit|SNP None|TLB L1 or L2 hit|LCK No|BLK  N/A          "
)
FIELDS = {  # in perf's order, with its widths
    "comm": "    Web Worker 2 ",
    "tid": "  401/402   ",
    "cpu": "[003] ",
    "time": "  17.000250: ",
    "period": "      5000 ",
    "event": "cpu/mem-loads,ldlat=30/P: ",
    "addr": "          601040",
    "data_src": SOURCE,
    "weight": "              71",
    "ins_lat": "               9",
    "ip": "           401136",
    "sym": " add+0x16 (/opt/my solver)",
}
VALUES = {
    "tid": ("tid", 402),
    "cpu": ("cpu", 3),
    "time": ("time", 17_000_250_000),
    "period": ("period", 5000),
    "addr": ("address", 0x601040),
    "data_src": ("data_source", 0x10268100142),
    "weight": ("latency", 71),
    "ip": ("ip", 0x401136),
}
SCRIPT = "".join(FIELDS.values()) + "\n"
MAPPING = (
    "a 401 [000] 1.0: PERF_RECORD_MMAP2 401/401: [0x400000(0x300000) @ 0 fe:00 1 2]: r-xp /a\n"
)
CSV = """\
source,line,ip,variable,buffer_size,dims,xidx,pid,tid,time,addr,cpu,latency,data_src
heat.c,51,93992958121519,u,4096,1,7,245,246,6045777544914086,140728173432712,17,1200,2
??,??,18446744072172540882,??,0,1,0,245,246,6045777545467475,18446741874686935032,17,20,2
"""


@pytest.fixture
def read(tmp_path):
    def run(content):
        file = tmp_path / "samples"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_samples(str(file), [], None)

    return run


def columns(imported):
    return {name: each.tolist() for name, each in imported.recording.samples.columns().items()}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(st.sets(st.sampled_from(list(FIELDS))))
def test_any_choice_of_fields(read, chosen):
    chosen |= {"tid"} if "comm" in chosen else set()
    chosen |= {"addr"} if "data_src" not in chosen else set()
    chosen |= {"ip"} if "sym" in chosen else set()
    chosen |= {"weight"} if "ins_lat" in chosen else set()
    chosen |= {"event"} if "period" in chosen and "time" not in chosen else set()
    found = columns(read("".join(text for name, text in FIELDS.items() if name in chosen)))
    del found["event"]
    assert found.pop("pid", [401]) == [401]
    assert found == {VALUES[name][0]: [VALUES[name][1]] for name in chosen & VALUES.keys()}


def test_names_call_chains_and_losses(read):
    chain = (
        SCRIPT.partition("           401136")[0] + "\n\t  1136 inner+0x1 (/a)\n\t  12 main (/a)\n\n"
    )
    recording, _, told = read(
        SCRIPT + "  grid.c:12\n" + chain + "a 1 [0] 2.0: PERF_RECORD_LOST lost 7\n"
    )
    places = [told.names.locate(site)[:3] for site in told.site.tolist()]
    assert places == [("add", "grid.c", 12), ("inner", None, None)]
    assert (recording.lost, recording.tasks[0].name) == (7, "Web Worker 2")
    assert recording.events[0].latency_threshold == 30


@pytest.mark.parametrize(
    "source",
    [
        "",
        "        88000182 L1 miss|SNP N/A|TLB Walker hit|LCK No|BLK  N/A",
        "        88000182 |OP LOAD|LVL L1 miss|SNP N/A|TLB Walker hit|LCK No|BLK  N/A       ",
    ],
)
def test_the_lines_of_an_spe_record_are_one_sample(read, source):
    def record(*events):
        rest = f"    ffffd0c2a010{source}              12     aaaac17c3e88 f (/m)\n"
        return "".join(f" m 3603 [020] 122.463754:          1 {name}: {rest}" for name in events)

    imported = read(
        record("l1d-miss", "l1d-access", "tlb-access", "memory") * 2 + record("branch-miss")
    )
    samples = imported.recording.samples[imported.recording.having("loads")]
    assert (samples.latency.tolist(), samples.address[0]) == ([12, 12], 0xFFFFD0C2A010)
    sources = decode(samples.data_source)
    assert (sources.level[0], sources.tlb[0]) == (Level.BEYOND_L1, Tlb.HIT)
    assert imported.setting.source.startswith("Arm SPE")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a 1 [000] 1.000000:   250000 cpu-clock:    401136 f+0x1 (/a)\n", "`perf mem record"),
        ("Dear reader,\n", "samples:1 is 'Dear reader,', which is neither"),
        (SCRIPT.replace("|", ";").replace(";SNP", "|SNP"), "which is neither"),
        (SCRIPT.replace("|", "\t"), "which is neither"),
        ("", "is empty"),
        (CSV.split("\n")[0], "has a header but no samples"),
        (CSV.replace("140728173432712", "1.40728E+14"), "2: addr is '1.40728E.14', which a spread"),
        (CSV.replace("6935032", "6900000"), "rounded to 15 digits"),
        (CSV.replace(",1200,", ",12.5,"), "2: latency is '12.5', which is not a whole number"),
        (CSV[:-20], "3 has 11 cells, but the header has 14"),
    ],
)
def test_what_cannot_be_read_is_explained(read, text, message):
    with pytest.raises(WhymissError, match=message):
        read(text)


@pytest.mark.parametrize(
    "saved",
    [
        CSV.replace(",", ";").replace("\n", "\r\n").encode("utf-8-sig"),
        CSV.replace(",", "\t").encode("utf-16"),
        "Heat, run 2\n,,,\n" + CSV.replace("\n", ",,\n,,,\n"),
        CSV.replace(",1200,", ',"1,200",')
        .replace(",51,", ",51.0,")
        .replace("latency", " Latency "),
        CSV.replace("\n", "\r"),
        CSV + "Total,,,,4096,2,7,,,,,34,1220,4\n" + CSV.partition("\n")[0],
    ],
)
def test_a_csv_that_was_saved_again(read, saved):
    found = columns(read(saved))
    assert found == columns(read(CSV))
    assert (found["latency"], found["address"][1]) == ([1200, 20], 18446741874686935032)


def test_levels_as_pebs_and_as_mitos_spells_them(read):
    raw = read(
        "variable,latency,dataSource\n" + "".join(f"a,9,{n}\n" for n in (0, 1, 3, 0x47, 0x1B))
    )
    sources = decode(raw.recording.samples.data_source)
    assert sources.level.tolist() == [Level.BEYOND_L3, Level.L1, Level.L2, Level.L3, Level.DRAM]
    assert (sources.snoop[3], sources.remote[4], sources.tlb[4]) == (Snoop.MODIFIED, True, Tlb.MISS)
    words = read(
        "addr,cpu,latency,level,hit_type,op_type,numa\n64,5,9,Remote RAM 1 Hop,Hit,Load,1\n"
    )
    sources = decode(words.recording.samples.data_source)
    assert (sources.level[0], sources.remote[0], words.setting.cpus.nodes) == (
        Level.DRAM,
        True,
        {5: 1},
    )


PIECES = [
    "",
    " ",
    "\n",
    "\t",
    ",",
    '"',
    "|",
    ":",
    "-1",
    "0",
    "f" * 16,
    "9" * 19,
    "9" * 30,
    "\0",
    "é",
    "1e+99",
]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(
    st.sampled_from([MAPPING + SCRIPT * 2, CSV]),
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), st.sampled_from(PIECES)), max_size=4),
)
def test_damaged_text_gives_a_profile_or_a_clear_error(read, text, edits):
    for place, length, piece in edits:
        at = int(place * len(text))
        text = text[:at] + piece + text[at + length :]
    with contextlib.suppress(WhymissError):
        run = sampled_run(*read(text))
        assert not any("fault in whymiss" in note for note in run.tables["notes"]["note"])
