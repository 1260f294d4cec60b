"""Figures and names as they are shown."""

UNKNOWN = "-"


def printable(text: str) -> str:
    """Spells out control characters, so that a name cannot break a line or steer the terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def count(number: int | None) -> str:
    if number is None:
        return UNKNOWN
    if number < 10_000:
        return str(number)
    scaled = float(number)
    for prefix in "kMGTPE":  # noqa: B007
        scaled /= 1000
        if scaled < 999.5:
            break
    return f"{scaled:.3g} {prefix}"


def percent(part: float | None, whole: float | None) -> str:
    """Rounding never turns some into none, or nearly all into all."""
    if part is None or not whole:
        return UNKNOWN
    share = 100 * part / whole
    if 0 < share < 0.05:
        return "<0.1%"
    if 99.95 <= share < 100 - 1e-9:
        return ">99.9%"
    return f"{share:.1f}%"


def plural(number: int, one: str, many: str = "") -> str:
    return f"{count(number)} {one if number == 1 else many or one + 's'}"
