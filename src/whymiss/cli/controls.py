"""The options of `run` and `record` that say what is measured."""

from typing import Annotated

from cyclopts import Parameter

GROUP = "What is measured"


def _option(text: str) -> Parameter:
    return Parameter(help=text, group=GROUP, json_list=False)


OnlyIn = Annotated[
    list[str] | None,
    _option("Measure only this function, with its callees and their OpenMP threads."),
]
Skip = Annotated[
    str | None, _option("Skip a warm-up: so many calls of that function, or a time such as 2s.")
]
StartPaused = Annotated[bool, _option("Measure nothing until the program calls whymiss_start.")]
Allocators = Annotated[
    list[str] | None,
    _option("A custom allocator or its free: a name, or a signature such as `take(_, size)`."),
]
Replacements = Annotated[
    list[str] | None,
    _option("`FUNCTION=LIBRARY[:SYMBOL]`: call a function of your shared library in its place."),
]
