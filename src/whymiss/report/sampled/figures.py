"""Figures that rest on samples."""

from whymiss.profile.sample_views import FEW_SAMPLES
from whymiss.text import UNKNOWN, count

MARK = "*"
FOOTNOTE = f"{MARK} fewer than {FEW_SAMPLES} samples: the row's figures are rough."


def samples(number: float | None) -> str:
    """Figures stay aligned, whether they are marked or not."""
    whole = round(number or 0)
    return count(whole) + (MARK if whole < FEW_SAMPLES else " ")


def mean(total: float | None, number: float | None) -> str:
    return f"{total / number:.0f}" if total is not None and number else UNKNOWN
