"""Counts are right: by hand, by Cachegrind, and from one run to the next."""

import re
from pathlib import Path

import pytest
from driver import TWO_LEVEL, execute, query, run, totals
from toolchain import EXAMPLES, need

BENCHMARKS = EXAMPLES.parent / "bench" / "programs"
COUNTS = "loads", "stores", "l1_misses", "llc_misses", "tlb_misses"

# On two-level.toml: lines of 64 bytes; L1 has 64 sets of 8, so lines 4096 bytes apart share a set;
# L2 holds 8 MiB; the TLB has 16 sets of 4 pages. All are LRU.
KERNELS = {
    # Only the first of ten rounds misses.
    "read_l1:fits_l1": (10 * 4096, 0, 512, 512, 8),
    # Both rounds miss L1 and the TLB; the second hits L2.
    "read_l2:fits_l2": (2 * 131072, 0, 2 * 16384, 16384, 2 * 256),
    "write_memory:fits_nowhere": (0, 2 * 262144, 2 * 262144, 2 * 262144, 2 * 4096),
    "fill_set:eight_ways": (800, 0, 8, 8, 8),
    # With one line too many, each is evicted just before its turn.
    "overfill_set:nine_ways": (900, 0, 900, 9, 9),
    "overfill_tlb:five_pages": (500, 0, 5, 5, 500),
    # The favoured line stays, and the other eight take turns in seven ways.
    "favour_one_line:recently_used": (1600, 0, 1 + 800, 9, 9),
    "modify:modified": (512, 512, 64, 64, 1),
    "straddle_lines:straddled": (16, 0, 32, 32, 1),
    "straddle_pages:two_pages": (1, 0, 2, 2, 2),
    # Non-temporal stores bring no line in, and prefetches bring all.
    "read_streamed:streamed": (64, 0, 64, 64, 0),
    "read_prefetched:prefetched": (64, 0, 0, 0, 0),
    "copy:source": (64, 0, 64, 64, 1),
    "copy:destination": (0, 64, 64, 64, 1),
}
VECTOR_KERNELS = {
    "avx2": ("gather:gathered", (5, 0, 5, 5, 1)),
    "avx512f": ("scatter:scattered", (0, 11, 11, 11, 1)),
}


def profile_on_two_level(profile, command):
    result = run(profile, command, TWO_LEVEL)
    assert result.returncode == 0, result.stderr
    return profile


class TestKernels:
    @pytest.fixture(scope="class")
    @classmethod
    def profile(cls, build, tmp_path_factory):
        program = build(Path(__file__).parent / "kernels.S", "-march=native")
        return profile_on_two_level(tmp_path_factory.mktemp("kernels") / "out.whymiss", [program])

    @pytest.fixture(scope="class")
    @classmethod
    def counts(cls, profile):
        return totals(profile, *COUNTS, by="concat(function, ':', object)")

    @pytest.mark.parametrize("kernel", KERNELS)
    def test_exact(self, counts, kernel):
        assert counts[kernel] == KERNELS[kernel]

    @pytest.mark.parametrize("feature", VECTOR_KERNELS)
    def test_one_access_per_active_lane(self, counts, feature):
        if feature not in Path("/proc/cpuinfo").read_text().split():
            pytest.skip(f"this CPU lacks {feature}")
        kernel, expected = VECTOR_KERNELS[feature]
        assert counts[kernel] == expected

    def test_non_temporal_stores_are_stores(self, counts):
        assert counts["stream:streamed"][:2] == (0, 512)

    def test_prefetches_are_not_loads(self, counts):
        assert counts.get("prefetch:prefetched", (0, 0))[:2] == (0, 0)

    def test_stack_traffic(self, profile):
        counts = totals(profile, "loads", "stores", by="function")
        assert counts["use_stack"] == (100 + 1, 100 + 100)  # pops and a return; pushes and calls
        assert counts["leaf"] == (100, 0)

    def test_memtime(self, profile):
        loads, _, l1_misses, l2_misses, walks = KERNELS["read_l2:fits_l2"]
        cycles = (loads - l1_misses) * 4 + (l1_misses - l2_misses) * 40 + l2_misses * 200
        [row] = query(profile, "SELECT sum(memtime) AS seconds FROM costs WHERE object = 'fits_l2'")
        assert row["seconds"] == pytest.approx((cycles + walks * 30) / 2.5e9)


# Size and rounds: short, but with many more misses at each level than the dynamic loader's own.
SHORT_RUNS = {
    "stream": (1_000_000, 2),
    "stencil": (100, 2),
    "sparse": (131_072, 3),
    "graph": (400_000, 1),
    "hash": (1_500_000, 1),
}


def benchmark(build, name):
    return [build(BENCHMARKS / f"{name}.c", "-O2", "-g"), *SHORT_RUNS[name]]


def cachegrind_misses(command):
    need("valgrind")
    options = "--cache-sim=yes --D1=32768,8,64 --LL=8388608,16,64 --cachegrind-out-file=/dev/null"
    result = execute(["valgrind", "--tool=cachegrind", *options.split(), *command])
    assert result.returncode == 0, result.stderr
    summary = result.stderr.replace(",", "")
    return tuple(int(re.search(rf"{level} +misses: +(\d+)", summary)[1]) for level in ("D1", "LLd"))


@pytest.mark.parametrize("name", SHORT_RUNS)
def test_misses_agree_with_cachegrind(build, tmp_path, name):
    command = benchmark(build, name)
    expected = cachegrind_misses(command)
    profile = profile_on_two_level(tmp_path / "out.whymiss", command)
    [misses] = totals(profile, "l1_misses", "llc_misses", by="machine").values()
    assert misses == pytest.approx(expected, rel=0.02)


@pytest.mark.fresh
@pytest.mark.parametrize("machine", [TWO_LEVEL, None], ids=["two-level", "host"])
def test_counts_repeat(build, tmp_path, machine):
    def counts(name):
        result = run(
            tmp_path / name, [build(BENCHMARKS / "chase.c", "-O2", "-g"), 20_000, 5], machine
        )
        assert result.returncode == 0, result.stderr
        return totals(tmp_path / name, *COUNTS, by="concat_ws(':', function, line, object)")

    first = counts("one.whymiss")
    assert first
    assert counts("two.whymiss") == first


def test_sparse_product_blames_the_vector_at_l1_and_the_matrix_at_l2(build, tmp_path):
    """The vector's 1 MiB is read at random; the matrix's 16 MiB of values are read in order."""
    profile = profile_on_two_level(tmp_path / "out.whymiss", benchmark(build, "sparse"))
    misses = totals(profile, "l1_misses", "llc_misses")
    assert max(misses, key=lambda name: misses[name][0]) == "x"
    assert max(misses, key=lambda name: misses[name][1]) in {"matrix.values", "matrix->values"}
