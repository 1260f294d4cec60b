"""The words of a selector, and errors that point at one of them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from whymiss.errors import WhymissError
from whymiss.spelling import nearest
from whymiss.text import printable

_WORD = re.compile(r'"(?P<quoted>(?:[^"]|"")*+)"|(?P<bare>[^\s",]+)|,|(?P<open>")')


class SelectorError(WhymissError):
    """Its note shows the selector with the mistake underlined."""


class Word(NamedTuple):
    text: str
    selector: str
    start: int
    end: int
    is_quoted: bool = False

    @property
    def keyword(self) -> str | None:
        return None if self.is_quoted else self.text.lower()

    def error(self, cause: str, known: Iterable[str] = (), remedy: str = "") -> SelectorError:
        """The remedy is given if nothing that is known comes close."""
        if (closest := nearest(self.text, sorted(known))) is not None:
            remedy = f"did you mean `{closest}`?"
        error = SelectorError(f"{cause}; {remedy}")
        spaced = re.sub(r"\s", " ", self.selector)
        indent, width = len(printable(spaced[: self.start])), max(self.end - self.start, 1)
        error.add_note(f"    {printable(spaced)}\n    {' ' * indent}{'^' * width}")
        return error


def split(selector: str) -> list[Word]:
    """An empty word comes last, and stands for the end."""
    words = []
    for match in _WORD.finditer(selector):
        is_quoted = match["quoted"] is not None
        text = match["quoted"].replace('""', '"') if is_quoted else match[0]
        words.append(Word(text, selector, *match.span(), is_quoted))
        if match["open"]:
            raise words[-1].error("This quote is never closed", remedy='end the name with ".')
    end = len(selector.rstrip()) + bool(words)
    return [*words, Word("", selector + " ", end, end)]
