"""Threads that take a line from each other, though they use different bytes of it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from whymiss.advise.findings.contention import Contention, User, victims
from whymiss.advise.findings.cure import Cure
from whymiss.advise.findings.evidence import Evidence
from whymiss.advise.findings.finding import Finding
from whymiss.advise.findings.uses import Use, Variable, hottest_place, total
from whymiss.advise.findings.wording import (
    Language,
    language_of,
    names,
    outer_index,
    struct_of,
    what_ifs,
)
from whymiss.text import count, short

_MISSES = "false_sharing_misses"
_SMALL_PART = 16  # lines: a thread's part of an array is worth padding up to this size


class _Remedy(NamedTuple):
    change: str
    what_if: Sequence[str] = ()


def detect(evidence: Evidence, uses: Sequence[Use]) -> Iterator[Finding]:
    told: set[Variable] = set()
    for variable, own in victims(evidence, uses, _MISSES):
        if variable in told or not (contention := Contention(evidence, variable, _MISSES)):
            continue
        if not (pair := _rivals(contention)):
            continue
        neighbours = np.unique(contention["object_id"][contention[_MISSES] > 0]).tolist()
        everyone = [variable, pair[1].variable, *(evidence.variables[n] for n in neighbours)]
        variables = [each for each in dict.fromkeys(everyone) if each.is_data]
        told.update(variables)
        affected = [use for use in uses if use.variable in variables and use[_MISSES]]
        cure, place = Cure.of(evidence, affected), hottest_place(own)
        cure.unshare(_MISSES)
        language = language_of(place, variables)
        victim, writer = pair
        remedy = _remedy(evidence, contention, pair, variables, own[0], language)
        first, second = (each.spelled(language) for each in sorted(pair, key=lambda u: u.offset))
        subject = f"{first} and {second}"
        if victim.variable is writer.variable and victim.block != writer.block:
            subject = f"Two blocks of {short(variable.name)}"
        yield Finding(
            "false_sharing",
            variables,
            place,
            f"{subject} share a cache line, so each write by thread {writer.thread} takes it from "
            f"thread {victim.thread}: {count(round(total(affected, _MISSES)))} misses, most of "
            f"them at {place}.",
            remedy.change,
            cure,
            affected,
            remedy.what_if,
        )


def _rivals(contention: Contention) -> tuple[User, User] | None:
    """Who misses most, and the other thread that writes most to that line."""
    victim = int((contention[_MISSES] * contention.is_own).argmax())
    lines, threads = contention["cache_line"], contention["thread"]
    stores = contention["stores"] * (lines == lines[victim]) * (threads != threads[victim])
    offsets, objects = contention["block_offset"], contention["block_start"]
    stores *= (offsets != offsets[victim]) | (objects != objects[victim])
    if not stores.any():
        return None
    return contention.user(victim), contention.user(int(stores.argmax()))


def _remedy(
    evidence: Evidence,
    contention: Contention,
    pair: tuple[User, User],
    variables: Sequence[Variable],
    use: Use,
    language: Language,
) -> _Remedy:
    (victim, writer), variable = pair, pair[0].variable
    line = max(cache.line for cache in evidence.machine.caches)
    aligned = alignment(language, line)
    if victim.variable is not writer.variable or victim.block != writer.block:
        what = f"each of {names(variables)}" if variables[1:] else f"each {names(variables)}"
        if variable.storage == "heap" and language == Language.C:
            aligned = f"aligned_alloc({line}, size), with the size rounded up"
        return _Remedy(
            f"Remap the data: give {what} a line of its own ({aligned}).",
            what_ifs("align", variables, f"to={line}"),
        )
    if victim.element == writer.element and victim.field != writer.field and writer.field:
        member = writer.field.replace("%", ".").partition(".")[0].replace("+", ",")
        return _Remedy(
            f"Remap the data: move {writer.field} to a line of its own ({aligned}).",
            what_ifs("split", [variable], f"hot={member}"),
        )
    if not (pitch := _pitch(contention, line)):
        return _Remedy(_redistribution(use, line, language))
    if pitch == variable.element_size:
        element = struct_of(variable) if victim.field else f"each element of {variable.name}"
        return _Remedy(
            f"Remap the data: pad {element} to {-(-pitch // line) * line} bytes ({aligned}), or "
            "let each thread work in a local variable and store it once.",
            what_ifs("pad-elements", [variable], f"to={-(-pitch // line) * line}"),
        )
    return _Remedy(
        f"Remap the data: put {line} bytes of padding after each thread's {pitch} bytes, or let "
        "each thread work on a local copy and store it once.",
        what_ifs("pad-rows", [variable], f"row={pitch} by={line}"),
    )


def alignment(language: Language, line: int) -> str:
    return {
        Language.C: f"_Alignas({line})",
        Language.CPP: f"alignas({line})",
        Language.RUST: f"#[repr(align({line}))]",
        Language.FORTRAN: "with an unused component or an extra leading dimension",
    }[language]


def _pitch(contention: Contention, line: int) -> int | None:
    """The distance between the threads' parts of the array, if each has one small part."""
    is_busy = contention.is_own & (contention[_MISSES] > 0.01 * contention[_MISSES].max())
    threads, offsets = contention["thread"][is_busy], contention["block_offset"][is_busy]
    parts = sorted(
        (int(own.min()), int(own.max())) for own in (offsets[threads == t] for t in set(threads))
    )
    lows, highs = np.array(parts, np.int64).reshape(-1, 2).T
    if len(parts) < 2 or (highs[:-1] >= lows[1:]).any():
        return None
    pitch = int(np.diff(lows).min())
    return pitch if (highs - lows).max() < _SMALL_PART * line and pitch else None


def _redistribution(use: Use, line: int, language: Language) -> str:
    """Threads' elements are interleaved all through a large array."""
    if abs(use.stride or 0) >= _SMALL_PART * line:
        index = outer_index(language)
        return (
            f"Remap the work: divide the {index} index among the threads, so that each has whole "
            "lines and not neighbouring columns."
        )
    clause = "par_chunks_mut" if language == Language.RUST else "schedule(static)"
    if use.stride == 0:
        return (
            "Remap the work: let each thread write a long, contiguous part of the array. If the "
            f"loop's index picks the part, larger chunks or {clause} do that."
        )
    chunk = max(line // (use.variable.element_size or use.size), 1)
    return (
        f"Change the schedule: give each thread one contiguous block ({clause}), or chunks of "
        f"many times {chunk} elements."
    )
