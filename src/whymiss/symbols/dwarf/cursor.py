"""The encodings of numbers and strings."""


class Cursor:
    """A position in a section. Reading past the end raises IndexError or ValueError."""

    __slots__ = ("at", "data")

    def __init__(self, data: bytes, at: int = 0) -> None:
        self.data = data
        self.at = at

    def take(self, size: int) -> bytes:
        start = self.at
        self.at += size
        if self.at > len(self.data):
            raise IndexError("read past the end of a section")
        return self.data[start : self.at]

    def byte(self) -> int:
        self.at += 1
        return self.data[self.at - 1]

    def unsigned(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def uleb(self) -> int:
        value = shift = 0
        while shift < 128:
            byte = self.data[self.at]
            self.at += 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
            shift += 7
        raise ValueError("endless number")

    def sleb(self) -> int:
        start = self.at
        value = self.uleb()
        bits = 7 * (self.at - start)
        return value - (1 << bits) if value >> (bits - 1) else value

    def string(self) -> str:
        start = self.at
        self.at = self.data.index(0, start) + 1
        return self.data[start : self.at - 1].decode(errors="replace")

    def initial_length(self) -> tuple[int, int]:
        """Where the unit that starts here ends, and the size of its offsets."""
        length, offset_size = self.unsigned(4), 4
        if length == 0xFFFFFFFF:
            length, offset_size = self.unsigned(8), 8
        return self.at + length, offset_size
