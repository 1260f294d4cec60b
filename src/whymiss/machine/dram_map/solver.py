"""From timings to XOR masks. It knows nothing of where the timings come from."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whymiss.machine.dram import LOWEST_BIT, Masks, apply_masks

HUGE_BIT = 21
SURVEY_PAIRS = 4096  # at a time
MOST_PAIRS = 16 * SURVEY_PAIRS
GLANCES, STARES = 8, 48  # timings of a pair: at first, and if it seems slow
ENOUGH_CONFLICTS = 96
LEAST_CONFLICTS = 32
MOST_MASKS = 12
TRIAL_PAIRS = 200
CONFIDENT = 0.9
_CLEAR = 5  # standard deviations
_ATTEMPTS = 60
_WEAK, _STRANGE = "The signal is too weak", "There are conflicts, but no map fits them"

Addresses = NDArray[np.uint64]
# How much longer each pair takes than the slower of its lines alone: the median of some timings.
Timer = Callable[[Addresses, Addresses, int], NDArray[np.float64]]


class Space(NamedTuple):
    """The huge pages that may be timed."""

    pages: Addresses
    bits: int  # the address bits below this one are physical, and all others are the same in a pair


class Survey(NamedTuple):
    pairs: int = 0
    conflicts: int = 0
    delay: float = 0  # of a conflict
    noise: float = 0  # the standard deviation among other pairs


class Solution(NamedTuple):
    """Without masks if the signal was too weak, and then `doubt` says how."""

    bits: int
    survey: Survey
    masks: Masks = ()
    row: int = 0  # the lowest bit that was seen to choose a row
    explained: float = 0  # the share of the slow pairs that are in one bank by the masks
    confirmed: float = 0  # the share of fresh pairs that were slow when the masks said so
    doubt: str = ""

    @property
    def confidence(self) -> float:
        return min(self.explained, self.confirmed)


def solve(space: Space, timer: Timer, seed: int = 0) -> Solution:
    return _Search(space, timer, seed).solve()


class _Search:
    def __init__(self, space: Space, timer: Timer, seed: int) -> None:
        self._space, self._timer, self._random = space, timer, np.random.default_rng(seed)
        self._threshold = np.inf

    def solve(self) -> Solution:
        survey, differences = self._survey()
        nothing = Solution(self._space.bits, survey)
        if survey.delay <= _CLEAR * survey.noise:
            return nothing._replace(doubt=f"{_WEAK}: no pairs were clearly slower than the rest")
        if survey.conflicts < LEAST_CONFLICTS:
            return nothing._replace(doubt=f"{_WEAK}: only {survey.conflicts} pairs were slow")
        masks, explained = self._fit(differences)
        if not masks:
            return nothing._replace(doubt=f"{_STRANGE}: the slow pairs follow no XOR of these bits")
        row = self._row(masks, differences)
        confirmed = float(self._is_slow(*self._in_one_bank(masks, row)).mean())
        if confirmed < CONFIDENT:
            doubt = f"{_STRANGE}: the best masks were right about {confirmed:.0%} of fresh pairs"
            return nothing._replace(doubt=doubt)
        return Solution(self._space.bits, survey, sparsest(masks), row, explained, confirmed)

    def _pairs(self, count: int) -> tuple[Addresses, Addresses]:
        pages = self._random.choice(self._space.pages, (2, count))
        if self._space.bits <= HUGE_BIT:
            pages[1] = pages[0]
        lines = self._random.integers(1 << HUGE_BIT - LOWEST_BIT, size=(2, count), dtype=np.uint64)
        first, second = pages + (lines << LOWEST_BIT)
        return first, second

    def _survey(self) -> tuple[Survey, Addresses]:
        """Also gives the XOR of each slow pair."""
        suspects, others = [], []
        for pairs in range(SURVEY_PAIRS, MOST_PAIRS + 1, SURVEY_PAIRS):
            first, second = self._pairs(SURVEY_PAIRS)
            order = np.argsort(self._timer(first, second, GLANCES))
            # The slowest, and as many from the start, which are a random choice.
            count = SURVEY_PAIRS // 32
            rows = np.append(order[-count:], np.arange(count))
            times = self._timer(first[rows], second[rows], STARES)
            suspects.append(((first ^ second)[order[-count:]], times[:count]))
            others.append(times[count:])
            differences, times = map(np.concatenate, zip(*suspects, strict=True))
            usual, noise = _middle_and_spread(np.concatenate(others))
            # Even a thousand banks give this many conflicts.
            delay = float(np.median(np.sort(times)[-pairs // 1024 :])) - usual
            self._threshold = usual + 0.6 * delay
            slow = differences[times > self._threshold]
            if len(slow) >= ENOUGH_CONFLICTS and delay > _CLEAR * noise:
                break
        return Survey(pairs, len(slow), delay, noise), slow

    def _is_slow(self, first: Addresses, second: Addresses) -> NDArray[np.bool_]:
        return self._timer(first, second, STARES) > self._threshold

    def _fit(self, differences: Addresses) -> tuple[Masks, float]:
        """The most functions that nearly all slow pairs agree in.

        One pair that was slow by chance would cost a function, so the null space is built from the
        pairs in many orders, until it holds nearly all of them.
        """
        best: tuple[Masks, float] = (), 0
        for _ in range(_ATTEMPTS):
            masks = tuple(1 << bit for bit in range(LOWEST_BIT, self._space.bits))
            for difference in self._random.permutation(differences).tolist():
                masks = _blind_to(difference, masks)
                if len(masks) < len(best[0]):
                    break
                if len(masks) > MOST_MASKS:
                    continue
                explained = float((apply_masks(masks, differences) == 0).mean())
                if explained >= CONFIDENT:
                    best = max(best, (masks, explained), key=lambda fit: (len(fit[0]), fit[1]))
                    break
        return best

    def _row(self, masks: Masks, differences: Addresses) -> int:
        """Pairs of one bank that differ only below that bit share a row, and are quick."""
        steps = np.arange(1 << LOWEST_BIT, 1 << HUGE_BIT, 1 << LOWEST_BIT, dtype=np.uint64)
        steps = steps[apply_masks(masks, steps) == 0]
        for bit in range(LOWEST_BIT, HUGE_BIT):
            if len(own := steps[steps >> bit == 1]):
                first, _ = self._pairs(16)
                if self._is_slow(first, first ^ self._random.choice(own, 16)).mean() > 0.5:
                    return bit
        seen = differences[apply_masks(masks, differences) == 0]
        return int(seen.min()).bit_length() - 1

    def _in_one_bank(self, masks: Masks, row: int) -> tuple[Addresses, Addresses]:
        """Fresh pairs, in different rows."""
        first, second = self._pairs(TRIAL_PAIRS << len(masks))
        fits = (apply_masks(masks, first ^ second) == 0) & ((first ^ second) >> row != 0)
        return first[fits], second[fits]


def _middle_and_spread(times: NDArray[np.float64]) -> tuple[float, float]:
    """The median and a standard deviation that outliers leave alone. A clock has some grain."""
    middle = float(np.median(times))
    return middle, max(1.4826 * float(np.median(abs(times - middle))), 1.0)


def _blind_to(difference: int, masks: Masks) -> Masks:
    """A basis of those XORs of the masks that give 0 for a difference."""
    odd = [mask for mask in masks if (mask & difference).bit_count() % 2]
    return (*(mask for mask in masks if mask not in odd), *(mask ^ odd[0] for mask in odd[1:]))


def sparsest(masks: Sequence[int]) -> Masks:
    """The basis of their span with the fewest bits. Timing cannot tell one basis from another."""
    basis: list[int] = []
    left = _span(masks) - {0}
    while left:
        basis.append(min(left, key=lambda mask: (mask.bit_count(), mask)))
        left -= _span(basis)
    return tuple(sorted(basis))


def _span(masks: Sequence[int]) -> set[int]:
    span = {0}
    for mask in masks:
        span |= {each ^ mask for each in span}
    return span


def widest_space(pages: Addresses) -> Space:
    """Those of some huge pages, by physical address, that vary enough to tell each bit's part.

    If some XOR of bits were nearly the same for all pages, it would pass for a bank function. The
    Walsh-Hadamard transform gives the bias of every XOR at once.
    """
    numbers = (pages >> HUGE_BIT).astype(np.int64)
    for bits in range(min(int(numbers.max()).bit_length(), 16), 0, -1):
        windows, counts = np.unique(numbers >> bits, return_counts=True)
        inside = numbers >> bits == windows[counts.argmax()]
        bias = np.bincount(numbers[inside] % (1 << bits), minlength=1 << bits)
        for bit in range(bits):
            low, high = bias.reshape(-1, 2, 1 << bit).transpose(1, 0, 2)
            bias = np.stack([low + high, low - high], axis=1).ravel()
        if 2 * abs(bias[1:]).max() <= bias[0]:
            return Space(pages[inside], HUGE_BIT + bits)
    return Space(pages, HUGE_BIT)
