import { card, dataTable, format, legend, plot, stack } from "whymiss";
import { sampledColumns, SUMS } from "views/_sampled.js";
import { byLevel, levelColour } from "views/_samples.js";
import { extent, nothingChosen } from "views/_time.js";

export default {
  title: "Latency",
  group: "Samples",
  order: 10,
  isOfSamples: true,
  about: "How long the sampled accesses took. Each range is twice as wide as the one before.",
  async render(page) {
    const latencies = await page.table("latencies");
    if (!latencies.length) return nothingChosen("sample");
    const [least, most] = extent(latencies.column("low")).map(Math.log2);
    const lows = Array.from({ length: most - least + 1 }, (_, n) => 2 ** (least + n));
    const levels = (await page.table("sample_groups")).groupBy(["level"], SUMS);
    const columns = [{ title: "served by", value: "level" }, ...sampledColumns(page)];
    return [
      card("All samples", histogram(page, latencies, lows)),
      byAddress(page, await page.table("address_latencies"), lows),
      card("By level", dataTable(page, "levels", { columns, rows: levels, sort: "memory time" })),
    ];
  },
};

const range = (low) => `${low}–${2 * low - 1}`;

function histogram(page, latencies, lows) {
  const x = Float64Array.from({ length: lows.length + 1 }, (_, bin) => bin);
  const series = byLevel(latencies).map(([level, indexes]) => {
    const y = new Float64Array(lows.length);
    for (const row of latencies.take(indexes).rows()) y[lows.indexOf(row.low)] += row.samples;
    const describe = (bin) => y[bin] > 0 && `${level}: ${format.plural(y[bin], "sample")}`;
    return { mark: "steps", stacked: true, name: level, x, y, colour: levelColour(level), describe };
  });
  const axis = { title: "cycles", names: lows.map(range), range: [0, lows.length] };
  return plot(page, "latencies", { series, x: axis, y: { title: "samples", isCount: true }, height: 240, label: "Histogram of latencies" });
}

/** Of the selected variable, or else the costliest. */
function byAddress(page, all, lows) {
  const [first] = all.groupBy(["variable"], ["memtime"]).sort((a, b) => b.memtime - a.memtime);
  if (!first) return null;
  const own = all.where({ variable: first.variable });
  const shade = (low) => `color-mix(in oklab, var(--heat-4) ${Math.round(15 + (85 * lows.indexOf(low)) / Math.max(lows.length - 1, 1))}%, var(--card))`;
  const part = (start, { unit, width }) => {
    const show = unit === "address" ? format.address : format.exact;
    return `${{ offset: "bytes ", element: "elements " }[unit] ?? ""}${show(start)}–${show(start + width - 1)}`;
  };
  const spread = (_, { unit, start, samples }) => {
    const buckets = own.where({ unit, start }).groupBy(["low"], ["samples"]).sort((a, b) => a.low - b.low);
    return stack(buckets.map(({ low, samples: count }) => ({ share: count / samples, colour: shade(low), title: `${range(low)} cycles: ${count}` })));
  };
  const columns = [{ title: "part", value: "start", text: true, show: part }, ...sampledColumns(page), { title: "latencies", value: "cycles", text: true, show: spread }];
  return card(
    { title: `By address, in ${first.variable}`, about: "Select another variable to see its parts." },
    legend(lows.map((low) => [shade(low), range(low)])),
    dataTable(page, "parts", { columns, rows: own.groupBy(["unit", "start", "width"], SUMS), sort: "part" }),
  );
}
