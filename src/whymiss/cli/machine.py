from typing import Literal

from cyclopts import App

app = App(name="machine", help="Describe the machines that can be simulated.")


@app.command(name="list")
def list_(*, format: Literal["table", "json"] = "table") -> None:
    """List this computer and the presets."""
    from whymiss.machine import load_machine, preset_names
    from whymiss.report.machines import print_json, print_machines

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
    from whymiss.report.machines import print_json, print_machine

    (print_json if format == "json" else print_machine)(load_machine(machine))
