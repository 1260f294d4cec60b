"""The phases of one process. Those that begin at the same call are folded into one."""

from collections.abc import Callable

from whymiss.pipeline.outcome import PhaseInfo


class Phases:
    def __init__(self, process: int, on_phase: Callable[[int], None]) -> None:
        self.start = 0  # of the present one
        self._on_phase = on_phase
        self._label: str | None = None
        self._present = PhaseInfo(process, 0, 0, count=1)
        self._all: dict[tuple[int, bool, str | None], PhaseInfo] = {(0, False, None): self._present}

    def begin(self, now: int, site: int, after: bool) -> None:
        self._close(now + 1)
        new = PhaseInfo(self._present.process, len(self._all), site, after=after, label=self._label)
        self._present = self._all.setdefault((site, after, self._label), new)
        self._present.count += 1
        self._on_phase(self._present.phase)

    def label(self, now: int, label: str) -> None:
        self._label = label or None
        self.begin(now, 0, after=False)

    def results(self, now: int) -> list[PhaseInfo]:
        self._close(max(now, self.start))
        return [*self._all.values()]

    def _close(self, now: int) -> None:
        self._present.cycles += now - self.start
        self.start = now
