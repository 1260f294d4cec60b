// The columns that all tables of samples have.

import { bar, format } from "whymiss";

const FEW = 30; // as in profile/sample_views.py

export const samplesColumn = {
  title: "samples",
  help: `* marks fewer than ${FEW}: the row's figures are rough`,
  value: "samples",
  show: (samples) => `${format.count(samples)}${samples < FEW ? "*" : ""}`,
};

export const latencyColumn = {
  title: "latency",
  help: "The mean of the samples, in cycles",
  value: (row) => format.ratio(row.cycles, row.timed),
};

/** Memory time, samples, and latency if the source has any. */
export const sampledColumns = ({ scope: { totals } }) => [
  { title: "memory time", value: "memtime", show: (own) => bar(format.ratio(own, totals.memtime)) },
  samplesColumn,
  totals.timed > 0 && latencyColumn,
];

export const SUMS = ["memtime", "samples", "cycles", "timed"];

/** A column of numbers that name things, and so are shown in full. */
export const label = (title, value = title) => ({ title, value, show: (each) => String(each ?? format.UNKNOWN) });
