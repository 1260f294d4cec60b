"""Turns what the user wrote after --machine into a machine."""

import os
import tomllib
from pathlib import Path

from whymiss.errors import WhymissError
from whymiss.machine.description import Machine
from whymiss.machine.host import describe_host
from whymiss.machine.toml import build_machine, read_machine

_PRESETS = Path(__file__).with_name("presets")
_TWO_SOCKETS = "-2socket"


def load_machine(spec: str | None) -> Machine:
    """`spec` is a preset's name or a file's path; None and "host" mean this computer."""
    if spec is None or spec == "host":
        return describe_host()
    if (preset := _preset(spec)) is not None:
        return preset
    if not os.path.exists(spec):
        raise WhymissError(
            f"There is no machine or file called {spec!r}; "
            f"name a TOML machine file or one of host, {', '.join(preset_names())}."
        )
    return read_machine(Path(spec))


def preset_names() -> list[str]:
    names = (path.stem + form for path in _PRESETS.glob("*.toml") for form in ("", _TWO_SOCKETS))
    return sorted(name for name in names if _preset(name))


def _preset(name: str) -> Machine | None:
    """A preset's file describes one socket, and in [two_sockets] what a second one changes."""
    filename = name.removesuffix(_TWO_SOCKETS) + ".toml"
    if filename not in os.listdir(_PRESETS):
        return None
    document = tomllib.loads((_PRESETS / filename).read_text("utf-8"))
    two_sockets = document.pop("two_sockets", None)
    if name.endswith(_TWO_SOCKETS):
        if two_sockets is None:
            return None
        document["nodes"] = 2
        document["description"] += ", two sockets"
        document["sources"] += two_sockets.pop("sources")
        document["memory"] |= two_sockets
    return build_machine({"name": name} | document)
