"""Gaussian elimination on masks of bits, where XOR is addition."""

from collections.abc import Iterable


def eliminate(vectors: Iterable[int], bits: int) -> tuple[dict[int, int], list[int]]:
    """Combines the vectors so that as many as possible have none of these bits.

    Returns the others, by the highest of those bits that each has, and then those, less zeros.
    """
    pivots: dict[int, int] = {}
    free = []
    for vector in vectors:
        while (highest := (vector & bits).bit_length() - 1) in pivots:
            vector ^= pivots[highest]
        if highest >= 0:
            pivots[highest] = vector
        elif vector:
            free.append(vector)
    return pivots, free
