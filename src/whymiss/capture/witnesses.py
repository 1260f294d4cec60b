"""The instructions whose executions bare code counts, so that bursts can be weighed.

Each is the witness of a stretch of code that is entered only at its top. The choice is made once
for each instruction, so all its translations agree, in every process.
"""

from collections import defaultdict

from whymiss.capture.layout import MAX_WITNESSES
from whymiss.events.sites import CodeAddress

NO_WITNESS = 0


class Witnesses:
    def __init__(self) -> None:
        self.addresses = [CodeAddress("", 0)]  # by number
        self.units = [1]  # what each one's counter gains for one access
        # By file and address, for all that has been translated as bare code.
        self.of: defaultdict[str, dict[int, int]] = defaultdict(dict)

    def __len__(self) -> int:
        return len(self.addresses)

    def add(self, at: CodeAddress, unit: int) -> int:
        if len(self) == MAX_WITNESSES:
            return NO_WITNESS
        self.addresses.append(at)
        self.units.append(unit)
        return len(self) - 1
