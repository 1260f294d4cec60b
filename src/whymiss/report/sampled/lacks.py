"""Why a sampled profile cannot show something, and the command that could."""

import shlex
from typing import NamedTuple

from whymiss.report.extract import Extract

_SIMULATED = {
    "inclusive": ("Samples have no call stacks.", "run"),
    "locks": ("Samples see no waits for locks or barriers.", "run"),
    "what-if": ("A change can be tried only on a trace, with `replay --what-if`.", "record"),
    "curve": ("`whymiss sweep` makes miss curves only from a trace.", "record"),
    "reuse": ("`replay --reuse` measures reuse distances only in a trace.", "record"),
}
REPORTS = tuple(_SIMULATED)


class Lack(NamedTuple):
    why: str
    command: str


def lack(extract: Extract, by: str) -> Lack | None:
    """`by` names a report, or what only the page shows: traffic or topology."""
    if by in _SIMULATED:
        why, verb = _SIMULATED[by]
        return Lack(why, command(extract, verb))
    is_timer, run = extract.sampler == "timer", command(extract, "run")

    def has(view: str, column: str) -> bool:
        sql = f"SELECT 1 FROM {view} WHERE machine = $1 AND {column} IS NOT NULL LIMIT 1"
        return bool(extract.rows(sql))

    subject = "A timer gives" if is_timer else "These samples have"
    match by:
        case "latency" if not extract.totals["timed"]:
            return Lack(f"{subject} no latencies.", run)
        case "level" if extract.totals["l1_misses"] is None:
            return Lack(f"{subject} no cache levels.", run)
        case "thread" if not extract.has_rows("threads"):
            return Lack("These samples name no threads, though they may name cores.", run)
        case "core" if not has("sample_groups", "cpu"):
            return Lack("These samples name no CPUs.", command(extract, "sample"))
        case "sharing" | "range" if not extract.has_rows("ranges"):
            return Lack("These samples have no data addresses.", run)
        case "numa" if not has("sample_groups", "node"):
            why = "It is not known which node each CPU is on."
            return Lack(why, "whymiss import --machine HWLOC.xml FILE")
        case "page" if not extract.has_rows("page_traffic"):
            why = "Pages are told apart only with several nodes, and where their homes are known."
            return Lack(why, command(extract, "run --machine zen4-2socket"))
        case "traffic" if not has("page_traffic", "reads"):
            why = (
                "Traffic needs several nodes, and samples that say which node's memory served them."
            )
            return Lack(why, command(extract, "run --machine zen4-2socket"))
        case "topology" if not has("threads", "core"):
            why = "It is not known which core each thread ran on."
            return Lack(why, "whymiss import --machine HWLOC.xml FILE")
        case "phase" if not extract.has_rows("timeline"):
            return Lack("These samples have no times.", run)
        case "roofline" if not (has("timeline", "flops") and has("timeline", "read_bytes")):
            why = (
                "A roofline needs counts of FLOPs and cache lines, which `whymiss sample` takes "
                "where the processor has counters."
            )
            return Lack(why, run)
    return None


def command(extract: Extract, verb: str) -> str:
    words = extract.rows("SELECT command FROM runs WHERE machine = $1")[0]["command"]
    return f"whymiss {verb} -- {shlex.join(words or ['COMMAND'])}"
