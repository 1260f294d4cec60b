"""The blocks of jemalloc, tcmalloc and mimalloc have names, from their allocation to their end."""

import re
from collections import Counter
from ctypes.util import find_library
from pathlib import Path

import pytest
from driver import TWO_SOCKET, in_process, query, run_here_like_native
from toolchain import MISSING

SOURCE = Path(__file__).parent / "programs" / "allocators.cpp"
FLAGS = "-O2", "-g", "-pthread", "-fno-builtin"


@pytest.mark.parametrize(
    ("allocator", "how"),
    [
        ("jemalloc", "dynamic"),
        ("tcmalloc_minimal", "static"),
        ("mimalloc", "preloaded"),
    ],
)
def test_blocks_are_named(build, tmp_path, monkeypatch, allocator, how):
    if not (library := find_library(allocator)):
        pytest.skip(f"{MISSING}: {allocator}")
    flags = [f"-D{allocator}"]
    if how != "preloaded":
        flags += [f"-l{allocator}", *["-static"] * (how == "static")]
    profile, program = tmp_path / "out.whymiss", build(SOURCE, *FLAGS, *flags)
    monkeypatch.setenv("MALLOC_CONF", "background_thread:true,percpu_arena:percpu")
    if how == "preloaded":
        monkeypatch.setenv("LD_PRELOAD", library)
    result = run_here_like_native(profile, [program], TWO_SOCKET)
    assert result.returncode == 0, result.stderr

    expected = Counter()
    for name, stores in re.findall(r"expect (\w+): 0 loads, (\d+) stores", result.stderr):
        expected[name] += int(stores)
    sql = "SELECT object, sum(stores) AS stores FROM costs WHERE function = 'fill' GROUP BY 1"
    seen = {row["object"]: row["stores"] for row in query(profile, sql) if row["stores"]}
    assert seen.pop("[heap]"), "what is written to freed blocks"
    assert seen == expected
    assert "with -g" not in " ".join(in_process("report", profile).stdout.split())
