"""What whymiss can do on this computer's processor."""

import os

from whymiss.errors import WhymissError

# Only there are the runtime and the instruction decoder installed.
IS_X86 = os.uname().machine == "x86_64"


def require_x86(command: str) -> None:
    if not IS_X86:
        raise WhymissError(
            f"`whymiss {command}` needs an x86-64 processor, and this is {os.uname().machine}. "
            "Here whymiss can replay traces, import samples and report on profiles."
        )
