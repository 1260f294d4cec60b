"""Loops that walk their data badly: across rows, over unused bytes, or at random."""

import math
from collections.abc import Iterator, Sequence

from whymiss.advise.findings.detectors.tlb import could_be_huge, huge_page_change
from whymiss.advise.findings.detectors.unused_bytes import MOST_UNROLLED
from whymiss.advise.findings.sampled.clues import Clues, Lead
from whymiss.advise.findings.uses import Use, Variable, cell, hottest_place, total
from whymiss.advise.findings.wording import (
    SORT_ACCESSES,
    inner_index,
    language_of,
    listed,
    names,
    share,
    sized,
    struct_of,
    what_ifs,
)
from whymiss.machine.description import HUGE_PAGE
from whymiss.machine.units import format_size

_OFTEN = 0.1  # of the accesses, for misses that hardware counts
_BEYOND_TLB = 8  # times its reach
_HOT = 0.15  # of the memory time of the hottest loop


def across_rows(clues: Clues, uses: Sequence[Use]) -> Iterator[Lead]:
    for variable, own in clues.chief(use for use in uses if _crosses_rows(clues, use)).items():
        place, row = hottest_place(own), abs(own[0].stride or 0)
        index = inner_index(language_of(place, [variable]))
        yield Lead(
            "stride",
            [variable],
            place,
            f"{names([variable])} is walked in steps of {row:,} bytes at {place}, so each access "
            f"needs another {clues.line}-byte line. {_cost(clues, own)}",
            f"Interchange the loops, so that the innermost runs over the {index} index; "
            "or transpose the array.",
            own,
            (2 if _extent(own) > _private_bytes(clues) else 1.2, 12),
            what_ifs("transpose", [variable], f"row={row} in={own[0].function}"),
        )


def _crosses_rows(clues: Clues, use: Use) -> bool:
    """It comes back for the rest of each line, by which time L1 has lost it."""
    stride, l1 = abs(use.stride or 0), clues.machine.caches[0]
    if stride < clues.line or stride <= MOST_UNROLLED * _record_size(use):
        return False
    comes_back = use.low < 0 or 0 < use.step < clues.line
    sets = l1.sets * l1.line // max(math.gcd(stride, l1.sets * l1.line), l1.line)
    if not comes_back or _extent([use]) / stride <= sets * l1.ways:
        return False
    walk = clues.walk(use)  # an unrolled loop has long strides too, but leaves no gaps
    return walk is not None and stride > 4 * sum(size for _, size in set(walk.company))


