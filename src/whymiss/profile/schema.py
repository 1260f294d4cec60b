"""The tables of a profile.

A profile holds one directory of tables for each run: one command on one machine. Tables and
columns may be added freely, because a reader supplies those that a profile lacks, empty or NULL,
and shows those that it has never heard of. Only a change of meaning needs a new version.
"""

VERSION = 1
SHARING_KINDS = ("actual", "other alignment", "128-byte lines")  # as the simulator numbers them
LOCK_KINDS = ("mutex", "rwlock", "spinlock", "critical")  # the waits that end in holding something
BARRIER_KINDS = ("barrier", "region")
BEYOND_CACHES = ("other core", "DRAM", "remote DRAM", "non-temporal")  # levels of a sample
# As simulate.bus.requests.Cause numbers them.
DRAM_CAUSES = ("demand", "write-back", "prefetch", "non-temporal", "I/O read", "I/O write", "walk")
DRAM_RIVALS = ("the same thread", "another thread", "another process")

Columns = dict[str, str]  # name to SQL type


def _counts(*names: str) -> Columns:
    return dict.fromkeys(names, "BIGINT")


def _texts(*names: str) -> Columns:
    return dict.fromkeys(names, "VARCHAR")


def _seconds(*names: str) -> Columns:
    return dict.fromkeys(names, "DOUBLE")


def _addresses(*names: str) -> Columns:
    return dict.fromkeys(names, "UBIGINT")


_RUN = {"machine": "VARCHAR", "run": "BIGINT", "mpi_rank": "BIGINT"}
_PLACE = _texts("function", "file") | _counts("line")
_OBJECT = _texts("object") | _counts("object_id")
_MEMBER = _OBJECT | _counts("element") | _texts("field") | _counts("block_offset")
_MEASURES = _counts("loads", "stores", "l1_misses", "llc_misses", "tlb_misses") | {
    "memtime": "DOUBLE"
}
_TRAFFIC = {
    **_RUN,
    **_counts("process"),
    **_addresses("address"),
    **_counts("size", "home"),
    **_OBJECT,
    **_counts("phase", "node", "reads", "writes"),
}
_NODE_TRAFFIC = {**_RUN, **_counts("process", "phase", "from_node", "to_node", "reads", "writes")}
_SAMPLED = {
    **_texts("event", "snoop", "tlb"),
    **_counts("core", "node", "home"),
    **_addresses("instruction", "data_source"),
    "locked": "BOOLEAN",
    "remote": "BOOLEAN",
}
_REQUESTER = {**_RUN, **_counts("process", "thread"), **_OBJECT}
_GAIN = {"gain_low": "DOUBLE", "gain_high": "DOUBLE"}
_COLOURS = _counts("colours", "banks", "cache_bytes")
_CO_RUN = {
    **_seconds("seconds", "slowdown"),
    **_counts("llc_misses", "requests", "row_conflicts", "thread_conflicts", "process_conflicts"),
    "energy": "DOUBLE",
}
_COSTS = {
    **_RUN,
    **_counts("process", "thread"),
    **_PLACE,
    **_texts("object", "field"),
    **_MEASURES,
    **_counts("false_sharing_misses", "true_sharing_misses", "local_dram", "remote_dram"),
    **_counts("prefetches", "l1_cold", "l1_capacity", "l1_conflict"),
    **_counts("llc_cold", "llc_capacity", "llc_conflict"),
    **_counts("l1_coherence", "llc_coherence"),
    **_counts("instructions", "flops", "page_faults", "huge_page_faults"),
    **_texts("outer_function", "module"),
    **_addresses("address"),
    **_counts("object_id", "access_size", "offset_low", "offset_high", "offset_step", "stride"),
    "huge_pages": "BOOLEAN",
    **_counts("samples", "contended"),
    **_seconds("latency", "remote_memtime"),
}

