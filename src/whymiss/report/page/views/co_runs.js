import { card, chart, choice, colour, dataTable, format, noData } from "whymiss";

const { bytes, count, duration } = format;
const times = (ratio) => `${ratio.toFixed(3)}x`;
const joules = (energy) => duration(energy).replace(/s$/, "J");
const extent = (row) => (row.banks ? `${count(row.banks)} banks` : bytes(row.cache_bytes));
const COUNTS = [
  { title: "LLC misses", value: "llc_misses" },
  { title: "row conflicts", value: "row_conflicts" },
  { title: "with other threads", value: "thread_conflicts" },
  { title: "with other processes", value: "process_conflicts" },
  { title: "DRAM energy", value: "energy", show: joules },
];
const MEASURES = {
  slowdown: "slowdown",
  "row conflicts": "row_conflicts",
  "LLC misses": "llc_misses",
  "DRAM energy in joules": "energy",
};

export default {
  title: "Programs together",
  group: "Machines",
  order: 25,
  about:
    "Programs on one machine's last cache and DRAM: each alone, all together, and each with a part of its own.",
  async render(page) {
    if (!page.has("co_runs")) {
      return noData(
        "This profile is of no co-run; a replay of several traces can be.",
        "whymiss replay a.trace b.trace --together --what-if 'partition banks'",
      );
    }
    const rows = async (name) => (page.has(name) ? (await page.whole(name)).rows() : null);
    const [parties, points] = [await rows("partitions"), await rows("colour_curves")];
    return [
      totalsCard(page, await rows("co_run_totals")),
      programsCard(page, await rows("co_runs")),
      points && curvesCard(page, points),
      parties && partitionCard(page, parties),
    ];
  },
};

const totalsCard = (page, rows) =>
  card(
    {
      title: "All programs",
      about:
        "Throughput is the sum of each program's time alone over its time in company. The energy alone is that of one after another.",
    },
    dataTable(page, "totals", {
      columns: [
        { title: "run", value: "arrangement" },
        {
          title: "throughput",
          value: "throughput",
          show: (sum, row) => (sum == null ? "-" : `${sum.toFixed(3)} of ${row.programs}`),
        },
        { title: "worst slowdown", value: "worst_slowdown", show: times },
        ...COUNTS,
      ],
      rows,
    }),
  );

const programsCard = (page, rows) =>
  card(
    "Each program",
    dataTable(page, "programs", {
      columns: [
        { title: "program", value: "program" },
        { title: "run", value: "arrangement" },
        { title: "time", value: "seconds", show: duration },
        { title: "slowdown", value: "slowdown", show: times },
        ...COUNTS,
      ],
      rows,
    }),
  );

function curvesCard(page, points) {
  const measure = choice(page, "measure", "show", Object.keys(MEASURES));
  const curves = [...Map.groupBy(points, (point) => point.run).values()];
  const title = `Each program alone, by its ${points[0].banks ? "number of banks" : "part of the last cache"}`;
  return card(
    { title, controls: [measure] },
    chart(page, "colours", {
      label: title,
      traces: curves.map((curve, n) => ({
        type: "scatter",
        mode: "lines+markers",
        name: curve[0].program,
        line: { color: colour(n) },
        x: curve.map((point) => point.colours),
        y: curve.map((point) => point[MEASURES[measure.value]]),
      })),
      layout: {
        hovermode: "x unified",
        xaxis: {
          type: "log",
          tickvals: curves[0].map((point) => point.colours),
          ticktext: curves[0].map(extent),
        },
        yaxis: { title: { text: measure.value } },
      },
    }),
  );
}

const partitionCard = (page, rows) =>
  card(
    "The partition",
    dataTable(page, "parties", {
      columns: [
        { title: "program", value: "program" },
        rows[0].thread != null && { title: "thread", value: "thread" },
        { title: "first colour", value: "first_colour" },
        { title: "colours", value: "colours" },
        { title: "which are", value: "colours", show: (_, row) => extent(row) },
      ],
      rows,
    }),
  );
