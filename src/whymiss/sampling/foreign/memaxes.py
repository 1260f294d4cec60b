"""The CSV files of MemAxes, and of Mitos, which samples for it."""

from __future__ import annotations

import csv
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import partial

import numpy as np

from whymiss.errors import WhymissError
from whymiss.sampling.data_source import STORE
from whymiss.sampling.foreign import encoding
from whymiss.sampling.foreign.listing import Lines, Listing, Numbering, Numbers, Place, Variable
from whymiss.sampling.samples import Event, Recording, Samples

HEADER_WITHIN = 50  # lines, since a spreadsheet may have titles above it
LIMITS = (
    "The file gives no sampling period, so counts and seconds are those of the samples alone; "
    "shares hold."
)
_DELIMITERS = ",;\t|"
_SUBJECTS = {"variable", "addr", "source", "ip"}  # a header has one of these, and latency
_UNKNOWN = {"", "??", "-", "n/a", "#n/a", "na", "null", "none", "nan"}
_TOTALS = {"total", "totals", "grand total", "sum"}
_SYNONYMS = {"address": "addr", "numa": "node", "data_source": "datasource"}
_EXACT = "ip", "addr", "offset"
_LARGEST = dict.fromkeys(("pid", "tid", "cpu", "node", "latency", "line", "bytes"), 2**31 - 1)
_LARGEST |= dict.fromkeys(("index", "xidx", "dims", "buffer_size"), 2**62)
_NUMBERS = *_LARGEST, *_EXACT, "time", "data_src", "datasource"
_ROWS_AT_ONCE = 1 << 14
_SPREADSHEET_DIGITS = 15
_GROUPED = re.compile(r"\d{1,3}([,.' \u00a0\u202f\u2019])\d{3}(\1\d{3})*")
_SCIENTIFIC = re.compile(r"\d([.,]\d{1,30})?e\+\d{1,2}")
_NOT_ROUNDED = "import the file that the tool wrote, or open its columns as text"


def find_header(lines: Sequence[str]) -> tuple[int, str] | None:
    """The index of the header's line, and its delimiter."""
    for (index, line), delimiter in itertools.product(enumerate(lines), _DELIMITERS):
        names = set(map(_name, line.split(delimiter)))
        if "latency" in names and names & _SUBJECTS:
            return index, delimiter
    return None


def read_csv(lines: Lines, name: str, header: tuple[int, str]) -> Listing:
    reader = csv.reader(lines, delimiter=header[1], skipinitialspace=True)
    try:
        for _ in range(header[0]):
            next(lines)
        table = _Table(name, next(reader))
        rows = ((reader.line_num + header[0], row) for row in reader if _is_sample(row))
        while part := list(itertools.islice(rows, _ROWS_AT_ONCE)):
            table.add(part)
    except csv.Error as error:
        raise WhymissError(
            f"{name}:{reader.line_num + header[0]} is not CSV ({error}); check its quotes."
        ) from None
    return table.listing()


