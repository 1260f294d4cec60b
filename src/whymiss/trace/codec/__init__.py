"""Compresses one thread's records, in four stages that leave little for zstd to do.

`loops` gives each strided loop one spelling, `prediction` reduces each record to how it differs
from what its instruction did before, `columns` lays that out in bytes, and `nests` folds their
repetitions.
"""

from collections import deque

from whymiss.trace.codec import columns, version1
from whymiss.trace.codec.columns import Batch, Columns
from whymiss.trace.codec.loops import Loops
from whymiss.trace.codec.nests import unfold
from whymiss.trace.codec.prediction import Packer, Unpacker


class Encoder:
    def __init__(self) -> None:
        self._columns = Columns()
        self._loops = Loops(Packer(self._columns))

    def feed(self, address: int, count: int) -> None:
        """Takes the next records, which may be cut anywhere. It lets go of the GIL."""
        self._loops.feed(address, count)

    @property
    def pending(self) -> int:
        """About how many bytes are held for the next flush; 0 only if it would give none."""
        return self._columns.size + self._loops.held

    def flush(self) -> bytes:
        """All that was fed since the last flush. Decoding it needs the flushes before."""
        self._loops.flush()
        return self._columns.flush()


class Decoder:
    def __init__(self) -> None:
        self._queue: deque[memoryview] = deque()
        self._unpacker = Unpacker()
        self._before: dict[int, bytes] = {}  # the last batch's columns

    def supply(self, data: bytes) -> None:
        """Queues one or more whole flushes."""
        if data:
            self._queue.append(memoryview(data))

    def read(self, address: int, capacity: int) -> int:
        """Writes records and says how many: 0 once all are read. It lets go of the GIL."""
        count = self._unpacker.read(address, capacity)
        if not count and capacity and self._queue:
            self._unpacker.load(self._next_batch())
            return self._unpacker.read(address, capacity)
        return count

    def _next_batch(self) -> Batch:
        data = self._queue.popleft()
        if data[: len(columns.MARK)] == columns.MARK:
            return columns.read_batch(*self._unfold(data[len(columns.MARK) :], columns.COLUMNS))
        return version1.read_batch(*self._unfold(data, version1.COLUMNS))

    def _unfold(self, data: memoryview, count: int) -> list[bytes]:
        unfolded = []
        for number in range(count):
            column, data = unfold(data, self._before.get(number, b""))
            unfolded.append(column)
        self._before = dict(enumerate(unfolded)) if data else {}
        if data:
            self._queue.appendleft(data)
        return unfolded
