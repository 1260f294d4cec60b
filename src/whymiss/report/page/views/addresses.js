import { card, choice, colour, format, plot } from "whymiss";
import { addressAxis, byLevel, levelColour } from "views/_samples.js";
import { extent, HOW_TO_ZOOM, noHistory, nothingChosen, timeTitle, timeUnit } from "views/_time.js";

const COLOURS = 8;
const MANY_POINTS = 2000; // more are drawn smaller

export default {
  title: "Address and time",
  group: "Time",
  order: 20,
  about: "Each point is one sampled access. Rare levels are kept more densely than common ones, so that they show.",
  async render(page) {
    if (!page.has("samples")) return noHistory(page, "sampled accesses");
    const all = await page.table("samples");
    const shown = choice(page, "show", "Show", [["all", "all accesses"], ["misses", "L1 misses"]]);
    const samples = shown.value === "all" ? all : all.filter("level", (level) => level !== "L1");
    const hasThreads = page.scope.choices.thread.length > 1;
    const by = choice(page, "colour", "Colour by", ["level", "thread"], hasThreads ? "thread" : "level");
    if (!samples.length) return card({ controls: [shown] }, nothingChosen("sample"));

    const { positions, axis, names, control, unit } = addressAxis(page, samples, { isUpright: true });
    const times = samples.column("time");
    const [first, last] = extent(times);
    const time = timeUnit(last);
    const margin = (last - first || time.size) / 100;
    const isDense = samples.length > MANY_POINTS;
    const describe = (index) => {
      const row = samples.row(index);
      const place = unit ? `${Number(positions[index].toFixed(6))} ${unit.name}` : row.variable;
      return `${place}, at ${format.duration(row.time)}\n${row.level}${row.latency ? `, ${row.latency} cycles` : ""}\nthread ${row.thread}, ${row.line ?? "no line"}`;
    };
    const dots = ({ indexes, ...rest }) => {
      const placed = indexes.filter((index) => !Number.isNaN(positions[index]));
      const [x, y] = [placed.map((index) => times[index] / time.size), placed.map((index) => positions[index])];
      return { ...rest, mark: "dots", x, y, isDense, size: isDense ? 3 : 5, describe: (n) => describe(placed[n]) };
    };
    return card(
      {
        title: page.selection.variable ?? "The costliest variables",
        about: `${format.plural(samples.length, "sample")}. ${HOW_TO_ZOOM}${names ? " Click a lane to see its variable alone." : ""}`,
        controls: [shown, by, control],
      },
      plot(page, "addresses", {
        series: (by.value === "level" ? levelSeries : threadSeries)(samples).map(dots),
        x: { title: timeTitle(time, page), range: [first - margin, last + margin].map((end) => end / time.size) },
        y: { ...axis, zooms: true },
        margin: { left: names ? 140 : 84 },
        height: 470,
        label: "Addresses of sampled accesses against time",
        onClick: names && ((point) => page.select({ variable: names[Math.floor(point.y)] })),
      }),
    );
  },
};

const levelSeries = (samples) => byLevel(samples).map(([name, indexes]) => ({ name, colour: levelColour(name), indexes }));

/** Past eight threads, colours come round again. */
function threadSeries(samples) {
  const threads = samples.indexesBy("thread").sort(([a], [b]) => a - b);
  return [...Map.groupBy(threads, ([thread]) => thread % COLOURS)].map(([shade, own]) => ({
    name: `thread ${own.slice(0, 2).map(([thread]) => thread).join(", ")}${own.length > 2 ? ", …" : ""}`,
    colour: colour(shade),
    indexes: [].concat(...own.map(([, indexes]) => indexes)),
  }));
}
