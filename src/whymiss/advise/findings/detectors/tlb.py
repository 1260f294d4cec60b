"""Accesses that are scattered over more pages than the TLB holds."""

from collections.abc import Iterator, Sequence

from whymiss.advise.findings.cure import Cure
from whymiss.advise.findings.evidence import Evidence
from whymiss.advise.findings.finding import Finding
from whymiss.advise.findings.uses import Use, Variable, footprint, hottest_place, total
from whymiss.advise.findings.wording import (
    Language,
    agreeing,
    language_of,
    share,
    sized,
    what_ifs,
)
from whymiss.machine import Machine
from whymiss.machine.description import HUGE_PAGE
from whymiss.machine.units import format_size

_SCATTERED = 8  # page walks, over those of a sweep through as many lines
_MADVISE = {
    Language.C: "aligned_alloc(2 << 20, size), and call madvise(pointer, size, MADV_HUGEPAGE)",
    Language.RUST: "an alignment of 2 MiB, and call libc::madvise(pointer, size, MADV_HUGEPAGE)",
}
_TUNABLE = "GLIBC_TUNABLES=glibc.malloc.hugetlb=1"


def detect(evidence: Evidence, uses: Sequence[Use]) -> Iterator[Finding]:
    machine = evidence.machine
    if not machine.tlbs or machine.page_size >= HUGE_PAGE:
        return
    scattered = [use for use in uses if _is_scattered(evidence, use) and could_be_huge(use)]
    if not (chief := evidence.chief(scattered)):
        return
    variables, scattered = list(chief), [use for own in chief.values() for use in own]
    place, entries = hottest_place(scattered), machine.tlbs[-1].entries
    cure = Cure(evidence, evidence.rows_in("costs", variables))
    cure.use_huge_pages(footprint(scattered), cure.by_row(scattered, lambda _: 1, 0))
    walks = share(total(scattered, "tlb_misses"), sum(use.accesses for use in scattered))
    yield Finding(
        "tlb",
        variables,
        place,
        f"{sized(variables)} {agreeing(variables, 'is', 'are')} used at scattered places at "
        f"{place}, while the TLB's {entries} entries cover "
        f"{format_size(entries * machine.page_size)}: {walks} of those accesses walk the page "
        "table.",
        huge_page_change(machine, variables, language_of(place, variables)),
        cure,
        scattered,
        what_ifs("huge-pages", variables),
    )


def _is_scattered(evidence: Evidence, use: Use) -> bool:
    pages_swept = use.fetched(1) * evidence.line / evidence.machine.page_size
    pages = footprint([use]) / evidence.machine.page_size  # each takes one walk, in any order
    return use["tlb_misses"] > max(_SCATTERED * max(pages_swept, 0.001 * use.accesses), 2 * pages)


def could_be_huge(use: Use) -> bool:
    variable = use.variable
    return not use.in_huge_pages and variable.size >= HUGE_PAGE and variable.storage != "stack"


def huge_page_change(machine: Machine, variables: Sequence[Variable], language: Language) -> str:
    first, it = variables[0], agreeing(variables, "it", "them")
    if first.storage != "heap":
        how = f"align {it} to 2 MiB, and call madvise with MADV_HUGEPAGE before the first use"
    elif language == Language.FORTRAN or first.size < HUGE_PAGE * first.blocks:
        how = f"run with {_TUNABLE}, which makes malloc ask for them"
    else:
        calls = _MADVISE.get(language, _MADVISE[Language.C])
        how = f"allocate {it} with {calls} before the first use; or run with {_TUNABLE}"
    if machine.huge_pages == "never":
        how += ". Transparent huge pages must be switched on first"
    return f"Put {it} in huge pages: {how}."
