import { bar, card, choice, columns, dataTable, format, noData, note, plot } from "whymiss";
import { addressAxis, byLevel, depth, LANE_PARTS, levelColour } from "views/_samples.js";
import { noHistory, nothingChosen } from "views/_time.js";

const ADDRESS_BINS = 96;
const MOST_SET_BINS = 128;
const FEW_SAMPLES = 30 * ADDRESS_BINS;

export default {
  title: "Histograms",
  group: "Time",
  order: 30,
  about: "Accesses and their latency by address and by cache set, coloured by the level that served them. All are estimates from the sample.",
  async render(page) {
    if (!page.has("samples")) return noHistory(page, "sampled accesses");
    const samples = await page.table("samples");
    if (!samples.length) return nothingChosen("sample");
    const doubt = `These bars rest on ${format.plural(samples.length, "sample")}, so one can be twice as tall as another by chance.`;
    return [samples.length < FEW_SAMPLES && note(doubt), byAddress(page, samples), bySet(page, samples), !page.scope.sampler && levels(page, samples)];
  },
};

function byAddress(page, samples) {
  const { positions, end, axis, names, control, unit } = addressAxis(page, samples);
  const width = names ? laneBin(names.length) : byteBin(end * unit.size) / unit.size;
  const onClick = names && ((point) => page.select({ variable: names[Math.floor(point.x)] }));
  return card(
    { title: "By address", about: names && "Click a variable to see it alone.", controls: [control] },
    pair(page, "address", samples, { positions, width, end, axis, onClick }),
  );
}

const laneBin = (lanes) => 1 / (LANE_PARTS * Math.floor(ADDRESS_BINS / LANE_PARTS / Math.max(lanes, 1)));

/** A power of two, so that no common stride falls into some bins more often than others. */
const byteBin = (size) => 2 ** Math.ceil(Math.log2(Math.max(size / ADDRESS_BINS, 1)));

function bySet(page, samples) {
  const caches = (page.scope.description.caches ?? []).map((cache, n) => ({ ...cache, level: n + 1 }));
  const known = caches.filter(({ level }) => samples.sum(`l${level}_set`) != null);
  if (!known.length) return card("By cache set", noData("These samples have no cache sets.", page.rerun()));
  const chosen = choice(page, "cache", "Cache", known.map(({ level }) => [level, `L${level}`]));
  const { level, size, ways, line } = caches[chosen.value - 1];
  const sets = size / ways / line;
  const width = Math.ceil(sets / MOST_SET_BINS);
  const reached = samples.filter("level", (served) => depth(served) >= level && served !== "non-temporal");
  const axis = { title: `L${level} set${width > 1 ? `, ${width} to a bin` : ""}`, range: [-0.5, sets - 0.5] };
  return card(
    {
      title: "By cache set",
      about: `The accesses that reached L${level}, which has ${format.exact(sets)} sets of ${ways} ways. Misses that crowd into a few sets are conflicts.`,
      controls: [chosen],
    },
    reached.length
      ? pair(page, "set", reached, { positions: reached.column(`l${level}_set`), width, end: sets, axis, origin: -0.5 })
      : nothingChosen(`sample that reached L${level}`),
  );
}

/** The histogram of accesses beside that of latency. */
function pair(page, name, samples, { positions, width, end, axis, onClick, origin = 0 }) {
  const [weights, latencies] = [samples.column("weight"), samples.column("latency")];
  const edges = Float64Array.from({ length: Math.ceil(end / width) + 1 }, (_, bin) => origin + bin * width);
  const served = byLevel(samples);
  const histogram = (measure, unit, amounts) => {
    const series = served.map(([level, indexes]) => {
      const y = new Float64Array(edges.length - 1);
      for (const index of indexes) if (positions[index] >= 0) y[Math.floor(positions[index] / width)] += amounts[index];
      const describe = (bin) => y[bin] > 0 && `${level}: ${format.count(y[bin])} ${unit}`;
      return { mark: "steps", stacked: true, name: level, x: edges, y, colour: levelColour(level), describe };
    });
    const y = { title: measure === unit ? unit : `${measure} (${unit})`, isCount: true };
    return plot(page, `${measure} by ${name}`, { series, x: axis, y, group: name, height: 220, label: `Histogram of ${measure} by ${name}`, onClick });
  };
  const counted = page.scope.sampler === "timer" ? "samples" : "accesses";
  return columns(
    histogram(counted, counted, weights),
    samples.sum("latency") != null && histogram("latency", "cycles", weights.map((weight, index) => weight * (latencies[index] || 0))),
  );
}

function levels(page, samples) {
  const [weights, latencies] = [samples.column("weight"), samples.column("latency")];
  const rows = byLevel(samples).map(([level, indexes]) => ({
    level,
    samples: indexes.length,
    accesses: indexes.reduce((sum, index) => sum + weights[index], 0),
    cycles: indexes.reduce((sum, index) => sum + weights[index] * latencies[index], 0),
  }));
  const cycles = rows.reduce((sum, row) => sum + row.cycles, 0);
  const table = [
    { title: "served by", value: (row) => depth(row.level), show: (_, row) => row.level, text: true },
    { title: "samples", value: "samples" },
    { title: "accesses", value: "accesses" },
    { title: "mean latency", value: (row) => row.cycles / row.accesses, show: (mean) => `${format.number(mean)} cycles` },
    { title: "memory time", value: "cycles", show: (own, row) => bar(format.ratio(own, cycles), undefined, levelColour(row.level)) },
  ];
  return card("By level", dataTable(page, "levels", { columns: table, rows }));
}