def unused_bytes(clues: Clues, uses: Sequence[Use]) -> Iterator[Lead]:
    for variable, own in clues.chief(filter(_sweeps_records, uses)).items():
        size, hot = variable.element_size or 0, set[int]()
        own = [use for use in own if use["memtime"] >= _HOT * own[0]["memtime"]]
        for use in own:
            walk = clues.walk(use)
            for ahead, length in walk.company if walk else ():
                hot.update((use.low + ahead + byte) % size for byte in range(length))
        fetched = min(size, clues.line * len({byte // clues.line for byte in hot}))
        if not 0 < 2 * len(hot) <= fetched or _extent(own) <= _private_bytes(clues):
            continue
        place, fields = hottest_place(own), _fields(clues, variable, hot)
        yield Lead(
            "unused_bytes",
            [variable],
            place,
            f"{place} uses only {listed(fields)}, {len(hot)} of the {size} bytes of each element "
            f"of {names([variable])}. {_cost(clues, own)}",
            f"Split {struct_of(variable)} in two: keep {listed(fields)} in one array, "
            "and move the other members to a parallel array.",
            own,
            (math.sqrt(fetched / len(hot)), min(size, 2 * fetched) / len(hot)),
            what_ifs("split", [variable], f"hot={','.join(fields)}"),
        )


def _sweeps_records(use: Use) -> bool:
    size, stride = _record_size(use), abs(use.stride or 0)
    return 0 < size <= stride <= MOST_UNROLLED * size and not stride % size


def _record_size(use: Use) -> int:
    return (use.field and use.variable.element_size) or 0


def _fields(clues: Clues, variable: Variable, hot: set[int]) -> list[str]:
    """The outermost members that hold those bytes."""
    found = []
    for row in clues.rows_in("fields", variable).tolist():
        name, start, size = (
            cell(clues.tables["fields"], column, row)
            for column in ("field", "block_offset", "size")
        )
        if any(0 <= byte - start % (variable.element_size or 1) < size for byte in hot):
            found.append(name.replace("%", ".").replace("[", ".").partition(".")[0])
    return list(dict.fromkeys(found))


def page_walks(clues: Clues, uses: Sequence[Use]) -> Iterator[Lead]:
    machine = clues.machine
    if not machine.tlbs or machine.page_size >= HUGE_PAGE:
        return
    entries = machine.tlbs[-1].entries
    reach = entries * machine.page_size
    for variable, own in clues.chief(
        use for use in uses if _walks_pages(clues, use, reach)
    ).items():
        place, is_counted = hottest_place(own), clues.knows(own[0], "tlb_misses")
        evidence = _cost(clues, own)
        if is_counted:
            walks = share(total(own, "tlb_misses"), sum(use.accesses for use in own))
            evidence = f"{walks} of the sampled accesses there walk the page table."
        yield Lead(
            "tlb",
            [variable],
            place,
            f"{sized([variable])} is used at scattered places at {place}, while the TLB's "
            f"{entries} entries cover {format_size(reach)}. {evidence}",
            huge_page_change(machine, [variable], language_of(place, [variable])),
            own,
            (1.15, 3),
            what_ifs("huge-pages", [variable]),
            is_certain=is_counted or clues.knows(own[0], "huge_pages"),
        )


def _walks_pages(clues: Clues, use: Use, reach: int) -> bool:
    if not could_be_huge(use):
        return False
    if clues.knows(use, "tlb_misses"):
        is_sweep = 0 < abs(use.stride or 0) < clues.machine.page_size
        return not is_sweep and use["tlb_misses"] >= _OFTEN * use.accesses
    is_small = clues.knows(use, "huge_pages") or clues.machine.huge_pages != "always"
    return is_small and use.stride == 0 and _extent([use]) >= _BEYOND_TLB * reach


def scattered(clues: Clues, uses: Sequence[Use]) -> Iterator[Lead]:
    def misses(use: Use) -> bool:
        if clues.knows(use, "llc_misses"):
            return not use.stride and use["llc_misses"] >= 2 * _OFTEN * use.accesses
        return use.stride == 0 and _extent([use]) > _BEYOND_TLB * _private_bytes(clues)

    for variable, own in clues.chief(filter(misses, uses)).items():
        place = hottest_place(own)
        how = "is used in no regular order"
        if clues.knows(own[0], "llc_misses"):
            rate = share(total(own, "llc_misses"), sum(use.accesses for use in own))
            how = f"misses the last cache in {rate} of its sampled accesses"
        yield Lead(
            "capacity",
            [variable],
            place,
            f"{sized([variable])} {how} at {place}. {_cost(clues, own)}",
            f"{SORT_ACCESSES} The gain is for up to half that time.",
            own,
            (1, 2),
            is_certain=False,
        )


def _cost(clues: Clues, uses: Sequence[Use]) -> str:
    return f"That is {share(total(uses), clues.memtime)} of memory time."


def _extent(uses: Sequence[Use]) -> int:
    """The bytes that they range over; if no offset is known, all of the variable."""
    variable = uses[0].variable
    if not (placed := [use for use in uses if use.low >= 0]):
        return variable.size
    span = max(use.high for use in placed) - min(use.low for use in placed)
    return min(span * (variable.blocks or 1), variable.size or span)


def _private_bytes(clues: Clues) -> int:
    return clues.machine.caches[:2][-1].size
