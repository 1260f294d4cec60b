"""What the cache model made of the sampled addresses."""

from collections.abc import Iterator

from whymiss.report import variables
from whymiss.report.extract import Extract
from whymiss.report.sampled import figures
from whymiss.report.sheet import Sheet
from whymiss.report.terminal import Heading
from whymiss.report.terminal import figures as numeric
from whymiss.report.variables import VARIABLE, with_variables
from whymiss.text import percent

NO_ESTIMATE = (
    "There is no estimate; `whymiss sample` and `import` make one from sampled addresses "
    "if they are given --machine."
)
MEASURES = "l1_misses", "llc_misses", "tlb_misses", "llc_cold"


def by_estimate(sheet: Sheet) -> None:
    if not sheet.has_rows("estimates"):
        sheet.say(NO_ESTIMATE)
        return
    sums = ", ".join(f"sum({name}) AS {name}" for name in ("samples", *MEASURES))
    rows = sheet.first_rows(
        f"SELECT {VARIABLE}, {sums} FROM {with_variables('estimates')} GROUP BY ALL",
        f"samples DESC, {VARIABLE}",
    )
    sheet.terminal.paragraph(explanation(sheet), "")
    sheet.terminal.say()
    sheet.table(
        [Heading("variable"), *numeric("samples", "L1 miss", "LLC miss", "TLB miss", "first seen")],
        (
            [
                name,
                figures.samples(row["samples"]),
                *(f"~{percent(row[column], row['samples'])}" for column in MEASURES),
            ]
            for row, name in zip(rows, variables.names(rows), strict=True)
        ),
        rows,
    )


def remarks(sheet: Sheet) -> Iterator[str]:
    if sheet.has_rows("estimates"):
        yield f"The addresses were also fed to the caches of {_machine(sheet)}, as an estimate."


def explanation(extract: Extract) -> str:
    return (
        f"An estimate: the sampled addresses alone, fed to the caches of {_machine(extract)}. It "
        "suits scattered accesses, and overstates the misses of a sweep. A line that is seen for "
        "the first time counts as a miss, so a high share of those means too few samples."
    )


def _machine(extract: Extract) -> str:
    rows = extract.rows("SELECT estimated_on FROM estimates WHERE machine = $1 LIMIT 1")
    return str(rows[0]["estimated_on"])
