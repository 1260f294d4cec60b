"""The way from a variable to some data, and how each language spells it."""

from collections.abc import Sequence

# A step is a member's name or one of these.
ELEMENT = "[]"  # any element of an array
THROUGH = "->"  # a pointer to a single object


def spell(steps: Sequence[str], language: str) -> str:
    """("mesh", THROUGH, "cells", ELEMENT, "id") is mesh->cells[].id, or mesh%cells(:)%id."""
    fortran = language.startswith("Fortran")
    dot, element = ("%", "(:)") if fortran else (".", "[]")
    arrow = dot if fortran or language == "Rust" else "->"
    if steps and steps[0] == "this" and not fortran and members(steps[1:]):
        steps = steps[steps.index(members(steps[1:])[0], 1) :]
    text, separator = "", ""
    for step in steps:
        if step == THROUGH:
            separator = arrow
        elif step == ELEMENT:
            text, separator = text + element, dot
        else:
            text, separator = text + separator + step, dot
    return text


def members(steps: Sequence[str]) -> tuple[str, ...]:
    return tuple(step for step in steps if step not in (ELEMENT, THROUGH))
