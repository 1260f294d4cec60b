import { bar, card, choice, dataTable, format, h, plot, scene } from "whymiss";
import { labelPlacer } from "views/_labels.js";
import { extent, HOW_TO_ZOOM, noHistory, nothingChosen, timeTitle, timeUnit } from "views/_time.js";

const GIGA = 1e9;
const CORE_SLOTS = 128; // of time, in which a core's intervals are joined
const MANY_POINTS = 2000; // more are drawn smaller
const SLIVER = 0.001; // of the longest interval; such as a thread's last few accesses are left out
const FEW_FLOPS = 0.01; // for each instruction
const MOST_INTENSITY = 1000; // points beyond these two are drawn at the edge
const LEAST_RATE = 0.01;
// Viridis, less the ends that would fade into a dark or a light page.
const TIME_STOPS = [[91, 74, 158], [49, 115, 155], [33, 161, 133], [108, 205, 90], [232, 220, 30]];
const TIME_COLOURS = TIME_STOPS.slice(1).flatMap((next, n) =>
  Array.from({ length: 16 }, (_, step) => `rgb(${TIME_STOPS[n].map((part, k) => Math.round(part + ((next[k] - part) * step) / 16))})`),
);
const COLOUR_BAR = 84; // pixels, with its text

export default {
  title: "Roofline",
  group: "Time",
  order: 40,
  about: "Each point is one thread or core in one interval, at the speed that counters saw or that the time model predicts. Runs of nearby points are the program's phases, lettered here as regimes.",
  async render(page) {
    if (!page.has("timeline")) return noHistory(page, "timeline");
    const [whole, intervals] = [await page.whole("timeline"), await page.table("timeline")];
    const regimes = (await page.whole("regimes")).rows();
    const hasFlops = whole.sum("flops") >= FEW_FLOPS * whole.sum("instructions");
    const work = choice(page, "work", "Count", [["flops", "FLOPs"], "instructions"], hasFlops ? "flops" : "instructions");
    const each = choice(page, "points", "A point for each", ["thread", "core"]);
    const form = choice(page, "form", "Form", ["2D", ["3D", "3D, with latency"]]);

    const longest = extent(intervals.column("seconds"))[1];
    const long = intervals.filter("seconds", (seconds) => seconds >= SLIVER * longest);
    const scale = scaleOf(page.scope.description, work.value, regimes);
    const owners = each.value === "core" ? coreSlots(long, extent(whole.column("ended"))[1]) : null;
    const points = pointsOf(long, owners, scale, each.value, regimes);
    const draw = form.value === "2D" ? flat : solid;
    const about = draw === flat ? HOW_TO_ZOOM : "Drag or use the arrow keys to turn it.";
    return [
      card(
        { title: `On ${page.scope.machine}`, about, controls: [work, each, form] },
        points.length ? draw(page, points, scale) : nothingChosen("interval"),
        points.some((point) => point.isBeyond) && h("p", { class: "about" }, `Diamonds lie beyond the edge: they have next to no memory traffic, or no ${scale.plural}.`),
      ),
      card("Regimes of the whole run", regimeTable(page, regimes)),
      card("Verdict", h("div", { class: "verdict" }, (await page.whole("verdict")).column("paragraph").map((text) => h("p", text)))),
    ];
  },
};

/** The units, and the roofs in billions a second. */
function scaleOf({ core, ghz }, work, regimes) {
  const busiest = regimes.reduce((a, b) => (b.shared_bandwidth < a.shared_bandwidth ? b : a));
  const slopes = [{ name: "one core's reads", rate: core.bandwidth / GIGA, style: "solid" }];
  const shared = busiest.threads >= 1.5 ? `memory, shared by ${Math.round(busiest.threads)} threads` : "a node's memory";
  slopes.push({ name: shared, rate: busiest.shared_bandwidth / GIGA, style: "dashed" });
  return work === "flops"
    ? { work, slopes, peak: core.flops_per_cycle * ghz, rate: "GFLOP/s", plural: "FLOPs" }
    : { work, slopes, peak: core.issue_width * ghz, rate: "G instructions/s", plural: "instructions" };
}

