// The error bars of a run that --fast estimated, as profile/error_bars.py has them.

/** For a `costTable` of `costs` by `key`; false if the run is exact. */
export async function errorColumn(page, costs, key) {
  if (!page.has("resamples")) return false;
  const resamples = await page.table("resamples", { except: [key] });
  const total = costs.sum("memtime");
  const shifts = resamples.groupBy(["resample"], ["deviation"]);
  const cell = (value, resample) => JSON.stringify([value, resample]);
  const deviations = new Map(
    resamples
      .groupBy([key, "resample"], ["deviation"])
      .map((row) => [cell(row[key], row.resample), row.deviation]),
  );
  const error = (row) => {
    if (row.isPart || !total) return null;
    const moves = shifts.map(({ resample, deviation }) => {
      const own = deviations.get(cell(row[key], resample)) ?? 0;
      return (own - (row.memtime / total) * deviation) / total;
    });
    return (page.scope.standardErrors * Math.hypot(...moves)) / Math.sqrt(moves.length || 1);
  };
  return {
    title: "error",
    help: "Half the width of a 95% interval round the share, from the spread between bursts",
    value: error,
    show: (share) => (share == null ? "" : `±${(Math.max(Math.ceil(1000 * share), 1) / 10).toFixed(1)}%`),
  };
}
