"""Symbols, spelled as in the source."""

import re
from functools import lru_cache

CLONE_SUFFIX = re.compile(r"(\.(cold|part|isra|constprop|lto_priv|localalias|llvm|\d+))+$")
OUTLINED_SUFFIX = re.compile(r"\._omp_fn\.\d+$")
FORTRAN_MODULE = re.compile(r"^__\w+_MOD_")
DECORATION = re.compile(r"::h[0-9a-f]{16}$|\(anonymous namespace\)::|\[abi:\w+\]")


@lru_cache(maxsize=1 << 16)
def demangle(symbol: str) -> str:
    """Without parameters, and without the suffixes of a compiler's copies."""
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
    return _without_parameters(DECORATION.sub("", name))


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
