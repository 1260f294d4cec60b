from typing import Annotated

from cyclopts import Parameter

import whymiss
from whymiss.cli import options


def import_(
    file: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    binary: options.Repeated = None,
    machine: str | None = None,
    output: options.Output = None,
    force: options.ForceProfile = False,
) -> None:
    """Make a profile of the memory samples that perf, Mitos or MemAxes recorded.

    Parameters
    ----------
    file
        A perf.data, the output of `perf script`, or a CSV of MemAxes or Mitos; - is standard input.
    binary
        A copy of the program or of a library that ran, for its names. May be given several times.
    machine
        The computer that it ran on: a preset's name, a TOML file, an hwloc XML file or host. The
        last two tell each CPU's core and node. The addresses are also fed to its caches.
    output
        Where to write the profile. The default is the next free FILE.N.whymiss.
    """
    from whymiss.cli.console import Console

    with Console() as console:
        whymiss.import_samples(
            file, binary=binary, machine=machine, output=output, force=force, observer=console
        )
