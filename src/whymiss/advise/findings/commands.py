"""The commands that test a finding."""

import itertools
import os
import shlex
from collections.abc import Sequence
from typing import cast

from whymiss.advise.changes import parse_change
from whymiss.profile.destination import stem_of
from whymiss.profile.writer import Run
from whymiss.text import as_argument


class Commands:
    def __init__(
        self,
        run: Run,
        trace: str | None,
        record_options: Sequence[str],
        replay_options: Sequence[str],
    ) -> None:
        self.record, self._options = None, replay_options
        own_part = f".rank{run.rank.number}" if run.rank else ""  # of the name of a rank's trace
        if not trace:
            [words] = cast(Sequence[Sequence[str]], run.tables["runs"]["command"])
            launcher = ["mpirun", "-n", str(run.rank.job.size)] if run.rank else []
            stem = _free_stem(stem_of(words[0]), own_part)
            options = [*record_options, "-o", f"{stem}.trace"]
            self.record = shlex.join([*launcher, "whymiss", "record", *options, "--", *words])
            trace = f"{stem}{own_part}.trace"
        path = as_argument(trace)
        parts = path.rsplit(own_part, 1) if own_part else [path]
        self._traces = ".rank*".join(map(shlex.quote, parts))

    def replay(self, changes: Sequence[str]) -> str | None:
        untried = [change for change in changes if change not in self._options]
        if not untried:
            return None
        options: list[str] = []
        for word in self._options:
            if options[-1:] == ["--what-if"] and _is_undone(word, untried):
                options.pop()
            else:
                options.append(word)
        options += [word for change in untried for word in ("--what-if", change)]
        return f"whymiss replay {self._traces} {shlex.join(options)}"


def _is_undone(tried: str, changes: Sequence[str]) -> bool:
    old = parse_change(tried)
    return any(new.subject == old.subject and new.undoes(old) for new in map(parse_change, changes))


def _free_stem(program: str, own_part: str) -> str:
    """Were the name taken, `record` would refuse, and `replay` would test an older build."""
    stems = itertools.chain([program], (f"{program}.{n}" for n in itertools.count(1)))
    return next(stem for stem in stems if not os.path.lexists(f"{stem}{own_part}.trace"))
