// The columns and tables that divide `costs`, for all the views that do.

import { bar, card, choice, columns, dataTable, format, h } from "whymiss";
import { errorColumn } from "views/_errors.js";
import { overAllPhases } from "views/_phase.js";
import { latencyColumn, samplesColumn } from "views/_sampled.js";

const { duration, percent, ratio } = format;
const KEYS = ["variable", "field", "function", "line", "rank", "process", "thread", "node"];
const CAUSES = ["cold", "capacity", "conflict", "coherence"];
const MUCH_SHARING = 0.01; // of L1 misses; every threaded program has a little
const FEW_PARTS = 3; // under a row
const MOST_PARTS = 12; // under the selected one

export const measures = (costs) => costs.names.filter((name) => !KEYS.includes(name));
export const accesses = (row) => ((row.loads ?? row.stores) == null ? null : row.loads + row.stores);

/** Sums for each combination of `keys`. With `hottest`, a row names its costliest value of that. */
export function breakdown(costs, keys, hottest) {
  const rows = costs.groupBy(keys, measures(costs));
  if (!hottest) return rows;
  const identity =
    keys.length > 1 ? (row) => JSON.stringify(keys.map((key) => row[key])) : (row) => row[keys[0]];
  const best = new Map();
  for (const part of costs.groupBy([...keys, hottest], ["memtime"])) {
    const key = identity(part);
    if (part[hottest] != null && !(best.get(key)?.memtime >= part.memtime)) best.set(key, part);
  }
  for (const row of rows) row[hottest] = best.get(identity(row))?.[hottest] ?? null;
  return rows;
}

export const metricsChoice = (page) =>
  choice(page, "metrics", "show", [
    ["rates", "miss rates"],
    ["counts", "counts"],
    ...(page.scope.sampler ? [] : [["causes", "causes of misses"]]),
  ]);

/** Shares are of the memory time in `costs`. `metrics` is a value of `metricsChoice`, or "brief". */
export function costColumns(page, costs, metrics = "rates") {
  const total = costs.sum("memtime");
  const { totals } = page.scope;
  const time = {
    title: "memory time",
    help: page.scope.sampler
      ? "What the samples stand for: latency times period, or a timer's CPU time"
      : "Hits times their level's latency, plus TLB misses times theirs",
    value: "memtime",
    show: (seconds) => bar(ratio(seconds, total)),
  };
  const rate = (title, name, whole = accesses, help = "Per access") => ({
    title,
    help,
    value: (row) => ratio(row[name], whole(row)),
    show: percent,
  });
  const levels = costs.names.flatMap((name) => name.match(/^(l\d+)_misses$/)?.[1] ?? []);
  const last = levels.at(-1)?.toUpperCase();
  const sharing = totals.false_sharing_misses + totals.true_sharing_misses;
  const hasSharing = sharing > (metrics === "counts" ? 0 : MUCH_SHARING * totals.l1_misses);
  const remote =
    totals.remote_dram > 0 &&
    rate(
      "remote",
      "remote_dram",
      (row) => row.local_dram + row.remote_dram,
      "Of the lines read from memory",
    );
  const missRates = levels.map((level) => rate(`${level.toUpperCase()} miss`, `${level}_misses`));
  const causes = (title, level) =>
    CAUSES.map((cause) =>
      rate(
        `${title} ${cause}`,
        `${level}_${cause}`,
        (row) => row[`${level}_misses`],
        `Of the misses in ${title}`,
      ),
    );
  if (page.scope.sampler) return [time, ...sampledColumns(totals, metrics, rate)];
  const sets = {
    brief: () => [missRates[0], levels.length > 1 && missRates.at(-1)],
    rates: () => [
      { title: "accesses", value: accesses },
      ...missRates,
      rate("TLB miss", "tlb_misses"),
      hasSharing && rate("false sharing", "false_sharing_misses"),
      hasSharing && rate("true sharing", "true_sharing_misses"),
      remote,
    ],
    counts: () => [
      { title: "seconds", value: "memtime", show: duration },
      { title: "loads", value: "loads" },
      { title: "stores", value: "stores" },
      ...levels.map((level) => ({
        title: `${level.toUpperCase()} misses`,
        value: `${level}_misses`,
      })),
      { title: "TLB misses", value: "tlb_misses" },
      hasSharing && { title: "false sharing", value: "false_sharing_misses" },
      hasSharing && { title: "true sharing", value: "true_sharing_misses" },
      { title: "local DRAM", value: "local_dram" },
      remote && { title: "remote DRAM", value: "remote_dram" },
    ],
    causes: () => [...causes("L1", "l1"), ...(levels.length > 1 ? causes(last, "llc") : [])],
  };
  return [time, ...sets[metrics]()];
}

