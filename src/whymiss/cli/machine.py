from typing import Literal

from cyclopts import App

from whymiss.cli.options import Output
from whymiss.kernel.processor import require_x86

app = App(name="machine", help="Describe the machines that can be simulated.")


@app.command(name="list")
def list_(*, format: Literal["table", "json"] = "table") -> None:
    """List this computer and the presets."""
    from whymiss.machine import load_machine, preset_names
    from whymiss.report.json_output import print_json
    from whymiss.report.machines import print_machines

    machines = [load_machine(name) for name in ("host", *preset_names())]
    (print_json if format == "json" else print_machines)(machines)


@app.command
def show(machine: str = "host", /, *, format: Literal["table", "json"] = "table") -> None:
    """Show a machine's figures and where they come from.

    Parameters
    ----------
    machine
        A preset's name, a TOML file, or hwloc XML from `lstopo --of xml`.
    format
        json has sizes in bytes, bandwidths in bytes a second and latencies in cycles.
    """
    from whymiss.machine import load_machine
    from whymiss.report.json_output import print_json
    from whymiss.report.machines import print_machine

    (print_json if format == "json" else print_machine)(load_machine(machine))


@app.command
def calibrate(
    *,
    output: Output = None,
    force: bool = False,
) -> None:
    """Measure this computer's latencies, bandwidths and peak FLOP rate, and save a machine file.

    Other commands use the file only when `--machine` names it.

    Parameters
    ----------
    output
        Where to write the file. The default is the next free host.N.toml.
    force
        Replace the machine file that is there.
    """
    require_x86("machine calibrate")
    from whymiss.machine.calibration.experiments import ROUNDS, measure
    from whymiss.machine.calibration.measurements import calibrated
    from whymiss.machine.host import describe_host, usable_cores
    from whymiss.machine.saving import check_destination, save_machine
    from whymiss.report.machines import print_calibration
    from whymiss.report.progress import ProgressLine

    check_destination(output, force)
    host = describe_host()
    with ProgressLine() as line:
        line.say("Measuring, for under a minute. Other work on this computer disturbs the figures.")
        found = measure(host, usable_cores(), lambda done: line.show(f"round {done} of {ROUNDS}"))
    machine = calibrated(host, found)
    print_calibration(machine, save_machine(machine, output, force))


@app.command
def dram_map(
    *,
    output: Output = None,
    machine: str = "host",
    memory: str | None = None,
    force: bool = False,
) -> int:
    """Find this computer's DRAM bank functions by timing, and print them for a machine file.

    The status is 1 if the signal is too weak to tell.

    Parameters
    ----------
    output
        Also save a machine file that has them.
    machine
        What the rest of that file describes, such as the file of `machine calibrate`.
    memory
        How much to time in, such as "8 GiB"; more shows more address bits. The default is 2 GiB.
    force
        Replace the machine file that is there.
    """
    require_x86("machine dram-map")
    from whymiss.machine import load_machine
    from whymiss.machine.dram_map.result import account, map_lines, mapped
    from whymiss.machine.dram_map.timing import HostMemory, map_host
    from whymiss.machine.saving import check_destination, save_machine
    from whymiss.report.terminal import Terminal

    if output:
        check_destination(output, force)
    described, terminal = load_machine(machine), Terminal(stderr=True)
    attempts = map_host(HostMemory(memory))
    for sentence in account(attempts):
        terminal.say(sentence)
    if not attempts[-1].masks:
        return 1
    print(map_lines(attempts[-1]))
    if output:
        terminal.say(f"Wrote {save_machine(mapped(described, attempts[-1]), output, force)}.")
    return 0
