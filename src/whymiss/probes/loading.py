"""Finds the probes in files."""

import os
import sys
import traceback
import types
from collections.abc import Sequence
from pathlib import Path

from whymiss.errors import WhymissError
from whymiss.probes.definition import Probe
from whymiss.probes.probing import probe_error

Source = Probe | str | os.PathLike[str]
Sources = Source | Sequence[Source]

_ELF_MAGIC = b"\x7fELF"


def load(sources: Sources) -> list[Probe]:
    """Probes as they are, and those of Python files and shared libraries."""
    found: list[Probe] = []
    for source in sources if isinstance(sources, list | tuple) else [sources]:
        if isinstance(source, Probe):
            found.append(source)
        elif isinstance(source, str | os.PathLike):
            found += _load_file(Path(source))
        else:
            name = getattr(source, "__name__", repr(source))
            raise WhymissError(f'{name:.60} is not a probe; decorate it with @probe("accesses").')
    return list(dict.fromkeys(found))


def _load_file(path: Path) -> list[Probe]:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise WhymissError(
            f"Cannot read {path}: {error.strerror}; give a Python file or a shared library."
        ) from error
    if content.startswith(_ELF_MAGIC):
        from whymiss.probes.library import load_library

        return load_library(path)
    if path.suffix in (".c", ".cc", ".cpp"):
        raise WhymissError(f"{path} is source code; build it with -shared -fPIC, and give that.")
    module = _execute(path, content)
    if not (probes := [each for each in vars(module).values() if isinstance(each, Probe)]):
        raise WhymissError(f'{path} has no probe; decorate a function with @probe("accesses").')
    return probes


def _execute(path: Path, content: bytes) -> types.ModuleType:
    """As a module, which may import its neighbours. Dataclasses look for it in sys.modules."""
    module = types.ModuleType(f"whymiss_probe_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if (directory := str(path.resolve().parent)) not in sys.path:
        sys.path.append(directory)  # for good, since a function may import when it is called
    try:
        exec(compile(content, path, "exec"), vars(module))
    except WhymissError as error:
        raise _placed(error, path) from None
    except Exception as error:
        raise probe_error(f"Loading {path} raised {type(error).__name__}.", error) from error
    return module


def _placed(error: WhymissError, path: Path) -> WhymissError:
    frames = traceback.extract_tb(error.__traceback__)
    if lines := [frame.lineno for frame in frames if frame.filename == str(path)]:
        error.args = (f"{path}:{lines[-1]}: {error}",)
    return error
