import { bar, card, choice, colour, dataTable, format, legend, LEVELS, plot } from "whymiss";
import { Bins, BINS } from "views/_bins.js";
import { extent, HOW_TO_ZOOM, noHistory, nothingChosen, timeTitle, timeUnit } from "views/_time.js";

const MOST_LANES = 256;
const SHADES = 7; // for the longest phases; the others share one more
const LEAST_BUSY = 0.25; // of a bin, for it to be coloured

export default {
  title: "Timeline",
  group: "Time",
  order: 10,
  about: "What each thread did over time. In a simulation, bandwidth is what the time model predicts for the threads then at work.",
  async render(page) {
    if (!page.has("timeline")) return noHistory(page, "timeline");
    const [whole, intervals] = [await page.whole("timeline"), await page.table("timeline")];
    if (!intervals.length) return nothingChosen("interval");
    const regimes = (await page.whole("regimes")).rows();
    const first = page.scope.sampler ? ["function", "hottest function"] : ["phase", "phase"];
    const colourings = regimes.length ? [first, ["regime", "roofline regime"]] : [first];
    const by = choice(page, "colour", "Colour by", colourings, regimes.length && whole.distinct(first[0]).length < 2 ? "regime" : first[0]);
    const namers = { phase: (key) => page.phaseName(key), function: (key) => key ?? "unknown", regime: (key) => [regimes[key].name, regimes[key].limit].join(": ") };
    const nameOf = namers[by.value];
    const longest = whole.groupBy([by.value], ["memtime"]).sort((a, b) => b.memtime - a.memtime);
    const shaded = longest.slice(0, SHADES).map((row) => row[by.value]).sort((a, b) => a - b);
    const shades = [...shaded.map((key, n) => [colour(n), nameOf(key)]), ["var(--faint)", "others"]];

    const end = extent(whole.column("ended"))[1];
    const bins = new Bins(intervals, end);
    const lanes = intervals.groups(["rank", "process", "thread"]);
    const busy = bins.perSecond(atWork(page, intervals));
    const shadeOf = intervals.column(by.value).map((key) => (shaded.includes(key) ? shaded.indexOf(key) : shaded.length));
    const panels = [
      lanePanel(page, bins, intervals, lanes, shadeOf, shades),
      (lanes.values.length > 1 || page.scope.sampler) && { name: "at work", y: { title: "at work" }, height: page.scope.sampler ? 120 : 64, series: [steps(null, "var(--faint)", busy, " threads", { stacked: true })] },
      intervals.sum("l1_misses") != null && missPanel(bins, intervals),
      intervals.sum("read_bytes") != null && trafficPanel(page, bins, intervals),
    ].filter(Boolean);
    const more = lanes.values.length > MOST_LANES ? ` Only the first ${MOST_LANES} of ${format.exact(lanes.values.length)} threads have a lane.` : "";
    return [
      card(
        { title: "Threads, misses and bandwidth", about: `A lane shows what its thread mostly does, and has a gap where it mostly waits. ${HOW_TO_ZOOM}${more}`, controls: [by] },
        legend(shades.slice(0, longest.length)),
        stacked(page, panels, end),
      ),
      card(`By ${by.value}`, summary(page, intervals, by.value, nameOf)),
    ];
  },
};

/** A simulated clock runs on memory time alone. */
const atWork = (page, intervals) => intervals.column(page.scope.sampler ? "seconds" : "memtime");

function laneName(page, { rank, process, thread }) {
  const { choices } = page.scope;
  return [choices.rank.length > 1 && `rank ${rank}`, choices.process.length > 1 && `process ${process}`, thread == null ? "all threads" : `thread ${thread}`].filter(Boolean).join(", ");
}

/** Each bin of a lane has the shade that took most of it. */
function lanePanel(page, bins, intervals, lanes, shadeOf, shades) {
  const names = lanes.values.slice(0, MOST_LANES).map((lane) => laneName(page, lane));
  const groups = lanes.numbers.map((lane, row) => Math.min(lane, names.length) * shades.length + shadeOf[row]);
  const seconds = bins.sum(atWork(page, intervals), groups, (names.length + 1) * shades.length);
  const z = names.map((_, lane) => {
    const cells = new Array(BINS);
    for (let bin = 0; bin < BINS; bin++) {
      let busy = 0;
      let most = 0;
      for (let shade = 0; shade < shades.length; shade++) {
        const own = seconds[(lane * shades.length + shade) * BINS + bin];
        busy += own;
        if (own <= most) continue;
        most = own;
        cells[bin] = shade;
      }
      if (busy < (page.scope.sampler ? Number.MIN_VALUE : LEAST_BUSY * bins.width)) cells[bin] = null;
    }
    return cells;
  });
  const describe = (bin, lane) => `${names[lane]}\n${shades[z[lane][bin]]?.[1] ?? "waiting"}`;
  const series = [{ mark: "cells", lanes: names, z, colours: shades.map(([shade]) => shade), describe }];
  const height = 14 + Math.max(Math.min(14 * names.length, 180), names.length);
  return { name: "lanes", y: { names, range: [names.length, 0], border: "var(--card)" }, height, series };
}

