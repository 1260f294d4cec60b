import { card, chart, choice, colour, dataTable, format, noData, note, SEQUENTIAL, stats } from "whymiss";
import { ownerColumns, ownerKeys, range, undivided } from "views/_nodes.js";

const { count, duration, percent, ratio } = format;
const SUMS = [
  ...["requests", "reads", "writes", "walk_reads", "io_reads", "io_writes", "row_hits"],
  ...["row_conflicts", "thread_conflicts", "process_conflicts", "stall", "energy"],
];
const MOST_SERIES = 7;

export default {
  title: "DRAM",
  group: "Threads and nodes",
  order: 70,
  about: "The requests that pass the last cache, and how they fare in the banks' row buffers.",
  async render(page) {
    if (!page.has("dram")) return noData("The DRAM was not modelled.", page.rerun("--dram"));
    const dram = await page.table("dram");
    const [memory, whole] = (await page.whole("dram_about")).rows().map((row) => row.text);
    const requests = dram.sum("requests");
    const table = (name, keys, first) =>
      dataTable(page, name, {
        columns: [...first, ...COLUMNS],
        rows: dram.groupBy(keys, SUMS),
        sort: "requests",
        limit: 10,
      });
    const thread = [...ownerColumns(page), { title: "thread", pick: "thread" }];
    return [
      stats(
        ["requests", count(requests)],
        ["row hits", percent(ratio(dram.sum("row_hits"), requests))],
        ["row conflicts", percent(ratio(dram.sum("row_conflicts"), requests))],
        ["I/O requests", count(dram.sum("io_reads") + dram.sum("io_writes"))],
        ["energy", joules(dram.sum("energy")), "without standby and refresh"],
      ),
      note(`${memory} ${whole}`),
      bandwidth(page, await page.table("dram_timeline")),
      card("By variable", table("variables", ["variable"], [{ title: "variable", pick: "variable" }])),
      card("By thread", table("threads", [...ownerKeys(page), "thread"], thread)),
      rivals(page, await page.table("dram_rivals")),
      mappings(page, await page.table("bus_pages")),
      banks(page, await page.whole("dram_banks")),
    ];
  },
};

const share = (title, column, help) => ({
  title,
  value: (row) => ratio(row[column], row.requests),
  show: percent,
  help,
});

const COLUMNS = [
  { title: "requests", value: "requests" },
  { title: "reads", value: "reads", help: "Of data, by the CPU and its prefetchers" },
  { title: "writes", value: "writes", help: "Write-backs and non-temporal stores" },
  { title: "walks", value: "walk_reads", help: "Reads of page tables that no cache had" },
  { title: "I/O", value: (row) => row.io_reads + row.io_writes, help: "Buffers of system calls" },
  share("row hits", "row_hits"),
  share("conflicts", "row_conflicts", "The bank had another row open"),
  share("by threads", "thread_conflicts", "Conflicts with a row of another thread"),
  share("by processes", "process_conflicts", "Conflicts with a row of another process"),
  { title: "stall", value: "stall", show: duration, help: "Beyond the latency of an idle memory" },
  { title: "energy", value: "energy", show: joules },
];

function joules(energy) {
  const step = range(3).find((n) => energy * 1000 ** n >= 0.9995) ?? 3;
  return `${Number((energy * 1000 ** step).toPrecision(3))} ${["J", "mJ", "µJ", "nJ"][step]}`;
}

function bandwidth(page, timeline) {
  const by = choice(page, "by", "split by", [
    ["cause", "cause"],
    ["variable", "variable"],
    ["thread", "thread"],
  ]);
  const rows = timeline.groupBy([by.value, "started", "ended"], ["bytes"]);
  // The ranks of a job may have slots of different widths.
  const width = rows.reduce((widest, row) => Math.max(widest, row.ended - row.started), 0);
  const slotOf = (row) => Math.floor((row.started + row.ended) / 2 / width);
  const slots = range(rows.reduce((last, row) => Math.max(last, slotOf(row) + 1), 0));
  const chief = timeline
    .groupBy([by.value], ["bytes"])
    .sort((a, b) => b.bytes - a.bytes)
    .slice(0, MOST_SERIES)
    .map((row) => row[by.value]);
  const series = [...chief, "the rest"].map((name) => ({ name, y: slots.map(() => 0) }));
  for (const row of rows)
    series.at(chief.indexOf(row[by.value])).y[slotOf(row)] += row.bytes / width;
  return card(
    { title: "Bandwidth over time", controls: [by] },
    chart(page, "bandwidth", {
      label: "DRAM bandwidth over time",
      height: 280,
      traces: series
        .filter(({ y }) => y.some(Boolean))
        .map(({ name, y }, n) => ({
          name: String(name),
          x: slots.map((slot) => (slot + 0.5) * width),
          y,
          stackgroup: "bytes",
          fillcolor: colour(n),
          line: { shape: "hvh", width: 0, color: colour(n) },
          hovertemplate: "%{y:.3s}B/s",
        })),
      layout: {
        showlegend: true,
        legend: { traceorder: "normal" },
        xaxis: { title: { text: "simulated time" }, tickformat: "~s", ticksuffix: "s" },
        yaxis: { tickformat: "~s", ticksuffix: "B/s" },
      },
    }),
  );
}

function rivals(page, table) {
  const columns = [
    { title: "a row of", pick: "variable" },
    { title: "was closed for", value: "rival" },
    { title: "by", value: "who" },
    { title: "reopened", value: "reopened" },
  ];
  const rows = table.groupBy(["variable", "rival", "who"], ["reopened"]);
  return (
    rows.length > 0 &&
    card(
      { title: "Rivals", about: "Rows that had to be opened again right after they were closed." },
      dataTable(page, "rivals", { columns, rows, sort: "reopened", limit: 10 }),
    )
  );
}

function mappings(page, table) {
  const columns = [
    { title: "process", pick: "process" },
    { title: "pid", value: "pid", show: String },
    { title: "virtual page", value: "page" },
    { title: "physical frame", value: "frame" },
    { title: "requests", value: (row) => row.reads + row.writes },
    { title: "reads", value: "reads" },
    { title: "writes", value: "writes" },
  ];
  const rows = table.rows();
  return (
    rows.length > 0 &&
    card(
      { title: "By page", about: "The mappings in the page-table trace that were used." },
      dataTable(page, "mappings", { columns, rows, sort: "requests", limit: 10 }),
    )
  );
}

function banks(page, table) {
  const what = choice(page, "banks", "show", [
    ["requests", "requests"],
    ["row_conflicts", "row conflicts"],
  ]);
  const channels = Map.groupBy(table.rows(), (row) => `node ${row.node}, channel ${row.channel}`);
  const [first] = channels.values();
  return card(
    { title: "Banks", controls: [what] },
    undivided(page, table),
    chart(page, "banks", {
      label: "Requests by channel and bank",
      height: Math.min(120 + 16 * channels.size, 640),
      traces: [
        {
          type: "heatmap",
          x: first.map((row) => `${row.dram_rank}/${row.bank}`),
          y: [...channels.keys()],
          z: [...channels.values()].map((rows) => rows.map((row) => row[what.value])),
          zmin: 0,
          zmax: table.rows().reduce((most, row) => Math.max(most, row[what.value]), 1),
          colorscale: SEQUENTIAL,
          hovertemplate: "%{y}, bank %{x}: %{z:,}<extra></extra>",
        },
      ],
      layout: {
        xaxis: { title: { text: "rank / bank" }, type: "category" },
        yaxis: { autorange: "reversed" },
      },
    }),
  );
}
