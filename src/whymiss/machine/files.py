"""Opens a machine file, and tells hwloc XML from TOML by its content."""

import re
from pathlib import Path

from whymiss.errors import WhymissError
from whymiss.machine.description import Machine
from whymiss.machine.toml import parse_toml

MAX_TOML_BYTES = 1 << 20
MAX_XML_BYTES = 32 << 20
# No TOML starts with "<". The other bytes are those of byte order marks and UTF-16.
_XML = re.compile(rb"[\s\0\xef\xbb\xbf\xfe\xff]*+<")


def read_machine(path: Path) -> Machine:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_XML_BYTES + 1)
    except OSError as error:
        raise WhymissError(f"Cannot read {path}: {error.strerror}; name a machine file.") from None
    try:
        if _XML.match(data) or path.suffix.lower() == ".xml":
            from whymiss.machine.hwloc import parse_hwloc

            if len(data) > MAX_XML_BYTES:
                raise ValueError("it is larger than 32 MiB; write it with `lstopo --no-io`")
            return parse_hwloc(data, path.stem)
        if len(data) > MAX_TOML_BYTES:
            raise ValueError("it is larger than 1 MiB; name a TOML or hwloc XML machine file")
        return parse_toml(data, path.stem)
    except ValueError as error:
        raise WhymissError(f"Bad machine file {path}: {error}.") from None
