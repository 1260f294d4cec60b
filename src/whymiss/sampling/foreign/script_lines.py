"""Takes a line of `perf script` apart.

Whatever order -F names them in, perf prints: comm pid/tid [cpu] time: period event: addr data_src
weight ins_lat ip sym (dso). The last five numbers have no marks; their places tell them apart.
"""

import re
from typing import NamedTuple

_MARKS = re.compile(
    r"(?:^|\s)(?=\[\d+\]\s|\d+\.\d+:|[^\s:|]\S*:(?:\s|$))"
    r"(?:\[(?P<cpu>\d{1,6})\]\s+)?(?:[KUHGg]+\s+(?=\d))?"
    r"(?:(?P<seconds>\d{1,10})\.(?P<fraction>\d{1,9}):)?"
    r"(?:\s*(?:(?P<period>\d{1,19})\s+)?(?P<event>[^\s:|]\S*):(?=\s|$))?"
)
_WHO = re.compile(
    r"(?:(?P<comm>.*?)\s+)??(?:(?P<pid>-?\d{1,9})/)?(?P<tid>-?\d{1,9})(?:\s+(?P<period>\d{1,19}))?"
)
_WORD = re.compile(r"\s*+(\S+)")
_DECODED = re.compile(r"\|SNP[^|]*(?:\|(?:TLB|LCK|BLK|Region)(?: +(?![\da-f]+\b)[^\s|]+)*)+")
_SOURCE = re.compile(r"(?<!\S)([\da-f]{1,16}) +(?:\||(?! |[\da-f]+\b)[^|]{1,60}$)")
_NUMBER = re.compile(r"(\s*)([\da-f]{1,16})(?=\s|$)")
_SYMBOL = re.compile(
    r" (?!\s)(?P<name>.*?)(?:\+0x[\da-f]+)?(?: ?\((?P<module>[/\[].*?)\))?"
    r"(?=\s{2}|\s[\da-f]{16}\b|\s*$)"
)
_PERIOD = re.compile(r"(?=[ \d]{10}\d\s) +\d+(?=\s)")  # padded to 10, unlike the later numbers
_WIDTH = 16  # to which perf pads each of those numbers
_LONGEST_HEAD = 400


class Number(NamedTuple):
    digits: str
    symbol: str = ""
    module: str = ""


class Line(NamedTuple):
    comm: str | None
    pid: int | None
    tid: int | None
    cpu: int | None
    time: int | None  # ns
    period: int | None
    event: str
    rest: str


def split_head(text: str) -> Line:
    decoded = text.find("|", 0, _LONGEST_HEAD)
    if marks := _MARKS.search(text, 0, decoded if decoded >= 0 else _LONGEST_HEAD):
        head, rest, told = text[: marks.start()], text[marks.end() :], marks.groupdict()
    else:
        words = _WORD.finditer(text, 0, _LONGEST_HEAD)
        end = next((each.start() for each in words if _is_padded_number(each)), 0)
        head, rest, told = text[:end], text[end:], {}
    found = _WHO.fullmatch(head.strip()) if len(head) < _LONGEST_HEAD else None
    who = found.groupdict() if found else {"comm": head.strip()}
    if who.get("period") and (told.get("cpu") or told.get("seconds") or not told.get("event")):
        who = {"comm": f"{who['comm'] or ''} {who['tid']}".strip(), "tid": who["period"]}
    elif not (told.get("cpu") or told.get("seconds")) and re.fullmatch(r"[ \d]{10} ?", head):
        who = {"period": head.split()[-1]} if len(head.split()) == 1 else who
    period = told.get("period") or who.get("period")
    if not told.get("event") and told.get("seconds") and (bare := _PERIOD.match(rest)):
        period, rest = bare[0].strip(), rest[bare.end() :]
    time = told.get("seconds") and told["seconds"] + told["fraction"].ljust(9, "0")
    numbers = who.get("pid"), who.get("tid"), told.get("cpu"), time, period
    pid, tid, cpu, ns, count = (int(each) if each else None for each in numbers)
    return Line(who.get("comm") or None, pid, tid, cpu, ns, count, told.get("event") or "", rest)


def _is_padded_number(word: re.Match[str]) -> bool:
    """A command's name is padded as far, and may be `dd`."""
    is_name = not word.start() and word[1].isalpha()
    return len(word[0]) >= _WIDTH and not is_name and bool(_NUMBER.fullmatch(word[0]))


def split_numbers(rest: str) -> tuple[list[Number], int | None, list[Number]]:
    """The numbers before the data source, that source, and the numbers after it."""
    decoded = _DECODED.search(rest)
    source = decoded and _SOURCE.search(
        rest, 0, rest.rfind("|OP", 0, decoded.start()) + 1 or decoded.start()
    )
    if not decoded or not source:
        return _numbers(rest), None, []
    return _numbers(rest[: source.start()]), int(source[1], 16), _numbers(rest[decoded.end() :])


def _numbers(text: str) -> list[Number]:
    numbers: list[Number] = []
    at = 0
    while len(numbers) < 8 and (number := _NUMBER.match(text, at)):
        at = number.end()
        following = _NUMBER.match(text, at)
        # A function may be called `add`, but no number has so little padding before a letter.
        is_name = following and len(following[0]) < 8 and following[2][0].isalpha()
        symbol = _SYMBOL.match(text, at) if is_name or not following else None
        if not symbol:
            numbers.append(Number(number[2]))
            continue
        at, name = symbol.end(), symbol["name"]
        numbers.append(Number(number[2], name * (name != "[unknown]"), symbol["module"] or ""))
    return numbers
