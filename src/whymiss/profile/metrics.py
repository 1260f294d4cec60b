"""Derived metrics: views of the usual groupings, and macros for any other."""

_ACCESSES = "coalesce(loads + stores, loads, stores)"  # a source may sample only one kind

# Aggregates, for a query with GROUP BY.
MACROS = {
    "rate": "(part, whole) AS sum(part) / nullif(sum(whole), 0)",
    "share": "(part) AS sum(part) / nullif(sum(sum(part)) OVER (), 0)",
}


def _per(part: str, whole: str = _ACCESSES) -> str:
    return f"sum({part}) / nullif(sum({whole}), 0)"


_COUNTS = "loads", "stores", "l1_misses", "llc_misses", "tlb_misses"
_METRICS = {
    "memtime": "sum(memtime)",
    "share": "sum(memtime) / nullif(sum(sum(memtime)) OVER (PARTITION BY machine), 0)",
    "accesses": f"sum({_ACCESSES})::BIGINT",
    **{name: f"sum({name})::BIGINT" for name in _COUNTS},
    **{f"{kind}_miss_rate": _per(f"{kind}_misses") for kind in ("l1", "llc", "tlb")},
    "sharing_miss_rate": _per("false_sharing_misses + true_sharing_misses"),
    "conflict_share": _per("l1_conflict", "l1_misses"),
    "remote_share": _per("remote_dram", "local_dram + remote_dram"),
    "ns_per_access": f"1e9 * {_per('memtime')}",
    "bytes_per_access": _per(f"access_size * {_ACCESSES}"),
    "dram_bytes_per_access": _per("line_size * (local_dram + remote_dram)"),
}
_LINE_SIZES = "SELECT run, (machine_json ->> '$.caches[#-1].line')::BIGINT AS line_size FROM runs"


def _grouped(*keys: str) -> str:
    metrics = ", ".join(f"{sql} AS {name}" for name, sql in _METRICS.items())
    return f"""
        SELECT machine, {", ".join(keys)}, {metrics} FROM costs
        LEFT JOIN ({_LINE_SIZES}) USING (run)
        LEFT JOIN (SELECT run, object_id, variable_id FROM objects) USING (run, object_id)
        GROUP BY machine, {", ".join(keys)}
        ORDER BY min(min(run)) OVER (PARTITION BY machine), sum(memtime) DESC, {", ".join(keys)}
    """


METRIC_VIEWS = {
    "by_object": _grouped("object", "variable_id"),
    "by_field": _grouped("object", "variable_id", "field"),
    "by_function": _grouped("function", "module"),
    "by_line": _grouped("function", "file", "line"),
    "by_thread": _grouped("mpi_rank", "process", "thread"),
}
