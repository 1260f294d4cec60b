"""What a reader says of bytes that no recording wrote."""

from whymiss.errors import WhymissError


class Damaged(WhymissError):
    """Its one argument is the whole message, so that it survives pickling."""

    def __init__(self, message: str = "The trace's events are damaged; record it again.") -> None:
        super().__init__(message)


def damage(cause: str) -> Damaged:
    return Damaged(f"The trace is damaged: {cause}; record the program again.")
