"""The programs that are timed, each sized to run for about a second natively."""

import itertools
import random
import string
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "bench" / "programs"
SCRATCH = ROOT / "build" / "bench"
_PERL_SCRIPT = "$seen{reverse $_}++ for @F; END { print scalar keys %seen }"


def compiled(name: str, size: int, rounds: int, *flags: str) -> list[str]:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    program = SCRATCH / "".join([name, *flags])
    [source] = PROGRAMS.glob(f"{name}.c*")
    compiler = "c++" if source.suffix == ".cpp" else "cc"
    subprocess.run([compiler, "-O2", "-g", *flags, source, "-o", program, "-lm"], check=True)
    return [str(program), str(size), str(rounds)]


def text(lines: int) -> str:
    """The path of a file of made-up words, whose frequencies follow Zipf's law."""
    SCRATCH.mkdir(parents=True, exist_ok=True)
    chance = random.Random(1)
    words = [
        "".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 10)))
        for _ in range(20_000)
    ]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    path = SCRATCH / f"text-{lines}.txt"
    with path.open("w") as file:
        for _ in range(lines):
            print(*chance.choices(words, cum_weights=weights, k=10), file=file)
    return str(path)


# Each builds what it needs and returns the command.
WORKLOADS: dict[str, Callable[[], list[str]]] = {
    "stream": lambda: compiled("stream", 4_000_000, 70),
    "stencil": lambda: compiled("stencil", 150, 80),
    "sparse": lambda: compiled("sparse", 200_000, 140),
    "graph": lambda: compiled("graph", 500_000, 28),
    "chase": lambda: compiled("chase", 200_000, 130),
    "sort": lambda: compiled("sort", 2_000_000, 5),
    "matmul": lambda: compiled("matmul", 600, 3),
    "hash": lambda: compiled("hash", 2_000_000, 16),
    "xz": lambda: ["xz", "-6", "--threads=1", "--stdout", text(30_000)],
    "sqlite3": lambda: ["sqlite3", ":memory:", f".read '{PROGRAMS / 'orders.sql'}'"],
    "python3": lambda: [sys.executable, str(PROGRAMS / "words.py"), text(40_000)],
}
# Nothing may be tuned on these. If one is, it joins the others, and a new one takes its place.
HELD_OUT: dict[str, Callable[[], list[str]]] = {
    "fft": lambda: compiled("fft", 1 << 19, 40),
    "elimination": lambda: compiled("elimination", 1000, 6),
    "tree": lambda: compiled("tree", 200_000, 6),
    "gzip": lambda: ["gzip", "-9", "--no-name", "--stdout", text(200_000)],
    "perl": lambda: ["perl", "-ane", _PERL_SCRIPT, text(300_000)],
    "sort(1)": lambda: ["sort", "--parallel=1", "--key=3", text(500_000)],
}
THREADED: dict[str, Callable[[], list[str]]] = {
    "stencil-omp": lambda: compiled("stencil", 150, 80, "-fopenmp"),
    "sparse-omp": lambda: compiled("sparse", 200_000, 140, "-fopenmp"),
}
