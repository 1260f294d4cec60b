"""The options of `run` and `record` that say what is measured."""

from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

Names = Annotated[tuple[str, ...], Parameter(json_list=False, show_default=False)]


@Parameter(name="*", group="What is measured")
@dataclass(frozen=True, kw_only=True)
class Measured:
    """Its fields are keywords of the API.

    Parameters
    ----------
    only_in
        Measure only this function, with its callees and their OpenMP threads.
    skip
        Skip a warm-up: so many calls of that function, or a time such as 2s.
    start_paused
        Measure nothing until the program calls whymiss_start.
    allocator
        A custom allocator or its free: a name, or a signature such as `take(_, size)`.
    replace
        `FUNCTION=LIBRARY[:SYMBOL]`: call a function of your shared library in its place.
    """

    only_in: Names = ()
    skip: str | None = None
    start_paused: bool = False
    allocator: Names = ()
    replace: Names = ()


EVERYTHING = Measured()
