from pathlib import Path

import pytest
from driver import record

MACHINE = """
name = "small"
ghz = 2.5
nodes = 1
cores_per_node = 4
huge_pages = "madvise"
cache = [
    {{ size = "32 KiB", ways = 8, line = 64, latency = 4 }},
    {{ size = "{size}", ways = 16, line = 64, latency = 40, shared_by = 4 }},
]
tlb = [{{ entries = 64, ways = 4, miss_latency = 30 }}]
memory = {{ latency = 200, bandwidth = "20 GB/s" }}

[dram]
device = "DDR4-3200"
channels = 1
map = {{ row = 17, bank = {banks} }}
"""


@pytest.fixture(scope="session")
def machine_file(tmp_path_factory):
    """By default, 16 colours of 1 MiB of cache, and 8 colours of 16 banks."""

    def write(size="1 MiB", banks=("6^13", "14^17", "15^18", "16^19")):
        path = tmp_path_factory.mktemp("machine") / "small.toml"
        path.write_text(MACHINE.format(size=size, banks=list(banks)))
        return path

    return write


@pytest.fixture(scope="session")
def traces(build, tmp_path_factory):
    """`stream` never fits that cache, and `fits` does while it is alone."""
    program = build(Path(__file__).parent / "programs/sweeps.c", "-O1", "-g", "-pthread")
    directory = tmp_path_factory.mktemp("traces")
    arguments = {"stream": [4096, 2, 1], "fits": [512, 24, 1], "pair": [2048, 2, 2, "huge"]}
    for name, words in arguments.items():
        assert record(directory / f"{name}.trace", [program, *words]).returncode == 0
    return {name: directory / f"{name}.trace" for name in arguments}
