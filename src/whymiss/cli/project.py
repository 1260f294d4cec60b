from pathlib import Path
from typing import Literal


def project(
    *profiles: Path,
    times: list[str],
    sizes: list[str] | None = None,
    machine: list[str] | None = None,
    predict: list[Path] | None = None,
    predict_size: list[str] | None = None,
    format: Literal["table", "json"] = "table",
) -> None:
    """Fit wall time to memtime over a few runs, and predict another size or machine.

    Parameters
    ----------
    profiles
        Two or more, of one program at different problem sizes or on different machines.
    times
        Each one's wall time without whymiss, between commas: 1.5,350ms,2m3s,1:02:03.
    sizes
        Each one's problem size, in any one unit, between commas.
    machine
        Which machine was timed, where a profile has several: once for all, or once for each.
    predict
        A profile whose wall time is wanted, on each of its machines. May be repeated.
    predict_size
        A problem size whose wall time is wanted, without a profile. May be repeated.
    format
        json has times in seconds.
    """
    from whymiss.api.project import project
    from whymiss.report.json_output import print_json
    from whymiss.report.projection import document, print_projection

    fitted = project(
        profiles,
        times=times,
        sizes=sizes,
        machine=machine,
        predict=predict,
        predict_size=predict_size,
    )
    if format == "json":
        print_json(document(*fitted))
    else:
        print_projection(*fitted)
