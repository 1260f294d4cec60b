"""Views of samples."""

FEW_SAMPLES = 30  # a count below this is uncertain by more than a third, 19 times in 20
ADDRESS_PARTS = 16
_RUN = "machine, run, mpi_rank"
_SLOWER = 1.25
_SIGNIFICANT = 3  # standard errors
_BUCKET = "(1::BIGINT << floor(log2(latency))::INTEGER) AS low, 2 * low - 1 AS high"

# A sampled run stores once what many samples have in common.
JOINED_SAMPLES = """
    SELECT sample_groups.* EXCLUDE (
            group_id, origin, samples, timed, cycles, squares, memtime, assumed_latency, unit,
            is_timer, block_start
        ),
        timestamp, (timestamp - origin) / 1e9 AS time, 0 AS phase, nullif(address, 0) AS address,
        nullif(latency, 0) AS latency,
        coalesce(nullif(block_offset, -1), (address - block_start)::BIGINT) AS block_offset,
        nullif(element, -1) AS element,
        CASE WHEN NOT is_timer THEN least(greatest(period, 1), 1::BIGINT << 62)::BIGINT END
            AS weight,
        CASE WHEN is_timer THEN period * unit END AS cpu_seconds,
        greatest(period, 1) * unit * coalesce(nullif(latency, 0), assumed_latency) AS memtime
    FROM sample_rows JOIN sample_groups USING (run, group_id)
"""


def _paces(unit: str, who: str) -> str:
    """Each one's latencies, against what the others had for the same instruction and object."""
    return f"""
        SELECT {_RUN}, '{unit}' AS unit, process, id, sum(n)::BIGINT AS samples,
            sum(cycles) / sum(n) AS latency, sum(n * mean) / sum(n) AS expected,
            sum(cycles) / sum(n * mean) AS slowdown,
            sqrt(sum(n * (1 + n / others) * variance)) / sum(n * mean) AS error
        FROM (
            SELECT *, sum(n) OVER work - n AS others,
                (sum(cycles) OVER work - cycles) / others AS mean,
                greatest(sum(squares) OVER work / sum(n) OVER work
                    - (sum(cycles) OVER work / sum(n) OVER work) ^ 2, 0) AS variance
            FROM (
                SELECT {_RUN}, {who} AS process, {unit} AS id, module, instruction, file, line,
                    object_id, sum(timed) AS n, sum(cycles) AS cycles, sum(squares) AS squares
                FROM sample_groups WHERE timed > 0 AND {unit} IS NOT NULL GROUP BY ALL
            )
            WINDOW work AS (PARTITION BY run, module, instruction, file, line, object_id)
        )
        WHERE others > 0 GROUP BY ALL
    """


# A timer counts no work, so a thread's time in a function is held against the others' there.
_TIMED_PACES = f"""
    SELECT {_RUN}, 'thread' AS unit, process, thread AS id, sum(n)::BIGINT AS samples,
        sum(n) / sum(mean) AS slowdown, sqrt(2 * sum(n)) / sum(mean) AS error
    FROM (
        SELECT *, (sum(n) OVER work - n) / nullif(count(*) OVER work - 1, 0) AS mean
        FROM (
            SELECT {_RUN}, process, thread, module, function, sum(samples) AS n
            FROM sample_groups WHERE is_timer AND file IS NOT NULL GROUP BY ALL
        )
        WINDOW work AS (PARTITION BY run, process, module, function)
    )
    WHERE mean > 0 GROUP BY ALL
"""

SAMPLE_VIEWS = {
    "latencies": f"""
        SELECT {_RUN}, object, object_id, level, {_BUCKET}, count(*) AS samples,
            sum(weight::DOUBLE) AS accesses, sum(weight::DOUBLE * latency) AS cycles
        FROM samples WHERE latency > 0 GROUP BY ALL
    """,
    "address_latencies": f"""
        SELECT {_RUN}, object, object_id, unit,
            (lowest + (place - lowest) // width * width)::UBIGINT AS start, width::UBIGINT AS width,
            {_BUCKET}, count(*) AS samples, sum(latency)::BIGINT AS cycles, sum(memtime) AS memtime
        FROM (
            SELECT *, min(place) OVER whole AS lowest,
                (max(place) OVER whole - lowest) // {ADDRESS_PARTS} + 1 AS width
            FROM (
                SELECT {_RUN}, object, object_id, nullif(latency, 0) AS latency, memtime,
                    coalesce(block_offset::UBIGINT, element::UBIGINT, address) AS place,
                    CASE WHEN block_offset IS NOT NULL THEN 'offset'
                        WHEN element IS NOT NULL THEN 'element' ELSE 'address' END AS unit
                FROM samples WHERE place IS NOT NULL AND object IS NOT NULL
            )
            WINDOW whole AS (PARTITION BY run, object_id, unit)
        )
        GROUP BY ALL
    """,
    "node_latencies": f"""
        SELECT {_RUN}, node, home, remote, sum(samples)::BIGINT AS samples,
            sum(cycles) / nullif(sum(timed), 0) AS latency, sum(memtime) AS memtime
        FROM sample_groups WHERE kind IS NOT NULL GROUP BY ALL
    """,
    "paces": f"""
        SELECT *, samples >= {FEW_SAMPLES} AND slowdown >= {_SLOWER}
            AND slowdown - 1 >= {_SIGNIFICANT} * error AS is_slow
        FROM (
            {_paces("cpu", "NULL::BIGINT")} UNION ALL BY NAME {_paces("thread", "process")}
            UNION ALL BY NAME {_TIMED_PACES}
        )
    """,
}
