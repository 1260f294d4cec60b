"""The [dram] table of machine files, and the address maps."""

from pathlib import Path

import numpy as np
import pytest
from driver import TWO_LEVEL, whymiss
from hypothesis import given
from hypothesis import strategies as st

from whymiss.machine import load_machine, preset_names
from whymiss.machine.dram_catalogue import DEVICES, MAPS, generic_dram
from whymiss.machine.toml import format_toml, parse_toml

BASE = TWO_LEVEL.read_text()


def parsed(table):
    return parse_toml(f"{BASE}\n[dram]\n{table}".encode(), "test")


def test_an_address_is_located_as_its_bits_say():
    dram = parsed('device = "ddr3 1600"\nmap = " Sandy_Bridge"').dram
    addresses = [0, 1 << 6, 1 << 17, 1 << 14, 1 << 14 | 1 << 18, 1 << 20 | 1 << 15]
    assert np.column_stack(dram.locate(addresses)).tolist() == [
        *([0, 0, 0, 0], [1, 0, 0, 0], [0, 1, 0, 0]),
        *([0, 0, 1, 0], [0, 0, 0, 1], [0, 0, 6, 4]),
    ]


def test_the_offset_is_subtracted_first():
    assert np.ravel(parsed('map = "zen3"').dram.locate([768 << 20])).tolist() == [0, 0, 0, 0]


@pytest.mark.parametrize("name", MAPS)
def test_a_known_map_has_rows_of_8_kib(name):
    dram = parsed(f'map = "{name}"').dram
    places = np.column_stack(dram.locate(np.arange(1 << 32, (1 << 32) + (1 << 20), 64)))
    assert set(np.unique(places, axis=0, return_counts=True)[1]) == {128}


@pytest.mark.parametrize("channels", [1, 3, 6, 16, 24])
@pytest.mark.parametrize("stride", [64, 4096])
def test_a_generic_map_loads_channels_and_banks_evenly(channels, stride):
    place = generic_dram("DDR4-3200", channels).locate(np.arange(1 << 17) * stride)
    for numbers, count in (place.channel, channels), (place.bank, 16), (place.rank, 2):
        assert np.bincount(numbers).tolist() == pytest.approx([(1 << 17) / count] * count, rel=0.1)


@pytest.mark.parametrize("name", [name for name in preset_names() if "power4" not in name])
def test_the_channels_of_a_preset_have_its_bandwidth(name):
    machine = load_machine(name)
    assert machine.dram.bandwidth == pytest.approx(machine.memory.bandwidth, rel=0.01)


def test_a_machine_without_the_table_gets_a_default_and_says_so():
    assert load_machine(str(TWO_LEVEL)).dram_or_default == generic_dram("DDR4-3200", 1)
    text = whymiss("machine", "show", TWO_LEVEL).stdout
    assert "1 channel of DDR4-3200" in text
    assert "assumed" in text


def test_ranks_share_the_channels():
    assert load_machine("zen4").share(4).dram == generic_dram("DDR5-4800", 6)


@pytest.mark.parametrize(
    "table",
    [
        *(f'device = "{device}"\nchannels = 3\nranks = 4' for device in DEVICES),
        'map = "zen2"\nwrite_queue = 8\n[dram.timing]\ncl = 40\n[dram.power]\nvdd = 1.0',
        '[dram.map]\nrow = 20\nchannel = [7]\nbank = ["6..9 ^ 30"]\noffset = "2 GiB"',
        Path(__file__).with_name("one-channel.toml").read_text().partition("[dram]")[2],
    ],
)
def test_what_is_written_is_read_back(table):
    machine = parsed(table)
    assert parse_toml(format_toml(machine).encode(), "test") == machine


@pytest.mark.parametrize(
    ("table", "remedy"),
    [
        ('device = "DDR9"', "choose from DDR3-800"),
        ('map = "pentium"', "choose from sandy-bridge"),
        ("channels = 0", "make it 1 to 64"),
        ("ranks = 3", "make it 1, 2, 4 or 8"),
        ('ranks = 2\nmap = "zen2"', "remove one"),
        ('channels = 4\nmap = "haswell"', "give 2 to 10"),
        ("colour = 1", "use only device, channels, ranks"),
        ("[dram.timing]\ntcl = 3", "use only ck, burst"),
        ("[dram.timing]\nrefi = 600", "at least twice rfc"),
        ('[dram.map]\nbank = ["13"]', "has no row"),
        ('[dram.map]\nrow = 18\nbank = ["3^13"]', "use only the bits 6 to 51"),
        ('[dram.map]\nrow = 18\nbank = ["13+14"]', 'such as "14^18"'),
    ],
)
def test_a_mistake_gets_its_remedy(table, remedy):
    with pytest.raises(ValueError, match=r"^dram") as error:
        parsed(table)
    assert remedy in str(error.value)


KEYS = "device channels ranks map timing power map.row map.channel map.bank map.offset timing.ck"
VALUES = [
    "0",
    "-1",
    "18",
    "1e99",
    "nan",
    "true",
    '"zen2"',
    '"6..60"',
    "[]",
    '["7^7"]',
    "[[8]]",
    "{}",
]


@given(st.dictionaries(st.sampled_from(KEYS.split()), st.sampled_from(VALUES), max_size=3))
def test_any_table_gives_a_usable_memory_or_a_remedy(table):
    try:
        dram = parsed("\n".join(f"{key} = {value}" for key, value in table.items())).dram
    except ValueError as error:
        assert "; " in str(error)
    else:
        assert 0 <= dram.locate([1 << 40]).channel[0] < dram.channels