function steps(name, colour, y, unit, rest) {
  const describe = (bin) => !Number.isNaN(y[bin]) && `${name ? `${name}: ` : ""}${format.number(y[bin])}${unit}`;
  return { mark: "steps", name, colour, y, describe, ...rest };
}

function missPanel(bins, intervals) {
  const accesses = bins.sum(intervals.column("accesses"));
  const kinds = [["l1_misses", "L1 misses", LEVELS[1], 4], ["llc_misses", "LLC misses", LEVELS[4], 1.5], ["tlb_misses", "TLB misses", LEVELS[3], 1.5]];
  const series = kinds
    .filter(([column]) => intervals.sum(column) != null)
    .map(([column, name, colour, width]) => {
      const rates = bins.sum(intervals.column(column)).map((misses, bin) => (100 * misses) / accesses[bin]);
      return steps(name, colour, rates, "%", { width });
    });
  return { name: "misses", y: { title: "misses (%)" }, height: 110, series };
}

/** Each process has its own clock, and may have its own machine, so theirs are not added up. */
function trafficPanel(page, bins, intervals) {
  const { numbers, values: processes } = intervals.groups(["rank", "process"]);
  const [seconds, memtime] = [intervals.column("seconds"), atWork(page, intervals)];
  const rates = (column) => bins.perSecond(intervals.column(column).map((bytes, row) => (bytes / seconds[row] / 1e9) * memtime[row]), numbers, processes.length);
  const [read, written, remote] = ["read_bytes", "written_bytes", "remote_bytes"].map(rates);
  const busiest = Array.from({ length: BINS }, (_, bin) =>
    processes.map((_, process) => process * BINS + bin).reduce((a, b) => (read[b] + written[b] > read[a] + written[a] ? b : a)),
  );
  const ofBusiest = (all) => busiest.map((index) => all[index]);
  const whose = processes.length > 1 ? " by the busiest process" : "";
  const series = [
    steps(`read${whose}`, LEVELS[2], ofBusiest(read), " GB/s", { stacked: true }),
    intervals.sum("written_bytes") != null && steps("written", colour(2), ofBusiest(written), " GB/s", { stacked: true }),
    intervals.sum("remote_bytes") > 0 && steps("read from other nodes", colour(1), ofBusiest(remote), " GB/s", { width: 2 }),
  ];
  return { name: "bandwidth", y: { title: "memory (GB/s)" }, height: 150, series: series.filter(Boolean) };
}

/** They zoom together, and the last has the time axis. */
function stacked(page, panels, end) {
  const unit = timeUnit(end);
  const edges = Float64Array.from({ length: BINS + 1 }, (_, bin) => (bin * end) / BINS / unit.size);
  const longest = Math.max(...panels[0].y.names.map((name) => name.length));
  return panels.map((panel) =>
    plot(page, panel.name, {
      ...panel,
      series: panel.series.map((each) => ({ ...each, x: edges })),
      x: { title: panel === panels.at(-1) && timeTitle(unit, page), unit: unit.name, range: [0, edges.at(-1)] },
      group: "time",
      margin: { left: 16 + 7 * longest },
      label: `${panel.y.title ?? "What each thread did"}, against time`,
    }),
  );
}

function summary(page, intervals, key, nameOf) {
  const rows = intervals.groupBy([key], ["memtime", "accesses", "l1_misses", "llc_misses", "read_bytes", "written_bytes", "remote_bytes"]);
  const whole = intervals.sum("memtime");
  const share = (title, part, of) => ({ title, value: (row) => format.ratio(row[part], row[of]), show: (value) => format.percent(value) });
  const columns = [
    key === "phase" ? { title: "phase", pick: "phase" } : { title: key, value: (row) => nameOf(row[key]) },
    { title: "memory time", value: "memtime", show: (own) => bar(format.ratio(own, whole)) },
    { title: "accesses", value: "accesses" },
    share("L1 miss", "l1_misses", "accesses"),
    share("LLC miss", "llc_misses", "accesses"),
    { title: "read", value: "read_bytes", show: (bytes) => format.bytes(bytes) },
    { title: "written", value: "written_bytes", show: (bytes) => format.bytes(bytes) },
    share("remote", "remote_bytes", "read_bytes"),
  ];
  return dataTable(page, "intervals", { columns, rows, sort: "memory time" });
}
