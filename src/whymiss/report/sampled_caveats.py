"""Sentences on where a profile's samples came from, and on what they cannot show."""

from collections.abc import Iterator

from whymiss.report.extract import Extract
from whymiss.text import duration, percent, plural, short

_TIMER_LIMITS = (
    "A timer sees where time goes, but no counts of accesses or misses, latencies or cache levels."
)


def heading(extract: Extract) -> str:
    run = extract.sampling
    facts = [plural(run["samples"], "sample")]
    if extract.has_rows("threads") and extract.totals["threads"]:
        facts += extract.population
    return f"{', '.join(facts)}. Source: {short(run['source'])}."


def losses(extract: Extract) -> Iterator[str]:
    if not extract.sampler:
        return
    run = extract.sampling
    if lost := run["lost"]:
        yield (
            f"{plural(lost, 'sample')} ({percent(lost, lost + run['samples'])}) "
            f"{'was' if lost == 1 else 'were'} lost, so busy moments count too little; "
            "sample less often."
        )
    if times := run["throttled"]:
        yield (
            f"The kernel throttled sampling {plural(times, 'time')}, and took no samples "
            "meanwhile; sample less often, or raise kernel.perf_event_max_sample_rate."
        )


def limits(extract: Extract) -> Iterator[str]:
    run, totals = extract.sampling, extract.totals
    events = extract.rows(
        "FROM sample_events WHERE machine = $1 AND samples > 0 AND (role = 'faults') = $2",
        extract.sampler == "faults",
    )
    told = list(dict.fromkeys(filter(None, (event["limits"] for event in events))))
    if not run["samples"]:
        yield "No sample was taken; sample a longer run, or more often."
    elif extract.sampler == "timer":
        share = percent(totals["samples"] or 0, run["samples"])
        yield (
            f"Memory time is the CPU time of instructions that access memory: "
            f"{duration(totals['memtime'] or 0)}, {share} of all."
        )
        told = told or [_TIMER_LIMITS]
    elif extract.sampler == "faults":
        told.append("Memory time is the usual cost of these page faults; no other access is seen.")
    else:
        threshold = max(event["latency_threshold"] or 0 for event in events)
        if threshold and not any(str(threshold) in each for each in told):
            told.append(f"Loads faster than {threshold} cycles were not sampled.")
        if untimed := totals["samples"] - (totals["timed"] or 0):
            told.append(
                f"{percent(untimed, totals['samples'])} of the samples have no latency, "
                "and count as that of their cache level, or of L1."
            )
    yield from told
    if run["lost"] == run["throttled"] == 0:
        yield "No samples were lost or throttled."
