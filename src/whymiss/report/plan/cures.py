"""The findings that a plan can cure."""

from whymiss.advise.changes import Change, Verb, parse_change
from whymiss.profile.reader import Row
from whymiss.report.extract import Extract

_CURES = Verb.HUGE_PAGES, Verb.INTERLEAVE, Verb.BIND, Verb.FIRST_TOUCH, Verb.ALIGN
_FINDINGS = """
    SELECT run, rank, kind, cause, findings.object, what_if, variable_id, storage,
        min(objects.function) AS function, list(object_id) AS ids,
        sum(blocks) AS blocks, min(peak_bytes / blocks) AS block_size
    FROM findings JOIN objects USING (run, variable_id)
    WHERE findings.machine = $1 AND storage IN ('heap', 'mapping', 'static')
        AND basis IN ('source', 'symbol', 'call site')
    GROUP BY ALL ORDER BY rank, run, findings.object, variable_id
"""


def curable(extract: Extract) -> list[tuple[Row, Change]]:
    """A row for each finding and variable, with the change that cures it."""
    rows = extract.rows(_FINDINGS) if extract.has_rows("findings") else []
    return [
        (row, change)
        for row in rows
        for change in map(parse_change, row["what_if"] or ())
        if change.verb in _CURES and change.subject == " ".join(row["object"].split())
        if change.verb != Verb.ALIGN or row["storage"] == "heap"  # nothing else can move
    ]
