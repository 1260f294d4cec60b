"""Makes profiles of other tools' samples."""

from pathlib import Path

from whymiss.api import arguments
from whymiss.api.arguments import Name, OneOrMore
from whymiss.api.importing import importing_ahead
from whymiss.api.observer import Observer
from whymiss.api.profile import Profile
from whymiss.processor import IS_X86
from whymiss.profile.destination import Destination

_MANY = 500_000  # samples
_LATER: tuple[str, ...] = "whymiss.report.summary", "whymiss.report.sampled"
_LATER += ("whymiss.symbols.x86.walks",) if IS_X86 else ()


def import_samples(
    file: Name,
    *,
    binary: OneOrMore | None = None,
    machine: Name | None = None,
    output: Name | None = None,
    force: bool = False,
    observer: Observer | None = None,
) -> Profile:
    """Profiles perf.data, `perf script` text or CSV. The options are those of `whymiss import`."""
    [path], spec = arguments.texts(file), next(iter(arguments.texts(machine)), None)
    stem = "samples" if path == "-" else Path(path).stem
    destination = Destination.checked(stem, arguments.optional_path(output), force)

    from whymiss.pipeline.sampled import importing, sampled_run

    imported = importing.read_samples(path, arguments.texts(binary), spec)
    # The passes over the samples leave the interpreter free.
    with importing_ahead(_LATER if len(imported.recording.samples) > _MANY else (), delay=0):
        run = sampled_run(*imported)

    from whymiss.profile.writer import write_profile

    saved = destination.save(lambda directory: write_profile(directory, [run]))
    (observer or Observer())._saved(destination, saved)
    return Profile(saved)