TABLES: dict[str, Columns] = {
    "costs": _COSTS,
    "bursts": {
        **_RUN,
        **_counts("burst"),
        **_seconds("ended", "simulated_memtime", "memtime"),
        "staleness": "DOUBLE",
    },
    "resamples": {
        **_RUN,
        **_counts("process", "thread"),
        **_PLACE,
        **_OBJECT,
        **_texts("field", "module"),
        **_addresses("address"),
        **_counts("resample"),
        **_seconds("deviation"),
    },
    "baseline_costs": _COSTS,
    "baseline_node_traffic": _NODE_TRAFFIC,
    "distributions": {
        **_RUN,
        **_texts("object", "distribution"),
        **_counts("from_node", "to_node", "lines"),
    },
    "what_ifs": {**_RUN, **_texts("change"), **_GAIN},
    "balancing": {
        **_RUN,
        **_texts("policy"),
        **_seconds("interval", "baseline_seconds", "seconds", "moving_seconds"),
    },
    "moves": {
        **_RUN,
        **_seconds("time"),
        **_texts("kind"),
        **_counts("process", "thread", "from_cpu", "to_cpu"),
        "to_nodes": "BIGINT[]",
        **_addresses("low", "high"),
        **_counts("bytes"),
        **_texts("reason"),
    },
    "findings": {
        **_RUN,
        **_counts("rank"),
        **_texts("kind", "object", "file"),
        **_counts("line"),
        **_texts("advice"),
        **_GAIN,
        "minor": "BOOLEAN",
        "certain": "BOOLEAN",
        **_texts("cause", "change"),
        "what_if": "VARCHAR[]",
        **_texts("record_command", "replay_command", "function"),
        **_counts("variable_id"),
    },
    "curves": {
        **_RUN,
        **_texts("parameter"),
        **_counts("value"),
        **_OBJECT,
        **_MEASURES,
        **_counts("local_dram", "remote_dram"),
        **_counts("level", "misses", "capacity_misses", "conflict_misses", "prefetched"),
    },
    "co_runs": {**_RUN, **_texts("program", "arrangement"), **_CO_RUN},
    "partitions": {
        **_RUN,
        **_texts("program"),
        **_counts("process", "thread", "first_colour"),
        **_COLOURS,
    },
    "colour_curves": {**_RUN, **_texts("program"), **_COLOURS, **_CO_RUN},
    "bus_pages": {
        **_RUN,
        **_counts("process", "pid"),
        **_addresses("address", "physical"),
        **_counts("reads", "writes"),
    },
    "reuse": {**_RUN, **_OBJECT, **_counts("distance", "accesses")},
    "working_sets": {
        **_RUN,
        **_OBJECT,
        **_counts("touched_bytes", "working_set_bytes"),
        "estimated": "BOOLEAN",
    },
    "samples": {
        **_RUN,
        **_counts("process", "thread", "cpu"),
        "time": "DOUBLE",
        "ip": "UBIGINT",
        "address": "UBIGINT",
        **_counts("latency"),
        **_texts("level"),
        **_OBJECT,
        **_counts("block_offset"),
        **_texts("kind"),
        **_counts("weight", "phase"),
        **_PLACE,
        **_texts("module"),
        **_counts("l1_set"),
        **_SAMPLED,
        **_addresses("timestamp"),
        **_counts("element"),
        **_seconds("memtime", "cpu_seconds"),
    },
    "sample_rows": {
        **_RUN,
        "group_id": "INTEGER",
        **_addresses("timestamp", "address", "period"),
        "latency": "UINTEGER",
        **_counts("block_offset", "element"),
    },
    "sample_groups": {
        **_RUN,
        **_counts("group_id", "process", "thread", "cpu"),
        **_addresses("ip", "origin", "block_start"),
        **_texts("level", "kind", "module"),
        **_OBJECT,
        **_PLACE,
        **_SAMPLED,
        **_counts("samples", "timed"),
        **_seconds("cycles", "squares", "memtime", "assumed_latency", "unit"),
        "is_timer": "BOOLEAN",
    },
    "sample_events": {
        **_RUN,
        **_texts("event", "role", "limits"),
        **_counts("samples", "latency_threshold"),
    },
    "estimates": {
        **_RUN,
        **_OBJECT,
        **_texts("estimated_on"),
        **_counts("samples", "l1_misses", "llc_misses", "llc_cold", "tlb_misses"),
    },
    "timeline": {
        **_RUN,
        **_counts("process", "thread", "cpu", "core", "node", "phase"),
        **_seconds("started", "ended"),
        **_MEASURES,
        **_counts("read_bytes", "written_bytes", "remote_bytes"),
        "latency": "DOUBLE",
        **_counts("instructions", "flops", "page_faults", "huge_page_faults"),
        **_seconds("model_seconds"),
        **_PLACE,
        **_counts("samples"),
    },
    "objects": {
        **_RUN,
        **_counts("object_id", "variable_id"),
        **_texts("object", "storage"),
        "named": "BOOLEAN",
        **_texts("basis", "needs_debug_info", "function", "file"),
        **_counts("line", "peak_bytes", "blocks", "element_size", "row_size"),
        **_texts("element_type"),
        **_addresses("address"),
    },
    "allocation_stacks": {
        **_RUN,
        **_OBJECT,
        **_counts("depth"),
        **_PLACE,
        **_texts("module"),
        **_addresses("address"),
    },
    "fields": {**_RUN, **_OBJECT, **_texts("field", "type"), **_counts("block_offset", "size")},
    "source_files": {**_RUN, **_texts("file", "sha256"), "after_build": "BOOLEAN"},
    "functions": {
        **_RUN,
        **_counts("process", "thread"),
        **_texts("function", "module"),
        **_MEASURES,
    },
    "levels": {
        **_RUN,
        **_counts("level", "loads", "stores", "hits", "misses", "cold", "capacity", "conflict"),
        **_counts("coherence"),
        **_counts("bytes_in", "bytes_out", "prefetched", "useful", "useless"),
    },
    "sharing": {
        **_RUN,
        **_counts("process"),
        **_addresses("cache_line"),
        **_texts("kind"),
        **_counts("thread"),
        **_PLACE,
        **_MEMBER,
        **_counts("size"),
        **_addresses("block_start"),
        **_counts("alignment", "loads", "stores", "false_sharing_misses", "true_sharing_misses"),
        **_addresses("address"),
        **_texts("verdict"),
        "is_writer": "BOOLEAN",
        **_counts("samples"),
        **_seconds("memtime"),
    },
    "node_traffic": _NODE_TRAFFIC,
    "pages": {
        **_RUN,
        **_counts("process"),
        **_addresses("address"),
        **_counts("size", "home"),
        **_OBJECT,
        **_counts("phase", "first_thread"),
        **_PLACE,
    },
    "page_traffic": _TRAFFIC | _seconds("memtime") | _counts("samples"),
    "sections": _TRAFFIC,
    "ranges": {
        **_RUN,
        **_counts("process", "phase", "thread"),
        **_OBJECT,
        **_addresses("low", "high"),
        **_counts("samples"),
    },
    "first_touches": {
        **_RUN,
        **_counts("process", "phase", "thread", "node"),
        **_OBJECT,
        **_PLACE,
        **_counts("pages", "bytes"),
    },
    "dram": {
        **_REQUESTER,
        **_texts("cause"),
        **_counts("requests", "reads", "writes", "row_hits", "row_misses", "row_conflicts"),
        **_counts("thread_conflicts", "process_conflicts", "reopened"),
        **_seconds("latency", "stall"),
        "energy": "DOUBLE",
    },
    "dram_timeline": {
        **_REQUESTER,
        **_texts("cause"),
        **_seconds("started", "ended"),
        **_counts("bytes"),
        "bandwidth": "DOUBLE",
    },
    "dram_rivals": {
        **_REQUESTER,
        **_counts("rival_process", "rival_thread"),
        **_texts("rival_object"),
        **_counts("rival_object_id"),
        **_texts("who"),
        **_counts("reopened"),
    },
    "dram_banks": {
        **_RUN,
        **_counts("node", "channel", "dram_rank", "bank", "requests", "row_conflicts"),
    },
    "dram_totals": {
        **_RUN,
        **_texts("device", "address_map"),
        "assumed": "BOOLEAN",
        **_counts("channels", "ranks", "banks"),
        **_seconds("seconds"),
        **dict.fromkeys(("peak_bandwidth", "refresh_energy", "standby_energy", "energy"), "DOUBLE"),
    },
    "phases": {
        **_RUN,
        **_counts("process", "phase"),
        **_PLACE,
        "after": "BOOLEAN",
        "label": "VARCHAR",
        **_counts("count"),
        **_seconds("seconds"),
    },
    "threads": {
        **_RUN,
        **_counts("process", "thread", "cpu", "core", "node"),
        **_seconds("started", "ended", "waited", "computed", "cpu_seconds"),
        "slowdown": "DOUBLE",
        **_texts("name"),
        **_counts("samples"),
    },
    "waits": {
        **_RUN,
        **_counts("process", "thread"),
        **_texts("kind"),
        **_MEMBER,
        **_PLACE,
        **_counts("count", "contended"),
        **_seconds("wait", "peak_wait", "hold", "peak_hold"),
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
        **_counts("mpi_size"),
        **_texts("host"),
        "advised": "BOOLEAN",
        **_texts("sampler"),
        **_counts("samples", "lost", "throttled"),
        **_seconds("model_seconds"),
        **dict.fromkeys(("simulated_share", "unseen_share"), "DOUBLE"),
    },
}
