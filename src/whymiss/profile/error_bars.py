"""The error bars of a run that `--fast` estimated, for any grouping of its costs."""

STANDARD_ERRORS = 2.2  # Student's t for 95%, with the dozen pairs of bursts of a short run


def error_bars(keys: str, costs: str = "costs", resamples: str = "resamples") -> str:
    """SQL. A resample moves a share by (its deviation - share x the whole's) / the whole."""
    group = f"machine, {keys}" if keys else "machine"
    return f"""
        WITH cells AS (
            SELECT {group}, resample, sum(amount) AS amount FROM (
                SELECT {group}, NULL AS resample, memtime AS amount FROM {costs}
                UNION ALL SELECT {group}, resample, deviation FROM {resamples}
            ) GROUP BY {group}, resample
        ), shifts AS (
            SELECT machine, resample, sum(amount) AS shift FROM cells GROUP BY ALL
        ), wholes AS (
            SELECT machine, count(resample) AS resamples,
                sum(shift) FILTER (resample IS NULL) AS whole,
                sum(shift * shift) FILTER (resample IS NOT NULL) AS whole_squares
            FROM shifts GROUP BY machine HAVING resamples > 0
        ), sums AS (
            SELECT {group}, sum(amount) FILTER (resample IS NULL) AS memtime,
                coalesce(sum(amount * amount) FILTER (resample IS NOT NULL), 0) AS squares,
                coalesce(sum(amount * shift), 0) AS products
            FROM cells LEFT JOIN shifts USING (machine, resample) GROUP BY {group}
        )
        SELECT {group}, memtime,
            {STANDARD_ERRORS} * sqrt(squares / resamples) AS memtime_error,
            memtime / whole AS share,
            {STANDARD_ERRORS} / whole * sqrt(greatest(
                squares - 2 * share * products + share * share * whole_squares, 0
            ) / resamples) AS share_error
        FROM sums JOIN wholes USING (machine) ORDER BY machine, memtime DESC, {group}
    """


def _with_variable(view: str) -> str:
    return f"""(
        FROM {view} LEFT JOIN (SELECT run, object_id, variable_id FROM objects)
        USING (run, object_id)
    )"""


ERROR_VIEWS = {
    "error_bars": error_bars("object, variable_id", *map(_with_variable, ("costs", "resamples"))),
    "function_error_bars": error_bars("function, module"),
    "line_error_bars": error_bars("function, file, line"),
}
