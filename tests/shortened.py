"""The example programs, cut down to a fraction of a second."""

from toolchain import EXAMPLES

# Fewer rounds over less data, though still more than the caches and TLBs hold.
SHORTER = {
    "channels.c": {"ROUNDS = 1500": "ROUNDS = 60"},
    "columns.c": {"N = 3000": "N = 1800", "ROUNDS = 6": "ROUNDS = 1"},
    "lookup.c": {"1 << 26": "1 << 22", "4000000": "500000"},
    "particles.cpp": {"2'000'000": "150'000"},
    "counters.c": {"10000000": "200000"},
    "first_touch.c": {"8 << 20": "2 << 20", "ROUNDS = 10": "ROUNDS = 4"},
    "shallow.f90": {"round = 1, 60": "round = 1, 4"},
}


def shortened(name, directory):
    """Writes the source there, and returns its path."""
    text = (EXAMPLES / name).read_text()
    for old, new in SHORTER[name].items():
        assert old in text
        text = text.replace(old, new)
    (directory / name).write_text(text)
    return directory / name
