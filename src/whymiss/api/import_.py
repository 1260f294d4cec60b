"""Makes profiles of other tools' samples."""

from pathlib import Path

from whymiss.api import arguments
from whymiss.api.arguments import Name, OneOrMore
from whymiss.api.observer import Observer
from whymiss.api.profile import Profile
from whymiss.profile.destination import Destination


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

    from whymiss.pipeline.sampled import importing
    from whymiss.profile.writer import write_profile

    run = importing.import_samples(path, arguments.texts(binary), spec)
    saved = destination.save(lambda directory: write_profile(directory, [run]))
    (observer or Observer())._saved(destination, saved)
    return Profile(saved)
