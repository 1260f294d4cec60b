"""The tables of a profile.

A profile holds one directory of tables for each run: one command on one machine. Tables and
columns may be added freely, because a reader supplies those that a profile lacks, empty or NULL,
and shows those that it has never heard of. Only a change of meaning needs a new version.
"""

VERSION = 1

Columns = dict[str, str]  # name to SQL type


def _counts(*names: str) -> Columns:
    return dict.fromkeys(names, "BIGINT")


def _texts(*names: str) -> Columns:
    return dict.fromkeys(names, "VARCHAR")


_RUN = {"machine": "VARCHAR", "run": "BIGINT"}
_MEASURES = _counts("loads", "stores", "l1_misses", "llc_misses", "tlb_misses") | {
    "memtime": "DOUBLE"
}

TABLES: dict[str, Columns] = {
    "costs": {
        **_RUN,
        **_counts("process", "thread"),
        **_texts("function", "file"),
        **_counts("line"),
        **_texts("object", "field"),
        **_MEASURES,
        **_counts("false_sharing_misses", "true_sharing_misses", "local_dram", "remote_dram"),
        **_counts("prefetches", "l1_cold", "l1_capacity", "l1_conflict"),
        **_counts("llc_cold", "llc_capacity", "llc_conflict"),
        **_texts("outer_function", "module"),
        "address": "UBIGINT",
        **_counts("object_id"),
    },
    "findings": {
        **_RUN,
        **_counts("rank"),
        **_texts("kind", "object", "file"),
        **_counts("line"),
        **_texts("advice"),
        "gain_low": "DOUBLE",
        "gain_high": "DOUBLE",
    },
    "samples": {
        **_RUN,
        **_counts("process", "thread", "cpu"),
        "time": "DOUBLE",
        "ip": "UBIGINT",
        "address": "UBIGINT",
        **_counts("latency"),
        **_texts("level", "object"),
    },
    "objects": {
        **_RUN,
        **_counts("object_id", "variable_id"),
        **_texts("object", "storage"),
        "named": "BOOLEAN",
        **_texts("basis", "needs_debug_info", "function", "file"),
        **_counts("line", "peak_bytes", "blocks", "element_size"),
        **_texts("element_type"),
    },
    "functions": {
        **_RUN,
        **_counts("process", "thread"),
        **_texts("function", "module"),
        **_MEASURES,
    },
    "levels": {
        **_RUN,
        **_counts("level", "loads", "stores", "hits", "misses", "cold", "capacity", "conflict"),
        **_counts("bytes_in", "bytes_out"),
    },
    "processes": {**_RUN, **_counts("process", "pid", "parent"), **_texts("executable")},
    "unfollowed": {**_RUN, **_texts("executable", "reason")},
    "notes": {**_RUN, **_texts("note")},
    "runs": {
        **_RUN,
        **_texts("source"),
        "command": "VARCHAR[]",
        **_counts("exit_status"),
        "partial": "BOOLEAN",
        "seconds": "DOUBLE",
        **_texts("machine_json"),
    },
}
