"""Well-known machines. A file describes one socket, and in [two_sockets] what a second changes."""

import tomllib
from pathlib import Path

from whymiss.machine.description import Machine
from whymiss.machine.toml import build_machine

_TWO_SOCKETS = "-2socket"


def preset_names() -> list[str]:
    return [name + form for name in _files() for form in ("", _TWO_SOCKETS) if preset(name + form)]


def preset(name: str) -> Machine | None:
    path = _files().get(name.removesuffix(_TWO_SOCKETS))
    if path is None:
        return None
    document = tomllib.loads(path.read_text("utf-8"))
    two_sockets = document.pop("two_sockets", None)
    if name.endswith(_TWO_SOCKETS):
        if two_sockets is None:
            return None
        document["nodes"] = 2
        document["sources"] += two_sockets.pop("sources")
        document["memory"] |= two_sockets
    return build_machine({"name": name} | document)


def _files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
