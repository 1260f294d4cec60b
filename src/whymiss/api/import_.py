"""Makes profiles of other tools' samples."""

from pathlib import Path

from whymiss.api import arguments
from whymiss.api.arguments import Name, OneOrMore
from whymiss.api.importing import importing_ahead
from whymiss.api.observer import Observer
from whymiss.api.profile import Profile
from whymiss.kernel.processor import IS_X86
from whymiss.profile.destination import Destination

_LATER = (
    "whymiss.pipeline.sampled.survey",
    "whymiss.symbols.debug_info",
    "numpy.ma",
    *["whymiss.symbols.x86.walks"] * IS_X86,
    "whymiss.pipeline.sampled.tables",
    "whymiss.advise.findings.sampled",
    "whymiss.report.summary",
    "whymiss.report.sampled",
)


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

    from whymiss.pipeline.sampled import importing, sampled_writer

    # Reading, and the passes over the samples, leave the interpreter free.
    with importing_ahead(_LATER, delay=0):
        write = sampled_writer(*importing.read_samples(path, arguments.texts(binary), spec))
        saved = destination.save(write)
    (observer or Observer())._saved(destination, saved)
    return Profile(saved)
