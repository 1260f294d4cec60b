"""The gate on real programs. bench/gate.py does the same at full size, and more often."""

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


@pytest.fixture
def profile(build, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    machine = tmp_path / "machine.toml"
    machine.write_text('huge_pages = "madvise"\n' + TWO_SOCKET.read_text())
    return lambda source, *flags: whymiss.run(
        build(source, "-O2", "-g", "-fopenmp", *flags), machine=machine, threads=8
    )


def shifted(source, lines):
    (folder := source.parent / "shifted").mkdir()
    (folder / source.name).write_text("\n" * lines + source.read_text())
    return folder / source.name


@pytest.mark.parametrize("name", CULPRITS)
def test_it_fails_from_the_fixed_build_to_the_slow_one(profile, tmp_path, name):
    source = shortened(name, tmp_path)
    [verdict] = verdicts(whymiss.diff(profile(source, "-DFIXED"), profile(source)), 2)
    named = verdict.text.rpartition("It grew most in ")[2].removesuffix(".").split(", ")
    assert sorted(named) == CULPRITS[name]


@pytest.mark.parametrize("name", ["channels.c", "counters.c"])
def test_it_passes_unchanged_and_with_shifted_lines(profile, tmp_path, name):
    source = shortened(name, tmp_path)
    first = profile(source)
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
