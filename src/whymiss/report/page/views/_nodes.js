// What the views of nodes and pages have in common.

import { colour, format, h, noData } from "whymiss";

export const LOCAL = "var(--series-0)";
export const REMOTE = "var(--series-5)";
export const lines = (row) => row.reads + row.writes;
export const range = (length) => Array.from({ length }, (_, n) => n);

/** Lines for each value of a key, in the order of those values. */
export const linesBy = (rows, key) =>
  new Map(
    [...Map.groupBy(rows, (row) => row[key])]
      .map(([value, own]) => [value, sum(own, lines)])
      .sort(([a], [b]) => a - b),
  );

const PATTERNS = ["", "/", "x", ".", "\\", "+", "-", "|"];

/** A node's bars look the same in every chart. Past eight, patterns tell the colours apart. */
export function nodeBars(node, trace) {
  const pattern = {
    shape: PATTERNS[Math.floor(node / 8) % 8],
    fgcolor: "var(--card)",
    fillmode: "overlay",
  };
  return { type: "bar", name: `node ${node}`, marker: { color: colour(node), pattern }, ...trace };
}

/** Plotly draws twice to fit margins to labels, so a chart whose legend has one row sets them. */
export const margins = (hasShortLegend = true) =>
  hasShortLegend ? { l: 64, r: 48, t: 30, b: 48, autoexpand: false } : {};

/** Why a table of traffic is missing. */
export function noTraffic(page) {
  const { description, machine } = page.scope;
  if (description.nodes > 1)
    return noData(
      "This profile holds no traffic by node or page; run the program again.",
      page.rerun(),
    );
  return noData(
    `${machine} has one node, so all its traffic to memory is local and none is kept by page. ` +
      "Name a machine that has several:",
    page.rerun("--machine zen4-2socket"),
  );
}

/** For a card that cannot obey some of the selection, in a view whose other cards do. */
export function undivided(page, table, subject = "This part is") {
  const keys = Object.keys(page.selection).filter((key) => !table.has(key));
  return (
    keys.length > 0 && h("p", { class: "about" }, `${subject} not divided by ${keys.join(" or ")}.`)
  );
}

/** What tells processes apart, where there are several. */
export const ownerKeys = (page) =>
  ["rank", "process"].filter((key) => page.scope.choices[key].length > 1);
export const ownerColumns = (page) => ownerKeys(page).map((key) => ({ title: key, pick: key }));
export const ownerName = (page, row) =>
  ownerKeys(page)
    .map((key) => `${key} ${row[key]}, `)
    .join("");
export const threadKey = (row) => `${row.rank} ${row.process} ${row.thread}`;

const MOST_SPANS = 6;

/** As in "0–3, 8". */
export function spans(numbers) {
  const ordered = [...new Set(numbers)].sort((a, b) => a - b);
  const runs = [...Map.groupBy(ordered, (number, index) => number - index).values()];
  const texts = runs
    .slice(0, MOST_SPANS)
    .map((run) => (run.length > 1 ? `${run[0]}–${run.at(-1)}` : run[0]));
  return (
    [...texts, ...(runs.length > MOST_SPANS ? [`… (${ordered.length} in all)`] : [])].join(", ") ||
    format.UNKNOWN
  );
}

export const sum = (rows, value) =>
  rows.reduce((total, row, index) => total + (value(row, index) ?? 0), 0);
export const most = (rows, value) =>
  rows.reduce((greatest, row) => Math.max(greatest, value(row) ?? 0), 0);
