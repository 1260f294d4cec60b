"""The source files, the costliest first."""

from whymiss.profile.reader import Row
from whymiss.report.page.highlighting import highlight
from whymiss.report.page.packing import Table
from whymiss.report.page.scope import Scope
from whymiss.report.page.sources import State
from whymiss.text import plural

_CHARACTERS = 4_000_000
_HIGHLIGHTED = 250_000  # Pygments takes about a second over as many
_FILES = """
    SELECT file, file_name, sha256, after_build
    FROM (
        SELECT file, sum(memtime) AS memtime FROM (
            SELECT file, memtime FROM costs WHERE machine = $1
            UNION ALL SELECT file, 0 FROM objects WHERE machine = $1
        ) GROUP BY file
    )
    JOIN file_labels USING (file)
    LEFT JOIN (
        SELECT file, first(sha256 ORDER BY run) AS sha256, bool_or(after_build) AS after_build
        FROM source_files WHERE machine = $1 GROUP BY file
    ) USING (file)
    ORDER BY memtime DESC, file
"""


def tables(scope: Scope) -> dict[str, Table]:
    room, colours = scope.room(_CHARACTERS), _HIGHLIGHTED
    files: list[Row] = []
    for file in scope.rows(_FILES):
        state, text = "withheld", None
        if scope.sources:
            state, text = scope.sources.find(file["file"], file["sha256"])
        if state == State.MISSING:  # or the page would tell which of the named files exist here
            state = State.CHANGED
        if text and len(text) > room:
            state, text = "no room", None
        tokens = []
        if text and len(text) <= colours:
            tokens = highlight(file["file"], text)
            colours -= len(text)
        room -= len(text or "")
        del file["sha256"]
        files.append(file | {"state": str(state), "text": text, "tokens": tokens})
    lacking = sum(file["state"] == "no room" for file in files)
    folded = f"There was no room for the text of {plural(lacking, 'file')}." if lacking else None
    return {"source_files": Table.of_rows(files, folded)}