/** For each interval, a number that it shares with those of its core at about its time. */
function coreSlots(intervals, end) {
  const started = intervals.column("started");
  return intervals.groups(["rank", "process", "core"]).numbers.map((core, row) => core * CORE_SLOTS + Math.floor((CORE_SLOTS * started[row]) / end));
}

/** One for each interval, or for those that have one key. The longest of them speaks for it. */
function pointsOf(intervals, keys, scale, owner, regimes) {
  const names = ["seconds", "memtime", "accesses", "read_bytes", "written_bytes", scale.work, "started", "regime"];
  const [seconds, memtime, accesses, read, written, work, started, regime] = names.map((name) => intervals.column(name));
  const members = keys ? [...Map.groupBy(keys.keys(), (row) => keys[row]).values()] : Array.from(seconds, (_, row) => [row]);
  return members.map((rows) => {
    const longest = rows.reduce((a, b) => (seconds[b] > seconds[a] ? b : a));
    const bandwidth = (sum(read, rows) + sum(written, rows)) / sum(seconds, rows) / GIGA;
    const rate = sum(work, rows) / sum(seconds, rows) / GIGA;
    // A point that is lifted to the edge keeps its bandwidth, and so its distance from the slopes.
    const y = Math.max(rate, LEAST_RATE);
    const x = Math.min(y / bandwidth, MOST_INTENSITY);
    const describe = () => {
      const row = intervals.row(longest);
      const who = `${owner} ${row[owner]}, regime ${regimes[row.regime].name}, at ${format.duration(row.started)}`;
      return `${who}\n${format.number(rate)} ${scale.rate}, ${format.number(bandwidth)} GB/s\n${row.line ?? row.function ?? "no line"}`;
    };
    const latency = sum(memtime, rows) / sum(accesses, rows);
    return { x, y, isBeyond: x === MOST_INTENSITY || y !== rate, regime: regimes[regime[longest]], time: started[longest], latency, describe };
  });
}

function sum(column, rows) {
  let total = 0;
  for (let n = 0; n < rows.length; n++) total += column[rows[n]];
  return total;
}

/** Each regime's name and share of the time, pointing at the median of a few of its points. */
function drawLabels(pen, points, pixelOf) {
  const placeNear = labelPlacer();
  for (const [{ name, share }, own] of Map.groupBy(points, (point) => point.regime)) {
    const few = own.filter((_, index) => index % Math.ceil(own.length / 200) === 0);
    const at = pixelOf(few.sort((a, b) => a.x * a.y - b.x * b.y)[few.length >> 1]);
    if (!at) continue;
    const label = placeNear(at);
    pen.line([at, { x: label.x, y: label.y + 8 * Math.sign(at.y - label.y) }], "var(--muted)");
    pen.text(`${name} ${Math.round(100 * share)}%`, label, { halo: true });
  }
}

function drawColourBar(page, pen, [first, last]) {
  const [x, top, bottom] = [pen.width - COLOUR_BAR + 20, 12, pen.height - 42];
  const height = (share) => bottom + share * (top - bottom);
  TIME_COLOURS.forEach((colour, n, { length }) => pen.line([n / length, (n + 1.2) / length].map((share) => ({ x, y: height(share) })), colour, { width: 12 }));
  const unit = timeUnit(last);
  for (const share of [0, 0.5, 1]) pen.text(format.number((first + share * (last - first)) / unit.size), { x: x + 10, y: height(share) }, { align: "left" });
  pen.text(timeTitle(unit, page), { x: pen.width - 8, y: height(0.5) }, { angle: -Math.PI / 2 });
}

