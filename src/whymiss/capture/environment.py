"""The environment that a program is started in."""

import os
from collections.abc import Mapping


def environment_with(
    variables: Mapping[str, str], preload: str | None = None
) -> dict[bytes, bytes]:
    """Ours as we were given it, with additions."""
    environment = _without_locale_coercion(dict(os.environb))
    environment |= {os.fsencode(name): os.fsencode(value) for name, value in variables.items()}
    if preload:
        preloads = filter(None, [os.fsencode(preload), environment.get(b"LD_PRELOAD")])
        environment[b"LD_PRELOAD"] = b":".join(preloads)
    return environment


def _without_locale_coercion(environment: dict[bytes, bytes]) -> dict[bytes, bytes]:
    """Python sets LC_CTYPE for itself when it starts in the C locale (PEP 538)."""
    if environment.get(b"LC_CTYPE") == b"C.UTF-8":
        with open("/proc/self/environ", "rb") as file:
            at_start = dict(entry.partition(b"=")[::2] for entry in file.read().split(b"\0"))
        if b"LC_CTYPE" in at_start:
            environment[b"LC_CTYPE"] = at_start[b"LC_CTYPE"]
        else:
            del environment[b"LC_CTYPE"]
    return environment
