"""What a view's tables are made from."""

from whymiss.profile.reader import Profile
from whymiss.profile.schema import TABLES
from whymiss.report.extract import Extract
from whymiss.report.page.labels import define_labels
from whymiss.report.page.packing import Table
from whymiss.report.page.sources import Sources
from whymiss.text import count

_FEWEST_ROWS = 1000


class Scope(Extract):
    """One machine of one profile. In its SQL, $1 is the machine."""

    def __init__(self, profile: Profile, machine: str, sources: Sources | None, of: int) -> None:
        """The page holds `of` scopes."""
        super().__init__(profile, machine)
        self.sources = sources
        self._of = of
        define_labels(profile, machine)

    def room(self, rows: int) -> int:
        """This scope's part of the rows that a view may put in the page."""
        return max(rows // self._of, min(rows, _FEWEST_ROWS))

    def table(self, sql: str, *parameters: object) -> Table:
        return Table(self.profile.arrays(sql, [self.machine, *parameters]))

    def top(self, sql: str, order: str, rows: int, what: str) -> Table:
        """The first rows that there is room for. `what` is as in "most accessed pages"."""
        room = self.room(rows)
        table = self.table(f"FROM ({sql}) ORDER BY {order} LIMIT {room}")
        if len(table) == room and (total := self.count(sql)) > room:
            table.folded = f"Only the {count(room)} {what}, of {count(total)}, are in this page."
        return table

    def count(self, sql: str) -> int:
        return int(self.rows(f"SELECT count(*) AS rows FROM ({sql})")[0]["rows"])

    def labelled(self, view: str) -> str:
        """SQL for a view's rows on this machine, with the columns that the selection filters by.

        Those are `rank`, and where the view has what they need: `variable`; `line`, as in
        "grid.c:12", with `file_name` and `line_number`; and the `node` of a thread.
        """
        has = TABLES.get(view) or self.profile.arrays(f"FROM {view} LIMIT 0")
        lacks_nodes = view == "samples" and not self.sampler
        replaced = [name for name in ("rank", "line", *["node"] * lacks_nodes) if name in has]
        columns = [f"own.* EXCLUDE ({', '.join(replaced)})" if replaced else "own.*"]
        columns.append("own.mpi_rank AS rank")
        joins = []
        if "object_id" in has:
            columns.append("coalesce(variable, own.object) AS variable")
            joins.append("LEFT JOIN variable_labels USING (run, object_id)")
        if "line" in has:
            columns.append("file_name || ':' || own.line AS line, own.line AS line_number")
            columns.append("file_name")
            joins.append("LEFT JOIN file_labels USING (file)")
        if "thread" in has and (lacks_nodes or "node" not in has):
            columns.append("placed.node")
            joins.append(
                "LEFT JOIN (SELECT run, process, thread, node FROM threads) AS placed "
                "USING (run, process, thread)"
            )
        selected, joined = ", ".join(columns), " ".join(joins)
        return f"(SELECT {selected} FROM {view} AS own {joined} WHERE own.machine = $1)"