/** What the two forms share: the dots, the corners of each roof, and the axes. */
function common(points, scale) {
  const [x, y, times] = [points.map((point) => point.x), points.map((point) => point.y), points.map((point) => point.time)];
  const ridges = scale.slopes.map(({ rate }) => scale.peak / rate);
  const [[low, high], [slowest], [first, last]] = [extent(x.concat(ridges)), extent(y), extent(times)];
  const [left, right, bottom] = [low / 2, high * 2, Math.min(slowest, scale.peak / 10) / 2];
  const roofs = scale.slopes.map(({ name, rate, style }, n) => {
    const start = Math.max(left, bottom / rate);
    return { mark: "line", name: `${name}: ${format.number(rate)} GB/s`, colour: "var(--muted)", style, x: [start, ridges[n], right], y: [start * rate, scale.peak, scale.peak] };
  });
  const shades = times.map((time) => Math.round(((TIME_COLOURS.length - 1) * (time - first)) / (last - first || 1)));
  const [size, isDiamond] = [points.length > MANY_POINTS ? 5 : 8, points.map((point) => point.isBeyond)];
  return {
    roofs,
    span: [first, last],
    dots: { mark: "dots", x, y, size, shades, colours: TIME_COLOURS, isDiamond, describe: (n) => points[n].describe() },
    x: { title: `${scale.plural} per byte of memory traffic`, log: true, range: [left, right] },
    y: { title: scale.rate, log: true, zooms: true, range: [bottom, scale.peak * 2] },
  };
}

function flat(page, points, scale) {
  const { roofs, dots, span, x, y } = common(points, scale);
  function decorate(pen, across, up) {
    const isShown = (value, { low, high }) => value >= low && value <= high;
    const peak = { x: across.to - 4, y: up.pixel(scale.peak) - 10 };
    if (isShown(scale.peak, up)) pen.text(`peak: ${format.number(scale.peak)} ${scale.rate}`, peak, { align: "right", halo: true });
    drawLabels(pen, points, (point) => isShown(point.x, across) && isShown(point.y, up) && { x: across.pixel(point.x), y: up.pixel(point.y) });
    drawColourBar(page, pen, span);
  }
  const label = `${scale.rate} against ${scale.plural} per byte, under the machine's roofs`;
  return plot(page, "roofline", { series: [dots, ...roofs], x, y, decorate, margin: { right: COLOUR_BAR }, height: 410, label });
}

/** Speed stays upright, as in the flat form, and latency goes into the depth. */
function solid(page, points, scale) {
  const { roofs, dots, span, x, y } = common(points, scale);
  const cyclesOf = (point) => point.latency * page.scope.description.ghz * GIGA;
  const cycles = points.map(cyclesOf);
  const [nearest, furthest] = extent(cycles);
  const [front, back] = [Math.max(nearest, 1) / 2, Math.max(furthest, 1) * 2];
  // A roof is drawn round its sheet: along the front, and back along the rear.
  const outlines = roofs.map((roof) => {
    const round = (values) => [...values, ...values.toReversed(), values[0]];
    return { ...roof, x: round(roof.x), y: [front, front, front, back, back, back, front], z: round(roof.y) };
  });
  const describe = (n) => `${dots.describe(n)}\n${format.number(cycles[n])} cycles an access`;
  function decorate(pen, project) {
    drawLabels(pen, points, (point) => project(point.x, cyclesOf(point), point.y));
    drawColourBar(page, pen, span);
  }
  return scene(page, "roofline in 3D", {
    series: [{ ...outlines[0], mark: "sheet", name: null }, ...outlines, { ...dots, y: cycles, z: dots.y, describe }],
    axes: [x, { title: "mean latency (cycles)", log: true, range: [front, back] }, y],
    decorate,
    height: 470,
    label: "The roofline with mean memory latency as its third axis",
  });
}

function regimeTable(page, rows) {
  const giga = (rate) => format.number(Math.round(rate / 1e6) / 1e3);
  const columns = [
    { title: "regime", value: "name" },
    { title: "time", value: "share", show: (share) => bar(share) },
    { title: "runs", value: "runs", help: "How often a thread comes back to it" },
    { title: "threads", value: "threads" },
    { title: "GFLOP/s", value: "flop_rate", show: giga, help: "Of one thread" },
    { title: "GB/s", value: "bandwidth", show: giga, help: "Of one thread, to and from memory" },
    { title: "FLOP/byte", value: "intensity", show: (value) => format.number(value) },
    { title: "latency", value: "latency", show: (cycles) => `${format.number(cycles)} cycles` },
    { title: "limit", value: "limit" },
    { title: "hottest line", pick: "line", value: "hottest" },
  ];
  return dataTable(page, "regimes", { columns, rows });
}
