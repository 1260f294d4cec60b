// Several tables of costs beside each other. A side is { name, costs }, and the first is the base.

import { card, chart, choice, colour, dataTable, format, h } from "whymiss";
import { accesses } from "views/_costs.js";
import { most, range } from "views/_nodes.js";

const { count, duration, ratio } = format;
const MEASURES = {
  "memory time": (row) => row.memtime,
  accesses,
  "L1 misses": (row) => row.l1_misses,
  "LLC misses": (row) => row.llc_misses,
  "TLB misses": (row) => row.tlb_misses,
  "false sharing": (row) => row.false_sharing_misses,
  "true sharing": (row) => row.true_sharing_misses,
  "remote reads": (row) => row.remote_dram,
};
const SUMS = [
  "memtime",
  "loads",
  "stores",
  "l1_misses",
  "llc_misses",
  "tlb_misses",
  "false_sharing_misses",
  "true_sharing_misses",
  "remote_dram",
];
const BARS = 8;
const LONGEST_LABEL = 36;
const NOTABLE = 0.02; // as a difference from the base

const shown = (measure) => (measure === "memory time" ? duration : count);

/** A figure, and after the first side also its ratio to the base. */
const sideColumns = (sides, show) =>
  sides.map(({ name }, n) => ({
    title: name,
    value: (row) => row.values[n],
    show: (value, row) => [show(row)(value), n > 0 && multiple(ratio(value, row.values[0]))],
  }));

function multiple(times) {
  const kind = times == null || Math.abs(times - 1) < NOTABLE ? "" : times < 1 ? "lower" : "higher";
  return h("span", { class: `multiple ${kind}` }, times == null ? "" : ` ${factor(times)}×`);
}

function factor(times) {
  if (times > 0 && times < 0.01) return "<0.01";
  return times < 100 ? times.toFixed(2) : count(times);
}

export function totalsCard(page, sides) {
  const totals = sides.map(({ costs }) => costs.groupBy([], SUMS)[0]);
  const rows = Object.entries(MEASURES).map(([name, value]) => ({
    name,
    values: totals.map((row) => (row ? value(row) : null)),
  }));
  return card(
    { title: "Totals", about: "A figure with × is a ratio to the first column, not a speed-up." },
    dataTable(page, "totals", {
      columns: [
        { title: "measure", value: "name" },
        ...sideColumns(sides, (row) => shown(row.name)),
      ],
      rows: rows.filter((row) => row.values.some(Boolean)),
    }),
  );
}

export function breakdownCard(page, sides) {
  const by = choice(page, "by", "by", ["variable", "function", "line"]);
  const measure = choice(page, "measure", "show", Object.keys(MEASURES));
  const rows = new Map();
  sides.forEach(({ costs, aliases }, n) => {
    const inBase = new Map(aliases?.[by.value]); // a rebuild changes names that hold a line
    for (const row of costs.groupBy([by.value], SUMS)) {
      const key = inBase.get(row[by.value]) ?? row[by.value];
      if (!rows.has(key)) rows.set(key, { [by.value]: key, values: sides.map(() => null) });
      rows.get(key).values[n] = MEASURES[measure.value](row);
    }
  });
  const greatest = (row) => most(row.values, (value) => value);
  const spread = (row) => greatest(row) - Math.min(...row.values);
  const ranked = [...rows.values()].filter(greatest).sort((a, b) => greatest(b) - greatest(a));
  const show = shown(measure.value);
  return card(
    { title: `By ${by.value}`, controls: [by, measure] },
    ranked.length > 0 && bars(page, sides, ranked.slice(0, BARS), by.value, measure.value),
    dataTable(page, "parts", {
      columns: [
        { title: by.value, pick: by.value },
        ...sideColumns(sides, () => show),
        { title: "differs by", value: spread, show },
      ],
      rows: ranked,
      sort: "differs by",
      limit: 10,
    }),
  );
}

function bars(page, sides, rows, key, measure) {
  const names = rows.map((row) => row[key] ?? `no ${key}`);
  const ticktext = names.map((name) =>
    name.length > LONGEST_LABEL ? `${name.slice(0, LONGEST_LABEL - 1)}…` : name,
  );
  const ticksuffix = measure === "memory time" ? "s" : "";
  return chart(page, "parts", {
    label: `${measure} by ${key}`,
    height: 90 + rows.length * (10 + 10 * Math.min(sides.length, 8)),
    traces: sides.map(({ name }, n) => ({
      type: "bar",
      orientation: "h",
      name,
      marker: { color: colour(n) },
      x: rows.map((row) => row.values[n]),
      hovertext: names,
      hovertemplate: `%{hovertext}<br>%{x:.3~s}${ticksuffix}`,
    })),
    layout: {
      xaxis: { title: { text: measure }, tickformat: "~s", ticksuffix },
      yaxis: {
        tickvals: range(rows.length),
        ticktext,
        autorange: "reversed",
        showgrid: false,
        ticklabelstandoff: 6,
        fixedrange: true,
      },
    },
    onClick: ({ y }) => page.select({ [key]: rows[y][key] }),
  });
}
