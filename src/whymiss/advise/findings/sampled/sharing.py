"""Variables whose contended lines cost time."""

from collections.abc import Iterator, Sequence

from whymiss.advise.findings.contention import User
from whymiss.advise.findings.detectors.false_sharing import alignment
from whymiss.advise.findings.sampled.clues import Clues, Lead
from whymiss.advise.findings.uses import Numbers, Place, Use, by_variable, cell
from whymiss.advise.findings.wording import (
    BATCH_WRITES,
    Language,
    language_of,
    names,
    share,
    struct_of,
    what_ifs,
)
from whymiss.profile.writer import Coded
from whymiss.text import numbered

_SPEED_UPS = 2, 30  # a transfer takes 50 to 200 cycles, a hit 4, and an atomic one 20


def detect(clues: Clues, uses: Sequence[Use]) -> Iterator[Lead]:
    table = clues.tables["sharing"]
    verdicts = table["verdict"]
    assert isinstance(verdicts, Coded)
    memtime, samples = clues.column("sharing", "memtime"), clues.column("sharing", "samples")
    for variable, own in by_variable(uses).items():
        every = clues.rows_in("sharing", variable)
        for verdict, lead in ("false", _false), ("true", _true):
            rows = every[verdicts.codes[every] == verdicts.values.index(verdict)]
            if clues.matters(memtime[rows].sum(), samples[rows].sum()):
                yield lead(clues, own, rows)._replace(memtime=float(memtime[rows].sum()))


def _false(clues: Clues, uses: Sequence[Use], rows: Numbers) -> Lead:
    memtime, lines, addresses = (
        clues.column("sharing", name) for name in ("memtime", "cache_line", "address")
    )
    row = int(rows[memtime[rows].argmax()])
    threads, is_writer = clues.column("sharing", "thread"), clues.column("sharing", "is_writer")
    is_rival = (lines == lines[row]) & (addresses != addresses[row]) & (threads != threads[row])
    other = int((is_rival * (memtime + is_writer * memtime.max())).argmax())
    victim, rival = _user(clues, row), _user(clues, other)
    variables = list(dict.fromkeys([victim.variable, rival.variable]))
    place = Place.at(clues.tables["sharing"], row)
    language = language_of(place, variables)
    first, second = (
        each.spelled(language) for each in sorted([victim, rival], key=lambda u: u.offset)
    )
    change, what_if = _remedy(victim, rival, language, clues.line)
    return Lead(
        "false_sharing",
        variables,
        place,
        f"{first} and {second} share a cache line, which threads {victim.thread} and "
        f"{rival.thread} take from each other at {place}. "
        f"Such lines have {share(memtime[rows].sum(), clues.memtime)} of memory time.",
        f"Remap the data: {change}.",
        uses,
        _SPEED_UPS,
        what_if,
    )


def _remedy(victim: User, rival: User, language: Language, line: int) -> tuple[str, list[str]]:
    variable, aligned = victim.variable, alignment(language, line)
    if variable is not rival.variable or victim.block != rival.block:
        both = [variable, rival.variable]
        return f"give each a line of its own ({aligned})", what_ifs("align", both, f"to={line}")
    if victim.element == rival.element and victim.field != rival.field and rival.field:
        return f"move {rival.field} to a line of its own ({aligned})", []
    local = "or let each thread work in a local variable and store it once"
    if victim.field and variable.element_size:
        padded = -(-variable.element_size // line) * line
        change = f"pad {struct_of(variable)} to {padded} bytes ({aligned}), {local}"
        return change, what_ifs("pad-elements", [variable], f"to={padded}")
    return f"keep the threads' parts {line} bytes apart, {local}", []


def _true(clues: Clues, uses: Sequence[Use], rows: Numbers) -> Lead:
    memtime, threads = (clues.column("sharing", name)[rows] for name in ("memtime", "thread"))
    variable, place = uses[0].variable, Place.at(clues.tables["sharing"], rows[memtime.argmax()])
    writers = set(threads[clues.column("sharing", "is_writer")[rows]].tolist())
    return Lead(
        "true_sharing",
        [variable],
        place,
        f"The same bytes of {names([variable])} are used by {numbered('thread', threads.tolist())} "
        f"at {place}, so its lines move from core to core. "
        f"They have {share(memtime.sum(), clues.memtime)} of memory time.",
        "Remap the data: let each thread update a copy of its own, and combine the copies at the "
        "end."
        if len(writers) > 1
        else BATCH_WRITES,
        uses,
        _SPEED_UPS,
        is_certain=len(writers) > 1,
    )


def _user(clues: Clues, row: int) -> User:
    columns = "object_id", "thread", "block_start", "block_offset", "element", "field"
    number, thread, block, offset, *rest = (cell(clues.tables["sharing"], c, row) for c in columns)
    return User(clues.variables[number], thread, block, offset or 0, *rest)
