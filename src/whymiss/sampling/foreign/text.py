"""The lines of a text file, which may be compressed."""

import codecs
from collections.abc import Iterator
from io import BufferedReader

from whymiss.errors import WhymissError
from whymiss.trace.foreign.compression import DAMAGE, pieces

LONGEST_LINE = 1 << 20  # characters; a C++ symbol can have thousands


def lines_of(file: BufferedReader, name: str) -> Iterator[str]:
    """Without their ends."""
    rest = ""
    try:
        for text in _decoded(pieces(file)):
            text = rest + text
            held = "\r" * text.endswith("\r")  # half of a CR LF, perhaps
            *whole, rest = (
                text.removesuffix(held).replace("\r\n", "\n").replace("\r", "\n").split("\n")
            )
            rest += held
            yield from whole
            if len(rest) > LONGEST_LINE:
                raise WhymissError(
                    f"{name} is not text, nor perf.data; name a recording of `perf mem record`."
                )
    except (*DAMAGE, EOFError, OSError) as error:
        raise WhymissError(f"Cannot read {name} to its end ({error}); copy it again.") from None
    if rest:
        yield rest.removesuffix("\r")


def _decoded(parts: Iterator[bytes]) -> Iterator[str]:
    """PowerShell and Excel's "Unicode text" are UTF-16, and say so in their first bytes."""
    first = next(parts, b"")
    is_wide = first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    decoder = codecs.getincrementaldecoder("utf-16" if is_wide else "utf-8-sig")("replace")
    yield decoder.decode(first)
    yield from map(decoder.decode, parts)
    yield decoder.decode(b"", final=True)
