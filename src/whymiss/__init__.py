"""A memory profiler that names the variables behind a program's cache misses.

Each name is imported when it is first used, to keep start-up short.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from whymiss.api.balance import Balanced as Balanced
    from whymiss.api.balance import balance as balance
    from whymiss.api.diff import diff as diff
    from whymiss.api.import_ import import_samples as import_samples
    from whymiss.api.include import include_directory as include_directory
    from whymiss.api.observer import Observer as Observer
    from whymiss.api.profile import Profile as Profile
    from whymiss.api.profile import open as open
    from whymiss.api.record import Trace as Trace
    from whymiss.api.record import record as record
    from whymiss.api.replay import replay as replay
    from whymiss.api.run import run as run
    from whymiss.api.sample import sample as sample
    from whymiss.errors import WhymissError as WhymissError
    from whymiss.report.diff.changes import Diff as Diff

_HOMES = {
    "Balanced": "api.balance",
    "Diff": "report.diff.changes",
    "Observer": "api.observer",
    "Profile": "api.profile",
    "Trace": "api.record",
    "WhymissError": "errors",
    "balance": "api.balance",
    "diff": "api.diff",
    "import_samples": "api.import_",
    "include_directory": "api.include",
    "open": "api.profile",
    "record": "api.record",
    "replay": "api.replay",
    "run": "api.run",
    "sample": "api.sample",
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted(_HOMES)
