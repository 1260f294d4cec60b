"""One followed program: a process from its fork or exec to its next exec or its end."""

import os

from whymiss.capture.code_map import CodeMap
from whymiss.capture.layout import ARENA_SIZE, Context, Header
from whymiss.capture.memory import ProcessMemory
from whymiss.capture.ring import Ring
from whymiss.capture.shared_memory import SharedFile
from whymiss.capture.x86.translator import Translator
from whymiss.events.sites import Sites

REGISTER_NAMES = "rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15".split()


class Process:
    def __init__(self, pid: int, link_map: int, sites: Sites, notes: set[str]) -> None:
        self.pid = pid
        self.executable = os.readlink(f"/proc/{pid}/exe")
        with open(f"/proc/{pid}/stat", "rb") as stat:
            self.parent_pid = int(stat.read().rpartition(b")")[2].split()[1])
        self.memory = ProcessMemory(pid)
        self.load_order = self.memory.load_order(link_map)
        self.arena = SharedFile("whymiss-arena", ARENA_SIZE)
        self.header = Header.from_buffer(self.arena.view)
        code_map = CodeMap(self.memory, self.header, sites)
        self.translator = Translator(self.arena.view, code_map, sites, notes)
        self._rings: list[Ring] = []

    def close(self) -> None:
        self.memory.close()
        self.arena.close()

    @property
    def rings(self) -> list[Ring]:
        while len(self._rings) < self.header.channel_count:
            self._rings.append(Ring(self.arena, len(self._rings)))
        return self._rings

    def registers(self, context_address: int, thread_pointer: int) -> dict[str, int] | None:
        """Of a thread that stands still in the runtime. None if it has been killed since."""
        size = len(bytes(Context()))
        data = self.memory.read(context_address, size)
        if len(data) < size:
            return None
        context = Context.from_buffer_copy(data)
        general = dict(zip(REGISTER_NAMES, context.registers, strict=True))
        return general | {"rip": context.pc, "fs_base": thread_pointer}
