"""A profile, for the caller of the library."""

import importlib.util
import os
import shlex
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from whymiss.api.arguments import Name
from whymiss.errors import WhymissError

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from whymiss.profile import reader
    from whymiss.profile.reader import Parameters, Row


class Profile:
    """Holds nothing open, so it needs no closing and any thread may use it.

    It can stand wherever its path can. Each method takes DuckDB's SQL, with a list of parameters
    for `?` or a dictionary for `$name`.
    """

    def __init__(self, path: Name) -> None:
        self.path = Path(path).absolute()

    @property
    def command(self) -> list[str]:
        return self._runs()[0]["command"] or []

    @property
    def machines(self) -> list[str]:
        return list(dict.fromkeys(run["machine"] for run in self._runs()))

    @property
    def exit_status(self) -> int | None:
        """Negative for a signal. Of a job, that of the first rank that failed."""
        statuses: list[int | None] = [run["exit_status"] for run in self._runs()]
        return next(filter(None, statuses), statuses[0])

    @property
    def partial(self) -> bool:
        """Whether the program was cut short, or ranks are missing."""
        from whymiss.profile.reader import open_profile

        with open_profile(self.path) as profile:
            return profile.is_partial()

    def query(self, sql: str, parameters: "Parameters" = ()) -> list["Row"]:
        """A dictionary for each row."""
        from whymiss.profile.asking import distinct

        with self._asking(sql) as profile:
            names, rows = profile.stream(sql, parameters)
            keys = distinct(names)
            return [dict(zip(keys, row, strict=True)) for row in rows]

    def numpy(self, sql: str, parameters: "Parameters" = ()) -> dict[str, "NDArray[Any]"]:
        """An array for each column, masked where it is NULL."""
        with self._asking(sql) as profile:
            return profile.arrays(sql, parameters)

    def arrow(self, sql: str, parameters: "Parameters" = ()) -> Any:
        """A pyarrow.Table."""
        _require("arrow", "pyarrow")
        with self._asking(sql) as profile:
            return profile.arrow(sql, parameters)

    def pandas(self, sql: str, parameters: "Parameters" = ()) -> Any:
        """A pandas.DataFrame."""
        _require("pandas", "pandas")
        with self._asking(sql) as profile:
            return profile.execute(sql, parameters).df()

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __repr__(self) -> str:
        from whymiss.text import printable, short

        try:
            facts = f"{short(shlex.join(self.command))} on {', '.join(self.machines)}"
            facts += ", partial" * self.partial
        except WhymissError:
            facts = "unreadable"
        return printable(f"<Profile {self.path}: {facts}>")

    def _repr_html_(self) -> str:
        from whymiss.report.notebook import summary_html

        return summary_html(self.path)

    def _runs(self) -> list["Row"]:
        from whymiss.profile.reader import open_profile

        with open_profile(self.path) as profile:
            return profile.rows("SELECT machine, command, exit_status FROM runs ORDER BY run")

    def _asking(self, sql: str) -> AbstractContextManager["reader.Profile"]:
        from whymiss.profile.asking import asking

        return asking(self.path, sql)


def open(path: Name) -> Profile:
    """A profile that was written earlier."""
    profile = Profile(path)
    profile._runs()  # so that a wrong path fails here
    return profile


def _require(extra: str, module: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise WhymissError(f"This needs {module}; run `pip install 'whymiss[{extra}]'`.")
