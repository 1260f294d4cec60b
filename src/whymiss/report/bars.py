"""A bar chart in the terminal."""

import math
from collections.abc import Sequence

_WIDTH = 40
_EIGHTHS = "▏▎▍▌▋▊▉"


def bars(values: Sequence[float | None], room: int, has_unicode: bool) -> list[str]:
    """The longest fills the room. Those of negative values run left from a common zero."""
    finite = [value if value is not None and math.isfinite(value) else 0 for value in values]
    greatest = max(map(abs, finite), default=0) or 1
    shares = [value / greatest for value in finite]
    low, high = min([0, *shares]), max([0, *shares])
    scale = min(room, _WIDTH) / (high - low or 1)
    zero, block = round(-low * scale), "█" if has_unicode else "#"

    def bar(share: float) -> str:
        if share < 0 or not has_unicode:
            body = block * round(abs(share) * scale)
            return body.rjust(zero) if share < 0 else " " * zero + body
        whole, eighths = divmod(round(8 * share * scale), 8)
        return " " * zero + block * whole + (_EIGHTHS[eighths - 1] if eighths else "")

    return list(map(bar, shares))
