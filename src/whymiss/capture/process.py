"""One followed program: a process from its fork or exec to its next exec or its end."""

import ctypes
import os
from collections.abc import Iterator

from whymiss.capture.arena import ArenaPool
from whymiss.capture.layout import COUNTERS_OFFSET, PRIVATE_AREA, SLOT_SIZE, Context, Header, Hello
from whymiss.capture.memory import ProcessMemory
from whymiss.capture.ring import Ring
from whymiss.kernel.files import read_parent

REGISTER_NAMES = ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"]
REGISTER_NAMES += [f"r{number}" for number in range(8, 16)]


class Process:
    def __init__(self, pid: int, hello: Hello, arenas: ArenaPool) -> None:
        self.pid = pid
        executable = os.readlink(f"/proc/{pid}/exe")
        self.parent_pid = read_parent(pid)
        self.memory = ProcessMemory(pid)
        self.executable = self.memory.read_path(hello.program) or executable
        self.load_order = self.memory.load_order(hello.link_map)
        self.arena = arenas.take(self.executable, self.memory)
        self.header = self.arena.header
        self._arenas = arenas
        self._rings: list[Ring] = []

    def close(self) -> None:
        self.memory.close()
        self._arenas.give_back(self.arena)

    def ring(self, number: int) -> Ring:
        while len(self._rings) <= number:
            self._rings.append(Ring(self.arena.file, len(self._rings)))
        return self._rings[number]

    def calls(self) -> Iterator[Ring]:
        """The rings with a request for the session."""
        return self._flagged(Header.calls.offset)

    def stirs(self) -> Iterator[Ring]:
        """The rings of threads that have started, come back or asked for their turn."""
        return self._flagged(Header.stirs.offset)

    def _flagged(self, start: int) -> Iterator[Ring]:
        flags, at = self.arena.file.mapping, start
        while (at := flags.find(b"\1", at, start + self.header.channel_count)) >= 0:
            flags[at] = 0
            yield self.ring(at - start)

    def interrupt_bare_code(self) -> None:
        """Each thread asks at its next call or loop whether it is to be measured."""
        for slot in range(self.header.channel_count):
            self.memory.write_word(PRIVATE_AREA + slot * SLOT_SIZE + Context.poll.offset, 0)

    def counters(self, slot: int, count: int) -> bytes:
        """A word for each of the first witnesses. A new thread goes on from the slot's last."""
        return self.memory.read(PRIVATE_AREA + slot * SLOT_SIZE + COUNTERS_OFFSET, 8 * count)

    def registers(self, context_address: int, thread_pointer: int) -> dict[str, int] | None:
        """Of a thread that stands still in the runtime. None if it has been killed since."""
        size = ctypes.sizeof(Context)
        data = self.memory.read(context_address, size)
        if len(data) < size:
            return None
        context = Context.from_buffer_copy(data)
        general = dict(zip(REGISTER_NAMES, context.registers, strict=True))
        return general | {"rip": context.pc, "fs_base": thread_pointer}
