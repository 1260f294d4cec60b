"""The gate on real programs. bench/gate.py does the same at full size, and more often."""

from functools import cache

import pytest
from driver import TWO_SOCKET
from shortened import shortened

import whymiss
from whymiss.report.diff.formats import verdicts

CULPRITS = {
    "channels.c": ["channel"],
    "columns.c": ["grid"],
    "lookup.c": ["table"],
    "particles.cpp": ["world.particles"],
    "counters.c": ["tallies"],
    "first_touch.c": ["a", "b", "c"],
}
# No variable holds these blocks, so they are named after their lines, which are consecutive.
UNNAMED = """#include <stdlib.h>
__attribute__((noipa)) void fill(volatile char *block, int n) { while (n--) block[n] = 1; }
int main(void) {
    fill(malloc(1000), 1000);
    fill(malloc(2000), 2000);
    fill(malloc(3000), 3000);
}
"""


@pytest.fixture(scope="module")
def profile(build, tmp_path_factory):
    machine = tmp_path_factory.mktemp("gate") / "machine.toml"
    machine.write_text('huge_pages = "madvise"\n' + TWO_SOCKET.read_text())

    def profiled(source, *flags):
        program = build(source, "-O2", "-g", "-fopenmp", *flags)
        output = tmp_path_factory.mktemp("gate") / "p"
        return whymiss.run(program, machine=machine, threads=8, output=output)

    return profiled


@pytest.fixture(scope="module")
def slow(profile, tmp_path_factory):
    """slow(name) is an example's source and its profile."""

    @cache
    def once(name):
        source = shortened(name, tmp_path_factory.mktemp("source"))
        return source, profile(source)

    return once


def shifted(source, lines):
    (folder := source.parent / "shifted").mkdir()
    (folder / source.name).write_text("\n" * lines + source.read_text())
    return folder / source.name


@pytest.mark.parametrize("name", CULPRITS)
def test_it_fails_from_the_fixed_build_to_the_slow_one(profile, slow, name):
    source, after = slow(name)
    [verdict] = verdicts(whymiss.diff(profile(source, "-DFIXED"), after), 2)
    named = verdict.text.rpartition("It grew most in ")[2].removesuffix(".").split(", ")
    assert sorted(named) == CULPRITS[name]


@pytest.mark.parametrize("name", ["channels.c", "counters.c"])
def test_it_passes_unchanged_and_with_shifted_lines(profile, slow, name):
    source, first = slow(name)
    for again in profile(source), profile(shifted(source, 7)):
        diff = whymiss.diff(first, again)
        assert diff.regressions(2) == [] == diff.warnings
        changes = diff.machines[0].variables + diff.machines[0].functions
        assert max(abs(change.percent) for change in changes) < 0.5


def test_unnamed_blocks_are_found_though_their_lines_moved(profile, tmp_path):
    (source := tmp_path / "blocks.c").write_text(UNNAMED)
    before, after = profile(source), profile(shifted(source, 1))
    moved = {f"heap at blocks.c:{n + 1}": f"heap at blocks.c:{n}" for n in (4, 5, 6)}
    changes = whymiss.diff(before, after).machines[0].variables
    assert {each.name: each.name_before for each in changes if each.name in moved} == moved