def _is_sample(row: list[str]) -> bool:
    """Not a blank row, nor one of units, a header that is repeated, or a spreadsheet's totals."""
    cells = [cell.strip() for cell in row]
    if not any(cell[:1].isdecimal() for cell in cells):
        return False
    return not (cells[0].lower() in _TOTALS and "" in cells[1 : len(cells) // 2 + 1])


def _name(cell: str) -> str:
    name = "_".join(cell.strip().strip('"').lower().split())
    return _SYNONYMS.get(name, name)


class _Table:
    def __init__(self, name: str, header: list[str]) -> None:
        self._name, self._header = name, list(map(_name, header))
        self._parts: defaultdict[str, list[Numbers]] = defaultdict(list)
        self._places, self._variables = Numbering({Place(): 0}), Numbering({Variable(): 0})
        self._has_hex_times: bool | None = None
        self._width = max(index + 1 for index, each in enumerate(self._header) if each)
        used = {*_NUMBERS, *encoding.WORDS, "source", "variable"}
        if twice := sorted(each for each in used if self._header.count(each) > 1):
            raise WhymissError(f"{name} has two columns called {twice[0]}; remove one.")

    def add(self, numbered: list[tuple[int, list[str]]]) -> None:
        for line, row in numbered:
            if len(row) < self._width or any(map(str.strip, row[len(self._header) :])):
                raise WhymissError(
                    f"{self._name}:{line} has {len(row)} cells, but the header has "
                    f"{self._width}; mend or remove that line."
                )
        lines, rows = zip(*numbered, strict=True)
        cells = dict(zip(self._header, zip(*rows, strict=False), strict=False))
        if self._has_hex_times is None:  # as MemAxes's own are
            times = (each for each in cells.get("time", ()) if "+" not in each)
            self._has_hex_times = any(
                re.fullmatch(r"\d*[a-f][\da-f]+", t.strip().lower()) for t in times
            )
        values = {
            name: self._converted(name, cells[name], lines, partial(self._number, name))
            for name in _NUMBERS
            if name in cells
        }
        for name in values:
            self._parts[name].append(np.array([v or 0 for v in values[name]], np.uint64))
            self._parts[f"has {name}"].append(np.array([v is not None for v in values[name]]))
        for name in encoding.WORDS.keys() & cells:
            bits = self._converted(name, cells[name], lines, partial(encoding.of_words, name))
            self._parts[name].append(np.array(bits, np.uint64))
        self._add_names(cells, values, len(rows))

    def listing(self) -> Listing:
        columns = {name: np.concatenate(parts) for name, parts in self._parts.items()}
        if "place" not in columns:
            raise WhymissError(f"{self._name} has a header but no samples; record it again.")
        for name in _EXACT:
            self._check_digits(name, columns.get(name))

        def column(name: str, dtype: type[np.integer], unknown: int = 0) -> Numbers | None:
            if name not in columns or not columns[f"has {name}"].any():
                return None
            return np.where(columns[f"has {name}"], columns[name].astype(dtype), dtype(unknown))

        samples = Samples(
            np.zeros(len(columns["place"]), np.uint16),
            pid=column("pid", np.int32, -1),
            tid=column("tid", np.int32, -1),
            cpu=column("cpu", np.int32, -1),
            time=column("time", np.uint64),
            ip=column("ip", np.uint64),
            address=column("addr", np.uint64),
            latency=column("latency", np.uint32),
            data_source=_data_sources(columns),
        )
        sources = samples.data_source
        has_stores = sources is not None and (sources & np.uint64(STORE)).any()
        source = "Mitos CSV" if "addr" in columns else "MemAxes CSV"
        fields = frozenset(samples.columns())
        event = Event(source, "accesses" if has_stores else "loads", fields, limits=LIMITS)
        nodes, home = _nodes(samples.cpu, column("node", np.int32, -1))
        element = column("index", np.int64, -1)
        if element is None and (first := column("xidx", np.int64, -1)) is not None:
            element = np.where(
                (columns["variable"] != 0) & (columns.get("dims", 1) == 1), first, -1
            )
        return Listing(
            source,
            Recording(samples, (event,), node_of_cpu=nodes),
            list(self._places),
            columns["place"],
            list(self._variables),
            columns["variable"],
            element,
            home,
            column("bytes", np.int32),
        )

    def _add_names(
        self, cells: dict[str, tuple[str, ...]], values: dict[str, list[int | None]], count: int
    ) -> None:
        def texts(name: str) -> Iterator[str]:
            stripped = map(str.strip, cells.get(name, [""] * count))
            return ("" if text in ("", "??") else text for text in stripped)

        def numbers(name: str) -> Iterator[int]:
            return (value or 0 for value in values.get(name, [0] * count))

        code = zip(numbers("ip"), texts("source"), numbers("line"), numbers("offset"), strict=True)
        places = [
            self._places[Place(ip, "", "", file, line, bias)] for ip, file, line, bias in code
        ]
        data = zip(texts("variable"), numbers("buffer_size"), strict=True)
        variables = [(name and self._variables[Variable(name, size)]) or 0 for name, size in data]
        self._parts["place"].append(np.array(places, np.int32))
        self._parts["variable"].append(np.array(variables, np.int32))

    def _converted(
        self,
        name: str,
        cells: Sequence[str],
        lines: Sequence[int],
        convert: Callable[[str], int | None],
    ) -> list[int | None]:
        values = {}
        for cell in dict.fromkeys(cells):
            try:
                values[cell] = convert(cell)
            except ValueError as error:
                raise WhymissError(
                    f"{self._name}:{lines[cells.index(cell)]}: {name} is {cell!r:.40}, {error}."
                ) from None
        return [values[cell] for cell in cells]

    def _number(self, name: str, cell: str) -> int | None:
        text, base = cell.strip().lower(), 16 if name == "time" and self._has_hex_times else 10
        if text in _UNKNOWN or (text == "-1" and name not in _EXACT):
            return None
        try:
            value = int(text[:60], 16 if text.startswith("0x") else base)
        except ValueError:
            value = _as_a_spreadsheet_wrote(text)
        if not 0 <= value <= _LARGEST.get(name, 2**64 - 1):
            if name in ("index", "xidx", "node"):  # -1 written without its sign
                return None
            raise ValueError("which is out of range; mend or remove that line")
        return value

    def _check_digits(self, name: str, values: Numbers | None) -> None:
        """A spreadsheet keeps 15 digits, and a kernel address has 20."""
        long = [] if values is None else values[values >= 10 ** (_SPREADSHEET_DIGITS + 3)][:100]
        if len(long) and not any(str(each)[_SPREADSHEET_DIGITS:].strip("0") for each in long):
            raise WhymissError(
                f"{self._name}: {name} has values such as {long[0]}, which a spreadsheet has "
                f"rounded to {_SPREADSHEET_DIGITS} digits; {_NOT_ROUNDED}."
            )


def _as_a_spreadsheet_wrote(text: str) -> int:
    """All numbers are whole, so 1.234 can only be 1234; but 1.000 could be 1 as well."""
    text = text.removeprefix("'").removeprefix('="').removesuffix('"')
    if _SCIENTIFIC.fullmatch(text):
        exact = Decimal(text.replace(",", "."))
        if int(exact.as_tuple().exponent) > 0 or exact != int(exact):
            raise ValueError(f"which a spreadsheet has rounded; {_NOT_ROUNDED}")
        return int(exact)
    if re.fullmatch(r"[1-9]\d{0,2}\.000", text):
        raise ValueError("which could be thousands or ones; save numbers without separators")
    whole = re.sub(r"[.,](0|00|0{4,})$", "", text)
    if whole.isdecimal() or _GROUPED.fullmatch(whole):
        return int(re.sub(r"\D", "", whole)[:60])
    raise ValueError("which is not a whole number; mend or remove that line")


def _data_sources(columns: dict[str, Numbers]) -> Numbers | None:
    if "data_src" in columns:
        return columns["data_src"]
    if (raw := columns.get("datasource")) is not None:
        if raw.max() > 0xFF:  # later versions keep the kernel's encoding under the old name
            return raw
        encoded = np.array(list(map(encoding.of_pebs_load, range(0x100))), np.uint64)[raw]
        return np.asarray(encoded * columns["has datasource"])
    words = [columns[name] for name in encoding.WORDS if name in columns]
    return np.bitwise_or.reduce(words) if words else None


def _nodes(cpus: Numbers | None, nodes: Numbers | None) -> tuple[dict[int, int], Numbers | None]:
    """The column is each CPU's node, unless a CPU has several: then it is that of the memory."""
    if cpus is None or nodes is None:
        return {}, nodes
    is_known = (cpus >= 0) & (nodes >= 0)
    pairs = set(zip(cpus[is_known].tolist(), nodes[is_known].tolist(), strict=True))
    return (dict(pairs), None) if len(dict(pairs)) == len(pairs) else ({}, nodes)