/** Only those that the source knows. */
function sampledColumns(totals, metrics, rate) {
  const misses = [["L1", "l1_misses"], ["LLC", "llc_misses"], ["TLB", "tlb_misses"]].filter(([, name]) => totals[name] != null);
  if (metrics === "brief") return [samplesColumn];
  if (metrics === "counts") {
    const counts = [["loads", "loads"], ["stores", "stores"], ...misses.map(([level, name]) => [`${level} misses`, name])];
    const known = counts.filter(([, name]) => totals[name] != null).map(([title, value]) => ({ title, value }));
    return [{ title: "seconds", value: "memtime", show: duration }, samplesColumn, ...known];
  }
  return [
    samplesColumn,
    totals.timed > 0 && latencyColumn,
    ...misses.map(([level, name]) => rate(`${level} miss`, name)),
    totals.contended > 0 && rate("contended", "contended"),
    totals.remote_memtime > 0 && rate("remote", "remote_memtime", (row) => row.memtime, "Of its memory time"),
  ];
}

/**
 * A row for each value of one key of the selection. `split` is a key by which each row is divided
 * further, `facts` are more columns, and `keep` chooses rows. The rest is as for `dataTable`.
 */
export function costTable(
  page,
  costs,
  key,
  { metrics = "rates", hottest, split, facts = [], keep, error, name = key, ...options } = {},
) {
  const rows = breakdown(costs, [key], hottest);
  const parts = (row) => {
    const all = breakdown(costs.where({ [key]: row[key] }), [split], hottest).filter(
      (part) => part[split] != null,
    );
    const most = page.selection[key] === row[key] ? MOST_PARTS : FEW_PARTS;
    return all
      .sort((a, b) => b.memtime - a.memtime)
      .slice(0, most)
      .map((part) => ({ ...part, isPart: true }));
  };
  const label = (value, row) => {
    if (!row.isPart) return page.link(key, value, { text: value ?? `no ${key}` });
    if (split === "field") return h("code", `.${row.field}`);
    return page.link(split, row[split], split === "thread" ? { text: `thread ${row.thread}` } : {});
  };
  const [time, ...others] = costColumns(page, costs, metrics);
  return dataTable(page, name, {
    columns: [
      { title: key, pick: key, show: label },
      ...facts,
      time,
      error,
      ...others,
      hottest && metrics === "rates" && hottestColumn(page, hottest),
    ],
    rows: keep ? rows.filter(keep) : rows,
    sort: "memory time",
    parts: split ? parts : undefined,
    ...options,
  });
}

/** With each variable's size and costliest line. */
export async function variableTable(page, costs, options) {
  const byRank = await page.table("variable_sizes", { except: ["variable"] });
  const sizes = new Map(
    byRank.groupBy(["variable"], ["size"]).map((row) => [row.variable, row.size]),
  );
  const size = {
    title: "size",
    value: (row) => sizes.get(row.variable),
    show: (bytes, row) => (row.isPart ? "" : format.bytes(bytes)),
  };
  const error = await errorColumn(page, costs, "variable");
  return costTable(page, costs, "variable", { hottest: "line", facts: [size], error, ...options });
}

export const splitChoice = (page, keys) =>
  choice(
    page,
    "split",
    "split by",
    keys.map((key) => [key, key || "nothing"]),
  );

/** Cards that divide the cost of what is selected under `key` by each of some other keys. */
export function within(page, costs, key, others) {
  const value = page.selection[key];
  if (value == null) return null;
  const own = costs.where({ [key]: value });
  const part = (other) =>
    card(
      overAllPhases(page, `${value}, by ${other}`),
      costTable(page, own, other, { name: `within-${other}`, metrics: "brief", limit: 8 }),
    );
  const varied = ["thread", "rank"].filter((other) => page.scope.choices[other].length > 1);
  return columns([...others, ...varied].map(part));
}

/** A line leads to its source. */
const hottestColumn = (page, key) => ({
  title: `hottest ${key}`,
  value: key,
  text: true,
  show: (value) => page.link(key, value, key === "line" ? { view: "source" } : {}),
});
