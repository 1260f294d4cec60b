"""A new file, compressed as its name says. It appears whole or not at all."""

import bz2
import gzip
import lzma
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import zstandard

from whymiss.errors import WhymissError
from whymiss.files import check_forced

STDOUT = "-"

# The quickest levels: a trace as text is long, and shrinks well all the same.
_COMPRESSORS: dict[str, Callable[[BinaryIO], AbstractContextManager[Any]]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", 1, file, mtime=0),
    ".bz2": partial(bz2.BZ2File, mode="wb", compresslevel=1),
    ".xz": partial(lzma.LZMAFile, mode="wb", preset=0),
    ".zst": lambda file: zstandard.ZstdCompressor(write_checksum=True).stream_writer(file),
}


@contextmanager
def new_file(path: Path, force: bool, option: str = "-o") -> Iterator[Callable[[bytes], object]]:
    """Yields what to write with. A pipe or a device is written as it is."""
    compress = _COMPRESSORS.get(path.suffix.lower(), nullcontext)
    try:
        with _place(path, force) as target, target.open("wb") as file, compress(file) as stream:
            yield stream.write
    except BrokenPipeError:
        raise
    except OSError as error:
        raise WhymissError(
            f"Cannot write {path}: {error.strerror}; choose another place with {option}."
        ) from None


def new_output(name: str, force: bool) -> AbstractContextManager[Callable[[bytes], object]]:
    """Likewise, for a name that may stand for stdout."""
    return nullcontext(sys.stdout.buffer.write) if name == STDOUT else new_file(Path(name), force)


@contextmanager
def _place(path: Path, force: bool) -> Iterator[Path]:
    if path.exists() and not path.is_file():
        yield path
        return
    check_forced(path, force)
    final = Path(os.path.realpath(path))
    with tempfile.TemporaryDirectory(prefix=".whymiss-", dir=final.parent) as scratch:
        yield Path(scratch, "new")
        check_forced(path, force)
        os.replace(Path(scratch, "new"), final)
