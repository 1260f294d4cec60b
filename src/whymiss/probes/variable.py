"""Finds the objects that go by a selector's variable.

In a live run, a heap block may get its name only when the program is next stopped, long after its
first store. Until then it is a suspect, and its events are gathered in case they turn out to count.
"""

import re
from collections import Counter

from whymiss.probes.catalog import Catalog

_IDENTIFIER = re.compile(r"\w+")


class Variable:
    def __init__(self, text: str, catalog: Catalog) -> None:
        self.text = text
        self.suspects: Counter[int] = Counter()  # with the events that each has had
        self.was_late = False  # an object got the name after some of its events had been dropped
        self._catalog = catalog
        self._fields: dict[int, str] = {}  # of the objects that have matched; "" for all of one
        self._handles: set[int] = set()  # those of them that may only lead to what was meant
        self._has_block = False
        self._dismissed: set[int] = set()  # no longer suspects, though their names may yet change
        self._parts: list[str] = _IDENTIFIER.findall(text.lower()) or [""]
        self._statics_seen = self._blocks_seen = 0

    def _matches(self, object: int) -> bool:
        """Once it has, it always does."""
        if object in self._fields:
            return True
        catalog = self._catalog
        field = catalog.field_meant(self.text, catalog.origins[object])
        if field is None:
            return False
        self._fields[object] = field
        if catalog.origins[object].calls and not field:
            self._has_block = True
        elif field or catalog.may_hold_pointers(object):
            self._handles.add(object)
        return True

    def field(self, object: int) -> str | None:
        """The part of the object that is meant: "" for all, or None for none.

        A heap block shares its name with the pointer to it, and is what the name means.
        """
        if not self._matches(object):
            return None
        return None if object in self._handles and self._find_block() else self._fields[object]

    def _find_block(self) -> bool:
        origins = self._catalog.origins
        while not self._has_block and self._blocks_seen < len(origins):
            if origins[self._blocks_seen].calls:
                self._matches(self._blocks_seen)
            self._blocks_seen += 1
        return self._has_block

    @property
    def is_only_a_pointer(self) -> bool:
        """Then the user most likely meant what it points at, which goes by another name."""
        if self.is_found or self._find_block():
            return False
        return any(self._catalog.is_pointer(*each) for each in self._fields.items())

    @property
    def has_matched(self) -> bool:
        return bool(self._fields)

    @property
    def is_found(self) -> bool:
        """Statics count from when their file is loaded."""
        origins = self._catalog.origins
        for object in range(self._statics_seen, len(origins)):
            if origins[object].path and self._parts[0] in origins[object].symbol.lower():
                self._matches(object)
        self._statics_seen = len(origins)
        return len(self._fields) > len(self._handles)

    def is_likely(self, object: int) -> bool:
        """A block that is m->cells for now may well become mesh.cells."""
        words = _IDENTIFIER.findall(self._catalog.describe(object).name.lower())
        return bool(words) and words[-1] in (self._parts[1:] or self._parts)

    def wants(self, object: int) -> bool:
        if self._matches(object):
            return True
        if object in self._dismissed or self._catalog.is_final(object):
            return False
        if self.is_found and not self.is_likely(object):
            self._dismissed.add(object)
            return False
        self.suspects[object] += 0
        return True

    def dismiss(self, object: int) -> None:
        del self.suspects[object]
        self._dismissed.add(object)

    def reconsider(self) -> bool:
        """Takes in the suspects' new names. Says whether wants() now gives other answers."""
        named = [each for each in self.suspects if self._matches(each)]
        cleared = [each for each in self.suspects.keys() - named if self._catalog.is_final(each)]
        for object in *named, *cleared:
            del self.suspects[object]
        return bool(cleared)

    def recall(self) -> bool:
        """The same for those that were dismissed."""
        named = set(filter(self._matches, self._dismissed))
        self._dismissed -= named
        self.was_late |= bool(named)
        return bool(named)
