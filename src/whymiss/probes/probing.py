"""Sees probes through one command: a run, or the replay of some traces."""

import contextlib
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from whymiss.errors import WhymissError
from whymiss.events.controls import EVERY_FUNCTION, Controls, Details
from whymiss.events.sites import Sites
from whymiss.mpi import Rank
from whymiss.pipeline.model import Model
from whymiss.pipeline.outcome import Outcome
from whymiss.probes.catalog import Catalog
from whymiss.probes.definition import Probe
from whymiss.probes.events import Events
from whymiss.probes.exchange import Exchange
from whymiss.probes.mistakes import check_levels
from whymiss.simulate import Simulator
from whymiss.simulate.switchboard import MOST_PROBES
from whymiss.symbols.naming import Naming

_OWN_FILES = str(Path(__file__).parent)


class ProbeError(WhymissError):
    """Its cause is what the probe raised, and its note the traceback."""

    profile: Path | None = None  # of what ran until then


def probe_error(sentence: str, error: BaseException) -> ProbeError:
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [
        frame for frame in report.stack if not frame.filename.startswith((_OWN_FILES, "<frozen"))
    ]
    failure = ProbeError(sentence)
    failure.add_note("".join(report.format()).rstrip())
    failure.__cause__ = error
    return failure


class Probing:
    def __init__(self, probes: Sequence[Probe]) -> None:
        if len(probes) > MOST_PROBES:
            raise WhymissError(f"At most {MOST_PROBES} probes fit one run; join some with `and`.")
        self._probes = probes
        self._exchange: Exchange
        self._is_rank = self._has_stopped_program = False
        self._failure: WhymissError | None = None
        self._culprit: Probe | None = None
        self._called: set[Probe] = set()

    @property
    def needs_caches(self) -> bool:
        return any(probe.outcomes for probe in self._probes)

    @property
    def details(self) -> Details:
        """Any function may hold inlined code of the one that a probe selects."""
        probes = self._probes
        callees = [probe.selector.function for probe in probes if probe.arguments]
        return Details(
            values=(EVERY_FUNCTION,) * any(probe.values for probe in probes),
            stack_pointers=(EVERY_FUNCTION,) * any(probe.stack_pointer for probe in probes),
            calls=tuple({word.text if word else EVERY_FUNCTION: None for word in callees}),
        )

    def detailing(self, controls: Controls) -> Controls:
        return structs.replace(controls, details=self.details)

    def require(self, traces: Sequence[Path]) -> None:
        """Refuses those that lack the details."""
        from whymiss.trace.container import is_trace
        from whymiss.trace.recording import Recording

        for trace in traces if self.details != Details() else ():
            held = Recording(trace).beginning.controls.details if is_trace(trace) else Details()
            for probe in self._probes:
                function = probe.selector.function
                enough = {EVERY_FUNCTION, function.text if function else EVERY_FUNCTION}
                for is_wanted, functions, option in (
                    (probe.values, held.values, "values"),
                    (probe.stack_pointer, held.stack_pointers, "stack-pointers"),
                    (probe.arguments, held.calls, "arguments"),
                ):
                    if is_wanted and enough.isdisjoint(functions):
                        raise WhymissError(
                            f"{trace} lacks {option.replace('-', ' ')} that probe {probe.name} "
                            f"asks for; make a trace with `whymiss record --{option} all`."
                        )

    def attach(self, model: Model, rank: Rank | None, has_caches: bool = True) -> Model:
        """The same model, with the probes listening to it."""
        for probe in self._probes:
            check_levels(probe.selector, model.machine)

        def build(_: Model, sites: Sites, names: Naming) -> Simulator:
            simulator = model.build(model, sites, names)
            catalog = Catalog(model.machine, sites, names, simulator.origins, rank and rank.number)
            self._exchange = Exchange(self._probes, catalog, self._call)
            self._is_rank = rank is not None
            if not catalog.is_live and not rank and (mistake := self._exchange.mistake()):
                raise mistake
            simulator.connect(self._exchange.board, has_caches)
            return simulator

        return replace(model, build=build, is_done=self.has_failed)

    def _call(self, probe: Probe, events: Events) -> None:
        if not self._failure:
            self._called.add(probe)
            with self._guarding(probe):
                probe(events)

    @contextlib.contextmanager
    def _guarding(self, probe: Probe) -> Iterator[None]:
        """An exception would leave the simulator in the middle of an access."""
        try:
            yield
        except BaseException as error:
            if not self._failure:  # which may be the cause of this one
                sentence = f"Probe {probe.name} raised {type(error).__name__}."
                self._failure, self._culprit = probe_error(sentence, error), probe

    def has_failed(self) -> bool:
        return self._failure is not None

    def ticking(self, progress: Callable[[int], None]) -> Callable[[int], None]:
        """For a live run, in which rare events should not wait for their batch to fill."""

        def tick(accesses: int) -> None:
            self._exchange.flush(is_last=False)
            if self._failure:
                self._has_stopped_program = True  # and the session notes why
                raise WhymissError(str(self._failure))
            progress(accesses)

        return tick

    def drain(self, outcomes: Sequence[Outcome]) -> None:
        """After each run or trace."""
        self._exchange.flush(is_last=True)
        for outcome in outcomes:
            if self._failure and not self._has_stopped_program:
                outcome.notes.append(str(self._failure))
                outcome.partial |= outcome.source != "simulation"
            outcome.notes += self._exchange.notes()
        if not self._failure:
            outcomes[0].notes += self._explain_silence(outcomes[0])

    def _explain_silence(self, outcome: Outcome) -> list[str]:
        mistake = self._exchange.mistake()
        if self._is_rank:  # which need not have all the names and events that another has
            return [f"A probe got no events from a rank. {mistake}"] if mistake else []
        if not mistake:
            idle = (probe for probe in self._probes if probe not in self._called)
            return [f"Nothing met the selector of probe {probe.name}." for probe in idle]
        if outcome.partial or outcome.exit_status:  # which may be why, and matters more
            return [f"A probe got no events. {mistake}"]
        self._failure = mistake
        return []

    def finish(self) -> None:
        """Whatever went wrong with one probe, the others may say what they have found."""
        for probe in self._probes:
            for finisher in probe.finishers:
                if probe is not self._culprit:
                    with self._guarding(probe):
                        finisher()
        if sys.stdout:  # so that what probes printed comes before the summary
            with contextlib.suppress(OSError, ValueError):
                sys.stdout.flush()

    def raise_failure(self, profile: Path | None = None) -> None:
        if self._failure and isinstance(self._failure.__cause__, KeyboardInterrupt):
            raise self._failure.__cause__  # which is the user's doing, and not the probe's
        if isinstance(self._failure, ProbeError) and profile:
            self._failure.args = (f"{self._failure} The profile so far is in {profile}.",)
            self._failure.profile = profile
        if self._failure:
            raise self._failure
