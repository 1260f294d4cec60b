"""Builds a program of sequences, and holds what whymiss does with it against the processor."""

import itertools
import subprocess
from bisect import bisect_left
from collections import Counter
from functools import cached_property
from pathlib import Path

from driver import TWO_LEVEL, execute, query, whymiss
from iced_x86 import Decoder

from sequences import oracle, places
from sequences.generator import Sequence
from sequences.oracle import Access

HERE = Path(__file__).parent
ROUNDS = 2  # as in the harness
RUN = "run", "--machine", TWO_LEVEL, "--force", "-o", "profile"
DETAILS = "--values", "all", "--stack-pointers", "all", "--arguments", "all"
WAYS = {  # whymiss's arguments, and the harness's
    "measured": (RUN, "plain"),
    "interrupted": (RUN, "ticking"),
    "writable": (RUN, "writable"),
    "bare": ((*RUN, "--start-paused"), "plain"),
    "bare-interrupted": ((*RUN, "--start-paused"), "ticking"),
    "bare-writable": ((*RUN, "--start-paused"), "writable"),
    "counted": ((*RUN, "--start-paused", "--fast"), "ticking"),
    "fast": ((*RUN, "--fast"), "ticking"),
    "detailed": (("record", "--force", "-o", "trace", *DETAILS), "plain"),
    "probed": (("run", "--probes-only", "--probe", HERE / "probe.py"), "plain"),
}


class Trial:
    def __init__(self, seeds, directory):
        self._seeds, self._directory = seeds, directory
        self.compared = 0  # addresses
        code = bytearray()
        self._functions = [Sequence(seed, code).functions for seed in seeds]
        self.instructions = {it.ip: it for it in Decoder(64, bytes(code), ip=places.CODE)}
        self._build(code)
        self._native = self._run_natively("plain")

    def _build(self, code):
        lengths = bytearray(len(code))
        for pc, it in self.instructions.items():
            lengths[pc - places.CODE] = it.len + places.NEEDS_VECTORS * oracle.needs_vectors(it)
        starts = [*itertools.chain(*self._functions), places.CODE + len(code)]
        lines = [".globl code_start, code_end, entries, lengths", '.section .code, "ax"']
        lines.append("code_start:")
        for start, end in itertools.pairwise(starts):
            name = f"at_{start:x}"
            lines += [f'{name}: .incbin "code", {start - places.CODE}, {end - start}']
            lines += [f".type {name}, @function", f".size {name}, . - {name}"]
        entries = ", ".join(str(functions[-1]) for functions in self._functions)
        lines += ["code_end:", ".data", f"entries: .quad {entries}, 0"]
        lines += ['lengths: .incbin "lengths"', '.section .note.GNU-stack, ""', ""]
        for name, data in (
            ("code", code),
            ("lengths", lengths),
            ("code.s", "\n".join(lines).encode()),
        ):
            (self._directory / name).write_bytes(data)
        flags = [f"-D{name}={value}ul" for name, value in vars(places).items() if name.isupper()]
        flags.remove(f"-DPAGE={places.PAGE}ul")
        flags += ["-O1", "-no-pie", "-fno-pie", "-fno-stack-protector", "-fcf-protection=none"]
        flags += [f"-Wl,-Ttext-segment={places.HARNESS:x},--section-start=.code={places.CODE:x}"]
        command = ["cc", *flags, HERE / "harness.c", "code.s", "-o", "harness"]
        subprocess.run(command, cwd=self._directory, check=True)

    def _run_natively(self, mode):
        result = execute(["./harness", mode], cwd=self._directory)
        assert result.returncode == 0, result
        states = result.stdout.splitlines()
        assert len(states) == ROUNDS * len(self._seeds)
        return states

    @cached_property
    def expected(self):
        assert not self._state_differences(self._run_natively("stepping"))
        steps = oracle.read_steps(self._directory / "steps")
        return oracle.expected_accesses(steps, self.instructions)

    def differences(self, way):
        """Sentences, each with the seed of a sequence."""
        options, mode = WAYS[way]
        result = whymiss(*options, "--", "./harness", mode, cwd=self._directory)
        states = result.stdout.splitlines()
        found = self._state_differences(states)
        if result.returncode or len(states) != len(self._native):
            seed = self._seeds[0] + len(states) // ROUNDS
            return [*found, f"seed {seed}: status {result.returncode}, {result.stderr}"]
        if way == "probed":
            found += self._address_differences()
        elif way in ("measured", "interrupted", "writable"):
            found += self._count_differences()
        return found

    def _state_differences(self, states):
        return [
            f"seed {self._seeds[number // ROUNDS]}: "
            + ", ".join(f"{b} for {a}" for a, b in zip(*pair, strict=True) if a != b)
            for number, lines in enumerate(zip(self._native, states, strict=False))
            if (pair := [line.split() for line in lines])[0] != pair[1]
        ]

    def _seed_at(self, pc):
        return self._seeds[bisect_left(self._functions, pc + 1, key=lambda it: it[0]) - 1]

    def _by_seed(self, accesses):
        groups = itertools.groupby(accesses, lambda access: self._seed_at(access.pc))
        return {seed: list(group) for seed, group in groups}

    def _recorded(self):
        lines = (self._directory / "accesses").read_text().splitlines()
        accesses = [Access(int(a), b, int(c), int(d)) for a, b, c, d in map(str.split, lines)]
        for pc, group in itertools.groupby(accesses, lambda access: access.pc):
            if oracle.is_repeated(self.instructions[pc]):
                group = sorted(line for access in group for line in oracle.lines_of(access))
            yield from group

    def _address_differences(self):
        recorded, found = self._by_seed(self._recorded()), []
        self.compared = len(self.expected)
        for seed, expected in self._by_seed(self.expected).items():
            for wanted, got in itertools.zip_longest(expected, recorded.get(seed, [])):
                if wanted != got:
                    found.append(f"seed {seed}: {self._tell(got)} for {self._tell(wanted)}")
                    break
        return found

    def _tell(self, access):
        if access is None:
            return "nothing"
        pc, kind, address, size = access
        return f"a {kind} of {size} at {address:#x} by `{self.instructions[pc]}` at {pc:#x}"

    def _count_differences(self):
        expected = Counter((self._seed_at(each.pc), each.kind) for each in self.expected)
        counted = Counter()
        sql = """SELECT function, sum(loads)::BIGINT AS load, sum(stores)::BIGINT AS store
                 FROM costs WHERE starts_with(function, 'at_') GROUP BY ALL"""
        for row in query(self._directory / "profile", sql):
            seed = self._seed_at(int(row.pop("function").removeprefix("at_"), 16))
            counted.update({(seed, kind): count for kind, count in row.items()})
        return [
            f"seed {seed}: {counted[seed, kind]} {kind}s for {expected[seed, kind]}"
            for seed in self._seeds
            for kind in (oracle.LOAD, oracle.STORE)
            if counted[seed, kind] != expected[seed, kind]
        ]
