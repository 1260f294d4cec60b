# cython: annotation_typing=False, boundscheck=True, infer_types=True
"""The encodings of numbers and strings."""

import cython
from cython.cimports.cpython.buffer import (
    Py_buffer,
    PyBUF_SIMPLE,
    PyBuffer_Release,
    PyObject_GetBuffer,
)

Value = int | str | bytes
Data = bytes | memoryview  # a view spares reading more of a large file than is needed

# A value's encoding is its size in bytes, or one of these.
ULEB = cython.declare(cython.int, 32)
SLEB = cython.declare(cython.int, 33)
STRING = cython.declare(cython.int, 34)
BLOCK = cython.declare(cython.int, 64)  # plus the encoding of its length
VARIABLE_ENCODINGS = {
    **dict.fromkeys(["udata", "ref_udata", "strx", "addrx", "loclistx", "rnglistx"], ULEB),
    "sdata": SLEB,
    "string": STRING,
    "block": BLOCK + ULEB,
    "exprloc": BLOCK + ULEB,
    "block1": BLOCK + 1,
    "block2": BLOCK + 2,
    "block4": BLOCK + 4,
}


class Cursor:
    """A position in a section. Reading outside it raises IndexError or ValueError."""

    def __init__(self, data: Data, at: int = 0) -> None:
        view = cython.declare(Py_buffer)
        PyObject_GetBuffer(data, cython.address(view), PyBUF_SIMPLE)
        self.data = data  # which keeps its memory in place
        self.start, self.size = cython.cast(cython.p_char, view.buf), view.len
        PyBuffer_Release(cython.address(view))
        self.at = at

    def skip(self, size: int) -> int:
        """Returns where the bytes that it passed start."""
        if self.at < 0 or not 0 <= size <= self.size - self.at:
            raise IndexError("read past the end of a section")
        self.at += size
        return self.at - size

    def take(self, size: int) -> bytes:
        first = self.skip(size)
        return self.start[first : self.at]

    def byte(self) -> int:
        return self.start[self.skip(1)] & 0xFF

    def fixed(self, size: int) -> int:
        """An unsigned number, or the low 64 bits of it."""
        value, first = 0, self.skip(size)
        for index in range(min(size, 8)):
            byte = self.start[first + index] & 0xFF
            value |= byte << 8 * index
        return value

    def uleb(self) -> int:
        value = 0
        for shift in range(0, 128, 7):
            byte = self.byte()
            if shift < 64:
                value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise ValueError("endless number")

    def sleb(self) -> int:
        start = self.at
        value = self.uleb()
        unused = max(64 - 7 * (self.at - start), 0)
        return value << unused >> unused  # a C long, so this extends the sign

    def string(self) -> str:
        first = self.at
        self.skip_value(STRING)
        return self.start[first : self.at - 1].decode("utf-8", "replace")

    def value(self, encoding: int) -> Value:
        if encoding < ULEB:
            return self.fixed(encoding)
        if encoding == ULEB:
            return self.uleb()
        if encoding == SLEB:
            return self.sleb()
        if encoding == STRING:
            return self.string()
        return self.take(self.block_size(encoding))

    def skip_value(self, encoding: int) -> None:
        if encoding < ULEB:
            self.skip(encoding)
        elif encoding == STRING:
            while self.byte():
                pass
        elif encoding < BLOCK:
            self.uleb()
        else:
            self.skip(self.block_size(encoding))

    def block_size(self, encoding: int) -> int:
        return self.uleb() if encoding == BLOCK + ULEB else self.fixed(encoding - BLOCK)

    def initial_length(self) -> tuple[int, int]:
        """Where the unit that starts here ends, and the size of its offsets."""
        length, offset_size = self.fixed(4), 4
        if length == 0xFFFFFFFF:
            length, offset_size = self.fixed(8), 8
        return self.at + int(length), offset_size
