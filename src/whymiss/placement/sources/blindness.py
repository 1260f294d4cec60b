"""Tells from a program's code whether a timer's samples would give the pages that it waits for."""

from iced_x86 import Decoder

from whymiss.capture.x86.stalls import stall_before
from whymiss.symbols.elf import Elf, load_elf

MOST_CODE = 256 << 10  # bytes; any larger program has such loops
LONGEST_LOOP = 512  # bytes


def has_blind_loops(path: str) -> bool:
    """Whether a short loop has a load that destroys its address, as `mov rax,[r8+rax*8]` does."""
    elf = load_elf(path)
    spans = [range(start, elf.function_end(start) or start) for start in elf.function_starts]
    return sum(map(len, spans)) > MOST_CODE or any(_is_blind(elf, span) for span in spans)


def _is_blind(elf: Elf, function: range) -> bool:
    code = list(Decoder(64, elf.read(function.start, len(function)), ip=function.start))
    loops = [
        range(each.near_branch_target, each.ip)
        for each in code
        if each.is_jcc_short_or_near and 0 < each.ip - each.near_branch_target < LONGEST_LOOP
    ]
    looping = (each for each in code if any(each.ip in loop for loop in loops))
    stalls = (stall_before(elf, each.next_ip) for each in looping)
    return any(stall and not stall.address for stall in stalls)
