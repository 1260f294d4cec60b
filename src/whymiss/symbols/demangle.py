"""Symbols, spelled as in the source."""

import re
from functools import lru_cache

CLONE_SUFFIX = re.compile(r"(\.(cold|part|isra|constprop|lto_priv|localalias|llvm|\d+))+$")
OUTLINED_SUFFIX = re.compile(r"\._omp_fn\.\d+$")
FORTRAN_MODULE = re.compile(r"^__\w+_MOD_")
CRITICAL_LOCK = re.compile(r"\.gomp_critical_user_(\w*)(\.var)?")  # gcc's name, and clang's
RUST_HASH = re.compile(r"::h[0-9a-f]{16}$")
RUST_ESCAPES = dict(zip(("SP", "BP", "RF", "LT", "GT", "LP", "RP", "C"), "@*&<>(),", strict=True))
RUST_ESCAPE = re.compile(rf"\$({'|'.join(RUST_ESCAPES)}|u([0-7][0-9a-f]))\$")
DECORATION = re.compile(r"\(anonymous namespace\)::|\[abi:\w+\]")
TEMPLATE_ARGUMENTS = re.compile(r"<[^<>]*>")


@lru_cache(maxsize=1 << 16)
def demangle(symbol: str) -> str:
    """Without parameters, and without the suffixes of a compiler's copies."""
    if critical := CRITICAL_LOCK.fullmatch(symbol):
        return f"critical({critical[1]})" if critical[1] else "critical"
    outlined = OUTLINED_SUFFIX.search(re.sub(r"\.cold(\.\d+)?$", "", symbol))
    if outlined:
        return demangle(symbol[: outlined.start()]) + outlined[0]
    symbol = CLONE_SUFFIX.sub("", symbol) or symbol
    if not symbol.startswith(("_Z", "_R")):
        return FORTRAN_MODULE.sub("", symbol)
    import pycxxfilt

    try:
        name = pycxxfilt.demangle(symbol) or symbol
    except ValueError:
        return symbol
    if RUST_HASH.search(name):
        return _without_escapes(RUST_HASH.sub("", name))
    return _without_parameters(DECORATION.sub("", name))


def goes_by(function: str, name: str) -> bool:
    """A name may leave out namespaces, template arguments and a template's result type."""
    return any(
        each == name or each.endswith((f"::{name}", f" {name}"))
        for each in (function, without_templates(function))
    )


def without_templates(name: str) -> str:
    while (shorter := TEMPLATE_ARGUMENTS.sub("", name)) != name:
        name = shorter
    return name


def _without_escapes(name: str) -> str:
    """Rust's legacy symbols are mangled as C++ names, with their punctuation escaped."""

    def character(match: re.Match[str]) -> str:
        return chr(int(match[2], 16)) if match[2] else RUST_ESCAPES[match[1]]

    return RUST_ESCAPE.sub(character, re.sub(r"(^|::)_\$", r"\1$", name).replace("..", "::"))


def _without_parameters(name: str) -> str:
    bare = name.rstrip("& ").removesuffix(" const")
    if not bare.endswith(")"):
        return name
    depth = 0
    for index in reversed(range(len(bare))):
        depth += (bare[index] == ")") - (bare[index] == "(")
        if not depth:
            return bare[:index] or name
    return name
