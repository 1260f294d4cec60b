import numpy as np
import pytest
from driver import whymiss

from whymiss.machine import load_machine
from whymiss.machine.dram_catalogue import MAPS
from whymiss.machine.dram_map import solver
from whymiss.machine.dram_map.result import account, map_lines, mapped
from whymiss.machine.dram_map.solver import Space, solve, widest_space
from whymiss.machine.toml import format_toml, parse_toml

HUGE_PAGE = 2 << 20
# A fifth of the frames from 4 to 8 GiB.
PAGES = np.random.default_rng(1).choice(np.arange(2048, 4096, dtype=np.uint64), 400, False) << 21


def span(masks):
    vectors = {0}
    for mask in masks:
        vectors |= {vector ^ mask for vector in vectors}
    return vectors


class Simulated:
    """A conflict takes 60 ticks more. Each timing has noise of half that, a twentieth are
    interrupted, and one pair in 2000 is slow each time for no reason."""

    def __init__(self, bank_of, row, delay=60):
        self._bank_of, self._row, self._delay = bank_of, row, delay
        self._random = np.random.default_rng(2)
        self.timings = 0

    def __call__(self, first, second, rounds):
        self.timings += len(first) * rounds
        is_slow = self._bank_of(first) == self._bank_of(second)
        is_slow &= first >> self._row != second >> self._row
        is_slow |= (first * 31 + second) // 64 % 1999 == 0
        shape = rounds, len(first)
        noise = self._random.normal(0, 30, shape) + 900 * (self._random.random(shape) < 0.05)
        return np.median(is_slow * self._delay + noise, axis=0)


def timer_of(layout, **options):
    def bank_of(addresses):
        parities = (np.bitwise_count((addresses - layout.offset) & m) % 2 for m in layout.masks)
        return sum(parity.astype(int) << bit for bit, parity in enumerate(parities))

    return Simulated(bank_of, layout.row, **options)


@pytest.mark.parametrize("name", MAPS)
def test_the_span_of_each_known_map_is_recovered(name):
    timer = timer_of(MAPS[name])
    solution = solve(widest_space(PAGES), timer)
    assert solution.bits == 32
    assert span(solution.masks) == span(MAPS[name].masks)
    assert solution.confidence >= 0.9
    assert timer.timings < 1_000_000


@pytest.mark.parametrize("name", ["sandy-bridge", "haswell", "zen4"])
def test_within_huge_pages_the_low_bits_are_recovered(name):
    layout = MAPS[name]
    solution = solve(Space(PAGES, 21), timer_of(layout))
    assert span(solution.masks) == span(mask % HUGE_PAGE for mask in layout.masks)
    assert solution.row == layout.row
    assert "Bits from 21 up were not seen" in " ".join(account([solution]))


@pytest.mark.parametrize(
    "timer",
    [
        timer_of(MAPS["haswell"], delay=0),
        timer_of(MAPS["haswell"], delay=8),
        Simulated(lambda addresses: addresses // 8192 % 24, 18),
        Simulated(lambda addresses: addresses // 8192 % 31, 18),
    ],
    ids=["no signal", "faint", "three channels", "no XOR at all"],
)
def test_a_weak_or_strange_signal_gives_no_masks(timer):
    solution = solve(widest_space(PAGES), timer)
    assert not solution.masks
    assert "No map is given" in " ".join(account([solution]))


def test_bits_that_vary_only_together_are_not_claimed():
    straddling = np.arange(1024 - 256, 1024 + 256, dtype=np.uint64) << 21  # bit 31 is not bit 30
    assert widest_space(straddling).bits == 21 + 8


def test_the_printed_lines_and_the_saved_machine_have_the_map():
    solution = solve(widest_space(PAGES), timer_of(MAPS["coffee-lake-1rank"]))
    machine = load_machine("skylake-sp")
    saved = format_toml(mapped(machine, solution))
    pasted = format_toml(machine).partition("[dram]")[0] + map_lines(solution)
    for text in saved, pasted:
        found = parse_toml(text.encode(), "found").dram.map
        assert (set(found.masks), found.row) == (set(MAPS["coffee-lake-1rank"].masks), 17)


def test_no_pair_is_timed_often():
    counts, timer = {}, timer_of(MAPS["haswell"])

    def counting(first, second, rounds):
        for pair in zip(first.tolist(), second.tolist(), strict=True):
            counts[pair] = counts.get(pair, 0) + rounds
        return timer(first, second, rounds)

    solve(widest_space(PAGES), counting)
    assert max(counts.values()) < 128 and len(counts) < 1.1 * solver.MOST_PAIRS


def test_on_this_computer_it_gives_a_map_or_says_why_not(tmp_path):
    result = whymiss("machine", "dram-map", "--memory", "32 MiB", "-o", file := tmp_path / "m.toml")
    if result.returncode:
        assert "No map is given" in result.stderr or "too few huge pages" in result.stderr
        assert not result.stdout and not file.exists()
    else:
        assert "Confidence" in result.stderr and result.stdout.startswith("[dram.map]")
        assert load_machine(str(file)).dram.map.bank
